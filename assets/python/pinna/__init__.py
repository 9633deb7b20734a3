"""Sound localization and beamforming for microphone arrays, on CUDA or the CPU.

    import pinna

    for hop in pinna.live(pinna.Array("respeaker-usb-v2")):
        print(hop.t, hop.sources)

`replay` reads a recording, `live` a sound card, and a `Pipeline` your own blocks of samples. Each
gives a `Hop` every 48 ms. `FilterBank` is the feature transform alone, for your own network.

Lengths are metres in the array's own right-handed frame. Azimuth is counter-clockwise from +x,
elevation is up from the xy plane, and channels count from 0.
"""

from ._array import Array
from ._errors import DeviceError, Error, GpuError, InputError
from ._filter_bank import FilterBank
from ._hop import BEAM_RATE_HZ, BeamTarget, Event, Hop, Segment, Source, SourceAudio
from ._native import VERSION, DeviceArray
from ._network import Network
from ._options import Options
from ._pipeline import Pipeline
from ._stream import Stream, live, replay

__version__ = VERSION
__all__ = [
    "BEAM_RATE_HZ",
    "Array",
    "BeamTarget",
    "DeviceArray",
    "DeviceError",
    "Error",
    "Event",
    "FilterBank",
    "GpuError",
    "Hop",
    "InputError",
    "Network",
    "Options",
    "Pipeline",
    "Segment",
    "Source",
    "SourceAudio",
    "Stream",
    "live",
    "replay",
]
