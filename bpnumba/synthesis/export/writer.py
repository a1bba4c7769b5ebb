"""Expressions become Python's expressions, and branches and loops with state its statements."""

import ast
import math
from typing import Any

from bpnumba.synthesis.export.idioms import Phrase, operands, phrase
from bpnumba.synthesis.export.naming import (
    Header,
    Names,
    certain,
    deserves_name,
    fresh,
    header,
    reads,
    stem_for,
    visible_in,
)
from bpnumba.synthesis.export.syntax import f_string, filled, literal, module_text, table_text
from bpnumba.synthesis.language.expressions import TRUE, Node, bound_at, count_of, negated, variable
from bpnumba.synthesis.language.kinds import INT, MOST_STEPS, TEXT, annotation, item_of
from bpnumba.synthesis.language.reference import thawed
from bpnumba.synthesis.program import TypedProgram, input_names

STATEMENTS = ("fold", "scan", "while")  # loops that no expression can hold
KEYED = {"sort_by": "sorted", "min_by": "min", "max_by": "max"}
LAZY = {"range", "range_from", "range_by", "distinct", "distinct_texts", "totals", "transpose"}
GIVES_CHARS = {"each", "sort", "sort_by", "distinct", "list"}  # where a text is wanted
MOST_INLINE_BRANCHES = 2
BOUNDED_LOOP = f"""
for {{index}} in range({MOST_STEPS}):
    if {{{{2}}}}: break
    {{step}}
else: raise ValueError('a loop did not end in {MOST_STEPS} steps')
"""


def _branches(node: Node) -> int:
    return 1 + _branches(node.arguments[2]) if node.name == "if" else 0


