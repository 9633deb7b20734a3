// The model's fixed dimensions, as in src/model/mod.rs, and what several kernels share.
#pragma once

#include "checked.cuh"

constexpr unsigned WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffffu;

constexpr unsigned MAX_MICS = 32, MAX_PAIRS = MAX_MICS * (MAX_MICS - 1) / 2;
constexpr unsigned BINS = 257, USED_BINS = BINS - 1;
constexpr unsigned FRAMES_PER_HOP = 3;
constexpr unsigned BANKS = 32;
constexpr unsigned RINGS = 7;
constexpr unsigned DIRECTIONS = 72 * RINGS;
constexpr unsigned HEADS = 4;
constexpr unsigned GROUPS = 8;

// What the host knows of a hop besides its spectra, in floats: [frame][power, emphasis][bin but the last], each
// frame's count of microphones that are not silent, by how many azimuths the maps move on, and padding.
constexpr unsigned SOUNDING_AT = FRAMES_PER_HOP * 2 * USED_BINS, ROLL_AT = SOUNDING_AT + FRAMES_PER_HOP;
constexpr unsigned NOTES_LEN = (ROLL_AT / 8 + 1) * 8;

// Left to itself the assembler saves registers by waiting for each load before it starts the next.
#define KERNEL(most_threads) extern "C" __global__ void __launch_bounds__(most_threads, 1)

// The locator's kernels have this many threads, or `convolve` fewer, and few enough registers for a Nano.
constexpr unsigned THREADS = 256, WARPS = THREADS / WARP;
#define LOCATOR_KERNEL extern "C" __global__ void __launch_bounds__(THREADS, 2)

// Sized at each launch; a kernel that uses it says how.
extern __shared__ float4 shared[];

// A bank's stretch of the spectrum: `bins` bins from `first_bin`, weights from `offset`.
struct Bank {
    unsigned first_bin, bins, offset;
};

__device__ inline Bank read_bank(Guard& guard, Span<const unsigned> banks, unsigned bank) {
    unsigned stored[3];
    guard.read(banks, 3 * bank, stored);
    return {stored[0], stored[1], stored[2]};
}

// One bank of one frame, as `steer` sums it up for the gate. Its map's peak and mean are parts of what a lone
// plane wave would give.
struct BankSummary {
    float peak, mean, contrast, power;
};

__device__ inline BankSummary summary_of(float4 stored) { return {stored.x, stored.y, stored.z, stored.w}; }

__device__ inline float4 add_scaled(float4 sum, float4 term, float scale) {
    return make_float4(sum.x + scale * term.x, sum.y + scale * term.y, sum.z + scale * term.z, sum.w + scale * term.w);
}

__device__ inline float sigmoid(float x) { return __fdividef(1.0f, 1.0f + expf(-x)); }

// Every lane gets the result, and the order of the additions is fixed.
__device__ inline float warp_sum(float value) {
    for (unsigned apart = WARP / 2; apart > 0; apart /= 2) value += __shfl_xor_sync(ALL_LANES, value, apart);
    return value;
}

__device__ inline float warp_max(float value) {
    for (unsigned apart = WARP / 2; apart > 0; apart /= 2) {
        value = fmaxf(value, __shfl_xor_sync(ALL_LANES, value, apart));
    }
    return value;
}
