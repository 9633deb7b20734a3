// The networks' layers, over [item][position][channel]. An item is a frame in the gate, whose positions are banks,
// and a hop in the trunk, whose positions are azimuths. src/engine/cuda/chains.rs makes the tables.
#pragma once

#include "common.cuh"

// A warp computes GROUP outputs at the TILE positions of a tile. Those lie the layer's dilation apart, so that
// neighbours share all taps but one. Its lanes form a slice for each position, and the slices share out the inputs.
constexpr unsigned TILE = 8, GROUP = 16;
constexpr unsigned CHUNK = 4 * TILE;  // inputs that a warp takes in one step
constexpr unsigned NOWHERE = ~0u;

enum Role { PLAIN, RESIDUAL, MEMORY, HEAD };

// Layers that run in one launch, since a block needs nothing from another block between them.
struct Chain {
    Span<const uint4> layers;      // [layer]: a Layer
    Span<const unsigned> tables;   // what the layers point to
    Span<const float4> weights;    // the same
    Span<float> input;             // of the first layer
    Span<float> signal;            // that layer's output, which the others change in place
    Span<float> output;            // of a head
    Span<float> memories;          // kept between calls
    Span<float> gated;             // empty, or where a memory layer leaves its values and gates to `remember`
    unsigned positions;
    unsigned input_width, width;   // of a position of the input, and of the signal
};

struct Layer {
    unsigned role;
    unsigned tiles;    // of each block
    unsigned groups;
    unsigned taps;
    unsigned chunks;   // of a position's inputs
    unsigned table;    // [block]: for each chunk that it stages, where that lies in an item; then its tiles' positions
    unsigned weights;  // [group]: [quad] of the bias, then [tap][chunk][input of a slice][slice][quad]
    unsigned memory;   // [position][channel / 2]

    __device__ unsigned rows_per_tile() const { return TILE + taps - 1; }
    __device__ unsigned staged_chunks() const { return tiles * rows_per_tile() * chunks; }
    __device__ unsigned own_table() const { return table + blockIdx.x * (staged_chunks() + tiles * TILE); }
};

__device__ inline Layer read_layer(Guard& guard, const Chain& chain, unsigned index) {
    uint4 stored[2];
    guard.read(chain.layers, 2 * index, stored);
    return {stored[0].x, stored[0].y, stored[0].z, stored[0].w, stored[1].x, stored[1].y, stored[1].z, stored[1].w};
}

// A running mean whose speed the network chooses anew at every hop, with time constants from 2 s to 40 ms.
__device__ inline float next_memory(float mean, float value, float gate) {
    constexpr float SLOWEST_FADE = 0.024f, FASTEST_FADE = 1.2f;
    const float fade = fmaf(FASTEST_FADE - SLOWEST_FADE, __fdividef(1.0f, 1.0f + __expf(-gate)), SLOWEST_FADE);
    return fmaf(mean - value, __expf(-fade), value);
}

// A block's work on one layer of one item (y).
struct Convolution {
    Guard& guard;
    const Chain& chain;
    const Layer layer;
    const Span<float> input;
    const unsigned input_width;

    __device__ unsigned first_row() const { return blockIdx.y * chain.positions; }

    // Copies the rows that the block's tiles read to shared memory, as [tile][row][chunk], and rectifies them.
    __device__ void stage() const {
        const float floor = layer.role == PLAIN ? -3.40282347e38f : 0.0f;
#pragma unroll 1
        for (unsigned quad = threadIdx.x; quad < layer.staged_chunks() * TILE; quad += THREADS) {
            const unsigned source = guard.read(chain.tables, layer.own_table() + quad / TILE);
            float4 x = {};
            if (source != NOWHERE) x = guard.read(input.as<float4>(), first_row() * input_width / 4 + source + quad % TILE);
            shared[quad] = make_float4(fmaxf(x.x, floor), fmaxf(x.y, floor), fmaxf(x.z, floor), fmaxf(x.w, floor));
        }
    }

