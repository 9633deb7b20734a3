"""Random tensors on the default device."""

import math

import torch
from torch import Tensor


def uniform(low: float, high: float, *shape: int) -> Tensor:
    return low + (high - low) * torch.rand(shape)


def log_uniform(low: float, high: float, *shape: int) -> Tensor:
    return uniform(math.log(low), math.log(high), *shape).exp()


def decibels(low_db: float, high_db: float, *shape: int) -> Tensor:
    """An amplitude."""
    return 10 ** (uniform(low_db, high_db, *shape) / 20)


def chance(probability: float, *shape: int) -> Tensor:
    return torch.rand(shape) < probability


def directions(*shape: int) -> Tensor:
    """Unit vectors, even over the sphere."""
    return torch.nn.functional.normalize(torch.randn(*shape, 3), dim=-1)


def ripple(position: Tensor, *shape: int) -> Tensor:
    """Smooth curves of unit variance over `position` in 0..1, as (*shape, position)."""
    waves = torch.cos(math.pi * torch.arange(6)[:, None] * position)
    return torch.randn(*shape, 6) @ waves / 3.5**0.5
