"""The node's parameters, and how they become the options of `pinna`."""

from __future__ import annotations

from typing import Any, Mapping

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

import pinna

# Each has its default and its description. These are the node's own.
OWN = {
    "array": ("", "A preset's name, or an array file"),
    "device": ("", "The sound card: an id or part of a name; empty, it is found from the array"),
    "file": ("", "A recording to replay by the node's clock, in place of the sound card"),
    "start_delay_s": (1.0, "How long a replay waits, so that subscribers can connect"),
    "reference": ("", "An input or a file with what the robot's own loudspeaker plays"),
    "frame_id": ("", "The array's frame; empty, it is microphone_array under the namespace"),
    "yaw_from": ("", "imu or tf, if the array turns"),
    "world_frame": ("odom", "The frame that does not turn"),
}
# These are options of pinna that are fixed at the start.
FIXED = {
    "backend": ("auto", "auto, cuda or cpu"),
    "model": ("", "A model to use in place of the embedded one"),
    "band_hz": ([], "Sources are found only by their sound between these two frequencies"),
    "echo_cancel": (True, "Whether the echo of the robot's own loudspeaker is cancelled"),
}
# These can change while it runs.
CHANGING = {
    "estimator": ("cnn", "cnn, or srp for classical SRP-PHAT"),
    "threshold": (0.6, "The confidence, from 0 to 1, at which a source is first reported"),
    "only_speech": (False, "Whether to report talkers only"),
    "ignore": ([], "The azimuth and the width of each sector in which nothing is reported"),
    "within": ([], "The azimuth, elevation and radius of each cone to report in"),
    "memory_s": (600.0, "How long a silent source keeps its id"),
    "beam": (True, "Whether the beam runs"),
    "steer": ("track", "track, talkers, an azimuth, or [azimuth, elevation] in degrees"),
    "beamformer": ("learned", "learned, mvdr, superdirective or delay-sum"),
    "post_filter": (True, "False keeps the beam linear"),
    "lookahead_ms": (0.0, "Delays the beam, so that it is already aimed at a turn's first sound"),
}
# A parameter cannot be a list of lists, so these have so many numbers for each entry in a row.
_NUMBERS_PER_ENTRY = {"ignore": 2, "within": 3}


def declare(node: Node) -> dict[str, Any]:
    """Declares them all, and returns their values."""
    values = {}
    for name, (default, description) in {**OWN, **FIXED, **CHANGING}.items():
        # A loose type lets 600 stand for 600.0, and a list begin empty. pinna checks those.
        is_loose = name == "steer" or not isinstance(default, (str, bool))
        descriptor = ParameterDescriptor(
            description=description, read_only=name not in CHANGING, dynamic_typing=is_loose
        )
        values[name] = node.declare_parameter(name, default, descriptor).value
    if not values["array"]:
        raise pinna.InputError("give the parameter array: a preset's name, or an array file")
    if values["yaw_from"] not in ("", "imu", "tf"):
        raise pinna.InputError(f"yaw_from is {values['yaw_from']!r}; give imu or tf")
    if not isinstance(values["start_delay_s"], (int, float)):
        raise pinna.InputError(f"start_delay_s is {values['start_delay_s']!r}; give a number")
    values["frame_id"] = values["frame_id"] or f"{node.get_namespace()}/microphone_array".strip("/")
    return values


def options_in(values: Mapping[str, Any]) -> dict[str, Any]:
    """Those among `values` that are options of pinna, in its form."""
    options = {name: value for name, value in values.items() if name in FIXED or name in CHANGING}
    for name in ("model", "band_hz"):
        if not options.get(name):
            options.pop(name, None)
    for name, count in _NUMBERS_PER_ENTRY.items():
        if name in options:
            options[name] = _entries(name, options[name], count)
    return options


def _entries(name: str, numbers: Any, count: int) -> list[list[float]]:  # noqa: ANN401
    if isinstance(numbers, str) or not hasattr(numbers, "__len__") or len(numbers) % count:
        raise pinna.InputError(
            f"{name} is {numbers!r}; give a list of {count} numbers for each entry"
        )
    return [list(numbers[first : first + count]) for first in range(0, len(numbers), count)]
