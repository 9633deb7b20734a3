"""The short-time Fourier transform and its inverse, both with a periodic Hann window."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from ..settings import RATE_HZ, SPEED_OF_SOUND_M_S
from .settings import BINS, FRAME, FRAME_STEP, OFFSET_BINS

OVERLAP = FRAME // FRAME_STEP


def bin_frequencies_hz() -> Tensor:
    return torch.arange(BINS) * (RATE_HZ / FRAME)


def wavenumbers() -> Tensor:
    return math.tau * bin_frequencies_hz() / SPEED_OF_SOUND_M_S


def windowed(audio: Tensor) -> Tensor:
    """Frame k covers the 1024 samples before sample 256 (k + 1), with zeros before the start."""
    padded = F.pad(audio, (FRAME - FRAME_STEP, 0))
    return padded.unfold(-1, FRAME, FRAME_STEP) * torch.hann_window(FRAME)


def analyse(audio: Tensor) -> Tensor:
    """Audio (..., sample) becomes spectra (..., frame, bin)."""
    spectra: Tensor = torch.fft.rfft(windowed(audio))[..., :BINS]
    return spectra * (torch.arange(BINS) >= OFFSET_BINS)


def synthesise(spectra: Tensor) -> Tensor:
    """The result is aligned with the input, but lacks the last 768 samples, still unfinished."""
    # The squares of four overlapping Hann windows add up to 1.5.
    frames = torch.fft.irfft(spectra, FRAME) * (torch.hann_window(FRAME) / 1.5)
    count = frames.shape[-2] - OVERLAP + 1
    parts = frames.split(FRAME_STEP, -1)
    aligned = [part.narrow(-2, OVERLAP - 1 - index, count) for index, part in enumerate(parts)]
    return torch.stack(aligned).sum(0).flatten(-2)
