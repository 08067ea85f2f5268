"""AdamW in the eigenbasis of each matrix's gradients: SOAP (arXiv 2409.11321), on one side only.

Plain AdamW takes long over small differences between correlated inputs, such as a memory's
channels. Rotating the other side too, which is up to six times as wide, would dominate a CPU step.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_WIDEST = 320  # wider inputs leave the rotation to the outputs, and wider outputs to neither
REFRESH_STEPS = 20  # a GPU must wait for each refresh, since torch checks the eigenvectors
_GRAM_DECAY = 0.97
_EPSILON = 1e-8


def _as_rows(tensor: Tensor) -> Tensor | None:
    """A view whose last axis is the one to rotate, if any is narrow enough."""
    if tensor.ndim < 2:
        return None
    matrix = tensor.view(len(tensor), -1)
    if matrix.shape[1] <= _WIDEST:
        return matrix
    return matrix.t() if len(matrix) <= _WIDEST else None


def _refresh(state: dict[str, Tensor]) -> None:
    """Move to the present eigenbasis, and take both moments along."""
    gram = state["gram"]
    basis = torch.linalg.eigh(gram.double()).eigenvectors.to(gram.dtype).contiguous()
    turn = state["basis"].t() @ basis
    state["exp_avg"] = state["exp_avg"] @ turn
    state["exp_avg_sq"] = state["exp_avg_sq"] @ turn.square()
    state["basis"] = basis


class Soap(torch.optim.Optimizer):
    """Takes AdamW's settings. Vectors and very large matrices get plain AdamW."""

    def __init__(
        self,
        params: Iterable[Any],
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.99),
        weight_decay: float = 1e-2,
    ) -> None:
        super().__init__(params, {"lr": lr, "betas": betas, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None:
                    self._update(weight, weight.grad.contiguous(), group)

    def _update(self, weight: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        state = self.state[weight]
        rows = _as_rows(gradient)
        if not state:
            like = gradient if rows is None else rows
            state["step"] = 0
            state["exp_avg"], state["exp_avg_sq"] = (like.new_zeros(like.shape) for _ in range(2))
            if rows is not None:
                state["basis"] = torch.eye(rows.shape[1], dtype=rows.dtype, device=rows.device)
                state["gram"] = torch.zeros_like(state["basis"])
        state["step"] = step = state["step"] + 1
        if rows is not None:
            state["gram"].addmm_(rows.t(), rows, beta=_GRAM_DECAY)
            if step % REFRESH_STEPS == 0:
                _refresh(state)
            gradient = rows @ state["basis"]

        first, second = group["betas"]
        mean = state["exp_avg"].lerp_(gradient, 1 - first)
        square = state["exp_avg_sq"].mul_(second).addcmul_(gradient, gradient, value=1 - second)
        change = mean / square.sqrt().add_(_EPSILON)
        rate = group["lr"] * (1 - second**step) ** 0.5 / (1 - first**step)
        kept = 1 - group["lr"] * group["weight_decay"]
        if (matrix := _as_rows(weight)) is None:
            weight.mul_(kept).add_(change, alpha=-rate)
        else:
            matrix.addmm_(change, state["basis"].t(), beta=kept, alpha=-rate)
