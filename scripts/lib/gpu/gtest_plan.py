"""Which tests each step runs, and how."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

KERNELS = ("Tunings/*", "LongLines/*", "Scan.*", "Spmm.*", "Sddmm.*", "Fusion.*")
ON_A_STREAM = ("Spmm*", "Sddmm*", "RoundTrips*", "Instances*")
SOLVERS = ("SolveTriangular.*", "KrylovPanels.*", "IncompleteLu.*", "Multigrid.*")
OTHER_KERNELS = (
    *("Sort.*", "Search.*", "Convert.*", "SparseProduct.*", "Stored.*", "Sums.*", "Indexing.*"),
    *("Optimizers.*", "RoundTrips.*", "Dirichlet.*", "Lookups.*", "RowSoftmax.*", *SOLVERS),
    *("BatchedProducts.*", "BatchedGemm.*", "Determinants.*", "FusedMembers.*", "ComplexKernels.*"),
    *("Dependence.*", "Jacobian.*", "Newton.*", "EigenSolver.*", "Lstsq.*", "LbfgsBounds.*"),
)
TOOLS = ("memcheck", "racecheck", "synccheck")


@dataclass(frozen=True)
class Group:
    name: str
    patterns: tuple[str, ...]  # each must match a test
    without: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    tool: str = ""  # of compute-sanitizer
    threads: int = 2  # the processes share the cores

    def select(self, pattern: str, tests: list[str]) -> list[str]:
        """The suite in a pattern may be a typed one, as Spmm/0, or have a prefix, as Forms/Spmm."""
        forms = [pattern]
        if pattern.endswith(".*"):
            forms += [pattern[:-2] + "/*", "*/" + pattern]
        return [
            test
            for test in tests
            if any(fnmatchcase(test, form) for form in forms)
            and not any(fnmatchcase(test, other) for other in self.without)
        ]


# The groups of a stage take turns, and a stage starts before the next.
STAGES: dict[str, list[list[Group]]] = {
    "test": [
        [Group("plain", KERNELS), Group("stream", ON_A_STREAM, flags=("--stream",))],
        [Group("plain", ("*",), without=("Table/*",))],
    ],
    "table": [
        [
            Group("plain", ("Table/*",), threads=1),
            Group("stream", ("Table/Instances*",), flags=("--stream",), threads=1),
        ]
    ],
    "sanitize": [
        [Group(tool, KERNELS, tool=tool) for tool in TOOLS],
        [Group("memcheck", OTHER_KERNELS, tool="memcheck")],
        [Group(tool, SOLVERS, tool=tool) for tool in TOOLS[1:]],
    ],
}
