"""Gather the training audio: python -m recipe.gather CORPUS_DIR"""

import argparse
from pathlib import Path

import numpy as np

from . import mulaw
from .debian import Collection
from .settings import RATE_HZ

PROMPT_NOISES = r"silence/|beep|2tone|tt-monkeys\.g722"
# French, Italian, Bulgarian and Greek voices are kept for testing, and the Catalan, Romanian
# and Dutch ones for validation.
HELD_OUT = r"/(fr|it|bg|el|ca|ro|nl)/"

# Each collection with the minutes taken from it.
SPEECH = {
    Collection("asterisk-core-sounds-en-g722", "", PROMPT_NOISES): 4.0,
    Collection("asterisk-core-sounds-es-g722", "", PROMPT_NOISES): 2.0,
    Collection("asterisk-core-sounds-ru-g722", "", PROMPT_NOISES): 4.0,
    Collection("festvox-ru", "/wav/"): 5.0,
    Collection("fillets-ng-data-cs", "/cs/", "-x-"): 14.0,
    Collection("klettres-data", "", HELD_OUT): 4.0,
    Collection("ktuberling-data", "", HELD_OUT): 7.0,
    Collection("tuxpaint-stamps-default", r"_desc(_(ru|es|be|da|lt))?\.ogg"): 6.0,
}
OTHER = {
    Collection("sonic-pi-samples", "/samples/"): 4.0,
    Collection("asterisk-moh-opsound-g722", ""): 2.5,
    Collection("tuxpaint-stamps-default", "", "_desc|/symbols/|/people/|/seasonal/"): 3.0,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="where speech.npy and other.npy go")
    parser.add_argument("--cache", type=Path, default=Path("work/packages"))
    args = parser.parse_args()
    args.corpus.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    for name, collections in (("speech", SPEECH), ("other", OTHER)):
        parts = []
        for collection, minutes in collections.items():
            parts.append(mulaw.encode(collection.take(60 * minutes, args.cache, rng)))
            print(f"{name}: {len(parts[-1]) / RATE_HZ / 60:.1f} min of {collection.package}")
        np.save(args.corpus / f"{name}.npy", np.concatenate(parts))


if __name__ == "__main__":
    main()
