"""The memory layer's running mean as a parallel scan in Triton, for training on a GPU.

A block owns all frames of a few neighbouring cells of one sequence. A cell is one channel of one
position. `gated` is (sequence, frame, position, values and then gates), and the number of frames
must be a power of two.
"""

from typing import Any, TypeAlias

import torch
import triton
import triton.language as tl
from torch import Tensor

from ..network import FASTEST_FADE, SLOWEST_FADE

BLOCK_CELLS = 32
SLOWEST, SPAN = tl.constexpr(SLOWEST_FADE), tl.constexpr(FASTEST_FADE - SLOWEST_FADE)
Block: TypeAlias = tl.tensor


@triton.jit
def compose(keep: Block, added: Block, next_keep: Block, next_added: Block) -> tuple[Block, Block]:
    return keep * next_keep, added * next_keep + next_added


@triton.jit
def forward_kernel(
    gated: Block,
    means: Block,
    cells: tl.constexpr,
    width: tl.constexpr,
    frames: tl.constexpr,
    block: tl.constexpr,
) -> None:
    cell = tl.program_id(0) * block + tl.arange(0, block)[None, :]
    row = tl.program_id(1) * frames + tl.arange(0, frames)[:, None]
    at, inside = row * 2 * cells + cell // width * width + cell, cell < cells
    value = tl.load(gated + at, inside).to(tl.float32)
    gate = tl.sigmoid(tl.load(gated + at + width, inside).to(tl.float32))
    keep = tl.exp(-SLOWEST - SPAN * gate)
    _, mean = tl.associative_scan((keep, (1 - keep) * value), 0, compose)
    tl.store(means + row * cells + cell, mean, inside)


@triton.jit
def backward_kernel(
    gated: Block,
    means: Block,
    by_means: Block,
    by_gated: Block,
    cells: tl.constexpr,
    width: tl.constexpr,
    frames: tl.constexpr,
    block: tl.constexpr,
) -> None:
    cell = tl.program_id(0) * block + tl.arange(0, block)[None, :]
    age = tl.arange(0, frames)[:, None]  # The gradient runs from the last frame to the first.
    row = tl.program_id(1) * frames + frames - 1 - age
    at, inside = row * 2 * cells + cell // width * width + cell, cell < cells
    next_gate = tl.load(gated + at + 2 * cells + width, inside & (age > 0), 0.0).to(tl.float32)
    next_keep = tl.exp(-SLOWEST - SPAN * tl.sigmoid(next_gate))
    direct = tl.load(by_means + row * cells + cell, inside).to(tl.float32)
    _, total = tl.associative_scan((next_keep, direct), 0, compose)

    value = tl.load(gated + at, inside).to(tl.float32)
    gate = tl.sigmoid(tl.load(gated + at + width, inside).to(tl.float32))
    mean = tl.load(means + row * cells + cell, inside).to(tl.float32)
    tl.store(by_gated + at, total * (1 - tl.exp(-SLOWEST - SPAN * gate)), inside)
    tl.store(by_gated + at + width, total * (value - mean) * SPAN * gate * (1 - gate), inside)


def launch(kernel: triton.JITFunction, gated: Tensor, means: Tensor, *gradients: Tensor) -> None:
    sequences, frames, positions, width = means.shape
    cells = positions * width
    grid = (triton.cdiv(cells, BLOCK_CELLS), sequences)
    kernel[grid](gated, means, *gradients, cells, width, frames, BLOCK_CELLS, num_warps=8)


def empty_means(gated: Tensor) -> Tensor:
    return gated.new_empty(*gated.shape[:-1], gated.shape[-1] // 2)


@torch.library.custom_op("pinna::running_means", mutates_args=())
def running_means(gated: Tensor) -> Tensor:
    means = empty_means(gated)
    launch(forward_kernel, gated.contiguous(), means)
    return means


@torch.library.custom_op("pinna::running_means_gradient", mutates_args=())
def gradient(gated: Tensor, means: Tensor, by_means: Tensor) -> Tensor:
    by_gated = gated.new_empty(gated.shape)
    launch(backward_kernel, gated.contiguous(), means.contiguous(), by_means.contiguous(), by_gated)
    return by_gated


def keep_for_gradient(ctx: Any, inputs: tuple[Tensor], output: Tensor) -> None:  # noqa: ANN401
    ctx.save_for_backward(*inputs, output)


running_means.register_fake(empty_means)
gradient.register_fake(lambda gated, means, by_means: gated.new_empty(gated.shape))
running_means.register_autograd(
    lambda ctx, by_means: gradient(*ctx.saved_tensors, by_means), setup_context=keep_for_gradient
)
