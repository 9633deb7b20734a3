// The network's layers, over [item][position][channel]. An item is a frame in the gate, whose
// positions are banks, and a hop in the trunk, whose positions are azimuths.

#include "common.cuh"

constexpr unsigned TILE = 4;    // positions that share each load of a weight
constexpr unsigned STRIDE = 12;  // inputs whose weights a thread loads at once
constexpr float SLOWEST_FADE = 0.024f, FASTEST_FADE = 1.2f;

// A running mean whose speed the network chooses anew at every hop.
__device__ inline float next_memory(float mean, float value, float gate) {
    const float fade = fmaf(FASTEST_FADE - SLOWEST_FADE, sigmoid(gate), SLOWEST_FADE);
    return fmaf(mean - value, expf(-fade), value);
}

__device__ inline float4 add_scaled(float4 sum, float4 term, float scale) {
    return make_float4(sum.x + scale * term.x, sum.y + scale * term.y, sum.z + scale * term.z, sum.w + scale * term.w);
}

struct Convolution {
    Span<const float> input;     // [item][position][input]
    Span<const float4> weights;  // [tap][input][output / 4], with zeros up to a multiple of STRIDE rows
    Span<const float> bias;      // [output]
    Span<float> out;             // [item][position][output]
    Span<float> memory;          // [position][input] if a lone item is to be remembered here, else empty
    unsigned positions, inputs, outputs, taps, dilation;
    unsigned circular;           // else zero-padded
    unsigned rectify;            // the input passes a ReLU first
    unsigned residual;           // the input is added to the output
};

// A block owns TILE positions (x) of one item (y). Its threads form slices, which share out the
// taps' inputs; in a slice, a thread owns four outputs of all TILE positions.
// Shared memory: float4 [row of weights], then float4 [slice][position][output / 4].
KERNEL(256) convolve(Alarm alarm, Convolution layer) {
    Guard guard(alarm);
    const unsigned depth = layer.taps * layer.inputs, strides = (depth + STRIDE - 1) / STRIDE;
    const unsigned first_position = blockIdx.x * TILE, first_row = blockIdx.y * layer.positions;
    const unsigned quads = layer.outputs / 4, slices = min(blockDim.x / quads, strides);
    const unsigned slice = threadIdx.x / quads, quad = threadIdx.x - slice * quads;

    // The first weights, and what the thread's first result starts from, travel while the inputs do.
    float4 weights[STRIDE];
    guard.read(layer.weights, min(slice, strides - 1) * STRIDE * quads + quad, quads, weights);
    const unsigned width = layer.memory.len ? layer.inputs : layer.outputs, results = TILE * width;
    const unsigned first_result = (first_row + first_position) * width;
    const auto start_of = [&](unsigned result) {
        const float input = guard.read(layer.input, layer.residual || layer.memory.len ? first_result + result : 0);
        return make_float2(guard.read(layer.bias, result % width), input);
    };
    float2 start = start_of(min(threadIdx.x, results - 1));

    for (unsigned k = threadIdx.x; k < strides * STRIDE; k += blockDim.x) {
        const unsigned tap = k / layer.inputs, input = k - tap * layer.inputs;
        // A position before the first wraps round to a huge one. The taps reach at most four rounds.
        unsigned position = first_position + (tap - layer.taps / 2) * layer.dilation;
        if (layer.circular) position = (position + 4 * layer.positions) % layer.positions;
        float values[TILE];
#pragma unroll
        for (unsigned i = 0; i < TILE; ++i, ++position) {
            if (layer.circular && position == layer.positions) position = 0;
            const bool inside = position < layer.positions && k < depth;
            const float value = guard.read(layer.input, inside ? (first_row + position) * layer.inputs + input : 0);
            values[i] = inside && !(layer.rectify && value < 0.0f) ? value : 0.0f;
        }
        shared[k] = make_float4(values[0], values[1], values[2], values[3]);
    }
    __syncthreads();

    float4* const parts = shared + strides * STRIDE;
    if (slice < slices) {
        float4 sums[TILE] = {};
        for (unsigned stride = slice;;) {
#pragma unroll
            for (unsigned i = 0; i < STRIDE; ++i) {
                const float4 x = shared[stride * STRIDE + i];
                sums[0] = add_scaled(sums[0], weights[i], x.x);
                sums[1] = add_scaled(sums[1], weights[i], x.y);
                sums[2] = add_scaled(sums[2], weights[i], x.z);
                sums[3] = add_scaled(sums[3], weights[i], x.w);
            }
            if ((stride += slices) >= strides) break;
            guard.read(layer.weights, stride * STRIDE * quads + quad, quads, weights);
        }
#pragma unroll
        for (unsigned i = 0; i < TILE; ++i) parts[(slice * TILE + i) * quads + quad] = sums[i];
    }
    __syncthreads();

    const auto total = [&](float sum, unsigned index) {
#pragma unroll 10
        for (unsigned part = 0; part < slices; ++part) {
            sum += reinterpret_cast<const float*>(parts)[part * TILE * layer.outputs + index];
        }
        return sum;
    };
    for (unsigned result = threadIdx.x; result < results; result += blockDim.x) {
        if (result != threadIdx.x) start = start_of(result);
        float value;
        if (layer.memory.len) {
            const unsigned channel = result % width, at = 2 * result - channel;
            const float mean = guard.read(layer.memory, first_result + result);
            const float gate = total(guard.read(layer.bias, width + channel), at + width);
            value = next_memory(mean, total(start.x, at), gate);
            guard.write(layer.memory, first_result + result, value);
        } else {
            value = total(start.x, result);
        }
        guard.write(layer.out, first_result + result, layer.residual || layer.memory.len ? start.y + value : value);
    }
}

struct Remember {
    Span<const float> gated;  // [hop][azimuth]: `width` values, `width` gates
    unsigned width;
    unsigned hops;
    Span<float> memory;       // [azimuth][channel], kept between calls
    Span<float> signal;       // [hop][azimuth][channel]
};

// Adds the running means to the signal of a batch of hops.
// A thread owns one channel of one azimuth, and walks through the hops.
KERNEL(128) remember(Alarm alarm, Remember job) {
    Guard guard(alarm);
    const unsigned cell = blockIdx.x * blockDim.x + threadIdx.x;
    if (cell >= job.memory.len) return;
    float mean = guard.read(job.memory, cell);
    for (unsigned hop = 0; hop < job.hops; ++hop) {
        const unsigned index = hop * job.memory.len + cell;
        float value_and_gate[2];
        guard.read(job.gated, 2 * index - cell % job.width, job.width, value_and_gate);
        const float before = guard.read(job.signal, index);
        mean = next_memory(mean, value_and_gate[0], value_and_gate[1]);
        guard.write(job.signal, index, before + mean);
    }
    guard.write(job.memory, cell, mean);
}
