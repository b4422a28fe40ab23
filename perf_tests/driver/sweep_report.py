"""The sweep as Markdown tables, from which the team schedule's defaults can be set."""

from collections import defaultdict
from statistics import geometric_mean

from measure import Record, library_of
from report import best, rival, table

DEFAULT = "default"


def by_kernel(cases: list[Record]) -> dict[str, list[Record]]:
    groups = defaultdict(list)
    for case in sorted(cases, key=lambda case: (case["work"], case["layout"], case["width"])):
        if case["group"] == "sweep":
            layout = ", LayoutLeft" if case["layout"] == "left" else ""
            groups[f"{case['work']}, width {case['width']}{layout}"].append(case)
    return groups


def times(case: Record) -> dict[str, float]:
    found = {DEFAULT: best(case)["spadix"]["seconds"]}
    for route in case["routes"]:
        if library_of(route["route"]) == "variant":
            found[route["route"].partition("/")[2]] = route["seconds"]
    return found


def ranking(group: list[Record], peer: str | None) -> list[list[str]]:
    """For each variant: its text, its time over the default's and over the peer's, and the former
    on each matrix. The fastest is first, and those that failed anywhere are last."""
    measured = [(times(case), best(case).get(peer or "")) for case in group]
    rows = []
    for name in dict.fromkeys(name for own, _ in measured for name in own):
        each = [own[name] / own[DEFAULT] if name in own else None for own, _ in measured]
        mean = geometric_mean(ratio for ratio in each if ratio)
        over = [own[name] / other["seconds"] for own, other in measured if other and name in own]
        cells = [name, f"{mean:.2f}", f"{geometric_mean(over):.2f}" if over else ""]
        cells += [f"{ratio:.2f}" if ratio else "failed" for ratio in each]
        rows.append((None in each, mean, cells))
    return [cells for _, _, cells in sorted(rows)]


def fastest_variants(cases: list[Record]) -> str:
    peer = rival(cases)
    rows = [
        [kernel, len(group), *ranking(group, peer)[0][:3]]
        for kernel, group in by_kernel(cases).items()
    ]
    header = ["kernel", "matrices", "variant", "over the default", f"over {peer or 'a peer'}"]
    return table("The fastest variants' times", header, rows)


def all_variants(cases: list[Record]) -> str:
    peer = rival(cases)
    header = ["variant", "over the default", f"over {peer or 'a peer'}"]
    return "".join(
        table(
            f"Times of {kernel}", header + [case["source"] for case in group], ranking(group, peer)
        )
        for kernel, group in by_kernel(cases).items()
    )
