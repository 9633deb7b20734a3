"""Eight-bit companding, which keeps an hour of training audio under 60 MB."""

import numpy as np
from numpy.typing import NDArray

MU = 255.0
PEAK = 12.0  # clips have unit loudness, and speech rarely peaks higher than this


def encode(audio: NDArray[np.float64]) -> NDArray[np.int8]:
    level = np.log1p(MU * np.minimum(np.abs(audio) / PEAK, 1)) / np.log1p(MU)
    return np.asarray(np.round(127 * np.sign(audio) * level), np.int8)


def decode(codes: NDArray[np.int8]) -> NDArray[np.float32]:
    level = np.arange(-127, 128) / 127
    table = PEAK * np.sign(level) * np.expm1(np.abs(level) * np.log1p(MU)) / MU
    return np.asarray(table.astype(np.float32)[codes.astype(np.int16) + 127])
