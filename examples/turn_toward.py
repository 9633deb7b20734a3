"""Turns a robot's head toward whoever speaks: python turn_toward.py ARRAY [RECORDING]"""

from __future__ import annotations

import sys

import pinna

STEP_DEG = 5.0  # the most that the head turns in a hop of 48 ms


class Head:
    """Put your servo here. This one only says where it would look."""

    yaw_deg = 0.0

    def turn(self, by_deg: float) -> None:
        self.yaw_deg += by_deg


def follow(stream: pinna.Stream, head: Head, carries_array: bool) -> None:
    for hop in stream:
        # The beam is on whoever has the floor, and on nobody while nobody speaks.
        for talker in hop.beam_targets[:1]:
            azimuth_deg = talker.world_azimuth_deg if carries_array else talker.azimuth_deg
            off_deg = ((azimuth_deg or 0.0) - head.yaw_deg + 180) % 360 - 180
            head.turn(max(-STEP_DEG, min(off_deg, STEP_DEG)))
            print(f"{hop.t:.2f} s: looking at {head.yaw_deg % 360:.0f}° for talker {talker.id}")
        if carries_array:
            stream.set_yaw(head.yaw_deg)


if __name__ == "__main__":
    array, recordings = pinna.Array(sys.argv[1]), sys.argv[2:]
    with pinna.replay(recordings, array) if recordings else pinna.live(array) as stream:
        follow(stream, Head(), carries_array=not recordings)
