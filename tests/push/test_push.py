"""The Push language: interpreter, text, simplifier and trace model."""

import naive_push
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bpnumba.configs import CONFIGS
from bpnumba.errors import InputError
from bpnumba.push.explain import explain
from bpnumba.push.machine import STEPS, load, run
from bpnumba.push.program import PushProgram
from bpnumba.push.tasks import LANES, LIMIT, task
from bpnumba.push.tokens import INPUT
from bpnumba.push.trace_model import learn, trace_model

seeds = st.integers(0, 2**32)


def example(seed, most_cases):
    """A random program, and inputs that are small, or large enough to reach the clamp."""
    rng = np.random.default_rng(seed)
    length, bound = rng.integers(1, 6), rng.choice([2, 9, 200, LIMIT])
    shape = length, rng.integers(1, most_cases + 1)
    inputs = rng.integers(-bound * rng.integers(2), bound + 1, shape)
    code = rng.integers(0, INPUT + length, rng.integers(51)).astype(np.uint8)
    return PushProgram(code, length, bool(rng.integers(2))), inputs


@settings(max_examples=300)
@given(seeds)
def test_any_program_halts_in_the_states_of_the_twin(seed):
    program, inputs = example(seed, 20)
    machine = load(inputs, program.boolean, traced=True)
    run(machine, program.code, 0)
    wanted = [naive_push.features(str(program), array) for array in inputs.T.tolist()]
    assert machine.features.reshape(-1, LANES).T[: len(wanted)].tolist() == wanted


@given(seeds)
def test_answers_match_the_twin_across_batches(seed):
    program, inputs = example(seed, 200)
    arrays = inputs.T.tolist()
    assert program(arrays) == [naive_push.answer(str(program), a, program.boolean) for a in arrays]


@pytest.mark.parametrize(
    ("text", "array", "answer"),
    [
        ("", [7, 2], 7),
        ("integer_sub", [7, 2], -5),
        ("integer_div", [2, -7], -3),
        ("integer_mod", [2, -7], 1),
        ("integer_div", [0, 5], 0),
        ("integer_div", [LIMIT, LIMIT - 1], 0),
        ("integer_mod", [LIMIT - 1, -LIMIT], LIMIT - 2),
        ("integer_mult", [-LIMIT, LIMIT], -LIMIT),
        ("integer_add", [4], 4),
        ("integer_pop", [4], None),
        ("integer_rot", [1, 2, 3], 3),
        ("integer_yank", [9, 4, 5, 6], 6),
        ("exec_if ( 1 ) ( 2 integer_add )", [5], 3),
        ("false exec_if ( 1 ) ( 2 integer_add )", [5], 7),
        ("exec_do*count ( integer_add )", [5, 0], 10),
        ("exec_do*range ( integer_sub )", [1, 3, 10], 4),
        ("exec_do*times ( 1 integer_add )", [LIMIT, 0], (STEPS - 1) // 3),
    ],
)
def test_known_answers(text, array, answer):
    assert PushProgram.parse(text, len(array), False)([array]) == [answer]


@pytest.mark.parametrize("word", ["exec_dup (", "2 exec_do*count ( in1", "in1 exec_do*times ("])
def test_deep_nesting_stays_within_the_stacks(word):
    program = PushProgram.parse(f"{word} " * 150 + ")" * 150, 1, False)
    assert program([[9]]) == [naive_push.answer(str(program), [9], False)]


@given(seeds)
def test_text_reads_back_as_the_same_program(seed):
    program, inputs = example(seed, 20)
    again = PushProgram.parse(str(program), program.length, program.boolean)
    assert (str(again), len(again)) == (str(program), len(program))
    assert again(inputs.T) == program(inputs.T)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("integer_ad", "did you mean 'integer_add'"),
        ("in4", "unknown Push instruction 'in4'"),
        ("close", "unknown Push instruction"),
        ("exec_if ( 1 ) 2", r"'2' in place of '\('"),
        ("exec_dup ( 1", r"its end in place of '\)'"),
        ("1 ) 2", "in place of an instruction"),
        ("1 " * 1001, "more than 1,000"),
    ],
)
def test_bad_text_is_refused(text, message):
    with pytest.raises(InputError, match=message):
        PushProgram.parse(text, 3, False)


@given(seeds)
def test_simplifying_keeps_the_answers_and_leaves_no_idle_token(seed):
    program, inputs = example(seed, 100)
    short = program.simplified(inputs)
    assert short(inputs.T) == program(inputs.T)
    for place in range(len(short.code)):
        shorter = PushProgram(np.delete(short.code, place), short.length, short.boolean)
        assert shorter(inputs.T) != short(inputs.T)


def test_simplifying_removes_blocks_and_pairs():
    text = "true exec_pop ( 1 2 ) exec_when ( integer_add ) in1 integer_pop"
    inputs = task("Maximum3", "balanced").inputs
    assert str(PushProgram.parse(text, 3, False).simplified(inputs)) == "( integer_add )"


@given(seeds, st.integers(1, 4))
def test_the_trace_model_matches_the_twin(seed, classes):
    program, inputs = example(seed, 16)
    target = np.random.default_rng(seed).integers(0, classes, inputs.shape[1]) * 7
    machine = load(inputs, program.boolean, traced=True)
    run(machine, program.code, 0)
    rows = [naive_push.features(str(program), array) for array in inputs.T.tolist()]
    assert learn(trace_model(target), machine) == naive_push.tree(rows, target.tolist())


def test_explain_finds_an_answer_that_the_program_discards():
    text = "integer_eq in2 in3 integer_eq boolean_and boolean_pop false"
    shown = explain(task("AllEqual3"), text, CONFIGS["PANGEA"])
    assert "boolean top at 9/12 <= 0: false\nboolean top at 9/12 > 0: true" in shown
    assert shown.endswith("fitness = 3 * log2(3 + 1) * (0 + 1) / (27 + 1) = 0.2143")
    assert explain(task("AllEqual3"), text, CONFIGS["Push"]).endswith("fitness = 3")
