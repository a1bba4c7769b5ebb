"""A program found from examples, as users call, save and export it. It needs no Numba."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from bpnumba import model_file
from bpnumba.errors import InputError
from bpnumba.support.files import write_atomically
from bpnumba.synthesis.examples import as_kind, plain
from bpnumba.synthesis.export.writer import python_source
from bpnumba.synthesis.language.kinds import annotation, holds
from bpnumba.synthesis.program import TypedProgram


@dataclass(frozen=True)
class ProgramModel:
    """Call it with the inputs to get the output, or a tuple of several.

    program: its flat postfix form.
    examples: how many it was fitted to.
    failures: the places, among them, of those that it gets wrong.
    doubt: inputs on which another program that fits gives something else. It is not saved.
    """

    kind: ClassVar[str] = "program"

    program: TypedProgram
    examples: int
    failures: tuple[int, ...] = ()
    doubt: Any = None

    def typed(self, inputs: tuple[Any, ...]) -> list[Any]:
        """Some `inputs` as the program takes them, or an error that says why it cannot."""
        kinds = self.program.kinds
        if len(inputs) != len(kinds):
            raise InputError(f"the program takes {len(kinds)} inputs, not {len(inputs)}")
        values = []
        for number, (kind, given) in enumerate(zip(kinds, inputs), 1):
            try:
                values.append(as_kind(kind, plain(given)))
            except (InputError, OverflowError) as error:
                raise InputError(f"input{number}: {error}") from None
            if not holds(kind, values[-1]):
                raise InputError(f"input{number} is {given!r:.40}, not of type {annotation(kind)}")
        return values

    def __call__(self, *inputs: Any) -> Any:
        outputs = self.program.run(self.typed(inputs))
        return outputs[0] if len(outputs) == 1 else outputs

    def __str__(self) -> str:
        return self.export("python")

    def export(self, format: str = "python") -> str:
        """The program in a `format`. Both "python" and "text" give a module with `solve`."""
        if format not in ("python", "text"):
            raise InputError(f"a program is exported as python, not as {format}")
        source = python_source(self.program)
        if self.failures:
            return f"# Wrong on {len(self.failures)} of its {self.examples} examples.\n{source}"
        return source

    def to_json(self) -> str:
        """The text of its model file."""
        fields = {
            "kind": self.kind,
            "inputs": self.program.kinds,
            "program": self.program.tokens,
            "examples": self.examples,
            "failures": self.failures,
        }
        return model_file.to_text(fields)

    def save(self, path: str | Path) -> None:
        """Write its model file to `path`, which `Model.load` reads."""
        write_atomically(Path(path), self.to_json().encode())

    @classmethod
    def from_stored(cls, fields: dict[str, Any]) -> Self:
        """The model whose file has these `fields`."""
        program = TypedProgram.parse(fields["program"], fields["inputs"])
        return cls(program, int(fields["examples"]), tuple(map(int, fields["failures"])))
