"""Runs the steps of scripts/gpu_check from a bundle. No failure stops the steps after it."""

import argparse
import math
import os
import re
import resource
import signal
import sys
import tempfile
import time
import traceback
from pathlib import Path

from benchmark_step import RUNS, run_benchmark
from bundle_format import CHECKOUT, BundleError
from child_process import has_passed, interrupted, run_child
from gtest_step import run_tests
from results_folder import Step
from session import Session

# Each step's seconds of the default limit. What one leaves goes to those after it.
SHARES = {"bench": 110, "sweep": 120, "test": 130, "table": 50, "sanitize": 130}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="gpu_check", usage="see scripts/gpu_check --help")
    add = parser.add_argument
    add("steps", nargs="+", choices=[*SHARES, "all"])
    add("--bundle", type=Path, required=True)
    add("--arch", default="")
    add("--limit", type=float, default=sum(SHARES.values()))
    add("--patience", type=float, default=0)
    add("--jobs", type=int, default=min(len(os.sched_getaffinity(0)), 16))
    add("--only", type=re.compile, default="")
    add("--matrices", type=Path, action="append", default=[])
    add("--out", type=Path, default=CHECKOUT / "build/gpu_check/results")
    try:
        options = parser.parse_args()
    except re.error as error:
        raise BundleError(f"--only: {error}") from error
    if not (options.limit >= 0 and options.patience >= 0 and options.jobs >= 1):
        raise BundleError("--limit and --patience must be at least 0, and --jobs at least 1")
    for path in options.matrices:
        if not path.exists():
            raise BundleError(f"--matrices: {path} does not exist")
    return options


def heading(session: Session) -> str:
    manifest = session.manifest
    text = f"The bundle of {manifest.commit}, for {manifest.architecture}."
    if not session.data.exists():
        text += " It has no public data."
    if session.on_host:
        return f"{text} This is a rehearsal, whose figures say nothing of a GPU."
    query = ["--query-gpu=name,compute_cap,driver_version,memory.total", "--format=csv,noheader"]
    ending = run_child(["nvidia-smi", *query], dict(os.environ), math.inf, 10)
    return f"{text} " + (ending.output if ending.status == 0 else "nvidia-smi finds no GPU.")


def run_step(session: Session, step: Step, deadline: float) -> None:
    start = time.monotonic()
    print(f"spadix: {step.name}: started, with {deadline - start:.0f} s", file=sys.stderr)
    try:
        (run_benchmark if step.name in RUNS else run_tests)(session, step, deadline)
    except BundleError as error:
        step.failed.append(str(error))
    except Exception as error:  # noqa: BLE001 (the other steps should still have their time)
        step.failed.append(repr(error))
        session.results.log(step.name, traceback.format_exc())
    step.seconds = time.monotonic() - start
    for title, items in (
        ("failed", step.failed),
        ("not run", step.not_run),
        ("skipped", step.skipped),
    ):
        if items:
            session.results.log(f"{step.name}: {title}", "\n".join(items), most=500_000)
    print(step.figures, end="", flush=True)
    print(f"spadix: {step.name}: {step.verdict} after {step.seconds:.0f} s", file=sys.stderr)


def run(options: argparse.Namespace, folder: Path) -> int:
    end = time.monotonic() + (options.limit or math.inf)
    session = Session(options, folder)
    names = [name for step in options.steps for name in (SHARES if step == "all" else [step])]
    steps = [Step(name) for name in dict.fromkeys(names)]
    title = heading(session)
    for number, step in enumerate(steps):
        session.results.summarize(title, steps)
        if has_passed(end):
            break
        share = SHARES[step.name] / sum(SHARES[later.name] for later in steps[number:])
        run_step(session, step, time.monotonic() + share * (end - time.monotonic()))
    print(session.results.summarize(title, steps))
    print(f"The results are in {options.out}.")
    verdicts = {step.verdict for step in steps}
    if interrupted.is_set():
        return 130
    return 1 if "FAILED" in verdicts else 3 if verdicts & {"unfinished", "not run"} else 0


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: interrupted.set())
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a GPU program's core takes long to write
    try:
        options = parse_arguments()
        with tempfile.TemporaryDirectory(prefix="spadix-", ignore_cleanup_errors=True) as folder:
            sys.exit(run(options, Path(folder)))
    except (BundleError, OSError) as error:
        sys.exit(f"spadix: {error}")


if __name__ == "__main__":
    main()
