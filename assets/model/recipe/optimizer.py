"""Muon for the hidden matrices and Adam for the rest, in a form that a CUDA graph can hold."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

MOMENTUM = 0.95
WEIGHT_DECAY = 0.02


def orthogonalise(matrices: Tensor) -> Tensor:
    """Push every singular value toward 1 by five Newton-Schulz steps (Jordan et al., 2024)."""
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = 3.4445 * matrices + (-4.775 * gram + 2.0315 * gram @ gram) @ matrices
    return matrices


class Optimizer:
    def __init__(self, network: nn.Module) -> None:
        self.rate = torch.zeros(())
        self.hidden = [p for p in network.parameters() if p.dim() == 2 and len(p) >= 32]
        rest = [p for p in network.parameters() if not any(p is q for q in self.hidden)]
        self.adam = torch.optim.Adam(
            rest, self.rate, (0.9, 0.99), capturable=self.rate.is_cuda, fused=self.rate.is_cuda
        )
        # Padding with zeros changes no singular value, and lets all matrices share each product.
        rows, columns = (max(p.shape[axis] for p in self.hidden) for axis in (0, 1))
        self.velocity = torch.zeros(len(self.hidden), rows, columns)

    def state(self) -> list[Tensor]:
        """All that it remembers, once it has taken a step. A CUDA graph holds these tensors."""
        return [self.velocity, *(part for own in self.adam.state.values() for part in own.values())]

    @torch.no_grad()
    def step(self) -> None:
        _, rows, columns = self.velocity.shape
        padded = []
        for matrix in self.hidden:
            assert matrix.grad is not None
            padded.append(F.pad(matrix.grad, (0, columns - matrix.shape[1], 0, rows - len(matrix))))
        gradient = torch.stack(padded)
        self.velocity.lerp_(gradient, 1 - MOMENTUM)
        updates = orthogonalise(gradient.lerp(self.velocity, MOMENTUM)) * self.rate
        kept = 1 - WEIGHT_DECAY * self.rate
        for matrix, update in zip(self.hidden, updates, strict=True):
            as_large_as_adams = 0.2 * max(matrix.shape) ** 0.5
            matrix.mul_(kept).sub_(
                update[: len(matrix), : matrix.shape[1]], alpha=as_large_as_adams
            )
        self.adam.step()
