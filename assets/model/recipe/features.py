"""From spectra to what the network sees. The runtime's engines compute exactly this."""

import math
from functools import cache
from itertools import combinations

import torch
from torch import Tensor

from .geometry import Arrays, unit_vectors
from .settings import (
    AZIMUTHS,
    BANKS,
    EMPHASIS_FORGETTING,
    FFT,
    FRAME_STEP,
    HIGH_HZ,
    LAG_STEP,
    LINE,
    LOW_HZ,
    RATE_HZ,
    RINGS_DEG,
    SPEED_OF_SOUND_M_S,
)

SILENT_POWER = 1e-30
CONTRAST_FLOOR = 0.002
LEVEL_KEEPS = (0.5, 0.85, 0.985)  # per frame: 20 ms, 100 ms and 1 s
STEADY_KEEP = 0.9
EMPHASIS_REACH = 5.0  # as a logarithm, either way


def bin_frequencies_hz() -> Tensor:
    return torch.arange(FFT // 2 + 1) * (RATE_HZ / FFT)


def wavenumbers() -> Tensor:
    return math.tau * bin_frequencies_hz() / SPEED_OF_SOUND_M_S


def spectra(audio: Tensor) -> Tensor:
    """(..., sample) to (..., frame, bin)."""
    frames: Tensor = torch.fft.rfft(audio.unfold(-1, FFT, FRAME_STEP) * torch.hann_window(FFT))
    return frames


@cache
def bank_weights() -> Tensor:
    """(bank, bin): triangles, even in mel, that each sum to 1."""
    edges = torch.linspace(math.log1p(LOW_HZ / 700), math.log1p(HIGH_HZ / 700), BANKS + 2)
    mel = torch.log1p(bin_frequencies_hz() / 700)
    weights = (1 - (mel - edges[1:-1, None]).abs() / (edges[1] - edges[0])).clamp(min=0)
    return weights / weights.sum(1, keepdim=True)


def bank_power(sound: Tensor) -> Tensor:
    """(..., bin) to (..., bank)."""
    return (sound.real.square() + sound.imag.square()) @ bank_weights().T


@cache
def steered_directions(shape: int) -> Tensor:
    """(azimuth × ring, 3)."""
    azimuth = torch.arange(AZIMUTHS) * math.tau / AZIMUTHS
    return unit_vectors(azimuth[:, None], torch.tensor(RINGS_DEG[shape]).deg2rad()).flatten(0, 1)


def emphasis(power: Tensor) -> Tensor:
    """For each (scene, frame, bin), its power over the geometric mean of the frames before."""
    index = torch.arange(power.shape[1])
    past = (EMPHASIS_FORGETTING ** (index[:, None] - index - 1).clamp(min=0)).tril(-1)
    audible, level = (power > SILENT_POWER).float(), power.clamp(min=SILENT_POWER).log()
    weight = past @ audible
    rise = (level * weight - past @ (level * audible)) / weight.clamp(min=1e-6)
    return audible * rise.clamp(-EMPHASIS_REACH, EMPHASIS_REACH).exp()


def bank_scales(emphases: Tensor) -> Tensor:
    """What keeps each bank's correlations of noise as large as they would be with no emphasis."""
    squares = bank_weights().square()
    return (squares.sum(1) / (emphases.square() @ squares.T).clamp(min=1e-8)).sqrt()


def steered_maps(sound: Tensor, emphases: Tensor, arrays: Arrays, dtype: torch.dtype) -> Tensor:
    """(scene, frame, bank, direction): the pairs' mean GCC-PHAT at each direction's lag.

    Each bin counts as its emphasis says, and each bank still lacks its factor of `bank_scales`.

    Both the transform and the interpolation between its lags are dense matrix products here,
    which in half precision is the quickest way through a GPU's matrix units.
    """
    scenes, mics, frames, _ = sound.shape
    widest = 2 * arrays.radius_m * RATE_HZ / SPEED_OF_SOUND_M_S / LAG_STEP
    half_lags = 4 * math.ceil((widest + 1) / 4)
    lags = torch.arange(-half_lags, half_lags)
    angle = math.tau / FFT * LAG_STEP * torch.arange(FFT // 2 + 1)[:, None] * lags
    waves = torch.stack([angle.cos(), angle.sin()], 1)  # (bin, part, lag)
    transform = (bank_weights()[:, :, None, None] * waves).flatten(1, 2)[:, :-2]
    transform = transform.transpose(0, 1).flatten(1).to(dtype)  # (bin × part, bank × lag)

    # The last bin is in no bank, and without it the sizes are even.
    phase = sound[..., :-1].sgn().mul_(emphases[:, None, :, :-1].sqrt())
    delay = arrays.mics_m @ steered_directions(arrays.shape).T * (RATE_HZ / SPEED_OF_SOUND_M_S)
    total = torch.zeros(scenes, frames * BANKS, delay.shape[-1], dtype=dtype)
    pairs = list(combinations(range(mics), 2))
    at_once = max(1, 2048 // len(lags))
    for start in range(0, len(pairs), at_once):
        correlations, pair_lags = [], []
        for first, second in pairs[start : start + at_once]:
            cross = torch.view_as_real(phase[:, first] * phase[:, second].conj())
            correlation = cross.flatten(2).to(dtype) @ transform
            correlations.append(correlation.view(scenes, -1, len(lags)))
            pair_lags.append((delay[:, first] - delay[:, second]) / LAG_STEP)
        lag = torch.stack(pair_lags, 1)[:, :, None]
        between = (1 - (lag - lags[:, None]).abs()).clamp(min=0).flatten(1, 2)
        total.baddbmm_(torch.cat(correlations, -1), between.to(dtype), alpha=1 / len(pairs))
    return total.unflatten(1, (frames, BANKS))


def running_mean(values: Tensor, audible: Tensor, keep: float) -> Tensor:
    """The causal mean over frames (dimension 1) of the audible values."""
    index = torch.arange(values.shape[1])
    weights = (keep ** (index[:, None] - index).clamp(min=0)).tril()
    return (weights @ (values * audible)) / (weights @ audible).clamp(min=1e-6)


def network_input(
    sound: Tensor, arrays: Arrays, dtype: torch.dtype = torch.float32
) -> tuple[Tensor, Tensor]:
    """Maps that have mean 0 and peak near 1, and cues (scene, frame, bank, cue)."""
    mics = sound.shape[1]
    bin_power = torch.view_as_real(sound).square().sum((1, -1))
    emphases = emphasis(bin_power)
    maps = steered_maps(sound, emphases, arrays, dtype)
    scales = bank_scales(emphases)
    peak, mean = maps.amax(-1) * scales, maps.mean(-1, dtype=torch.float32) * scales
    contrast = peak - mean + CONTRAST_FLOOR
    torch.addcmul((-mean / contrast)[..., None], maps, (scales / contrast)[..., None], out=maps)
    # The cues tell how near the maps come to what a lone plane wave would give.
    ceiling = (emphases @ bank_weights().T * scales).clamp(min=1e-3)
    peak, mean = peak / ceiling, mean / ceiling

    power = bin_power @ bank_weights().T
    audible = (power > SILENT_POWER).float()
    level = power.clamp(min=SILENT_POWER).log()
    onsets = [(level - running_mean(level, audible, keep)) / 2 for keep in LEVEL_KEEPS]
    tilt = (level - power.mean(-1, keepdim=True).clamp(min=SILENT_POWER).log()) / 4
    heard = [
        *(onset.clamp(-4, 4) for onset in onsets),
        running_mean(onsets[1].abs().clamp(max=4), audible, STEADY_KEEP) * 2,
        tilt.clamp(min=-4),
        peak * 2,
        running_mean(peak, audible, STEADY_KEEP) * 2,
        mean * 2,
        contrast.log() / 2 + 1,
        audible,
    ]

    centre_hz = bank_weights() @ bin_frequencies_hz()
    apart_m = (arrays.mics_m[:, :, None] - arrays.mics_m[:, None]).norm(dim=-1)
    spacing_m = apart_m.sum((1, 2)) / (mics * (mics - 1))
    one = torch.ones_like(level)
    known = [
        (math.tau * centre_hz / SPEED_OF_SOUND_M_S * spacing_m[:, None, None]).log() * one,
        (centre_hz / 1500).log() * one,
        2 / mics * one,
        (arrays.shape == LINE) * one,
    ]
    return maps, torch.stack([cue * audible for cue in heard] + known, -1)
