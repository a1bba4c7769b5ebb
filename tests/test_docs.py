"""Every ```python block, and every `$ ` line of a ```console block, runs without an error."""

import re
import subprocess
import sys

import pytest
from shell import ENVIRONMENT, ROOT

import bpnumba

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


def test_the_interface_page_lists_every_public_name_and_each_has_a_docstring():
    page = (ROOT / "docs" / "python.md").read_text()
    for name in bpnumba.__all__:
        assert re.search(rf"`{name}\b", page), name
        assert getattr(bpnumba, name).__doc__


def test_the_tutorial_has_under_forty_lines():
    tutorial = BLOCK.search((ROOT / "docs" / "own-work.md").read_text())[2]
    assert "bpnumba report" in tutorial and len(tutorial.splitlines()) < 40
