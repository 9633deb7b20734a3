"""What the sources emit: speech, recorded sounds, and synthetic machines and everyday noises."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from . import mulaw
from .draw import chance, decibels, log_uniform, ripple, uniform
from .settings import RATE_HZ


@dataclass
class Corpus:
    speech: Tensor
    other: Tensor

    @staticmethod
    def load(folder: Path) -> "Corpus":
        speech, other = (np.load(folder / f"{name}.npy") for name in ("speech", "other"))
        return Corpus(torch.tensor(mulaw.decode(speech)), torch.tensor(mulaw.decode(other)))


def excerpts(audio: Tensor, count: int, length: int) -> Tensor:
    """Random stretches, each played a little fast or slow so that it is a new voice."""
    position = torch.arange(length) * log_uniform(0.82, 1.15, count, 1)
    index = torch.randint(len(audio) - 2 * length, (count, 1)) + position.long()
    return torch.lerp(audio[index], audio[index + 1], position.frac())


def strokes(count: int, length: int) -> Tensor:
    """Noise that swells and fades, as that of a saw or a brush."""
    cycles = torch.arange(length) / RATE_HZ / log_uniform(0.15, 1.5, count, 1) + torch.rand(
        count, 1
    )
    least = chance(0.4, count, 1) * uniform(0, 0.2, count, 1)
    envelope = ((math.tau * cycles).sin() + uniform(-0.4, 0.5, count, 1)).clamp(min=least)
    return torch.randn(count, length) * envelope / envelope.square().mean(1, keepdim=True).sqrt()


def machines(count: int, length: int) -> Tensor:
    """Steady noise, noise with a hum, strokes, beeps, and claps."""
    time_s = torch.arange(length) / RATE_HZ
    noise = torch.randn(count, length)
    phase = math.tau * log_uniform(80, 3000, count, 1) * time_s
    tone = (phase + uniform(0, 3, count, 1) * phase.sin()).sin()  # a random set of harmonics
    period_s = log_uniform(0.2, 1.5, count, 1)
    beat_s = (time_s + period_s * torch.rand(count, 1)) % period_s

    hum = noise + tone * chance(0.3, count, 1) * decibels(-15, 6, count, 1)
    hum = torch.where(chance(0.25, count, 1), strokes(count, length), hum)
    beeps = tone * (beat_s < period_s * uniform(0.15, 0.8, count, 1))
    claps = noise * torch.exp(-beat_s / log_uniform(0.003, 0.05, count, 1))
    kind = torch.rand(count, 1)
    return torch.where(kind < 0.7, hum, torch.where(kind < 0.83, beeps, claps))


def events(count: int, length: int) -> Tensor:
    """A few knocks, rustles or chirps at odd moments."""
    step = 16  # samples that share a value of the envelope and of the pitch
    time_s = torch.arange(length // step) * step / RATE_HZ
    since_s = (time_s - uniform(0, length / RATE_HZ, count, 8, 1)).clamp(min=0)
    rise_s, fall_s = log_uniform(0.001, 0.1, count, 1, 1), log_uniform(0.005, 0.25, count, 1, 1)
    shapes = -(-since_s / rise_s).expm1() * (-since_s / fall_s).exp()
    envelope = (shapes * decibels(-15, 0, count, 8, 1)).sum(1)
    envelope = envelope / envelope.amax(1, keepdim=True).clamp(min=1e-9)

    warble = uniform(0, 0.25, count, 1) * (log_uniform(5, 150, count, 1) * time_s).sin()
    pitch_hz = log_uniform(400, 5500, count, 1) * (1 + warble)
    chirp = (pitch_hz.repeat_interleave(step, 1) * (math.tau / RATE_HZ)).cumsum(1).sin()
    carrier = torch.where(chance(0.3, count, 1), chirp, torch.randn(count, length))
    return carrier * envelope.repeat_interleave(step, 1)


def colour(audio: Tensor, is_speech: Tensor) -> Tensor:
    """A random tilt and ripple, mild for speech; some sources lack bass or treble."""
    count, length = audio.shape
    frequency_hz = torch.fft.rfftfreq(length, 1 / RATE_HZ).clamp(min=1)
    octaves = torch.log2((frequency_hz + 150) / 1000)
    slope_db = torch.where(is_speech, uniform(-2, 2, count, 1), uniform(-5, 1.5, count, 1))
    gain_db = slope_db * octaves + uniform(0, 4, count, 1) * ripple((octaves + 3) / 6, count)
    top_hz = torch.where(chance(0.2, count, 1), uniform(2500, 7000, count, 1), 2e4)
    bottom_hz = torch.where(chance(0.2, count, 1), uniform(100, 500, count, 1), 50)
    band = 1 / ((1 + (frequency_hz / top_hz) ** 12) * (1 + (bottom_hz / frequency_hz) ** 4))
    coloured: Tensor = torch.fft.irfft(torch.fft.rfft(audio) * band * 10 ** (gain_db / 20))
    return coloured


def through_loudspeakers(audio: Tensor, count: int) -> Tensor:
    """(source, sample) to (source, loudspeaker, sample), at the same power. Each loudspeaker has
    its own distance and, since it points its own way, its own colour."""
    each = (len(audio), count)
    frequency_hz = torch.fft.rfftfreq(audio.shape[1], 1 / RATE_HZ)
    gain_db = uniform(2, 9, *each, 1) * ripple(frequency_hz / frequency_hz[-1], *each)
    late = -math.tau * frequency_hz * uniform(0, 0.01, *each, 1)
    response = torch.polar(10 ** (gain_db / 20), late)
    played: Tensor = torch.fft.irfft(torch.fft.rfft(audio)[:, None] * response)
    return played * audio.std(1)[:, None, None] / (played.std(2, keepdim=True) + 1e-9)


def fill(audio: Tensor, chosen: Tensor, make: Callable[[int, int], Tensor]) -> None:
    """Gives the chosen sources of `audio` what `make` returns for their count and length."""
    rows = chosen.nonzero(as_tuple=True)
    if count := len(rows[0]):
        audio[rows] = make(count, audio.shape[-1])


def random_sounds(corpus: Corpus, is_speech: Tensor, length: int) -> Tensor:
    """Audio (*is_speech.shape, sample) of unit power, sounding from start to end."""
    flags = is_speech.flatten()
    audio, kind = torch.empty(len(flags), length), torch.rand(len(flags))
    fill(audio, flags, partial(excerpts, corpus.speech))
    fill(audio, ~flags & (kind < 0.25), events)
    fill(audio, ~flags & (kind >= 0.25) & (kind < 0.7), machines)
    fill(audio, ~flags & (kind >= 0.7), partial(excerpts, corpus.other))
    audio = colour(audio, flags[:, None])
    return (audio / (audio.std(1, keepdim=True) + 1e-3)).unflatten(0, is_speech.shape)


def random_turns(scenes: int, sources: int, length: int) -> Tensor:
    """When each source is on: it may start late, stop early, or pause in between."""
    shape = (scenes, sources, 1)
    time = torch.arange(length) / length
    start = torch.where(chance(0.4, *shape), 0, uniform(0.12, 0.7, *shape))
    goes_on = chance(0.3, scenes, 1, 1) | chance(0.35, *shape)
    stop = torch.where(goes_on, 1, start.clamp(min=0.12) + uniform(0.08, 0.55, *shape))
    pause = chance(0.2, *shape) * uniform(0.03, 0.15, *shape)
    return (time >= start) & (time < stop) & ((time - uniform(0.3, 0.9, *shape)).abs() >= pause)
