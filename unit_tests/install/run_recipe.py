"""Takes the steps of `spack install` or `spack test run`, with the recipe's own arguments."""

import argparse
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

from spack_model import Executable, Prefix, Recipe, cache_of, switches


def install(recipe, package, stage, extra_args):
    (branch,) = recipe.branches.values()
    Executable("git")("clone", "--quiet", "--branch", branch, package.git, stage)
    package.source = stage
    build = stage / "build/spack"  # as deep as a preset's, so that ccache sees the same paths
    standard_args = [f"-DCMAKE_INSTALL_PREFIX={package.prefix}", "-DCMAKE_BUILD_TYPE=Release"]
    cmake = Executable("cmake")
    cmake("-S", stage, "-B", build, *standard_args, *package.cmake_args(), *extra_args)
    cmake("--build", build, "--target", "install")
    for step in recipe.after_install:
        step(package)


def test(package, stage):
    shutil.copytree(cache_of(package), stage / "cache")
    package.test_suite = SimpleNamespace(current_test_cache_dir=Prefix(stage / "cache"))
    os.chdir(stage)
    tests = [name for name in dir(package) if name.startswith("test_")]
    for name in tests:
        if callable(method := getattr(package, name)):
            method()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["install", "test"])
    parser.add_argument("checkout", type=Path)
    parser.add_argument("variants", type=switches, help="such as +mpi~shared")
    parser.add_argument("prefix", type=Prefix)
    parser.add_argument("stage", type=Path, help="a new folder to work in, removed on success")
    options, cmake_args = parser.parse_known_args()

    recipe = Recipe(options.checkout)
    package = recipe.package(options.variants)
    package.prefix = options.prefix
    if options.step == "install":
        install(recipe, package, options.stage, cmake_args)
    else:
        test(package, options.stage)
    shutil.rmtree(options.stage)


if __name__ == "__main__":
    main()