class Writer:
    """Collects the tables and functions of a module."""

    def __init__(self) -> None:
        self.tables: dict[Node, str] = {}  # the name for each lookup's table
        self.functions: dict[str, Any] = {}

    def define(self, stem: str, result: Node, parameters: Names) -> str:
        """Add a function of `parameters` that returns `result`. Returns its name, after `stem`."""
        name = fresh(stem, self.functions)
        self.functions[name] = None
        signature = ", ".join(f"{x}: {annotation(node.kind)}" for node, x in parameters.items())
        returned = annotation(result.kind)
        if result.name == "tuple":
            returned = f"tuple[{', '.join(annotation(each.kind) for each in result.arguments)}]"
        self.functions[name] = filled(f"def {name}({signature}) -> {returned}: pass")
        self.functions[name].body = self._returns(result, parameters)
        return name

    def _returns(self, whole: Node, outer: Names) -> list[ast.stmt]:
        """Statements that return a value, with an early return for each branch."""
        names = dict(outer)
        body: list[ast.stmt] = []
        for node in certain(whole):
            if node in names or not node.arguments:
                continue
            if node.name in STATEMENTS:
                body += (
                    self._while(node, names) if node.name == "while" else self._fold(node, names)
                )
            elif deserves_name(node, whole):
                value = self.expression(node, names)
                names[node] = fresh(stem_for(node), names.values())
                body.append(filled(f"{names[node]} = {{0}}", value))
        if whole.name != "if" or whole in names:
            return [*body, ast.Return(self.expression(whole, names))]
        test, then, otherwise = whole.arguments
        branch = ast.If(self.expression(test, names), self._returns(then, names), [])
        return [*body, branch, *self._returns(otherwise, names)]

    def _fold(self, node: Node, names: Names) -> list[ast.stmt]:
        """A fold or scan, whose result then has a name."""
        start = node.arguments[1]
        state = fresh("result" if node.name == "fold" else "state", names.values())
        states = fresh("states", names.values())
        head = header(node, names)
        inside = head.names | {variable(bound_at(node.value).state, start.kind): state}
        step = self.expression(head.bodies[0], inside)
        loop = filled(
            f"for {head.target} in {{0}}: {state} = {{1}}", self._iterable(head, names), step
        )
        statements = [filled(f"{state} = {{0}}", self.expression(start, names)), loop]
        names[node] = state
        if node.name == "scan":
            names[node] = states
            statements.insert(1, filled(f"{states} = []"))
            loop.body.append(ast.Expr(filled(f"{states}.append({state})")))
            if node.kind == TEXT:
                statements.append(filled(f"{states} = ''.join({states})"))
        return statements

    def _while(self, node: Node, names: Names) -> list[ast.stmt]:
        """A while loop, whose result then has a name."""
        start, partner_start, condition, *bodies = node.arguments
        bound = bound_at(node.value)
        state = fresh("a", names.values())
        partner = fresh("b", names.values())
        index = variable(bound.position, INT)
        turns = count_of(node)
        is_counted = any(index in each.free for each in (bodies if turns else [condition, *bodies]))
        inside = visible_in(node, names)
        inside[variable(bound.state, start.kind)] = state
        inside[variable(bound.partner, partner_start.kind)] = partner
        inside[index] = fresh("i", names.values()) if is_counted else "_"
        step = f"{state}, {partner} = {{0}}, {{1}}"
        steps = [self.expression(body, inside) for body in bodies]
        if turns:
            template = f"for {inside[index]} in range({{2}}): {step}"
            loop = filled(template, *steps, self.expression(turns, names))
        else:
            template = BOUNDED_LOOP.format(index=inside[index], step=step)
            loop = filled(template, *steps, self.expression(negated(condition), inside))
        starts = [self.expression(each, names) for each in (start, partner_start)]
        names[node] = state
        return [filled(step, *starts), loop]

    def expression(self, node: Node, names: Names) -> Any:
        """The Python for `node`, in which the expressions that have `names` go by them."""
        value = self._lazy(node, names)
        if node in names:
            return value
        if node.kind == TEXT:
            return filled("''.join({0})", value) if node.name in GIVES_CHARS else value
        if node.name == "each":
            return ast.ListComp(value.elt, value.generators)
        return filled("list({0})", value) if node.name in (*LAZY, "flatten") else value

    def _lazy(self, node: Node, names: Names) -> Any:
        """The Python for an expression, where any iterable will do for a sequence."""
        if node in names:
            return ast.Name(names[node])
        if node.name == "constant":
            is_pi = node.value == math.pi
            return filled("math.pi") if is_pi else literal(thawed(node.kind, node.value))
        if node.name in STATEMENTS or _branches(node) > MOST_INLINE_BRANCHES:
            parameters = {
                x: names[x] for x in sorted(set(reads(node, names)), key=names.__getitem__)
            }
            name = self.define("choose" if node.name == "if" else "compute", node, parameters)
            return filled(f"{name}({', '.join(parameters.values())})")
        if node.name == "each":
            return self._generator(node, names)
        if node.name in KEYED:
            return self._keyed(node, names)
        if node.name == "lookup":
            table = node._replace(arguments=())
            name = self.tables.setdefault(table, fresh("TABLE", self.tables.values()))
            template = f"{name}[{{0}}]" if len(node.arguments) == 1 else f"{name}.get({{0}}, {{1}})"
            return self._phrase(Phrase(template, node.arguments), names)
        if node.kind == TEXT and node.name in ("concat", "format"):
            return self._formatted(node, names) or self._phrase(phrase(node, names), names)
        return self._phrase(phrase(node, names), names)

    def _phrase(self, written: Phrase, names: Names) -> Any:
        values = [
            self._lazy(node, names) if place in written.consumed else self.expression(node, names)
            for place, node in enumerate(written.arguments)
        ]
        return filled(written.template, *values)

    def _iterable(self, head: Header, names: Names) -> Any:
        lazy = [place for place, x in enumerate(head.iterable.arguments) if x.name in LAZY]
        return self._phrase(head.iterable._replace(consumed=tuple(lazy)), names)

    def _generator(self, node: Node, names: Names) -> Any:
        head = header(node, names)
        condition, body = head.bodies
        values = [self.expression(body, head.names), self._iterable(head, names)]
        if condition == TRUE:
            return filled(f"({{0}} for {head.target} in {{1}})", *values)
        test = self.expression(condition, head.names)
        return filled(f"({{0}} for {head.target} in {{1}} if {{2}})", *values, test)

    def _keyed(self, node: Node, names: Names) -> Any:
        function = KEYED[node.name]
        head = header(node, names)
        item = variable(bound_at(node.value).item, item_of(node.arguments[0].kind))
        values = (self._iterable(head, names), self.expression(head.bodies[0], head.names))
        if head.bodies[0].name in ("length", "abs", "sum") and head.bodies[0].arguments == (item,):
            return filled(f"{function}({{0}}, key={{1}})", values[0], values[1].func)
        if head.target.isidentifier():
            return filled(f"{function}({{0}}, key=lambda {head.target}: {{1}})", *values)
        pairs = f"(({{1}}, {head.names[item]}) for {head.target} in {{0}})"
        chosen = f"{function}({pairs}, key=lambda pair: pair[0])"
        return filled(
            f"[x for _, x in {chosen}]" if node.name == "sort_by" else f"{chosen}[1]", *values
        )

    def _formatted(self, node: Node, names: Names) -> ast.expr | None:
        """An f-string, where a text is put together from constants or numbers."""
        nodes = operands(node, "concat")
        if not any(each.name in ("constant", "str", "show", "format") for each in nodes):
            return None
        pieces: list[str | tuple[ast.expr, str]] = []
        for each in nodes:
            match each:
                case Node("constant", _, _, text):
                    pieces.append(text)
                case Node("str" | "show", _, (value,)) if each not in names:
                    pieces.append((self.expression(value, names), ""))
                case Node("format", _, (value, Node("constant", _, _, style))) if each not in names:
                    pieces.append((self.expression(value, names), style))
                case _ if each == node:
                    return None
                case _:
                    pieces.append((self.expression(each, names), ""))
        return f_string(pieces)


def python_source(program: TypedProgram) -> str:
    """A module without dependencies whose `solve` does what `program` does."""
    writer = Writer()
    inputs = zip(input_names(len(program.kinds)), program.kinds)
    result = program.results[0] if len(program.results) == 1 else Node("tuple", "", program.results)
    writer.define("solve", result, {variable(name, kind): name for name, kind in inputs})
    tables = [
        table_text(name, {key: thawed(lookup.kind, value) for key, value in lookup.value})
        for lookup, name in writer.tables.items()
    ]
    return module_text(tables, list(reversed(writer.functions.values())))
