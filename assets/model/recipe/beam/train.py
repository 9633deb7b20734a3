"""Train the learned beam: python -m recipe.beam.train CORPUS_DIR WHISPER_FILE OUT_FILE"""

import argparse
import random
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from ..optimizer import Optimizer
from ..sounds import Corpus
from ..train import as_cuda_graph
from . import weights
from .examples import Pool
from .frames import analyse, synthesise
from .loss import WEIGHTS, losses
from .network import Network
from .recogniser import Recogniser

WARM_UP_STEPS = 500
# The rate stays constant and the weights are averaged, since the loss rose again as the rate fell.
STEPS_PER_SAMPLE, AVERAGE_DECAY = 10, 0.997
STEPS_PER_REPORT = 2000


def training_step(
    network: Network, recogniser: Recogniser, optimizer: Optimizer, pool: Pool, batch_size: int
) -> tuple[Callable[[], None], Tensor]:
    """The step, and the running mean of the loss's terms that it keeps."""
    recent = torch.zeros(len(WEIGHTS))
    on_gpu = recent.is_cuda
    mix = torch.compile(network, fullgraph=True, disable=not on_gpu)
    detect = torch.compile(network.logits, fullgraph=True, disable=not on_gpu)
    score = torch.compile(losses, fullgraph=True, disable=not on_gpu)

    def heard(spectra: Tensor, level: Tensor) -> tuple[Tensor, Tensor]:
        """The spectra of the audio that `spectra` turn into, since overlapping frames can cancel,
        and the recogniser's states for it."""
        audio = synthesise(torch.view_as_complex(spectra))
        states = recogniser.states(recogniser.log_mel(audio, level))
        return torch.view_as_real(analyse(audio)), states

    def learn() -> None:
        batch, running = pool.draw(batch_size)
        with torch.autocast("cuda", torch.bfloat16, enabled=on_gpu, cache_enabled=False):
            logits = detect(batch.activity)
            got = mix(batch.bands, logits.take_along_dim(running[..., None], 1), batch.basis)
        level = batch.total.mean(1) + 1e-6
        spectra, states = zip(heard(got, level), heard(batch.wanted.float(), level), strict=True)
        terms = score(spectra, states, level, logits, batch.active)
        network.zero_grad()
        weighted = [weight * term for weight, term in zip(WEIGHTS.values(), terms, strict=True)]
        torch.stack(weighted).sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 10.0)
        optimizer.step()
        recent.lerp_(terms.detach(), 0.002)

    return learn, recent


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("whisper", type=Path, help="the model.safetensors of openai/whisper-tiny")
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=480, help="of training, after start-up")
    parser.add_argument("--rate", type=float, default=4e-3, help="the learning rate")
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
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(AVERAGE_DECAY))
    dtype = torch.float16 if on_gpu else torch.float32
    pool = Pool(Corpus.load(args.corpus), args.pool, args.scenes, dtype)
    recogniser = Recogniser(args.whisper, torch.bfloat16 if on_gpu else torch.float32)
    # A CUDA graph does not own the tensors that it reads, so `learn` has to outlive it.
    learn, recent = training_step(network, recogniser, optimizer, pool, args.batch)
    step = as_cuda_graph(learn) if on_gpu else learn
    print(f"started in {time.monotonic() - began:.0f} s", flush=True)

    began, steps, spent_s = time.monotonic(), 0, 0.0
    while spent_s < args.seconds:
        steps += 1
        optimizer.rate.fill_(args.rate * min(steps / WARM_UP_STEPS, 1))
        step()
        if steps % STEPS_PER_SAMPLE == 0:
            average.update_parameters(network)
        if steps % args.refresh == 0:
            pool.refresh()
        spent_s = time.monotonic() - began
        if steps % STEPS_PER_REPORT == 0 or spent_s >= args.seconds:
            if not recent.isfinite().all():
                raise SystemExit("the loss is not finite; go on with --start-from and a lower rate")
            terms = zip(WEIGHTS, recent.tolist(), strict=True)
            report = "  ".join(f"{name} {value:.3f}" for name, value in terms)
            print(f"{spent_s:4.0f} s  {steps} steps  {pool.rendered} scenes  {report}", flush=True)
            weights.save(average.module, args.out, args.name)


if __name__ == "__main__":
    main()
