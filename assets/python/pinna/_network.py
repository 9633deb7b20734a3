"""Your own ONNX network."""

from __future__ import annotations

import os
from typing import Literal

from . import _native
from ._arguments import whole


class Network:
    """An ONNX network that runs on each frame of the feature tensor, as the option `network`.

    Each frame's output is a "network" event with `output` and the `t` of the frame's last sample.
    The arguments from `fft` to `eps` are the flags of `pinna features` that it was trained with;
    `banks` and `max_lag` are read from its input.

    Args:
        output: With "map", its values are how likely a source is at each azimuth, and with
            "classes" they sum to 1. Either gives the directions in place of pinna's own network.
        first_azimuth_deg: The azimuth of the first value.
        azimuth_step_deg: From one value to the next; left out, they go once round the circle.
        azimuths: How many values are azimuths, if others follow, such as a class for silence.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        fft: int = 4096,
        hop: int | None = None,
        banks: int | None = None,
        fmin_hz: float = 100.0,
        fmax_hz: float | None = None,
        max_lag: float | None = None,
        lag_step: float = 1.0,
        eps: float = 0.0,
        output: Literal["raw", "map", "classes"] = "raw",
        first_azimuth_deg: float = 0.0,
        azimuth_step_deg: float | None = None,
        azimuths: int | None = None,
    ) -> None:
        hop, banks, azimuths = (
            None if count is None else whole(name, count)
            for name, count in [("hop", hop), ("banks", banks), ("azimuths", azimuths)]
        )
        features = (whole("fft", fft), hop, banks, fmin_hz, fmax_hz, max_lag, lag_step, eps)
        self._path = os.fspath(path)
        self._native = _native.Network(
            path, features, output, (first_azimuth_deg, azimuth_step_deg, azimuths)
        )

    def __repr__(self) -> str:
        return f"<pinna.Network {self._path!r}>"
