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


def test_an_algebra_needs_a_goal(write):
    with pytest.raises(InputError, match="give either --term"):
        fit(write(A1))
