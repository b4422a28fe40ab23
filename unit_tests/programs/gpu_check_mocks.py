"""Stands in for unit_tests, compare_worker or compute-sanitizer, as its first argument says.

FAULTS in the environment maps a test or a route to what goes wrong in it.
"""

import json
import os
import sys
import time
from pathlib import Path

FAULTS = json.loads(os.environ.get("FAULTS", "{}"))
SUITES = (
    "Tunings/Spmm LongLines/Rows Scan Spmm Sddmm RoundTrips Instances Sort Search Convert "
    "SparseProduct Stored Sums Indexing SolveTriangular Optimizers Table/OpTable Table/Instances "
    "KrylovPanels IncompleteLu Multigrid Dirichlet Fusion Lookups RowSoftmax "
    "BatchedProducts BatchedGemm Determinants FusedMembers ComplexKernels "
    "Dependence Jacobian Newton EigenSolver Lstsq LbfgsBounds"
)
SECONDS = {"spadix/a": 2, "cusparse/a": 9, "cusparse/b": 4, "variant/a=1": 1, "variant/a=2": 3}


def suffer(name):
    if FAULTS.get(name) == "crash":
        os.abort()
    if FAULTS.get(name) == "hang":
        time.sleep(60)


def unit_tests(*flags):
    if "--gtest_list_tests" in flags:
        for suite in SUITES.split():
            if suite not in FAULTS:
                print(f"{suite}.\n  A  # GetParam() = 1\n  B\n  C\n  DISABLED_D")
        return
    assert Path(os.environ["SPADIX_SOURCE_DIR"], "docs/op-table.md").exists()
    assert Path(os.environ["SPADIX_EXAMPLES"], "gcn").exists()
    is_spoilt = False
    for test in flags[0].removeprefix("--gtest_filter=").split(":"):
        way = os.environ.get("TOOL", "stream" if "--stream" in flags else "plain")
        name = f"{way} {test}"
        print(f"[ RUN      ] {test}")
        suffer(name)
        if FAULTS.get(name) == "race":
            print("========= Error: Race reported between Write access")
        is_spoilt |= FAULTS.get(name) == "fail"
        mark = (
            "  FAILED  "
            if is_spoilt
            else "  SKIPPED "
            if FAULTS.get(name) == "skip"
            else "       OK "
        )
        print(f"[{mark}] {test} (0 ms)")
    if "TOOL" in os.environ:
        print("========= ERROR SUMMARY: 0 errors")
    sys.exit(is_spoilt or "exit" in FAULTS)


def compute_sanitizer(*arguments):
    print("========= COMPUTE-SANITIZER")
    os.environ["TOOL"] = arguments[1]
    start = next(k for k, word in enumerate(arguments) if word.endswith("unit_tests"))
    unit_tests(*arguments[start + 1 :])


def compare_worker():
    is_spoilt = False
    for line in sys.stdin:
        command, *words = line.split()
        if command == "describe":
            reply = {"space": "Cuda", "threads": 1, "bandwidth": 1, "versions": {"cusparse": "1"}}
            reply |= {"flops": {"float": 1, "double": 1}, "complex": "complex" not in FAULTS}
        elif command == "case":
            suffer(words[0])
            reply = {"rows": 2, "cols": 3, "entries": 4, "ops": 1, "routes": list(SECONDS)}
            if is_solve := words[0].startswith("solve"):
                reply["routes"] = reply["routes"][:1]
        else:
            route, reply = list(SECONDS.items())[int(words[0])]
            suffer(route)
            is_spoilt |= FAULTS.get(route) == "fail"
            if command == "prepare":
                reply = {"first": 9, "error": float(FAULTS.get(route) == "wrong")}
                if is_solve:
                    reply |= {"residual": 1e-9, "iterations": 7, "bytes": 1}
        print("error illegal address" if is_spoilt else f"ok {json.dumps(reply)}")


if __name__ == "__main__":
    sys.stdout.reconfigure(line_buffering=True)
    globals()[sys.argv[1]](*sys.argv[2:])
