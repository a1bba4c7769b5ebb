"""How every benchmark here writes its results: a Markdown page that says how it was made."""

import platform
import re
import sys
from pathlib import Path

HERE = Path(__file__).parent
SEED = 2_700_000  # where published runs start; nothing is tuned on seeds from here up


def table(header, rows):
    """A Markdown table; floats get three significant digits."""

    def line(cells):
        texts = (f"{float(f'{c:.3g}'):,.12g}" if isinstance(c, float) else str(c) for c in cells)
        return f"| {' | '.join(texts)} |"

    return "\n".join([line(header), "|" + "---|" * len(header), *map(line, rows)])


def publish(name, title, *sections, arguments=sys.argv[1:]):
    """Print the page and write it to runs/NAME.md. A folder in the command is shown as DATA."""
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    arguments = ["DATA" if Path(word).is_dir() else word for word in arguments]
    command = " ".join(["python -m", f"runs.{Path(sys.argv[0]).stem}", *arguments])
    made = (
        f"Made by `{command}` on {model[1] if model else platform.processor()}, "
        f"with Python {platform.python_version()}."
    )
    page = "\n\n".join([f"# {title}", made, *(section.strip() for section in sections)]) + "\n"
    (HERE / f"{name}.md").write_text(page)
    print(page)
