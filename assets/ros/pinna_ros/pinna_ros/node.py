"""The node: hops out as messages, and yaw, steering and parameters in."""

from __future__ import annotations

import logging
import math
import sys
from typing import Any

import rclpy
from geometry_msgs.msg import Vector3Stamped
from rcl_interfaces.msg import SetParametersResult
from rclpy.exceptions import ParameterException
from rclpy.executors import ExternalShutdownException
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.time import Time
from std_msgs.msg import Header

import pinna

from . import parameters
from .compatible import CompatibleTopics
from .diagnostics import Diagnostics
from .inputs import HOP_S, Card, Recording, now_s
from .topics import Topics
from .yaw import ImuYaw, TfYaw

# A stamp that is further than this from the present is of another clock, and its arrival counts.
_CREDIBLE_S = 1.0


class PinnaNode(Node):
    def __init__(self, **node_options: Any) -> None:  # noqa: ANN401
        super().__init__("pinna", **node_options)
        values = parameters.declare(self)
        self._frame_id, self._world_frame = values["frame_id"], values["world_frame"]
        self._input = (Recording if values["file"] else Card)(self.get_clock(), values)
        self._stream = self._input.stream
        self._topics, self._compatible = Topics(self), CompatibleTopics(self)
        self._diagnostics = Diagnostics(self, self._stream, values["array"])
        self._yaw_deg, self._yaw_t = 0.0, -math.inf
        if values["yaw_from"] == "imu":
            ImuYaw(self, self._set_yaw)
        elif values["yaw_from"] == "tf":
            TfYaw(self, self._set_yaw, self._world_frame, self._frame_id)
        self.create_subscription(Vector3Stamped, "~/steer", self._steer, 10)
        self.add_on_set_parameters_callback(self._set_options)
        self._timer = self.create_timer(HOP_S / 2, self._publish)
        self.get_logger().info(f"Running {self._stream} on the {self._stream.backend} back end.")

    def destroy_node(self) -> None:
        self._stream.close()
        super().destroy_node()

    def _publish(self) -> None:
        for hop in self._input.due_hops():
            stamp = Time(nanoseconds=max(0, round(1e9 * (self._input.origin_s() + hop.t))))
            header = Header(stamp=stamp.to_msg(), frame_id=self._frame_id)
            self._topics.publish(hop, header)
            self._compatible.publish(hop, header)
            self._diagnostics.take(hop)
        if self._stream.has_ended:
            self._timer.cancel()
            self.get_logger().info("The recording has ended.")

    def _set_yaw(self, stamp_s: float, yaw_deg: float) -> None:
        if self._stream.has_ended or not math.isfinite(yaw_deg):
            return
        present_s = now_s(self.get_clock())
        if abs(stamp_s - present_s) > _CREDIBLE_S:
            stamp_s = present_s
        self._yaw_deg, self._yaw_t = yaw_deg, max(self._yaw_t, stamp_s - self._input.origin_s())
        self._stream.set_yaw(yaw_deg, t=self._yaw_t)

    def _steer(self, message: Vector3Stamped) -> None:
        """A zero vector gives the beam back to the parameter `steer`."""
        frame, (x, y, z) = (
            message.header.frame_id,
            (getattr(message.vector, axis) for axis in "xyz"),
        )
        # pinna holds a direction in the world, which is the array's frame while there is no yaw.
        yaw_of_frame = {self._world_frame: 0.0, self._frame_id: self._yaw_deg, "": self._yaw_deg}
        try:
            if not (x or y or z):
                self._stream.steer(self.get_parameter("steer").value)
            elif frame in yaw_of_frame:
                azimuth_deg = math.degrees(math.atan2(y, x)) + yaw_of_frame[frame]
                self._stream.steer((azimuth_deg, math.degrees(math.atan2(z, math.hypot(x, y)))))
            else:
                raise pinna.InputError(
                    f"it is in {frame}; give it in {self._frame_id} or {self._world_frame}"
                )
        except pinna.InputError as error:
            self.get_logger().warning(f"The beam was not steered: {error}")

    def _set_options(self, changed: list[Parameter]) -> SetParametersResult:
        try:
            if options := parameters.options_in({each.name: each.value for each in changed}):
                self._stream.set_options(**options)
        except (pinna.Error, TypeError) as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)


class _ToRosout(logging.Handler):
    def __init__(self, node: Node) -> None:
        super().__init__()
        self._node = node

    def emit(self, record: logging.LogRecord) -> None:
        self._node.get_logger().warning(record.getMessage())


def main() -> None:
    rclpy.init()
    try:
        node = PinnaNode()
    except (pinna.Error, TypeError, ParameterException) as error:
        get_logger("pinna").fatal(str(error))
        sys.exit(2)
    logging.getLogger("pinna").addHandler(_ToRosout(node))
    try:
        rclpy.spin(node)
    except (KeyboardInterrupt, ExternalShutdownException):
        pass
    except pinna.Error as error:
        node.get_logger().fatal(str(error))
        sys.exit(1)
    finally:
        node.destroy_node()
        rclpy.try_shutdown()
