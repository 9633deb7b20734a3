"""OpenAI's whisper-base, run by faster-whisper. The first use downloads and converts it."""

from functools import cache
from pathlib import Path

import numpy as np
from ctranslate2.converters import TransformersConverter
from faster_whisper import WhisperModel

from ..debian import Audio

MODEL = "openai/whisper-base"
CONVERTED = Path(__file__).parents[2] / "work" / "whisper-base"


@cache
def model() -> WhisperModel:
    if not CONVERTED.exists():
        partial = CONVERTED.with_suffix(".partial")
        converter = TransformersConverter(MODEL, copy_files=["tokenizer.json"])
        converter.convert(str(partial), quantization="int8", force=True)
        partial.rename(CONVERTED)
    return WhisperModel(str(CONVERTED), device="cpu", compute_type="int8")


def transcribe(audio: Audio) -> str:
    """Decoding is greedy, so the same audio always gives the same words."""
    if not audio.any():
        return ""
    passages, _ = model().transcribe(
        (0.5 * audio / np.abs(audio).max()).astype(np.float32),
        language="en",
        beam_size=1,
        temperature=0,
        without_timestamps=True,
        condition_on_previous_text=False,
        no_speech_threshold=None,
        max_new_tokens=128,  # This ends the loops that noise can send it into.
    )
    return " ".join(passage.text for passage in passages)
