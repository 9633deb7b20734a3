"""Angles as ROS has them. pinna's axes are those of REP 103: z up, and azimuth from x toward y."""

from __future__ import annotations

import math

from geometry_msgs.msg import Quaternion

import pinna


def _angles(source: pinna.Source) -> tuple[float, float]:
    """In radians. The angle that a line of microphones cannot hear is 0."""
    return math.radians(source.azimuth_deg or 0.0), math.radians(source.elevation_deg or 0.0)


def unit_vector(source: pinna.Source) -> tuple[float, float, float]:
    azimuth, elevation = _angles(source)
    level = math.cos(elevation)
    return level * math.cos(azimuth), level * math.sin(azimuth), math.sin(elevation)


def pointing_at(source: pinna.Source, is_level: bool = False) -> Quaternion:
    """The rotation without roll that turns the x axis toward it."""
    azimuth, elevation = _angles(source)
    yaw, pitch = azimuth / 2, 0.0 if is_level else -elevation / 2
    return Quaternion(
        x=-math.sin(yaw) * math.sin(pitch),
        y=math.cos(yaw) * math.sin(pitch),
        z=math.sin(yaw) * math.cos(pitch),
        w=math.cos(yaw) * math.cos(pitch),
    )


def yaw_deg(rotation: Quaternion) -> float:
    x, y, z, w = rotation.x, rotation.y, rotation.z, rotation.w
    return math.degrees(math.atan2(2 * (w * z + x * y), w * w + x * x - y * y - z * z))
