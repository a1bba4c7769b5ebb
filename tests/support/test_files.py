"""Saving and its guard, on links and pipes in a temporary folder."""

import os
import stat
from pathlib import Path

import pytest

from bpnumba.errors import InputError
from bpnumba.support.files import FileKind, check_outputs, write_atomically

NOTE = FileKind("a note", rb"note:")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("old").write_bytes(b"note: old")
    Path("data.csv").write_bytes(b"a,b\n1,2\n")


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_saving_follows_a_link_and_keeps_permissions(link):
    os.chmod("old", 0o640)
    link("old", "link")
    write_atomically(Path("link"), b"new")
    assert Path("old").read_bytes() == b"new" and Path("link").samefile("old")
    assert stat.S_IMODE(os.stat("old").st_mode) == 0o640
    assert sorted(os.listdir()) == ["data.csv", "link", "old"]


def test_a_link_to_nothing_gets_its_file():
    os.symlink("later", "link")
    write_atomically(Path("link"), b"new")
    assert Path("link").is_symlink() and Path("later").read_bytes() == b"new"


def test_saving_writes_into_a_pipe():
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    check_outputs([(Path("pipe"), NOTE)], [])
    write_atomically(Path("pipe"), b"new")
    assert os.read(reader, 10) == b"new" and Path("pipe").is_fifo()
    os.close(reader)


def test_a_failed_save_leaves_the_old_file(monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space left on device: 'old'"):
        write_atomically(Path("old"), b"new")
    assert Path("old").read_bytes() == b"note: old" and len(os.listdir()) == 2


@pytest.mark.parametrize(
    ("outputs", "inputs", "cause"),
    [
        (["old"], ["./old"], "is an input"),
        (["soft.note"], ["data.csv"], "is an input"),
        (["hard"], ["data.csv"], "is an input"),
        (["data.csv"], [], "is not a note"),
        (["soft.note"], [], "is not a note"),
        (["new", "folder/../new"], [], "two outputs"),
        (["folder"], [], "is a folder"),
        (["nowhere/new"], [], "folder is missing"),
        (["nowhere/../data.csv"], ["data.csv"], "folder is missing"),
        (["loop"], [], "form a loop"),
        (["old/new"], [], "folder is missing"),
    ],
)
def test_the_guard_names_what_would_be_lost(outputs, inputs, cause):
    os.symlink("data.csv", "soft.note")
    os.link("data.csv", "hard")
    os.symlink("loop", "loop")
    os.mkdir("folder")
    with pytest.raises(InputError, match=cause):
        check_outputs([(Path(name), NOTE) for name in outputs], map(Path, inputs))


def test_the_guard_passes_new_files_and_those_of_the_kind():
    Path("empty").touch()
    names = ["new", "old", "empty"]
    check_outputs([(Path(name), NOTE) for name in names], [Path("data.csv"), None])
    assert not Path("new").exists()
