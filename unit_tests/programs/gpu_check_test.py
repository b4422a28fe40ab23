"""scripts/gpu_check, on a bundle of mock programs."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "scripts/lib/gpu"))

from pack_bundle import DATA, EXAMPLES

MOCKS = Path(__file__).resolve().with_name("gpu_check_mocks.py")
# A real program, so that it can need a library that travels and one that does not.
WORKER = """#include <stdlib.h>
#include <unistd.h>
int extra(void), cusparse(void);
int main(void) { return extra() + cusparse() + execl(getenv("MOCK_WORKER"), "", NULL); }
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)


def write_mock(path, role):
    command = shlex.join([sys.executable, "-BS", str(MOCKS), role])
    write(path, f'#!/bin/sh\n# SPADIX_SOURCE_DIR SPADIX_EXAMPLES\nexec {command} "$@"\n')


def compile_c(source, target, *flags):
    target.parent.mkdir(parents=True, exist_ok=True)
    command = ["cc", "-xc", "-", "-xnone", "-o", target, *flags]
    subprocess.run(command, input=source, text=True, check=True)


class GpuCheck(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.home = home = Path(tempfile.mkdtemp(suffix=" $(odd) 'name'"))
        cls.addClassCleanup(shutil.rmtree, home)
        cls.build = build = home / "build"
        write(build / "build.ninja", "FLAGS = -arch=sm_90")
        write_mock(build / "unit_tests/unit_tests", "unit_tests")
        write_mock(home / "worker", "compare_worker")
        write_mock(home / "bin/compute-sanitizer", "compute_sanitizer")
        write(home / "bin/nvidia-smi", "#!/bin/sh\necho Mock GPU\n")
        for path in [build / "examples" / name for name in EXAMPLES]:
            write(path, "")
        for name in DATA:
            write(home / "data" / name, "")
        libraries = {
            "extra": build / "libextra.so.1",
            "cusparse": home / "site/nvidia/cu13/lib/libcusparse.so.99",
        }
        for name, path in libraries.items():
            source = f"int {name}(void) {{ return 0; }}"
            compile_c(source, path, "-shared", "-fPIC", f"-Wl,-soname,{path.name}")
        compile_c(WORKER, build / "perf_tests/compare_worker", *libraries.values())
        packed = cls.script("bundle", "--from", build, LD_LIBRARY_PATH=str(build))
        assert packed.returncode == 0, packed.stderr
        libraries["extra"].rename(home / "libextra.so.1")

    @classmethod
    def script(cls, *arguments, faults=None, **variables):
        environment = os.environ | {
            "PATH": f"{cls.home / 'bin'}:{os.environ['PATH']}",
            "PYTHONPATH": str(cls.home / "site"),
            "SPADIX_DATA_DIR": str(cls.home / "data"),
            "SPADIX_CUDA_ARCH": "",
            "MOCK_WORKER": str(cls.home / "worker"),
            "FAULTS": json.dumps(faults or {}),
        }
        command = [ROOT / "scripts/gpu_check", "--bundle", cls.home / "bundle.tar.xz", *arguments]
        return subprocess.run(
            command, env=environment | variables, capture_output=True, text=True, check=False
        )

    def setUp(self):
        self.out = Path(tempfile.mkdtemp(dir=self.home))

    def summary(self, status, *arguments, **options):
        run = self.script("--out", self.out, "--jobs", "1", *arguments, **options)
        self.assertEqual(run.returncode, status, run.stdout + run.stderr)
        text = (self.out / "summary.md").read_text()
        self.assertIn(text, run.stdout)
        return text

    def refusal(self, *arguments, **options):
        run = self.script("--out", self.out, *arguments, **options)
        self.assertEqual(run.returncode, 1, run.stdout + run.stderr)
        self.assertNotIn("Traceback", run.stderr)
        return run.stderr

    def test_the_default_runs_every_step_into_at_most_eight_files(self):
        text = self.summary(0, "--only", r"kos 64|cage11 64|\.A")
        for step in ("bench", "sweep", "test", "table", "sanitize"):
            self.assertIn(f"| {step} | passed |", text)
        self.assertRegex(text, r"main +\| spmm +\| 2 +\| 2.00 +\| 1.5 +\| met")
        self.assertRegex(text, r"sddmm, width 64 +\| 1 +\| a=1 +\| 0.50 +\| 0.25")
        self.assertLessEqual(len(list(self.out.iterdir())), 8)
        ledger = (self.out / "tests.tsv").read_text()
        for way in ("plain", "stream", "memcheck", "racecheck", "synccheck"):
            self.assertIn(f"passed\t{way}\tSpmm.A\n", ledger)

    def test_tests_go_on_past_each_kind_of_failure(self):
        faults = {"plain Scan.A": "crash", "plain Spmm.A": "fail", "stream Sddmm.A": "hang"}
        faults |= {"plain Sort.B": "skip", "Table/Instances": "absent", "racecheck Scan.B": "race"}
        text = self.summary(1, "test", "table", "sanitize", "--patience", "2", faults=faults)
        for line in (
            "plain Scan.A: crashed",
            "plain Spmm.A: failed",
            "stream Sddmm.A: timed out",
            "test: skipped\n\n- plain Sort.B",
            r"stream Table/Instances\*: no test matches",
            "racecheck Scan.B: reported by the sanitizer",
            "3 failed",
            "110 passed",
        ):
            self.assertIn(line, text)
        self.assertIn("Race reported", (self.out / "log.txt").read_text())

    def test_a_failure_after_the_last_test_counts(self):
        text = self.summary(1, "table", "--only", "OpTable.A", faults={"exit": ""})
        self.assertIn("exited with status 1 after this test", text)

    def test_the_limit_names_what_is_left_and_a_second_run_goes_on(self):
        text = self.summary(3, "table", "--limit", "3", faults={"plain Table/OpTable.C": "hang"})
        self.assertIn("plain Table/OpTable.C: stopped at the time limit", text)
        self.assertIn("stream Table/Instances: 3 tests", text)
        self.assertIn("2 passed before, 7 passed", self.summary(0, "table"))

    def test_the_benchmark_goes_on_past_each_kind_of_failure(self):
        faults = {"spmv": "crash", "transposed": "hang", "cusparse/b": "fail"}
        text = self.summary(
            1, "bench", "--only", "kos (1|64) .* right", "--patience", "1.5", faults=faults
        )
        self.assertRegex(text, "spmv kos 1 double right: compare_worker ended with status -6")
        self.assertRegex(text, "transposed kos 64 float right: compare_worker timed out")
        self.assertIn("cusparse/b: illegal address", text)
        self.assertRegex(text, r"main +\| sddmm +\| 1 +\| 4.50")

    def test_the_solves_run_alone(self):
        text = self.summary(0, "bench", "--only", "solve")
        self.assertIn("6 cases timed", text)
        self.assertRegex(text, r"solve_jacobi +\| smooth_3d:100 +\| 2 +\| 9.000 \(7\)")

    def test_batches_are_timed_and_complex_numbers_if_the_build_has_them(self):
        only = "stiffness|value_sets|complex"
        self.assertIn("20 cases timed", self.summary(0, "bench", "--only", only))
        text = self.summary(0, "bench", "--only", only, faults={"complex": "absent"})
        self.assertIn("8 cases timed", text)

    def test_the_sweep_goes_on_past_a_variant_that_fails(self):
        for fault, cause in (("wrong", " differs"), ("crash", ": compare_worker ended")):
            faults = {"variant/a=1": fault}
            text = self.summary(1, "sweep", "--only", "spmv", faults=faults)
            self.assertIn(f"variant/a=1{cause}", text)
            self.assertRegex(text, r"spmv, width 1 +\| 5 +\| default +\| 1.00 +\| 0.50")
            self.assertRegex((self.out / "sweep.md").read_text(), r"a=2 +\| 1.50 +\| 0.75")

    def test_the_benchmark_keeps_its_figures_at_the_limit(self):
        text = self.summary(3, "bench", "--limit", "3", faults={"sddmm": "hang"})
        self.assertIn("3 cases timed", text)
        self.assertIn("bench: not run\n\n- sddmm bcsstk16 64", text)

    def test_a_missing_library_is_named_and_stops_only_its_program(self):
        text = self.summary(1, "bench", "table", PYTHONPATH="")
        self.assertIn("needs libcusparse.so.99, which this machine lacks", text)
        self.assertIn("| table | passed |", text)

    def test_the_released_steps_that_built_have_nothing_to_do(self):
        self.assertEqual(self.script("deps", "build", "--arch", "sm_90").returncode, 0)

    def test_bad_input_is_named(self):
        cut = self.out / "cut.tar.xz"
        cut.write_bytes((self.home / "bundle.tar.xz").read_bytes()[:900])
        self.assertIn("is damaged", self.refusal("--bundle", cut))
        self.assertIn("is missing", self.refusal("--bundle", self.out / "absent"))
        self.assertIn("for sm_90, not for host", self.refusal("--host"))
        self.assertIn("for sm_90, not for sm_80", self.refusal("--arch", "sm_80"))
        self.assertIn("--only: ", self.refusal("--only", "("))

    def test_a_bundle_that_would_not_serve_is_refused(self):
        build = shutil.copytree(self.build, self.out / "build")
        bundle = self.out / "new.tar.xz"
        fetch = ("fetch", "--from", build, "--bundle", bundle, "--size", "1")
        self.assertIn("needs libextra.so.1", self.refusal(*fetch))
        self.assertIn("lacks matrices/", self.refusal(*fetch, SPADIX_DATA_DIR=str(self.out)))
        (build / "examples/gcn").write_bytes(os.urandom(1_100_000))
        self.assertIn("the limit is 1", self.refusal(*fetch, LD_LIBRARY_PATH=str(self.home)))
        write(build / "unit_tests/unit_tests", "")
        self.assertIn("does not read the variable", self.refusal(*fetch))
        self.assertEqual(list(self.out.glob("new*")), [])


if __name__ == "__main__":
    unittest.main()
