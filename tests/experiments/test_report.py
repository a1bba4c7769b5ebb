import csv
import json
from pathlib import Path

import pytest
from shell import ENVIRONMENT, ROOT, call

from bpnumba.errors import InputError
from bpnumba.experiments import report
from bpnumba.experiments.statistics import success_interval

TABLE_3 = ROOT / "bpnumba" / "experiments" / "table3.csv"
SAMPLE = json.loads(
    Path(__file__).parents[1].joinpath("records_format_1.jsonl").read_text().splitlines()[0]
)


def folder_of(path, *changes):
    lines = (json.dumps(SAMPLE | change) + "\n" for change in changes)
    (path / "runs.jsonl").write_text("".join(lines))
    return path


def test_the_papers_table_gives_the_papers_ranks(tmp_path):
    code, out, _ = call("report", TABLE_3, "--json", cwd=tmp_path)
    result = json.loads(out)
    assert code == 0 and not list(tmp_path.iterdir())
    assert {name: round(rank, 2) for name, rank in result["ranks"]["success"].items()} == {
        "BPGP4A": 2.43, "GP1L": 3.10, "BP2A": 3.36, "BPGP4": 3.43, "GP1": 3.86, "GP2": 4.83,
    }  # fmt: skip
    tests = result["tests"]["trees"]["success"]
    assert tests["friedman_p"] < 0.001
    # Demsar (2006) gives q = 2.850 for six rivals.
    assert tests["critical_difference"] == pytest.approx(2.850 * (6 * 7 / 6 / 35) ** 0.5, rel=1e-3)
    assert tests["pairwise_p"]["BPGP4A vs GP1"] < 0.05 < tests["pairwise_p"]["BPGP4A vs GP1L"]


def test_the_report_prints_in_any_locale(tmp_path):
    environment = ENVIRONMENT | {"PYTHONIOENCODING": "ascii"}
    assert "†" in call("report", TABLE_3, cwd=tmp_path, env=environment, encoding="utf-8")[1]


def test_an_untidy_table_gives_the_same_ranks(tmp_path):
    text = TABLE_3.read_text().replace(",", ";").replace(".", ",").replace("BPGP4", "bp4").upper()
    text = text.replace("SUCCESS_PERCENT", "Success (percent)")
    (tmp_path / "t.csv").write_text("\ufeffTable 3\n\n" + text, newline="\r\n")
    assert report.as_json(tmp_path / "t.csv")["ranks"] == report.as_json(TABLE_3)["ranks"]


@pytest.mark.parametrize(
    "text, message",
    [
        ("a,b\n1,2\n", "needs the columns"),
        ("problem,config,error\nCmp6,GP1,1\ncmp6,GP1,2\n", "row 3 repeats Cmp6 GP1"),
        ("problem,config,error\nCmp6,GP1,low\n", "row 2 of column 'error'"),
    ],
)
def test_a_wrong_table_is_refused(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        report.as_json(tmp_path / "t.csv")


def test_wilsons_interval():
    assert success_interval(30, 30) == pytest.approx((88.65, 100), abs=0.01)


def test_a_sweep_is_kept_apart_and_gaps_are_listed(tmp_path):
    other = {"settings": SAMPLE["settings"] | {"archive": 5}}
    runs = (
        {"seed": 0, "solved": True},
        {"seed": 1, "solved": False},
        other | {"seed": 0, "solved": True},
    )
    result = report.as_json(folder_of(tmp_path, *runs, {"problem": "Par6", "seed": 1}))
    assert result["ranks"]["success"] == {"BPGP4A[archive=5]": 1, "BPGP4A[archive=50]": 2}
    assert sorted(result["missing"]) == [
        "Cmp6 BPGP4A[archive=5]: 1 of 2 runs (seeds 1)",
        "Par6 BPGP4A[archive=50]: 1 of 2 runs (seeds 0)",
        "Par6 BPGP4A[archive=5]: all runs",
    ]


def test_the_files_keep_text_as_text_and_say_what_bpgpx_may_do(tmp_path):
    names = ["Keij1", "=a|b_$c"]
    runs = [{"problem": p, "config": c} for p in names for c in ("GP1", "GP2", "BPGPX")]
    markdown = report.write(folder_of(tmp_path, *runs), tmp_path / "out")
    assert r"=a\|b_$c" in markdown and "BPGPX fits constants" in markdown
    assert r"=a\textbar{}b\_\$c" in (tmp_path / "out" / "report.tex").read_text()
    with (tmp_path / "out" / "table3.csv").open() as file:
        assert {row["problem"] for row in csv.DictReader(file)} == {"Keij1", "'=a|b_$c"}
    assert {path.stem for path in (tmp_path / "out").glob("*.png")} == {
        "success-trees", "critical-difference-trees", "convergence-trees",
    }  # fmt: skip
