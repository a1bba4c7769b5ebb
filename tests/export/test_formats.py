"""Each export computes, or says, what `predict` does."""

import math
import re
import shutil
import subprocess
import tracemalloc
from contextlib import suppress
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from sample_models import (
    CELLS,
    COLUMNS,
    EXPECTED,
    NASTY,
    TABLE,
    each_sample,
    formula,
    in_python,
    lists,
    programs,
    quiet,
    sample,
)

import bpnumba
from bpnumba import InputError, Model
from bpnumba.export.formats import export, file_kind
from bpnumba.export.naming import input_name
from bpnumba.export.text import text
from bpnumba.inputs import Input
from bpnumba.instructions import ARITHMETIC, InstructionSet, arithmetic
from bpnumba.model_fields import Estimate
from bpnumba.programs import Program

pytestmark = quiet
GUARDS = st.sampled_from([(), ("%", "log")])
SCALE = 3.0


def in_sympy(model):
    return sympy.sympify(export(model, "sympy"))


@each_sample
def test_python_computes_the_predictions(name):
    assert lists(in_python(sample(name), TABLE)) == EXPECTED[name]


@given(programs(), GUARDS)
def test_python_agrees_with_predict_to_the_last_bit(code, guarded):
    model = formula(code, guarded=guarded)
    table = COLUMNS | {"x1": np.where(CELLS[:, 0] == 1, np.nan, CELLS[:, 1])}
    np.testing.assert_array_equal(in_python(model, table)["y"], model.predict(table)["y"])


def squash(a: float, shift=0.5) -> float:
    return math.tanh(SCALE * a) + np.log(a + shift)


@pytest.mark.parametrize(
    "function",
    [squash, (lambda a: -a, lambda a: squash(a) / a)[1], np.sinh, (lambda k: lambda a: k * a)(7)],
)
def test_python_carries_the_source_of_a_users_instruction(function):
    language = InstructionSet([bpnumba.instruction("my-own", function)]).language
    model = formula("x0 my-own x1 +", instructions=language)
    np.testing.assert_array_equal(in_python(model, COLUMNS)["y"], model.predict(COLUMNS)["y"])
    assert text(model) == "y = my-own(x0) + x1"
    assert in_sympy(model) == sympy.Function("my-own")(sympy.Symbol("x0")) + sympy.Symbol("x1")


@pytest.mark.parametrize("name", ["circuit", "term"])
def test_sympy_gives_the_steps_of_a_discrete_model(name):
    model = sample(name)
    steps, results = in_sympy(model)
    value = bool if name == "circuit" else int
    for row in range(4):
        cells = {entry.column: str(TABLE[entry.column][row]) for entry in model.inputs}
        known = {sympy.Symbol(k): value(model.labels.index(cell)) for k, cell in cells.items()}
        for symbol, step in steps:
            known[symbol] = step.subs(known)
        got = [model.labels[value(result.subs(known))] for result in results]
        assert got == [column[row] for column in EXPECTED[name].values()]


@pytest.mark.parametrize("name", ["formula", "rule", "scores", "measured", "several"])
def test_sympy_computes_the_predictions(name):
    model = sample(name)
    forms = in_sympy(model) if model.targets else [in_sympy(model)]
    for part, form, expected in zip(model.parts, forms, EXPECTED[name].values(), strict=True):
        for row in range(1, 4):
            known = {sympy.Symbol(input_name(e, str)): e.read(TABLE)[row] for e in part.inputs}
            result = form.subs(known)
            assert expected[row] == (str(result) if part.labels else pytest.approx(float(result)))


@pytest.mark.parametrize("guarded", [(), ("%", "log")])
@pytest.mark.parametrize("instruction", ARITHMETIC, ids=lambda each: each.name)
def test_sympy_has_all_digits_and_only_the_needed_guards(instruction, guarded):
    arguments = " ".join(["x0", "x1", "x2"][: instruction.arity])
    model = formula(f"{arguments} {instruction.name} 0.12345678901234568 *", guarded=guarded)
    form = in_sympy(model)
    assert form.has(sympy.Piecewise) == (instruction.name in (*guarded, "<", "=", "if"))
    expected = model.predict(COLUMNS)["y"]
    known = ~np.isnan(expected)
    with np.errstate(all="ignore"):
        got = sympy.lambdify([*COLUMNS], form)(*CELLS.T)
    np.testing.assert_allclose(got[known], expected[known], 1e-15)


