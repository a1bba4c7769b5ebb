"""What a cell means as a number, a category or a time, whatever type it arrived in.

The Python export copies the definitions that it needs from this file, so that it reads a row
exactly as the package does. Hence this file is ASCII and imports nothing but NumPy.
"""

import re
import unicodedata
from datetime import datetime
from typing import Any

import numpy as np

SPREADSHEET_ERRORS = "#n/a #div/0! #value! #ref! #num! #name? #null! #spill! #calc!"
MISSING_WORDS = {"", *f"na n/a nan -nan nat <na> null none ? - -- . {SPREADSHEET_ERRORS}".split()}
TRUTH = {"false": "0", "true": "1"}
CURRENCY = (
    r"(?:[a-z]{0,2}\$|usd|eur|gbp|chf|jpy|cny|inr|cad|aud|sek|nok|dkk|pln|kr\.?|"
    "z\u0142|[\xa3\xa5\u0e3f\u20a0-\u20bf\uffe5])"  # the zloty, pound, yen, baht, euro and others
)
# A currency before or after a number; the groups are what stands around it.
MONEY = rf"(?i)^([-+(]?){CURRENCY} *([-+(]?[0-9.])|([0-9]) ?{CURRENCY}(\)?)$"
DURATION = r"(?:([0-9]{1,9}) days?,? )?([0-9]{1,9}):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)"
# A number with each decimal mark. The other mark, a space or an apostrophe may group thousands.
NUMERAL = {
    mark: rf"[-+]?(([0-9]+|[1-9][0-9]{{0,2}}({other}[0-9]{{2}})*([{other} '][0-9]{{3}})+)"
    rf"(\{mark}[0-9]*)?|\{mark}[0-9]+)([eE][-+]?[0-9]+)?"
    for mark, other in ((".", ","), (",", r"\."))
}
# Dashes, a curled apostrophe, spaces of other widths, and full-width digits and signs.
PLAIN_SIGNS = str.maketrans("\u2212\u2013\u2014\u2019\xa0\u2009\u202f", "---'   ") | {
    code + 0xFEE0: code for code in range(ord("!"), ord("9") + 1)
}
MONTHS = "january february march april may june july august september october november december"
DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<date>\w{1,9}(?:(?:[-/.]|[.,]? )[a-z0-9]{1,9}?){1,2})"
    r"(?:(?:t|,? +)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(?P<half>[ap]m)?"
    r" ?(?P<zone>z|utc|gmt|[-+]\d\d(?::?\d\d){0,2})?)?",
    re.ASCII,
)
NO_DATE = r"\d+[. ]\d+|\d\.\d+\.\d\d|\d+\.\d\.\d\d"  # numbers and versions
DATE_ORDERS = ("ymd", "dmy", "mdy")


def cell_text(cell: Any) -> str:
    """`cell` as text without padding; the marks that libraries use for no value are empty."""
    if isinstance(cell, str):
        return unicodedata.normalize("NFC", cell.strip())
    return "" if str(cell) in ("None", "nan", "NaN", "NaT", "<NA>") else str(cell)


def cell_number(text: str, mark: str) -> float:
    """The number in `text`, given its decimal `mark`: NaN if missing, infinite if it is none."""
    text = text.translate(PLAIN_SIGNS).strip().lower()
    if text in MISSING_WORDS:
        return np.nan
    if duration := re.fullmatch(DURATION, text):
        days, hours, minutes, seconds = map(float, duration.groups("0"))
        return ((days * 24 + hours) * 60 + minutes) * 60 + seconds
    text = re.sub(r"(?<=[0-9])d(?=[-+][0-9]+$)", "e", TRUTH.get(text, text))  # Fortran's exponent
    if re.fullmatch(f"{CURRENCY} *-|- *{CURRENCY}", text):  # as accountants write zero
        return 0.0
    text, signs = re.subn(MONEY, r"\1\2\3\4", text)
    if signs:  # and a debt
        text = re.sub(r"^\((.*)\)$", r"-\1", text)
    numeral = text.removesuffix("%").rstrip()
    if not re.fullmatch(NUMERAL[mark], numeral):
        return np.inf
    digits, _, power = re.sub(f"[^-+0-9e{mark}]", "", numeral).replace(",", ".").partition("e")
    if text.endswith("%"):  # dividing by 100 would round twice
        power = str(int(power[:9] or 0) - 2)
    return float(f"{digits}e{power or 0}")


def cell_time(text: str, order: str) -> np.datetime64 | None:
    """The time in `text` in UTC: NaT if missing, and None if it is no time.

    `order` is that of a date's numbers, such as "dmy". It is not used where the year comes first
    in full, or the month is named.
    """
    if text.lower() in MISSING_WORDS:
        return np.datetime64("NaT", "us")
    found = DATE.fullmatch(text.lower())
    if not found:
        return None
    parts = re.findall(r"\w+", found["date"])
    named = [part.isalpha() for part in parts]
    if len(parts[0]) == 4 and not named[0]:
        order = "ymd"
    elif any(named):
        order = "mdy" if named[0] else "dmy"
    if len(parts) == 2:  # a month of a year
        order = order.replace("d", "")
    fields = dict(zip(order, parts))
    year_lengths = (2, 4) if len(parts) == 3 else (4,)
    if len(fields["y"]) not in year_lengths or re.fullmatch(NO_DATE, found["date"]):
        return None
    for number, month in enumerate(MONTHS.split(), 1):
        if len(fields["m"]) >= 3 and month.startswith(fields["m"]):
            fields["m"] = str(number)
    try:
        year = fields["y"] if len(fields["y"]) == 4 else datetime.strptime(fields["y"], "%y").year
        hour = int(found["hour"] or 0)
        if found["half"]:
            hour = hour % 12 + {"am": 0, "pm": 12}[found["half"]]
        zone = re.sub("[a-z]", "", found["zone"] or "") or "Z"
        day = f"{year}-{fields['m']:0>2}-{fields.get('d', '1'):0>2}"
        time = datetime.fromisoformat(f"{day}T{hour:02}{found['rest'] or ':00'}{zone}")
    except ValueError:
        return None
    return np.datetime64(time.replace(tzinfo=None), "us") - np.timedelta64(time.utcoffset())


