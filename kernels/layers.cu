// The network's layers, over [item][position][channel]. An item is a frame in the gate, whose
// positions are banks, and a hop in the trunk, whose positions are azimuths.

#include "common.cuh"

constexpr unsigned TILE = 4;  // positions that share each load of a weight

struct Convolution {
    Span<const float> in;       // [item][position][input]
    Span<const float> weights;  // [tap][input][output]
    Span<const float> bias;     // [output]
    Span<float> out;            // [item][position][output]
    unsigned positions, inputs, outputs, taps, dilation;
    unsigned circular;          // else zero-padded
    unsigned rectify;           // the input passes a ReLU first
    unsigned residual;          // the input is added to the output
};

// A block owns TILE positions (x) of one item (y). Its threads form slices of `outputs` threads:
// a slice sums every n-th of the taps' inputs, and a thread owns one output of all TILE positions.
// Shared memory: float4 [tap][input], then float4 [slice][output].
extern "C" __global__ void convolve(Alarm alarm, Convolution layer) {
    Guard guard(alarm);
    const unsigned depth = layer.taps * layer.inputs, first_position = blockIdx.x * TILE;
    const unsigned first_row = blockIdx.y * layer.positions;

    for (unsigned k = threadIdx.x; k < depth; k += blockDim.x) {
        const unsigned tap = k / layer.inputs, input = k - tap * layer.inputs;
        const int positions = layer.positions;
        int position = first_position + (tap - layer.taps / 2) * layer.dilation;
        if (layer.circular) position = (position % positions + positions) % positions;
        float values[TILE];
#pragma unroll
        for (unsigned i = 0; i < TILE; ++i, ++position) {
            if (layer.circular && position == positions) position = 0;
            const bool inside = position >= 0 && position < positions;
            values[i] = inside ? guard.read(layer.in, (first_row + position) * layer.inputs + input) : 0.0f;
            if (layer.rectify) values[i] = fmaxf(values[i], 0.0f);
        }
        shared[k] = make_float4(values[0], values[1], values[2], values[3]);
    }
    __syncthreads();

    const unsigned slices = blockDim.x / layer.outputs;
    const unsigned slice = threadIdx.x / layer.outputs, output = threadIdx.x - slice * layer.outputs;
    if (slice < slices) {
        float4 sum = make_float4(0.0f, 0.0f, 0.0f, 0.0f);
#pragma unroll 8
        for (unsigned k = slice; k < depth; k += slices) {
            const float weight = guard.read(layer.weights, k * layer.outputs + output);
            const float4 x = shared[k];
            sum = make_float4(sum.x + weight * x.x, sum.y + weight * x.y, sum.z + weight * x.z, sum.w + weight * x.w);
        }
        shared[depth + threadIdx.x] = sum;
    }
    __syncthreads();

    const float* const parts = reinterpret_cast<const float*>(shared + depth);
    for (unsigned i = slice; i < TILE && slice < slices; i += slices) {
        const unsigned index = (first_row + first_position + i) * layer.outputs + output;
        float sum = guard.read(layer.bias, output) + (layer.residual ? guard.read(layer.in, index) : 0.0f);
        for (unsigned part = 0; part < slices; ++part) sum += parts[(part * layer.outputs + output) * TILE + i];
        guard.write(layer.out, index, sum);
    }
}

constexpr float SLOWEST_FADE = 0.024f, FASTEST_FADE = 1.2f;

// Adds to the signal a running mean whose speed the network chooses anew at every hop.
// A thread owns one channel of one azimuth, and walks through the hops.
extern "C" __global__ void remember(Alarm alarm,
                                    Span<const float> gated,  // [hop][azimuth]: `width` values, `width` gates
                                    unsigned width,
                                    unsigned hops,
                                    Span<float> memory,       // [azimuth][channel], kept between calls
                                    Span<float> signal) {     // [hop][azimuth][channel]
    Guard guard(alarm);
    const unsigned cell = blockIdx.x * blockDim.x + threadIdx.x;
    if (cell >= memory.len) return;
    float mean = guard.read(memory, cell);
    for (unsigned hop = 0; hop < hops; ++hop) {
        const unsigned index = hop * memory.len + cell, at = 2 * index - cell % width;
        const float value = guard.read(gated, at);
        const float fade = SLOWEST_FADE + (FASTEST_FADE - SLOWEST_FADE) * sigmoid(guard.read(gated, at + width));
        mean = value + (mean - value) * expf(-fade);
        guard.write(signal, index, guard.read(signal, index) + mean);
    }
    guard.write(memory, cell, mean);
}
