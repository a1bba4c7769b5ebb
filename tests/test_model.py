"""Models, their files, and the step from a search's protected instructions to plain ones."""

import json
import math
import pickle
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sample_models import (
    CELLS,
    COLUMNS,
    EXPECTED,
    FILES,
    TABLE,
    each_sample,
    formula,
    lists,
    programs,
    quiet,
    sample,
)

import bpnumba
from bpnumba import InputError, Model
from bpnumba.export.formats import export
from bpnumba.instructions import InstructionSet
from bpnumba.kernels import interpret
from bpnumba.programs import Program
from bpnumba.protections import unprotected


@quiet
@each_sample
def test_stored_models_predict_as_they_did(name):
    model = sample(name)
    copy = pickle.loads(pickle.dumps(model))
    assert lists(model.predict(TABLE)) == EXPECTED[name] == lists(copy.predict(TABLE))
    assert copy.to_json() == model.to_json()


@pytest.mark.parametrize("name", ["measured", "several"])
def test_format_2_is_written_as_it_is_stored(name):
    assert sample(name).to_json() == FILES[name].read_text()


def test_format_1_keeps_its_size_and_its_magnitudes():
    model = sample("formula")
    assert model.size == 15
    assert str(model.programs[0]).startswith("x1 abs sqrt")


def test_the_front_gives_a_model_of_each_size():
    model = sample("measured")
    assert [model.of_size(size).size for size in (1, 3, 4, 7, 99)] == [1, 1, 4, 7, 7]
    assert model.of_size(1).constants == {"c1": (4.25, 1.5)}
    assert model.constants == {"vmax": (12, 0.0412), "k": (2, math.inf)}
    assert [part.size for part in sample("several").of_size(3).parts] == [3, 2]
    with pytest.raises(InputError, match="the sizes are 15"):
        sample("formula").of_size(3)


@pytest.mark.parametrize("table", [{"width": 2.0}, np.ones((2, 2)), [{"width": 2.0}], None])
def test_what_is_no_table_is_refused(table):
    with pytest.raises(InputError, match=r"a table is|with a cell for each row"):
        sample("scores").predict(table)


def test_probabilities_undo_the_class_weights():
    rule = sample("several").parts[1]
    assert rule.predict({"width": [3]})["fault"] == ["crack"]
    assert rule.predict_proba({"width": [3, 1]})["crack"] == pytest.approx([0.25, 1 / 82])


@pytest.mark.parametrize(
    ("text", "x0"),
    [
        ("5.0 x0 %", 0),
        ("1.0 1.0 x0 % %", 0),
        ("x0 log exp", 0),
        ("x0 log", -1),
        ("x0 sqrt", -1),
        ("x0 -1.0 pow arctan", 0),
        ("x0 2.5 pow", -1),
        ("x0 sqrt 0.0 pow", -1),
        ("x0 arcsin", 2),
        ("x0 exp", 1000),
        ("1.0 x0 % 2.0 <", 0),
        ("1.0 x0 % 2.0 3.0 if", 0),
        ("1.0 x0 % 2.0 min", 0),
    ],
)
def test_no_value_is_made_up(text, x0):
    with pytest.warns(RuntimeWarning, match=r"row 2 \(1 in all\): the model has no value"):
        first, second = formula(text).predict({"x0": [0.5, x0]})["y"]
    assert math.isfinite(first) and math.isnan(second)


def test_a_missing_column_is_refused_and_a_missing_number_gives_no_class():
    with pytest.raises(InputError, match="'width'"):
        sample("scores").predict({"height": [1]})
    with pytest.warns(RuntimeWarning, match="row 2 .* column 'width' is missing"):
        assert sample("scores").predict({"width": [1, None]})["size"].tolist() == ["middling", ""]


@quiet
@given(programs(), st.booleans())
def test_a_plain_model_gives_what_the_search_saw_on_its_rows(text, exact):
    program = Program.parse(text, 3)
    plain = unprotected([program], dict(enumerate(CELLS.T)), 3, exact)
    model = formula(str(plain.programs[0]), guarded=plain.guarded)
    nodes = interpret.trace(program, CELLS.T.copy())
    sound = np.isfinite(nodes).all(axis=0)
    np.testing.assert_allclose(model.predict(COLUMNS)["y"][sound], nodes[-1, sound], 1e-9, 1e-12)
    assert model.size <= len(program)


@pytest.mark.parametrize(
    ("text", "exact", "plain", "guarded"),
    [
        ("x0 sqrt x0 log %", False, "x0 sqrt x0 log %", ("%",)),
        ("x0 1.0 - log", True, "x0 1.0 - log", ("log",)),
        ("x0 2.0 - sqrt", True, "x0 2.0 - abs sqrt", ()),
        ("x0 2.0 - 4.0 pow", True, "x0 2.0 - 4.0 pow", ()),
        ("x0 0.99 - sqrt", True, "x0 0.99 - sqrt", ()),
        ("x0 0.99 - sqrt", False, "x0 0.99 - abs sqrt", ()),
    ],
)
def test_only_the_needed_protections_stay(text, exact, plain, guarded):
    found = unprotected([Program.parse(text, 1)], {0: np.array([1.0, 2, 3])}, 1, exact)
    assert (str(found.programs[0]), found.guarded) == (plain, guarded)


def test_a_users_instruction_is_named_in_the_file_and_supplied_at_loading():
    soft = bpnumba.instruction("soft", lambda a: a / (1 + abs(a)))
    language = InstructionSet([soft]).language
    model = formula("x0 soft", instructions=language)
    text = model.to_json()
    assert "lambda" not in text and "abs" not in text
    assert Model.from_json(text, [soft]).predict({"x0": [-3]})["y"] == [-0.75]
    with pytest.raises(InputError, match="needs your own instruction 'soft'"):
        Model.from_json(text)
    with pytest.raises(InputError, match="'soft' is not the one"):
        Model.from_json(text, [bpnumba.instruction("soft", math.tanh, arity=1)])
    plain = formula("x0 2.0 *", instructions=language, front=[model])
    assert Model.from_json(plain.to_json()).size == 3
    with pytest.raises(InputError, match="needs your own instruction"):
        Model.from_json(plain.to_json()).of_size(2)


JUNK = st.recursive(
    st.sampled_from([None, True, -1, 0, 3, 10**30, 0.5, math.nan, "", "x9", "x0", "7.0", "{0}"]),
    lambda parts: st.lists(parts, max_size=3) | st.dictionaries(st.just("column"), parts),
)


@quiet
@each_sample
@given(st.data())
def test_a_damaged_model_is_refused_or_works(name, data):
    stored = json.loads(FILES[name].read_text())
    holder = stored
    while True:
        keys = [*holder] if isinstance(holder, dict) else range(len(holder))
        key = data.draw(st.sampled_from(keys))
        if not (isinstance(holder[key], dict | list) and holder[key] and data.draw(st.booleans())):
            break
        holder = holder[key]
    holder[key] = data.draw(JUNK)
    with suppress(InputError):
        model = Model.from_json(json.dumps(stored))
        assert all(export(model, each) for each in ("text", "python", "sympy", "latex", "dot"))
        assert list(model.predict(TABLE)) == list(dict.fromkeys(model.outputs))


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "Expecting value"), ("[" * 10**5, "while decoding"), ('{"format": 3}', "format is 3")],
    ids=["empty", "deep", "newer"],
)
def test_other_files_are_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        Model.from_json(text)
