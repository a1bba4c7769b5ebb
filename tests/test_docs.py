"""Every ```python block, and every `$ ` line of a ```console block, runs without an error."""

import re
import subprocess
import sys

import pytest
from shell import ENVIRONMENT, ROOT

BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def commands(block):
    """The commands of a console block, with their continuation lines and here-documents."""
    pattern = r"^\$ (.*<<-?\s*'?(\w+)'?.*\n(?:.*\n)*?\2$|(?:.*\\\n)*.*)"
    return "\n".join(command for command, _ in re.findall(pattern, block, re.MULTILINE))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name
)
def test_the_examples_run(page, tmp_path):
    (tmp_path / "bin").mkdir()
    for name, words in {"bpnumba": "-m bpnumba.main", "python": ""}.items():
        (tmp_path / "bin" / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" {words} "$@"\n')
        (tmp_path / "bin" / name).chmod(0o755)
    # One script, so that later Python blocks see what earlier ones defined.
    script = "import subprocess\n" + "\n".join(
        block
        if kind == "python"
        else f"subprocess.run(['bash', '-ec', {commands(block)!r}], check=True)"
        for kind, block in BLOCK.findall(page.read_text())
    )
    path = {"PATH": f"{tmp_path / 'bin'}:{ENVIRONMENT['PATH']}"}
    result = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=ENVIRONMENT | path)
    assert result.returncode == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#\s]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_guide_lists_every_module_above_those_that_it_imports():
    table = (ROOT / "docs" / "contributing.md").read_text().split("|---|---|\n")[1].split("\n\n")[0]
    layers = [re.findall(r"`(\w+)`", row) for row in table.splitlines()]
    depth = {module: i for i, layer in enumerate(layers) for module in layer}
    sources = {path.stem: path.read_text() for path in ROOT.glob("bpnumba/[a-z]*.py")}
    assert depth.keys() == sources.keys()
    for module, text in sources.items():
        lines = " ".join(re.findall(r"from \.(\w+| import .*)", text))
        imported = depth.keys() & re.findall(r"\w+", lines)
        assert [other for other in imported if depth[other] < depth[module]] == [], module
