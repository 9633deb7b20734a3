"""Write two voices for the tests: python -m recipe.listening.voices ../../tests/data/voices.flac"""

import argparse
from pathlib import Path

import numpy as np
import soundfile

from ..settings import RATE_HZ
from ..validation.render import VOICES

SECONDS = 4
DUTCH = [collection for collection in VOICES if collection.package == "fillets-ng-data-nl"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--cache", type=Path, default=Path("work/packages"))
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    voices = np.stack([collection.take(SECONDS, args.cache, rng) for collection in DUTCH], 1)
    voices /= voices.std(0)
    soundfile.write(args.out, 0.5 * voices / np.abs(voices).max(), RATE_HZ, "PCM_16")


if __name__ == "__main__":
    main()
