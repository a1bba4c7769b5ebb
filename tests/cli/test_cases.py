import json
import random

from shell import call, records


def write(path, pairs):
    path.write_text("".join(json.dumps({"input1": x, "output1": y}) + "\n" for x, y in pairs))
    return path


def shouts(*texts):
    return [(text, text.upper() + "!") for text in texts]


def test_fit_predict_and_export(tmp_path):
    cases = write(tmp_path / "shout.jsonl", shouts("hi", "Good day", "", "so é", "x1y"))
    model = tmp_path / "shout.json"
    code, out, _ = call("fit", cases, "--out", model)
    assert code == 0 and "It fits every example (5)." in out
    module = {}
    exec(call("export", model, "--format", "python")[1], module)
    assert module["solve"]("new one") == "NEW ONE!"
    (tmp_path / "new.jsonl").write_text('{"id": 1, "input1": "ok"}\n')
    code, out, _ = call("predict", model, tmp_path / "new.jsonl")
    assert (code, json.loads(out)) == (0, {"id": 1, "input1": "ok", "predicted1": "OK!"})
    code, out, err = call("predict", model, write(tmp_path / "bad.jsonl", [("a", ""), (3, "")]))
    assert (code, out) == (2, "") and "line 2: input1 is 3, not of type str" in err
    assert call("export", model, "--format", "latex")[0] == 2


def test_no_fit_shows_the_failing_lines_and_fails(tmp_path):
    rng = random.Random(0)
    pairs = [(n, 2 * n if n % 7 else rng.randrange(10**9)) for n in rng.sample(range(999), 150)]
    cases = write(tmp_path / "noisy.jsonl", pairs)
    code, out, _ = call("fit", cases, "--set", "effort=0.2", "--out", tmp_path / "noisy.json")
    first = next(line for line, (n, _) in enumerate(pairs, 1) if n % 7 == 0)
    assert code == 1 and "No program was found" in out and f"line {first}: " in out
    assert call("export", tmp_path / "noisy.json")[1].startswith("# Wrong on")


def test_a_folder_of_tasks_runs_in_a_grid(tmp_path):
    tasks = tmp_path / "tasks"
    tasks.mkdir()
    write(tasks / "shout-train.jsonl", shouts("hi", "Good day", "", "so é", "x1y"))
    write(tasks / "shout-test.jsonl", [*shouts("one", "two", "three"), ("four", "other")])
    found = records(tasks, "BPGPX", 2, "--out", tmp_path / "results")
    assert [(x["problem"], x["error"], x["test_error"]) for x in found] == [("shout", 0, 0.25)] * 2
    code, out, _ = call("report", tmp_path / "results")
    assert code == 0
