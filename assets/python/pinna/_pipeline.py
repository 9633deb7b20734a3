"""A pipeline for your own blocks of samples."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._arguments import whole
from ._array import Array, checked
from ._controls import Controls
from ._errors import InputError
from ._hop import Hop, unpack
from ._options import Options

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from typing_extensions import Unpack

# A long block is worked on in parts of so many samples, between which Ctrl-C is heard.
_SAMPLES_AT_ONCE = 1 << 19


class Pipeline(Controls):
    """Finds and follows the sources in your own samples, and listens to them.

    It gives the same hops however the input is cut into blocks. `rate_hz`, from 8 to 192 kHz, and
    `channels` may be left out where the array's preset or file has them. `Options` has the rest.
    """

    def __init__(
        self,
        array: Array,
        rate_hz: int | None = None,
        channels: int | None = None,
        **options: Unpack[Options],
    ) -> None:
        self._array = checked(array)
        self._rate_hz = _given("rate_hz", rate_hz, array.rate_hz)
        self._channels = _given("channels", channels, array.channels)
        self._native = _native.Pipeline(
            array._native, self._rate_hz, self._channels, {"beam": True, **options}
        )
        super().__init__(self._native.controls())

    def process(self, samples: ArrayLike) -> list[Hop]:
        """Takes the next block, of any length, and returns the hops that it completes.

        `samples` has the shape (samples, channels), and is float with full scale at 1, int16 or
        int32. Values that are not finite count as zero.
        """
        block = np.asarray(samples)
        scale = _scale_of(block)
        if block.ndim != 2 or block.shape[1] != self._channels:
            raise InputError(
                f"the samples have the shape {block.shape}; give (samples, {self._channels}), by "
                f".T for a row per channel or .reshape(-1, {self._channels}) for interleaved ones"
            )
        hops: list[Hop] = []
        step = _SAMPLES_AT_ONCE // self._channels
        for first in range(0, len(block), step):
            part = np.multiply(block[first : first + step], scale, dtype=np.float32)
            hops.extend(map(unpack, self._native.process(part.tobytes())))
        return hops

    def flush(self) -> Hop:
        """The audio and events that would wait for the next hop. It saves up to 32 ms of delay."""
        return unpack(self._native.flush())

    def finish(self) -> Hop:
        """Ends the input. The hop has the rest of all audio, and ends every source and segment."""
        return unpack(self._native.finish())

    def reset(self) -> None:
        """Forgets all that it has heard, and the yaw, so that the time and the ids begin anew."""
        self._native.reset()
        self._yaw_given_s = -math.inf

    def __repr__(self) -> str:
        return (
            f"<pinna.Pipeline for {self._array.name!r}, {self._channels} channels at "
            f"{self._rate_hz} Hz{', closed' if self._is_closed else ''}>"
        )


def _given(name: str, given: int | None, arrays_own: int | None) -> int:
    value = arrays_own if given is None else given
    if value is None:
        raise TypeError(f"this array does not say what its input is; give {name}")
    return whole(name, value)


def _scale_of(block: NDArray[Any]) -> float:
    if block.dtype.kind == "f":
        return 1.0
    if block.dtype.kind == "i" and block.itemsize in (2, 4):
        return -1 / np.iinfo(block.dtype).min
    raise TypeError(f"the samples have the type {block.dtype}; give floats, int16 or int32")
