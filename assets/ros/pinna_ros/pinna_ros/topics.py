"""The node's own topics: directions, markers, segments and the beam."""

from __future__ import annotations

import array
import colorsys
import json
import struct

import numpy as np
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point, Pose, Vector3, Vector3Stamped
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import ColorRGBA, Header, Int16MultiArray, String
from visualization_msgs.msg import Marker, MarkerArray

import pinna

from .geometry import pointing_at, unit_vector

# Five seconds of hops can wait for a subscriber.
DEPTH = 100
_POINT = struct.Struct("<fffIff")
_POINT_FIELDS = [
    PointField(
        name=name,
        offset=4 * place,
        datatype=PointField.UINT32 if name == "id" else PointField.FLOAT32,
        count=1,
    )
    for place, name in enumerate(["x", "y", "z", "id", "confidence", "speech"])
]


def is_talker(source: pinna.Source) -> bool:
    return source.speech >= 0.5


def foremost(hop: pinna.Hop) -> pinna.Source | None:
    """The source that the beam is on, or else the surest talker, or else the surest source."""
    heard = [target.id for target in hop.beam_targets]
    return max(
        hop.sources,
        key=lambda source: (source.id in heard, is_talker(source), source.confidence),
        default=None,
    )


class Topics:
    def __init__(self, node: Node) -> None:
        self._directions = node.create_publisher(PointCloud2, "~/directions", DEPTH)
        self._direction = node.create_publisher(Vector3Stamped, "~/direction", DEPTH)
        self._markers = node.create_publisher(MarkerArray, "~/markers", DEPTH)
        self._segments = node.create_publisher(String, "~/segments", DEPTH)
        self._beam = node.create_publisher(Int16MultiArray, "~/beam", DEPTH)

    def publish(self, hop: pinna.Hop, header: Header) -> None:
        if hop.has_estimate:
            self._directions.publish(_cloud(hop.sources, header))
            if self._markers.get_subscription_count():
                self._markers.publish(_markers(hop.sources, header))
        if source := foremost(hop):
            x, y, z = unit_vector(source)
            self._direction.publish(Vector3Stamped(header=header, vector=Vector3(x=x, y=y, z=z)))
        origin_s = round(header.stamp.sec + header.stamp.nanosec / 1e9 - hop.t, 6)
        for event in hop.events:
            if event.event in ("segment_start", "segment_end"):
                self._segments.publish(String(data=json.dumps({**event, "origin_s": origin_s})))
        if len(hop.beam):
            samples = np.round(hop.beam * 32768).clip(-32768, 32767).astype(np.int16)
            self._beam.publish(Int16MultiArray(data=array.array("h", samples.tobytes())))


def _cloud(sources: list[pinna.Source], header: Header) -> PointCloud2:
    points = b"".join(
        _POINT.pack(*unit_vector(source), source.id, source.confidence, source.speech)
        for source in sources
    )
    return PointCloud2(
        header=header,
        height=1,
        width=len(sources),
        fields=_POINT_FIELDS,
        point_step=_POINT.size,
        row_step=len(points),
        data=array.array("B", points),
        is_dense=True,
    )


def _markers(sources: list[pinna.Source], header: Header) -> MarkerArray:
    """An arrow a metre long for each source, and its id beyond the tip."""
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    for source in sources:
        # Steps of the golden ratio keep the hues of any few ids apart.
        red, green, blue = colorsys.hsv_to_rgb(source.id * 0.618 % 1, 0.7, 1.0)
        colour = ColorRGBA(r=red, g=green, b=blue, a=1.0)
        alike = {"header": header, "id": source.id, "color": colour, "lifetime": Duration(sec=1)}
        x, y, z = (1.1 * part for part in unit_vector(source))
        arrow = {
            "pose": Pose(orientation=pointing_at(source)),
            "scale": Vector3(x=1.0, y=0.03, z=0.03),
        }
        label = {"pose": Pose(position=Point(x=x, y=y, z=z)), "scale": Vector3(z=0.15)}
        markers += [
            Marker(ns="directions", type=Marker.ARROW, **arrow, **alike),
            Marker(ns="ids", type=Marker.TEXT_VIEW_FACING, text=str(source.id), **label, **alike),
        ]
    return MarkerArray(markers=markers)
