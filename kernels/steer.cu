// From the microphones' phases to each bank's map of directions: GCC-PHAT and steering in one pass through
// shared memory. src/engine/cuda/rounds.rs lays out that memory and makes the tables.

#include "phases.cuh"

// It keeps a bank that hears no direction from being stretched into one that does.
constexpr float CONTRAST_FLOOR = 0.002f;
constexpr unsigned LAGS_PER_RUN = 8;
constexpr unsigned PLACE_BITS = 20;  // of a place's fraction
constexpr unsigned CROSS_TEAM = 16;  // threads that share a cross-power spectrum
constexpr unsigned TURNS_OF_BINS = 2;  // no bank has more than 64 bins

struct Steer {
    Span<const float2> phases;      // [hop][mic][bin but the last][frame], and then a spare row
    Span<const float> notes;        // [hop][NOTES_LEN]
    Span<const unsigned> banks;     // [bank]: a Bank
    Span<const float> weights;
    Span<const float> srp_weights;  // [bank]
    Span<const uint4> steps;        // [lag]: a Step
    Span<const uint2> rounds;       // [round]: where its pieces and its runs end
    Span<const uint4> pieces;       // [piece]: where its pairs begin and end, and where its cross power lies
    Span<const uint2> pairs;        // [pair]: where the phases of its two microphones lie
    Span<const uint4> runs;         // [run]: where its cross power lies, its first lag, and the slots of ± that lag
    Span<const uint2> places;       // [piece][thread]: where among the slots each of the thread's directions lies
    unsigned mics;
    unsigned row_len, shared_len;   // of a row, and of all shared memory, in float4
    Span<float4> shapes;            // [hop][bank][direction]: of each frame, and then the bank's share of SRP
    Span<float4> summaries;         // [frame][bank]: a BankSummary
};

// What each bin of each frame counts for in the block's bank, as [bin][frame].
__shared__ __align__(8) float bin_weights[TURNS_OF_BINS * WARP * FRAMES_PER_HOP];

// A block's view of its work. Shared memory has a row of phases for each microphone, two slots of zeros, and then
// a row of cross power and the slots of each piece. A row is float2 [bin][frame], padded to an even
// number of bins. A slot has the three frames' correlations at one lag.
struct BankOfHop {
    Guard& guard;
    const Steer& job;
    const Bank bank;

    __device__ unsigned even_bins() const { return (bank.bins + 1) & ~1u; }

    // One warp's work on one frame: it sets the bins' weights, and returns the bank's power and the peak that a
    // lone plane wave would give.
    //
    // The weights are scaled so that the maps become means over the pairs, and those of noise are as large as they
    // would be without the emphasis.
    __device__ float2 weigh_bins(unsigned frame) const {
        const unsigned lane = threadIdx.x % WARP, notes = blockIdx.y * NOTES_LEN;
        const float sounding = guard.read(job.notes, notes + SOUNDING_AT + frame);
        float power = 0.0f, plain = 0.0f, emphasised = 0.0f, total = 0.0f, products[TURNS_OF_BINS];
#pragma unroll
        for (unsigned turn = 0; turn < TURNS_OF_BINS; ++turn) {
            const unsigned bin = min(turn * WARP + lane, bank.bins - 1);
            const float weight = guard.read(job.weights, bank.offset + bin) * (turn * WARP + lane < bank.bins);
            float heard[2];
            guard.read<USED_BINS>(job.notes, notes + 2 * USED_BINS * frame + bank.first_bin + bin, heard);
            if (turn * WARP + lane >= bank.bins) heard[0] = 0.0f;  // it may be infinite
            products[turn] = weight * heard[1];
            power += weight * heard[0], total += products[turn];
            plain += weight * weight, emphasised += products[turn] * products[turn];
        }
        const float per_pair = __fdividef(2.0f, sounding * (sounding - 1.0f));
        const float scale = rsqrtf(__fdividef(fmaxf(warp_sum(emphasised), 1e-8f), warp_sum(plain)));
#pragma unroll
        for (unsigned turn = 0; turn < TURNS_OF_BINS; ++turn) {
            bin_weights[(turn * WARP + lane) * FRAMES_PER_HOP + frame] = per_pair * scale * products[turn];
        }
        return make_float2(warp_sum(power), fmaxf(scale * warp_sum(total), 1e-3f));
    }

