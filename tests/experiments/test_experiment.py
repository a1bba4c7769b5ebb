import errno
import json
import os
import signal
from pathlib import Path

import pytest
from shell import call, records, start

import bpnumba
from bpnumba.experiments import store
from bpnumba.support.workers import in_parallel

GRID = ["Maj6", "GP1,GP2", 3, "--generations", 3]
OLD_RECORDS = Path(__file__).parents[1] / "records_format_1.jsonl"


def test_the_same_command_does_only_the_missing_runs(tmp_path):
    first = records(*GRID, "--out", tmp_path)
    next(tmp_path.glob("*GP2*_1.json")).unlink()
    second = records(*GRID, "--out", tmp_path)
    assert [a == b for a, b in zip(first, second)] == [True] * 4 + [False, True]
    assert first[4]["program"] == second[4]["program"]


def test_other_settings_neither_overwrite_runs_nor_pass_for_them(tmp_path):
    for population in (10, 20):
        printed = records(*GRID, "--population", population, "--out", tmp_path)
        assert {record["settings"]["population"] for record in printed} == {population}
    assert len(store.load(tmp_path)) == 12


def test_shards_that_run_at_once_cover_the_grid_once(tmp_path):
    shards = [
        start(*GRID, "--json", "--out", tmp_path, "--shard", f"{i}/4") for i in (1, 2, 3, 4, 4)
    ]
    assert [len(shard.communicate()[0].splitlines()) for shard in shards] == [2, 2, 1, 1, 1]
    assert len(store.load(tmp_path)) == len(list(tmp_path.iterdir())) == 6


@pytest.mark.parametrize(
    "damage", [b"", b'{"format": 1, "prob', b"\xff\x00", b"[]", b'{"format": 1}']
)
def test_a_damaged_file_is_named_and_its_run_redone(tmp_path, damage):
    records(*GRID, "--out", tmp_path)
    victim = next(tmp_path.iterdir())
    victim.write_bytes(damage)
    code, _, err = call(*GRID, "--out", tmp_path)
    assert code == 0 and victim.name in err
    assert len(store.load(tmp_path)) == 6


def test_a_newer_format_is_refused_and_left_alone(tmp_path):
    (tmp_path / "future.jsonl").write_text('{"format": 2}\n')
    for words in ([*GRID, "--out"], ["report"]):
        code, _, err = call(*words, tmp_path)
        assert code == 2 and "future.jsonl" in err and "format 2" in err
    assert [path.name for path in tmp_path.iterdir()] == ["future.jsonl"]


def test_printed_records_count_as_stored_ones_and_only_once(tmp_path):
    printed = records(*GRID)
    (tmp_path / "all.jsonl").write_text("".join(json.dumps(r) + "\r\n" for r in printed * 2))
    assert records(*GRID, "--out", tmp_path) == printed
    assert len(store.load(tmp_path)) == 6


def test_asking_for_history_redoes_runs_that_lack_it(tmp_path):
    records(*GRID, "--out", tmp_path)
    full = records(*GRID, "--out", tmp_path, "--history")
    assert all(len(record["history"]["mean_size"]) == 4 for record in full)
    assert records(*GRID, "--out", tmp_path) == full


def test_records_of_format_1_open_whole():
    path = OLD_RECORDS
    assert list(store.load(path).values()) == list(map(json.loads, path.read_text().splitlines()))
    code, out, _ = call("report", path, "--json")
    assert code == 0 and len(json.loads(out)["table"]) == 6


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_records_open_as_a_windows_shell_saves_them(tmp_path, encoding):
    (tmp_path / "runs.jsonl").write_text(OLD_RECORDS.read_text(), encoding, newline="\r\n")
    assert store.load(tmp_path) == store.load(OLD_RECORDS)


def test_a_full_disk_leaves_no_partial_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space left.*Maj6_GP1"):
        bpnumba.run("Maj6", "GP1", 1, generations=1, out=tmp_path)
    assert not list(tmp_path.iterdir())


def test_after_sigkill_the_workers_end_and_the_grid_resumes(tmp_path):
    grid = ["Par6", "GP1", 40, "--out", tmp_path]
    process = start(*grid, "--json")
    first = json.loads(process.stdout.readline())
    process.kill()
    process.communicate(timeout=60)  # the pipe closes only when every worker has gone
    resumed = records(*grid)
    assert resumed[0] == first and [record["seed"] for record in resumed] == list(range(40))


def die_once(task):
    number, marker = task
    if number == 3 and not marker.is_file():
        marker.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    yield number


def test_a_dead_workers_task_is_done_again(tmp_path):
    tasks = [(number, tmp_path / "died") for number in range(20)]
    assert sorted(in_parallel(die_once, tasks, 2)) == [(i, i) for i in range(20)]
    with pytest.raises(OSError, match="keep dying"):
        list(in_parallel(die_once, [(3, tmp_path)], 2))


@pytest.mark.parametrize("name", [".hidden", "a/b", "../up", "長" * 300])
def test_any_name_of_a_problem_is_stored_and_found(tmp_path, name):
    sample = json.loads(OLD_RECORDS.read_text().splitlines()[0])
    for problem in (name, name.replace("/", "-") + "-", name + "/"):
        store.save(tmp_path, sample | {"problem": problem})
    assert len(store.load(tmp_path)) == len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize("history", [{"generation": [0], "error": []}, {"error": "low"}])
def test_a_damaged_history_is_named(tmp_path, caplog, history):
    sample = json.loads(OLD_RECORDS.read_text().splitlines()[0])
    (tmp_path / "runs.jsonl").write_text((json.dumps(sample | {"history": history}) + "\n") * 3)
    assert store.load(tmp_path) == {}
    [message] = caplog.messages
    assert "line 1" in message and "history" in message and "2 more lines" in message
