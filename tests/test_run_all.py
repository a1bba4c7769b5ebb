"""run_all.sh, with mocks for Python, so that nothing is installed."""

import shutil
import subprocess

import pytest
from shell import ROOT

# `venv` links to its maker and keeps a link that is there, as the real one does.
PYTHON = """#!/bin/bash
case "$*" in
  --version) echo "Python 3.{minor}.0" ;;
  *version_info*) (({minor} >= 15)) ;;
  "-m venv "*) mkdir -p "$3/bin"; ln -s "$0" "$3/bin/python"; ln -s "$0" "$3/bin/pip"; true ;;
  "-m pip "*) (({minor} >= 15)) ;;
  "-m bpnumba.main "*) echo "3.{minor} $3" ;;
esac
"""


@pytest.fixture
def clone(tmp_path):
    for name in ("run_all.sh", "setup.cfg"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "bin").mkdir()
    for tool in ("bash", "cmp", "cp", "dirname", "ln", "mkdir", "rm"):
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    return tmp_path


def install(clone, name, minor):
    path = clone / "bin" / name
    path.write_text(PYTHON.format(minor=minor).replace("/bin/bash", shutil.which("bash")))
    path.chmod(0o755)
    return path


def run(clone, **variables):
    environment = {"PATH": str(clone / "bin"), **variables}
    words = [clone / "run_all.sh", "list"]
    return subprocess.run(words, env=environment, capture_output=True, text=True)


def test_an_old_python_is_named_and_a_newer_one_is_then_used(clone):
    install(clone, "python3", 14)
    refused = run(clone)
    assert refused.returncode == 1 and not (clone / ".venv").exists()
    assert "needs Python 3.15 or later" in refused.stderr and "3.14.0" in refused.stderr
    install(clone, "python3.16", 16)
    assert run(clone).stdout == "3.16 list\n"


def test_an_environment_of_an_old_python_is_renewed(clone):
    subprocess.run([install(clone, "python3", 14), "-m", "venv", clone / ".venv"], check=True)
    assert run(clone, PYTHON=str(install(clone, "elsewhere", 17))).stdout == "3.17 list\n"


def test_an_environment_whose_python_is_gone_is_renewed(clone):
    first = install(clone, "python3.15", 15)
    assert run(clone).stdout == "3.15 list\n" and run(clone).stderr == ""
    first.unlink()
    install(clone, "python3", 16)
    assert run(clone).stdout == "3.16 list\n"
