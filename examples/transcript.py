"""A transcript for each talker: python transcript.py MODULE:FUNCTION ARRAY [RECORDING]

The function is your recogniser. It takes float32 at 16 kHz and returns text, such as

    model = faster_whisper.WhisperModel("base")

    def recognise(audio):
        return "".join(part.text for part in model.transcribe(audio)[0])

It may be slow: live audio waits for it.
"""

import importlib
import sys

import pinna

module, function = sys.argv[1].split(":")
recognise = getattr(importlib.import_module(module), function)
array, recordings = pinna.Array(sys.argv[2]), sys.argv[3:]
options = pinna.Options(beam=False, segments=True, only_speech=True)

stream = pinna.replay(recordings, array, **options) if recordings else pinna.live(array, **options)
with stream:
    for hop in stream:
        for segment in hop.segments:
            print(f"{segment.start_s:.1f} s, talker {segment.id}: {recognise(segment.audio)}")
