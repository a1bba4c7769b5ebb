import csv
import io
import json
from pathlib import Path

import pytest
from matplotlib.image import imread
from shell import ENVIRONMENT, ROOT, call

from bpnumba.errors import InputError
from bpnumba.experiments import curves, plots, report, store
from bpnumba.experiments.cells import summarise
from bpnumba.experiments.comparisons import families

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


def test_a_rate_may_have_a_percent_sign(tmp_path):
    (tmp_path / "t.csv").write_text("problem,config,success_percent\np,A,43%\np,B,0.5%\n")
    table = report.as_json(tmp_path / "t.csv")["table"]
    assert [row["success_percent"] for row in table] == pytest.approx([43, 0.5])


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
    for suffix in ("png", "svg", "pdf"):
        assert {path.stem for path in (tmp_path / "out").glob(f"*.{suffix}")} == {
            f"{name}-trees"
            for name in ("success", "critical-difference", "convergence", "evaluations", "time")
        }


def test_four_problems_show_no_significance(tmp_path):
    rows = "".join(f"p{i},A,1\np{i},B,2\n" for i in range(4))
    (tmp_path / "t.csv").write_text("problem,config,error\n" + rows)
    tests = report.as_json(tmp_path / "t.csv")["tests"]["trees"]["error"]
    assert tests["pairwise_p"] == {"A vs B": 0.125} and tests["method"] == "exact"
    assert "| 1.00 | 2.00 | 0.125 |" in report.write(tmp_path / "t.csv", tmp_path / "out")


def own(name, data, domain="discrete"):
    return {
        "problem": name,
        "settings": SAMPLE["settings"] | {"data": data},
        "own": {"domain": domain, "variables": 1, "tests": 2},
    }


def test_own_problems_are_ranked_together(tmp_path):
    runs = [
        own(f"p{i}", f"{i:012}") | {"config": config, "error": error}
        for i in range(3)
        for config, error in (("GP1", 0.5), ("GP2", 0.25))
    ]
    result = report.as_json(folder_of(tmp_path, *runs))
    assert result["ranks"]["error"] == {"GP2": 1, "GP1": 2} and result["missing"] == []


def test_a_problem_named_like_a_benchmark_is_not_the_benchmark(tmp_path):
    runs = [own("Cmp6", "012345678901"), own("Sorted3", "b" * 12, "regression")]
    result = report.as_json(folder_of(tmp_path, *runs))
    assert list(result["tests"]) == ["trees"]
    assert [row["paper_error"] for row in result["table"]] == [None, None]
    assert "paper" not in report.write(tmp_path, tmp_path / "out")
    again = report.as_json(tmp_path / "out" / "table3.csv")
    assert [row["paper_error"] for row in again["table"]] == [None, None]

    table = report.as_json(folder_of(tmp_path, *runs, {}, own("Cmp6", "c" * 12)))["table"]
    assert {row["problem"]: row["paper_error"] for row in table} == {
        "Cmp6": 0, "Cmp6[012345]": None, "Cmp6[cccccc]": None, "Sorted3": None,
    }  # fmt: skip


def test_the_papers_ranks_stand_only_beside_its_problems(tmp_path):
    assert "2.43 (2.43)" in report.write(TABLE_3, tmp_path / "all")
    (tmp_path / "t.csv").write_text("\n".join(TABLE_3.read_text().splitlines()[:49]))
    assert "(2.43)" not in report.write(tmp_path / "t.csv", tmp_path / "some")


def test_medians_resist_a_wild_run(tmp_path):
    errors = {"GP1": [1, 2, 3, 4, 1e15], "GP2": [5, 6, 7, 8, 9]}
    runs = [
        {"config": config, "seed": seed, "test_error": error}
        for config, each in errors.items()
        for seed, error in enumerate(each)
    ]
    result = report.as_json(folder_of(tmp_path, *runs))
    assert result["ranks"]["test_error"] == {"GP2": 1, "GP1": 2}
    assert result["ranks"]["median_test_error"] == {"GP1": 1, "GP2": 2}
    parts = ("lower_quartile", "median", "upper_quartile", "deviation")
    assert [result["table"][1][f"test_error_{part}"] for part in parts] == [6, 7, 8, 2.5**0.5]


def test_each_problem_is_tested_with_a_correction(tmp_path):
    runs = [
        {"problem": problem, "config": config, "seed": seed, "solved": config == "GP2"}
        for problem in ("Cmp6", "Par6")
        for config in ("GP1", "GP2")
        for seed in range(5)
    ]
    tests = report.as_json(folder_of(tmp_path, *runs))["problem_tests"]
    found = [(t["effect"], t["p"], t["holm_p"]) for t in tests if t["measure"] == "success"]
    assert found == [pytest.approx((0, 2 / 252, 4 / 252))] * 2
    markdown = report.write(tmp_path, tmp_path / "out")
    assert "| Cmp6 | 1.00† [0.016] |" in markdown and "| 2 / 0 / 0 |" in markdown