    // Copies the bank's bins to shared memory. One that pads a row has no weight.
    __device__ void stage_phases() const {
        const unsigned lane = threadIdx.x % WARP, len = even_bins() * FRAMES_PER_HOP;
#pragma unroll 1
        for (unsigned mic = threadIdx.x / WARP; mic < job.mics; mic += WARPS) {
            float2* const row = reinterpret_cast<float2*>(shared + mic * job.row_len) + lane;
            float2 phases[TURNS_OF_BINS * FRAMES_PER_HOP];
            const unsigned first_bin = (blockIdx.y * job.mics + mic) * USED_BINS + bank.first_bin;
            guard.read<WARP>(job.phases, first_bin * FRAMES_PER_HOP + lane, phases);
#pragma unroll
            for (unsigned i = 0; i < TURNS_OF_BINS * FRAMES_PER_HOP; ++i) {
                if (i * WARP + lane < len) row[i * WARP] = phases[i];
            }
        }
    }

    // Pairs with the same baseline peak at the same lags, so their cross power is summed before the transform.
    __device__ void sum_cross_power(unsigned first_piece, unsigned end) const {
        for (unsigned piece = first_piece + threadIdx.x / CROSS_TEAM; piece < end; piece += THREADS / CROSS_TEAM) {
            const uint4 own = guard.read(job.pieces, piece);
            float4* const sums = shared + own.z;
            for (unsigned pair = own.x; pair < own.y; ++pair) {
                const uint2 mics = guard.read(job.pairs, pair);
#pragma unroll 1
                for (unsigned i = threadIdx.x % CROSS_TEAM; i < even_bins() / 2 * FRAMES_PER_HOP; i += CROSS_TEAM) {
                    const float4 a = shared[mics.x + i], b = shared[mics.y + i];
                    const float2 low = cross_of(make_float2(a.x, a.y), make_float2(b.x, b.y));
                    const float2 high = cross_of(make_float2(a.z, a.w), make_float2(b.z, b.w));
                    const float2 weight = reinterpret_cast<const float2*>(bin_weights)[i];
                    float4 sum = {};
                    if (pair != own.x) sum = sums[i];
                    sums[i] = {sum.x + weight.x * low.x, sum.y + weight.x * low.y, sum.z + weight.y * high.x, sum.w + weight.y * high.y};
                }
            }
        }
    }

    // As in filter_bank.cu, the correlation at ±lag is even ± odd. A thread owns one lag of a run.
    __device__ void correlate(unsigned first_run, unsigned end) const {
        const unsigned own = threadIdx.x % LAGS_PER_RUN;
        for (unsigned index = first_run + threadIdx.x / LAGS_PER_RUN; index < end; index += THREADS / LAGS_PER_RUN) {
            const uint4 run = guard.read(job.runs, index);
            const Step step = step_of(guard.read(job.steps, run.y + own));
            float2 wave = step.phasor_at(bank.first_bin), sums[FRAMES_PER_HOP] = {};
            const auto add = [&](unsigned frame, float re, float im) {
                sums[frame] = make_float2(sums[frame].x + re * wave.x, sums[frame].y + im * wave.y);
            };
            const float4* cross = shared + run.x;
#pragma unroll 2
            for (unsigned bin = 0; bin < bank.bins; bin += 2, cross += FRAMES_PER_HOP) {
                const float4 a = cross[0], b = cross[1], c = cross[2];
                add(0, a.x, a.y), add(1, a.z, a.w), add(2, b.x, b.y), wave = step.advance(wave);
                add(0, b.z, b.w), add(1, c.x, c.y), add(2, c.z, c.w), wave = step.advance(wave);
            }
            const float4 even = make_float4(sums[0].x, sums[1].x, sums[2].x, 0.0f);
            const float4 odd = make_float4(sums[0].y, sums[1].y, sums[2].y, 0.0f);
            shared[run.z + own] = add_scaled(even, odd, 1.0f);
            shared[run.w - own] = add_scaled(even, odd, -1.0f);
        }
    }

    // Adds each piece's correlation at the lag that a direction implies.
    __device__ void add_to_maps(unsigned first_piece, unsigned end, float4 (&maps)[2]) const {
        const auto add = [&](float4& map, unsigned place) {
            const float4* const around = shared + min(place >> PLACE_BITS, job.shared_len - 2);
            const float fraction = place % (1 << PLACE_BITS) * (1.0f / (1 << PLACE_BITS));
            map = add_scaled(add_scaled(map, around[0], 1.0f - fraction), around[1], fraction);
        };
#pragma unroll 8
        for (unsigned piece = first_piece; piece < end; ++piece) {
            const uint2 places = guard.read(job.places, piece * THREADS + threadIdx.x);
            add(maps[0], places.x), add(maps[1], places.y);
        }
    }
};