@given(programs(arithmetic("- * neg < = if")))
def test_sympy_gets_nested_tests_right(code):
    model = formula(code.replace("0.30000000000000004", "0.5").replace("0.1", "1.0"))
    cells = np.round(CELLS.T)
    function = sympy.lambdify([*COLUMNS], in_sympy(model))
    assert np.all(function(*cells) == model.evaluate(cells, len(CELLS))[0])


@settings(max_examples=150)
@given(programs(arithmetic("- % log sqrt < if")), programs(arithmetic("- % log <")), GUARDS)
def test_sympy_parses_any_comparison(left, right, guarded):
    model = formula(f"{left} {right} <", guarded=guarded)
    form = in_sympy(model)
    point = {"x0": 2.0, "x1": 0.0, "x2": 7.0}
    (expected,) = model.predict({name: [value] for name, value in point.items()})["y"]
    if "if" not in left and not math.isnan(expected):
        assert float(form.subs({sympy.Symbol(k): int(v) for k, v in point.items()})) == expected


@pytest.mark.parametrize(
    "codes",
    [
        ["x0" + " 1.5 +" * 10_000],
        ["x0" + " log" * 40],
        [f"x{i} x{i} +" for i in range(2, 16)] + ["x16 sin"] * 10_000,
    ],
    ids=["long", "doubling", "shared"],
)
def test_sympy_takes_bounded_memory(codes):
    model = formula("x0", guarded=["log"])
    parsed = [Program.parse(code, i) for i, code in enumerate(codes, 3)]
    model = replace(model, programs=parsed, results=[2 + len(codes)])
    tracemalloc.start()
    with suppress(InputError):
        export(model, "sympy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("x0 x0 * -2.0 * 1.0 x1 % x2 * +", "x2/x1 - 2*x0^2"),
        ("x0 x0 4.0 pow * x1 -3.0 * -", "x0^5 + 3*x1"),
        ("x0 -1.0 * exp 0.5 *", "0.5*exp(-x0)"),
        ("1.25e13 x0 * 123456789.0 +", "1.25e+13*x0 + 123456789"),
        ("x0 2.0 * -3.141592653589793 *", "-2*pi*x0"),
        ("-3.0 x0 + x1 +", "x0 + x1 - 3"),
        ("-3.0 x0 - x1 +", "x1 - x0 - 3"),
        ("29870000.0 x0 *", "2.987e+07*x0"),
        ("x0 x1 x2 + -", "x0 - (x1 + x2)"),
        ("x0 x1 % x2 %", "x0/(x1*x2)"),
        ("x0 x1 + neg square", "(-(x0 + x1))^2"),
        ("x0 -1.5 pow x1 abs 2.5 pow *", "x0^(-1.5)*abs(x1)^2.5"),
    ],
)
def test_formulas_read_as_a_person_writes_them(code, words):
    assert text(formula(code)) == f"y = {words}"


@settings(max_examples=200)
@given(programs(arithmetic("+ - * % neg square pow exp")))
def test_a_tidied_formula_has_the_same_value(code):
    model = formula(code)
    source = text(model).removeprefix("y = ").replace("^", "**")
    source = re.sub(r"(?<!x)[0-9][0-9.]*", r"np.float64(\g<0>)", source)
    expected = model.predict(COLUMNS)["y"]
    with np.errstate(all="ignore"):
        got = eval(source, {"np": np, "exp": np.exp} | COLUMNS) + np.zeros(len(CELLS))
    known = np.abs(expected) < 1e9
    np.testing.assert_allclose(got[known], expected[known], 1e-9, 1e-9)


def test_a_constant_that_recurs_with_the_other_sign_keeps_it():
    model = formula("1.5 x0 * -1.5 x1 * +", estimates=[Estimate("c1", [0, 3], 0.25)])
    assert text(model).splitlines()[1:] == ["  = c1*x0 - c1*x1", "where c1 = 1.5 ± 0.25"]


def test_the_text_is_the_whole_model():
    assert text(sample("formula")).splitlines() == [
        "price = 0.30000000000000004*sqrt(abs(`floor area`)) + 6/width"
        ' - 2.5*(town = "Malmö") - log(abs(width))',
        "where a missing `floor area` is 4.0",
    ]
    assert text(sample("rule")).splitlines() == [
        "verdict =",
        '  if width < 1.5 and town = "Lund" then `yes please` (90%)',
        "  else if town = home then `yes please` (75%)",
        "  else no (80%)",
    ]
    assert text(sample("measured")).splitlines() == [
        "v = 12*width/(2 + width)",
        "  = vmax*width/(k + width)",
        "where vmax = 12 ± 0.0412",
        "where k = 2, which the rows do not determine",
    ]
    assert text(sample("several")).splitlines() == [
        "ratio = built/width",
        "where a/0 is 1",
        "where built is in days since 2020-01-01",
        "",
        "fault =",
        "  if width < 2.5 then none (99%)",
        "  else crack (25%)",
    ]


