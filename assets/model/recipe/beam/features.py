"""From spectra and directions to what the networks see. The runtime computes exactly this.

Unless a comment says otherwise, a tensor is (scene, bin or band, frame).
"""

from dataclasses import dataclass
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from .beamformers import (
    SILENT_POWER,
    diffuse_covariance,
    mvdr,
    power,
    steering_vectors,
)
from .settings import (
    ACTIVITY_BAND_WIDTHS,
    BAND_WIDTHS,
    BINS,
    INTERFERER_POWER,
    LEVEL_RATE,
    MATCHED_BINS,
    MATCHING_RATE,
)


@dataclass
class Inputs:
    bands: Tensor  # (scene, frame, band, feature)
    activity: Tensor  # (scene, frame, feature)
    basis: Tensor  # (scene, frame, signal, real or imaginary, bin)


@cache
def membership(widths: tuple[int, ...]) -> Tensor:
    """A matrix (band, bin) that is 1 where the bin belongs to the band."""
    return torch.eye(len(widths)).repeat_interleave(torch.tensor(widths), 1)


def band_mean(values: Tensor, widths: tuple[int, ...] = BAND_WIDTHS) -> Tensor:
    return F.normalize(membership(widths), p=1, dim=1) @ values


def slow_mean(values: Tensor, least_rate: float = LEVEL_RATE) -> Tensor:
    """mean += (value − mean) · max(1 / (k + 1), least_rate) in frame k, which is included."""
    frame = torch.arange(values.shape[-1])
    rate = (1 / (frame + 1)).clamp(min=least_rate)
    kept = torch.where(frame > frame[:, None], 1 - rate, 1).cumprod(1)
    return values @ (rate[:, None] * kept).triu()


def ratio(part: Tensor, whole: Tensor) -> Tensor:
    return part / (whole + SILENT_POWER)


def compress(value: Tensor) -> Tensor:
    """A natural logarithm that ends 40 dB below 1."""
    return (value + 1e-4).log() / 3


def unexplained(share: Tensor) -> Tensor:
    """This resolves shares close to 1, which tell a lone direct sound from everything else."""
    return compress((1 - share).clamp(min=0) + 1e-3)


def matching_gains(spectra: Tensor) -> Tensor:
    """Gains (scene, 1, mic, frame) that even out the microphones' sensitivities.

    At low frequencies, a mismatch of 1 dB hides the small phase differences that tell directions
    apart. Each bin of each frame counts alike, however loud it is.
    """
    powers = power(spectra[:, :MATCHED_BINS])
    shares = ratio(powers, powers.mean(2, keepdim=True)).mean(1, keepdim=True)
    shares = slow_mean(shares, MATCHING_RATE) + 1e-3
    return (shares.mean(2, keepdim=True) / shares).sqrt().clamp(0.5, 2)


def levels(total: Tensor, widths: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """A band's power against its slow mean, and that mean against the mean of all bands'."""
    now = band_mean(total, widths)
    slow = slow_mean(now)
    return compress(ratio(now, slow)), compress(ratio(slow, slow.mean(1, keepdim=True))) + 1


def activity_features(
    total: Tensor, beam: Tensor, array_gain: Tensor, whitened: Tensor, rival: Tensor, mics: int
) -> Tensor:
    """The result is (scene, frame, feature): eight features for each band, and then 1 / mics."""

    def mean(values: Tensor) -> Tensor:
        return band_mean(values, ACTIVITY_BAND_WIDTHS)

    explained = power(beam) * array_gain
    share, rival_share = ratio(explained, whitened), ratio(rival, whitened)
    features = [
        4 * mean(share) - 1,
        4 * mean(rival_share) - 1,
        4 * mean((share - rival_share).relu()),
        2 * unexplained(ratio(mean(explained), mean(whitened))),
        2 * compress(ratio(mean(power(beam)), mean(total))),
        *levels(total, ACTIVITY_BAND_WIDTHS),
        2 * mean(1 / array_gain),
    ]
    stacked = torch.stack(torch.broadcast_tensors(*features), -1).transpose(1, 2)
    return F.pad(stacked.flatten(2), (0, 1), value=1 / mics)


def network_inputs(spectra: Tensor, mics_m: Tensor, toward: Tensor, known: Tensor) -> Inputs:
    """`spectra` is (scene, bin, mic, frame), and has been multiplied by its `matching_gains`.

    `mics_m` is measured from the array's centre. `toward` (scene, direction, 3) has unit vectors
    to the target and then to at least one other direction. `known` (scene, direction − 1) says
    which of those others count.
    """
    mics = mics_m.shape[1]
    steering, diffuse = steering_vectors(mics_m, toward), diffuse_covariance(mics_m)
    target, others = steering[..., :1], steering[..., 1:] * known[:, None, None]
    fixed = mvdr(diffuse, steering, spectra)
    nulling = mvdr(diffuse + INTERFERER_POWER * others @ others.mH, target, spectra)

    superdirective, array_gain = fixed.output[:, :, 0], fixed.array_gain[:, :, 0]
    delay_and_sum = (target.conj() * spectra).mean(2)
    alternatives = [delay_and_sum, nulling.output[:, :, 0]]
    # The frame before is turned by the phase through which each bin's centre advances in a step.
    advance = torch.tensor([1, 1j, -1, -1j]).repeat(BINS // 4)[:, None]
    earlier = advance * F.pad(superdirective, (1, -1))
    basis = [superdirective, *(beam - superdirective for beam in alternatives), earlier]

    total = power(spectra).mean(2)
    explained = fixed.explained_power()
    rival = (explained[:, :, 1:] * known[:, None, :, None]).amax(2)
    band_total, band_beam = band_mean(total), band_mean(power(superdirective))
    whitened = band_mean(fixed.whitened_power[:, :, 0])
    share = ratio(band_mean(explained[:, :, 0]), whitened)
    rise, tilt = levels(total, BAND_WIDTHS)
    features = [
        compress(ratio(band_beam, band_total)),
        *(compress(ratio(band_mean(power(beam)), band_total)) for beam in alternatives),
        2 * share - 1,
        unexplained(share),
        2 * ratio(band_mean(rival), whitened) - 1,
        compress(ratio(whitened, mics * band_total)),
        rise,
        slow_mean(rise),
        tilt,
        compress(band_mean(array_gain)),
        compress(band_mean(nulling.array_gain[:, :, 0] / array_gain)),
        torch.linspace(-1, 1, len(BAND_WIDTHS))[:, None],
        torch.tensor(BAND_WIDTHS).reciprocal()[:, None],
        torch.tensor(2 / mics),
    ]
    for signal in basis[1:]:
        cross, both = signal * superdirective.conj(), band_mean(power(signal)) + band_beam
        features += [3 * ratio(band_mean(part), both) for part in (cross.real, cross.imag)]

    return Inputs(
        torch.stack(torch.broadcast_tensors(*features), -1).transpose(1, 2),
        activity_features(
            total, superdirective, array_gain, fixed.whitened_power[:, :, 0], rival, mics
        ),
        torch.view_as_real(torch.stack(basis, -1)).movedim(1, -1),
    )
