"""Runs a step's tests in batches, each a process, several at a time."""

import math
import sys
import time
from collections import Counter, deque
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from itertools import zip_longest

from bundle_format import TESTS, BundleError
from child_process import CUT_SHORT, has_passed, run_child
from gtest_output import Reading, listed_tests, read_run
from gtest_plan import STAGES, Group
from results_folder import Step
from session import Session
from shared_libraries import find_sanitizer

MOST_IN_A_BATCH = 100  # a GPU takes a second or two to start a process


@dataclass
class Batch:
    group: Group
    tests: list[str]


class TestStep:
    def __init__(self, session: Session, step: Step, deadline: float) -> None:
        self.session = session
        self.step = step
        self.deadline = deadline
        seconds = deadline - time.monotonic()
        self.patience = session.options.patience or min(max(60, seconds / 2), 600)
        self.program = session.program(TESTS)
        self.sanitizer = find_sanitizer()
        self.counts: Counter[str] = Counter()

    def all_tests(self) -> list[str]:
        command = [self.program, "--gtest_list_tests"]
        ending = run_child(command, self.session.environment, math.inf, 30)
        if ending.status != 0 and not ending.is_late:
            raise BundleError(f"listing the tests {ending}: {ending.output[-200:]}")
        return listed_tests(ending.output)

    def batches(self, group: Group, tests: list[str], seen: set[tuple[str, str]]) -> list[Batch]:
        chosen = []
        for pattern in group.patterns:
            if not (matches := group.select(pattern, tests)):
                self.step.failed.append(f"{group.name} {pattern}: no test matches")
            for test in filter(self.session.options.only.search, matches):
                if (group.name, test) not in seen:
                    seen.add((group.name, test))
                    if (group.name, test) in self.session.results.passed:
                        self.counts["passed before"] += 1
                    else:
                        chosen.append(test)
        # Slow tests are often neighbours, so the tests are dealt out in turn.
        count = max(self.session.options.jobs, math.ceil(len(chosen) / MOST_IN_A_BATCH))
        return [Batch(group, chosen[k::count]) for k in range(min(count, len(chosen)))]

    def plan(self) -> deque[Batch]:
        tests = self.all_tests()
        seen: set[tuple[str, str]] = set()
        queue: deque[Batch] = deque()
        for stage in STAGES[self.step.name]:
            for turn in zip_longest(*(self.batches(group, tests, seen) for group in stage)):
                queue.extend(filter(None, turn))
        if not seen:
            raise BundleError("no test is left to run")
        return queue

    def run_batch(self, batch: Batch) -> Reading:
        group = batch.group
        command = [self.program, "--gtest_filter=" + ":".join(batch.tests), "--gtest_color=no"]
        command += ["--gtest_fail_fast", *group.flags, *["--teams"] * self.session.on_host]
        if group.tool:
            assert self.sanitizer
            flags = ["--tool", group.tool, "--error-exitcode", "1", "--print-limit", "20"]
            if group.tool == "memcheck":  # some tests ask for too much memory on purpose
                flags += ["--report-api-errors", "no"]
            command = [self.sanitizer, *flags, *command]
        environment = self.session.environment | {
            "OMP_NUM_THREADS": str(group.threads),
            "OMP_PROC_BIND": "false",
            "OMP_WAIT_POLICY": "passive",
        }
        return read_run(run_child(command, environment, self.deadline, self.patience), batch.tests)

    def note(self, group: Group, reading: Reading) -> None:
        self.session.results.record(reading.outcomes, group.name)
        failures = []
        for test, outcome in reading.outcomes.items():
            if outcome == CUT_SHORT:
                self.step.not_run.append(f"{group.name} {test}: {outcome}")
                continue
            self.counts[outcome if outcome in ("passed", "skipped") else "failed"] += 1
            if outcome == "skipped":
                self.step.skipped.append(f"{group.name} {test}")
            elif outcome != "passed":
                failures.append(f"{group.name} {test}: {outcome}")
        if failures:
            print(f"spadix: {failures[0]}", file=sys.stderr)
            self.session.results.log(failures[0], reading.evidence)
            self.step.failed += failures

    def drain(self, queue: deque[Batch]) -> None:
        """What a batch did not reach goes to the front, for a new process."""
        jobs = self.session.options.jobs
        running: dict[Future[Reading], Batch] = {}
        with ThreadPoolExecutor(jobs) as pool:
            while running or (queue and not has_passed(self.deadline)):
                while queue and len(running) < jobs and not has_passed(self.deadline):
                    batch = queue.popleft()
                    running[pool.submit(self.run_batch, batch)] = batch
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    batch, reading = running.pop(future), future.result()
                    self.note(batch.group, reading)
                    if rest := [test for test in batch.tests if test not in reading.outcomes]:
                        queue.appendleft(Batch(batch.group, rest))

    def note_unreached(self, queue: deque[Batch]) -> None:
        suites: Counter[str] = Counter()
        for batch in queue:
            self.session.results.record(dict.fromkeys(batch.tests, "not run"), batch.group.name)
            suites.update(f"{batch.group.name} {test.partition('.')[0]}" for test in batch.tests)
        if self.counts and (left := suites.total() + len(self.step.not_run)):
            self.counts["not run"] = left
        self.step.not_run[:0] = [f"{suite}: {count} tests" for suite, count in suites.items()]


def run_tests(session: Session, step: Step, deadline: float) -> None:
    tests = TestStep(session, step, deadline)
    queue = tests.plan()
    if step.name == "sanitize":
        if session.on_host:
            step.skipped.append(
                "compute-sanitizer needs a CUDA build; only its filters were checked"
            )
            return
        if not tests.sanitizer:
            raise BundleError("compute-sanitizer is neither on PATH nor in CUDA_HOME")
    tests.drain(queue)
    tests.note_unreached(queue)
    step.counts = [f"{count} {outcome}" for outcome, count in tests.counts.items()]
