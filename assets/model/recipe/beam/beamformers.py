"""Steering vectors, and MVDR beams (Capon, 1969) for a covariance that is assumed."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from .frames import wavenumbers
from .settings import LOADING

# This is added to every power that divides, so that digital silence gives zeros.
SILENT_POWER = 1e-20


@dataclass
class Beams:
    """For a covariance R, steering vectors a and spectra x. Tensors end in the frame's axis."""

    output: Tensor  # aᴴR⁻¹x / aᴴR⁻¹a, for each direction
    array_gain: Tensor  # aᴴR⁻¹a, for each direction
    whitened_power: Tensor  # xᴴR⁻¹x

    def explained_power(self) -> Tensor:
        """The part of the whitened power that a plane wave from each direction accounts for."""
        return power(self.output) * self.array_gain


def power(values: Tensor) -> Tensor:
    return values.real.square() + values.imag.square()


def steering_vectors(mics_m: Tensor, toward: Tensor) -> Tensor:
    """Plane waves (scene, bin, mic, direction), with zero phase at the origin of `mics_m`."""
    return torch.exp(1j * wavenumbers()[:, None, None] * (mics_m @ toward.mT)[:, None])


def diffuse_covariance(mics_m: Tensor) -> Tensor:
    """A spherically diffuse field with diagonal loading, as (scene, bin, mic, mic)."""
    apart_m = (mics_m[:, :, None] - mics_m[:, None]).norm(dim=-1)
    coherence = torch.sinc(wavenumbers()[:, None, None] * apart_m[:, None] / math.pi)
    return coherence + LOADING * torch.eye(mics_m.shape[1]) + 0j


def whiten(covariance: Tensor, vectors: Tensor) -> Tensor:
    """L⁻¹ times `vectors`, where L is the Cholesky factor of `covariance`.

    The elimination is written out, since so many tiny matrices suit elementwise operations.
    """
    rows, whitened = torch.cat([covariance, vectors], -1), []
    for remaining in reversed(range(covariance.shape[-1])):
        row = rows[..., :1, 1:] * rows[..., :1, :1].real.rsqrt()
        whitened.append(row[..., remaining:])
        rows = torch.addcmul(rows[..., 1:, 1:], row[..., :remaining].mH, row, value=-1)
    return torch.cat(whitened, -2)


def mvdr(covariance: Tensor, steering: Tensor, spectra: Tensor) -> Beams:
    """`steering` is (..., mic, direction) and `spectra` is (..., mic, frame)."""
    directions = steering.shape[-1]
    whitened = whiten(covariance, torch.cat([steering, spectra], -1))
    steering, spectra = whitened[..., :directions], whitened[..., directions:]
    array_gain = power(steering).sum(-2)[..., None]
    output = steering.mH @ spectra / array_gain
    return Beams(output, array_gain, power(spectra).sum(-2, keepdim=True))
