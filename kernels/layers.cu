// The kernels that run nothing but layers.

#include "layers.cuh"

// A block owns one tile. Four threads fetch each chunk of each row that the first layer's taps reach.
LOCATOR_KERNEL convolve(Alarm alarm, Chain chain) {
    constexpr unsigned TEAM = 4, MOST_ROWS = 2 * TILE, PER_CHUNK = MOST_ROWS * TEAM;
    Guard guard(alarm);
    Convolver<1> convolver(guard, chain);
    const Layer& layer = chain.layers[0];
    const int reach = layer.taps / 2, row = static_cast<int>(threadIdx.x / TEAM % MOST_ROWS) - reach;
    const unsigned part = threadIdx.x % TEAM, position = chain.position_of(row);
    const unsigned first = (blockIdx.y * chain.positions + position) * chain.input_width / 4 + 2 * part;
    if (row < static_cast<int>(TILE) + reach) {
#pragma unroll 1
        for (unsigned chunk = threadIdx.x / PER_CHUNK; chunk < chain.input_width / CHUNK; chunk += blockDim.x / PER_CHUNK) {
            float4 quads[2] = {};
            if (position != NOWHERE) guard.read(chain.input, first + chunk * (CHUNK / 4), quads);
            const unsigned place = chunk * chain.plane_bytes + row * ROW_BYTES + part * sizeof quads;
            chain.hand_to(layer, place, quads[0]), chain.hand_to(layer, place + sizeof(float4), quads[1]);
        }
    }
    convolver.run();
}

struct Remember {
    Span<const float4> gated;  // [item][position][channel / 2]: two values, and their gates
    Span<float> memory;        // [position][channel], kept between calls
    Span<float> signal;        // [item][position][channel]
    unsigned items;
};

// Adds a memory layer's running means to the signal of several items.
// A thread owns two channels of one position, and walks through the items.
KERNEL(128) remember(Alarm alarm, Remember job) {
    Guard guard(alarm);
    const Span<float2> memory = job.memory.as<float2>(), signal = job.signal.as<float2>();
    const unsigned cell = blockIdx.x * blockDim.x + threadIdx.x;
    if (cell >= memory.len) return;
    const auto place = [&](unsigned item) { return item * memory.len + cell; };

    constexpr unsigned AT_ONCE = 8;  // items whose loads are in flight together
    float2 means = guard.read(memory, cell);
    for (unsigned first = 0; first < job.items; first += AT_ONCE) {
        const unsigned count = min(AT_ONCE, job.items - first);
        float4 gated[AT_ONCE];
        float2 before[AT_ONCE];
        guard.read(job.gated, place(first), memory.len, count, gated);
#pragma unroll
        for (unsigned i = 0; i < AT_ONCE; ++i) before[i] = guard.read(signal, place(first + min(i, count - 1)));
#pragma unroll
        for (unsigned i = 0; i < AT_ONCE; ++i) {
            if (i >= count) break;
            means = make_float2(next_memory(means.x, gated[i].x, gated[i].z), next_memory(means.y, gated[i].y, gated[i].w));
            guard.write(signal, place(first + i), make_float2(before[i].x + means.x, before[i].y + means.y));
        }
    }
    guard.write(memory, cell, means);
}
