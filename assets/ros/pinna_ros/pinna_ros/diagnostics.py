"""The health of the array and of the run, on /diagnostics once a second."""

from __future__ import annotations

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from std_msgs.msg import Header

import pinna

# The events that begin a fault, with its level and its sentence, and those that end one.
_FAULTS = {
    "device_lost": (DiagnosticStatus.ERROR, "the sound card is gone"),
    "input_silent": (DiagnosticStatus.ERROR, "all microphones are silent"),
    "channels_mixed": (DiagnosticStatus.ERROR, "the channels {channels} are mixes of others"),
    "mic_dead": (DiagnosticStatus.WARN, "the microphone on channel {channel} is dead"),
    "gpu_fault": (DiagnosticStatus.WARN, "{message}"),
}
_CURES = {"device_back": "device_lost", "input_back": "input_silent", "mic_back": "mic_dead"}


class Diagnostics:
    def __init__(self, node: Node, stream: pinna.Stream, array_name: str) -> None:
        self._node, self._stream, self._array_name = node, stream, array_name
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        # By their kind, and their channel if they have one.
        self._faults: dict[tuple[str, int | None], tuple[bytes, str]] = {}
        self._values: dict[str, object] = {}
        self._lost_s, self._told_lost_s, self._lost_hops = 0.0, 0.0, 0
        node.create_timer(1.0, self._publish)

    def take(self, hop: pinna.Hop) -> None:
        for event in hop.events:
            if event.event in _FAULTS:
                level, sentence = _FAULTS[event.event]
                self._faults[event.event, event.get("channel")] = level, sentence.format(**event)
            self._faults.pop((_CURES.get(event.event, ""), event.get("channel")), None)
            self._lost_s += event.get("lost_s", 0.0)
        self._lost_hops += hop.lost_hops
        self._values = {
            "backend": self._stream.backend,
            "t": hop.t,
            "sources": len(hop.sources),
            "lost_s": round(self._lost_s, 3),
            "lost_hops": self._lost_hops,
            "echo_removed_db": hop.echo_removed_db,
            "yaw_deg": hop.yaw_deg,
        }

    def _publish(self) -> None:
        faults = list(self._faults.values())
        if self._lost_s > self._told_lost_s:
            self._told_lost_s = self._lost_s
            faults.append((DiagnosticStatus.WARN, "audio was lost"))
        state = "the recording has ended" if self._stream.has_ended else "listening"
        status = DiagnosticStatus(
            name=self._node.get_fully_qualified_name(),
            hardware_id=self._array_name,
            level=max((level for level, _ in faults), default=DiagnosticStatus.OK),
            message="; ".join(sentence for _, sentence in faults) or state,
            values=[
                KeyValue(key=key, value=str(value))
                for key, value in self._values.items()
                if value is not None
            ],
        )
        header = Header(stamp=self._node.get_clock().now().to_msg())
        self._publisher.publish(DiagnosticArray(header=header, status=[status]))
