"""The parts of the regression search: pools, sparse models, derivatives and algebra."""

from itertools import islice, product

import naive
import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from bpnumba.budget import Budget
from bpnumba.guided_regression.constants import Rows, differentiate, parameters, tune
from bpnumba.guided_regression.enumeration import enumerate_pool
from bpnumba.guided_regression.normal_form import read
from bpnumba.guided_regression.periodogram import frequencies
from bpnumba.guided_regression.residuals import Neighbours
from bpnumba.guided_regression.simplifying import (
    constrained,
    pruned,
    rewritings,
    rounded,
    shortest,
    snapped,
)
from bpnumba.guided_regression.writing import Writer
from bpnumba.instructions import ARITHMETIC, arithmetic
from bpnumba.kernels.linear import Regression, Selection, orthonormal
from bpnumba.programs import Program

INPUTS = np.random.default_rng(0).uniform(0.5, 2, (3, 40))
ONES = np.ones(40)
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # as the search does
WRITER = Writer(ARITHMETIC)
seeds = st.integers(0, 999)


def parse(text):
    return Program.parse(text, 3)


def values(program):
    return np.array(naive.outputs(str(program), INPUTS))


def texts(unary, binary):
    def grown(parts):
        calls = st.tuples(parts, st.sampled_from(unary.split()))
        return (calls | st.tuples(parts, parts, st.sampled_from(binary.split()))).map(" ".join)

    return st.recursive(st.sampled_from(["x0", "x1", "x2", "2", "0.7", "5.3"]), grown, max_leaves=9)


def is_tame(text):
    """Whether no node is near zero or huge, where protection or rounding would show."""
    sizes = np.abs([naive.trace(text, case, naive.ARITHMETIC) for case in INPUTS.T.tolist()])
    return ((sizes > 1e-3) & (sizes < 1e3)).all()


# The algebra takes a root or a logarithm to have a positive argument.
signed = texts("sin cos neg square exp tanh arctan", "+ - * %")
positive = texts("sqrt square exp", "+ * % pow")
kinked = texts("neg abs square", "+ - * % min max").filter(is_tame).map(parse)
programs = (signed | positive | positive.map("{} log 0.7 * exp".format)).filter(is_tame).map(parse)


@pytest.mark.parametrize(
    "name",
    [each.name for each in ARITHMETIC if each.arity < 3 and each.name not in ("abs", "arcsin")],
)
def test_a_pool_holds_what_its_programs_compute(name):
    leaves = [parse(text) for text in ("x0 0.4 *", "x1", "x2 2 +", "x0 1 <")]
    pool = enumerate_pool(leaves, INPUTS, arithmetic(name), 60)
    assert len(pool) > len(leaves) and (np.diff(pool.sizes) >= 0).all()
    for entry in range(len(pool)):
        np.testing.assert_allclose(pool.columns[entry], values(pool.program(entry)), rtol=1e-9)


def test_a_pool_has_each_small_column_once():
    by_size = {1: ["x0", "x1"]}
    for size in (3, 5):
        pairs = [product(by_size[left], by_size[size - 1 - left]) for left in range(1, size - 1, 2)]
        by_size[size] = [f"{a} {b} {op}" for each in pairs for a, b in each for op in "+*"]
    wanted = {tuple(values(text).round(9)) for each in by_size.values() for text in each}
    pool = enumerate_pool([parse("x0"), parse("x1")], INPUTS, arithmetic("+ *"), 500)
    assert sorted(map(tuple, pool.columns[pool.sizes <= 5].round(9))) == sorted(wanted)


def test_a_pool_does_not_lean_on_protection():
    pool = enumerate_pool([parse("x0")], np.array([[0.0, 1, 2, 3]]), arithmetic("% log"), 50)
    assert len(pool) == 1


def least_squares(columns, target, weights):
    design = (np.vstack([ONES, columns]) * weights).T
    coefficients, error = np.linalg.lstsq(design, target * weights)[:2]
    return coefficients, error[0]


@given(seeds)
def test_selection_matches_least_squares(seed):
    rng = np.random.default_rng(seed)
    columns, target, weights = rng.normal(size=(12, 40)), rng.normal(size=40), rng.random(40)
    selection = Selection(
        columns, weights, orthonormal(weights, weights * columns[:5]), weights * target
    )
    selection.add(5)
    errors = [least_squares(columns[[*range(6), k]], target, weights)[1] for k in range(6, 12)]
    shares = np.array(errors) / least_squares(columns[:6], target, weights)[1]
    np.testing.assert_allclose(selection.shares(), [1] * 6 + list(shares))


