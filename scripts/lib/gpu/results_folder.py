"""The summary, the log and the list of tests, each written as the run goes."""

import re
import threading
from dataclasses import dataclass, field
from pathlib import Path

MOST_LOG = 12 << 20
MOST_ENTRY = 16_000
MOST_NAMED = 12


@dataclass
class Step:
    name: str
    seconds: float | None = None  # None until it has run
    counts: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    not_run: list[str] = field(default_factory=list)  # for want of time
    skipped: list[str] = field(default_factory=list)
    figures: str = ""

    @property
    def verdict(self) -> str:
        if self.failed:
            return "FAILED"
        if self.seconds is None or (self.not_run and not self.counts):
            return "not run"
        if self.not_run:
            return "unfinished"
        return "passed" if self.counts else "skipped"


def plain(text: str) -> str:
    return re.sub(r"[\\|<>\[\]*`]", r"\\\g<0>", " ".join(text.split()))


def listed(title: str, items: list[str], where: str) -> str:
    lines = [f"- {plain(item[:300])}\n" for item in items[:MOST_NAMED]]
    if len(items) > MOST_NAMED:
        lines.append(f"- and {len(items) - MOST_NAMED} more, in {where}\n")
    return f"### {title}\n\n{''.join(lines)}\n" if lines else ""


def summary(heading: str, steps: list[Step]) -> str:
    """The verdicts come last, where the end of a terminal's output shows them."""
    text = f"# gpu_check\n\n{plain(heading)}\n\n" + "".join(step.figures for step in steps)
    text += "## Outcome\n\n"
    for kind in ("skipped", "not_run", "failed"):
        for step in steps:
            title = f"{step.name}: {kind.replace('_', ' ')}"
            text += listed(title, getattr(step, kind), "log.txt")
    text += "| step | verdict | seconds | what ran |\n|---|---|---|---|\n"
    for step in steps:
        counts = ", ".join(step.counts)
        text += f"| {step.name} | {step.verdict} | {step.seconds or 0:.0f} | {counts} |\n"
    return text


class ResultsFolder:
    """The tests that passed are remembered for as long as the bundle is the same."""

    def __init__(self, path: Path, identity: str) -> None:
        self.path = path
        self.lock = threading.Lock()
        path.mkdir(parents=True, exist_ok=True)
        ledger, header = path / "tests.tsv", f"bundle\t{identity}"
        lines = ledger.read_text().splitlines() if ledger.exists() else []
        if lines[:1] != [header]:
            lines = []
            for name in ("log.txt", "results.json", "results.md", "sweep.json", "sweep.md"):
                (path / name).unlink(missing_ok=True)
        kept = [line for line in lines if line.startswith("passed\t")]
        self.passed = {tuple(line.split("\t")[1:]) for line in kept}
        ledger.write_text("".join(f"{line}\n" for line in (header, *kept)))

    def append(self, name: str, text: str) -> None:
        with self.lock, (self.path / name).open("a", errors="replace") as file:
            file.write(text)

    def record(self, outcomes: dict[str, str], group: str) -> None:
        self.append("tests.tsv", "".join(f"{o}\t{group}\t{t}\n" for t, o in outcomes.items()))

    def log(self, title: str, text: str, most: int = MOST_ENTRY) -> None:
        log = self.path / "log.txt"
        if log.exists() and log.stat().st_size > MOST_LOG:
            text = "[the log is full]"
        elif len(text) > most:
            text = f"{text[: most // 2]}\n[...]\n{text[-most // 2 :]}"
        self.append("log.txt", f"==== {title}\n{text.rstrip()}\n\n")

    def summarize(self, heading: str, steps: list[Step]) -> str:
        text = summary(heading, steps)
        (self.path / "summary.md").write_text(text, errors="replace")
        return text
