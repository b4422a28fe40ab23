"""Runs one case on every route of every library, in turns."""

import json
import random
import statistics
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any

from cases import (
    IMPLICIT,
    ITERATED,
    READS,
    SCIPY_WORKS,
    SOLVE_TOLERANCE,
    SOLVES,
    STIFFNESS,
    BenchmarkError,
    Case,
)
from files import source_of
from workers import Worker, WorkerError

Record = dict[str, Any]

# The largest difference from spadix's result, relative to that result's largest element.
TOLERANCE = {"float": 1e-3, "double": 1e-10, "complex": 1e-3}
GRADIENT_TOLERANCE = 1e-5  # of a solve's gradient, and of whatever else an iteration finds
# If a route keeps nothing, and its first call takes this many seconds, it has so few samples, and
# that call is one.
FEW_SAMPLES = {0.25: 3, 3: 1}


class RouteError(BenchmarkError):
    """A route failed, and its worker's operands went with it."""

    def __init__(self, route: str, cause: WorkerError) -> None:
        super().__init__(f"{route}: {cause}")
        self.route = route


@contextmanager
def blaming(route: str) -> Iterator[None]:
    try:
        yield
    except WorkerError as error:
        raise RouteError(route, error) from error


@contextmanager
def exported(native: Worker) -> Iterator[str]:
    """A folder with the case's operands."""
    with tempfile.TemporaryDirectory() as folder:
        native.ask("export", folder)
        yield folder


def library_of(route: str) -> str:
    return route.partition("/")[0]


@dataclass
class Route:
    worker: Worker
    index: int
    name: str
    first: float
    error: float
    bytes: int | None = None
    samples: list[float] = field(default_factory=list)
    keeps_nothing: bool = False
    # Of a solve.
    residual: float | None = None
    rounding: float = 0  # the size of the residual that rounding x alone may leave
    iterations: int | None = None
    method: str = ""

    @property
    def library(self) -> str:
        return library_of(self.name)

    def fault(self) -> str | None:
        """What is wrong with a solve's answer."""
        assert self.residual is not None
        if not self.residual <= min(SOLVE_TOLERANCE + 4 * self.rounding, SOLVE_TOLERANCE**0.5):
            return f"{self.name} leaves a relative residual of {self.residual:.2g}"
        if not self.error <= GRADIENT_TOLERANCE:
            return f"{self.name} has a gradient that is off by {self.error:.2g}"
        return None

    def sample(self, seconds: float) -> None:
        likely = self.first / 10  # without the set-up
        if self.keeps_nothing:
            likely = self.first
            if limits := [count for slow, count in FEW_SAMPLES.items() if self.first >= slow]:
                self.samples = self.samples or [self.first]
                if len(self.samples) >= min(limits):
                    return
        # A call that takes long is not changed by what the last route left in the caches.
        if (self.samples[-1] if self.samples else likely) < 5 * seconds:
            self.worker.ask("time", self.index, seconds / 2)
        self.samples.append(self.worker.ask("time", self.index, seconds))

    def record(self) -> Record:
        median = statistics.median(self.samples)
        record = {
            "route": self.name,
            "seconds": median,
            "setup_seconds": max(self.first - median, 0),
            "peak_bytes": self.bytes if self.library == "spadix" else None,
            "error": None if self.library in ("spadix", "forward") else self.error,
            "samples": self.samples,
        }
        if self.residual is None:
            return record
        solve = {"residual": self.residual, "iterations": self.iterations, "method": self.method}
        return record | solve | {"setup_seconds": None, "error": self.error}


@dataclass
class Bench:
    native: Worker
    pytorch: Worker | None
    rounds: int
    seconds: float
    report: Callable[[str], None]  # is told of each failure that a case outlives
    # Each costs a new worker, so a variant that breaks one is not tried on that kernel again.
    broken: set[tuple[str, str, str]] = field(default_factory=set)
    solvers: list[Worker] = field(default_factory=list)  # the peers of the solves
    scipy: Worker | None = None

    def peers_of(self, case: Case) -> list[Worker]:
        """Those in other processes, for any work but a solve."""
        in_pytorch = case.work not in (*READS, *STIFFNESS, *IMPLICIT)
        takers = (self.pytorch, in_pytorch), (self.scipy, case.work in SCIPY_WORKS)
        return [worker for worker, takes in takers if worker and takes and case.with_peers]


