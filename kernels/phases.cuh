// What both forms of GCC-PHAT do to a spectrum: whiten it, and turn it by a lag.
#pragma once

#include "common.cuh"

// a * conj(b)
__device__ inline float2 cross_of(float2 a, float2 b) { return make_float2(a.x * b.x + a.y * b.y, a.y * b.x - a.x * b.y); }

// weight * c / (|c| + eps), and 0 if c is 0 or not finite.
__device__ inline float2 whiten(float2 c, float eps, float weight) {
    // Inverting the larger part's exponent gives a power of two that keeps the squares within range.
    // For 0 it gives infinity, and for infinity 0, so that neither square is a number.
    const float scale = __uint_as_float(~__float_as_uint(fmaxf(fabsf(c.x), fabsf(c.y))) & 0x7f800000u);
    const float re = c.x * scale, im = c.y * scale, square = re * re + im * im;
    const float gain = __fdividef(weight, square * rsqrtf(square) + eps * scale);
    const unsigned mask = square > 0.0f ? ~0u : 0u;  // a plain choice would become a branch
    const auto masked = [=](float value) { return __uint_as_float(__float_as_uint(value) & mask); };
    return make_float2(masked(re * gain), masked(im * gain));
}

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
