"""Runs one case on every route of every library, in turns."""

import json
import random
import statistics
import tempfile
from dataclasses import asdict, dataclass, field
from typing import Any

from cases import BenchmarkError, Case
from workers import Worker

Record = dict[str, Any]

# The largest difference from spadix's result, relative to that result's largest element.
TOLERANCE = {"float": 1e-3, "double": 1e-10}


@dataclass
class Route:
    worker: Worker
    index: int
    name: str
    first: float
    error: float
    bytes: int | None = None
    samples: list[float] = field(default_factory=list)

    @property
    def library(self) -> str:
        return self.name.partition("/")[0]

    def sample(self, seconds: float) -> None:
        # A call that takes long is not changed by what the last route left in the caches.
        if (self.samples[-1] if self.samples else self.first / 10) < 5 * seconds:
            self.worker.ask("time", self.index, seconds / 2)
        self.samples.append(self.worker.ask("time", self.index, seconds))

    def record(self) -> Record:
        median = statistics.median(self.samples)
        return {
            "route": self.name,
            "seconds": median,
            "setup_seconds": max(self.first - median, 0),
            "peak_bytes": self.bytes if self.library == "spadix" else None,
            "error": None if self.library in ("spadix", "forward") else self.error,
            "samples": self.samples,
        }


def prepare(worker: Worker, names: list[str], case: Case) -> list[Route]:
    routes = []
    for index, name in enumerate(names):
        reply = worker.ask("prepare", index)
        if reply is None:
            continue
        if not reply["error"] <= TOLERANCE[case.scalar]:
            raise BenchmarkError(f"{case}: {name} differs from spadix by {reply['error']:.2g}")
        routes.append(Route(worker, index, name, **reply))
    return routes


def measure(
    case: Case, native: Worker, pytorch: Worker | None, rounds: int, seconds: float
) -> Record:
    facts = native.ask("case", case.work, case.scalar, case.layout, case.width, case.source)
    names = facts.pop("routes")
    routes = prepare(native, names if case.with_peers else names[:1], case)
    record = {**asdict(case), "source": case.matrix, **facts}
    if pytorch and case.with_peers:
        with tempfile.TemporaryDirectory() as folder:
            native.ask("export", folder)
            names = pytorch.ask("case", json.dumps({**record, "folder": folder}))
            routes += prepare(pytorch, names, case)

    shuffler = random.Random(0)
    contenders = routes
    for done in range(1, rounds + 1):
        for route in shuffler.sample(contenders, len(contenders)):
            route.sample(seconds)
        if done == 2:  # a route far behind its own library's best cannot be the one that counts
            contenders = [
                route
                for route in routes
                if min(route.samples)
                <= 2 * min(max(r.samples) for r in routes if r.library == route.library)
            ]
    return {**record, "routes": [route.record() for route in routes]}
