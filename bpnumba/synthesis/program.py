"""A typed program in flat postfix form, as records and model files keep it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from bpnumba.synthesis.language.expressions import LOOPS, Node, bound_at, call, constant, variable
from bpnumba.synthesis.language.instructions import INSTRUCTIONS, overloads
from bpnumba.synthesis.language.kinds import (
    BOOL,
    INT,
    KINDS,
    Kind,
    holds,
    is_sequence,
    item_of,
    list_of,
)
from bpnumba.synthesis.language.reference import FAILURES, run

MOST_TOKENS = 2000
DEEPEST = 80  # arguments within arguments, which Python must be able to parse


def input_names(count: int) -> list[str]:
    """What a program calls its `count` inputs."""
    return [f"input{number}" for number in range(1, count + 1)]


@dataclass(frozen=True)
class TypedProgram:
    """One expression in `results` for each output, over inputs of the types `kinds`.

    `rivals` are other programs that fit the same examples.
    """

    kinds: tuple[Kind, ...]
    results: tuple[Node, ...]
    rivals: tuple[TypedProgram, ...] = field(default=(), compare=False)

    @cached_property
    def tokens(self) -> list[Any]:
        """The postfix code, as JSON values. It leaves one value on the stack for each output."""
        return [_token(node) for result in self.results for node in result.walk()]

    @property
    def cost(self) -> int:
        """The description length."""
        return Node("list", "", self.results).cost

    def __len__(self) -> int:
        return len(self.tokens)

    def __str__(self) -> str:
        return json.dumps(self.tokens, separators=(",", ":"))

    def run(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        """The outputs for `inputs`. It raises what its Python would."""
        variables = dict(zip(input_names(len(self.kinds)), inputs))
        return tuple(run(result, variables) for result in self.results)

    def attempt(self, inputs: Sequence[Any]) -> tuple[Any, ...] | None:
        """The outputs for `inputs`, or None if the program fails on them."""
        try:
            return self.run(inputs)
        except FAILURES:
            return None

    def outputs(self, inputs: np.ndarray) -> np.ndarray:
        """For `inputs` [variable, test], each test's tuple of outputs, or None where it fails."""
        return np.fromiter(map(self.attempt, inputs.T), object, inputs.shape[1])

    @classmethod
    def parse(cls, tokens: Any, kinds: Sequence[Kind]) -> Self:
        """The program with these `tokens`, over inputs of `kinds`. It must be well typed."""
        _require(all(kind in KINDS for kind in kinds), "an input has no known type")
        _require(0 < len(tokens) <= MOST_TOKENS, f"a program has 1 to {MOST_TOKENS:,} tokens")
        stack: list[Node] = []
        for token in tokens:
            if isinstance(token, str):
                stack.append(_instruction(token, stack))
            else:
                name, kind, arity, value = token
                _require(kind in KINDS, f"{kind!r:.40} is no type")
                stack.append(_form(name, kind, _popped(stack, arity), value))
        for result in stack:
            _check_variables(result, dict(zip(input_names(len(kinds)), kinds)), 0)
        return cls(tuple(kinds), tuple(stack))


def _token(node: Node) -> Any:
    if node.name in ("constant", "variable", "list", "lookup", *LOOPS):
        return [node.name, node.kind, len(node.arguments), node.value]
    return node.name


def _require(sound: bool, complaint: str) -> None:
    if not sound:
        raise ValueError(complaint)


def _popped(stack: list[Node], count: int) -> tuple[Node, ...]:
    _require(0 <= count <= len(stack), "an instruction lacks arguments")
    return tuple(reversed([stack.pop() for _ in range(count)]))


def _instruction(name: str, stack: list[Node]) -> Node:
    _require(name in INSTRUCTIONS, f"{name!r:.40} is no instruction")
    arguments = _popped(stack, len(next(iter(overloads(name)))))
    given = tuple(argument.kind for argument in arguments)
    _require(given in overloads(name), f"{name} does not take {', '.join(given)}")
    return call(name, *arguments)


def _constant(kind: Kind, value: Any) -> Node:
    _require(holds(kind, value), f"{value!r:.40} is no {kind}")
    return constant(kind, value)


def _form(name: str, kind: Kind, arguments: tuple[Node, ...], value: Any) -> Node:
    given = [argument.kind for argument in arguments]
    if name == "constant" and not given:
        return _constant(kind, value)
    if name == "variable" and not given:
        return variable(str(value), kind)
    if name == "list":
        _require({list_of(each) for each in given} == {kind}, "a list's items differ in type")
        return Node(name, kind, arguments)
    if name == "lookup":
        _require(given[1:] in ([], [kind]) and bool(given), "a lookup's arguments are wrong")
        pairs = [(_constant(given[0], key).value, _constant(kind, x).value) for key, x in value]
        return Node(name, kind, arguments, tuple(pairs))
    _require(name in LOOPS and type(value) is int, f"{name!r:.40} is no form")
    _require(_loop_kind(name, given) == kind, f"the arguments of {name} are wrong")
    return Node(name, kind, arguments, value)


def _loop_kind(name: str, given: list[Kind]) -> Kind | None:
    match name, given:
        case "while", [state, partner, condition, body, partner_body]:
            return state if [condition, body, partner_body] == [BOOL, state, partner] else None
        case _, [sequence, *_] if not is_sequence(sequence):
            return None
        case "each", [_, condition, body] if condition == BOOL:
            return list_of(body)
        case "sort_by", [sequence, _]:
            return sequence
        case "min_by" | "max_by", [sequence, _]:
            return item_of(sequence)
        case "fold" | "scan", [_, state, body] if state == body:
            return state if name == "fold" else list_of(state)
    return None


def _check_variables(node: Node, known: dict[str, Kind], depth: int) -> None:
    _require(depth <= DEEPEST, "the program is nested too deeply")
    if node.name == "variable":
        _require(known.get(node.value) == node.kind, f"{node.value!r:.40} is no variable here")
    inside = known
    if node.name in LOOPS:
        names = bound_at(node.value)
        first, second = (argument.kind for argument in node.arguments[:2])
        bound = {names.item: item_of(first)}
        if node.name == "while":
            bound = {names.state: first, names.partner: second}
        elif node.name in ("fold", "scan"):
            bound[names.state] = second
        outer = {name: kind for name, kind in known.items() if name not in names}
        inside = outer | bound | {names.position: INT}
    for place, argument in enumerate(node.arguments):
        _check_variables(argument, known if place < LOOPS.get(node.name, 0) else inside, depth + 1)
