"""Untidy files give the clean file's columns, or a message that names the cause."""

import bz2
import gzip
import io
import lzma
import zipfile
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bpnumba import InputError
from bpnumba.readers import tables
from bpnumba.readers.numerals import numbers_with
from bpnumba.readers.options import NO_HEADER, Options
from bpnumba.support.cells import cell_number

NAN = np.nan
CLEAN = "größe,town,member,y\n1.5,Malmö,true,1200.25\n-2,New York,false,3\n0.125,Zürich,true,4.5\n"
HEADER, BODY = CLEAN.split("\n", 1)
COLUMNS = {
    "größe": [1.5, -2, 0.125],
    "town": ["Malmö", "New York", "Zürich"],
    "member": [1, 0, 1],
    "y": [1200.25, 3, 4.5],
}
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def with_row_names(name, separator, text):
    header, *rows = text.replace(",", separator).splitlines()
    return "\n".join([header, *(name.format(i) + separator + row for i, row in enumerate(rows, 1))])


UNTIDY = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "windows": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bzip2": bz2.compress(CLEAN.encode(), 5),
    "xz": lzma.compress(CLEAN.encode()),
    "tabs": CLEAN.replace(",", "\t"),
    "markdown": "".join(
        f"| {line.replace(',', ' | ')} |\n"
        for line in [HEADER, "---,---,--:,---", *BODY.splitlines()]
    ),
    "aligned": CLEAN.replace(",", "   "),
    "spaces and quotes": CLEAN.replace("New York", '"New York"').replace(",", " "),
    "aligned with decimal commas": GERMAN.replace(";", "  "),
    "decimal commas": GERMAN,
    "separator hint": "sep=;\n" + GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200"),
    "thousands spaces": GERMAN.replace("1200", "1\u202f200"),
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"'),
    "thousands apostrophes": CLEAN.replace("1200", "1'200"),
    "money": CLEAN.replace("1200.25", '" $1,200.25 "').replace(",3", ",$3").replace("4.5", "$4.50"),
    "euros": GERMAN.replace("1200,25", "1.200,25 €").encode("cp1252"),
    "fortran": CLEAN.replace("1200.25", "1.20025D+03"),
    "spaces": CLEAN.replace(",", ", "),
    "spaces before quotes": CLEAN.replace(",", ", ").replace("1200.25", '"1,200.25"'),
    "title": "Prices, spring\n\n" + GERMAN,
    "padded title": "Prices,,,\n,,,\n" + CLEAN,
    "details": "Exported,2024-01-01\nRuns,5\nBy,a,b,c,d,e\n\n" + CLEAN,
    "group names": "Site,,Results,\n" + CLEAN,
    "repeated group names": "Site,Site,Results,Results\n" + CLEAN,
    "comments": '# made 2024, bench 3, v2, 5" pipe\n' + CLEAN + "#again, and, again, and, again\n",
    "as many words as columns": "# a,b,c,d\n" + CLEAN,
    "a row commented out": CLEAN + "#9,Lund,true,9\n",
    "names in a comment": "# by me\n# " + CLEAN,
    "units": f"{HEADER}\nm,,,kg\n{BODY}",
    "units in every column": f"{HEADER}\n[m],-,1,m/s\n{BODY}",
    "units in a comment": f"# {HEADER}\n# m,-,-,kg\n{BODY}",
    "joined files": CLEAN.replace("\n-2", f"\n{HEADER}\n-2"),
    "total": CLEAN + "-0.375,Total,,1207.75\n",
    "total and mean": CLEAN + "\n,Sum:,,1207.75\n,Mean,,402.58\n,Max,,1200.25\n",
    "footer": CLEAN + "\nSource: the lab\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "row index": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "R's row names": with_row_names('"{}"', ",", CLEAN),
    "R's defaults": with_row_names('"car {}"', " ", CLEAN.replace("New York", '"New York"')),
    "R without quotes": with_row_names("gene{}", "\t", CLEAN),
    "R's row numbers": with_row_names("{}", ";", CLEAN),
    "typography": CLEAN.replace("-", "\N{MINUS SIGN}")
    .replace("ü", "u\u0308")
    .replace("true", "TRUE"),
}
MANY = "".join(f"n{i},{i + 1},{i * i}\n" for i in range(20))
REFUSED = {
    "": "empty",
    "a,b\n": "no rows",
    "a,b,a\n1,2,3\n": "two columns are called 'a'",
    "a,b\n1,2\n3,4,5\n6,7\n8,9\n": "row 3 has 3 cells",
    "a b c\n1 2 3\n4   6\n7 8 9\n": "row 3 has 2 cells, and the header 3",
    "a,b\n1,2\n\n3,inf\n4,5\n": "row 4 of column 'b' holds 'inf'",
    "a,b\n1,inf\n2,inf\n3,1\n4,5\n6,1\n": "row 2 of column 'b' holds 'inf'",
    "a,b\n1,2\n3,about 4\n4,5\n": "row 3 of column 'b' holds 'about 4'",
    "a,b\n1,about 2\n3,4\n4,5\n": "row 2 of column 'b' holds 'about 2'",
    "a\tb\n1\t1,234\n2\t5\n3\t6\n": "row 2 of column 'b' holds '1,234'.*--decimal",
    "x;site\n2.125;A\n3.500;B\n": "2.125 with a decimal point and 2125 with",
    "x;codes\n2.125;1,2\n3.500;3,4\n": "row 2 of column 'x' holds '2.125'",
    "x\ty\n950\t1\n1.200\t2\n": "row 3 of column 'x' holds '1.200'",
    'x,y\n"2,125","1,5"\n"3,500","2,5"\n': "holds '2,125'",
    "x\n2,125\n3,500\n": "row 2 of column 'x' holds '2,125'",
    "a;b\n1;1.5\n2;2,5\n": "'1.5', but row 3 of column 'b' holds '2,5'",
    "x,y\n1,5,2,5\n2,5,3,5\n": "row 1 .x, y. has too few names",
    "x,y\n1,4,5\n2,6,5\n3,7,5\n": "row 2 has 3 cells|too few names",
    "a,b\n1,10²\n2,5\n3,7\n": "holds '10²'",
    "a,b\n1,$5\n2,€5\n": "one unit",
    "a,b\n1,5%\n2,7\n": "'5%', but row 3",
    "a,b\n" + "".join(f"{i},{i} kg\n" for i in range(20)): "'0 kg', a number with a unit",
    "t,y\n01/02/2024,1\n03/04/2024,2\n": "2024-02-01 with --dates dmy and 2024-01-02 with",
    "t,y\n2024-01-01,1\n2024-02-30,2\n2024-03-01,3\n": "'2024-02-30', which is not a date",
    "Author,Bob\nwidth,height\n1,2\n3,4\n": "both row 1 .* and row 2 .*--header",
    "1.5,abc,3\n2,4,6\n3,5,8\n": "names or data",
    "0,1,2\n1,0,2\n2,2,1\n": "--header 1 or --header none",
    f"id,a,b\n{MANY}Total,7,9\n": "row 22 is labelled 'Total'.*--skip-row 22",
    f"id,a,b\n{MANY}Yhteensä,210,9\n": "row 22 holds 210, the sum of its column",
    'a,b\n1,"2\n3,4\n5,6\n': "quote is amiss in or below line 2",
    "PK\3\4 cut off": "workbook",
    gzip.compress(CLEAN.encode(), mtime=0)[:-9]: "cut off",
    bytes(range(256)) * 9: "text",
    "é,a\n1,2\n".encode() + b"\xe9,3\n": "line 3 is not text in the encoding utf-8",
    ("1," * 2001 + "\n") * 3: "2,000 columns",
    "a,b\n" + "1" * 2**21: "limit",
}


