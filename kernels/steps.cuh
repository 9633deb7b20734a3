// How both forms of GCC-PHAT turn a spectrum by a lag.
#pragma once

#include "common.cuh"

// How a lag's phase grows from one bin to the next: as a phasor, and in turns / 2^64.
struct Step {
    float2 phasor;
    unsigned low, high;

    // The whole turns overflow, so the angle is exact however far up the bin is.
    __device__ float2 phasor_at(unsigned bin) const {
        const float angle = static_cast<int>(bin * high + __umulhi(bin, low)) * (6.28318531f / 4294967296.0f);
        return make_float2(__cosf(angle), __sinf(angle));
    }

    __device__ float2 advance(float2 wave) const {
        return make_float2(wave.x * phasor.x - wave.y * phasor.y, wave.x * phasor.y + wave.y * phasor.x);
    }
};

__device__ inline Step step_of(uint4 stored) {
    return {make_float2(__uint_as_float(stored.x), __uint_as_float(stored.y)), stored.z, stored.w};
}
