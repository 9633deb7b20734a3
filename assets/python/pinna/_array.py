"""Microphone arrays."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Sequence

import numpy as np

from . import _native
from ._arguments import real_array, whole
from ._errors import InputError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray


class Array:
    """From 2 to 32 microphones on a line, in a plane or in space.

    `description` is a preset's name, the path of any file that `pinna --array` takes, or a row of
    (x, y, z) or (x, y) in metres for each microphone. The other arguments replace what a preset or
    a file says.

    Args:
        mic_channels: The channel of each row; left out, they are 0, 1, 2, …
        reference_channels: The one or two channels that carry what the device's own loudspeaker
            plays, so that its echo is cancelled.
        rotation_deg: Turns the array counter-clockwise about z.
        speed_of_sound_m_s: For air that is not at 20 °C, or another medium.
        facing: A vector toward the side of a line or a flat array that the sources are on.
    """

    def __init__(
        self,
        description: str | os.PathLike[str] | ArrayLike,
        *,
        mic_channels: Sequence[int] | None = None,
        reference_channels: Sequence[int] | None = None,
        rotation_deg: float | None = None,
        speed_of_sound_m_s: float | None = None,
        facing: Sequence[float] | None = None,
    ) -> None:
        mics: str | os.PathLike[str] | list[tuple[int, list[float]]]
        if not isinstance(description, (str, os.PathLike)):
            mics = _mics(description, mic_channels)
        elif mic_channels is None:
            mics = description
        else:
            raise InputError("a preset or a file has its own channels; leave out mic_channels")
        if reference_channels is not None:
            reference_channels = [whole("a reference channel", each) for each in reference_channels]
        self._native = _native.Array(
            mics, rotation_deg, speed_of_sound_m_s, facing, reference_channels
        )

    @staticmethod
    def presets() -> list[str]:
        """The names of the commercial arrays that it knows."""
        return _native.Array.presets()

    @property
    def name(self) -> str:
        """What the preset or the file calls it."""
        return self._native.name

    @property
    def positions_m(self) -> NDArray[np.float32]:
        """A row of (x, y, z) for each microphone, without the rotation."""
        return np.array([position for _, position in self._native.mics], np.float32)

    @property
    def mic_channels(self) -> list[int]:
        """The channel of each microphone."""
        return [channel for channel, _ in self._native.mics]

    @property
    def channels(self) -> int | None:
        """How many channels its device delivers, if the preset or the file says."""
        return self._native.channels

    @property
    def rate_hz(self) -> int | None:
        """The rate to ask its device for, if the preset or the file says."""
        return self._native.rate_hz

    def __repr__(self) -> str:
        return f"<pinna.Array {self.name!r}, microphones on channels {self.mic_channels}>"


def checked(array: Array) -> Array:
    if not isinstance(array, Array):
        raise TypeError(f"array is {array!r}; give a pinna.Array")
    return array


def _mics(positions: ArrayLike, channels: Sequence[int] | None) -> list[tuple[int, list[float]]]:
    expected = "a row of (x, y, z) or (x, y) in metres for each microphone"
    rows = real_array("the array", positions, f"a preset's name, a path, or {expected}")
    if rows.ndim != 2 or rows.shape[1] not in (2, 3):
        raise InputError(f"the positions have the shape {rows.shape}; give {expected}")
    if channels is None:
        channels = range(len(rows))
    if len(channels) != len(rows):
        raise InputError(f"there are {len(channels)} mic_channels for {len(rows)} microphones")
    rows = np.pad(rows, [(0, 0), (0, 3 - rows.shape[1])])
    return [(whole("a channel", channel), row) for channel, row in zip(channels, rows.tolist())]