@pytest.fixture
def table(tmp_path):
    def table(content, **options):
        path = tmp_path / "table"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return tables.read(path, Options(**options))

    return table


@pytest.fixture
def read(table):
    def read(content, **options):
        found = table(content, **options)
        return {name: found.column(name).tolist() for name in found.names}

    return read


def workbook(**sheets):
    """The bytes of a workbook. A sheet whose title starts with "hidden" is so."""
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title.startswith("hidden") else "visible"
        for row in rows:
            sheet.append(row)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


@pytest.mark.parametrize("name", UNTIDY)
def test_untidy_files(read, name):
    assert read(UNTIDY[name]) == COLUMNS


@pytest.mark.parametrize("content", REFUSED, ids=REFUSED.values())
def test_bad_files(read, content):
    with pytest.raises(InputError, match=REFUSED[content]):
        read(content)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ('x,codes\n2.125,"1,2"\n3.500,"3,4"\n', {}, [2.125, 3.5]),
        ("x;y\n2.125;1.5\n3.500;2\n", {}, [2.125, 3.5]),
        ("x;y\n2,125;1,5\n3,500;2\n", {}, [2.125, 3.5]),
        ("x y\n2.125 1\n3.500 2\n", {}, [2.125, 3.5]),
        ("x;y\n2.125;A\n3.500;B\n", {"decimal": "."}, [2.125, 3.5]),
        ("x;y\n2.125;A\n3.500;B\n", {"decimal": ","}, [2125, 3500]),
        ('x,y\n" 777,511 ",1\n" 602,308 ",2\n', {}, [777511, 602308]),
        ("x;y\n" + "1.200;1\n" * 3000 + "1,5;1\n", {}, [1200] * 3000 + [1.5]),
        ("x;y\n" + "1.200;1\n" * 3000 + "1.5;1\n", {}, [1.2] * 3000 + [1.5]),
        ('x,y\n"1,23,456",1\n', {}, [123456]),
        ("x\n1,5\n2,25\n3\n", {}, [1.5, 2.25, 3]),
        ("x\n1 234\n2 500\n", {}, [1234, 2500]),
        ("x\nNew York\nSan Juan\nLund\n", {}, ["New York", "San Juan", "Lund"]),
        ("x,y\n25%,1\n7.1 %,2\n0,3\n", {}, [0.25, 0.071, 0]),
        ("x,y\n1,1\n-999.0,2\n", {"missing": ["-999"]}, [1, NAN]),
        ("x,y\nUSD 5,1\n(USD 6),2\n", {}, [5, -6]),
        ("x;y\n5,50 kr;1\n1 200 kr;2\n", {}, [5.5, 1200]),
        ("x,y\n0:01:30,1\n10:00:00.5,2\n", {}, [90, 36000.5]),
        ("x,y\n１２．５,1\n", {}, [12.5]),
        ("Title\nx,y\n1,25\n3,75\n", {}, [1, 3]),
        ("x\n2024-01-13 10:00\n", {}, [datetime(2024, 1, 13, 10)]),
        ("# run 3 of 4\nid x\na 1\nb 2\n", {}, [1, 2]),
        (",x\n0,1.5\n1,2.5\n", {}, [1.5, 2.5]),
        ("# run seven\nx,m\n1,2\n", {}, [1]),
        ("id,x\na,1\nb,2\nc,3\n,6\n", {}, [1, 2, 3]),
        ("id,x\na,1\nb,2\nc,6\nAverage,3\n", {}, [1, 2, 6]),
        ("x,y\n1.1,1\n1.10,2\n", {"categories": ["X"]}, ["1.1", "1.10"]),
        ("x,y\n1,1\noops,2\n3,3\n", {"skip_row": [3]}, [1, 3]),
        ("Author,Bob\nx,y\n1,2\n", {"header": 2}, [1]),
        ("x,y\nfurlongs,stones\n1,2\n", {"header": 1}, [1]),
        ("x:y\n1:2\n", {"separator": ":"}, [1]),
        ("x\t\ty\n1\t2\n", {"separator": "space"}, [1]),
        ('x,y\n5" nail,1\nscrew,2\n"a\nb",3\n', {}, ['5" nail', "screw", "a\nb"]),
        ("x,y\n#ff0000,1\n#00ff00,2\n", {}, ["#ff0000", "#00ff00"]),
        ("x,y\n#N/A,1\n2,2\n", {}, [NAN, 2]),
        ("x,y\n1.2.10,1\n1.3.11,2\n", {}, ["1.2.10", "1.3.11"]),
        ("x y # names\n1 2 # first\n3 4\n", {}, [1, 3]),
    ],
)
def test_a_column(read, content, options, expected):
    np.testing.assert_equal(read(content, **options)["x"], expected)


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%d.%m.%Y",
        "%m/%d/%y",
        "%d %b %Y",
        '"%A, %B %d, %Y"',
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d 05:30:00.000+05:30",
        "%m/%d/%Y %I:%M %p",
    ],
)
def test_dates(read, form):
    dates = [datetime(2024, 1, 2), datetime(2024, 1, 31)]
    content = "t,y\n" + "".join(f"{date.strftime(form)},1\n" for date in dates) + "NA,2\n"
    assert read(content)["t"] == [*dates, None]


