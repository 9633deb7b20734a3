// The networks' layers, over [item][position][channel]. An item is a frame in the gate, whose positions are banks,
// and a hop in the trunk, whose positions are azimuths. src/engine/cuda/link.rs lays out a launch.
//
// A hop has so few warps that nothing hides a wait for global memory. So the signal stays in shared memory from one
// layer to the next, and the weights are fetched well ahead, across the layers' ends.
#pragma once

#include "common.cuh"

// A warp computes GROUP outputs at the TILE positions of a tile. Its lanes form a slice for each position, and the
// slices share out the inputs.
constexpr unsigned TILE = 8, GROUP = 16;
constexpr unsigned CHUNK = 4 * TILE;       // inputs that a warp takes in one step, of one tap
constexpr unsigned ROW_BYTES = 4 * CHUNK;  // shared memory has a plane for each chunk, with a row for each position
constexpr unsigned AHEAD = 3;              // steps whose weights a warp holds or awaits
constexpr unsigned MOST_LAYERS = 4;
constexpr unsigned NOWHERE = ~0u;

// The last two add to the signal.
enum Role { END, PLAIN, HEAD, RESIDUAL, MEMORY };

// Places in shared memory are in bytes.
struct Layer {
    unsigned role;
    unsigned groups;
    unsigned taps, steps;
    unsigned to_next_tap;    // from one tap's row
    unsigned to_next_chunk;  // from where a tap after the last would have its row
    unsigned input;          // the row of the block's first position
    unsigned biases;         // its first among the chain's
    unsigned memory;         // [tile][group][lane]: two channels
};

// An END follows the last.
using Layers = Layer[MOST_LAYERS + 1];
// Where the steps of each of a tile's warps begin, and where the last one's end.
using Starts = unsigned[WARPS + 1];

// Layers that run in one launch, since a block needs nothing from another block between them.
//
// The positions form runs (z), in which they lie the first layer's dilation apart, so that neighbours share all taps
// but one. A block owns some tiles (x) of one run of one item (y).
struct Chain {
    Span<const float4> weights;  // [step][input of a slice][slice][quad], in the order in which a warp fetches them
    Span<const float4> biases;   // at most one for each thread; they go to the start of shared memory
    Span<const float4> input;    // unless the kernel makes that itself
    Span<float> output;
    Span<float> memories;        // kept between calls
    Span<float> gated;           // empty, or where a memory layer leaves its values and gates to `remember`
    unsigned positions, is_circular;
    unsigned dilation, run_len;
    unsigned input_width, output_width;
    unsigned plane_bytes;
    unsigned signal;             // as a layer's input, but not rectified, for the layers that add to it
    Layers layers;
    Starts starts;

    // That of a row, counted from the block's first position. The padding is NOWHERE. Only the azimuths are circular.
    __device__ unsigned position_of(int row) const {
        const unsigned position = blockIdx.z + (blockIdx.x * TILE + row) * dilation;
        return is_circular ? (position + 2 * AZIMUTHS) % AZIMUTHS : position < positions ? position : NOWHERE;
    }

    // Hands some channels to `layer`, at `place` bytes from its first.
    template <typename Channels>
    __device__ void hand_to(const Layer& layer, unsigned place, Channels channels) const {
        if (layer.role >= RESIDUAL) shared_at<Channels>(signal + place) = channels;
        shared_at<Channels>(layer.input + place) = at_least(channels, layer.role == PLAIN ? -LARGEST : 0.0f);
    }
};

// A running mean whose speed the network chooses anew at every hop, with time constants from 2 s to 40 ms.
__device__ inline float next_memory(float mean, float value, float gate) {
    constexpr float SLOWEST_FADE = 0.024f, FASTEST_FADE = 1.2f;
    const float fade = fmaf(FASTEST_FADE - SLOWEST_FADE, sigmoid(gate), SLOWEST_FADE);
    return fmaf(mean - value, __expf(-fade), value);
}

// Keeps the compiler from working out a value anew at each use, which it does to spare a register.
__device__ inline unsigned opaque(unsigned value) {
    asm("" : "+r"(value));
    return value;
}

// One warp's way through a chain, in a block that owns TILES tiles. It keeps to one of them, and shares each layer's
// groups with that tile's other warps.
template <unsigned TILES>
class Convolver {
public:
    // The first weights travel while the kernel makes the input. The shuffle tells the compiler that all lanes agree.
    __device__ Convolver(Guard& guard, const Chain& chain)
        : guard_(guard), chain_(chain), first_group_(__shfl_sync(ALL_LANES, threadIdx.x / WARP / TILES, 0)) {
        guard.open(chain.weights, chain.starts[first_group_], chain.starts[first_group_ + 1], threadIdx.x, stream_);
        if (threadIdx.x < chain.biases.len) bias_ = guard.read(chain.biases, threadIdx.x);
#pragma unroll
        for (unsigned step = 0; step < AHEAD; ++step) stream_.read(weights_[step]);
#pragma unroll
        for (unsigned i = 0; i < TILE; ++i) rows_[i] = opaque((row() ^ i) * ROW_BYTES + row() % TILE * sizeof(float4));
    }

