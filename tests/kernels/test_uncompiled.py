"""Under NUMBA_DISABLE_JIT every search runs, in plain Python."""

import json
import math
from operator import itemgetter

import pytest
from shell import ENVIRONMENT, call

FILES = {
    "adder.pla": ".i 3\n.o 2\n" + "".join(f"{n:03b} {n.bit_count():02b}\n" for n in range(8)),
    "classes.csv": "a,b,y\n"
    + "".join(f"{a},{b},{'high' if a * b > 7 else 'low'}\n" for a in range(6) for b in range(6)),
    "cases.jsonl": "".join(
        json.dumps({"input1": numbers, "output1": sum(numbers)}) + "\n"
        for numbers in ([1, 2], [5], [], [3, 9, 4], [7, 7], [-2, 8, 1])
    ),
}
COURSE = itemgetter("program", "evaluations", "mean_size")
SMALL = "--generations 2 --set population=12"
BRIEF = "--set effort=0.001"


@pytest.fixture
def runs(tmp_path):
    def runs(command, **variables):
        words = [*command.split(), "--json", "--jobs", 1]
        code, out, err = call(*words, cwd=tmp_path, env=ENVIRONMENT | variables)
        assert code == 0 and out, err
        return [json.loads(line) for line in out.splitlines()]

    for name, content in FILES.items():
        (tmp_path / name).write_text(content)
    return runs


@pytest.mark.parametrize(
    "command",
    [
        f"Cmp4,D-a1 BPGP4A,BPGP+ 1 {SMALL}",
        f"Maximum3 PANGEA,PANGEAX 1 {SMALL}",
        f"Cmp4 BPGPX 1 {BRIEF}",
        f"adder.pla BPGPX 1 {BRIEF}",
        f"cases.jsonl BPGPX 1 {BRIEF}",
    ],
)
def test_a_discrete_search_takes_the_same_course(command, runs):
    uncompiled = runs(command, NUMBA_DISABLE_JIT="1")
    assert list(map(COURSE, uncompiled)) == list(map(COURSE, runs(command)))


@pytest.mark.parametrize(
    "command",
    [f"Nguy3 BPGP4A,BPGP+ 1 {SMALL}", "Nguy3,classes.csv BPGPX 1 --set effort=0.02"],
)
def test_a_search_that_sums_floats_in_another_order_still_runs(command, runs):
    for record in runs(command, NUMBA_DISABLE_JIT="1"):
        assert record["evaluations"] > 1 and math.isfinite(record["error"])
