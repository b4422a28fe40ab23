"""The Matrix Market files that are read."""

import gzip
import random
import shutil
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Literal

from cases import READS, BenchmarkError, Case


def generate(field: str, entries: int, file: IO[bytes] | gzip.GzipFile) -> None:
    """Ten entries in each row, in order, with values of 17 digits unless it is a pattern."""
    rows, draw = entries // 10, random.Random(0).random
    file.write(f"%%MatrixMarket matrix coordinate {field} general\n".encode())
    file.write(b"%d %d %d\n" % (rows, rows, 10 * rows))
    band = rows // 10
    for row in range(1, rows + 1):
        places = (b"%d %d" % (row, band * k + int(band * draw()) + 1) for k in range(10))
        if field == "real":
            places = (b"%s %.16e" % (place, 2 * draw() - 1) for place in places)
        file.write(b"\n".join(places) + b"\n")


def opened(path: str, mode: Literal["rb", "wb"]) -> IO[bytes] | gzip.GzipFile:
    return gzip.open(path, mode, 6) if path.endswith(".gz") else open(path, mode)


@contextmanager
def source_of(case: Case) -> Iterator[str]:
    """What the workers take as the case's source. A file to be read is written anew, and is
    compressed for `read_gzip` alone."""
    if case.work not in READS:
        yield case.source
        return
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "matrix.mtx.gz" if case.work == "read_gzip" else "matrix.mtx")
        field, _, entries = case.source.partition(":")
        try:
            with opened(str(path), "wb") as file:
                if field in ("real", "pattern"):
                    generate(field, int(entries), file)
                else:
                    with opened(case.source, "rb") as given:
                        shutil.copyfileobj(given, file)
        except (OSError, EOFError, zlib.error) as error:
            raise BenchmarkError(f"cannot copy it to {folder}: {error}") from error
        yield str(path)
