"""What can go wrong. Each message names the thing, the fault and, where there is one, the cure."""


class Error(Exception):
    """The base of pinna's own exceptions. An argument of the wrong type is a `TypeError`."""

    __module__ = "pinna"


class InputError(Error, ValueError):
    """An array, a model, a recording, samples or a setting cannot be used as they are."""

    __module__ = "pinna"


class GpuError(Error, RuntimeError):
    """There is no usable GPU, or it failed."""

    __module__ = "pinna"


class DeviceError(Error, OSError):
    """A sound card, a disk or the operating system failed while the input was sound."""

    __module__ = "pinna"