@pytest.mark.parametrize(
    ("test", "words"),
    [
        ("x0 2.0 < x1 <", 'width >= 2 and town = "Lund"'),
        ("x1 x0 2.0 = <", 'not (town = "Lund") and width = 2'),
        ("x0 2.0 = x2 <", "width != 2 and town = home"),
        ("x0 x1 <", 'width < (town = "Lund")'),
    ],
)
def test_conditions_are_put_in_the_words_of_logic(test, words):
    model = sample("rule").having([Program.parse(f"{test} 0.0 2.0 if", 3)])
    assert text(model, brief=True) == f"verdict = if {words} then `yes please` else no"


def test_latex_brackets_what_it_must():
    model = formula("x0 x1 x2 - - square 1e-05 x1 % *", ("y", "a_b", "50%"))
    assert export(model, "latex").splitlines()[1] == (
        r"\text{y} &= \frac{1 \times 10^{-5} \cdot "
        r"{\left(\text{y} - \left(\text{a\_b} - \text{50\%}\right)\right)}^{2}}{\text{a\_b}}"
    )


def test_latex_gives_the_standard_errors():
    assert export(sample("measured"), "latex").splitlines()[2:4] == [
        r"&= \frac{\text{vmax} \cdot \text{width}}{k + \text{width}} \\",
        r"\text{vmax} &= 12 \pm 0.0412 \\",
    ]


@pytest.mark.parametrize(
    ("name", "symbol"),
    [
        ("c12", "c_{12}"),
        ("K_m", r"K_{\text{m}}"),
        ("tau_2", r"\tau_{2}"),
        ("rate_a", r"\text{rate\_a}"),
    ],
)
def test_latex_sets_a_constant_as_a_symbol_where_it_is_one(name, symbol):
    model = formula("1.5 x0 *", estimates=[Estimate(name, [0], 0.25)])
    assert rf"{symbol} &= 1.5 \pm 0.25" in export(model, "latex").splitlines()


@each_sample
def test_latex_is_balanced_and_names_the_outputs(name):
    source = export(sample(name), "latex")
    assert source.count("{") == source.count("}")
    assert source.count(r"\begin") == source.count(r"\end")
    assert all(rf"\text{{{output}}} &=" in source for output in EXPECTED[name])


def drawn_words(model):
    source = export(model, "dot").encode()
    picture = subprocess.run(["dot", "-Tsvg"], input=source, capture_output=True, check=True).stdout
    return {each.text for each in ElementTree.fromstring(picture).findall(".//{*}text")}


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_draws_the_names_as_they_are():
    for name, outputs in EXPECTED.items():
        assert drawn_words(sample(name)) >= set(outputs)
    for name in filter(str.isprintable, NASTY):
        assert name in drawn_words(formula("x0 2.0 *", [name]))


@pytest.mark.parametrize("name", NASTY)
def test_any_name_stays_text(name):
    model = Model.from_json(formula("x0 2.0 *", [name], outputs=[name]).to_json())
    assert in_python(model, {name: [4]})[name].tolist() == [8]
    assert in_sympy(model) == 2 * sympy.Symbol(name)
    assert text(model).isprintable()
    assert r"\input" not in export(model, "latex")


def test_the_number_pi_is_told_from_a_column_of_that_name():
    model = formula(f"{math.pi} x0 *")
    assert "pi*" in text(model)
    model = replace(model, inputs=[Input("pi"), *model.inputs[1:]])
    assert text(model).endswith("3.141592653589793*pi")


@each_sample
@pytest.mark.parametrize("format", ["text", "python", "sympy", "latex", "dot"])
def test_an_export_may_replace_its_like_and_no_table_or_model(name, format, tmp_path):
    path = tmp_path / "out"
    for content, alike in [
        (export(sample(name), format), True),
        (sample(name).to_json(), False),
        ("x,y\n1,2\n", False),
        ("1 2\n3 4\n", False),
        ("x = 3 by my count\nand more notes\n", False),
        ('name = "settings"\n', False),
        ("import sympy\nx = sympy.Symbol('x')\ndef predict(model, rows):\n    pass\n", False),
        ("\\documentclass{article}\n", False),
    ]:
        path.write_text(content)
        assert file_kind(format).describes(path) == alike
