"""Imports point one way, and private interfaces stay in one place."""

import ast

import pytest
from shell import ROOT

SEARCHES = "bpgp push guided_discrete guided_regression guided_classes circuits synthesis"
# From the bottom up. Those on one line may not import each other.
LAYERS = [
    "errors",
    "support",
    "instructions",
    "notation",
    "programs",
    "problems settings inputs protections",
    "own terms model_fields",
    "model_file",
    "model",
    "kernels",
    "progress",
    "budget",
    SEARCHES,
    "configs search",
    "readers export",
    "fitting",
    "experiments",
    "estimators cli",
    "main",
]
LEVEL = {name: level for level, layer in enumerate(LAYERS) for name in layer.split()}
PACKAGE = ROOT / "bpnumba"
SOURCES = sorted(set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"})


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            yield from (f"{node.module}.{each.name}" for each in node.names)


def part_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def test_each_part_imports_only_from_below():
    upwards = [
        f"{path.relative_to(PACKAGE)} imports {name}"
        for path in SOURCES
        for name in imports(path)
        if name.startswith("bpnumba.")
        and (other := name.split(".")[1]) not in (part_of(path), "__version__")
        and LEVEL[other] >= LEVEL[part_of(path)]
    ]
    assert upwards == []


@pytest.mark.parametrize(
    "modules, allowed",
    [
        (("numba.core.",), {"kernels/numba_private.py"}),
        (("llvmlite.",), {"kernels/numba_private.py", "kernels/vectors.py"}),
        (("argparse",), {"cli", "main"}),
    ],
    ids=["Numba's private interfaces", "LLVM", "argparse"],
)
def test_some_modules_are_used_in_one_place(modules, allowed):
    documented = ("numba.core.event", "numba.core.errors.")
    strays = {
        str(path.relative_to(PACKAGE))
        for path in SOURCES
        if part_of(path) not in allowed
        for name in imports(path)
        if name.startswith(modules) and not name.startswith(documented)
    }
    assert strays <= allowed
