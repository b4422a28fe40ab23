"""Which shared libraries travel in the bundle, and where the others are on the GPU's machine."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

# glibc must match its loader, libcuda must match the driver, and NVIDIA's others are too large.
STAY_BEHIND = re.compile(
    r"lib(c|m|mvec|dl|rt|pthread|util|cuda|cublas(Lt)?|cusparse|cusolver|nv\w+)\.so"
)


def listing(program: Path, environment: dict[str, str]) -> str:
    return subprocess.run(
        ["ldd", program],
        env={**environment, "LC_ALL": "C"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    ).stdout


def needs(program: Path, environment: dict[str, str]) -> dict[str, Path | None]:
    """By name, with None for one that is not found. The toolkit's stubs only serve to link."""
    lines = re.findall(
        r"^\s*([^\s/]+) => (.*?)(?: \(0x\w+\))?$", listing(program, environment), re.MULTILINE
    )
    return {
        name: None if path == "not found" or Path(path).parent.name == "stubs" else Path(path)
        for name, path in lines
    }


def toolkits() -> list[Path]:
    named = [os.environ.get(variable) for variable in ("CUDA_HOME", "CUDA_PATH")]
    return [*map(Path, filter(None, named)), *sorted(Path("/usr/local").glob("cuda*"))]


def library_folders() -> list[Path]:
    folders = [toolkit / name for toolkit in toolkits() for name in ("lib64", "lib")]
    for site in filter(None, sys.path):  # NVIDIA's wheels, as PyTorch brings them
        folders += sorted(Path(site).glob("nvidia/*/lib"))
    return [*folders, Path("/usr/local/nvidia/lib64"), *Path("/usr/lib").glob("*-linux-gnu")]


def find_sanitizer() -> str | None:
    folders = [toolkit / name for toolkit in toolkits() for name in ("bin", "compute-sanitizer")]
    path = os.pathsep.join([*os.get_exec_path(), *map(str, folders)])
    return shutil.which("compute-sanitizer", path=path)


def add_folder(folder: Path, environment: dict[str, str], first: bool = False) -> None:
    parts = [environment.get("LD_LIBRARY_PATH", ""), str(folder)]
    environment["LD_LIBRARY_PATH"] = ":".join(filter(None, parts[:: -1 if first else 1]))


def resolve(program: Path, environment: dict[str, str]) -> list[str]:
    """Adds to LD_LIBRARY_PATH what the program needs. Returns what it still lacks."""
    unused = library_folders()
    while missing := [name for name, path in needs(program, environment).items() if not path]:
        folder = next((f for f in unused if any((f / name).exists() for name in missing)), None)
        if folder is None:
            break
        unused.remove(folder)
        add_folder(folder, environment)
    versions = re.findall(r"version `(\S+)' not found", listing(program, environment))
    return missing + sorted(set(versions))
