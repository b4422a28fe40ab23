"""The tables of the solves."""

from collections.abc import Iterator

from cases import SOLVES
from measure import Record, library_of
from report import Row, best, judged, table, verdicts


def problem(case: Record) -> str:
    return str(case["source"]).partition(":")[0]


def ours(case: Record, key: str = "seconds") -> float:
    return float(best(case)["spadix"][key])


def of_work(cases: list[Record], work: str) -> list[Record]:
    return [case for case in cases if case["work"] == work]


def beside_hypre(cases: list[Record]) -> Iterator[Row]:
    for case in of_work(cases, "solve"):
        if hypre := best(case).get("hypre"):
            ratio = hypre["seconds"] / ours(case)
            yield judged("speed-up over hypre", case["source"], ratio, "at least", 1.25)


def by_problem(cases: list[Record]) -> dict[str, list[Record]]:
    """The solves of each problem, from the smallest."""
    solves = sorted(of_work(cases, "solve"), key=lambda case: case["rows"])
    names = dict.fromkeys(map(problem, of_work(cases, "solve")))
    return {name: [case for case in solves if problem(case) == name] for name in names}


def iterations(cases: list[Record]) -> Iterator[Row]:
    for name, sizes in by_problem(cases).items():
        most = max(sizes, key=lambda case: ours(case, "iterations"))
        target = 50 if name == "elasticity" else 25
        count = ours(most, "iterations")
        yield judged("most iterations at any size", most["source"], count, "under", target)


def gradient_costs(cases: list[Record]) -> Iterator[Row]:
    solves = {case["source"]: ours(case) for case in of_work(cases, "solve")}
    for case in of_work(cases, "solve_coefficient"):
        for name, seconds in (
            ("assembly and solve", best(case).get("forward", {}).get("seconds")),
            ("the solve alone", solves.get(case["source"])),
        ):
            if seconds:
                measure = f"with the gradient, over {name}"
                yield judged(measure, case["source"], ours(case) / seconds, "at most", 1.8)


def growth(cases: list[Record]) -> Iterator[Row]:
    """Between the two largest sizes, if they are about a factor of ten apart."""
    for sizes in by_problem(cases).values():
        if len(sizes) > 1 and 8 < sizes[-1]["rows"] / sizes[-2]["rows"] < 12:
            small, large = sizes[-2:]
            where = f"{problem(large)}, {small['rows']:,} to {large['rows']:,}"
            for name, key, target in (("time", "seconds", 13), ("memory", "peak_bytes", 11)):
                ratio = ours(large, key) / ours(small, key)
                yield judged(f"growth in {name}", where, ratio, "at most", target)


def beside_torch_sla(cases: list[Record]) -> Iterator[Row]:
    for case in of_work(cases, "solve_plain"):
        default = next((r for r in case["routes"] if r["route"] == "torch_sla/default"), None)
        for name, route, target in (
            ("fastest route", best(case).get("torch_sla"), 2),
            ("default", default, 5),
        ):
            if route:
                measure, ratio = f"speed-up over torch-sla's {name}", route["seconds"] / ours(case)
                yield judged(measure, case["source"], ratio, "at least", target)


def solve_targets(cases: list[Record]) -> str:
    parts = (beside_hypre, iterations, gradient_costs, growth, beside_torch_sla)
    rows = [row for part in parts for row in sorted(part(cases), key=lambda row: row[0])]
    return verdicts("Solves against their targets", rows)


def solve_times(cases: list[Record]) -> str:
    def cell(case: Record, library: str) -> str:
        if route := best(case).get(library):
            count = route["iterations"]
            return f"{route['seconds']:.3f}" + (f" ({count})" if count else "")
        return "left out" if library in map(library_of, case["left_out"]) else ""

    solves = [case for work in SOLVES for case in of_work(cases, work)]
    timed = [route["route"] for case in solves for route in case["routes"]]
    left_out = [name for case in solves for name in case["left_out"]]
    names = list(dict.fromkeys(map(library_of, timed + left_out)))
    rows = [
        [case["work"], case["source"], case["rows"], *(cell(case, name) for name in names)]
        for case in solves
    ]
    title = "Seconds of a solve with its set-up (and iterations)"
    return table(title, ["work", "problem", "unknowns", *names], rows)


def solve_routes(cases: list[Record]) -> str:
    rows = []
    for case in (case for case in cases if case["work"] in SOLVES):
        key = [case["work"], case["source"]]
        for r in case["routes"]:
            figures = [f"{r['seconds']:.3f}", len(r["samples"]), r["iterations"] or ""]
            memory = f"{r['peak_bytes'] / 1e6:.0f}" if r["peak_bytes"] else ""
            rows.append([*key, r["route"], r["method"], *figures, f"{r['residual']:.1e}", memory])
        rows += [[*key, name, "left out", *[""] * 5] for name in case["left_out"]]
    header = ["work", "problem", "route", "ran", "seconds", "samples", "iterations", "residual"]
    return table("Each route of the solves", [*header, "peak MB"], rows)
