"""Runs the recipe without Spack, on a model of the few parts of Spack's package API that it uses.

The model has no concretizer: it records the dependencies, and takes them from the machine.
"""

import contextlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

RECIPE = "spack/spack_repo/spadix/packages/spadix/package.py"


class SkipTest(Exception):
    pass


class Executable:
    def __init__(self, path):
        self.path = path

    def __call__(self, *args, output=None):
        capture = subprocess.PIPE if output is str else None
        return subprocess.run([self.path, *args], check=True, stdout=capture, text=True).stdout


class Prefix(str):
    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return Prefix(os.path.join(self, name))


def switches(spec):
    """The variants that a spec turns on or off in its first package."""
    return {name: sign == "+" for sign, name in re.findall(r"([+~])(\w+)", spec.split("^")[0])}


class Spec:
    def __init__(self, variants):
        self.variants = variants

    def satisfies(self, spec):
        if not re.fullmatch(r"([+~]\w+ *)+", spec):
            raise ValueError(f"the model knows only +variant and ~variant, not {spec!r}")
        return all(self.variants[name] == on for name, on in switches(spec).items())

    def __getitem__(self, name):
        return {
            "cmake": SimpleNamespace(prefix=Prefix(Path(shutil.which("cmake")).parents[1])),
            "mpi": SimpleNamespace(mpicxx=shutil.which("mpicxx")),
        }[name]


class CudaPackage:
    cuda_arch_values = ("80", "90")


class CMakePackage:
    run_tests = False

    def __getitem__(self, name):
        return {"kokkos": SimpleNamespace(kokkos_cxx="nvcc_wrapper")}[name]

    def define(self, name, value):
        if isinstance(value, bool):
            return f"-D{name}:BOOL={'ON' if value else 'OFF'}"
        return f"-D{name}:STRING={';'.join(value) if isinstance(value, list) else value}"

    def define_from_variant(self, name, variant):
        return self.define(name, self.spec.variants[variant])


def cache_of(package):
    return Path(package.prefix, ".spack/test")


def cache_extra_test_sources(package, folders):
    for folder in folders:
        shutil.copytree(package.source / folder, cache_of(package) / folder)


def get_cmake_prefix_path(_package):
    return os.environ.get("CMAKE_PREFIX_PATH", "").split(os.pathsep)


@contextlib.contextmanager
def test_part(_package, name, purpose):
    assert name.startswith("test_"), name
    print(f"{name}: {purpose}", flush=True)
    yield


class Recipe:
    """What the recipe of a checkout declares. `edit` changes its text first."""

    def __init__(self, checkout, edit=str):
        self.defaults = {"cuda": False}  # from CudaPackage
        self.branches = {}
        self.conditions = []
        self.after_install = []

        def constraint(spec, when="", type=None, msg=None):
            self.conditions.append(when)

        def run_after(phase):
            return {"install": self.after_install}[phase].append

        api = SimpleNamespace(
            Executable=Executable,
            SkipTest=SkipTest,
            cache_extra_test_sources=cache_extra_test_sources,
            conflicts=constraint,
            depends_on=constraint,
            get_cmake_prefix_path=get_cmake_prefix_path,
            license=lambda identifier: None,
            requires=constraint,
            run_after=run_after,
            test_part=test_part,
            variant=lambda name, default, description: self.defaults.update({name: default}),
            version=lambda name, branch: self.branches.update({name: branch}),
        )
        sys.modules |= {
            "spack.package": api,
            "spack_repo.builtin.build_systems.cmake": SimpleNamespace(CMakePackage=CMakePackage),
            "spack_repo.builtin.build_systems.cuda": SimpleNamespace(CudaPackage=CudaPackage),
        }
        path = Path(checkout, RECIPE)
        names = {"__file__": str(path)}
        exec(compile(edit(path.read_text()), path, "exec"), names)  # noqa: S102
        self.package_class = names["Spadix"]

    def package(self, variants):
        if unknown := variants.keys() - self.defaults.keys():
            raise ValueError(f"the recipe has no variant {sorted(unknown)}")
        package = self.package_class()
        package.spec = Spec(self.defaults | variants)
        return package
