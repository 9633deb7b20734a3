"""Train the model: python -m recipe.train CORPUS_DIR OUT_DIR

Writes OUT_DIR/model.safetensors. Run again after an interruption, it goes on from
OUT_DIR/checkpoint.pt. The seed and the numbers of steps fix every scene that it hears.
"""

import argparse
import random
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from . import weights
from .features import network_input
from .network import Network
from .optimizer import Optimizer
from .scenes import random_scenes
from .sounds import Corpus
from .targets import losses, targets

WARM_UP_STEPS = 800
COOL_DOWN = 0.7  # of the steps up to a cycle's end
BATCHES_PER_RENDERING = 6
REPORT_STEPS = 2400


class Pool:
    """The newest rendered scenes. Each rendering has one kind of array; a batch mixes them.

    Rendering often waits for the host, so it has a stream of its own beside the training's.
    """

    def __init__(self, corpus: Corpus, args: argparse.Namespace, first: int) -> None:
        """It begins with the renderings from the one numbered `first` on."""
        self.corpus, self.seed, self.renderings = corpus, args.seed, args.pool
        self.scenes, self.next = BATCHES_PER_RENDERING * args.batch, first
        self.drawn = torch.tensor(first * self.scenes)
        size = self.renderings * self.scenes
        self.device = torch.get_device_module(corpus.speech.device)
        self.stream = self.device.Stream(priority=-1)
        with self.device.stream(self.stream):
            self.columns = [part.new_empty(size, *part.shape[1:]) for part in self.render()]
        for _ in range(self.renderings):
            self.refresh()

    @torch.no_grad()
    def render(self) -> list[Tensor]:
        random.seed(f"{self.seed} {self.next}")
        torch.manual_seed(random.getrandbits(63))
        scenes = random_scenes(self.corpus, self.scenes)
        dtype = torch.float16 if scenes.spectra.is_cuda else torch.float32
        maps, cues = network_input(scenes.spectra, scenes.arrays, dtype)
        return [maps, cues, torch.full((self.scenes,), scenes.arrays.shape), targets(scenes)]

    def refresh(self) -> None:
        oldest = self.next % self.renderings * self.scenes
        training = self.device.current_stream()
        with self.device.stream(self.stream):
            parts = self.render()
            self.stream.wait_stream(training)
            for column, part in zip(self.columns, parts, strict=True):
                column[oldest : oldest + self.scenes] = part
        training.wait_stream(self.stream)
        self.next += 1

    def draw(self, scenes: int) -> list[Tensor]:
        """It goes round the renderings and takes each scene once. Scenes that came again would be
        learnt by heart, which costs more than rendering new ones."""
        turn = self.drawn + torch.arange(scenes)
        self.drawn += scenes
        index = turn % self.renderings * self.scenes + turn // self.renderings % self.scenes
        return [column[index] for column in self.columns]


def as_cuda_graph(step: Callable[[], None]) -> Callable[[], None]:
    """The network is so small that launching its kernels one by one would take most of the time."""
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            step()
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def share_of_peak_rate(steps: int, ends: list[int]) -> float:
    """In each cycle the learning rate warms up, and then falls to 0 at the cycle's end."""
    start = max((end for end in ends if end < steps), default=0)
    end = min(end for end in ends if end >= steps)
    return min((steps - start) / WARM_UP_STEPS, 1, (1 - steps / end) / COOL_DOWN)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--steps",
        type=int,
        nargs="+",
        default=[49_200, 108_000],
        help="where each cycle of the learning rate ends; add one to train a finished run further",
    )
    parser.add_argument("--rate", type=float, default=4e-3, help="the peak learning rate")
    parser.add_argument("--batch", type=int, default=24)
    parser.add_argument("--pool", type=int, default=24, help="renderings kept, of 1.8 GB each")
    parser.add_argument("--name", default="pinna-2", help="what logs will call the model")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    began = time.monotonic()
    on_gpu = torch.cuda.is_available()
    torch.set_default_device("cuda" if on_gpu else "cpu")
    torch.backends.cudnn.benchmark = True
    args.out.mkdir(parents=True, exist_ok=True)
    checkpoint = args.out / "checkpoint.pt"
    saved = torch.load(checkpoint) if checkpoint.exists() else None
    first_step = saved["steps"] if saved else 0

    torch.manual_seed(args.seed)
    network = Network()
    if on_gpu:
        network.compile(fullgraph=True)
    optimizer = Optimizer(network)
    pool = Pool(Corpus.load(args.corpus), args, first_step // BATCHES_PER_RENDERING)
    recent = torch.zeros(3)

    def learn() -> None:
        maps, cues, shape, target = pool.draw(args.batch)
        with torch.autocast("cuda", torch.bfloat16, enabled=on_gpu, cache_enabled=False):
            answer = network(maps, cues, shape)
        terms = losses(answer, target)
        network.zero_grad()
        terms.sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 5.0)
        optimizer.step()
        recent.lerp_(terms.detach(), 0.002)

    # A step at the rate of 0 moves no weight, and gives the optimizer the tensors that it keeps.
    step = as_cuda_graph(learn) if on_gpu else learn
    step()
    state = [*network.state_dict().values(), *optimizer.state(), recent]
    for tensor, stored in zip(state, saved["state"], strict=True) if saved else ():
        tensor.copy_(stored)
    print(f"started in {time.monotonic() - began:.0f} s", flush=True)

    for steps in range(first_step + 1, max(args.steps) + 1):
        optimizer.rate.fill_(args.rate * share_of_peak_rate(steps, args.steps))
        step()
        if steps % BATCHES_PER_RENDERING == 0:
            pool.refresh()
        if steps % REPORT_STEPS == 0 or steps in args.steps:
            if not recent.isfinite().all():
                raise SystemExit("the loss is not finite; lower --rate, and run again to resume")
            presence, elevation, speech = recent.tolist()
            print(
                f"{time.monotonic() - began:4.0f} s  {steps} steps  {presence=:.3f}"
                f"  {elevation=:.3f}  {speech=:.3f}",
                flush=True,
            )
            torch.save({"state": state, "steps": steps}, checkpoint.with_suffix(".partial"))
            checkpoint.with_suffix(".partial").replace(checkpoint)
            weights.save(network, args.out / "model.safetensors", args.name)


if __name__ == "__main__":
    main()
