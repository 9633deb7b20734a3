"""The words that a recogniser gets wrong."""

import re
from itertools import pairwise

import numpy as np

from ..debian import Audio
from ..settings import RATE_HZ
from ..validation.score import Record
from .recogniser import transcribe

# Whisper drops whole sentences from a long conversation, so it is given a few at a time.
PASSAGE_S = 7
SHORTEST_PAUSE_S = 0.2


def words(text: str) -> list[str]:
    return re.findall(r"[a-z0-9']+", text.lower())


def word_errors(said: str, heard: str) -> int:
    """Returns the Levenshtein distance in words.

    It stops at the number said, or one passage of invented words would outweigh a whole set.
    """
    wanted, written = words(said), words(heard)
    cost = np.add.outer(np.arange(len(wanted) + 1), np.arange(len(written) + 1))
    for row, column in np.ndindex(len(wanted), len(written)):
        replaced = cost[row, column] + (wanted[row] != written[column])
        cost[row + 1, column + 1] = min(
            replaced, cost[row, column + 1] + 1, cost[row + 1, column] + 1
        )
    return min(int(cost[-1, -1]), len(wanted))


def sentences(talkers: list[Record]) -> list[tuple[list[float], str]]:
    """Returns everyone's sentences with their spans, in the order in which they began."""
    return sorted(
        pair for each in talkers for pair in zip(each["active"], each["text"], strict=True)
    )


def script(talkers: list[Record]) -> str:
    return " ".join(text for _, text in sentences(talkers))


def stream_errors(audio: Audio, talkers: list[Record]) -> int:
    """Scores one stream that should hold everyone, cut into passages at true pauses."""
    cuts_s = [0.0]
    for ((_, end_s), _), ((start_s, _), _) in pairwise(sentences(talkers)):
        if start_s - end_s >= SHORTEST_PAUSE_S and end_s - cuts_s[-1] >= PASSAGE_S:
            cuts_s.append((end_s + start_s) / 2)
    passages = np.split(audio, [round(cut_s * RATE_HZ) for cut_s in cuts_s[1:]])
    return word_errors(script(talkers), " ".join(map(transcribe, passages)))


def talker_errors(segments: list[Audio], talker: Record) -> int:
    """Scores one talker's segments, joined with short pauses."""
    padded = [np.pad(segment, (0, round(SHORTEST_PAUSE_S * RATE_HZ))) for segment in segments]
    return word_errors(script([talker]), transcribe(np.concatenate(padded)) if padded else "")
