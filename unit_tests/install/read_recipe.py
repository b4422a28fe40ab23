"""Reads the Spack recipe as text, and prints its CMake options."""

import argparse
import ast
from collections.abc import Iterator
from pathlib import Path

RECIPE = "spack/spack_repo/spadix/packages/spadix/package.py"


def calls(tree: ast.AST, *names: str) -> Iterator[ast.Call]:
    """The calls of functions or methods that have one of the names."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in names:
            yield node


def option_names(tree: ast.AST) -> set[str]:
    """Every CMake variable that the recipe sets, under any condition."""
    return {ast.literal_eval(call.args[0]) for call in calls(tree, "define", "define_from_variant")}


def options(tree: ast.AST, variants: set[str]) -> Iterator[str]:
    """Those written in cmake_args, with just these variants on, and without `--test`."""
    (method,) = (node for node in ast.walk(tree) if getattr(node, "name", "") == "cmake_args")
    for call in calls(method, "define_from_variant"):
        name, variant = map(ast.literal_eval, call.args)
        yield f"-D{name}={'ON' if variant in variants else 'OFF'}"
    values = {"True": "ON", "False": "OFF", "bool(self.run_tests)": "OFF"}
    for call in calls(method, "define"):
        yield f"-D{ast.literal_eval(call.args[0])}={values[ast.unparse(call.args[1])]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("variants", nargs="*", help="those that are on")
    args = parser.parse_args()
    tree = ast.parse((args.checkout / RECIPE).read_text())
    print(*options(tree, set(args.variants)), sep="\n")


if __name__ == "__main__":
    main()
