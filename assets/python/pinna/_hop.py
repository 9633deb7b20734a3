"""What a pipeline gives."""

from __future__ import annotations

import json
import logging
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Dict

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import NDArray

BEAM_RATE_HZ = 16_000
"""The rate of all audio that pinna gives."""

_logger = logging.getLogger("pinna")


@dataclass(frozen=True)
class Source:
    """One sound source, with the fields and the rounding that it has in the log.

    Attributes:
        id: Counted from 1. A source keeps its id through pauses.
        azimuth_deg: Counter-clockwise from +x, from 0 up to 360. A vertical line has none.
        elevation_deg: Up from the xy plane. A level line of microphones has none.
        confidence: The probability that a source really is within 10° of this direction.
        speech: The probability that it is a talker, rather than a machine, music or a clap.
        world_azimuth_deg: The azimuth with the array's yaw added, once one is given.
    """

    id: int
    azimuth_deg: float | None
    elevation_deg: float | None
    confidence: float
    speech: float
    world_azimuth_deg: float | None


@dataclass(frozen=True)
class BeamTarget:
    """A direction in which the beam listens. `id` is None where no source has been reported."""

    id: int | None
    azimuth_deg: float | None
    elevation_deg: float | None
    world_azimuth_deg: float | None


class Event(Dict[str, Any]):
    """Something that happened: its line of the log, whose keys are also attributes.

    `event` is its kind and `t` its time. Besides the log's kinds there are "warning" with a
    `message`, "reset", and "source_started", "source_stopped" and "source_forgotten" with an `id`.
    """

    def __getattr__(self, name: str) -> Any:  # noqa: ANN401
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"this event has no {name}, but {', '.join(self)}") from None


@dataclass(frozen=True, eq=False, repr=False)
class SourceAudio:
    """The next samples of the beam on the source `id`, of which the first is that of `start_s`."""

    id: int
    start_s: float
    audio: NDArray[np.float32]

    def __repr__(self) -> str:
        return f"<pinna.SourceAudio of {self.id}, {len(self.audio)} samples from {self.start_s} s>"


@dataclass(frozen=True, eq=False, repr=False)
class Segment:
    """One stretch of the sound of the source `id`, with pauses under 0.3 s bridged.

    `audio` is the beam on that source, with 0.15 s more at either end. `speech` is the probability
    that it spoke. A segment of over five minutes comes in pieces, and only the last has `speech`.
    """

    id: int
    start_s: float
    end_s: float
    speech: float | None
    audio: NDArray[np.float32]

    def __repr__(self) -> str:
        return f"<pinna.Segment of {self.id}, {self.start_s} to {self.end_s} s>"


@dataclass(eq=False, repr=False)
class Hop:
    """All that has happened since the hop before: usually 48 ms of input.

    Attributes:
        t: The time of its newest sample, in seconds from the start of the input.
        unix_time_s: When that sample arrived from a sound card, as `time.time()` counts.
        has_estimate: Whether it says which sources sound. The last hop does not, nor those
            while a sound card is away; they have only audio and events.
        sources: At most four, in the order of their ids.
        events: What else happened, in order.
        beam: The beam's next samples at 16 kHz, with full scale at 1. Joined, those of all hops
            are as long as the input and aligned with it.
        beam_targets: Where the beam listens: nowhere while nobody speaks.
        segments: With the option `segments`, those that have just ended.
        source_audio: With that option, the next samples of the beam on each source.
        map: With the option `maps`, how likely each direction is to sound, from 0 to 1. Its 72
            values lie every 5° of azimuth, and are NaN where the array reports nothing.
        echo_removed_db: How much quieter echo cancelling makes the microphones, while it does.
        yaw_deg: How far the array has turned, once it has a yaw.
        lost_hops: How many estimates before this one a slow consumer of live hops has missed.
            Their audio, segments and events are in this hop.
    """

    t: float
    unix_time_s: float | None
    has_estimate: bool
    sources: list[Source]
    events: list[Event]
    beam: NDArray[np.float32]
    beam_targets: list[BeamTarget]
    segments: list[Segment]
    source_audio: list[SourceAudio]
    map: NDArray[np.float32] | None
    echo_removed_db: float | None
    yaw_deg: float | None
    lost_hops: int

    def __repr__(self) -> str:
        kinds = [event.event for event in self.events]
        return f"<pinna.Hop t={self.t} sources={self.sources} events={kinds} beam={len(self.beam)}>"


def unpack(packed: tuple[Any, ...]) -> Hop:
    """Takes the tuple of `src/python/hop.rs`, and logs what the program would have printed."""
    estimate, events, beam, source_audio, segments, lost_hops = packed
    t, unix_time_s, sources, beam_targets, direction_map, echo_removed_db, yaw_deg = estimate
    for _, sentence in events:
        if sentence:
            _logger.warning("%s", sentence)
    return Hop(
        t,
        unix_time_s,
        sources is not None,
        [Source(*fields) for fields in sources or ()],
        [Event(json.loads(line)) for line, _ in events],
        floats(beam),
        [BeamTarget(*fields) for fields in beam_targets],
        [Segment(id, start, end, speech, floats(raw)) for id, start, end, speech, raw in segments],
        [SourceAudio(id, start_s, floats(raw)) for id, start_s, raw in source_audio],
        None if direction_map is None else floats(direction_map),
        echo_removed_db,
        yaw_deg,
        lost_hops,
    )


def floats(raw: bytearray) -> NDArray[np.float32]:
    return np.frombuffer(raw, np.float32)
