"""Go on training a model's trunk without a GPU: python -m recipe.adapt CORPUS_DIR MODEL OUT_MODEL

A CPU renders too few scenes to learn from at large. So the trunk learns only the plain scenes,
and on all others is held to the answers that it gave before.
"""

import argparse
import random
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.optim.swa_utils import AveragedModel

from . import weights
from .features import network_input
from .network import Network, vote
from .scenes import random_scenes
from .settings import SOLID, ZONES
from .sounds import Corpus
from .targets import losses, targets

SCENES_PER_RENDERING = 2
# The scenes of each sort in a batch.
PLAIN, OTHERS = 5, 3
RATE, WARM_UP_STEPS = 4e-4, 50
# Batches this small leave the weights unsteady, so the result is the mean of so many snapshots.
SNAPSHOTS = 4
# The weight of the old answers against the new lesson.
HOLD = 2.0
# Of presence, elevation and speech. Plain scenes show the elevation best.
STRESS = torch.tensor([1.0, 3.0, 1.0])
# The votes, the shape of the array, and what is wanted, for one scene.
Example = tuple[Tensor, int, Tensor]


@torch.no_grad()
def examples(
    network: Network, corpus: Corpus, count: int, is_plain: bool, shape: int | None = None
) -> list[Example]:
    quick_vote = torch.compile(vote, dynamic=False)
    rendered: list[Example] = []
    while len(rendered) < count:
        scenes = random_scenes(corpus, SCENES_PER_RENDERING, float(is_plain), shape)
        maps, cues = network_input(scenes.spectra, scenes.arrays)
        votes, entry = quick_vote(maps, network.gate(cues)).half(), scenes.arrays.shape
        entered = network.entries[entry](votes.float())
        wanted = targets(scenes) if is_plain else network.trunk(entered)
        rendered += zip(votes.split(1), [entry] * len(votes), wanted.split(1), strict=True)
    return rendered


def change(now: Tensor, before: Tensor) -> Tensor:
    """On the scale of `losses`."""
    (presence, elevation, speech), old = now.split(ZONES, -1), before.split(ZONES, -1)
    near = old[0].sigmoid() ** 2
    terms = F.binary_cross_entropy_with_logits(presence, old[0].sigmoid(), reduction="none")
    terms += 4 * near * F.smooth_l1_loss(elevation, old[1], reduction="none", beta=0.05)
    terms += near * F.binary_cross_entropy_with_logits(speech, old[2].sigmoid(), reduction="none")
    return terms.sum((2, 3)).mean()


def adapt(network: Network, plain: list[Example], others: list[Example], steps: int) -> None:
    trunk = torch.compile(network.trunk, dynamic=False)
    optimizer = torch.optim.Adam([*network.entries.parameters(), *network.trunk.parameters()])
    mean = AveragedModel(network)
    for step in range(1, steps + 1):
        optimizer.param_groups[0]["lr"] = RATE * min(step / WARM_UP_STEPS, 1 - step / steps)
        batch = random.sample(plain, PLAIN) + random.sample(others, OTHERS)
        entered = torch.cat([network.entries[shape](votes.float()) for votes, shape, _ in batch])
        of_plain, of_others = trunk(entered).split([PLAIN, OTHERS])
        wanted = [wanted for _, _, wanted in batch]
        loss = losses(of_plain, torch.cat(wanted[:PLAIN])) @ STRESS
        optimizer.zero_grad()
        (loss + HOLD * change(of_others, torch.cat(wanted[PLAIN:]))).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        optimizer.step()
        if step * SNAPSHOTS % steps < SNAPSHOTS:
            mean.update_parameters(network)
    network.load_state_dict(mean.module.state_dict())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("model", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--scenes", type=int, default=500, help="of each sort, 4 MB a scene")
    parser.add_argument("--steps", type=int, default=800)
    parser.add_argument("--name", default="pinna-2", help="what logs will call the model")
    args = parser.parse_args()
    torch.set_flush_denormal(True)
    network, corpus = weights.load(args.model), Corpus.load(args.corpus)
    random.seed(0)
    torch.manual_seed(0)
    plain = examples(network, corpus, args.scenes, is_plain=True)
    # Solid arrays have twice the directions, and in rooms few of their sources are far below.
    plain += examples(network, corpus, args.scenes * 2 // 5, is_plain=True, shape=SOLID)
    adapt(network, plain, examples(network, corpus, args.scenes, is_plain=False), args.steps)
    weights.save(network, args.out, args.name)


if __name__ == "__main__":
    main()