def category_key(text: str) -> str:
    """What `text` is compared by. A missing value turns a column's 6 into 6.0, and True into 1."""
    text = cell_text(text)
    if text.endswith(".0") and text[:-2].removeprefix("-").isdecimal():
        return text[:-2]
    return TRUTH.get(text.lower(), text)


def as_array(column: Any) -> np.ndarray:
    """`column` as an array in which no cell has been turned into text."""
    if np.ma.isMaskedArray(column):
        column = column.tolist()
    array = np.asarray(column)
    return np.asarray(column, object) if array.dtype.kind == "U" else array


def distinct_texts(column: Any) -> tuple[list[str], np.ndarray]:
    """The different cells of `column` as text, and each row's place among them."""
    array = as_array(column)
    texts = array.tolist() if array.dtype.kind in "OTiub" else list(array)
    if array.dtype.kind != "T":
        texts = [cell if type(cell) is str else cell_text(cell) for cell in texts]
    places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    rows = np.fromiter(map(places.__getitem__, texts), int, len(texts))
    return [cell_text(text) for text in places], rows


def refusal(table: Any, name: str, bad: np.ndarray, complaint: str) -> ValueError:
    """The error, with `complaint`, for the first of the `bad` rows of `table`'s column `name`."""
    row = int(np.argmax(bad))
    cell = cell_text(as_array(table[name])[row])[:40]
    return ValueError(f"data row {row + 1} of column {name!r} holds {cell!r}, which {complaint}")


def read_numbers(table: Any, name: str, fill: float = np.nan) -> np.ndarray:
    """The column `name` of `table` as numbers, with `fill` for each missing one."""
    cells = as_array(table[name])
    if cells.dtype.kind in "fiub":
        values = cells.astype(float, copy=False)
    elif cells.dtype.kind == "m":
        values = cells / np.timedelta64(1, "s")
    else:
        texts, rows = distinct_texts(cells)
        values = np.array([cell_number(text, ".") for text in texts], float)[rows]
        if any("," in text for text in texts):
            with_comma = np.array([cell_number(text, ",") for text in texts])[rows]
            if np.isinf(values).sum() > np.isinf(with_comma).sum():
                values = with_comma
            elif np.isfinite(values).any() and not np.isinf(with_comma).any():
                bad = np.isfinite(values) & (values != with_comma)
                raise refusal(table, name, bad, "is another number with a decimal comma")
    if np.isinf(values).any():
        raise refusal(table, name, np.isinf(values), "is not a finite number")
    return values if np.isnan(fill) else np.where(np.isnan(values), fill, values)


def time_readings(texts: list[str], orders: Any = DATE_ORDERS) -> dict[str, list[Any]]:
    """The times in `texts` by each of the `orders` that reads most of them, without repeats."""
    readings: dict[str, list[Any]] = {}
    for order in orders:
        readings[order] = [cell_time(text, order) for text in texts]
        if all(re.match(r"\d{4}|$", text) for text in texts):
            break
    faults = {order: sum(time is None for time in times) for order, times in readings.items()}
    best = (order for order in readings if faults[order] == min(faults.values()))
    distinct = {np.array(readings[order], "M8[us]").tobytes(): order for order in best}
    return {order: readings[order] for order in distinct.values()}


def read_times(table: Any, name: str) -> np.ndarray:
    """The column `name` of `table` as times in UTC, with NaT for each missing one."""
    cells = as_array(table[name])
    if cells.dtype.kind == "M":
        return cells.astype("M8[us]")
    texts, rows = distinct_texts(cells)
    times, *others = time_readings(texts).values()
    bad = np.array([time is None for time in times], bool)[rows]
    if bad.any():
        raise refusal(table, name, bad, "is not a date")
    if others:
        bad = np.array([str(a) != str(b) for a, b in zip(times, others[0])])[rows]
        raise refusal(table, name, bad, "can be read as two dates; write it as YYYY-MM-DD")
    return np.array(times, "M8[us]")[rows]


def read_elapsed(table: Any, name: str, since: str, unit: Any, fill: float = np.nan) -> np.ndarray:
    """The `unit`s (as NumPy names them) from `since` to each time in `table`'s column `name`.

    `fill` stands in for a missing one.
    """
    elapsed = (read_times(table, name) - np.datetime64(since, "us")) / np.timedelta64(1, unit)
    return np.where(np.isnan(elapsed), fill, elapsed)


def read_categories(table: Any, name: str) -> np.ndarray:
    """The key of each category in the column `name` of `table`; a missing one is empty."""
    texts, rows = distinct_texts(table[name])
    return np.array([category_key(text) for text in texts], object)[rows]


def read_places(table: Any, name: str, labels: Any) -> np.ndarray:
    """The place among `labels` of each cell in the column `name` of `table`."""
    texts, rows = distinct_texts(table[name])
    exact = {label: place for place, label in enumerate(labels)}
    keyed = {category_key(label): place for label, place in exact.items()}
    places = np.array([exact.get(text, keyed.get(category_key(text), -1)) for text in texts], int)
    if (places < 0).any():
        raise refusal(table, name, places[rows] < 0, f"is none of the values {', '.join(labels)}")
    return places[rows].astype(np.uint8)
