"""The ROS 2 node. Discovery sends multicast, so this needs a network of loopback alone."""

import json
import math
import os
import subprocess

import numpy as np
import pytest
from scenes import ARRAY, gap_deg, yaw_deg

import pinna

rclpy = pytest.importorskip("rclpy")
if len(subprocess.check_output(["ip", "-oneline", "link", "show", "up"]).splitlines()) != 1:
    pytest.skip("run it through .ci/test-python, which isolates it", allow_module_level=True)

import ros_rig
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import (
    PoseArray,
    PoseStamped,
    Quaternion,
    TransformStamped,
    Vector3,
    Vector3Stamped,
)
from rclpy.qos import DurabilityPolicy, QoSProfile
from ros_rig import Simulation, seconds
from sensor_msgs.msg import Imu, PointCloud2
from std_msgs.msg import Bool, Header, Int16MultiArray, Int32, String
from visualization_msgs.msg import MarkerArray

LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
SIMULATED = {"use_sim_time": True, "start_delay_s": 0}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    rclpy.init()
    yield ros_rig.build(tmp_path_factory.mktemp("workspace"))
    rclpy.shutdown()


@pytest.fixture
def rig(installed):
    rig = ros_rig.Rig(installed)
    yield rig
    rig.close()


def points(cloud):
    """By the cloud's own description of its fields."""
    types = [
        (field.name, "<u4" if field.datatype == field.UINT32 else "<f4") for field in cloud.fields
    ]
    return np.frombuffer(cloud.data, types, cloud.width)


def directions(clouds):
    """The id and the azimuth of every point."""
    every = [point for cloud in clouds for point in points(cloud)]
    return [(point["id"], math.degrees(math.atan2(point["y"], point["x"]))) for point in every]


def x_axis_of(rotation):
    axis, w = np.array([rotation.x, rotation.y, rotation.z]), rotation.w
    return [1, 0, 0] + 2 * np.cross(axis, np.cross(axis, [1, 0, 0]) + [w, 0, 0])


def turned_by(degrees):
    return Quaternion(z=math.sin(math.radians(degrees) / 2), w=math.cos(math.radians(degrees) / 2))


def test_a_replay_gives_the_modules_results_on_every_topic(rig, conversation):
    rig.start(file=conversation, **SIMULATED)
    clouds = rig.collect(PointCloud2, "/pinna/directions")
    vectors = rig.collect(Vector3Stamped, "/pinna/direction")
    markers = rig.collect(MarkerArray, "/pinna/markers")
    segments = rig.collect(String, "/pinna/segments")
    beam = rig.collect(Int16MultiArray, "/pinna/beam")
    poses = rig.collect(PoseArray, "/sst_poses")
    speaking = rig.collect(Bool, "/is_speeching", LATCHED)
    simulation = Simulation(rig, clouds)
    simulation.run_until(10.1)
    rig.wait_until(lambda: sum(len(message.data) for message in beam) == 160_000)
    hops = list(pinna.replay(conversation, ARRAY))
    rig.wait_until(lambda: len(clouds) == len(markers) == len(poses) == len(hops) - 1)

    for hop, cloud, shown, posed in zip(hops, clouds, markers, poses):
        assert seconds(cloud.header) == pytest.approx(simulation.START_S + hop.t, abs=0.03)
        assert cloud.header.frame_id == "microphone_array" and posed.header == cloud.header
        assert [marker.text for marker in shown.markers[2::2]] == [
            str(each.id) for each in hop.sources
        ]
        assert len(hop.sources) == cloud.width == len(posed.poses)
        for source, point, pose in zip(hop.sources, points(cloud), posed.poses):
            assert math.degrees(math.asin(point["z"])) == pytest.approx(
                source.elevation_deg, abs=1e-3
            )
            assert x_axis_of(pose.orientation) == pytest.approx(list(point)[:3], abs=1e-6)
    assert all(gap_deg(azimuth, {1: 40, 2: 250}[id]) < 8 for id, azimuth in directions(clouds))
    assert gap_deg(math.degrees(math.atan2(vectors[-1].vector.y, vectors[-1].vector.x)), 250) < 4
    heard = np.concatenate([message.data for message in beam]) / 32768
    np.testing.assert_allclose(heard, np.concatenate([hop.beam for hop in hops]), atol=2e-5)
    events = [event for hop in hops for event in hop.events if event.event.startswith("segment")]
    told = [json.loads(message.data) for message in segments]
    assert all(abs(each.pop("origin_s") - simulation.START_S) < 0.03 for each in told)
    assert told == events
    assert [message.data for message in speaking][-4:] == [True, False, True, False]

    # A subscriber that comes late still gets respeaker_ros's last direction.
    degrees = rig.collect(Int32, "/sound_direction", LATCHED)
    located = rig.collect(PoseStamped, "/sound_localization", LATCHED)
    rig.wait_until(lambda: degrees and located)
    x, y, z = x_axis_of(located[0].pose.orientation)
    assert (
        abs(degrees[0].data + 110) < 4
        and gap_deg(math.degrees(math.atan2(y, x)), 250) < 4
        and z == 0
    )


