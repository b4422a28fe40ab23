"""The Spack repository against the project. CMake must find Kokkos through the environment."""

import ast
import itertools
import re
import subprocess
import tempfile
import unittest
from pathlib import Path

import yaml
from spack_model import RECIPE, Recipe, switches

ROOT = Path(__file__).resolve().parents[2]


def cmake_variables():
    """Those that the project declares in a fresh cache, and CMake's own."""
    with tempfile.TemporaryDirectory() as build:
        skipped = ["-DSPADIX_BUILD_TESTS=OFF", "-DSPADIX_BUILD_EXAMPLES=OFF"]
        command = ["cmake", "-S", ROOT, "-B", build, "-DSPADIX_ENABLE_MPI=ON", *skipped, "-LA"]
        # A variable from the command line is listed only if the project gives it a type.
        declared = re.findall(
            r"^(\w+):[A-Z]+=", subprocess.check_output(command, text=True), re.MULTILINE
        )
    own = subprocess.check_output(["cmake", "--help-variable-list"], text=True)
    return {*declared, *own.replace("<LANG>", "CXX").split()}


def options_set_by(recipe):
    names = set()
    for values in itertools.product([False, True], repeat=len(recipe.defaults)):
        args = recipe.package(dict(zip(recipe.defaults, values))).cmake_args()
        names |= {re.match(r"-D(\w+)", arg)[1] for arg in args}
    return names


class Repository(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.recipe = Recipe(ROOT)
        cls.variables = cmake_variables()

    def test_the_oldest_python_that_spack_takes_can_parse_the_recipe(self):
        ast.parse((ROOT / RECIPE).read_text(), feature_version=(3, 6))

    def test_every_option_exists(self):
        self.assertEqual(options_set_by(self.recipe) - self.variables, set())

    def test_a_planted_wrong_option_is_found(self):
        for name in options_set_by(self.recipe):
            planted = Recipe(ROOT, lambda text, name=name: text.replace(name, name + "X"))
            self.assertEqual(options_set_by(planted) - self.variables, {name + "X"})

    def test_conditions_name_declared_variants(self):
        named = {name for condition in self.recipe.conditions for name in switches(condition)}
        self.assertEqual(named, {"openmp", "cuda", "mpi", "shared", "perf_tests"})
        self.assertEqual(named, self.recipe.defaults.keys())

    def test_the_environment_builds_this_checkout_with_this_repository(self):
        def path(text):
            return Path(text.replace("$env", str(ROOT / "spack"))).resolve()

        environment = yaml.safe_load((ROOT / "spack/spack.yaml").read_text())["spack"]
        folder = path(environment["repos"]["spadix"])
        self.assertEqual(folder / "packages/spadix/package.py", ROOT / RECIPE)
        repository = yaml.safe_load((folder / "repo.yaml").read_text())["repo"]
        self.assertEqual(repository["namespace"], folder.name)
        self.assertRegex(repository["api"], r"^v2\.\d+$")

        develop = environment["develop"]["spadix"]
        self.assertEqual(path(develop["path"]), ROOT)
        self.assertIn(develop["spec"].removeprefix("spadix@="), self.recipe.branches)
        for spec in environment["specs"]:
            self.assertLessEqual(switches(spec).keys(), self.recipe.defaults.keys())


if __name__ == "__main__":
    unittest.main()
