// The kernels that run nothing but layers.

#include "layers.cuh"

// A block owns one tile (x) of one item (y).
LOCATOR_KERNEL convolve(Alarm alarm, Chain chain) {
    Guard guard(alarm);
    run_chain(guard, chain);
}

struct Remember {
    Span<const float4> gated;  // [item][position][channel / 2]: two values, and their gates
    Span<float> memory;        // [position][channel], kept between calls
    Span<float> signal;        // [item][position][width]
    unsigned items, positions, channels, width;
};

// Adds a memory layer's running means to the signal of several items.
// A thread owns two channels of one position, and walks through the items.
KERNEL(128) remember(Alarm alarm, Remember job) {
    Guard guard(alarm);
    const Span<float2> memory = job.memory.as<float2>(), signal = job.signal.as<float2>();
    const unsigned cell = blockIdx.x * blockDim.x + threadIdx.x;
    if (cell >= memory.len) return;
    const unsigned position = cell / (job.channels / 2), couple = cell % (job.channels / 2);
    const auto place = [&](unsigned item) { return (item * job.positions + position) * job.width / 2 + couple; };

    constexpr unsigned AT_ONCE = 8;  // items whose loads are in flight together
    float2 means = guard.read(memory, cell);
    for (unsigned first = 0; first < job.items; first += AT_ONCE) {
        const unsigned count = min(AT_ONCE, job.items - first);
        float4 gated[AT_ONCE];
        float2 before[AT_ONCE];
        guard.read(job.gated, first * memory.len + cell, memory.len, count, gated);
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
