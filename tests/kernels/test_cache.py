"""The compile cache, tried on a package of two tiny kernels."""

import multiprocessing
import os
import subprocess
import sys

import pytest
from shell import ENVIRONMENT

import bpnumba
from bpnumba.guided_regression import constants, enumeration, search
from bpnumba.kernels import cache, second_core
from bpnumba.kernels.routines import compilable
from bpnumba.support.identity import identity

CALLEE = "from bpnumba.kernels.jit import kernel\n@kernel\ndef inner(x):\n    return x + {}\n"
CALLER = """from .parts.callee import inner
from bpnumba.kernels.jit import kernel
@kernel
def outer(x):
    return inner(x)
"""
ALLOCATING = """import numpy as np
from bpnumba.kernels.jit import kernel
@kernel(allocates=True)
def ones(count):
    return np.ones(count)
@kernel(allocates=True)
def outer(x):
    return len(ones(int(x)))
"""


@pytest.fixture
def launch(tmp_path):
    package = tmp_path / "toy"
    (package / "parts").mkdir(parents=True)
    (package / "parts" / "callee.py").write_text(CALLEE.format(1))
    (package / "caller.py").write_text(CALLER)

    def launch(argument="1", folder="cache", stderr=None):
        """A process that prints the kernel's result and whether it came from the cache."""
        is_cached = "int(not outer._part.overloads)"
        script = f"from toy.caller import *; print(outer({argument}), {is_cached})"
        environment = ENVIRONMENT | {"NUMBA_CACHE_DIR": str(tmp_path / folder)}
        command = [sys.executable, "-B", "-c", script]
        return subprocess.Popen(
            command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, stderr=stderr, text=True
        )

    return launch


def said(process):
    return process.communicate()[0].split()


def test_an_edit_to_a_callee_reaches_its_cached_caller(launch, tmp_path):
    assert [said(launch()), said(launch())] == [["2", "0"], ["2", "1"]]
    (tmp_path / "toy" / "parts" / "callee.py").write_text(CALLEE.format(5))
    assert said(launch()) == ["6", "0"]


def test_processes_that_start_cold_together_keep_signatures_apart(launch):
    arguments = ["1", "1.5", "1j", "1"]
    cold = [said(process)[0] for process in list(map(launch, arguments))]
    assert cold == ["2", "2.5", "(1+1j)", "2"]
    assert [said(launch(argument)) for argument in arguments] == [[value, "1"] for value in cold]


def test_a_cached_kernel_returns_arrays_after_serving_as_a_callee(launch, tmp_path):
    (tmp_path / "toy" / "caller.py").write_text(ALLOCATING)
    assert said(launch("len(ones(2))")) == ["2", "0"]
    assert said(launch("len(ones(outer(3.0)))")) == ["3", "0"]


def test_cached_code_finds_numbas_runtime(launch, tmp_path):
    body = "int(hash(str(x)) != 0) + int(np.linalg.norm(np.ones(4)) + np.random.random())"
    (tmp_path / "toy" / "caller.py").write_text(ALLOCATING.replace("len(ones(int(x)))", body))
    assert [said(launch()), said(launch())] == [["3", "0"], ["3", "1"]]


def test_a_file_cut_short_is_compiled_again(launch, tmp_path):
    said(launch())
    for path in (tmp_path / "cache" / "bpnumba").iterdir():
        path.write_bytes(path.read_bytes()[:-9])
    assert [said(launch()), said(launch())] == [["2", "0"], ["2", "1"]]


def test_nothing_need_be_writable(launch, tmp_path):
    (tmp_path / "file").touch()
    before = sorted(tmp_path.rglob("*"))
    assert said(launch(folder="file/cache")) == ["2", "0"]
    assert sorted(tmp_path.rglob("*")) == before


def test_only_our_own_long_unused_files_are_pruned(launch, tmp_path):
    folder = tmp_path / "cache" / "bpnumba"
    folder.mkdir(parents=True)
    stale, recent, foreign = (folder / name for name in (f"a-{'0' * 64}", f"b-{'0' * 64}", "notes"))
    for path in (stale, recent, foreign):
        path.touch()
    for path in (stale, foreign):
        os.utime(path, (0, 0))
    said(launch())
    assert [path.exists() for path in (stale, recent, foreign)] == [False, True, True]


def test_a_cached_instruction_runs_no_other_script(tmp_path):
    script = """import bpnumba
from bpnumba.kernels.arithmetic import _values_routine
print(__name__)
def go():
    _values_routine(bpnumba.instruction("odd", lambda a: a / (4.25 + abs(a))))
"""
    options = {"cwd": tmp_path, "env": ENVIRONMENT | {"NUMBA_CACHE_DIR": str(tmp_path)}}
    for name in ("first", "second"):
        (tmp_path / f"{name}.py").write_text(script)
        command = [sys.executable, "-c", f"import {name}; {name}.go()"]
        assert subprocess.check_output(command, text=True, **options).split() == [name]
        assert len(list((tmp_path / "bpnumba").iterdir())) == 1


def test_a_turn_excludes_others_until_it_ends_or_their_patience_does(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "FOLDER", tmp_path)
    monkeypatch.setattr(cache, "PATIENCE", 0.05)
    waits = []
    monkeypatch.setattr(cache.time, "sleep", waits.append)
    with cache.turn("a"), cache.turn("b"):
        assert not waits
        with cache.turn("a"):
            assert waits
    waits.clear()
    with cache.turn("a"):
        assert not waits


def test_a_second_core_works_only_while_its_offer_stands(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "FOLDER", tmp_path)
    monkeypatch.setattr(second_core, "_has_spare_core", lambda: True)
    others = set(multiprocessing.active_children())  # such as joblib's, from earlier tests
    near, far = multiprocessing.Pipe()
    with second_core.offered(lambda: (far.send(os.getpid()), far.recv())):
        second_core.engage()
        second_core.engage()
        (copy,) = set(multiprocessing.active_children()) - others
        assert near.recv() == copy.pid
    assert set(multiprocessing.active_children()) <= others


def test_a_person_is_told_of_compilation_the_first_time_only(launch):
    def told():
        screen, terminal = os.openpty()
        said(launch(stderr=terminal))
        os.write(terminal, b"$")
        with open(screen, "rb", buffering=0) as output, open(terminal):
            return output.read(1000).decode()

    assert told().count("compiling; this happens once") == 1
    assert told() == "$"


def test_lazy_imports_of_own_code_compile_and_keep_its_identity():
    scope = {"__name__": "script"}
    exec("lazy import math\nlazy from math import cos\nf = lambda a: math.erf(a) + cos(a)", scope)
    before = identity(scope["f"])
    assert compilable(scope["f"])(0.5) == pytest.approx(scope["f"](0.5))
    assert identity(scope["f"]) == before


def test_a_frozen_dictionary_is_known_by_its_items():
    assert identity(frozendict(a=1)) == identity(frozendict(a=1)) != identity(frozendict(a=2))


def test_what_regression_compiles_ahead_is_what_its_search_calls():
    """A second core keeps its errors to itself, and other types would be compiled in vain."""
    search._compile_ahead()
    bpnumba.run("Nguy6", "BPGPX", 1, jobs=1, effort=0.05)
    kernels = (constants._tune, constants._gather, enumeration._enumerate)
    assert [len(kernel.signatures) for kernel in kernels] == [1, 1, 1]
