"""Bytes become text here, for every reader."""

import codecs
import io
import re
from itertools import islice

import chardet

from bpnumba.errors import InputError

ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1252 cp1251 cp932 cp949 gb18030"
SAMPLE = 4000  # words or bytes


def _evidence(content: bytes) -> bytes:
    """The words that tell encodings apart; in a table they would drown among the digits.

    UTF-8 and other scripts put bytes over 127 side by side. A lone one is Western, as in °C.
    """
    start = content[:SAMPLE]
    if start.count(0) > len(start) / 10:  # wide characters, or no text at all
        return start
    lines = (line for line in io.BytesIO(content) if not line.isascii())
    words = (word[0] for line in lines for word in re.finditer(rb"[@-\xff]+", line))
    return b" ".join(islice(filter(re.compile(rb"[\x80-\xff]{2}").search, words), SAMPLE))


def as_utf8(content: bytes, encoding: str | None = None) -> bytes:
    """The text in `content`, in UTF-8 with no byte-order mark. `encoding` overrides detection."""
    if encoding is None and content.isascii() and b"\0" not in content[:SAMPLE]:
        return content
    if encoding is None:
        encoding = chardet.detect(
            _evidence(content), include_encodings=ENCODINGS.split(), empty_input_encoding="cp1252"
        )["encoding"]
    if encoding is None:
        raise InputError("this is not text in a known encoding")
    try:
        text = content.decode(encoding)
        if not codecs.lookup(encoding).name.startswith("utf-8"):
            content = text.encode()
        del text  # it can be four times as large
        return content.removeprefix(codecs.BOM_UTF8)
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}") from None
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(f"line {line} is not text in the encoding {encoding}") from None
