"""A stand-in for the part of tf2_ros that the node uses, since PyPI has no build of it.

It knows only the transforms that are published one by one on `transform`.
"""

from geometry_msgs.msg import TransformStamped


class TransformException(Exception):
    pass


class Buffer:
    def __init__(self):
        self.newest = {}

    def lookup_transform(self, target_frame, source_frame, time):
        assert time.nanoseconds == 0
        if (target_frame, source_frame) not in self.newest:
            raise TransformException(f"{source_frame} does not exist")
        return self.newest[target_frame, source_frame]


class TransformListener:
    def __init__(self, buffer, node):
        def keep(transform):
            buffer.newest[transform.header.frame_id, transform.child_frame_id] = transform

        node.create_subscription(TransformStamped, "transform", keep, 100)
