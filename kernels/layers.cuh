// The networks' layers, over [item][position][channel]. An item is a frame in the gate, whose positions are banks,
// and a hop in the trunk, whose positions are azimuths. src/engine/cuda/chains.rs makes the tables.
#pragma once

#include "common.cuh"

// A warp computes GROUP outputs at the TILE positions of a tile. Those lie the layer's dilation apart, so that
// neighbours share all taps but one. Its lanes form a slice for each position, and the slices share out the inputs.
constexpr unsigned TILE = 8, GROUP = 16;
constexpr unsigned CHUNK = 4 * TILE;  // inputs that a warp takes in one step
constexpr unsigned CHUNK_BYTES = CHUNK * sizeof(float);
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
    unsigned weights;  // [group]: [slice][quad] of the bias, then [tap][chunk][input of a slice][slice][quad]
    unsigned memory;   // [position][channel / 2]

    __device__ unsigned rows_per_tile() const { return TILE + taps - 1; }
    __device__ unsigned staged_chunks() const { return tiles * rows_per_tile() * chunks; }
    __device__ unsigned staged_parts() const { return staged_chunks() * (TILE / 2); }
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

// Keeps the compiler from working out a value anew at each use, which it does to spare a register.
__device__ inline unsigned opaque(unsigned value) {
    asm("" : "+r"(value));
    return value;
}

// What a warp needs for one group of one tile, and can fetch before the layer's input is there.
struct Task {
    unsigned tile, quad, position, first_weight;
    float4 bias, weights[4];  // those of the first step
};

// A block's work on one layer of one item (y).
struct Convolution {
    Guard& guard;
    const Chain& chain;
    const Layer layer;
    const Span<float> input;
    const unsigned input_width;

    __device__ unsigned first_row() const { return blockIdx.y * chain.positions; }

    // Where a part of what the block stages lies in an item. A part is two quads.
    __device__ unsigned source_of(unsigned part) const {
        return part < layer.staged_parts() ? guard.read(chain.tables, layer.own_table() + part / (TILE / 2)) : NOWHERE;
    }

    // Copies the rows that the block's tiles read to shared memory, as [tile][row][chunk], and rectifies them.
    __device__ void stage(unsigned source) const {
        const float floor = layer.role == PLAIN ? -3.40282347e38f : 0.0f;
        const auto rectified = [=](float4 x) {
            return make_float4(fmaxf(x.x, floor), fmaxf(x.y, floor), fmaxf(x.z, floor), fmaxf(x.w, floor));
        };
#pragma unroll 1
        for (unsigned part = threadIdx.x; part < layer.staged_parts(); source = source_of(part += blockDim.x)) {
            const unsigned quad = first_row() * input_width / 4 + source + part % (TILE / 2) * 2;
            float4 two[2] = {};
            if (source != NOWHERE) guard.read(input.as<float4>(), quad, two);
            shared[2 * part] = rectified(two[0]), shared[2 * part + 1] = rectified(two[1]);
        }
    }

    __device__ Task fetch(unsigned index) const {
        const unsigned tile = layer.tiles == 1 ? 0 : index / layer.groups, group = index - tile * layer.groups;
        const unsigned lane = threadIdx.x % WARP;
        const unsigned first = layer.weights + group * (1 + layer.taps * layer.chunks * 4) * WARP + lane;
        float4 stored[5];
        guard.read<WARP>(chain.weights, first, stored);
        const unsigned position = guard.read(chain.tables, layer.own_table() + layer.staged_chunks() + tile * TILE + lane / 4);
        return {tile, group * (GROUP / 4) + lane % 4, position, first + WARP, stored[0], {stored[1], stored[2], stored[3], stored[4]}};
    }

