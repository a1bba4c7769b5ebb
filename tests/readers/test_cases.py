import gzip

import pytest

from bpnumba.errors import InputError
from bpnumba.readers import cases

LINES = """{"input1": "é\u2028ü", "input2": [1], "output1": 2}
{"input2": [], "input1": "", "output1": 0}"""


def read(tmp_path, content):
    (tmp_path / "task.jsonl").write_bytes(content)
    return [example[1:] for example in cases.read(tmp_path / "task.jsonl")]


@pytest.mark.parametrize(
    "content",
    [
        LINES.encode(),
        LINES.encode("utf-8-sig"),
        LINES.encode("utf-16"),
        LINES.replace("\n", "\r\n\r\n").encode() + b"\r\n ",
        LINES.replace("{", '{"id": 7, ').encode(),
        gzip.compress(LINES.encode(), mtime=0),
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    assert read(tmp_path, content) == [(("é\u2028ü", [1]), (2,)), (("", []), (0,))]


@pytest.mark.parametrize(
    "content, message",
    [
        (b'\n{"input1": 1, "output1": 2},', "line 2: Extra data"),
        (b"[1, 2]", "line 1: write one object a line"),
        (b'{"input1": 1, "input3": 1, "output1": 2}', "line 1: 'input3' is out of place"),
        (b'{"input1": 1, "input1": 2, "output1": 2}', "line 1: .* given twice"),
        (b"[" * 100_000, "line 1: this cannot be read"),
        (gzip.compress(LINES.encode(), mtime=0)[:-9], "cut off or damaged"),
        (gzip.compress(b" " * (33 << 20), mtime=0), "over the limit of 32 MB"),
    ],
    ids=range(7),
)
def test_faults_are_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)
