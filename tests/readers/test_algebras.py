import pytest

from bpnumba.errors import InputError
from bpnumba.readers.algebras import read_algebra

A1 = "elements 0 1 2\noperation * 2\n2 1 2\n1 0 0\n0 0 1\n"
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


def test_a_ua_file_has_the_first_argument_outermost(saved):
    operations = read_algebra(saved("\n" + UA.replace("\n", "\r\n"), "two.ua")).operations
    assert {each.name: each.table.tolist() for each in operations} == {
        "implies": [[1, 1], [0, 1]],
        "op0": [0, 0],
        "if_then": [[[0, 1], [0, 1]], [[0, 0], [1, 1]]],
    }


@pytest.mark.parametrize(
    ("suffix", "text", "message"),
    [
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
def test_bad_input_is_named(saved, suffix, text, message):
    with pytest.raises(InputError, match=message):
        read_algebra(saved(text, f"bad{suffix}"))