@given(seeds)
def test_greedy_selection_finds_clear_terms_and_the_fit_drops_the_rest(seed):
    rng = np.random.default_rng(seed)
    columns, weights = rng.normal(size=(30, 40)), rng.uniform(0.5, 1, 40)
    target = 5 * columns[7] - 2 * columns[21] + 1 + 0.01 * rng.normal(size=40)
    model = Regression(columns, np.ones(30), target, weights)
    *_, terms = islice(model.forward([], 0.0), 4)
    slopes, offset, _ = model.fit(terms, 2.0)
    assert list(slopes) == [7, 21]
    wanted = least_squares(columns[[7, 21]], target, weights)[0]
    np.testing.assert_allclose([offset, *slopes.values()], wanted)


@given(seeds)
def test_exchanges_and_extensions_match_least_squares(seed):
    rng = np.random.default_rng(seed)
    columns, target, weights = rng.normal(size=(9, 40)), rng.normal(size=40), rng.random(40)
    model = Regression(columns, np.ones(9), target, weights)

    def error(terms):
        return least_squares(columns[terms], target, weights)[1]

    options = [[0, kept, new] for kept in (1, 2) for new in range(1, 9) if new != kept]
    assert error(model.exchange([0, 1, 2], 1, 0.0)) == pytest.approx(min(map(error, options)), 2e-3)
    fits = model.extensions([0, 1], 3, 0.0)
    best = sorted(([0, 1, new] for new in range(2, 9)), key=error)[:3]
    assert [list(fit.slopes) for fit in fits] == best
    wanted = least_squares(columns[best[0]], target, weights)[0]
    np.testing.assert_allclose([fits[0].offset, *fits[0].slopes.values()], wanted)


@given(seeds)
def test_the_pair_search_finds_the_one_exact_pair(seed):
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(3000, 40))
    columns[5] = 3 * columns[4] + columns[0]  # parallel, but of no use
    pair = rng.choice(np.arange(6, 3000), 2, replace=False)
    model = Regression(columns, np.ones(3000), columns[0] + [1, 1e-3] @ columns[pair], ONES)
    assert [sorted(terms) for terms in model.complete([0, 1], rng)] == [sorted([0, 1, *pair])]
    assert model.complete([1], rng) == []
    assert model.complete([0, int(pair[0])], rng) == [[0, *pair]]


@given(programs)
def test_slopes_match_finite_differences(program):
    tape = differentiate(program, Rows(INPUTS, ONES, 2 * ONES))
    np.testing.assert_allclose(tape.residual, 2 * (1 - values(program)), atol=1e-7)
    words = str(program).split()
    for node in range(len(program)):
        up, down = (
            " ".join([*words[: node + 1], h, "+", *words[node + 1 :]]) for h in ("1e-7", "-1e-7")
        )
        np.testing.assert_allclose(
            tape.slopes[node], (values(up) - values(down)) / 1e-7, rtol=1e-2, atol=1e-4
        )


def test_tuning_finds_inner_constants():
    target = values("1.7 x0 -0.6 * exp * x1 2.2 * sin + x2 1.4 pow +")
    start = parse("1.1 x0 -0.2 * exp * x1 2.4 * sin + x2 1.2 pow +")
    program, error, _ = tune(start, Rows(INPUTS, target, ONES), parameters(start))
    assert error < 1e-25
    np.testing.assert_allclose(program.numbers[parameters(start).nodes], [1.7, -0.6, 2.2, 1.4])


def test_equal_constants_are_one_parameter():
    start = parse("x0 2.2 pow 1.3 x0 -2.2 pow + %")
    assert parameters(start).nodes.tolist() == [1, 3]
    target = values("x0 2.6 pow 1.1 x0 -2.6 pow + %")
    program = tune(start, Rows(INPUTS, target, ONES), parameters(start)).program
    assert program.numbers[1] == -program.numbers[5] == pytest.approx(2.6)


def test_a_factor_follows_its_exponent_over_many_orders_of_magnitude():
    x = np.linspace(280, 320, 40)
    start = parse(f"1 1 {np.exp(0.3 * 303)} x0 -0.3 * exp * + %")
    rows = Rows(x[None], 1 / (1 + np.exp(-0.5 * (x - 300))), ONES)
    assert tune(start, rows, parameters(start)).error < 1e-20


@pytest.mark.parametrize("even", [True, False])
def test_the_periodogram_finds_waves_in_order_of_strength(even):
    x = np.linspace(0, 10, 500) if even else np.random.default_rng(0).uniform(0, 10, 500)
    found = frequencies(1e6 + x, np.sin(61.3 * x + 1) + 2 * np.cos(18.8 * x), 2)
    np.testing.assert_allclose(found, [18.8, 61.3], atol=0.05)
    assert not len(frequencies(np.ones(9), np.ones(9)))


