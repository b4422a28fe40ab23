"""Checks what docs/torch-sparse.md says of PyTorch: its code, its table of ops and its other claims.

The code must give the numbers in torch_sparse.txt, as the page's C++ must in torch_sparse_test.cpp.
"""

import re
import unittest
import warnings
from pathlib import Path

import torch
from torch.nn import functional as F

HERE = Path(__file__).resolve().parent
PAGE = (HERE.parents[1] / "docs/torch-sparse.md").read_text()
LAYOUTS = torch.sparse_coo, torch.sparse_csr
N = 300


def numbers():
    lines = (HERE / "torch_sparse.txt").read_text().splitlines()
    records = (line.split() for line in lines if line and not line.startswith("#"))
    return {
        name: torch.tensor([float(x) for x in values]).view(int(rows), -1)
        for name, rows, _, *values in records
    }


def small_scene():
    given = numbers()
    dense = "X", "U", "W", "table", "x", "phi", "theta"
    return {
        **{name: given[name].requires_grad_() for name in dense},
        **{name: given[name].to_sparse_csr() for name in ("G", "T")},
        **{name: given[name].long().flatten() for name in ("ids", "labels")},
        "A": given["A"].to_sparse_csr().requires_grad_(),
        "idx": given["idx"].long(),
    }


def large_scene(layout):
    return {
        **{name: torch.eye(N).to_sparse(layout=layout).requires_grad_() for name in "AB"},
        **{name: torch.ones(N, 2, requires_grad=True) for name in ("X", "phi")},
        **{name: torch.ones(2, N, requires_grad=True) for name in ("U", "theta")},
        "T": torch.eye(N).to_sparse(layout=layout),
        "v": torch.ones(N, requires_grad=True),
        "D": torch.ones(N, N),
        "ids": torch.tensor([1, 0]),
        "idx": torch.tensor([[1], [0]]),
    }


def run(code, scene):
    scene |= {"torch": torch, "F": F}
    exec(code, scene)  # noqa: S102 (the manual's own code)
    return scene


def outcome(expression, layout):
    """The page's word for an op. A gradient fails only if it does for a dense cotangent too."""
    for dense_cotangent in (False, True):
        scene = large_scene(layout)
        with torch.profiler.profile(profile_memory=True) as profile:
            try:
                y = run(f"y = {expression}", scene)["y"]
            except RuntimeError:
                return "error"
            try:
                y.backward(y.detach().to_dense() if dense_cotangent else y.detach())
            except RuntimeError:
                continue
        largest = max(event.nbytes() for event in profile.profiler.kineto_results.events())
        return "dense" if largest >= N * N * 8 else "works"
    return "no gradient"


def step_on_row(optimizer, table, row):
    optimizer.zero_grad()
    F.embedding(torch.tensor([row]), table, sparse=True).backward(torch.ones(1, 1))
    optimizer.step()


class Page(unittest.TestCase):
    def setUp(self):
        warnings.simplefilter("ignore", UserWarning)  # that sparse tensors are in beta
        torch.set_default_dtype(torch.float64)
        self.jobs = dict(
            zip("abcde", re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL), strict=True)
        )

    def test_jobs_give_the_numbers(self):
        for job, code in self.jobs.items():
            scene = run(code, small_scene())
            results = {name[2:]: x for name, x in numbers().items() if name.startswith(f"{job}.")}
            self.assertTrue(results)
            for name, expected in results.items():
                with self.subTest(job=job, result=name):
                    found = torch.atleast_2d(scene[name].detach().to_dense())
                    torch.testing.assert_close(found, expected, rtol=1e-10, atol=1e-10)

    def test_table_of_ops(self):
        section = PAGE.split("\n## Ops\n")[1].split("\n## ")[0]
        rows = re.findall(r"^\| `(.*?)` \| (.*?) \| (.*?) \|", section, re.MULTILINE)
        self.assertEqual(len(rows), section.count("\n|") - 2)
        for expression, *words in rows:
            with self.subTest(expression):
                self.assertEqual([outcome(expression, layout) for layout in LAYOUTS], words)

    def test_remarks_on_the_jobs(self):
        gathered = "(phi @ theta).gather(1, idx, sparse_grad=True)"
        self.assertEqual(outcome(gathered, torch.sparse_csr), "dense")
        for layout in LAYOUTS:
            on_paper = "-(T * torch.log(phi @ theta + 1e-9)).sum()"
            self.assertEqual(outcome(on_paper, layout), "no gradient")
        for rewritten in (
            "torch.sparse.sampled_addmm(T, phi, theta, beta=0).values()",
            "torch.sparse.mm(A.t().to_sparse_csr(), U.t()).t()",
        ):
            self.assertEqual(outcome(rewritten, torch.sparse_csr), "works")
        for name in "RMSprop", "Adadelta", "Adam", "AdamW":
            table = torch.ones(2, 1, requires_grad=True)
            with self.assertRaisesRegex(RuntimeError, "does not support sparse gradients"):
                step_on_row(getattr(torch.optim, name)([table]), table, 0)

    def test_meaning_of_sparse_gradients(self):
        x = torch.tensor([[1.0], [2.0]])
        a = torch.sparse_coo_tensor([[1, 0, 1], [0, 1, 0]], [1.0, 2.0, 3.0], requires_grad=True)
        self.assertEqual(torch.autograd.grad((a @ x).sum(), a)[0].tolist(), [[1, 2], [1, 2]])
        (da,) = torch.autograd.grad(torch.sparse.mm(a, x).sum(), a)
        self.assertEqual(da._indices().tolist(), [[0, 1], [1, 0]])

        tied = torch.tensor([[6.0, -1.0, 6.0]]).to_sparse_csr().requires_grad_()
        torch.sparse.mm(tied, torch.ones(3, 1), "amax").sum().backward()
        self.assertEqual(tied.grad.values().tolist(), [1, 0, 0])

        table = torch.zeros(2, 1, requires_grad=True)
        sgd = torch.optim.SGD([table], lr=1, momentum=0.5)
        step_on_row(sgd, table, 0)
        step_on_row(sgd, table, 1)
        self.assertEqual(table.tolist(), [[-1.5], [-1]])

    def test_meaning_of_edge_cases(self):
        for columns in [0, 2], [1, 0]:
            arguments = [0, 2], columns, [1.0, 2.0], (1, 2)
            self.assertEqual(torch.sparse_csr_tensor(*arguments).col_indices().tolist(), columns)
            with self.assertRaisesRegex(RuntimeError, "col_indices"):
                torch.sparse_csr_tensor(*arguments, check_invariants=True)
        self.assertEqual((torch.ones(1).float() + torch.ones(1)).dtype, torch.float64)
        masked = torch.full((1, 2), -torch.inf)
        self.assertTrue(masked.softmax(1).isnan().all())
        self.assertTrue(torch.sparse.softmax(masked.to_sparse(), 1).to_dense().isnan().all())
        self.assertTrue(torch.ones(0).mean().isnan())
        x = torch.zeros((), requires_grad=True)
        self.assertTrue(torch.autograd.grad(torch.where(x > 0, x.log(), 0), x)[0].isnan())
        bags = F.embedding_bag(torch.tensor([0, 1]), torch.eye(2), torch.tensor([0, 1]))
        self.assertEqual(len(bags), 2)


if __name__ == "__main__":
    unittest.main()
