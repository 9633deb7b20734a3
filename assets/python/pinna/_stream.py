"""Recordings and sound cards."""

from __future__ import annotations

import math
import os
import time
from typing import TYPE_CHECKING, Iterator, Sequence

from . import _native
from ._array import Array, checked
from ._controls import Controls
from ._errors import InputError
from ._hop import Hop, unpack
from ._options import Options

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Stream(Controls, Iterator[Hop]):
    """The hops of `replay` or `live`. Iterate over it, and steer it meanwhile.

    A live stream that is closed, from any thread, still gives the hops that wait and a last one
    with the rest of the audio. A replay ends at once.
    """

    def __init__(self, native: _native.Stream) -> None:
        super().__init__(native.controls())
        self._native = native

    def next_hop(self, timeout_s: float = math.inf) -> Hop | None:
        """Waits for the next hop. It is None after `timeout_s`, which may be 0, and at the end."""
        deadline = time.monotonic() + timeout_s
        while (packed := self._native.next(timeout_s)) is None:
            timeout_s = deadline - time.monotonic()
            if self.has_ended or not timeout_s > 0:
                return None
        return unpack(packed)

    @property
    def has_ended(self) -> bool:
        """Whether `next_hop` has found that there are no more."""
        return self._native.has_ended

    def __next__(self) -> Hop:
        hop = self.next_hop()
        if hop is None:
            raise StopIteration
        return hop

    def __repr__(self) -> str:
        state = ", closed" if self._is_closed or self.has_ended else ""
        return f"<pinna.Stream from {self._native.name!r}{state}>"


def replay(
    path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
    array: Array,
    *,
    reference: str | os.PathLike[str] | None = None,
    **options: Unpack[Options],
) -> Stream:
    """Reads a recording as fast as its hops are taken. They are those of `pinna replay`.

    Args:
        path: A WAV, FLAC, AIFF or CAF file, or a list of its parts or of its channels' files.
        reference: A recording of what the device's own loudspeaker played, if no channel has it.
        options: See `Options`.
    """
    paths = list(path) if isinstance(path, (list, tuple)) else [path]
    if not all(isinstance(each, (str, os.PathLike)) for each in paths):
        raise TypeError("replay takes a path or a list of paths; give samples to a pinna.Pipeline")
    chosen = {"beam": True, "batch_hops": 32, **options}
    return Stream(_native.Stream.replay(paths, checked(array)._native, reference, chosen))


def live(
    array: Array,
    device: str | None = None,
    *,
    duration_s: float | None = None,
    reference: str | os.PathLike[str] | None = None,
    **options: Unpack[Options],
) -> Stream:
    """Listens to the array's sound card from now on. A card that fails is opened again.

    The work goes on in a thread that never needs the GIL. A consumer that falls 2 s behind gets the
    newest hop next, with `lost_hops` set, and with all the audio and events that it missed. Audio
    is dropped only after ten minutes of that, which a "queue_full" event tells.

    Args:
        device: An id or part of a name from `pinna devices`; left out, it is found from the array.
        duration_s: The stream ends after so many seconds.
        reference: An input or a file with what the device's own loudspeaker plays.
        options: See `Options`.
    """
    if duration_s is not None and not 0 < duration_s < math.inf:
        raise InputError(f"duration_s is {duration_s}; give a number above 0")
    chosen = {"beam": True, **options}
    return Stream(
        _native.Stream.live(device, duration_s, checked(array)._native, reference, chosen)
    )
