"""One formula on very many rows, at the speed of memory.

An interpreter, like NumPy, stores every intermediate column. Here each stretch of plain arithmetic
becomes one vector loop over the user's array. It is written as LLVM text, which compiles in
milliseconds where Numba would take longer than a hundred predictions.
"""

import ctypes
import struct
from functools import lru_cache
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from numba.core.compiler_lock import global_compiler_lock

from .interpret import Arithmetic, calculate, outputs
from .programs import Program

LANES, BLOCK = 8, 1 << 14  # rows in a vector, and between two returns to Python
# V stands for a vector's type, and R for the result. Other instructions go to the interpreter.
INLINED = {
    "+": "R = fadd V {0}, {1}",
    "-": "R = fsub V {0}, {1}",
    "*": "R = fmul V {0}, {1}",
    "%": "Rq = fdiv V {0}, {1}  Rz = fcmp oeq V {1}, zeroinitializer  "
    f"R = select <{LANES} x i1> Rz, V splat (double 1.0), V Rq",
    "neg": "R = fneg V {0}",
    "square": "R = fmul V {0}, {0}",
}
# Fills `out`, and returns whether a cell that it read was NaN or infinite.
LOOP = """define i32 @loop{number}(ptr %cells, ptr %spare, ptr %out, i64 %rows) {{
start: br label %next
next: %i = phi i64 [0, %start], [%j, %next]  %bad = phi V [zeroinitializer, %start], [%worse, %next]
  %skip = mul i64 %i, {down}  %row = getelementptr double, ptr %cells, i64 %skip
  %held = getelementptr double, ptr %spare, i64 %i  %to = getelementptr double, ptr %out, i64 %i
  {body}
  store V {result}, ptr %to, align 8
  %zero = fsub V {read}, {read}  %worse = fadd V %bad, %zero
  %j = add i64 %i, {lanes}  %more = icmp slt i64 %j, %rows  br i1 %more, label %next, label %done
done: %nan = fcmp uno V %worse, %worse  %bits = bitcast <{lanes} x i1> %nan to i{lanes}
  %any = zext i{lanes} %bits to i32  ret i32 %any }}
"""
Loop = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 3, ctypes.c_int64)
Tree = tuple[Any, ...]  # (instruction, *arguments), ("cell", column), ("spare", row) or (number,)


def _loop(number: int, tree: Tree, down: int, across: int) -> str:
    body, loaded, read = list[str](), dict[Tree, str](), ["zeroinitializer"]

    def emit(form: str, *arguments: str) -> str:
        body.append(form.format(*arguments).replace("R", name := f"%v{len(body)}"))
        return name

    def load(base: str, first: int, step: int) -> str:
        vector = "poison"
        for lane in range(LANES):
            place = emit(f"R = getelementptr double, ptr {base}, i64 {first + lane * step}")
            cell = emit(f"R = load double, ptr {place}")
            vector = emit(f"R = insertelement V {vector}, double {cell}, i32 {lane}")
        return vector

    def value(tree: Tree) -> str:
        if len(tree) == 1:
            return f"splat (double 0x{struct.pack('>d', tree[0]).hex()})"
        if tree[0] == "spare":
            return load("%held", tree[1] * BLOCK, 1)
        if tree[0] != "cell":
            return emit(INLINED[tree[0].name], *map(value, tree[1:]))
        if tree not in loaded:
            loaded[tree] = load("%row", tree[1] * across, down)
            read.append(emit(INLINED["+"], read[-1], loaded[tree]))
        return loaded[tree]

    parts = {"result": value(tree), "read": read[-1], "body": "\n".join(body)}
    text = LOOP.format(number=number, down=down, lanes=LANES, **parts)
    return text.replace("V", f"<{LANES} x double>")


@lru_cache(maxsize=16)
@global_compiler_lock  # LLVM is not thread-safe
def _compile(program: Program, down: int, across: int) -> tuple[list[Any], Any]:
    """Stages that each fill a spare row, and the engine that keeps their code alive.

    A stage is a loop, or an instruction's token with the rows of its arguments.
    """
    stages: list[Any] = []

    def stage(what: Any) -> int:
        stages.append(what)
        return len(stages) - 1

    def node(instruction: Any, arguments: list[Tree]) -> Tree:
        if instruction.name in INLINED:
            return (instruction, *arguments)
        rows = [a[1] if a[0] == "spare" else stage(a) for a in arguments]
        return "spare", stage([instruction.token, *(rows * 3)[:3]])

    stage(program.fold(lambda i: ("cell", i), lambda number: (number,), node))
    loops = {i: tree for i, tree in enumerate(stages) if isinstance(tree, tuple)}
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(
        llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), opt=1, jit=True
    )
    source = "".join(_loop(i, tree, down, across) for i, tree in loops.items())
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(source), machine)
    engine.finalize_object()
    for i in loops:
        stages[i] = Loop(engine.get_function_address(f"loop{i}"))
    return stages, engine


def predict(program: Program, matrix: np.ndarray) -> tuple[np.ndarray, bool]:
    """The outputs for float64 cells [row, variable], and whether a cell read may not be finite."""
    matrix = np.require(matrix, np.float64, "A")
    stages, _engine = _compile(program, *(stride // 8 for stride in matrix.strides))
    spare, out = np.empty((len(stages), BLOCK)), np.empty(len(matrix))
    whole = len(matrix) - len(matrix) % LANES
    out[whole:] = outputs(program, matrix[whole:].T.copy(), exact=False)
    suspect = not np.isfinite(matrix[whole:]).all()
    cells, spares, outs = (array.ctypes.data for array in (matrix, spare, out))
    for first in range(0, whole, BLOCK):
        rows = min(BLOCK, whole - first)
        for i, stage in enumerate(stages):
            if isinstance(stage, list):
                token, a, b, c = stage
                calculate(Arithmetic(False), token, spare[i, :rows], spare[a], spare[b], spare[c])
            else:
                to = spares + 8 * BLOCK * i if i < len(stages) - 1 else outs + 8 * first
                suspect |= stage(cells + first * matrix.strides[0], spares, to, rows) != 0
    return out, suspect
