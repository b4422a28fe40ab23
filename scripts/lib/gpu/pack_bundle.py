"""Packs a build's programs, their libraries and the public data, for scripts/gpu_check."""

import argparse
import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from bundle_format import (
    CHECKOUT,
    EXAMPLES_VARIABLE,
    SOURCE_VARIABLE,
    TESTS,
    WORKER,
    BundleError,
    Manifest,
    write_archive,
)
from shared_libraries import STAY_BEHIND, needs, resolve

EXAMPLES = (
    "factorize",
    "gcn",
    "heat_equation",
    "inverse_diffusion",
    "nonlinear_inverse",
    "recommender",
    "sparse_linear",
    "topology",
)
COMPLEX_EXAMPLE = "waveform_inversion"  # a build without complex numbers lacks it
# The benchmark's suite, and one more for the tests.
MATRICES = (
    "20ng af23560 bcsstk16 blogcatalog cage11 dlmc-transformer-95 kos musae-github usroads-48 "
    "movietweetings-100k"
)
DATA = (
    *(f"matrices/{name}.mtx.gz" for name in MATRICES.split()),
    *("matrices/kos.vocab.txt", "cora", "mm-forms", "systems", "optimizers.tsv"),
)
NOTICES = ("README.md", "licenses")


def say(text: str) -> None:
    print(f"spadix: {text}", file=sys.stderr)


def files_under(path: Path) -> list[Path]:
    return [file for file in (path, *path.rglob("*")) if file.is_file()]


def find_data(folder: Path) -> dict[str, Path]:
    """A bundle may have no data. With a part of it, tests would fail for want of the rest."""
    if not folder.exists() and "SPADIX_DATA_DIR" not in os.environ:
        say("no public data, so the bundle has only generated matrices: set SPADIX_DATA_DIR")
        return {}
    if missing := [name for name in DATA if not (folder / name).exists()]:
        raise BundleError(f"the public data in {folder} lacks {', '.join(missing)}")
    files = [file for name in (*DATA, *NOTICES) for file in files_under(folder / name)]
    return {f"data/{file.relative_to(folder)}": file for file in files}


def find_programs(build: Path) -> dict[str, Path]:
    programs = {TESTS: build / "unit_tests/unit_tests", WORKER: build / "perf_tests/compare_worker"}
    programs |= {f"examples/{name}": build / "examples" / name for name in EXAMPLES}
    if (example := build / "examples" / COMPLEX_EXAMPLE).is_file():
        programs[f"examples/{COMPLEX_EXAMPLE}"] = example
    if missing := [str(path) for path in programs.values() if not path.is_file()]:
        raise BundleError(f"not built: {', '.join(missing)}")
    tests = programs[TESTS].read_bytes()
    for variable in (SOURCE_VARIABLE, EXAMPLES_VARIABLE):
        if variable.encode() not in tests:
            raise BundleError(
                f"{programs[TESTS]} does not read the variable {variable}, "
                "so it would look for this machine's files on another"
            )
    return programs


def find_libraries(programs: dict[str, Path]) -> dict[str, Path]:
    libraries = {}
    environment = dict(os.environ)
    for program in programs.values():
        resolve(program, environment)
        for name, path in needs(program, environment).items():
            if STAY_BEHIND.match(name):
                continue
            if path is None:
                raise BundleError(f"{program} needs {name}: add its folder to LD_LIBRARY_PATH")
            libraries[f"lib/{name}"] = path
    return libraries


def architecture_of(build: Path) -> str:
    """From the flags that Kokkos gives the library."""
    for name in ("build.ninja", "src/CMakeFiles/spadix.dir/flags.make"):
        if (build / name).is_file():
            flags = (build / name).read_text(errors="replace")
            if re.search(r"-m(arch|cpu)=native", flags):
                say(f"{build} is tuned for this processor, and may not run on another")
            found = re.search(r"arch=(sm_\d+)", flags)
            return found[1] if found else "host"
    raise BundleError(f"{build} is not a CMake build of spadix, by Ninja or Make")


def commit() -> str:
    command = ["git", "-C", str(CHECKOUT), "describe", "--always", "--dirty"]
    found = shutil.which("git") and subprocess.run(command, capture_output=True, check=False).stdout
    return os.fsdecode(found or "unknown").strip()


def pack(
    options: argparse.Namespace, manifest: Manifest, data: dict[str, Path], folder: Path
) -> None:
    programs = find_programs(options.build)
    files = programs | find_libraries(programs) | data
    digest = hashlib.sha256()
    for name, source in files.items():
        copy = folder / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)
        if name in programs:
            copy.chmod(0o755)
            if copy.read_bytes().startswith(b"\x7fELF"):
                subprocess.run(["strip", copy], check=True)
        digest.update(copy.read_bytes())
    manifest.identity = digest.hexdigest()[:16]

    say(f"packing {len(files)} files")
    options.bundle.parent.mkdir(parents=True, exist_ok=True)
    draft = options.bundle.with_name(options.bundle.name + ".draft")
    try:
        write_archive(folder, manifest, draft)
        size = draft.stat().st_size / 2**20
        if size > options.size:
            data_size = sum(path.stat().st_size for path in data.values()) / 2**20
            raise BundleError(
                f"the bundle would take {size:.1f} MiB, {data_size:.1f} of them data, and the limit "
                f"is {options.size}: raise --size, or pack an optimized build"
            )
        draft.replace(options.bundle)
    finally:
        draft.unlink(missing_ok=True)
    say(f"wrote {options.bundle} ({size:.1f} MiB, for {manifest.architecture})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bundle", type=Path, required=True)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--size", type=int, required=True)
    parser.add_argument("--arch", default="")
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--check", action="store_true", help="only the data and the architecture")
    options = parser.parse_args()
    try:
        data = find_data(options.data)
        manifest = Manifest(architecture_of(options.build), commit(), "")
        manifest.check_architecture(options.arch)
        if not options.check:
            with tempfile.TemporaryDirectory() as folder:
                pack(options, manifest, data, Path(folder))
    except (BundleError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"spadix: {error}")


if __name__ == "__main__":
    main()
