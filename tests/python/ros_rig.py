"""The node as colcon installs it, in a process of its own, and a real rclpy node as its peer."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import rclpy
from builtin_interfaces.msg import Time
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter
from rosgraph_msgs.msg import Clock
from scenes import PRESET, ROOT


def build(workspace):
    shutil.copytree(ROOT / "assets/ros/pinna_ros", workspace / "src/pinna_ros")
    subprocess.run([sys.executable, "-m", "colcon", "build"], cwd=workspace, check=True)
    return workspace / "install/pinna_ros"


def stamp(seconds):
    return Time(sec=int(seconds), nanosec=round(seconds % 1 * 1e9) % 10**9)


def seconds(header):
    return header.stamp.sec + header.stamp.nanosec / 1e9


class Rig:
    def __init__(self, installed):
        self.installed, self.processes = installed, []
        self.node = rclpy.create_node("test")

    def start(self, *remappings, **parameters):
        flags = [f"-p {name}:={value}" for name, value in {"array": PRESET, **parameters}.items()]
        flags += [f"-r {remapping}" for remapping in remappings]
        folders = [
            *self.installed.glob("lib/python*/*-packages"),
            Path(__file__).with_name("stand_in_tf"),
        ]
        process = subprocess.Popen(
            [self.installed / "lib/pinna_ros/pinna_node", "--ros-args", *" ".join(flags).split()],
            env={**os.environ, "PYTHONPATH": ":".join(map(str, folders))},
            stderr=subprocess.PIPE,
            text=True,
        )
        self.processes.append(process)
        return process

    def collect(self, kind, topic, qos=1000):
        """Waits until the topic is offered, and returns a list that grows with its messages."""
        messages = []
        self.node.create_subscription(kind, topic, messages.append, qos)
        self.wait_until(lambda: self.node.count_publishers(topic))
        return messages

    def publisher(self, kind, topic):
        publisher = self.node.create_publisher(kind, topic, 100)
        self.wait_until(publisher.get_subscription_count)
        return publisher

    def set_parameter(self, name, value):
        client = self.node.create_client(SetParameters, "/pinna/set_parameters")
        assert client.wait_for_service(30)
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        answer = client.call_async(SetParameters.Request(parameters=parameters))
        self.wait_until(answer.done)
        return answer.result().results[0]

    def wait_until(self, happened):
        deadline = time.monotonic() + 60
        while not happened():
            assert time.monotonic() < deadline
            for process in self.processes:
                assert process.poll() is None, process.stderr.read()
            rclpy.spin_once(self.node, timeout_sec=0.01)

    def wait(self, duration_s):
        end = time.monotonic() + duration_s
        self.wait_until(lambda: time.monotonic() > end)

    def close(self):
        self.node.destroy_node()
        for process in self.processes:
            process.send_signal(signal.SIGINT)
        for process in self.processes:
            errors = process.communicate(timeout=30)[1]
            assert process.returncode == 0 and "Traceback" not in errors, errors


class Simulation:
    """It owns the clock, and moves it on only as fast as the replay's estimates come."""

    START_S = 100.0

    def __init__(self, rig, estimates):
        self.rig, self.estimates, self.time_s = rig, estimates, 0.0
        self.clock = rig.publisher(Clock, "/clock")
        rig.wait(1)
        self.clock.publish(Clock(clock=stamp(self.START_S)))
        rig.wait(0.5)

    def run_until(self, end_s, at_each_step=lambda time_s, stamp: None):
        while self.time_s < end_s:
            self.time_s += 0.02
            at_each_step(self.time_s, stamp(self.START_S + self.time_s))
            self.rig.wait(0.004)
            self.clock.publish(Clock(clock=stamp(self.START_S + self.time_s)))
            self.rig.wait_until(lambda: len(self.estimates) >= self.time_s / 0.048 - 3)