def test_a_sound_card_and_a_replay_run_side_by_side(rig, room, conversation, turn):
    rig.start("__ns:=/left", device="mic")
    rig.start("__ns:=/right", "sst_poses:=/odas/sst_poses", file=turn, start_delay_s=4)
    left = rig.collect(PointCloud2, "/left/pinna/directions")
    right = rig.collect(PoseArray, "/odas/sst_poses")
    reports = rig.collect(DiagnosticArray, "/diagnostics")
    rig.wait_until(lambda: left)
    room.play(conversation)
    rig.wait_until(lambda: sum(id == 2 for id, _ in directions(left)) > 20)
    assert all(gap_deg(azimuth, {1: 40, 2: 250}[id]) < 8 for id, azimuth in directions(left))
    assert abs(seconds(left[-1].header) - rig.node.get_clock().now().nanoseconds / 1e9) < 2
    assert left[0].header.frame_id == "left/microphone_array"
    assert right[0].header.frame_id == "right/microphone_array" and any(
        each.poses for each in right
    )

    def has_told(name, level, message):
        statuses = [report.status[0] for report in reports]
        return any(
            (each.name, each.level) == (name, level) and message in each.message
            for each in statuses
        )

    room.close()
    rig.wait_until(
        lambda: has_told("/left/pinna", DiagnosticStatus.ERROR, "the sound card is gone")
    )
    rig.wait_until(lambda: has_told("/right/pinna", DiagnosticStatus.OK, "has ended"))


def orientation(time_s, stamp):
    """Its zero is elsewhere, so that the turn crosses 180°."""
    return Imu(header=Header(stamp=stamp), orientation=turned_by(150 + yaw_deg(time_s)))


def rate(time_s, stamp):
    imu = Imu(header=Header(stamp=stamp), orientation_covariance=[-1.0] + 8 * [0.0])
    imu.angular_velocity.z = math.radians(yaw_deg(time_s) - yaw_deg(time_s - 0.02)) / 0.02
    return imu


def transform(time_s, stamp):
    message = TransformStamped(header=Header(stamp=stamp, frame_id="odom"), child_frame_id="head")
    message.transform.rotation = turned_by(yaw_deg(time_s))
    return message


@pytest.mark.parametrize(
    "yaw_from, kind, topic, make",
    [
        ("imu", Imu, "/imu", orientation),
        ("imu", Imu, "/imu", rate),
        ("tf", TransformStamped, "/transform", transform),
    ],
    ids=["orientation", "rate", "tf"],
)
def test_a_talker_keeps_one_id_through_a_turn(rig, turn, yaw_from, kind, topic, make):
    assert max(each.id for hop in pinna.replay(turn, ARRAY) for each in hop.sources) > 1
    rig.start(file=turn, yaw_from=yaw_from, frame_id="head", **SIMULATED)
    clouds, sensor = rig.collect(PointCloud2, "/pinna/directions"), rig.publisher(kind, topic)
    Simulation(rig, clouds).run_until(3.9, lambda *moment: sensor.publish(make(*moment)))
    heard = directions(clouds)
    assert len(heard) > 50 and {id for id, _ in heard} == {1}
    assert gap_deg(heard[5][1], 100) < 5 and gap_deg(heard[-1][1], -20) < 5


def test_it_is_steered_and_its_parameters_change_while_it_runs(rig, conversation):
    rig.start(file=conversation, **SIMULATED)
    clouds, beam = (
        rig.collect(PointCloud2, "/pinna/directions"),
        rig.collect(Int16MultiArray, "/pinna/beam"),
    )
    steer, simulation = rig.publisher(Vector3Stamped, "/pinna/steer"), Simulation(rig, clouds)
    for vector, end_s in [(Vector3(x=-1.0, y=-1.0), 2), (Vector3(), 4)]:
        steer.publish(Vector3Stamped(vector=vector))
        simulation.run_until(end_s)
    heard = np.concatenate([message.data for message in beam]).astype(float)
    assert np.std(heard[8000:28_000]) < np.std(heard[40_000:]) / 5

    assert "give a confidence" in rig.set_parameter("threshold", 7).reason
    assert "2 numbers for each" in rig.set_parameter("ignore", [250.0]).reason
    assert not rig.set_parameter("array", "matrix-voice").successful
    assert rig.set_parameter("ignore", [250, 40]).successful
    assert rig.set_parameter("steer", [40.0, 0.0]).successful
    simulation.run_until(7)
    assert {id for id, _ in directions(clouds)} == {1}


def test_a_wrong_parameter_ends_it_with_the_cause(rig):
    process = rig.start(array="respeaker-4mic-het")
    errors = rig.processes.pop().communicate(timeout=60)[1]
    assert process.returncode == 2 and "respeaker-4mic-hat" in errors and "Traceback" not in errors
