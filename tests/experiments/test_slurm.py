import json
import os
import shutil
import subprocess
import sys

import pytest
from shell import ENVIRONMENT, call

from bpnumba.errors import InputError
from bpnumba.experiments import grid, slurm, store

# One script is all three commands. Its queue is a file, and each task counts against the limit.
MOCK = """
import json, os, re, sys
path = os.path.join(os.path.dirname(sys.argv[0]), "cluster.json")
cluster = json.load(open(path))
command, *words = os.path.basename(sys.argv[0]), *sys.argv[1:]
if command == "scontrol":
    print(cluster["config"])
elif command == "scancel":
    del cluster["queue"][words[-1]]
else:
    array = re.search(r"--array=1-(\\d+)", " ".join(words))
    tasks = int(array[1]) if array else 1
    if "SBATCH_ARRAY_INX" in os.environ or cluster["refused"] in words:
        sys.exit("sbatch: error: Batch job submission failed: Invalid account")
    if tasks + sum(job["tasks"] for job in cluster["queue"].values()) > cluster["limit"]:
        sys.exit("sbatch: error: AssocMaxSubmitJobLimit")
    cluster["last"] += 1
    cluster["queue"][cluster["last"]] = {"tasks": tasks, "words": words}
    print(f"{cluster['last']};main")
json.dump(cluster, open(path, "w"))
"""


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        self.configure()
        for name in ("sbatch", "scancel", "scontrol"):
            (folder / name).write_text(f"#!{sys.executable} -S{MOCK}")
            (folder / name).chmod(0o755)

    def configure(self, limit=10**6, config="MaxArraySize = 1001", refused=None):
        state = {"limit": limit, "config": config, "refused": refused, "queue": {}, "last": 0}
        (self.folder / "cluster.json").write_text(json.dumps(state))

    @property
    def queue(self):
        return json.loads((self.folder / "cluster.json").read_text())["queue"]

    def submit(self, *options):
        """A grid of 40 runs of a minute each. Returns the tasks of each queued job."""
        tasks = grid.plan("Cmp6", "GP1", 40, 0, {"time": 60})
        slurm.submit(tasks, ["Cmp6", "GP1"], self.folder / "out", list(options))
        return [job["tasks"] for job in self.queue.values()]


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    return Cluster(tmp_path)


def test_three_jobs_wait_for_each_other(cluster):
    cluster.configure(config="MaxArraySize = 4")
    out = cluster.folder / "50% $(done)"
    words = ["--slurm", "paper", "paper", "--out", out, "--", "--account=lab"]
    assert call(*words, env=ENVIRONMENT | {"PATH": str(cluster.folder)})[0] == 0
    compiling, array, report = (job["words"] for job in cluster.queue.values())
    assert "--compile" in compiling[-1] and "--account=lab" in compiling
    assert {"--array=1-3", "--dependency=afterany:1", "--account=lab"} <= set(array)
    assert "50%% $(done)" in array[1] and f"'--out={out}'" in array[-1]
    assert "--dependency=afterany:2" in report


@pytest.mark.parametrize("limit", [1, 2, 3, 10, 31, 41])
def test_the_limit_on_submitted_jobs_counts_each_task(cluster, limit):
    cluster.configure(limit=limit)
    tasks = cluster.submit()
    assert limit / 2 <= sum(tasks) <= limit
    jobs = list(cluster.queue.items())
    for (earlier, _), (_, job) in zip(jobs, jobs[1:]):
        assert f"--dependency=afterany:{earlier}" in job["words"]
    scripts = " ".join(job["words"][-1] for _, job in jobs)
    assert " report " in scripts and (limit < 3 or f'_ID/{tasks[1]}"' in scripts)


@pytest.mark.parametrize(
    "config, tasks",
    [("max_array_tasks=7", [1, 7, 1]), ("MaxJobCount = 9", [1, 7, 1]), ("MaxArraySize = 0", [1])],
)
def test_the_clusters_configuration_bounds_the_array(cluster, config, tasks):
    cluster.configure(config=config)
    assert cluster.submit() == tasks


@pytest.mark.parametrize("words", ["-c 8", "-c8", "--cpus-per-task 8", "--cpus-per-task=8"])
def test_a_task_with_more_cores_gets_more_runs(cluster, words):
    assert cluster.submit(*words.split()) == [1, 5, 1]


@pytest.mark.parametrize(
    "words, array", [("--array=%4", "1-40%4"), ("-a %4", "1-40%4"), ("--array 0-9%2", "1-10%2")]
)
def test_only_the_runs_are_an_array(cluster, words, array):
    cluster.submit(*words.split())
    given = [
        [w for w in job["words"] if w.startswith(("-a", "--arr"))] for job in cluster.queue.values()
    ]
    assert given == [[], [f"--array={array}"], []]


def test_the_environment_throttles_only_the_runs(cluster, monkeypatch):
    monkeypatch.setenv("SBATCH_ARRAY_INX", "1-6%3")
    assert cluster.submit() == [1, 6, 1]


@pytest.mark.parametrize("job", ["compile", "runs", "report"])
def test_a_rejection_leaves_nothing_queued(cluster, job):
    cluster.configure(refused=f"--job-name=bpnumba-{job}")
    with pytest.raises(InputError, match="Invalid account"):
        cluster.submit()
    assert cluster.queue == {}


@pytest.mark.parametrize("option", ["--array=1,5", "--array=%0", "--cpus-per-task=many"])
def test_a_wrong_option_is_refused_before_any_job(cluster, option):
    with pytest.raises(InputError, match=option.partition("=")[0]):
        cluster.submit(option)
    assert cluster.queue == {}


def test_the_jobs_run_a_sweep_of_a_script_from_any_folder(cluster):
    (cluster.folder / "suite.py").write_text(
        "import bpnumba\nP = bpnumba.problem('xor', [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])"
    )
    words = ["suite.py:P", "GP1", 2, "--generations=1,2", "--out=out", "--slurm"]
    environment = ENVIRONMENT | {"PATH": str(cluster.folder)}
    assert call(*words, env=environment, cwd=cluster.folder)[0] == 0
    for job in cluster.queue.values():
        script = job["words"][-1].removeprefix("--wrap=")
        task = environment | {"SLURM_ARRAY_TASK_ID": "1"}
        subprocess.run(["/bin/sh", "-c", script], env=task, cwd=cluster.folder / "out", check=True)
    assert len(store.load(cluster.folder / "out")) == 4
    assert "GP1[generations=2]" in (cluster.folder / "out" / "report" / "report.md").read_text()


@pytest.mark.skipif(
    not (os.environ.get("SLURM_CONF") and shutil.which("sbatch")), reason="no Slurm"
)
def test_a_real_slurm_runs_the_grid_and_reports(tmp_path):
    words = ["Maj6", "GP1,GP2", 3, "--generations", 3, "--out", tmp_path]
    assert call("--slurm", *words, "--", "--wait", "--array=%1")[0] == 0
    assert "Means over 6 runs" in (tmp_path / "report" / "report.md").read_text()
