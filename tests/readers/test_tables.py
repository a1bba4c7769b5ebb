"""Untidy files give the clean file's columns, or a message that names the cause."""

import numpy as np
import openpyxl
import pytest

from bpnumba import InputError
from bpnumba.readers import tables

CLEAN = "größe,town,member,y\n1.5,Malmö,true,1200.25\n-2,New York,false,3\n0.125,Zürich,true,4.5\n"
COLUMNS = {
    "größe": [1.5, -2, 0.125],
    "town": ["Malmö", "New York", "Zürich"],
    "member": [1, 0, 1],
    "y": [1200.25, 3, 4.5],
}
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
UNTIDY = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"'),
    "spaces": CLEAN.replace(",", ", "),
    "title": "Prices, spring\n\n" + GERMAN,
    "padded title": "Prices,,,\n,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "row index": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "typography": CLEAN.replace("-", "\N{MINUS SIGN}")
    .replace("ü", "u\u0308")
    .replace("true", "TRUE"),
}
REFUSED = {
    "": "empty",
    "a,b\n": "no rows",
    "a,b,a\n1,2,3\n": "two columns are called 'a'",
    "a,b\n1,2\n3,4,5\n6,7\n8,9\n": "row 3 has 3 cells",
    "a,b\n1,2\n\n3,inf\n4,5\n": "row 4 of column 'b' holds 'inf'",
    "a,b\n1,inf\n2,inf\n3,1\n4,5\n6,1\n": "row 2 of column 'b' holds 'inf'",
    "a,b\n1,2\n3,about 4\n4,5\n": "row 3 of column 'b' holds 'about 4'",
    "a\tb\n1\t1,234\n2\t5\n3\t6\n": "row 2 of column 'b' holds '1,234'",
    'a,b\n1,"2\n3,4\n5,6\n': "quote",
    "PK\3\4 cut off": "workbook",
    ("1," * 2001 + "\n") * 3: "2,000 columns",
    "a,b\n" + "1" * 2**20: "limit",
}


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "table"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        table = tables.read(path)
        return {name: table.column(name).tolist() for name in table.chunks}

    return read


@pytest.mark.parametrize("name", UNTIDY)
def test_untidy_files(read, name):
    assert read(UNTIDY[name]) == COLUMNS


@pytest.mark.parametrize("content", REFUSED, ids=REFUSED.values())
def test_bad_files(read, content):
    with pytest.raises(InputError, match=REFUSED[content]):
        read(content)


def test_a_workbook_with_notes_before_the_data(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in [["Title"], [], list(COLUMNS), *zip(*COLUMNS.values())]:
        sheet.append([None, *row])
    book.save(tmp_path / "book.xlsx")
    assert read((tmp_path / "book.xlsx").read_bytes()) == COLUMNS


def test_numbers_keep_every_bit_across_chunks(read):
    numbers = np.random.default_rng(0).lognormal(0, 9, 1000).tolist()
    assert read("a,b\n" + "".join(f"{n!r},1\n" for n in numbers))["a"] == numbers


def test_missing_numbers_are_nan(read):
    cells = ["", "NA", "n/a", "NaN", "?", "#DIV/0!", "2"]
    column = read("a,b\n" + "".join(f"1,{cell}\n" for cell in cells))["b"]
    np.testing.assert_array_equal(column, [np.nan] * 6 + [2])


def test_a_first_row_of_data_is_no_header_but_years_are(read):
    assert read("5.1,3.5,1.4\n4.9,3,1.3\n")["column1"] == [5.1, 4.9]
    assert list(read("2019,2020,2021\n4.9,3,1.3\n")) == ["2019", "2020", "2021"]


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "huge.csv", "wb") as file:
        file.truncate(tables.MAX_BYTES + 1)
    with pytest.raises(InputError, match="1 GB"):
        tables.read(tmp_path / "huge.csv")
