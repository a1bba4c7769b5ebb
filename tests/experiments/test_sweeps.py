import numpy as np
import pytest
from shell import call

from bpnumba.errors import InputError
from bpnumba.experiments import grid


def swept(config, *names, **changes):
    tasks = grid.plan("Mux3", config, 1, 0, changes)
    return [tuple(task.setup.recorded_settings.get(name) for name in names) for task in tasks]


@pytest.mark.parametrize(
    "sizes", ["200, 5,50,05", [200, 5, 50], (5, 50, 200), np.array([5, 50, 200])]
)
def test_a_sweep_runs_each_value_once_in_numeric_order(sizes):
    assert swept("BPGP4A", "archive", archive=sizes) == [(5,), (50,), (200,)]


def test_sweeps_combine_in_the_configurations_that_have_them():
    changes = {"population": range(10, 30, 10), "splits": "gini,entropy", "effort": [2, 1]}
    assert swept("BPGP4,BPGPX", "population", "splits", "effort", **changes) == [
        (10, "gini", None), (10, "entropy", None), (20, "gini", None), (20, "entropy", None),
        (None, None, 1), (None, None, 2),
    ]  # fmt: skip


def test_a_setting_that_a_configuration_ignores_makes_no_copies_of_it(caplog):
    assert swept("GP1,BPGP4,BP2A", "archive", archive="5,200") == [(50,), (50,), (5,), (200,)]
    assert swept("GP1,BPGP4", "min_leaf", min_leaf="2,3") == [(1,), (2,), (3,)]
    assert "GP1 makes no use of archive" in caplog.text


def test_a_setting_that_is_a_list_is_swept_by_a_list_of_lists():
    assert swept("GP2", "objectives", objectives=["f", "s"]) == [("fs",)]
    for several in ("f,fs", [["f"], ["f", "s"]]):
        assert swept("GP2", "objectives", objectives=several) == [("f",), ("fs",)]


@pytest.mark.parametrize(
    "changes, message",
    [
        ({"archive": "5,,50"}, "archive must be"),
        ({"archive": []}, "archive has 0"),
        ({"archive": range(1, 10**9)}, "a sweep takes"),
        ({"archive": range(1, 999), "population": range(1, 999)}, "combinations"),
    ],
)
def test_a_wrong_sweep_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        swept("BPGP4A", **changes)


def test_the_overview_labels_each_value():
    out = call("Mux3", "BPGP4A", 1, "--set", "archive=200,5", "--generations", 1)[1]
    labels = [line.split()[1] for line in out.splitlines()[1:3]]
    assert labels == ["BPGP4A[archive=5]", "BPGP4A[archive=200]"]
