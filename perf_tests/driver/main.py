#!/usr/bin/env python3
"""Times spadix beside each peer that is present, after checking that their results agree."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path

from cases import DEFAULT_SETS, SETS, BenchmarkError, find_inputs
from measure import Record, measure
from report import details, overview
from workers import Worker

HERE = Path(__file__).resolve().parent


def default_worker() -> Path:
    installed = HERE / "compare_worker"
    if installed.exists():
        return installed
    beside = Path(sys.argv[0]).absolute().parent
    if beside.resolve() == HERE.parent:  # the link in the checkout, not the one in a build
        return HERE.parents[1] / "build/release/perf_tests/compare_worker"
    return beside / "compare_worker"


def parse_arguments() -> argparse.Namespace:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "spadix"
    peers = os.environ.get("SPADIX_PEERS") or Path(
        os.environ.get("SPADIX_CACHE_DIR") or cache, "peers"
    )
    installed = Path(peers, "pytorch/bin/python")

    parser = argparse.ArgumentParser(prog="compare", description=__doc__)
    add = parser.add_argument
    add(
        "inputs",
        nargs="*",
        type=Path,
        metavar="DIR_OR_FILE",
        help="Matrix Market files, or folders of them (default: two generated matrices)",
    )
    add(
        "--set",
        action="append",
        choices=SETS,
        dest="sets",
        help=f"may be repeated (default: {', '.join(DEFAULT_SETS)})",
    )
    add(
        "--only",
        type=re.compile,
        default="",
        metavar="REGEX",
        help="keep the cases that match, each as 'WORK MATRIX WIDTH SCALAR LAYOUT'",
    )
    add("--out", type=Path, default="compare_out", help="for the results (default: %(default)s)")
    add("--rounds", type=int, default=7, help="samples of each route (default: %(default)s)")
    add("--seconds", type=float, default=0.02, help="length of a sample (default: %(default)s)")
    add(
        "--python",
        default=str(installed) if installed.exists() else sys.executable,
        help="the Python that has PyTorch and Matplotlib (default: %(default)s)",
    )
    add("--worker", type=Path, default=default_worker(), help="(default: %(default)s)")
    add(
        "--require",
        action="append",
        default=[],
        metavar="PEER",
        help="fail if it is absent: kokkos_kernels, mkl, eigen, pytorch or cusparse",
    )
    try:
        options = parser.parse_intermixed_args()
    except re.error as error:
        parser.error(f"--only: {error}")
    if options.rounds < 1 or not 0 <= options.seconds <= 3600:
        parser.error("--rounds must be at least 1, and --seconds from 0 to 3600")
    return options


def has_module(python: str, module: str) -> bool:
    probe = f"import importlib.util as u; raise SystemExit(not u.find_spec({module!r}))"
    return subprocess.run([python, "-c", probe], check=False).returncode == 0


def processor(space: str) -> str:
    if space == "Cuda":
        query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
        return subprocess.check_output(query, text=True).splitlines()[0]
    listing = subprocess.check_output(["lscpu"], text=True, env={**os.environ, "LC_ALL": "C"})
    facts = re.findall(
        r"^\s*(Model name|CPU family|L2 cache|L3 cache):\s*(.*)", listing, re.MULTILINE
    )
    return ", ".join(value if key == "Model name" else f"{key} {value}" for key, value in facts)


def run(options: argparse.Namespace, stack: ExitStack) -> None:
    def start(command: list[str], threads: int) -> Worker:
        return stack.enter_context(closing(Worker(command, threads)))

    inputs = find_inputs(options.inputs)
    if not options.worker.is_file():
        raise BenchmarkError(f"{options.worker} is not built: run scripts/install_peers")
    options.out.mkdir(parents=True, exist_ok=True)
    native_command = [str(options.worker.absolute())]
    torch_command = [options.python, str(HERE / "pytorch_worker.py")]
    native = start(native_command, 0)
    machine = native.ask("describe")
    machine |= {"processor": processor(machine["space"]), "system": platform.platform()}
    on_host = machine["space"] != "Cuda"
    pytorch = None
    if on_host and has_module(options.python, "torch"):
        pytorch = start(torch_command, machine["threads"])
        machine["versions"] |= pytorch.ask("describe")
    if absent := set(options.require) - set(machine["versions"]):
        raise BenchmarkError(f"not present: {', '.join(sorted(absent))}; see scripts/install_peers")

    inputs.threads = machine["threads"] if on_host else 1
    cases = [case for name in options.sets or DEFAULT_SETS for case in SETS[name](inputs)]
    cases = [case for case in dict.fromkeys(cases) if options.only.search(str(case))]
    if not cases:
        raise BenchmarkError("no case is left to run")
    results: Record = {
        "date": time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime()),
        "machine": machine,
        "rounds": options.rounds,
        "sample_seconds": options.seconds,
        "cases": [],
    }
    for stale in ("results.json", "results.md", "speed-ups.png", "threads.png"):
        (options.out / stale).unlink(missing_ok=True)
    threads = failures = 0
    for number, case in enumerate(cases, 1):
        print(f"[{number}/{len(cases)}] {case}", file=sys.stderr)
        if case.threads != threads:
            threads = case.threads
            stack.close()
            native = start(native_command, threads)
            pytorch = pytorch and start(torch_command, threads or machine["threads"])
        try:
            results["cases"].append(measure(case, native, pytorch, options.rounds, options.seconds))
        except BenchmarkError as error:
            if any(worker and worker.process.poll() is not None for worker in (native, pytorch)):
                raise
            print(f"compare: {error}", file=sys.stderr)
            failures += 1
        (options.out / "results.json").write_text(json.dumps(results))  # a time limit keeps these

    text = overview(results)
    (options.out / "results.md").write_text(text + details(results["cases"], machine))
    print(text, end="")
    plot = [options.python, str(HERE / "plots.py"), str(options.out)]
    if has_module(options.python, "matplotlib"):
        subprocess.run(plot, check=True)
    else:
        print(
            f"No plots: {options.python} lacks Matplotlib. Elsewhere, run {plot[1]} on the folder."
        )
    print(f"Each case is in {options.out}/results.md and results.json.")
    if failures:
        raise BenchmarkError(f"{failures} cases failed, as said above, and are left out")


def main() -> None:
    try:
        with ExitStack() as stack:
            run(parse_arguments(), stack)
    except (BenchmarkError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"compare: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
