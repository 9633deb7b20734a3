"""A sound card or a recording, and how the time of its hops stands to the node's clock."""

from __future__ import annotations

from typing import Any, Iterator, Mapping

from rclpy.clock import Clock

import pinna

from .parameters import options_in

HOP_S = 0.048
# After a jump of the clock a replay catches up by so many hops at a time, and answers in between.
_HOPS_AT_ONCE = 20


class Card:
    def __init__(self, clock: Clock, values: Mapping[str, Any]) -> None:
        self._clock = clock
        self.stream = pinna.live(
            pinna.Array(values["array"]),
            values["device"] or None,
            reference=values["reference"] or None,
            **options_in(values),
        )

    def origin_s(self) -> float:
        """The node's time at the first sample. It is found anew each time, since clocks drift."""
        return now_s(self._clock) - self.stream.now()

    def due_hops(self) -> Iterator[pinna.Hop]:
        return iter(lambda: self.stream.next_hop(timeout_s=0), None)


class Recording:
    """It plays by the node's clock, so with `use_sim_time` it keeps step with a simulation."""

    def __init__(self, clock: Clock, values: Mapping[str, Any]) -> None:
        self._clock, self._delay_s = clock, values["start_delay_s"]
        self._origin_s: float | None = None
        self.stream = pinna.replay(
            values["file"],
            pinna.Array(values["array"]),
            reference=values["reference"] or None,
            batch_hops=1,
            **options_in(values),
        )

    def origin_s(self) -> float:
        """The node's time at the first sample."""
        if self._origin_s is not None:
            return self._origin_s
        return now_s(self._clock) + self._delay_s

    def due_hops(self) -> Iterator[pinna.Hop]:
        # A simulation's clock means nothing until it has made the timer fire.
        self._origin_s = self.origin_s()
        for _ in range(_HOPS_AT_ONCE):
            if self.stream.now() + HOP_S > now_s(self._clock) - self._origin_s:
                return
            hop = self.stream.next_hop(timeout_s=HOP_S)
            if hop is None:
                return
            yield hop


def now_s(clock: Clock) -> float:
    return clock.now().nanoseconds / 1e9
