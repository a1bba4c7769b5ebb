import math

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bpnumba.errors import InputError
from bpnumba.experiments import benchmarks
from bpnumba.instructions import ARITHMETIC, GATES, numbered, operation
from bpnumba.kernels.interpret import outputs, trace
from bpnumba.kernels.vectormath import SHORTCUTS
from bpnumba.programs import Program

EXTREMES = [
    0.0,
    -0.0,
    5e-324,
    1e-308,
    1.0,
    707.9,
    708.0,
    709.9,
    745.2,
    1e14,
    1e300,
    math.inf,
    math.nan,
]
seeds = st.integers(0, 2**32)


def random_text(rng, instructions, leaves, depth):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(leaves)
    chosen = instructions[rng.integers(len(instructions))]
    parts = [random_text(rng, instructions, leaves, depth - 1) for _ in range(chosen.arity)]
    return " ".join([*parts, chosen.name])


@given(seeds)
def test_arithmetic_matches_its_twin(seed):
    rng = np.random.default_rng(seed)
    text = str(random_text(rng, ARITHMETIC, ["x0", "x1", "0.0", "-2.5"], 4))
    inputs = rng.integers(-30, 30, (2, rng.choice([1, 20, 300]))) / 4
    program = Program.parse(text, 2)
    assert str(program) == text
    expected = [naive.trace(text, case, naive.ARITHMETIC) for case in inputs.T.tolist()]
    np.testing.assert_array_equal(trace(program, inputs).T, expected)


@given(seeds, st.integers(2, 5))
def test_tables_match_their_twin(seed, values):
    rng = np.random.default_rng(seed)
    tables = (operation(f"f{n}", rng.integers(values, size=[values] * n)) for n in (1, 2, 3))
    instructions = numbered(*tables)
    text = random_text(rng, instructions, ["x0", "x1", "x2"], 4)
    inputs = rng.integers(values, size=(3, rng.choice([1, 27, 64, 130])))
    expected = [naive.trace(text, case, naive.tables(instructions)) for case in inputs.T.tolist()]
    assert trace(Program.parse(text, 3, instructions), inputs).T.tolist() == expected


def assert_quick_is_near_exact(text, inputs, ulps):
    program = Program.parse(text, len(inputs))
    exact = outputs(program, inputs)
    quick = outputs(program, inputs, exact=False)
    finite = np.isfinite(exact)
    np.testing.assert_array_equal(quick[~finite], exact[~finite])
    np.testing.assert_array_max_ulp(quick[finite], exact[finite], ulps)


@pytest.mark.parametrize("name", sorted(SHORTCUTS.keys() - {"pow"}))
def test_vectorised_functions_are_within_a_few_ulps_of_the_c_library(name):
    rng = np.random.default_rng(0)
    near_zeros = np.arange(2000) * np.pi / 2, 1 + rng.normal(size=2000) * 1e-9
    spread = 10 ** rng.uniform(-20, 15, 50_000), 10 ** rng.uniform(-320, 308, 2000)
    even = rng.uniform(0, 750, 50_000), rng.uniform(0, 3, 100_000)
    x = np.concatenate([EXTREMES, *even, *spread, *near_zeros])
    ulps = 5 if name in ("tanh", "arctan", "arcsin") else 2
    assert_quick_is_near_exact(f"x0 {name}", np.array([[*x, *-x]]), ulps)


def test_vectorised_powers_are_within_two_ulps_of_the_c_library():
    rng = np.random.default_rng(0)
    bases = np.concatenate([rng.uniform(-3, 3, 100_000), 10 ** rng.uniform(-320, 308, 20_000)])
    exponents = rng.uniform(-40, 40, len(bases)) * rng.choice([1, 0.05], len(bases))
    extremes = np.array(np.meshgrid(EXTREMES, [*EXTREMES, -1.0, -math.inf])).reshape(2, -1)
    assert_quick_is_near_exact("x0 x1 pow", np.hstack([[bases, exponents], extremes]), 2)


@pytest.mark.parametrize("instruction", ARITHMETIC, ids=lambda each: each.name)
def test_an_instruction_agrees_with_itself(instruction):
    a, b, c = np.array(np.meshgrid(*[[-1.5, 0.0, 0.7, 2.0]] * 3)).reshape(3, -1)
    text = " ".join([*["x0", "x1", "x2"][: instruction.arity], instruction.name])
    with np.errstate(all="ignore"):
        by_numpy = eval(instruction.numpy, {"np": np, "a": a, "b": b, "c": c})
    plain = np.ones(len(a), bool)  # where no protection acts
    if instruction.guard:
        plain &= [a, b, c][instruction.guard.argument] != 0
    if instruction.takes_magnitude:
        plain &= a > 0
    by_kernel = outputs(Program.parse(text, 3), np.array([a, b, c]))
    np.testing.assert_allclose(by_kernel[plain], by_numpy[plain], 1e-15)
    point = np.array([-0.5, 0.7, 2.0])[: instruction.arity]
    here = instruction.at(*point)
    measured = [(instruction.at(*point + step) - here) / 1e-7 for step in 1e-7 * np.eye(len(point))]
    assert instruction.slopes(here, *point) == pytest.approx(measured, abs=1e-5)


@pytest.mark.parametrize(
    "text, readable",
    [
        ("x0 x1 x2 - -", "x0 - (x1 - x2)"),
        ("x0 x1 - x2 -", "x0 - x1 - x2"),
        ("x0 x1 x2 * %", "x0/(x1*x2)"),
        ("x0 neg square -2.0 +", "(-x0)^2 + -2"),
        ("x0 x1 + 0.5 pow sin", "sin(|x0 + x1|^0.5)"),
    ],
)
def test_readable_text_keeps_the_order_of_operations(text, readable):
    assert Program.parse(text, 3).readable() == readable


@pytest.mark.parametrize("text", ["", "x0 x1", "x0 and", "x2", "x0 1.0 and", "x0 x1 xor"])
def test_broken_text_is_refused(text):
    with pytest.raises(InputError):
        Program.parse(text, 2, GATES)


def test_the_papers_problems():
    sizes = {name: len(benchmarks.benchmark(name).target) for name in benchmarks.GROUPS["paper"]}
    assert len(sizes) == 35
    assert [sizes[name] for name in ("Mux11", "D-a1", "M-a5", "Sext", "Nguy9", "Keij5")] == [
        2048, 27, 15, 20, 25, 64,
    ]  # fmt: skip
    rows = range(64)
    assert benchmarks.benchmark("Cmp6").target.tolist() == [row % 8 < row // 8 for row in rows]
    assert benchmarks.benchmark("Mux6").target.tolist() == [row >> 2 + row % 4 & 1 for row in rows]
    assert benchmarks.benchmark("Maj6").target.tolist() == [row.bit_count() > 3 for row in rows]
    assert benchmarks.benchmark("Par6").target.tolist() == [row.bit_count() % 2 for row in rows]
    assert [len(benchmarks.benchmark(name).target) for name in ("Maj-a1", "Pix-a1")] == [21, 21]
    assert naive.error("x0 sin x0 x0 x0 * + sin +", benchmarks.benchmark("Nguy6")) == 0