    // Returns four outputs, without their bias, at the position of the lane's slice.
    //
    // Sum i is that of position i ^ slice. So when the slices add theirs up, each hands on its upper half
    // in every round, and the one sum that it is left with is its own.
    __device__ float4 multiply(unsigned tile, unsigned first_weight) const {
        const unsigned lane = threadIdx.x % WARP, slice = lane / 4, steps = layer.taps * layer.chunks;
        const float4* rows[TILE];
#pragma unroll
        for (unsigned i = 0; i < TILE; ++i) {
            rows[i] = shared + (tile * layer.rows_per_tile() + (i ^ slice)) * layer.chunks * TILE + slice;
        }
        float4 sums[TILE] = {}, even[4], odd[4];
        const auto fetch = [&](unsigned step, float4(&weights)[4]) {
            if (step < steps) guard.read<WARP>(chain.weights, first_weight + step * 4 * WARP + lane, weights);
        };
        const auto add = [&](unsigned step, const float4(&weights)[4]) {
#pragma unroll
            for (unsigned i = 0; i < TILE; ++i) {
                const float4 x = rows[i][step * TILE];
                sums[i] = add_scaled(add_scaled(sums[i], weights[0], x.x), weights[1], x.y);
                sums[i] = add_scaled(add_scaled(sums[i], weights[2], x.z), weights[3], x.w);
            }
        };
        // A step's weights travel during the step before.
        fetch(0, even);
#pragma unroll 1
        for (unsigned step = 0; step < steps; step += 2) {
            fetch(step + 1, odd), add(step, even);
            if (step + 1 == steps) break;
            fetch(step + 2, even), add(step + 1, odd);
        }
        hand_on<4>(sums), hand_on<2>(sums), hand_on<1>(sums);
        return sums[0];
    }

    template <unsigned HALF>
    __device__ static void hand_on(float4 (&sums)[TILE]) {
        const auto other = [](float sum) { return __shfl_xor_sync(ALL_LANES, sum, 4 * HALF); };
#pragma unroll
        for (unsigned i = 0; i < HALF; ++i) {
            const float4 upper = sums[HALF + i];
            sums[i] = add_scaled(sums[i], make_float4(other(upper.x), other(upper.y), other(upper.z), other(upper.w)), 1.0f);
        }
    }

    __device__ void compute(unsigned tile, unsigned group) const {
        const unsigned lane = threadIdx.x % WARP, quad = group * (GROUP / 4) + lane % 4;
        const unsigned weights = layer.weights + group * (1 + layer.taps * layer.chunks * 4) * WARP;
        const unsigned position = guard.read(chain.tables, layer.own_table() + layer.staged_chunks() + tile * TILE + lane / 4);
        const float4 bias = guard.read(chain.weights, weights + lane % 4);
        float4 out = add_scaled(bias, multiply(tile, weights + WARP), 1.0f);
        if (position == NOWHERE) return;

        const unsigned row = first_row() + position, quads = layer.groups * (GROUP / 4);
        if (layer.role == HEAD) return guard.write(chain.output.as<float4>(), row * quads + quad, out);
        if (layer.role == RESIDUAL) out = add_scaled(guard.read(input.as<float4>(), row * input_width / 4 + quad), out, 1.0f);
        if (layer.role != MEMORY) return guard.write(chain.signal.as<float4>(), row * chain.width / 4 + quad, out);

        // Here the four outputs are two channels' values, and then their gates.
        float2 signal = guard.read(input.as<float2>(), row * input_width / 2 + quad);
        if (chain.gated.len) {
            guard.write(chain.gated.as<float4>(), row * quads + quad, out);
        } else {
            const unsigned cell = layer.memory + position * quads + quad;
            float2 means = guard.read(chain.memories.as<float2>(), cell);
            means = make_float2(next_memory(means.x, out.x, out.z), next_memory(means.y, out.y, out.w));
            guard.write(chain.memories.as<float2>(), cell, means);
            signal = make_float2(signal.x + means.x, signal.y + means.y);
        }
        guard.write(chain.signal.as<float2>(), row * chain.width / 2 + quad, signal);
    }
};

// The block may have written the input itself.
__device__ inline void run_chain(Guard& guard, const Chain& chain) {
#pragma unroll 1
    for (unsigned index = 0; index < chain.layers.len / 2; ++index) {
        const Layer layer = read_layer(guard, chain, index);
        const Convolution own{guard, chain, layer, index ? chain.signal : chain.input, index ? chain.width : chain.input_width};
        __syncthreads();
        own.stage();
        __syncthreads();
#pragma unroll 1
        for (unsigned task = threadIdx.x / WARP; task < layer.tiles * layer.groups; task += WARPS) {
            const unsigned tile = layer.tiles == 1 ? 0 : task / layer.groups;
            own.compute(tile, task - tile * layer.groups);
        }
    }
}
