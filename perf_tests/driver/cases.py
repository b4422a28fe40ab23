"""What is measured: the inputs that the arguments name, and the sets of cases over them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

SUITE = (
    "bcsstk16",
    "af23560",
    "cage11",
    "usroads-48",
    "blogcatalog",
    "musae-github",
    "kos",
    "20ng",
    "dlmc-transformer-95",
)
# A mesh, a graph with hubs, and a tall pruned layer.
SWEPT = ("cage11", "blogcatalog", "dlmc-transformer-95")
GENERATORS = ("stencil", "power_law")
KERNELS = ("spmm", "transposed", "sddmm")
SOLVES = ("solve", "solve_jacobi", "solve_coefficient", "solve_plain")
FORMULAS = ("formula", "logistic", "gaussian", "stored_chain")
READS = ("read_coo", "read_csr", "read_gzip")
STIFFNESS = ("stiffness", "stiffness_gradient")
COMPLEX_KERNELS = ("spmm", "conjugate_transposed")
JACOBIANS = ("jacobian", "jacobian_flux")
ITERATED = ("bratu", "modes", "lstsq")
IMPLICIT = (*JACOBIANS, *ITERATED, "logdet")
SCIPY_WORKS = ("sparse_product", "sparse_rows", *READS, *IMPLICIT)
BRATU_RATE, MODES = 5.0, 6  # as in worker/implicit_jobs.cpp
BATCHES = 32  # as in worker/batch_jobs.cpp
SOLVE_TOLERANCE = 1e-8  # as in worker/systems.hpp
DIFFUSION = {"smooth_2d": 2, "smooth_3d": 3, "inclusions_2d": 2, "inclusions_3d": 3}


class BenchmarkError(Exception):
    """A failure whose message is all that the user needs."""


@dataclass(frozen=True)
class Case:
    group: str
    work: str
    source: str
    width: int = 1
    scalar: str = "float"
    layout: str = "right"
    threads: int = 0  # 0 leaves it to the environment
    with_peers: bool = True
    compiles: bool = True  # whether torch.compile is among them

    @property
    def matrix(self) -> str:
        return Path(self.source).name.removesuffix(".gz").removesuffix(".mtx")

    def __str__(self) -> str:
        return f"{self.work} {self.matrix} {self.width} {self.scalar} {self.layout}"


@dataclass
class Inputs:
    matrices: list[str]
    graphs: list[str]
    threads: int = 1
    large: int = 20_000_000  # the entries of a large generated matrix
    unknowns: int = 1_000_000  # of the largest systems


def is_graph(folder: Path) -> bool:
    return any(folder.glob("adjacency.mtx*")) and any(folder.glob("features.mtx*"))


def find_inputs(paths: list[Path]) -> Inputs:
    inputs = Inputs([], [])
    for path in (p.absolute() for p in paths):
        if "\n" in str(path):
            raise BenchmarkError(f"{str(path)!r}: a path may not hold a line break")
        if path.is_file():
            inputs.matrices.append(str(path))
        elif not path.is_dir():
            raise BenchmarkError(f"{path}: no such file or folder")
        elif is_graph(path):
            inputs.graphs.append(str(path))
        else:
            folder = path / "matrices" if (path / "matrices").is_dir() else path
            files = [folder / f"{name}.mtx.gz" for name in SUITE]
            if not all(file.is_file() for file in files):
                files = sorted([*folder.glob("*.mtx"), *folder.glob("*.mtx.gz")])
            if not files:
                raise BenchmarkError(f"{path}: it holds no .mtx or .mtx.gz file")
            inputs.matrices += map(str, files)
            if is_graph(cora := folder.resolve().parent / "cora"):
                inputs.graphs.append(str(cora))
    inputs.matrices = list(dict.fromkeys(inputs.matrices))
    inputs.graphs = list(dict.fromkeys(inputs.graphs))
    if not inputs.matrices and not inputs.graphs:
        inputs.matrices = [f"{name}:1000000" for name in GENERATORS]
    return inputs


def products(group: str, source: str, widths: tuple[int, ...]) -> Iterator[Case]:
    yield Case(group, "spmv", source, scalar="double")
    for work in (*KERNELS, "gradient"):
        yield from (Case(group, work, source, width) for width in widths)


def main_set(inputs: Inputs) -> Iterator[Case]:
    for source in inputs.matrices:
        yield from products("main", source, (16, 64, 128))


def models(inputs: Inputs) -> Iterator[Case]:
    yield Case("models", "job_d", "counts:180000", 100)
    yield from (Case("models", "gcn", folder, 16) for folder in inputs.graphs)
    yield Case("models", "overhead", "tiny")


def steps(shrink: int = 1) -> Iterator[Case]:
    """The jobs that need no input. The width of a job on minibatches is the size of a batch."""

    def job(work: str, kind: str, size: int, width: int = 1, scalar: str = "float") -> Case:
        return Case("jobs", work, f"{kind}:{size // shrink}", width, scalar)

    yield job("formula", "random", 8_000_000, scalar="double")
    yield from (job(work, "random", 32_768, 256) for work in ("logistic", "gaussian"))
    yield job("stored_chain", "power_law", 8_000_000)
    yield from (job(work, "random", 16_384, 1024) for work in ("gelu", "gelu_tanh"))
    yield job("layer_norm", "random", 8192, 256)
    yield from (job("graph_sage", "random", 200_000, max(n // shrink, 4)) for n in (256, 1024))
    for work in ("ranking", "one_lookup", "two_lookups"):
        yield job(work, "random", 100_000, 8192 // shrink)
    yield job("sparse_rows", "power_law", 2_000_000, 2048 // shrink)


def graph_steps(inputs: Inputs) -> Iterator[Case]:
    yield from (Case("jobs", "attention", folder, 8) for folder in inputs.graphs)


def sparse_products(sources: list[str]) -> Iterator[Case]:
    yield from (Case("jobs", "sparse_product", source, scalar="double") for source in sources)


def jobs(inputs: Inputs) -> Iterator[Case]:
    yield from steps()
    yield from graph_steps(inputs)
    generated = "stencil:1000000", "power_law:100000", "counts:60000"
    yield from sparse_products([*inputs.matrices, *generated])
    files = [source for source in inputs.matrices if Path(source).is_absolute()]
    for source in (*files, "real:1000000", "pattern:1000000"):
        yield from (Case("jobs", work, source, scalar="double") for work in READS[:2])
    yield Case("jobs", "read_gzip", "real:300000", scalar="double")


def swept(inputs: Inputs) -> list[str]:
    chosen = [source for source in inputs.matrices if Case("", "", source).matrix in SWEPT]
    return chosen if len(chosen) == len(SWEPT) else inputs.matrices[: len(SWEPT)]


def batches(inputs: Inputs) -> Iterator[Case]:
    """The width of `heads` is their count."""
    yield from (Case("jobs", "heads", folder, 8) for folder in inputs.graphs)
    for work in STIFFNESS:
        yield Case("jobs", work, f"tetrahedra:{inputs.unknowns}", scalar="double")
    for source in swept(inputs):
        yield from (Case("jobs", "value_sets", source, width) for width in (1, 16))


def complex_products(sources: list[str], widths: tuple[int, ...]) -> Iterator[Case]:
    for source in sources:
        for work in COMPLEX_KERNELS:
            yield from (Case("complex", work, source, width, "complex") for width in widths)


def complex_set(inputs: Inputs) -> Iterator[Case]:
    yield from complex_products(inputs.matrices, (4, 16, 64))


def variants(inputs: Inputs) -> Iterator[Case]:
    for source in inputs.matrices:
        for work in KERNELS:
            yield Case("double", work, source, 64, scalar="double")
            yield Case("LayoutLeft", work, source, 64, layout="left")
            yield from (Case("odd widths", work, source, width) for width in (7, 100))


def large(inputs: Inputs) -> Iterator[Case]:
    for name in GENERATORS:
        yield from products("large", f"{name}:{inputs.large}", (16, 64))


def threads(inputs: Inputs) -> Iterator[Case]:
    counts = {inputs.threads, *(2**k for k in range(inputs.threads.bit_length()))}
    for count in sorted(counts):
        for source in inputs.matrices:
            yield Case("threads", "spmm", source, 64, threads=count)


def growth(_: Inputs) -> Iterator[Case]:
    for name in GENERATORS:
        for entries in (6_000_000, 60_000_000):
            for work in (*KERNELS, "gradient"):
                yield Case("growth", work, f"{name}:{entries}", 64, with_peers=False)


def system(work: str, name: str, unknowns: float, with_peers: bool = False) -> Case:
    # Elasticity has three unknowns a node.
    side = unknowns ** (1 / DIFFUSION[name]) if name in DIFFUSION else (unknowns / 3) ** (1 / 3)
    return Case("solves", work, f"{name}:{round(side)}", scalar="double", with_peers=with_peers)


def solves(inputs: Inputs) -> Iterator[Case]:
    most = inputs.unknowns
    for name in DIFFUSION:
        yield from (system("solve", name, most / part) for part in (100, 10))
        yield system("solve", name, most, with_peers=True)
        yield system("solve_coefficient", name, most)
    yield system("solve", "elasticity", 0.3 * most)
    for part in (100, 30, 10, 1):
        yield system("solve_plain", "smooth_2d", most / part, with_peers=True)


def implicit(inputs: Inputs) -> Iterator[Case]:
    def job(work: str, name: str, size: float) -> Case:
        return Case("jobs", work, f"{name}:{round(size)}", scalar="double")

    side = inputs.unknowns**0.5
    yield from (job(work, "uniform_2d", side) for work in JACOBIANS)
    yield from (job(work, "uniform_2d", side / 2) for work in ("bratu", "modes", "logdet"))
    yield job("modes", "smooth_2d", side / 2)
    yield job("lstsq", "random", inputs.unknowns)
    yield job("lstsq", "smoothing", side / 3**0.5)


def gpu(inputs: Inputs) -> Iterator[Case]:
    """In the order of their worth, because a time limit cuts the last."""

    def is_headline(case: Case) -> bool:
        return case.work == "spmv" or (case.work in KERNELS and case.width == 64)

    yield from filter(is_headline, main_set(inputs))
    yield from filter(is_headline, large(inputs))
    yield from models(inputs)
    yield from (system("solve", name, inputs.unknowns) for name in DIFFUSION)
    yield from (
        system("solve_jacobi", name, inputs.unknowns) for name in ("smooth_2d", "smooth_3d")
    )
    yield from steps()
    yield from graph_steps(inputs)
    yield from sparse_products(["stencil:1000000"])
    yield from batches(inputs)
    yield from (case for case in implicit(inputs) if case.work != "logdet")
    yield from complex_products(swept(inputs), (16, 64))
    yield from (case for case in variants(inputs) if case.layout == "left")
    yield from (case for case in main_set(inputs) if not is_headline(case))
    for case in large(inputs):
        if not is_headline(case):
            yield case
        elif case.work in KERNELS:
            yield replace(case, group="LayoutLeft", layout="left")


def sweep(inputs: Inputs) -> Iterator[Case]:
    """Every kernel on every matrix comes before the second width of any."""
    sources = [*swept(inputs), *(f"{name}:{inputs.large // 2}" for name in GENERATORS)]
    for width, layout in ((64, "right"), (16, "right"), (64, "left"), (128, "right")):
        for source in sources:
            if (width, layout) == (64, "right"):
                yield Case("sweep", "spmv", source, scalar="double")
            yield from (Case("sweep", work, source, width, layout=layout) for work in KERNELS)


def smoke(inputs: Inputs) -> Iterator[Case]:
    yield from products("main", "power_law:3000", (5,))
    for work in KERNELS:
        case = Case("double", work, "stencil:1000", 3, scalar="double")
        yield from (case, replace(case, group="LayoutLeft", scalar="float", layout="left"))
    yield from (replace(c, source="counts:500") if c.work == "job_d" else c for c in models(inputs))
    for case in (*steps(1000), *graph_steps(inputs)):  # compiling takes seconds at any size
        yield replace(case, compiles=case.work == "formula")
    yield from sparse_products(["stencil:1000", "counts:500"])
    small = Inputs(["counts:500"], inputs.graphs, unknowns=200)
    yield from (replace(case, compiles=False) for case in batches(small))
    yield from complex_products(small.matrices, (3,))
    for case in implicit(Inputs([], [], unknowns=1600)):
        # On a small uniform grid, SciPy can stop before it has found both of an equal pair.
        if case.work != "modes" or "smooth" in case.source:
            yield case
    for work, field in zip(READS, ("real", "pattern", "real"), strict=True):
        yield Case("jobs", work, f"{field}:1000", scalar="double")
    yield Case("sweep", "sddmm", "stencil:1000", 8)
    yield Case("threads", "spmm", "stencil:1000", 8, threads=1)
    yield from (Case("growth", "spmm", f"stencil:{n}", with_peers=False) for n in (100, 1000))
    yield system("solve", "inclusions_2d", 900, with_peers=True)
    yield system("solve", "elasticity", 100)
    yield system("solve_jacobi", "smooth_3d", 100)
    yield system("solve_coefficient", "inclusions_3d", 200)
    yield system("solve_plain", "smooth_2d", 200, with_peers=True)


SETS: dict[str, Callable[[Inputs], Iterator[Case]]] = {
    "main": main_set,
    "models": models,
    "variants": variants,
    "large": large,
    "threads": threads,
    "growth": growth,
    "jobs": jobs,
    "batches": batches,
    "complex": complex_set,
    "solves": solves,
    "implicit": implicit,
    "gpu": gpu,
    "sweep": sweep,
    "smoke": smoke,
}
DEFAULT_SETS = [
    "main",
    "models",
    "variants",
    "large",
    "threads",
    "growth",
    "jobs",
    "batches",
    "complex",
]
