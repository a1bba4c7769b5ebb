"""How every benchmark here writes its results: a Markdown page that says how it was made."""

import platform
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

HERE = Path(__file__).parent
SEED = 2_700_000  # where published runs start; nothing is tuned on seeds from here up


def _text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    rounded = float(f"{cell:.3g}")
    return f"{rounded:,.12g}"


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table of `rows` under a `header`. Floats get three significant digits."""
    heading, *lines = (f"| {' | '.join(map(_text, cells))} |" for cells in (header, *rows))
    return "\n".join([heading, "|" + "---|" * len(header), *lines])


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    about = cpuinfo.read_text() if cpuinfo.exists() else ""
    model = re.search(r"model name\s*: (.*)", about)
    vectors = " (AVX-512)" if "avx512" in about else " (AVX2)" if "avx2" in about else ""
    return (model[1] if model else platform.processor()) + vectors


def publish(name: str, title: str, *sections: str, arguments: Sequence[str] = sys.argv[1:]) -> None:
    """Print a page with this `title` and these `sections`, and write it to runs/`name`.md.

    The page gives its command, in which a folder among the `arguments` is shown as DATA.
    """
    shown = ["DATA" if Path(word).is_dir() else word for word in arguments]
    command = " ".join(["python -m", f"runs.{Path(sys.argv[0]).stem}", *shown])
    made = f"Made by `{command}` on {_processor()}, with Python {platform.python_version()}."
    page = "\n\n".join([f"# {title}", made, *(section.strip() for section in sections)]) + "\n"
    (HERE / f"{name}.md").write_text(page)
    print(page)
