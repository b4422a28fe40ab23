"""The bundle: one .tar.xz with manifest.json, bin/, examples/, lib/ and data/."""

import json
import lzma
import shutil
import tarfile
from dataclasses import asdict, dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[3]
TESTS = "bin/unit_tests"
WORKER = "bin/compare_worker"
MANIFEST = "manifest.json"
# The variables of the environment that replace the paths compiled into the tests.
SOURCE_VARIABLE = "SPADIX_SOURCE_DIR"
EXAMPLES_VARIABLE = "SPADIX_EXAMPLES"


class BundleError(Exception):
    """A failure whose message is all that the user needs."""


@dataclass
class Manifest:
    architecture: str  # sm_NN, or host
    commit: str
    identity: str  # a digest of the programs

    def check_architecture(self, wanted: str) -> None:
        """An empty `wanted` stands for any GPU."""
        if self.architecture != wanted and (wanted or self.architecture == "host"):
            hint = "--host" if self.architecture == "host" else f"--arch {self.architecture}"
            raise BundleError(
                f"the programs are for {self.architecture}, not for {wanted or 'a GPU'}: "
                f"pass {hint}, or build them with another Kokkos"
            )


def write_archive(folder: Path, manifest: Manifest, target: Path) -> None:
    (folder / MANIFEST).write_text(json.dumps(asdict(manifest)))
    # Each program holds the library. A dictionary that reaches the program before stores it once.
    filters = [{"id": lzma.FILTER_LZMA2, "preset": 4, "dict_size": 96 << 20}]
    with (
        lzma.open(target, "wb", filters=filters) as stream,
        tarfile.open(fileobj=stream, mode="w|") as archive,
    ):
        files = [path for path in folder.rglob("*") if path.is_file()]
        for path in sorted(files, key=lambda path: (folder / "data" in path.parents, path)):
            archive.add(path, str(path.relative_to(folder)))


def read_archive(bundle: Path, folder: Path) -> Manifest:
    if not bundle.is_file():
        raise BundleError(f"{bundle} is missing: make it with scripts/gpu_check bundle")
    try:
        with tarfile.open(bundle, "r:xz") as archive:
            for member in archive:
                path = (folder / member.name).resolve()
                source = archive.extractfile(member) if member.isfile() else None
                if source is None or folder.resolve() not in path.parents:
                    raise ValueError(f"it holds {member.name!r}")
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("wb") as target:
                    shutil.copyfileobj(source, target, 1 << 20)
                path.chmod(0o755 if member.mode & 0o100 else 0o644)
        return Manifest(**json.loads((folder / MANIFEST).read_text()))
    except (
        tarfile.TarError,
        lzma.LZMAError,
        EOFError,
        FileNotFoundError,
        TypeError,
        ValueError,
    ) as error:
        raise BundleError(f"{bundle} is damaged ({error}): make or copy it again") from error
