"""Train the learned beam: python -m recipe.beam.train CORPUS_DIR OUT_FILE"""

import argparse
import random
import time
from collections.abc import Callable
from pathlib import Path

import torch

from ..optimizer import Optimizer
from ..sounds import Corpus
from ..train import as_cuda_graph
from . import weights
from .examples import Pool
from .loss import WEIGHTS, as_heard, losses
from .network import Network

WARM_UP_STEPS = 500
COOL_DOWN = 0.7  # The learning rate falls to zero over this part of the steps.
STEPS_PER_REPORT = 1000


def training_step(
    network: Network, optimizer: Optimizer, pool: Pool, batch_size: int, recent: torch.Tensor
) -> Callable[[], None]:
    """The step keeps a running mean of the loss's terms in `recent`."""
    on_gpu = recent.is_cuda
    mix = torch.compile(network, fullgraph=True, disable=not on_gpu)
    detect = torch.compile(network.logits, fullgraph=True, disable=not on_gpu)
    score = torch.compile(losses, fullgraph=True, disable=not on_gpu)

    def learn() -> None:
        batch, running = pool.draw(batch_size)
        with torch.autocast("cuda", torch.bfloat16, enabled=on_gpu, cache_enabled=False):
            logits = detect(batch.activity)
            got = mix(batch.bands, logits.take_along_dim(running[..., None], 1), batch.basis)
        wanted = as_heard(batch.wanted.float())
        terms = score(as_heard(got), wanted, batch.total, logits, batch.active)
        network.zero_grad()
        weighted = [weight * term for weight, term in zip(WEIGHTS, terms, strict=True)]
        torch.stack(weighted).sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 10.0)
        optimizer.step()
        recent.lerp_(terms.detach(), 0.002)

    return learn


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=14000)
    parser.add_argument("--rate", type=float, default=4e-3, help="the peak learning rate")
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--scenes", type=int, default=64, help="in each rendering")
    parser.add_argument("--pool", type=int, default=4000, help="scenes kept, of 8 MB each")
    parser.add_argument("--refresh", type=int, default=32, help="steps between two renderings")
    parser.add_argument("--start-from", type=Path, help="weights to go on training")
    parser.add_argument("--name", default="pinna-beam-1", help="what logs will call the model")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    began = time.monotonic()
    on_gpu = torch.cuda.is_available()
    torch.set_default_device("cuda" if on_gpu else "cpu")
    torch.backends.cudnn.benchmark = True
    random.seed(args.seed)
    torch.manual_seed(args.seed)

    network = weights.load(args.start_from) if args.start_from else Network()
    optimizer = Optimizer(network)
    dtype = torch.float16 if on_gpu else torch.float32
    pool = Pool(Corpus.load(args.corpus), args.pool, args.scenes, dtype)
    recent = torch.zeros(len(WEIGHTS))
    # A CUDA graph does not own the tensors that it reads, so `learn` has to outlive it.
    learn = training_step(network, optimizer, pool, args.batch, recent)
    step = as_cuda_graph(learn) if on_gpu else learn
    print(f"started in {time.monotonic() - began:.0f} s", flush=True)

    steps = 0
    while steps < args.steps:
        cooling = (1 - steps / args.steps) / COOL_DOWN
        steps += 1
        optimizer.rate.fill_(args.rate * min(steps / WARM_UP_STEPS, 1, cooling))
        step()
        if steps % args.refresh == 0:
            pool.refresh()
        if steps % STEPS_PER_REPORT == 0 or steps == args.steps:
            if not recent.isfinite().all():
                raise SystemExit("the loss is not finite; go on with --start-from and a lower rate")
            plain, compressed, magnitude, activity = recent.tolist()
            print(
                f"{time.monotonic() - began:4.0f} s  {steps} steps  {pool.rendered} scenes"
                f"  {plain=:.2f}  {compressed=:.2f}  {magnitude=:.2f}  {activity=:.3f}",
                flush=True,
            )
            weights.save(network, args.out, args.name)


if __name__ == "__main__":
    main()