    // Returns four outputs at the position of the lane's slice.
    //
    // Sum i is that of position i ^ slice. So when the slices add theirs up, each hands on its upper half
    // in every round, and the one sum that it is left with is its own.
    __device__ float4 multiply(Task& task) const {
        const unsigned slice = threadIdx.x % WARP / 4, steps = layer.taps * layer.chunks;
        const unsigned row_bytes = layer.chunks * CHUNK_BYTES, first = task.tile * layer.rows_per_tile() * row_bytes + slice * 16;
        unsigned rows[TILE];  // where their next two steps' inputs lie, in bytes of shared memory
#pragma unroll
        for (unsigned i = 0; i < TILE; ++i) rows[i] = (i ^ slice) * row_bytes + first;

        float4 sums[TILE] = {task.bias}, (&even)[4] = task.weights, odd[4];
        const auto fetch = [&](unsigned step, float4(&weights)[4]) {
            if (step < steps) guard.read<WARP>(chain.weights, task.first_weight + step * 4 * WARP, weights);
        };
        const auto add = [&](bool is_odd, const float4(&weights)[4]) {
#pragma unroll
            for (unsigned i = 0; i < TILE; ++i) {
                const float4 x = *reinterpret_cast<const float4*>(reinterpret_cast<const char*>(shared) + rows[i] + is_odd * CHUNK_BYTES);
                if (is_odd) rows[i] = opaque(rows[i] + 2 * CHUNK_BYTES);
                sums[i] = add_scaled(add_scaled(sums[i], weights[0], x.x), weights[1], x.y);
                sums[i] = add_scaled(add_scaled(sums[i], weights[2], x.z), weights[3], x.w);
            }
        };
        // A step's weights travel during the step before. Outside the loop, the first needs no sums to be cleared.
        fetch(1, odd), add(false, even);
#pragma unroll 1
        for (unsigned step = 1; step < steps; step += 2) {
            fetch(step + 1, even), add(true, odd);
            if (step + 1 == steps) break;
            fetch(step + 2, odd), add(false, even);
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

    __device__ void compute(Task& task) const {
        const bool is_kept = task.position != NOWHERE, remembers = layer.role == MEMORY && chain.gated.len == 0;
        const unsigned row = first_row() + task.position, quad = task.quad, quads = layer.groups * (GROUP / 4);
        const unsigned cell = layer.memory + task.position * quads + quad;
        // What the outputs are added to travels while they are computed. For a memory, whose four outputs are two
        // channels' values and then their gates, that is the signal and then the means.
        float4 before = {};
        if (is_kept && layer.role == RESIDUAL) before = guard.read(input.as<float4>(), row * input_width / 4 + quad);
        if (is_kept && layer.role == MEMORY) {
            const float2 signal = guard.read(input.as<float2>(), row * input_width / 2 + quad);
            const float2 means = remembers ? guard.read(chain.memories.as<float2>(), cell) : float2{};
            before = {signal.x, signal.y, means.x, means.y};
        }
        const float4 out = multiply(task);
        if (!is_kept) return;

        if (layer.role == HEAD) return guard.write(chain.output.as<float4>(), row * quads + quad, out);
        if (layer.role != MEMORY) {
            return guard.write(chain.signal.as<float4>(), row * chain.width / 4 + quad, add_scaled(before, out, 1.0f));
        }
        float2 means = {};
        if (remembers) {
            means = make_float2(next_memory(before.z, out.x, out.z), next_memory(before.w, out.y, out.w));
            guard.write(chain.memories.as<float2>(), cell, means);
        } else {
            guard.write(chain.gated.as<float4>(), row * quads + quad, out);
        }
        guard.write(chain.signal.as<float2>(), row * chain.width / 2 + quad, float2{before.x + means.x, before.y + means.y});
    }
};

// The block may have written the input itself.
__device__ inline void run_chain(Guard& guard, const Chain& chain) {
#pragma unroll 1
    for (unsigned index = 0; index < chain.layers.len / 2; ++index) {
        const Layer layer = read_layer(guard, chain, index);
        const Convolution own{guard, chain, layer, index ? chain.signal : chain.input, index ? chain.width : chain.input_width};
        const unsigned tasks = layer.tiles * layer.groups, source = own.source_of(threadIdx.x);
        unsigned next = threadIdx.x / WARP;
        Task task;
        if (next < tasks) task = own.fetch(next);
        __syncthreads();
        own.stage(source);
        __syncthreads();
#pragma unroll 1
        while (next < tasks) {
            own.compute(task);
            if ((next += blockDim.x / WARP) < tasks) task = own.fetch(next);
        }
    }
}
