"""Model files, and that each export computes what `predict` does."""

import json
import math
import pickle
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import sympy
from hypothesis import given
from hypothesis import strategies as st

from bpnumba import InputError, Model
from bpnumba.export import source as exports
from bpnumba.export import text as wording
from bpnumba.instructions import ARITHMETIC
from bpnumba.kernels import interpret
from bpnumba.model import Input
from bpnumba.programs import Program

SAMPLES = Path(__file__).parent / "models"  # never edit these: every release must read them
TABLE = {
    "width": [0.0, 1.0, 2.0, 3.0],
    "floor area": [100.0, math.nan, -9.0, 0.0],
    "town": ["Lund", "Malmö", "Lund", "Ystad"],
    "home": ["Ystad", "Malmö", "Ystad", "Lund"],
    "a": [0, 0, 1, 1],
    "b": [0, 1, 0, 1],
    "x": ["rock", "rock", "paper", "scissors"],
    "y": ["rock", "scissors", "paper", "paper"],
}
EXPECTED = {
    "formula": {"price": [4.0, 4.1, 3.9 - math.log(2), 2 - math.log(3)]},
    "rule": {"verdict": ["yes please", "yes please", "no", "no"]},
    "scores": {"size": ["small", "middling", "large", "large"]},
    "circuit": {"sum": [*"0110"], "carry": [*"0001"], "one": [*"1111"], "same": [*"0011"]},
    "term": {"t": ["paper", "scissors", "scissors", "paper"]},
}
NASTY = ["lambda", "E", "a b", "'); 1/0 #", '"\\', "x\n1/0", "$\\input{x}%", "&lt;é\x1b[2J", "t1"]
each_kind = pytest.mark.parametrize("kind", EXPECTED)


def sample(kind):
    return Model.load(SAMPLES / f"{kind}.json")


def formula(text, names=("x0", "x1", "x2")):
    blank = Model("formula", [Input(name) for name in names], [names[0]], [], [])
    return blank.having([Program.parse(text, len(names))])


def in_python(model, table):
    exec(exports.python(model), space := {})
    results = space["predict"](table)
    return results if len(model.outputs) > 1 else {model.outputs[0]: results}


def lists(columns):
    return {name: pytest.approx(column.tolist()) for name, column in columns.items()}


def programs(instructions=ARITHMETIC):
    leaves = st.sampled_from(["x0", "x1", "x2", "0.0", "-2.0", "0.1", "0.30000000000000004"])

    def nodes(parts):
        return st.sampled_from(instructions).flatmap(
            lambda each: st.tuples(*[parts] * each.arity, st.just(each.name)).map(" ".join)
        )

    return st.recursive(leaves, nodes, max_leaves=8)


CELLS = np.random.default_rng(0).choice([0.0, 1.0, -2.0, 0.37, 2.5], (43, 3))
COLUMNS = {f"x{i}": column for i, column in enumerate(CELLS.T)}


@each_kind
def test_stored_models_predict_as_they_did(kind):
    model = sample(kind)
    assert lists(model.predict(TABLE)) == EXPECTED[kind]
    assert lists(in_python(model, TABLE)) == EXPECTED[kind]
    assert pickle.loads(pickle.dumps(model)).to_json() == (SAMPLES / f"{kind}.json").read_text()


@each_kind
def test_sympy_computes_the_predictions(kind):
    model = sample(kind)
    form = sympy.sympify(exports.sympy(model))
    for row in range(4):
        if kind in ("circuit", "term"):
            value = bool if kind == "circuit" else int
            given = {
                e.column: value(model.labels.index(str(TABLE[e.column][row]))) for e in model.inputs
            }
            known = {sympy.Symbol(name): value for name, value in given.items()}
            for symbol, step in form[0]:
                known[symbol] = step.subs(known)
            got = [model.labels[value(result.subs(known))] for result in form[1]]
        else:
            known = {wording.input_name(e, str): e.read(TABLE)[row] for e in model.inputs}
            result = form.subs({sympy.Symbol(name): value for name, value in known.items()})
            got = [pytest.approx(float(result)) if kind == "formula" else str(result)]
        assert got == [column[row] for column in EXPECTED[kind].values()]


@given(programs())
def test_python_and_the_interpreter_agree_with_predict(text):
    model = formula(text)
    predictions = model.predict(COLUMNS)["x0"]
    np.testing.assert_array_equal(in_python(model, COLUMNS)["x0"], predictions)
    interpreted = interpret.outputs(model.programs[0], CELLS.T.copy())
    np.testing.assert_allclose(interpreted, predictions, 1e-9, 1e-12)


@pytest.mark.parametrize("instruction", ARITHMETIC, ids=lambda each: each.name)
def test_sympy_keeps_protections_and_all_digits(instruction):
    arguments = " ".join(["x0", "x1", "x2"][: instruction.arity])
    model = formula(f"{arguments} {instruction.name} 0.12345678901234568 *")
    function = sympy.lambdify([*COLUMNS], sympy.sympify(exports.sympy(model)))
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(function(*CELLS.T), model.predict(COLUMNS)["x0"], 1e-15)