@given(programs | kinked)
def test_the_normal_form_and_its_rewritings_keep_the_values(program):
    formula = read(program)
    for each in [formula, *rewritings(formula)]:
        np.testing.assert_allclose(
            values(WRITER.program(each)), values(program), rtol=1e-6, atol=1e-8
        )


@given(texts("sin", "+ *"))
def test_a_writer_keeps_to_its_instructions(text):
    assume(is_tame(text))
    writer = Writer(arithmetic("+ * sin cos"))
    program = writer.program(read(parse(text)))
    assert writer.allows(program)
    np.testing.assert_allclose(values(program), values(text), rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("x0 x1 + x0 - x0 x0 % *", "x1"),
        ("x0 x0 * x1 x1 * %", "(x0/x1)^2"),
        ("x0 x1 * x0 x2 * +", "x0*(x1 + x2)"),
        ("3 x0 * x1 3 * -", "3*(x0 - x1)"),
        ("x0 log x1 log -", "log(x0/x1)"),
        ("x0 exp x1 exp *", "exp(x0 + x1)"),
        ("x0 log 1.3 * exp", "|x0|^1.3"),
        ("x0 square sqrt", "abs(x0)"),
        ("x0 3 * 6 - abs", "3*abs(x0 - 2)"),
        ("x0 neg tanh neg", "tanh(x0)"),
        ("0 x0 3 * 6 - max", "3*max(x0 - 2, 0)"),
        ("1.5 x0 exp 0.25 + %", "6/(1 + 4*exp(x0))"),
        ("x0 x0 0.25 * 0.75 + %", "4*x0/(x0 + 3)"),
        ("x0 1.5707963267948966 + sin", "cos(x0)"),
        ("x0 neg sin neg", "sin(x0)"),
        ("x0 x1 - neg x2 *", "(x1 - x0)*x2"),
        ("x0 1 x1 x0 % + *", "x0 + x1"),
        ("x0 square 2 x0 * x1 * - x1 square +", "(x0 - x1)^2"),
    ],
)
def test_formulas_come_out_as_a_person_writes_them(text, plain):
    formula = read(parse(text))
    options = [formula, *shortest(formula, WRITER, Budget(None, 1.0), 8)]
    assert min(map(WRITER.program, options), key=len).readable() == plain


@given(
    texts("sin cos neg square exp log sqrt abs arcsin", "+ - * % pow max"),
    st.sampled_from([np.nan, np.inf, 0.0, 1e308]),
)
def test_no_constant_upsets_the_algebra(text, number):
    program = parse(f"{text} 0.7 * x1 0.7 * + log")
    program.numbers[program.numbers == 0.7] = number
    written = WRITER.program(read(program))
    assert sum(1 - (token & 3) for token in written.code) == 1


@pytest.mark.parametrize(
    ("bloated", "plain"),
    [
        ("2.3 x0 * x1 9.1 * sin 5000.3 + * 0.0002 *", "2.3 x0 *"),
        ("230.1 x0 0.01 * sin * x1 exp +", "2.3 x0 * x1 exp +"),
    ],
)
def test_a_part_that_does_nothing_is_pruned(bloated, plain):
    target = values(plain) + 0.01 * np.random.default_rng(1).normal(size=40)
    program = WRITER.program(next(pruned(parse(bloated), Rows(INPUTS, target, 100 * ONES), 1)))
    assert "sin" not in str(program)
    np.testing.assert_allclose(values(program), values(plain), atol=0.01)


def test_noise_is_told_from_a_smooth_residual():
    rng = np.random.default_rng(0)
    a, b, c = inputs = rng.uniform(1, 5, (3, 1000))
    assert Neighbours(inputs).is_white(rng.normal(size=1000))
    assert not Neighbours(inputs).is_white(1e-9 * np.sin(a * b / c))


def test_constants_snap_to_simple_values():
    program = parse("0.33333333334 6.2831853072 + 1e-13 + 0.7310585786 + 11.68000000000001 +")
    wanted = [1 / 3, 2 * np.pi, 1e-13, 0.7310585786, 11.68]
    assert snapped(program, 1e-8).numbers[parameters(program).nodes].tolist() == wanted


def test_noise_excuses_small_terms_and_last_digits():
    target = values("x0 2.3456789 *") + 0.01 * np.random.default_rng(1).normal(size=40)
    rows, start = Rows(INPUTS, target, ONES), parse("x0 2.1 * x1 0.1 * +")
    program = tune(start, rows, parameters(start)).program
    assert len(WRITER.program(read(next(constrained(program, rows, 0.5))))) == 3
    short = rounded(program, rows)
    assert len(str(short)) < len(str(program)) - 15
    assert np.sum((values(short) - target) ** 2) < 1.001 * np.sum((values(program) - target) ** 2)