def swept(*sizes, **changes):
    return [{"settings": SAMPLE["settings"] | {"archive": size}} | changes for size in sizes]


def test_a_sweep_is_in_numeric_order_and_has_a_plot(tmp_path):
    markdown = report.write(folder_of(tmp_path, *swept(200, 5, 50)), tmp_path / "out")
    assert "| BPGP4A[archive=5] | BPGP4A[archive=50] | BPGP4A[archive=200] |" in markdown
    assert "sweep-archive-trees.svg" in (tmp_path / "out" / "report.md").read_text()


def test_a_setting_that_a_record_leaves_out_has_its_first_value(tmp_path):
    runs = [{}, {"settings": SAMPLE["settings"] | {"departures": False}}]
    runs += [{"config": "BPGPX", "settings": settings} for settings in ({}, {"revision": 2})]
    assert [row["config"] for row in report.as_json(folder_of(tmp_path, *runs))["table"]] == [
        "BPGP4A[departures=False]", "BPGP4A[departures=True]",
        "BPGPX[revision=1]", "BPGPX[revision=2]",
    ]  # fmt: skip


def test_success_is_counted_at_the_effort_of_the_first_solution():
    runs = [
        {"solved": True, "generations": 4, "evaluations": 500, "history": {}},
        {"solved": False, "generations": 9, "evaluations": 1000},
        {"solved": False, "generations": 9, "evaluations": 1000},
        {"solved": True, "generations": 9, "evaluations": 1000}
        | {"history": {"generation": [0, 1], "error": [0.5, 0.0]}},
    ]
    curve = curves.success_curve(summarise(SAMPLE | run for run in runs), "evaluations")
    assert (curve.effort[0], curve.effort[-1]) == pytest.approx((100, 1000))
    assert list(curve.mean) == [25 * (int(x >= 200) + int(x >= 500)) for x in curve.effort]
    guided = SAMPLE | runs[-1] | {"config": "BPGPX", "settings": {}}
    assert list(curves.success_curve(summarise([guided]), "evaluations").mean[-2:]) == [0, 100]
    assert (curve.low <= curve.mean).all() and (curve.mean < curve.high).all()


def test_the_error_curve_is_the_mean_of_the_best_so_far():
    histories = [([0, 4], [0.8, 0.4]), ([0, 1, 9], [0.6, 0.2, 0.1])]
    runs = [
        SAMPLE | {"generations": 9, "evaluations": 1000, "history": {"generation": g, "error": e}}
        for g, e in histories
    ]
    curve = curves.error_curve(summarise(runs))
    expected = [0.7 if x < 200 else 0.5 if x < 500 else 0.3 for x in curve.effort[:-1]]
    assert list(curve.mean) == pytest.approx([*expected, 0.25])


def test_no_text_of_a_figure_is_clipped(tmp_path):
    long = {"config": "a configuration with a very long name " * 2}
    runs = swept(*range(1, 13), **long) + swept(*range(1, 13), problem="p" * 80, **long)
    runs += [{"problem": "Nguy6", "config": config} for config in ("GP1", "BPGPX")]  # for a note
    [family] = families(summarise(store.load(folder_of(tmp_path, *runs)).values()))
    drawn = dict(plots.figures(family))
    assert {"success", "evaluations", "time", "convergence"} <= set(drawn)
    for figure in drawn.values():
        pixels = imread(io.BytesIO(plots.rendered(figure)["png"]))
        ink = (pixels < 1).any(axis=2)
        for inked in (ink.any(axis=0), ink.any(axis=1)):  # a margin, but no room for lost text
            assert 0 < inked.argmax() < 40 and 0 < inked[::-1].argmax() < 40


def test_the_report_replaces_only_an_earlier_report(tmp_path):
    out = tmp_path / "out"
    report.write(folder_of(tmp_path, {}), out)
    first = {path: path.read_bytes() for path in out.iterdir()}
    report.write(tmp_path, out)
    assert {path: path.read_bytes() for path in out.iterdir()} == first

    code, _, err = call("report", out / "table3.csv", "--out", out)
    assert code == 2 and "is an input" in err
    for name in ("report.md", "report.tex", "table3.csv", "tests.csv", "success-trees.svg"):
        (out / name).write_text("my own work")
        with pytest.raises(InputError, match=f"{name} exists and is not"):
            report.write(tmp_path, out)
        assert (out / name).read_text() == "my own work"
        (out / name).write_bytes(first[out / name])
    with pytest.raises(InputError, match="is a file"):
        report.write(tmp_path, tmp_path / "runs.jsonl")
