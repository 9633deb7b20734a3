"""What training minimises. The beam's terms are errors in decibels, sequence by sequence."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .frames import analyse, synthesise

# The terms are the plain error, the compressed error, the compressed magnitudes' error, and the
# activity's cross-entropy.
WEIGHTS = (0.65, 0.1, 0.25, 5.0)
# No error counts that is further below the input than this, or else the sequences in which the
# target is silent would outweigh all others.
PLAIN_FLOOR, COMPRESSED_FLOOR = 3e-4, 3e-3
# A recogniser minds a hole in the voice more than noise, so a lack counts this much more.
LACK_WEIGHT = 1.7


def as_heard(spectra: Tensor) -> Tensor:
    """The spectra of the audio that `spectra` turn into, since overlapping frames can cancel."""
    return torch.view_as_real(analyse(synthesise(torch.view_as_complex(spectra))))


def compressed(spectra: Tensor, level: Tensor) -> tuple[Tensor, Tensor]:
    """Spectra and magnitudes under a square root, so that the weak sounds of speech count too."""
    power = spectra.square().sum(-1, keepdim=True) + 1e-5 * level[:, None, None, None]
    magnitude = power.sqrt().sqrt()
    return spectra / magnitude, magnitude


def error_db(error: Tensor, reference: Tensor, floor: float) -> Tensor:
    return 10 * (error.square().sum(-1).mean((1, 2)) / reference + floor).log10().mean()


def losses(got: Tensor, wanted: Tensor, total: Tensor, logits: Tensor, active: Tensor) -> Tensor:
    """Spectra are (scene, frame, bin, 2), and `total` (scene, frame) is the input's mean power."""
    level = total.mean(1) + 1e-6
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
        ]
    )
