"""Runs PyTorch's routes for compare. workers.py lists the commands."""

import json
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import torch
from pytorch_routes import Job, Operands, routes_of


def seconds_per_call(call: Callable[[], object], least: float) -> float:
    start = time.perf_counter()
    calls = 0
    while calls == 0 or time.perf_counter() - start < least:
        call()
        calls += 1
    return (time.perf_counter() - start) / calls


class Session:
    def __init__(self, case: dict[str, Any]) -> None:
        self.operands = Operands(case)
        self.routes = routes_of(self.operands)
        self.jobs: dict[int, Job] = {}

    def prepare(self, index: int) -> dict[str, float]:
        start = time.perf_counter()
        job = self.jobs[index] = list(self.routes.values())[index]()
        results = job.call()
        first = time.perf_counter() - start
        errors = []
        for name, found in (job.check() if job.check else results).items():
            expected = self.operands.like(name, found)
            scale = expected.abs().max()
            if name == "loss" and self.operands.work == "gradient":  # its terms may cancel
                scale = scale.clamp(min=(self.operands.entries * self.operands.width / 27) ** 0.5)
            errors.append((found.detach() - expected).abs().max() / scale)
        return {"first": first, "error": torch.stack(errors).max().item()}


def main() -> None:
    warnings.filterwarnings("ignore", "Sparse")
    session = None
    for line in sys.stdin:
        command, _, rest = line.strip().partition(" ")
        reply: object
        if command == "describe":
            reply = {"pytorch": torch.__version__, "pytorch_threads": torch.get_num_threads()}
        elif command == "case":
            session = Session(json.loads(rest))
            reply = list(session.routes)
        else:
            assert session
            route, _, seconds = rest.partition(" ")
            if command == "prepare":
                reply = session.prepare(int(route))
            else:
                reply = seconds_per_call(session.jobs[int(route)].call, float(seconds))
        print("ok", json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
