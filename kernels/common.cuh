// The model's fixed dimensions, as in src/model/mod.rs, and what several kernels share.
#pragma once

#include "checked.cuh"

constexpr unsigned WARP = 32;
constexpr unsigned ALL_LANES = 0xffffffffu;

constexpr unsigned MAX_MICS = 32, MAX_PAIRS = MAX_MICS * (MAX_MICS - 1) / 2;
constexpr unsigned USED_BINS = 256;
constexpr unsigned FRAMES_PER_HOP = 3;
constexpr unsigned BANKS = 32;
constexpr unsigned AZIMUTHS = 72, RINGS = 7, DIRECTIONS = AZIMUTHS * RINGS;
constexpr unsigned HEADS = 4;
constexpr unsigned GROUPS = 8;
constexpr float SILENT_POWER = 1e-30f, LARGEST = 3.40282347e38f;

// A hop's notes have each frame's count of microphones that are not silent, and by how many azimuths the maps move on.
constexpr unsigned ROLL_AT = FRAMES_PER_HOP, NOTES_LEN = 4;

// Left to itself the assembler saves registers by waiting for each load before it starts the next.
#define KERNEL(most_threads) extern "C" __global__ void __launch_bounds__(most_threads, 1)

// The locator's kernels have up to this many threads, and few enough registers for a Nano.
constexpr unsigned THREADS = 256, WARPS = THREADS / WARP;
#define LOCATOR_KERNEL extern "C" __global__ void __launch_bounds__(THREADS, 2)

// Sized at each launch; a kernel that uses it says how.
extern __shared__ float4 shared[];

template <typename T>
__device__ inline T& shared_at(unsigned byte) {
    return *reinterpret_cast<T*>(reinterpret_cast<char*>(shared) + byte);
}

// A bank's stretch of the spectrum: `bins` bins from `first_bin`, weights from `offset`.
struct Bank {
    unsigned first_bin, bins, offset;
};

// One bank of one frame, as `steer` sums it up for the gate. Its map's peak and mean are parts of what a lone
// plane wave would give.
struct BankSummary {
    float peak, mean, contrast, power;
};

__device__ inline BankSummary summary_of(float4 stored) { return {stored.x, stored.y, stored.z, stored.w}; }

__device__ inline float4 add_scaled(float4 sum, float4 term, float scale) {
    return make_float4(sum.x + scale * term.x, sum.y + scale * term.y, sum.z + scale * term.z, sum.w + scale * term.w);
}

__device__ inline float2 at_least(float2 x, float floor) { return make_float2(fmaxf(x.x, floor), fmaxf(x.y, floor)); }

__device__ inline float4 at_least(float4 x, float floor) {
    return make_float4(fmaxf(x.x, floor), fmaxf(x.y, floor), fmaxf(x.z, floor), fmaxf(x.w, floor));
}

__device__ inline float sigmoid(float x) { return __fdividef(1.0f, 1.0f + __expf(-x)); }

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
