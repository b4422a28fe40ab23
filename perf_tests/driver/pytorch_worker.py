"""Runs PyTorch's routes for compare. workers.py lists the commands."""

import json
import time
import warnings
from collections.abc import Callable

import torch
from pytorch_routes import Operands, routes_of
from serving import serve


class Session:
    def __init__(self, request: str) -> None:
        self.operands = Operands(json.loads(request))
        self.routes = routes_of(self.operands)
        self.names = list(self.routes)
        self.calls: dict[int, Callable[[], object]] = {}

    def prepare(self, index: int) -> dict[str, float]:
        start = time.perf_counter()
        job = self.routes[self.names[index]]()
        self.calls[index] = job.call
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


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Sparse")
    serve({"pytorch": torch.__version__, "pytorch_threads": torch.get_num_threads()}, Session)
