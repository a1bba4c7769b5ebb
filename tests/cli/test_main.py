import json
import os
import re
import signal
import subprocess
import sys

import pytest
from shell import ENVIRONMENT, call, records, start

from bpnumba.experiments.records import FIELDS


def test_a_person_sees_a_table_and_the_best_program():
    code, out, _ = call("cmp06", "bp4a", 2)
    assert code == 0
    assert re.match(r"Cmp6 +BPGP4A +[012]/2 +\d+ \(100\)", out.splitlines()[1])
    assert re.search(r"Best for Cmp6 .*:\n.*x\d", out)


def test_json_has_a_record_for_each_run_in_order():
    printed = records(
        "Maj6,M-a1", "GP1,GP2", 2, "--seed", 7, "--generations", 2, "--set", "Archive=9"
    )
    assert [(r["problem"], r["config"], r["seed"]) for r in printed] == [
        (p, c, s) for p in ("Maj6", "M-a1") for c in ("GP1", "GP2") for s in (7, 8)
    ]
    assert all(list(r) == list(FIELDS) and r["settings"]["archive"] == 9 for r in printed)


@pytest.mark.parametrize(
    "words, message",
    [
        ("Cpm8 BPGP4A", "'Cpm8'; did you mean 'Cmp8'"),
        ("Cmp8 BPG4A", "did you mean 'BPGP4A'"),
        ("Cmp7 GP1", "Cmp has the widths 2, 4"),
        ("Par64 BPGPX", "no problem Par64"),
        ("Cmp8 GP1 --set popluation=5", "did you mean 'population'"),
        ("Cmp8 GP1 --set splits=ginni", "did you mean 'gini'"),
        ("Cmp8 GP1 --set elitism", "NAME=VALUE"),
        ("Cmp8 GP1 --set mutation=0.5", "more than 1"),
        ("Cmp8 GP1 --set objectives=fx", "objectives must be"),
        ("Cmp8 GP1 --set learner=no.such:thing", "cannot be imported"),
        ("Cmp8 GP1 0", "runs must be"),
        ("Cmp8 GP1 -3", "runs must be"),
        ("Cmp8 GP1 --seed -1", "seed must be"),
        ("Cmp8 GP1 --jobs 0", "--jobs must be"),
        ("Cmp8 GP1 --time nan", "time must be"),
        ("Cmp8 GP1 --population 99999999999", "population must be"),
        ("Cmp8 GP1 --shard 3/2", "I in --shard"),
        ("Cmp8 GP1 --slurm", "needs --out"),
        ("Cmp8 PANGEA", "cannot run Cmp8"),
        ("paper paper 100000", "the limit is"),
        ("report nowhere", "no folder or file nowhere"),
    ],
)
def test_bad_input_is_refused_by_name(words, message):
    code, out, err = call(*words.split())
    assert (code, out) == (2, "") and message in err


@pytest.mark.parametrize("words", [["list"], ["Cmp8", "GP1", "0"]])
def test_listing_and_refusing_load_no_compiler(words):
    script = f"import sys, bpnumba.main as m; m.main({words}); sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], env=ENVIRONMENT).returncode == 0


def test_a_tree_run_loads_nothing_of_push():
    script = (
        "import sys, bpnumba; bpnumba.run('Mux6', 'BPGP4A', 1); "
        "sys.exit('bpnumba.push.machine' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], env=ENVIRONMENT).returncode == 0


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_prints_and_stores_the_finished_runs(stop, tmp_path):
    process = start("Par8", "GP1", 2000, "--json", "--out", tmp_path, start_new_session=True)
    first = process.stdout.readline()
    os.killpg(process.pid, stop)
    printed = [json.loads(line) for line in [first, *process.stdout]]
    assert process.wait() == 128 + stop and process.stderr.read() == "bpnumba: stopped\n"
    stored = [json.loads(path.read_text()) for path in tmp_path.glob("*.json")]
    assert all(record in stored for record in printed)


def test_explain_shows_the_trace_the_tree_and_the_utilities():
    code, out, _ = call("explain", "Mux3", "x0 x2 and x1 or")
    assert code == 0
    assert "f = 0.125   s = 0.8   c = 0.857   e = 0" in out
    assert "n5 = 0: 0" in out and "n5  0.333  (x0 and x2) or x1" in out


def test_explain_takes_constants():
    code, out, _ = call("explain", "Nguy10", "2.0 x0 sin * x1 cos *")
    assert code == 0 and "f = 0 " in out