def prepare(worker: Worker, names: dict[int, str], case: Case, bench: Bench) -> list[Route]:
    routes = []
    tolerance = GRADIENT_TOLERANCE if case.work in ITERATED else TOLERANCE[case.scalar]
    for index, name in names.items():
        with blaming(name):
            reply = worker.ask("prepare", index)
        if reply is None:
            continue
        if reply["error"] <= tolerance:
            routes.append(Route(worker, index, name, **reply))
            continue
        message = f"{name} differs from spadix by {reply['error']:.2g}"
        if library_of(name) != "variant":  # then it is not known who is right
            raise BenchmarkError(message)
        bench.report(f"{case}: {message}")
    return routes


def prepare_solves(
    worker: Worker, names: dict[int, str], case: Case, bench: Bench, folder: str = ""
) -> tuple[list[Route], list[str]]:
    """The routes with a right answer, and the names of those that decline. A peer leaves its answer
    in `folder`."""
    routes, declined = [], []
    for index, name in names.items():
        with blaming(name):
            reply = worker.ask("prepare", index)
        if reply is None:
            declined.append(name)
            continue
        if folder:
            reply |= bench.native.ask("check", folder)
        route = Route(worker, index, name, keeps_nothing=True, **reply)
        if not (fault := route.fault()):
            routes.append(route)
        elif folder:
            bench.report(f"{case}: {fault}")
        else:
            raise BenchmarkError(fault)
    return routes, declined


def measure(case: Case, bench: Bench) -> Record:
    """A route that fails is reported, and the case starts again without it. A case that is too
    large for its work has no routes."""
    failed: set[str] = set()
    while True:
        try:
            with source_of(case) as source:
                return measure_without(failed, case, source, bench)
        except RouteError as error:
            if library_of(error.route) == "spadix":
                raise
            failed.add(error.route)
            if library_of(error.route) == "variant":
                bench.broken.add((case.work, case.layout, error.route))
            bench.report(f"{case}: {error}")


def measure_without(failed: set[str], case: Case, source: str, bench: Bench) -> Record:
    def wanted(names: list[str]) -> dict[int, str]:
        return {
            index: name
            for index, name in enumerate(names)
            if name not in failed
            and (case.work, case.layout, name) not in bench.broken
            and (case.with_peers or index == 0 or case.work in SOLVES)
            and (case.compiles or library_of(name) != "torch_compile")
            and (case.group == "sweep" or library_of(name) != "variant")
        }

    native = bench.native
    facts = native.ask("case", case.work, case.scalar, case.layout, case.width, source)
    own = wanted(facts.pop("routes"))
    record = {**asdict(case), "source": case.matrix, **facts}
    if case.work in SOLVES:
        routes, record["left_out"] = prepare_solves(native, own, case, bench)
        for peer in bench.solvers if case.with_peers else ():
            with exported(native) as folder:
                names = peer.ask("case", case.work, case.source, folder)
                more, declined = prepare_solves(peer, wanted(names), case, bench, folder)
            routes += more
            record["left_out"] += declined
    else:
        routes = prepare(native, own, case, bench)
        if routes and (peers := bench.peers_of(case)):
            with exported(native) as folder:
                request = json.dumps({**record, "folder": folder, "path": source})
                for peer in peers:
                    routes += prepare(peer, wanted(peer.ask("case", request)), case, bench)

    shuffler = random.Random(0)
    contenders = routes
    for done in range(1, bench.rounds + 1):
        for route in shuffler.sample(contenders, len(contenders)):
            with blaming(route.name):
                route.sample(bench.seconds)
        if done == 2:  # a route far behind its own library's best cannot be the one that counts
            contenders = [
                route
                for route in routes
                if min(route.samples)
                <= 2 * min(max(r.samples) for r in routes if r.library == route.library)
            ]
    return {**record, "routes": [route.record() for route in routes]}
