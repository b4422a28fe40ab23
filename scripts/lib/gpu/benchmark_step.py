"""Runs perf_tests/compare on the bundle's worker."""

import json
import math
import sys
import time

from bundle_format import CHECKOUT, WORKER, BundleError
from child_process import run_child
from results_folder import Step
from session import Session

# By step: the set, the name of its files, the rounds and the seconds of a sample.
RUNS = {"bench": ("gpu", "results", 5, 0.005), "sweep": ("sweep", "sweep", 3, 0.003)}
GRACE = 8  # seconds for compare to stop by itself


def run_benchmark(session: Session, step: Step, deadline: float) -> None:
    options = session.options
    chosen, name, rounds, seconds = RUNS[step.name]
    worker = session.program(WORKER)
    command = [sys.executable, "-B", "-u", str(CHECKOUT / "perf_tests/compare"), "--no-plots"]
    command += [f"--worker={worker}", f"--python={sys.executable}", f"--out={options.out}"]
    command += [f"--set={chosen}", f"--name={name}", f"--rounds={rounds}", f"--seconds={seconds}"]
    command += [f"--only={options.only.pattern}", f"--patience={options.patience or 30}"]
    command += [f"--limit={max(deadline - time.monotonic(), 0.01)}"]
    command += (
        ["--teams", "--large=1000000", "--unknowns=30000"]
        if session.on_host
        else ["--require=cusparse"]
    )
    inputs = options.matrices or [session.data / "matrices"] * session.data.exists()
    if options.matrices and session.data.exists():
        inputs = [*inputs, session.data / "cora"]
    command += [str(path.absolute()) for path in inputs]

    record = options.out / f"{name}.json"
    for stale in (record, record.with_suffix(".md")):
        stale.unlink(missing_ok=True)
    ending = run_child(command, session.environment, deadline + GRACE, math.inf)
    session.results.log(f"{step.name}: compare {ending}", ending.output, most=200_000)
    if not record.exists():
        if ending.is_late or ending.status == 3:
            step.not_run.append("every case")
            return
        last_lines = " ".join(ending.output.splitlines()[-3:])
        raise BundleError(f"compare {ending}: {last_lines[-250:]}")

    results = json.loads(record.read_text())
    step.failed += results["failures"]
    step.not_run += results["not_run"]
    if ending.status not in (0, 3) and not ending.is_late and "Each case is" not in ending.output:
        step.failed.append(f"compare {ending}; log.txt has its output")
    if results["cases"]:
        step.counts.append(f"{len(results['cases'])} cases timed")
        step.counts += [f"{len(step.failed)} failures"] * bool(step.failed)
        step.counts += [f"{len(step.not_run)} not run"] * bool(step.not_run)
    step.figures = results["headline"]
