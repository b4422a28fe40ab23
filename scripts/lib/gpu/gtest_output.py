"""Reads what a GoogleTest program printed, alone or under compute-sanitizer."""

import re
from dataclasses import dataclass

from child_process import Ending

MARK = re.compile(r"\[ +(RUN|OK|FAILED|SKIPPED) +\] ([^\s,]+)")
# Any report of the sanitizer's, but for those on how the program ended, which its status tells.
FINDING = re.compile(r"={9} (?!COMPUTE-SANITIZER|\w+ SUMMARY|Target application|.*terminate)\S")
OUTCOMES = {"OK": "passed", "FAILED": "failed", "SKIPPED": "skipped"}


@dataclass
class Reading:
    outcomes: dict[str, str]  # a test that is not here has still to run
    evidence: str = ""  # the output, from the start of a test that did not pass


def listed_tests(output: str) -> list[str]:
    tests, suite = [], ""
    for line in output.splitlines():
        name = line.partition("#")[0].strip()
        if not line.startswith("  "):
            suite = name if re.fullmatch(r"\S+\.", name) else ""
        elif suite and name and "DISABLED_" not in suite + name:
            tests.append(suite + name)
    return tests


def read_run(ending: Ending, batch: list[str]) -> Reading:
    """Nothing counts after the first failure, since an error on a GPU spoils its process."""
    outcomes: dict[str, str] = {}
    test, start, position = "", 0, 0
    for line in ending.output.splitlines(keepends=True):
        mark = MARK.search(line)
        if mark and mark[1] == "RUN" and mark[2] in batch:
            test, start = mark[2], position
        elif mark and mark[2] == test and test not in outcomes:
            outcomes[test] = OUTCOMES[mark[1]]
        elif test and FINDING.search(line):
            outcomes[test] = "reported by the sanitizer"
        if outcomes.get(test, "passed") not in ("passed", "skipped"):
            return Reading(outcomes, ending.output[start:])
        position += len(line)

    if ending.is_late:
        if test and test not in outcomes:
            outcomes[test] = str(ending)
        return Reading(outcomes)
    if not test:
        return Reading(dict.fromkeys(batch, f"{ending} before any test"), ending.output)
    if test not in outcomes:
        outcomes[test] = str(ending)
    elif ending.status != 0:
        outcomes[test] = f"{ending} after this test"
    else:
        return Reading(outcomes)
    return Reading(outcomes, ending.output[start:])
