"""Runs SciPy's jobs for compare. workers.py lists the commands."""

import gzip
import io
import json
import os
import time
import warnings
from collections.abc import Callable
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from cases import BATCHES, IMPLICIT
from implicit_routes import ImplicitSession
from numpy.typing import NDArray
from scipy import sparse
from scipy.io import _fast_matrix_market, mmread
from serving import serve
from solver_worker import PRESENT

Routes = dict[str, Callable[[], Any]]


class Session:
    def __init__(self, case: dict[str, Any]) -> None:
        self.case = case
        self.routes: Routes = getattr(self, self.case["work"])()
        self.names = list(self.routes)
        self.calls: dict[int, Callable[[], object]] = {}

    def flat(self, name: str, kind: str = "") -> NDArray[Any]:
        scalar = "f8" if self.case["scalar"] == "double" else "f4"
        return np.fromfile(Path(self.case["folder"], name), kind or scalar)

    def matrix(self) -> Any:
        offsets, columns = self.flat("A.offsets", "i8").astype("i4"), self.flat("A.columns", "i4")
        shape = self.case["rows"], self.case["cols"]
        return sparse.csr_array((self.flat("values"), columns, offsets), shape=shape)

    def sparse_product(self) -> Routes:
        """Its rows are not sorted, and sorting them is not timed."""
        a = self.matrix()
        b = a if a.shape[0] == a.shape[1] else a.T.tocsr()
        return {"scipy/csr": lambda: a @ b}

    def sparse_rows(self) -> Routes:
        a, batches = self.matrix(), cycle(self.flat("ids").astype("i4").reshape(BATCHES, -1))
        return {"scipy/index": lambda: a[next(batches)]}

    def read_coo(self) -> Routes:
        return {"scipy/mmread": lambda: mmread(self.case["path"])}

    def read_csr(self) -> Routes:
        read = self.read_coo()["scipy/mmread"]
        return {"scipy/mmread": lambda: read().tocsr()}

    def read_gzip(self) -> Routes:
        def unpacked() -> Any:
            text = gzip.decompress(Path(self.case["path"]).read_bytes())
            return mmread(io.BytesIO(text))

        return {**self.read_coo(), "scipy/unpacked_first": unpacked}

    def prepare(self, index: int) -> dict[str, float]:
        call = self.calls[index] = self.routes[self.names[index]]
        start = time.perf_counter()
        a = call()
        first = time.perf_counter() - start
        if a.format == "csr":
            a.sort_indices()
        rows, columns = (a.indptr, a.indices) if a.format == "csr" else (a.row, a.col)
        errors = []
        for name, found in (("out.rows", rows), ("out.columns", columns), ("out", a.data)):
            expected = self.flat(name)
            if found.shape != expected.shape:
                return {"first": first, "error": 1}
            gap = np.abs(found - expected).max(initial=0)
            errors.append(gap and gap / max(np.abs(expected).max(), gap))
        return {"first": first, "error": float(np.max(errors))}


def open_case(request: str) -> Session | ImplicitSession:
    case = json.loads(request)
    return ImplicitSession(case) if case["work"] in IMPLICIT else Session(case)


if __name__ == "__main__":
    # An OpenMP runtime under NumPy binds this thread to one core, which the reader's would share.
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, os.sched_getaffinity(os.getppid()))
    _fast_matrix_market.PARALLELISM = int(os.environ["OMP_NUM_THREADS"])  # type: ignore[misc]
    warnings.filterwarnings("ignore", "The default value for `spmatrix`")  # 1.12 lacks the option
    warnings.filterwarnings("ignore", "Sparse")
    serve(PRESENT, open_case)
