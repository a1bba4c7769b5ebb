"""Hand-written files read the same however they are saved and commented."""

import pytest

from bpnumba import InputError
from bpnumba.readers.algebras import read_algebra
from bpnumba.readers.truth_tables import read_pla

AND = ".i 2\n.o 1\n.ilb a#1 größe\n11 1\n.e\n"


@pytest.mark.parametrize(
    "content",
    [
        AND.replace("11 1", "11 1# both").encode(),
        AND.replace(".i 2", ".i 2#two").replace(".e", ".e#nd").encode(),
        f"An AND gate, 2 inputs\n-----\n{AND}".encode(),
        AND.replace(".o", "by me\n.o").encode(),
        AND.encode("utf-16"),
        AND.encode("cp1252"),
    ],
)
def test_a_pla_is_read_as_espresso_reads_it(tmp_path, content):
    (tmp_path / "and.pla").write_bytes(content)
    table = read_pla(tmp_path / "and.pla")
    assert table.inputs == ["a#1", "größe"] and table.values.tolist() == [[0, 0, 0, 1]]


def test_a_row_above_the_sizes_is_no_title(tmp_path):
    (tmp_path / "and.pla").write_text("10 1\n" + AND)
    with pytest.raises(InputError, match="line 1: the keywords .i and .o"):
        read_pla(tmp_path / "and.pla")


def test_an_algebra_saved_by_notepad(tmp_path):
    (tmp_path / "a.algebra").write_text("elements é ü\r\noperation f 1\r\nü é\r\n", "utf-16")
    algebra = read_algebra(tmp_path / "a.algebra")
    assert algebra.elements == ["é", "ü"] and algebra.operations[0].table.tolist() == [1, 0]