def test_an_option_settles_the_order_of_a_date(read):
    assert read("t\n01/02/2024\n", dates="mdy")["t"] == [datetime(2024, 1, 2)]


@pytest.mark.parametrize(
    ("names", "encoding"),
    [
        *[(names, "cp1252") for names in ("precio €,año", "d (µm),T (°C)", "é,£", "größe,Höhe")],
        ("цена,город", "cp1251"),
        ("なまえ,ねだん", "cp932"),
        ("온도,압력", "cp949"),
        ("温度,压力", "gb18030"),
        ("é,😀", "utf-8"),
    ],
)
def test_encodings_wherever_the_first_accent_is(read, names, encoding):
    assert list(read(f"{names}\n1,2\n".encode(encoding))) == names.split(",")
    late = read(("a,b\n" + "p,q\n" * 60_000 + names).encode(encoding))
    assert [column[-1] for column in late.values()] == names.split(",")


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
@pytest.mark.parametrize("header", ["", "a b", "a,b", "run 7\na b"])
def test_what_numpy_saves(read, delimiter, header):
    numbers = np.random.default_rng(0).normal(size=(9, 2))
    content = io.BytesIO()
    np.savetxt(content, numbers, delimiter=delimiter, header=header, footer="end")
    names = ["a", "b"] if header else ["column1", "column2"]
    assert read(content.getvalue()) == dict(zip(names, numbers.T.tolist()))


