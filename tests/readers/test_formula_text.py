import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import bpnumba
from bpnumba.errors import InputError
from bpnumba.instructions import InstructionSet
from bpnumba.readers.formula_text import MAX_CONSTANTS, read_formula

X = np.array([-2.5, -0.5, 0.75, 3.0])


def values(text, *constants, **options):
    form = read_formula(text, ["x"], **options)
    return form.values(form.root, X[None], np.array(constants, float))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1 - x - 2*x/4/2", 1 - X - 2 * X / 4 / 2),
        ("-x^2", -(X**2)),
        ("2^-x^2", 2 ** -(X**2)),
        ("-2**2*x", -4 * X),
        (
            "x^3 + x**5 + x^-3 + x^(-1) + x^(1+2) + pow(x, 7)",
            2 * X**3 + X**5 + X**-3 + 1 / X + X**7,
        ),
        ("x^4 + x^-2 + x^1 + x^0", X**4 + X**-2 + X + 1),
        ("x² − 2·x³ × x⁻¹ ÷ π", X**2 - 2 * X**2 / math.pi),
        ("y = e^x + exp[-x] + np.sin(x*math.pi)", 2 * np.cosh(X) + np.sin(X * math.pi)),
        ("f(x) = LN(x^2) + log10(x^2) + log2(4)", np.log(X**2) + np.log10(X**2) + 2),
        ("atan(x) + tan(x) + sinh(x) - cosh(x)", np.arctan(X) + np.tan(X) - np.exp(-X)),
        ("acos(x/3) + asin(x/4)", np.arccos(X / 3) + np.arcsin(X / 4)),
        ("max(x, 0) + if(x > 1, .5e1, 1.E-1)", np.maximum(X, 0) + np.where(X > 1, 5, 0.1)),
    ],
)
def test_text_means_what_it_does_in_mathematics(text, expected):
    assert values(text) == pytest.approx(expected, rel=1e-13)


def test_names_that_are_no_column_are_constants_each_once():
    form = read_formula("min + (max - min)*lambda/(e + S)", ["T", "S"])
    assert form.constants == ("min", "max", "lambda", "e")
    assert form.columns == [1]
    assert values("a*x + b/a", 2, 6) == pytest.approx(2 * X + 3)


def test_columns_have_any_names():
    columns = ["time (s)", "温度", "दूरी", "Sepal.Length", "\u00b5", "pi", "e", "a`b"]
    form = read_formula("α*`time (s)` + 温度*दूरी - Sepal.Length/\u03bc + pi*e^2", columns)
    assert form.constants == ("α",)
    assert form.columns == list(range(7))


def test_a_users_instruction_is_called_by_name():
    soft = bpnumba.instruction("soft", lambda a: a / (1 + abs(a)))
    found = values("k*soft(x)", 2, instructions=InstructionSet([soft]))
    assert found == pytest.approx(2 * X / (1 + abs(X)))


def test_the_left_side_may_be_a_logarithm():
    assert read_formula("log10(rate) = a*x", ["x"], "rate").logarithm == 10
    assert read_formula("rate = a*x", ["x"], "rate").logarithm is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must be text"),
        (3, "must be text"),
        ("a*S +", "ends where a number"),
        ("a*(S + 1", r"ends where '\)'"),
        ("a*S)", r"character 4 .* '\)' stands where the end"),
        ("2S", r"missing before 'S'; write \*"),
        ("a(S + 1)", r"'a' is not a function; put \*"),
        ("exp(S, 2)", "takes 1 argument, not 2"),
        ("a*`S", "backtick"),
        ("a*`Ss`", "unknown column 'Ss'; did you mean 'S'"),
        ("a*S + rate", "'rate' is the target"),
        ("S = a*substrate", "'S', which is an input column"),
        ("1/rate = a*S", "left side"),
        ("exp(rate) = a*S", "left side"),
        ("1e999*S", "too large"),
        ("__import__('os').system('true')", "not a function"),
        ("S.real*a", "is no column"),
        ("vmax*s/(k + s)", "did you mean 'S'"),
        ("a*S + b*substarte", "did you mean 'substrate'"),
        ("a*substrate/(k + substrat)", "did you mean 'substrate'"),
        ("a*S + b*tiem", "did you mean 'time'"),
        ("a*x + b", "none of the input columns, which are S, substrate, time"),
        ("S" + "+S" * 1000, "2,001 characters"),
        ("S" + "+S" * 200, "over 300 nodes"),
        ("(" * 25 + "S" + ")^3" * 25, "over 300 nodes"),
        ("(" * 900 + "S" + ")" * 900, "nests more than 30"),
        ("-" * 900 + "S", "nests more than 30"),
        ("S" + "".join(f"+k{i}" for i in range(MAX_CONSTANTS + 1)), "over 30 constants"),
    ],
)
def test_bad_text_is_refused_with_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        read_formula(text, ["S", "substrate", "time"], "rate")


def test_an_array_has_no_column_past_its_last():
    with pytest.raises(InputError, match="has x2, but the columns are x0, x1"):
        read_formula("a*x1 + x2", ["x0", "x1"])


@pytest.mark.parametrize("text", ["exp(-t/T)", "time - time0", "time/half_time", "(x - x0)*conc2"])
def test_customary_names_are_no_slips(text):
    assert len(read_formula(text, ["t", "time", "x", "conc1"]).constants) >= 1


@given(st.lists(st.sampled_from([*"xab01.e+-*/^()[],=<>`²⁻ {}", "exp", "log", "if"]), max_size=12))
def test_any_text_is_read_or_refused(parts):
    try:
        form = read_formula("".join(parts), ["x"])
    except InputError as error:
        assert str(error)
    else:
        assert form.columns == [0]