    // All threads call it, each when it has handed its part of the input to the first layer.
    __device__ void run() {
        if (threadIdx.x < chain_.biases.len) shared[threadIdx.x] = bias_;
#pragma unroll 1
        for (unsigned index = 0; chain_.layers[index].role != END; ++index) {
            __syncthreads();
#pragma unroll 1
            for (unsigned group = first_group_; group < chain_.layers[index].groups; group += blockDim.x / WARP / TILES) {
                compute(chain_.layers[index], chain_.layers[index + 1], group);
            }
        }
    }

private:
    // The lane's, among the block's own.
    __device__ static unsigned row() { return threadIdx.x / 4 % (TILES * TILE); }

    // Returns four outputs at the position of the lane's slice. The steps go through each chunk's taps. They take the
    // sets of weights in turn, and fill each with those of the next step that will take it, here or in a later group.
    //
    // Sum i is that of position i ^ slice. So when the slices add theirs up, each hands on its upper half
    // in every round, and the one sum that it is left with is its own.
    __device__ float4 multiply(const Layer& layer, unsigned quad) {
        float4 sums[TILE] = {shared[layer.biases + quad]};
        unsigned inputs = layer.input - layer.taps / 2 * layer.to_next_tap, taps_left = layer.taps, steps_left = layer.steps;
        const auto add = [&](float4(&weights)[4]) {
#pragma unroll
            for (unsigned i = 0; i < TILE; ++i) {
                const float4 x = shared_at<float4>(inputs + rows_[i]);
                sums[i] = add_scaled(add_scaled(sums[i], weights[0], x.x), weights[1], x.y);
                sums[i] = add_scaled(add_scaled(sums[i], weights[2], x.z), weights[3], x.w);
            }
            stream_.read(weights);
            inputs += layer.to_next_tap;
            if (--taps_left == 0) inputs += layer.to_next_chunk, taps_left = layer.taps;
        };
#pragma unroll 1
        do {
#pragma unroll
            for (unsigned step = 0; step < AHEAD; ++step) {
                add(weights_[step]);
                if (--steps_left == 0) break;
            }
        } while (steps_left > 0);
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

    __device__ void compute(const Layer& layer, const Layer& next, unsigned group) {
        const bool remembers = layer.role == MEMORY && chain_.gated.len == 0;
        const unsigned quad = group * (GROUP / 4) + threadIdx.x % 4;
        const auto cell = [&] {
            const unsigned tile = blockIdx.z * gridDim.x + blockIdx.x;
            return layer.memory + (tile * layer.groups + group) * WARP + threadIdx.x % WARP;
        };
        float2 means = {};
        if (remembers) means = guard_.read(chain_.memories.as<float2>(), cell());
        float4 out = multiply(layer, quad);

        if (layer.role != MEMORY) {
            if (layer.role == RESIDUAL) out = add_scaled(out, shared_at<float4>(chain_.signal + place_of(4 * quad)), 1.0f);
            return put(next, 4 * quad, out);
        }
        // The four outputs are two channels' values, and then their gates.
        if (remembers) {
            means = make_float2(next_memory(means.x, out.x, out.z), next_memory(means.y, out.y, out.w));
            guard_.write(chain_.memories.as<float2>(), cell(), means);
        } else {
            store(chain_.gated, layer.groups * GROUP, 4 * quad, out);
        }
        const float2 before = shared_at<float2>(chain_.signal + place_of(2 * quad));
        put(next, 2 * quad, make_float2(before.x + means.x, before.y + means.y));
    }

    __device__ unsigned place_of(unsigned channel) const {
        return channel / CHUNK * chain_.plane_bytes + row() * ROW_BYTES + channel % CHUNK * sizeof(float);
    }

    template <typename Channels>
    __device__ void put(const Layer& next, unsigned first, Channels channels) {
        if (next.role == END) return store(chain_.output, chain_.output_width, first, channels);
        chain_.hand_to(next, place_of(first), channels);
    }

    // The last tile of a run may reach beyond it.
    template <typename Channels>
    __device__ void store(Span<float> buffer, unsigned width, unsigned first, Channels channels) {
        const unsigned position = chain_.position_of(row()), at = (blockIdx.y * chain_.positions + position) * width + first;
        if (blockIdx.x * TILE + row() >= chain_.run_len || position == NOWHERE) return;
        guard_.write(buffer.as<Channels>(), at / static_cast<unsigned>(sizeof(Channels) / sizeof(float)), channels);
    }

    Guard& guard_;
    const Chain& chain_;
    const unsigned first_group_;
    float4 bias_;
    unsigned rows_[TILE];  // where the slice's inputs of each sum lie in a plane
    Stream<float4, 4, WARP> stream_;
    float4 weights_[AHEAD][4];
};
