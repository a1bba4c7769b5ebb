from itertools import product

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bpnumba.configs import GuidedSettings
from bpnumba.errors import InputError
from bpnumba.fitting import algebras
from bpnumba.model import Model
from bpnumba.readers.algebras import read_algebra
from bpnumba.terms import TERMS

A1 = "elements 0 1 2\noperation * 2\n2 1 2\n1 0 0\n0 0 1\n"
CHAIN = (
    "elements a b c\noperation max 2\na b c\nb b c\nc c c\noperation min 2\na a a\na b b\na b c\n"
)
OP = "<op><opSymbol><opName>{}</opName><arity>{}</arity></opSymbol>\n<opTable><intArray>\n{}"
OP += "</intArray></opTable></op>\n"
UA = (
    '<?xml version="1.0"?>\n<algebra><basicAlgebra><algName>two</algName>\n'
    "<cardinality>2</cardinality><operations>\n"
    + OP.format("implies", 2, '<row r="[0]">1,1</row>\n<row r="[1]">0, 1</row>\n')
    + OP.format("0", 0, "<row>0</row>\n")
    + OP.format("if then", 3, "<row>0,1</row><row>0,1</row><row>0,0</row><row>1,1</row>\n")
    + "</operations></basicAlgebra></algebra>\n"
)


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    folder = tmp_path_factory.mktemp("algebras")

    def write(text, name="own.algebra"):
        (folder / name).write_bytes(text.encode())
        return folder / name

    return write


def fit(path, term=None, wanted=None, effort=0.05):
    return list(algebras.fit(path, GuidedSettings(effort=effort), 0, term, wanted))[-1]


def value(model, case):
    return naive.trace(str(model.programs[0]), case, naive.tables(model.instructions))[-1]


@pytest.mark.parametrize("kind", TERMS)
@pytest.mark.parametrize(("text", "name"), [(A1, "a1.algebra"), (UA, "two.ua")])
def test_each_kind_of_term_is_found_and_survives_its_file(write, text, name, kind):
    # The first term, on a budget so large that no seed is unlucky.
    first = next(algebras.fit(write(text, name), GuidedSettings(effort=30), 0, kind, None))
    model = Model.from_json(first.to_json())
    for case in product(range(len(model.labels)), repeat=3):
        assert TERMS[kind].value(*case) in (None, value(model, case))


def test_a_ua_file_has_the_first_argument_outermost(write):
    operations = read_algebra(write("\n" + UA.replace("\n", "\r\n"), "two.ua")).operations
    assert {each.name: each.table.tolist() for each in operations} == {
        "implies": [[1, 1], [0, 1]],
        "op0": [0, 0],
        "if_then": [[[0, 1], [0, 1]], [[0, 0], [1, 1]]],
    }


def test_the_file_may_say_what_is_wanted_and_an_option_overrides_it(write):
    path = write(CHAIN + "wanted p q low\na c a\nc b b\n")
    assert algebras.summary(fit(path)).startswith("low(p, q) = min(p, q)\n3 nodes")
    assert len(fit(path, "majority").programs[0]) == 9
    table = write('\ufeff"a";"c";"c"\r\n\r\nc;b;c # so\r\n;;\r\n', "wanted.csv")
    assert algebras.summary(fit(path, wanted=table)).startswith("t(x, y) = max(x, y)")


def test_a_lattice_is_shown_to_have_no_malcev_term(write):
    with pytest.raises(InputError, match=r"no such term can exist.* t\(., ., .\) = "):
        fit(write(CHAIN + "term Mal'cev"), effort=30)


def test_a_search_that_is_cut_short_claims_no_more(write):
    rows = np.random.default_rng(0).integers(7, size=(7, 7))
    text = "elements 0 1 2 3 4 5 6\noperation f 2\n" + "\n".join(
        " ".join(map(str, r)) for r in rows
    )
    with pytest.raises(InputError, match="time ran out"):
        fit(write(text), "discriminator", effort=0.005)


@given(st.integers(0, 2**32))
def test_a_term_is_found_exactly_when_one_exists(write, seed):
    random = np.random.default_rng(seed)
    table = random.choice(3, (3, 3), p=random.dirichlet([1, 1, 1]))
    cases = np.array(list(product(range(3), repeat=2)))[random.choice(9, 4, replace=False)]
    target, columns = tuple(random.integers(3, size=4).tolist()), {*map(tuple, cases.T.tolist())}
    while new := {tuple(table[pair].tolist()) for pair in product(columns, repeat=2)} - columns:
        columns |= new
    rows = [*table, ["wanted"], *np.column_stack([cases, target])]
    path = write("elements 0 1 2\noperation f 2\n" + "\n".join(" ".join(map(str, r)) for r in rows))
    if target in columns:
        model = fit(path, effort=30)
        assert tuple(value(model, case) for case in cases) == target
    else:
        with pytest.raises(InputError, match="no such term can exist"):
            fit(path, effort=30)


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        (".algebra", A1, "give either --term"),
        (".algebra", A1.replace("1 0 0", "1 3 0"), "line 4: '3' is not an element"),
        (".algebra", A1.replace("1 0 0", "1 0"), "line 4: the row has 2 values, not 3"),
        (".algebra", A1[:-6], r"line 4: the table of \* has 2 rows, not 3"),
        (".algebra", A1 + "0 0 0\n", r"line 6: the table of \* has 4 rows"),
        (".algebra", A1.replace("* 2", "* 4"), "line 2: an operation needs"),
        (".algebra", A1 + A1[15:], "line 6: two operations"),
        (".algebra", A1 + "term lattice", "line 6: the term must be"),
        (".algebra", A1 + "term pixley\nterm malcev", "line 7: a file has one"),
        (".algebra", A1 + "wanted\n0 1 2\n0 1 1", "line 8: the row contradicts line 7"),
        (".algebra", A1 + "wanted\n0 5 2\n0 1 1", "line 7: '5' is not an element"),
        (".algebra", A1 + "wanted\n0,1,1\n#N/A,1,2", "line 8: '#N/A' is not an element"),
        (".algebra", A1 + "wanted x y t", "line 6: a header needs"),
        (".algebra", A1[15:], "line 1: the elements must be given first"),
        (".algebra", "elements 0 0\n", "line 1: an algebra has 2 to 32 elements"),
        (".algebra", "elements 0 1\n", "without an operation"),
        (".ua", UA[:-30], "line 17: the XML is cut off"),
        (".ua", UA.replace("0, 1", "0, 2"), "line 7: '2' is not an element"),
        (".ua", UA.replace('r="[0]"', 'r="[1]"'), r"line 6: the row \[1\] is out of order"),
        (".ua", UA.replace(">2</card", ">1000000000</card"), "line 3: an algebra has 2 to 32"),
        (".ua", UA.replace("basicAlgebra", "powerAlgebra"), "line 2: only a single basicAlgebra"),
        (".ua", '<!DOCTYPE a [<!ENTITY b "c">]><a/>', "line 1: a .ua file defines no entities"),
    ],
)
def test_bad_input_is_named(write, suffix, text, message):
    with pytest.raises(InputError, match=message):
        fit(write(text, f"bad{suffix}"))
