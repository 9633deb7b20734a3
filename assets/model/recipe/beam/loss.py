"""What training minimises. The beam's terms are errors in decibels, sequence by sequence."""

import torch
import torch.nn.functional as F
from torch import Tensor

WEIGHTS = {"plain": 0.7, "compressed": 0.1, "magnitude": 0.15, "activity": 10.0, "recognised": 1.8}
# No error counts that is further below the input than this, or else the sequences in which the
# target is silent would outweigh all others.
PLAIN_FLOOR, COMPRESSED_FLOOR, RECOGNISED_FLOOR = 3e-4, 3e-3, 0.1
# A recogniser minds a hole in the voice more than noise, so a lack counts this much more.
LACK_WEIGHT = 1.7


def compressed(spectra: Tensor, level: Tensor) -> tuple[Tensor, Tensor]:
    """Spectra and magnitudes under a square root, so that the weak sounds of speech count too."""
    power = spectra.square().sum(-1, keepdim=True) + 1e-5 * level[:, None, None, None]
    magnitude = power.sqrt().sqrt()
    return spectra / magnitude, magnitude


def error_db(error: Tensor, reference: Tensor, floor: float) -> Tensor:
    return 10 * (error.square().sum(-1).mean((1, 2)) / reference + floor).log10().mean()


def recognised_error_db(got: Tensor, wanted: Tensor) -> Tensor:
    """Both are the recogniser's states. Each layer's error is set against how much it varies."""
    got, wanted = got.float(), wanted.float()
    spread = wanted.var((0, 2)).mean(-1)
    error = ((got - wanted).square().mean((2, 3)) / spread).mean(1)
    return 10 * (error + RECOGNISED_FLOOR).log10().mean()


def losses(
    spectra: tuple[Tensor, Tensor],
    states: tuple[Tensor, Tensor],
    level: Tensor,
    logits: Tensor,
    active: Tensor,
) -> Tensor:
    """The terms of `WEIGHTS`. Each pair is what the beam gave and what was wanted.

    Spectra are (scene, frame, bin, 2), and `level` is each scene's mean input power.
    """
    got, wanted = spectra
    got_spectra, got_magnitudes = compressed(got, level)
    wanted_spectra, wanted_magnitudes = compressed(wanted, level)
    reference = 0.3 * level.sqrt()  # This is about the mean magnitude of speech at that level.
    excess = got_magnitudes - wanted_magnitudes
    return torch.stack(
        [
            error_db(got - wanted, level, PLAIN_FLOOR),
            error_db(got_spectra - wanted_spectra, reference, COMPRESSED_FLOOR),
            error_db(
                torch.where(excess < 0, LACK_WEIGHT * excess, excess), reference, COMPRESSED_FLOOR
            ),
            F.binary_cross_entropy_with_logits(logits[..., 0], active),
            recognised_error_db(*states),
        ]
    )
