"""PyTorch's routes for the pointwise formulas of worker/formula_jobs.cpp."""

import math
from collections.abc import Callable
from functools import partial

import torch
from pytorch_routes import Job, Operands, Results, Routes, Tensor
from torch.nn import functional

Formula = Callable[..., Tensor]


def eager(loss: Formula, arguments: Results) -> Job:
    leaves = [argument.detach().requires_grad_() for argument in arguments.values()]

    def call() -> Results:
        value = loss(*leaves)
        return dict(zip(arguments, torch.autograd.grad(value, leaves), strict=True), loss=value)

    return Job(call)


def compiled(loss: Formula, arguments: Results) -> Job:
    """The value and the gradients are one graph, so that the two passes can be fused."""
    torch.compiler.reset()  # every formula would count as a recompilation of one wrapper
    both = torch.func.grad_and_value(loss, tuple(range(len(arguments))))
    fused = torch.compile(both, fullgraph=True, dynamic=False)

    def call() -> Results:
        gradients, value = fused(*arguments.values())
        return dict(zip(arguments, gradients, strict=True), loss=value)

    return Job(call)


def routes(loss: Formula, **arguments: Tensor) -> Routes:
    """Each argument has the name of its gradient."""
    return {
        "pytorch/as_written": partial(eager, loss, arguments),
        "torch_compile/as_written": partial(compiled, loss, arguments),
    }


def layer_routes(native: Formula, written: Formula, g: Tensor, **arguments: Tensor) -> Routes:
    """For sum(layer * G). The native layer gets G as its cotangent, and no product is stored."""
    leaves = [argument.detach().requires_grad_() for argument in arguments.values()]

    def call() -> Results:
        y = native(*leaves)
        value = torch.dot(y.detach().flatten(), g.flatten())
        return dict(zip(arguments, torch.autograd.grad(y, leaves, g), strict=True), loss=value)

    return {
        "pytorch/native": lambda: Job(call),
        **routes(lambda *x: (written(*x) * g).sum(), **arguments),
    }


def formula(o: Operands) -> Routes:
    y = o.flat("g")

    def loss(a: Tensor, x: Tensor) -> Tensor:
        return (a * x * (1 - x * x) / (1 + x * x) + 0.5 * x - y).square().sum()

    return routes(loss, du=o.flat("u")[0], dx=o.flat("x"))


def logistic(o: Operands) -> Routes:
    y = o.dense("g")

    def written(x: Tensor, u: Tensor, v: Tensor) -> Tensor:
        z = x * u + v[:, None]
        return (functional.softplus(z) - y * z).sum()

    def native(x: Tensor, u: Tensor, v: Tensor) -> Tensor:
        z = torch.addcmul(v[:, None], x, u)
        return functional.binary_cross_entropy_with_logits(z, y, reduction="sum")

    arguments = {"dx": o.dense("x"), "du": o.flat("u"), "dv": o.flat("v")}
    return {"pytorch/native": partial(eager, native, arguments), **routes(written, **arguments)}


def gaussian(o: Operands) -> Routes:
    def loss(x: Tensor, u: Tensor, v: Tensor) -> Tensor:
        return (0.5 * ((x - u) * torch.exp(-v[:, None])).square() + v[:, None]).sum()

    return routes(loss, dx=o.dense("x"), du=o.flat("u"), dv=o.flat("v"))


def stored_chain(o: Operands) -> Routes:
    """On the vectors of stored values, with each entry's row found beforehand."""
    b, rows = o.flat("g"), torch.repeat_interleave(o.flat("A.offsets", "i8").diff())

    def loss(a: Tensor, v: Tensor) -> Tensor:
        return torch.log1p((a * v.index_select(0, rows) - b).square()).sum()

    return routes(loss, dx=o.flat("x"), dv=o.flat("v"))


def gelu(o: Operands) -> Routes:
    return layer_routes(functional.gelu, functional.gelu, o.dense("g"), dx=o.dense("x"))


def gelu_tanh(o: Operands) -> Routes:
    def written(x: Tensor) -> Tensor:
        return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))

    native = partial(functional.gelu, approximate="tanh")
    return layer_routes(native, written, o.dense("g"), dx=o.dense("x"))


def layer_norm(o: Operands) -> Routes:
    def native(x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
        return functional.layer_norm(x, gain.shape, gain, bias)

    def written(x: Tensor, gain: Tensor, bias: Tensor) -> Tensor:
        centred = x - x.mean(1, keepdim=True)
        return centred * torch.rsqrt(centred.square().mean(1, keepdim=True) + 1e-5) * gain + bias

    g, arguments = o.dense("g"), {"dx": o.dense("x"), "du": o.flat("u"), "dv": o.flat("v")}
    return {
        **layer_routes(native, written, g, **arguments),
        "torch_compile/native": partial(compiled, lambda *x: (native(*x) * g).sum(), arguments),
    }


WORKS = formula, logistic, gaussian, stored_chain, gelu, gelu_tanh, layer_norm
