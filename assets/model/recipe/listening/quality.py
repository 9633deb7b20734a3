"""How near a signal is to the dry voice.

SDR is that of Vincent, Gribonval and Févotte (2006), and STOI that of Taal and others (2011).
"""

import numpy as np
import pystoi
from scipy.linalg import solve_toeplitz
from scipy.signal import correlate, fftconvolve

from ..debian import Audio
from ..settings import RATE_HZ

FILTER_TAPS = RATE_HZ * 32 // 1000
LEAD_TAPS = RATE_HZ * 8 // 1000  # So much of the filter lies before the direct sound.
LONGEST_DELAY = RATE_HZ  # This leaves room for a beam that looks ahead.
FLOOR_DB = -60.0


def decibels(power: float, reference: float) -> float:
    """Silence reads as `FLOOR_DB`, so that means stay finite."""
    return max(10 * float(np.log10(power / reference)), FLOOR_DB) if power else FLOOR_DB


def delay(dry: Audio, heard: Audio) -> int:
    """Returns the samples by which the voice arrives late, at the peak of GCC-PHAT."""
    size = len(dry) + len(heard)
    phase = np.angle(np.fft.rfft(heard, size)) - np.angle(np.fft.rfft(dry, size))
    return int(np.argmax(np.abs(np.fft.irfft(np.exp(1j * phase), size)[:LONGEST_DELAY])))


def sdr_db(dry: Audio, heard: Audio) -> float:
    """The signal is the filtered dry voice that fits best, and the distortion is all the rest."""
    voice = np.pad(dry, (delay(dry, heard), 0))
    heard = np.pad(heard, (LEAD_TAPS, 0))
    length = min(len(voice), len(heard))
    voice, heard = voice[:length], heard[:length]
    lags = slice(length - 1, length - 1 + FILTER_TAPS)
    autocorrelation = correlate(voice, voice)[lags]
    autocorrelation[0] *= 1 + 1e-7  # A voice with no treble would make the system singular.
    signal = fftconvolve(voice, solve_toeplitz(autocorrelation, correlate(heard, voice)[lags]))
    distortion = np.pad(heard, (0, FILTER_TAPS - 1)) - signal
    return decibels(signal @ signal, distortion @ distortion)


def stoi(dry: Audio, heard: Audio) -> float:
    aligned = heard[delay(dry, heard) :][: len(dry)]
    return float(pystoi.stoi(dry[: len(aligned)], aligned, RATE_HZ))