@pytest.mark.parametrize(
    "content",
    [
        "5.1,3.5,1.4\n4.9,3,1.3\n",
        "1.5,2.5,5.5\n6.1,5.57,17.76\n",
        "1,2,3\n2,4,6\n3,6,9\n4,8,12\n",
        "300,750\n301,752.5\n302,755\n",
        "5.1,setosa\n4.9,virginica\n",
        "ann,bob,1\ncy,dee,2\n",
        "2024-01-01,3\n2024-01-02,4\n",
        "1,5;2,5\n3,5;4,5\n",
        "1,5 2,5\n3,5 4,5\n",
        "276.5,168.25\n3.5,5.25\n",
        "NA,2,3\n4,5,6\n",
        "red,big\nred,small\nblue,big\n",
        "7\n8\n",
    ],
)
def test_a_first_row_of_data_is_no_header(table, content):
    found = table(content)
    assert found.names[0] == "column1" and len(found.rows) == content.count("\n")
    assert "--header 1" in found.notes[0]


def test_numbers_that_are_names(read):
    assert list(read("2019,2020,2021\n4.9,3,1.3\n")) == ["2019", "2020", "2021"]
    assert list(read("400.5,402,403.5,y\n0.1,0.2,0.3,4\n")) == ["400.5", "402", "403.5", "y"]
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(9, 3)))
    assert list(read(frame.to_csv(index=False))) == list(read(frame.to_csv())) == ["0", "1", "2"]
    assert read("a,b\nc,d\n", header=NO_HEADER)["column1"] == ["a", "c"]
    assert list(read("#,y\n1,2\n")) == ["#", "y"]


@pytest.mark.parametrize("total", ["Total,210,2470", ",210,2470", "Yhteensä,210,2470", ",,2470"])
def test_a_total_is_left_out_with_a_note(table, total):
    for content in (f"id,a,b\n{MANY}{total}\n", f"id,a,b\n{total}\n{MANY}"):
        found = table(content)
        assert len(found.rows) == 20 and "as totals" in found.notes[0]
        assert len(table(content, keep_totals=True).rows) == 21


@pytest.mark.parametrize(
    "summary",
    [
        "Mean value,10.5,123.5\nStd. error,1.3,26",
        "Average (n=20),10.5,123.5",
        "Min,1,0\nMean,10.5,123.5\nSEM,1.3,26\nCV,0.56,0.94",
    ],
)
def test_statistics_at_the_end_are_left_out(table, summary):
    assert len(table(f"id,a,b\n{MANY}{summary}\n").rows) == 20


def test_subtotals_are_left_out(read):
    content = "id,y\na,1\nb,2\nNorth total,3\nc,5\nd,6\nSouth total,11\nGrand Total,14\n"
    assert read(content)["y"] == [1, 2, 5, 6]


@pytest.mark.parametrize(
    "content",
    [
        "x,y\n" + "".join(f"{i},{0.1 * 2**i}\n" for i in range(20)),
        "x,y\n1,2\n2,4\n3,6\n",
        "rating,y\n" + "good,1\naverage,2\nbad,3\npoor,2\n" * 9 + "average,2\n",
        "name,y\nAnn,1.5\nMax,2.5\nZoe,3.5\n",
        "t,y\n2024-01-01,6\n2024-01-02,2\n2024-01-03,2\n2024-01-04,2\n",
        "firm,y\nBP,4\nTotal,9\nShell,7\n",
    ],
)
def test_rows_that_only_resemble_totals_stay(table, content):
    assert len(table(content).rows) == content.count("\n") - 1


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ("NA,EU,none,null,,#N/A", "NA,EU,none,null,,"),
        ("1.1,1.10,01,1", "1.1,1.10,01,1"),
        ("0,1,NA,none", "0,1,,none"),
        ("TRUE,true,False", "TRUE,TRUE,False"),
    ],
)
def test_labels_stay_as_typed(table, cells, labels):
    content = "x,y\n" + "".join(f"1,{cell}\n" for cell in cells.split(","))
    assert table(content).labels("y").tolist() == labels.split(",")


