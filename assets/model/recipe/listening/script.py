"""Conversations with known words, spoken by Debian's flite, which no model has trained on."""

import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.random import Generator

from ..debian import Audio, decode, trim
from ..settings import RATE_HZ

SPEAKERS = ("slt", "rms", "awb")
SENTENCES = Path(__file__).with_name("sentences.txt").read_text().splitlines()
MARGIN_S = 0.8  # No one speaks this near to either end.
PAUSE_S, OVERLAP_S = (0.1, 0.7), (0.2, 0.7)
CUT_IN_SHARE = 0.2


@dataclass(frozen=True)
class Turn:
    talker: int
    start: int  # This is a sample of the meeting.
    audio: Audio
    text: str

    @property
    def end(self) -> int:
        return self.start + len(self.audio)


@cache
def speak(speaker: str, text: str) -> Audio:
    """Returns the sentence at unit power, with no silence at either end."""
    if not shutil.which("flite"):
        raise SystemExit("flite is missing, and speaks the meetings: apt install flite")
    with tempfile.NamedTemporaryFile(suffix=".wav") as wav:
        subprocess.run(["flite", "-voice", speaker, "-t", text, "-o", wav.name], check=True)
        return trim(decode(Path(wav.name)))


def take_turns(length: int, rng: Generator) -> list[Turn]:
    """Each turn is one sentence, by someone other than the last talker."""
    turns: list[Turn] = []
    start, talker = round(MARGIN_S * RATE_HZ), 0
    for text in rng.permutation(SENTENCES).tolist():
        others = [other for other in range(len(SPEAKERS)) if not turns or other != talker]
        # Everyone has a turn before anyone has a second.
        unheard = [other for other in others if all(turn.talker != other for turn in turns)]
        talker = int(rng.choice(unheard or others))
        turn = Turn(talker, start, speak(SPEAKERS[talker], text), text)
        if turn.end > length - MARGIN_S * RATE_HZ:
            break
        turns.append(turn)
        gap_s = -rng.uniform(*OVERLAP_S) if rng.random() < CUT_IN_SHARE else rng.uniform(*PAUSE_S)
        start = turn.end + round(gap_s * RATE_HZ)
    return turns


def voice_of(talker: int, turns: list[Turn], length: int) -> Audio:
    audio = np.zeros(length)
    for turn in turns:
        if turn.talker == talker:
            audio[turn.start : turn.end] += turn.audio
    return audio
