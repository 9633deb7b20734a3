"""What can be done to any pipeline while it runs."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from . import _native
from ._options import Options, Target

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack


class Controls:
    """Steering, options and yaw. Any thread may call these at any time."""

    def __init__(self, controls: _native.Controls) -> None:
        self._controls = controls
        self._yaw_given_s = -math.inf
        self._is_closed = False

    def steer(self, target: Target) -> None:
        """Points the beam elsewhere. The change fades in over 64 ms.

        Args:
            target: "track" follows whoever has the floor, and "talkers" passes all at once.
                A `Source`, or anything else with an `id`, follows that source. An azimuth, or
                (azimuth, elevation), holds a direction, which is the world's once there is a yaw.
        """
        self._controls.steer(target)

    def set_options(self, **options: Unpack[Options]) -> None:
        """Changes these `Options` from the next hop on. If one is refused, none changes."""
        self._controls.set_options(options)

    def set_yaw(self, yaw_deg: float, *, t: float | None = None) -> None:
        """Says how far the array has turned counter-clockwise, so that sources keep their ids.

        `t` is on the clock of `Hop.t`, and left out it is `now()`. Give the yaws in the order of
        their times, each before the samples of that time. Between two the array turns evenly, and
        the last one holds. A live stream passes over a bad one, with a warning.
        """
        # A late block sets a sound card's clock back a little.
        t = max(self.now(), self._yaw_given_s) if t is None else t
        self._controls.set_yaw(t, yaw_deg)
        self._yaw_given_s = t

    def now(self) -> float:
        """The present on the clock of `Hop.t`: a sound card's time, or that of the input."""
        return self._controls.now()

    @property
    def backend(self) -> str:
        """Where it runs now: "cuda" or "cpu"."""
        return self._controls.backend()

    def close(self) -> None:
        """Frees the sound card, the file and the GPU's memory. `with` does that at its end."""
        self._is_closed = True
        self._controls.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
