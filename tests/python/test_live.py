"""Sound cards, and Ctrl-C."""

import json
import os
import signal
import subprocess
import threading
import time

import numpy as np
import pytest
from scenes import ARRAY, PRESET, PROGRAM, gap_deg, python

import pinna


def test_it_finds_a_talker_and_takes_steering_options_and_yaw(room, conversation):
    with pinna.live(ARRAY, "mic") as stream:
        room.play(conversation)
        hop = next(hop for hop in stream if hop.sources or hop.t > 20)
        assert gap_deg(hop.sources[0].azimuth_deg, 40) < 8 and hop.t < stream.now() + 0.1
        assert abs(hop.unix_time_s - time.time()) < 5
        with pytest.raises(pinna.InputError, match="threshold is 0"):
            stream.set_options(threshold=0)
        stream.set_yaw(np.nan)
        stream.set_yaw(30)
        stream.steer((90, 10))
        stream.set_options(maps=True)
        hops = [next(stream) for _ in range(50)]
    assert hops[-1].yaw_deg == 30 and hops[-1].map is not None
    [target] = hops[-1].beam_targets
    assert (target.azimuth_deg, target.elevation_deg, target.world_azimuth_deg) == (60, 10, 90)
    assert any("yaw is NaN" in event.get("message", "") for hop in hops for event in hop.events)


def test_a_slow_consumer_loses_counted_hops_and_no_audio(room, conversation):
    stream, hops = pinna.live(ARRAY, "mic", duration_s=8, segments=True), []
    room.play(conversation)
    for hop in stream:
        hops.append(hop)
        while len(hops) == 3 and stream.now() < 6.5:
            time.sleep(0.1)
    estimates = sum(hop.has_estimate + hop.lost_hops for hop in hops)
    assert hops[3].lost_hops > 100 and estimates == (8 * 16_000 - 256) // 768
    assert sum(len(hop.beam) for hop in hops) == 8 * 16_000
    assert "segment_start" in [event.event for event in hops[3].events] and hops[3].source_audio


def test_another_thread_can_close_it_and_the_last_hop_still_comes(room):
    stream = pinna.live(ARRAY, "mic")
    hops = [next(stream)]
    threading.Timer(0.5, stream.close).start()
    hops += stream
    assert stream.has_ended and not hops[-1].has_estimate
    assert sum(len(hop.beam) for hop in hops) == round(16_000 * hops[-1].t)


def test_a_card_that_goes_is_an_event(room):
    with pinna.live(ARRAY, "mic", duration_s=30) as stream:
        next(stream)
        room.close()
        assert any(event.event == "device_lost" for hop in stream for event in hop.events)


BUSY = {
    "live": "stream = pinna.live(array, 'mic'); print(); all(stream)",
    "a long block": "block = numpy.broadcast_to(numpy.zeros(4), (10**10, 4)); "
    "print(); pinna.Pipeline(array).process(block)",
    "a pipe that is never opened": "print(); pinna.replay('pipe', array)",
}


@pytest.mark.parametrize("script", BUSY.values(), ids=BUSY)
def test_ctrl_c_stops_it(room, script, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    start = "import numpy, pinna, signal; signal.signal(2, signal.default_int_handler)"
    process = python("-c", f"{start}; array = pinna.Array('{PRESET}'); {script}", cwd=tmp_path)
    try:
        process.stdout.readline()
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=20)[1].endswith("KeyboardInterrupt\n")
    finally:
        process.kill()


def test_the_command_finishes_its_log_on_ctrl_c_and_has_the_programs_statuses(room):
    command = [PROGRAM, "live", "--array", PRESET, "--device", "mic", "--headless", "--log", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert json.loads(process.stdout.readlines()[-1])["event"] == "end"
        assert process.wait() == 0 and b"Traceback" not in process.stderr.read()
    assert subprocess.run([PROGRAM, "arrays", "no such"]).returncode == 2
    assert subprocess.check_output([PROGRAM, "--version"]).split()[1].decode() == pinna.__version__
