import naive_circuits as naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bpnumba.errors import InputError
from bpnumba.readers.truth_tables import read_pla, read_truth

ADDER = ".i 3\n.o 2\n.ilb a b cin\n.ob sum carry\n.p 7\n"
ADDER += "100 10\n010 10\n001 10\n111 10\n11- 01\n1-1 01\n-11 01\n.e\n"


def sets(values):
    return [
        tuple(sum(1 << r for r in np.flatnonzero(v == b).tolist()) for b in (1, 0)) for v in values
    ]


@given(st.integers(0, 2**32), st.sampled_from(["f", "r", "fd", "fr", "dr", "fdr"]))
def test_each_type_of_pla_means_what_its_twin_reads(saved, seed, kind):
    random = np.random.default_rng(seed)
    rows = [
        [*random.choice([*"0011-2"], 5), " ", *random.choice([*"01-~234"], 2)] for _ in range(5)
    ]
    text = f".i 5\n.o 2\n.type {kind}\n" + "\n".join(map("".join, rows))
    if "f" in kind and "r" in kind and any(a & b for a, b in naive.pla(text.replace(kind, "fr"))):
        with pytest.raises(InputError, match=r"line \d: the row contradicts line \d"):
            read_pla(saved(text))
    else:
        assert sets(read_pla(saved(text)).values) == naive.pla(text)


def test_the_first_digit_of_a_truth_file_is_the_row_of_all_ones(saved):
    table = read_truth(saved("1000\r\n\n# a alone\n1010\n", "two.truth"))
    assert table.inputs == ["a", "b"] and table.values.tolist() == [[0, 0, 0, 1], [0, 1, 0, 1]]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + ADDER.replace("\n", "\r\n"),
        ADDER.replace("\n", "\r"),
        "# an adder\n\n" + ADDER.replace("\n", "  # so\n\n"),
        ADDER.replace(" 10", "|1 0").replace("11- 01", "11\n-\t0\n1"),
        ADDER.replace("b cin", "b\n  cin").replace(".p 7", ".phase 01") + "notes after the end",
        ADDER.replace(".e\n", ""),
    ],
)
def test_layout_changes_nothing(saved, text):
    table = read_pla(saved(text))
    assert table[:2] == (["a", "b", "cin"], ["sum", "carry"])
    assert table.values.tolist() == [[0, 1, 1, 0, 1, 0, 0, 1], [0, 0, 0, 1, 0, 1, 1, 1]]


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
        (".pla", ADDER.replace("010 10", "01 10"), "line 7: the row has 4 characters"),
        (".pla", ADDER.replace("010 10", "0100 10"), "line 7: the row has 6 characters"),
        (".pla", ADDER.replace("010 10", "0x0 10"), "line 7: 'x'"),
        (".pla", ADDER[:-5], "line 12: the row has 4"),
        (".pla", ADDER[:-10], "line 11: the file is cut off, after 6 of 7 rows"),
        (".pla", ADDER.replace("sum", "a"), "line 4: two columns have the name 'a'"),
        (".pla", ADDER.replace(" cin", ""), "line 3: .ilb has 2 names"),
        (".pla", ".i 2\n.o 1\n.type fr\n1- 1\n00 0\n-1 0", "line 6: the row contradicts line 4"),
        (".pla", ".i 130\n.o 1\n", "line 1: 130 inputs"),
        (".pla", ".i 20\n.o 99999999999\n", "line 2: 99,999,999,999 outputs"),
        (".pla", ".i two\n.o 1\n", "line 1: .i must be a whole number"),
        (".pla", ".mv 3 1 2 2\n", "line 1: .mv is not"),
        (".pla", ".i 1\n.o 1\n.type q\n1 1", "line 3: .type must"),
        (".pla", "11 1\n", "line 1: the keywords .i and .o"),
        (".pla", "", "ends without"),
        (".pla", ".\0i\0", "this is not text"),
        (".truth", "0110\n01\n", "line 2: 2 digits, not the 4"),
        (".truth", "011\n", "line 1: 3 digits"),
        (".truth", "0120\n", "line 1: '2'"),
        (".truth", "\n", "no truth table"),
    ],
)
def test_bad_input_is_named(saved, suffix, text, message):
    with pytest.raises(InputError, match=message):
        {".pla": read_pla, ".truth": read_truth}[suffix](saved(text))
