"""The topics of respeaker_ros and odas_ros, so that programs written for those keep working."""

from __future__ import annotations

from geometry_msgs.msg import Pose, PoseArray, PoseStamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import Bool, Header, Int32

import pinna

from .geometry import pointing_at
from .topics import DEPTH, foremost, is_talker

_LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class CompatibleTopics:
    """respeaker_ros latches, and publishes only changes. A pose's direction is its orientation."""

    def __init__(self, node: Node) -> None:
        self._direction = node.create_publisher(Int32, "sound_direction", _LATCHED)
        self._localization = node.create_publisher(PoseStamped, "sound_localization", _LATCHED)
        self._speeching = node.create_publisher(Bool, "is_speeching", _LATCHED)
        self._poses = node.create_publisher(PoseArray, "sst_poses", DEPTH)
        self._degrees: int | None = None
        self._is_speaking: bool | None = None

    def publish(self, hop: pinna.Hop, header: Header) -> None:
        if hop.has_estimate:
            poses = [Pose(orientation=pointing_at(source)) for source in hop.sources]
            self._poses.publish(PoseArray(header=header, poses=poses))
        is_speaking = any(map(is_talker, hop.sources))
        if is_speaking != self._is_speaking:
            self._is_speaking = is_speaking
            self._speeching.publish(Bool(data=is_speaking))
        source = foremost(hop)
        if source is None or source.azimuth_deg is None:
            return
        degrees = (round(source.azimuth_deg) + 180) % 360 - 180
        if degrees != self._degrees:
            self._degrees = degrees
            self._direction.publish(Int32(data=degrees))
            pose = Pose(orientation=pointing_at(source, is_level=True))
            self._localization.publish(PoseStamped(header=header, pose=pose))