@given(programs([each for each in ARITHMETIC if each.name in ("-", "*", "<", "=", "if")]))
def test_sympy_gets_nested_tests_right(text):
    model = formula(text.replace("0.30000000000000004", "0.5").replace("0.1", "1.0"))
    cells = np.round(CELLS.T)
    function = sympy.lambdify([*COLUMNS], sympy.sympify(exports.sympy(model)))
    assert np.all(function(*cells) == model.evaluate(cells, len(CELLS))[0])


@given(programs(), st.sampled_from(["C", "F", "reversed"]))
def test_predictions_are_the_same_for_any_layout(text, order):
    cells = np.tile(CELLS, (400, 1))[3:]  # many batches, and no whole number of them
    cells = cells[::-1, ::-1] if order == "reversed" else np.asarray(cells, order=order)
    program = Program.parse(text, 3)
    out, finite = interpret.predictions(program, cells)
    np.testing.assert_array_equal(out, interpret.outputs(program, cells.T.copy(), exact=False))
    assert finite


def test_the_text_is_the_whole_model():
    assert wording.text(sample("formula")).splitlines() == [
        "price = sqrt(`floor area`)*0.30000000000000004 + 6/width"
        ' + (town = "Malmö")*-2.5 - log(width)',
        "where a/0 is 1",
        "where log(a) is log|a|, and log(0) is 0",
        "where sqrt(a) is sqrt|a|",
        "where a missing `floor area` is 4.0",
    ]
    assert wording.text(sample("rule")).splitlines() == [
        "verdict =",
        '  if width < 1.5 and town = "Lund" then `yes please` (90%)',
        "  else if town = home then `yes please` (75%)",
        "  else no (80%)",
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
    assert wording.text(model, brief=True) == f"verdict = if {words} then `yes please` else no"


def test_latex_brackets_what_it_must():
    model = formula("x0 x1 x2 - - square 1e-05 x1 % *", ("y", "a_b", "50%"))
    assert exports.latex(model).splitlines()[1] == (
        r"\text{y} &= {\left(\text{y} - \left(\text{a\_b} - \text{50\%}\right)\right)}^2"
        r" \cdot \frac{1 \times 10^{-5}}{\text{a\_b}} \\"
    )


@each_kind
def test_latex_is_balanced_and_names_the_outputs(kind):
    source = exports.latex(sample(kind))
    assert source.count("{") == source.count("}")
    assert source.count(r"\begin") == source.count(r"\end")
    assert all(rf"\text{{{name}}} &=" in source for name in EXPECTED[kind])


def drawn_words(model):
    source = exports.dot(model).encode()
    picture = subprocess.run(["dot", "-Tsvg"], input=source, capture_output=True, check=True).stdout
    return {each.text for each in ElementTree.fromstring(picture).findall(".//{*}text")}


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_draws_the_names_as_they_are():
    for kind, outputs in EXPECTED.items():
        assert drawn_words(sample(kind)) >= set(outputs)
    for name in filter(str.isprintable, NASTY):
        assert name in drawn_words(formula("x0 2.0 *", [name]))


@pytest.mark.parametrize("name", NASTY)
def test_any_name_stays_text(name):
    model = Model.from_json(formula("x0 2.0 *", [name]).to_json())
    assert in_python(model, {name: [4]})[name].tolist() == [8]
    assert sympy.sympify(exports.sympy(model)) == 2 * sympy.Symbol(name)
    assert wording.text(model).isprintable()
    assert r"\input" not in exports.latex(model)


def test_a_sympy_form_that_doubles_at_each_level_is_refused():
    with pytest.raises(InputError, match="limit"):
        exports.sympy(formula("x0" + " log" * 40))


JUNK = st.recursive(
    st.sampled_from([None, True, -1, 0, 3, 10**30, 0.5, math.nan, "", "x9", "x0", "7.0", "{0}"]),
    lambda parts: st.lists(parts, max_size=3) | st.dictionaries(st.just("column"), parts),
)


@each_kind
@given(st.data())
def test_a_damaged_model_is_refused_or_works(kind, data):
    stored = holder = json.loads((SAMPLES / f"{kind}.json").read_text())
    while True:
        key = data.draw(
            st.sampled_from([*holder] if isinstance(holder, dict) else range(len(holder)))
        )
        if not (isinstance(holder[key], dict | list) and holder[key] and data.draw(st.booleans())):
            break
        holder = holder[key]
    holder[key] = data.draw(JUNK)
    with suppress(InputError):
        model = Model.from_json(json.dumps(stored))
        assert all(export(model) for export in exports.FORMATS.values())
        assert list(model.predict(TABLE)) == list(dict.fromkeys(model.outputs))


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "Expecting value"), ("[" * 10**5, "recursion"), ('{"format": 2}', "format is 2")],
    ids=["empty", "deep", "newer"],
)
def test_other_files_are_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        Model.from_json(text)


def test_a_missing_column_or_number_is_named():
    with pytest.raises(InputError, match="'width'"):
        sample("scores").predict({"height": [1]})
    with pytest.raises(InputError, match="row 2 of column 'width'"):
        sample("scores").predict({"width": [1, math.nan]})