// One warp's summary of one frame of the block's maps, which lie in shared memory.
__device__ inline BankSummary summarise(unsigned frame, float power) {
    const float* const maps = reinterpret_cast<const float*>(shared) + frame;
    const unsigned lane = threadIdx.x % WARP;
    // Summing differences from the first direction keeps the nearly flat maps of low banks exact.
    float peak = maps[0], excess = 0.0f;
#pragma unroll
    for (unsigned first = 0; first < DIRECTIONS; first += WARP) {
        const float value = maps[first + lane < DIRECTIONS ? 4 * (first + lane) : 0];
        peak = fmaxf(peak, value), excess += value - maps[0];
    }
    const float highest = warp_max(peak), mean = maps[0] + warp_sum(excess) * (1.0f / DIRECTIONS);
    return {highest, mean, highest - mean + CONTRAST_FLOOR, power};
}

// For each direction, the pairs' mean correlation at the lag that it implies, as (map - mean) / contrast.
//
// A block owns one bank (x, the longest first) of one hop (y), and a thread two directions. It works in rounds,
// each through as many pieces as shared memory holds. A piece is a baseline, or some of a long one's lags.
LOCATOR_KERNEL steer(Alarm alarm, Steer job) {
    static_assert(DIRECTIONS <= 2 * THREADS, "a thread owns two directions");
    __shared__ BankSummary summaries[FRAMES_PER_HOP];
    Guard guard(alarm);
    const unsigned bank = BANKS - 1 - blockIdx.x, hop = blockIdx.y, warp = threadIdx.x / WARP;
    const BankOfHop own{guard, job, read_bank(guard, job.banks, bank)};
    const unsigned roll = guard.read(job.notes, hop * NOTES_LEN + ROLL_AT), frame = hop * FRAMES_PER_HOP + warp;
    const float to_srp = guard.read(job.srp_weights, bank) * (1.0f / FRAMES_PER_HOP);

    // The first warps have a frame each.
    float2 power_and_ceiling = {};
    if (warp < FRAMES_PER_HOP) power_and_ceiling = own.weigh_bins(warp);
    own.stage_phases();
    // A direction that has no lag in a piece reads these.
    if (threadIdx.x < 2) shared[job.mics * job.row_len + threadIdx.x] = make_float4(0.0f, 0.0f, 0.0f, 0.0f);
    __syncthreads();

    float4 maps[2] = {};
    uint2 done = {0, 0};
    for (unsigned round = 0; round < job.rounds.len; ++round) {
        const uint2 end = guard.read(job.rounds, round);
        own.sum_cross_power(done.x, end.x);
        __syncthreads();
        own.correlate(done.y, end.y);
        __syncthreads();
        own.add_to_maps(done.x, end.x, maps);
        __syncthreads();
        done = end;
    }

    shared[threadIdx.x] = maps[0], shared[THREADS + threadIdx.x] = maps[1];
    __syncthreads();
    if (warp < FRAMES_PER_HOP) {
        const BankSummary summary = summarise(warp, power_and_ceiling.x);
        if (threadIdx.x % WARP == 0) {
            const float part = __fdividef(1.0f, power_and_ceiling.y);
            summaries[warp] = summary;
            guard.write(job.summaries, frame * BANKS + bank,
                        make_float4(summary.peak * part, summary.mean * part, summary.contrast, summary.power));
        }
    }
    __syncthreads();

#pragma unroll
    for (unsigned i = 0; i < 2; ++i) {
        const unsigned direction = i * THREADS + threadIdx.x;
        float shapes[FRAMES_PER_HOP] = {maps[i].x, maps[i].y, maps[i].z}, srp = 0.0f;
#pragma unroll
        for (unsigned frame = 0; frame < FRAMES_PER_HOP; ++frame) {
            const float above_mean = shapes[frame] - summaries[frame].mean;
            shapes[frame] = __fdividef(above_mean, summaries[frame].contrast);
            srp += to_srp * above_mean;
        }
        if (direction < DIRECTIONS) {
            guard.write(job.shapes, (hop * BANKS + bank) * DIRECTIONS + (direction + roll * RINGS) % DIRECTIONS,
                        make_float4(shapes[0], shapes[1], shapes[2], srp));
        }
    }
}
