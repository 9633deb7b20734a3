"""The keyword arguments that all pipelines take. `src/python/options.rs` reads them."""

from __future__ import annotations

import os
from typing import Literal, Protocol, Sequence, Tuple, TypedDict, Union

from ._network import Network


class HasId(Protocol):
    @property
    def id(self) -> int: ...


Backend = Literal["auto", "cuda", "cpu"]
Target = Union[Literal["track", "talkers"], float, Tuple[float, float], HasId]


class Options(TypedDict, total=False):
    """The options of `replay`, `live` and `Pipeline`, with the defaults of the `pinna` program.

    These are fixed at the start:
        backend: "auto" takes CUDA when it works; "cuda" or "cpu" insists.
        model: The path of a model to use in place of the embedded one.
        network: A `Network` of your own, or the path of one whose features are the default.
        band_hz: (low, high). Sources are found only by their sound in between.
        batch_hops: How many hops go to the GPU together: 32 in a replay, and otherwise 1.
        echo_cancel: False leaves the echo of the device's own loudspeaker in.

    `set_options` can change these at any time:
        estimator: "cnn", or "srp" for classical SRP-PHAT.
        threshold: The confidence at which a source is first reported: 0.6.
        only_speech: Whether to report talkers only.
        ignore: Sectors of (azimuth, width) in degrees, in which nothing is reported.
        within: Cones of (azimuth, elevation, radius) in degrees, outside which nothing is.
        memory_s: How long a silent source keeps its id: 600.
        beam: False leaves `Hop.beam` empty, and saves its time.
        steer: Where the beam points; see `Pipeline.steer`.
        beamformer: "learned", "mvdr", "superdirective" or "delay-sum".
        post_filter: False keeps the beam linear, with "mvdr" in place of "learned".
        lookahead_ms: Delays the beam, so that it is already aimed at a turn's first sound: 0.
        segments: True puts a beam on each source, for `Hop.segments` and `Hop.source_audio`.
        maps: True gives each estimate a `Hop.map`.
    """

    backend: Backend
    model: str | os.PathLike[str]
    network: Network | str | os.PathLike[str]
    band_hz: tuple[float, float] | None
    batch_hops: int
    echo_cancel: bool
    estimator: Literal["cnn", "srp"]
    threshold: float
    only_speech: bool
    ignore: Sequence[tuple[float, float]]
    within: Sequence[tuple[float, float, float]]
    memory_s: float
    beam: bool
    steer: Target
    beamformer: Literal["learned", "mvdr", "superdirective", "delay-sum"]
    post_filter: bool
    lookahead_ms: float
    segments: bool
    maps: bool
