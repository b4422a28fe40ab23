"""The benchmark's driver, on a worker whose answers are known."""

import sys
import tempfile
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "perf_tests/driver"))

from cases import SETS, BenchmarkError, Case, Inputs, find_inputs
from measure import Bench, measure
from report import fractions, goals, speed_ups, summary, table
from sweep_report import ranking

MACHINE = {"bandwidth": 100, "flops": {"float": 64}}


class KnownWorker:
    def __init__(self, routes):
        self.routes = routes  # name: (seconds, error)

    def ask(self, command, *words):
        if command == "case":
            return {"rows": 2, "cols": 3, "entries": 4, "ops": 1, "routes": list(self.routes)}
        seconds, error = list(self.routes.values())[words[0]]
        return {"first": seconds + 5, "error": error} if command == "prepare" else seconds


def run(routes, group="main", report=None):
    return measure(Case(group, "spmm", "a.mtx", 8), Bench(KnownWorker(routes), None, 3, 0, report))


class Driver(unittest.TestCase):
    def test_a_peer_counts_by_its_fastest_route(self):
        case = run({"spadix/a": (2, 0), "mkl/slow": (90, 0), "mkl/fast": (3, 0), "eigen/a": (8, 0)})
        self.assertEqual(speed_ups(case), {"mkl": 1.5, "eigen": 4})
        self.assertEqual([route["setup_seconds"] for route in case["routes"]], [5] * 4)

    def test_a_peer_that_disagrees_fails_its_case(self):
        for error in (0.01, float("nan")):
            with self.assertRaisesRegex(BenchmarkError, "mkl/a differs from spadix"):
                run({"spadix/a": (1, 0), "mkl/a": (1, error)})

    def test_the_summary_has_the_geometric_mean_and_the_worst_case(self):
        cases = [run({"spadix/a": (1, 0), "mkl/a": (seconds, 0)}) for seconds in (0.5, 8)]
        self.assertRegex(summary(cases, MACHINE), r"\| 2 +\| 2.00 +\| 2.00 +\| 0.50 ")

    def test_the_goal_is_set_against_cusparse_alone(self):
        for seconds, verdict in ((2.8, "1.40 +. 1.5 +. missed"), (3.2, "1.60 +. 1.5 +. met")):
            case = run({"spadix/a": (2, 0), "cusparse/a": (seconds, 0), "a_peer/a": (1, 0)})
            self.assertRegex(goals([case]), verdict)

    def test_variants_run_in_the_sweep_alone_and_count_for_no_library(self):
        routes = {"spadix/a": (2, 0), "cusparse/a": (4, 0), "variant/a=1": (1, 0)}
        self.assertEqual(len(run(routes)["routes"]), 2)
        case = run(routes, "sweep")
        self.assertEqual(speed_ups(case), {"cusparse": 2})
        self.assertEqual(summary([case], MACHINE) + goals([case]), "")
        expected = [["a=1", "0.50", "0.25", "0.50"], ["default", "1.00", "0.50", "1.00"]]
        self.assertEqual(ranking([case], "cusparse"), expected)

    def test_a_variant_that_is_wrong_anywhere_ranks_last(self):
        failures = []
        cases = [
            run({"spadix/a": (2, 0), "variant/a=1": (1, error)}, "sweep", failures.append)
            for error in (0, 1)
        ]
        self.assertEqual(ranking(cases, None)[-1], ["a=1", "0.50", "", "0.50", "failed"])
        self.assertEqual(failures, ["spmm a 8 float right: variant/a=1 differs from spadix by 1"])

    def test_the_gpu_set_has_the_headline_first_and_leaves_nothing_out(self):
        inputs = Inputs(["a.mtx"], ["cora"])
        cases = list(SETS["gpu"](inputs))
        self.assertEqual({case.width for case in cases[:12]}, {1, 64})
        for name in ("main", "large", "models"):
            self.assertLessEqual(set(SETS[name](inputs)), set(cases))
        self.assertEqual(sum(case.layout == "left" for case in cases), 9)

    def test_fractions_count_each_operand_once(self):
        traffic = 5 * 8 * 4 + 4 * 8 + 2 * 8
        self.assertEqual(fractions(run({"spadix/a": (2, 0)}), MACHINE), (traffic / 200, 0.5))

    def test_a_file_name_stays_text(self):
        self.assertIn(r"a\|\<b\>", table("title", ["matrix"], [["a|<b>"]]))

    def test_bad_inputs_are_named(self):
        with tempfile.TemporaryDirectory() as folder:
            with self.assertRaisesRegex(BenchmarkError, "holds no .mtx"):
                find_inputs([Path(folder)])
            with self.assertRaisesRegex(BenchmarkError, "absent: no such file"):
                find_inputs([Path(folder, "absent")])


if __name__ == "__main__":
    unittest.main()
