"""Rigid bodies that carry the microphones: balls, heads and cylinders.

A body lengthens the paths around it and shades its far side. Both follow from the series for a
plane wave on a rigid sphere or cylinder (Morse and Ingard, Theoretical Acoustics, chapter 8).
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from scipy.special import eval_legendre, h2vp, spherical_jn, spherical_yn
from torch import Tensor

from .draw import chance, directions, uniform
from .settings import FLAT, LINE

# The tables go by ka, the body's circumference in wavelengths, and by the angle of incidence.
MOST_KA, KA_STEPS, ANGLES = 30.0, 600, 361
ORDERS = 60  # The terms vanish a little beyond the order ka.


@cache
def scattering() -> Tensor:
    """For a sphere and a cylinder, against a free field, as (body, ka, angle, 2): the logarithm
    of the gain, and the longer path in radii."""
    ka = np.linspace(0, MOST_KA, KA_STEPS + 1)[1:, None]
    angle, order = np.linspace(0, math.pi, ANGLES), np.arange(ORDERS)
    slope = spherical_jn(order, ka, True) - 1j * spherical_yn(order, ka, True)
    of_sphere = (2 * order + 1) * 1j ** (order - 1) / (ka**2 * slope)
    of_cylinder = np.where(order, 4, 2) * 1j ** (order - 1) / (math.pi * ka * h2vp(order, ka))
    sphere = of_sphere @ eval_legendre(order[:, None], np.cos(angle))
    cylinder = of_cylinder @ np.cos(order[:, None] * angle)
    change = np.stack([sphere, cylinder]) * np.exp(-1j * ka * np.cos(angle))
    detour = -np.unwrap(np.angle(change), axis=1) / ka
    return torch.tensor(np.stack([np.log(np.abs(change)), detour], -1), dtype=torch.float32)


@dataclass
class Housings:
    """Each microphone lies on a body of its own radius, so that a head need not be round."""

    outward_m: Tensor  # (scene, mic, 3), from the body's centre or axis
    axis: Tensor  # (scene, 3), a unit vector for a cylinder and zero for a sphere
    solidity: Tensor  # (scene,), from 0 for an open frame to 1 for a closed body

    def of(self, scenes: Tensor) -> "Housings":
        return Housings(self.outward_m[scenes], self.axis[scenes], self.solidity[scenes])

    def scatter(self, toward: Tensor, wavenumbers: Tensor) -> tuple[Tensor, Tensor]:
        """For unit vectors (scene, wave, 3): the logarithm of the gain and the longer path in
        metres, each as (scene, mic, wave, wavenumber)."""
        across = toward - (toward @ self.axis[..., None]) * self.axis[:, None]
        cosine = F.normalize(self.outward_m, dim=-1) @ F.normalize(across, dim=-1).mT
        angle = (cosine.clamp(-1, 1).acos() * ((ANGLES - 1) / math.pi)).round().long()[..., None]
        radius_m = (self.outward_m.norm(dim=-1)[..., None] * across.norm(dim=-1)[:, None])[
            ..., None
        ]
        ka = (radius_m * wavenumbers * (KA_STEPS / MOST_KA)).long().clamp(max=KA_STEPS - 1)
        body = self.axis.any(-1).long()[:, None, None, None]
        gain, detour = scattering()[body, ka, angle].unbind(-1)
        solidity = self.solidity[:, None, None, None]
        return solidity * gain, solidity * radius_m * detour


def random_housings(mics_m: Tensor, shape: int, mounts: Tensor) -> Housings:
    """For microphones in the model's frame, which `mounts` turn into the room's."""
    scenes = len(mics_m)
    radius_m = mics_m.norm(dim=-1).amax(1, keepdim=True)
    # A ring may lie above or below the body's widest part, and a line on its front.
    up = torch.eye(3)[2]
    aside = up * uniform(-1.2, 0.6, scenes, 1) if shape == FLAT else 0.7 * directions(scenes)
    centre_m = chance(0.55, scenes, 1) * aside * radius_m * torch.rand(scenes, 1).sqrt()
    axis = up * chance(0 if shape == LINE else 0.35, scenes, 1)
    outward_m = mics_m - centre_m[:, None]
    outward_m = outward_m - outward_m * axis[:, None]
    solidity = torch.where(chance(0.55, scenes), 1, uniform(0.25, 1.15, scenes))
    return Housings(outward_m @ mounts.mT, (mounts @ axis[..., None])[..., 0], solidity)
