"""The array's yaw, from an IMU or from tf."""

from __future__ import annotations

import math
from typing import Callable

from builtin_interfaces.msg import Time as Stamp
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from sensor_msgs.msg import Imu

from .geometry import yaw_deg

GiveYaw = Callable[[float, float], None]
"""Takes a stamp in seconds, and the yaw in degrees."""

# A gyroscope's rate says nothing of a longer silence than this.
_LONGEST_STEP_S = 1.0


class ImuYaw:
    """An IMU that turns with the array about one z. With no orientation, its rate is summed."""

    def __init__(self, node: Node, give: GiveYaw) -> None:
        self._give = give
        self._yaw_deg, self._stamp_s = 0.0, -math.inf
        node.create_subscription(Imu, "imu", self._take, qos_profile_sensor_data)

    def _take(self, imu: Imu) -> None:
        stamp_s, rotation = _seconds(imu.header.stamp), imu.orientation
        step_s, self._stamp_s = stamp_s - self._stamp_s, stamp_s
        # By the message's definition, -1 marks an orientation that the sensor does not have.
        is_zero = not (rotation.x or rotation.y or rotation.z or rotation.w)
        if imu.orientation_covariance[0] != -1 and not is_zero:
            self._yaw_deg = yaw_deg(rotation)
        elif 0 < step_s < _LONGEST_STEP_S and math.isfinite(imu.angular_velocity.z):
            self._yaw_deg += math.degrees(imu.angular_velocity.z) * step_s
        self._give(stamp_s, self._yaw_deg)


class TfYaw:
    """The array's frame as tf has it in the world's."""

    _PERIOD_S = 0.02

    def __init__(self, node: Node, give: GiveYaw, world_frame: str, frame_id: str) -> None:
        # The node also runs on a minimal installation, which has no tf.
        import tf2_ros

        self._node, self._give, self._frames = node, give, (world_frame, frame_id)
        self._buffer, self._missing = tf2_ros.Buffer(), tf2_ros.TransformException
        self._listener = tf2_ros.TransformListener(self._buffer, node)
        self._stamp_s = -math.inf
        node.create_timer(self._PERIOD_S, self._look_up)

    def _look_up(self) -> None:
        try:
            newest = self._buffer.lookup_transform(*self._frames, Time())
        except self._missing as error:
            self._node.get_logger().warning(
                f"tf has no yaw: {error}", skip_first=True, throttle_duration_sec=10
            )
            return
        stamp_s = _seconds(newest.header.stamp)
        if stamp_s != self._stamp_s:
            self._stamp_s = stamp_s
            self._give(stamp_s, yaw_deg(newest.transform.rotation))


def _seconds(stamp: Stamp) -> float:
    return stamp.sec + stamp.nanosec / 1e9