def test_numbers_keep_every_bit(read):
    numbers = np.random.default_rng(0).lognormal(0, 9, 1000).tolist()
    content = "a;b\n" + "".join(f"{n!r};1\n" for n in numbers)
    assert read(content)["a"] == read(content.replace(".", ","))["a"] == numbers


def test_missing_numbers_are_nan(read):
    cells = ["", "NA", "n/a", "NaN", "<NA>", "None", "?", "-", "#DIV/0!", "2"]
    column = read("a,b\n" + "".join(f"1,{cell}\n" for cell in cells))["b"]
    np.testing.assert_array_equal(column, [NAN] * 9 + [2])


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.text("0011223.,,.-+e '%$()−:kr", min_size=1, max_size=9), min_size=30))
def test_numbers_in_bulk_are_those_of_single_cells(texts):
    texts = [text.strip() or "0" for text in texts]
    for mark in ".,":
        expected = [cell_number(text, mark) for text in texts]
        np.testing.assert_array_equal(numbers_with(pl.Series(texts), mark), expected)


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "huge.csv", "wb") as file:
        file.truncate(tables.MAX_BYTES + 1)
    with pytest.raises(InputError, match="1,024 MB"):
        tables.read(tmp_path / "huge.csv")


def test_a_workbook_with_notes_before_the_data(read):
    rows = [["Title"], [], list(COLUMNS), *zip(*COLUMNS.values())]
    assert read(workbook(notes=[["Read me"]], data=[[None, *row] for row in rows])) == COLUMNS


def test_a_workbook_s_numbers_are_not_read_again(read):
    rows = [["x", "codes", "mixed"], [2.125, "1,2", 2.125], [3.125, "3,4", "1,5"]]
    columns = read(workbook(data=rows), decimal=",")
    assert columns["x"] == [2.125, 3.125] and columns["mixed"] == [2.125, 1.5]


def test_a_workbook_s_dates(read):
    dates = [datetime(2024, 1, 2), datetime(2024, 1, 3, 10, 30)]
    assert read(workbook(data=[["t"], *zip(dates)]))["t"] == dates


def test_a_hidden_sheet_is_read_only_when_named(read):
    content = workbook(shown=[["x"], [1]], hidden=[["x"], [7], [8]])
    assert read(content) == {"x": [1]} and read(content, sheet="hidden") == {"x": [7, 8]}
    with pytest.raises(InputError, match="only hidden sheets"):
        read(workbook(shown=[], hidden=[["x"], [7]]))


def test_formulas_need_their_results(read):
    content = workbook(data=[["x", "y"], [1, "=A2*2"], [2, "=A3*2"]])

    def with_result(result):
        changed = io.BytesIO()
        with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(changed, "w") as new:
            for name in old.namelist():
                part = old.read(name).replace(b"<v />", b"<v></v>").replace(b"<v/>", b"<v></v>")
                new.writestr(name, part.replace(b"<v></v>", b"<v>%d</v>" % result))
        return changed.getvalue()

    assert read(with_result(4))["y"] == [4, 4]
    for stale in (content, with_result(0)):
        with pytest.raises(InputError, match=r"formulas were never computed \(2, from cell B2"):
            read(stale)


def test_merged_and_hidden_cells(table):
    plain = workbook(data=[["x", "site"], [1, "A"], [2], [3, "B"]])
    book = openpyxl.load_workbook(io.BytesIO(plain))
    book.active.merge_cells("B2:B3")
    book.active.row_dimensions[4].hidden = True
    book.save(content := io.BytesIO())
    found = table(content.getvalue())
    assert found.text("site").tolist() == ["A", "A", "B"] and "hidden rows" in found.notes[0]


def test_spaces_separate_numbers_with_decimal_commas(read):
    assert read("49,81 1,75\n54,39 1,5\n") == {"column1": [49.81, 54.39], "column2": [1.75, 1.5]}
