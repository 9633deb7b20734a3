"""When a source of a training scene is to be found."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .features import bank_power, bank_weights, bin_frequencies_hz
from .settings import FRAMES_PER_HOP

LAST_FRAMES = slice(FRAMES_PER_HOP - 1, None, FRAMES_PER_HOP)  # of each hop
HOLD_FRAMES = 19  # A talker counts as present through pauses of 0.3 s,
SHORT_HOLD_FRAMES = 12  # and anything else through 0.2 s.


def loudness_weights() -> Tensor:
    """Each bank's width times its A-weight, of which only the fall below 1 kHz matters here."""
    square_hz = (bank_weights() @ bin_frequencies_hz()) ** 2
    a_weight = square_hz**2 / ((square_hz + 107.7**2) * (square_hz + 737.9**2))
    return a_weight * (bank_weights() > 0).sum(1)


def standing(
    direct: Tensor, sound: Tensor, band: Tensor, sounding: Tensor, is_narrow: Tensor
) -> Tensor:
    """How far the direct sound stands out of the mix, for each (scene, source, frame).

    That is its share of the power across the banks of `band`, or half its share in a few of them.
    A narrow sound fills too few banks for either, so its share of the loudness counts too.
    """
    own, mix = bank_power(direct), bank_power(sound).mean(1, keepdim=True).clamp(min=1e-20)
    of_loudness = (own @ loudness_weights()) / (mix @ loudness_weights())
    shares = torch.cat([own / mix, of_loudness[..., None]], -1).clamp(max=1)
    weights = sounding.float()[..., None]
    index = torch.arange(sounding.shape[-1])
    around = ((index[:, None] - index).abs() <= HOLD_FRAMES).float()
    shares = (around @ (shares * weights)) / (around @ weights).clamp(min=1)

    of_banks, of_loudness = shares[..., :-1], shares[..., -1]
    banks_in_band = (band.float() @ bank_weights().T > 0).sum(-1).clamp(min=1)[:, None, None]
    across = torch.maximum(of_banks.sum(-1) / banks_in_band, of_banks.topk(3).values.mean(-1) / 2)
    return torch.maximum(across, 1.3 * of_loudness * is_narrow[..., None])


def prominence(standing: Tensor, is_background: Tensor) -> Tensor:
    """From 0 to 1. A source is worth reporting from a standing of about a fifth: sooner if it
    comes and goes, and later if it has always been there."""
    favour = torch.where(is_background, 0.75, 1.8)[..., None]
    return ((standing * favour - 0.14) / 0.12).clamp(0, 1)


def held(values: Tensor, is_speech: Tensor) -> Tensor:
    """For each (scene, hop, source), the highest of its recent frames' values."""
    long, short = (
        F.max_pool1d(F.pad(values, (frames - 1, 0)), frames, 1)
        for frames in (HOLD_FRAMES, SHORT_HOLD_FRAMES)
    )
    return torch.where(is_speech[..., None], long, short)[..., LAST_FRAMES].mT
