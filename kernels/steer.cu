// From the microphones' phases to each bank's map of directions: GCC-PHAT and steering in one pass through
// shared memory. src/engine/cuda/rounds.rs lays out that memory and makes the tables.

#include "steps.cuh"

// It keeps a bank that hears no direction from being stretched into one that does.
constexpr float CONTRAST_FLOOR = 0.002f;
constexpr unsigned PLACE_BITS = 20;    // of a place's fraction
constexpr unsigned TURNS_OF_BINS = 2;  // no bank has more than 64 bins
// In a round, a team of threads has one piece's cross power, and then a smaller team has one run of lags.
constexpr unsigned PIECES = 16, PIECE_TEAM = THREADS / PIECES;
constexpr unsigned LAGS_PER_RUN = 8, RUN_TEAM = LAGS_PER_RUN / 2, RUNS = THREADS / RUN_TEAM;

using Banks = Bank[BANKS];

struct Steer {
    Span<const float2> phases;      // [hop][mic][bin][frame], and then a spare row
    Span<const float2> bins;        // [frame][bin]: power and emphasis
    Span<const float> notes;        // [hop][NOTES_LEN]
    Banks banks;
    Span<const float> weights;
    Span<const float> srp_weights;  // [bank]
    Span<const uint4> steps;        // [lag]: a Step
    Span<const uint4> pieces;       // [round][PIECES]
    Span<const uint2> pairs;        // [pair]: where the phases of its two microphones lie; a spare one follows
    Span<const uint4> runs;         // [round][RUNS]
    Span<const uint4> places;       // [round][PIECES / 2][thread]: where among the slots its two directions lie, twice
    unsigned mics;
    unsigned row_len, shared_len;   // of a row, and of all shared memory, in float4
    Span<float4> shapes;            // [hop][bank][direction]: of each frame, and then the bank's share of SRP
    Span<float4> summaries;         // [frame][bank]: a BankSummary
};

// What the tables have for a thread in one round. It is fetched at once, so that the round waits for it only once.
struct Round {
    // Where the piece's pairs begin and end, where its cross power lies, and how many pieces the round has.
    uint4 piece;
    uint2 first_pair;
    // Where the run's cross power lies, or 0 if there is none; its first lag; and the slots of ± that lag.
    uint4 run;
    uint4 steps[2];

    __device__ Round(Guard& guard, const Steer& job, unsigned index)
        : piece(guard.read(job.pieces, index * PIECES + threadIdx.x / PIECE_TEAM)),
          run(guard.read(job.runs, index * RUNS + threadIdx.x / RUN_TEAM)) {
        first_pair = guard.read(job.pairs, piece.x);
        guard.read<RUN_TEAM>(job.steps, run.y + threadIdx.x % RUN_TEAM, steps);
    }
};

// What each bin of each frame counts for in the block's bank, as [bin][frame].
__shared__ __align__(8) float bin_weights[TURNS_OF_BINS * WARP * FRAMES_PER_HOP];

// For a value of each frame.
__device__ inline float4 add_three(float4 sum, float4 term, float scale) {
    return make_float4(sum.x + scale * term.x, sum.y + scale * term.y, sum.z + scale * term.z, 0.0f);
}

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
        const unsigned lane = threadIdx.x % WARP, first = (blockIdx.y * FRAMES_PER_HOP + frame) * USED_BINS + bank.first_bin;
        const float sounding = guard.read(job.notes, blockIdx.y * NOTES_LEN + frame);
        float power = 0.0f, plain = 0.0f, emphasised = 0.0f, total = 0.0f, products[TURNS_OF_BINS];
#pragma unroll
        for (unsigned turn = 0; turn < TURNS_OF_BINS; ++turn) {
            const unsigned bin = min(turn * WARP + lane, bank.bins - 1);
            const float weight = guard.read(job.weights, bank.offset + bin) * (turn * WARP + lane < bank.bins);
            float2 heard = guard.read(job.bins, first + bin);
            if (turn * WARP + lane >= bank.bins) heard.x = 0.0f;  // it may be infinite
            products[turn] = weight * heard.y;
            power += weight * heard.x, total += products[turn];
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
    // A thread works on two quads at a time, and on the same one twice at the end of a row.
    __device__ void sum_cross_power(const Round& round) const {
        if (round.piece.x == round.piece.y) return;
        const unsigned len = even_bins() / 2 * FRAMES_PER_HOP;
#pragma unroll 1
        for (unsigned first = threadIdx.x % PIECE_TEAM; first < len; first += 2 * PIECE_TEAM) {
            const unsigned own[2] = {first, first + PIECE_TEAM < len ? first + PIECE_TEAM : first};
            const float2* const in_twos = reinterpret_cast<const float2*>(bin_weights);
            const float2 weights[2] = {in_twos[own[0]], in_twos[own[1]]};
            float4 sums[2] = {};
            uint2 next = round.first_pair;
#pragma unroll 1
            for (unsigned pair = round.piece.x; pair < round.piece.y;) {
                const uint2 mics = next;
                next = guard.read(job.pairs, ++pair);
#pragma unroll
                for (unsigned i = 0; i < 2; ++i) {
                    const float4 a = shared[mics.x + own[i]], b = shared[mics.y + own[i]], sum = sums[i];
                    sums[i] = {sum.x + a.x * b.x + a.y * b.y, sum.y + a.y * b.x - a.x * b.y,
                               sum.z + a.z * b.z + a.w * b.w, sum.w + a.w * b.z - a.z * b.w};
                }
            }
#pragma unroll
            for (unsigned i = 0; i < 2; ++i) {
                const float4 sum = sums[i];
                const float2 weight = weights[i];
                shared[round.piece.z + own[i]] = {weight.x * sum.x, weight.x * sum.y, weight.y * sum.z, weight.y * sum.w};
            }
        }
    }

    // As in filter_bank.cu, the correlation at ±lag is even ± odd. A thread owns two lags of a run.
    __device__ void correlate(const Round& round) const {
        if (round.run.x == 0) return;
        const Step steps[2] = {step_of(round.steps[0]), step_of(round.steps[1])};
        float2 waves[2] = {steps[0].phasor_at(bank.first_bin), steps[1].phasor_at(bank.first_bin)};
        float4 even[2] = {}, odd[2] = {};
        const auto add = [&](float4 re, float4 im) {
#pragma unroll
            for (unsigned i = 0; i < 2; ++i) {
                even[i] = add_three(even[i], re, waves[i].x), odd[i] = add_three(odd[i], im, waves[i].y);
                waves[i] = steps[i].advance(waves[i]);
            }
        };
        const float4* cross = shared + round.run.x;
#pragma unroll 2
        for (unsigned bin = 0; bin < bank.bins; bin += 2, cross += FRAMES_PER_HOP) {
            const float4 a = cross[0], b = cross[1], c = cross[2];
            add({a.x, a.z, b.x}, {a.y, a.w, b.y}), add({b.z, c.x, c.z}, {b.w, c.y, c.w});
        }
#pragma unroll
        for (unsigned i = 0; i < 2; ++i) {
            const unsigned lag = i * RUN_TEAM + threadIdx.x % RUN_TEAM;
            shared[round.run.z + lag] = add_three(even[i], odd[i], 1.0f);
            shared[round.run.w - lag] = add_three(even[i], odd[i], -1.0f);
        }
    }

    // Adds each piece's correlation at the lag that a direction implies.
    __device__ void add_to_maps(unsigned pieces, const uint4 (&places)[PIECES / 2], float4 (&maps)[2]) const {
        const auto add = [&](float4& map, unsigned place) {
            const float4* const around = shared + min(place >> PLACE_BITS, job.shared_len - 2);
            const float fraction = place % (1 << PLACE_BITS) * (1.0f / (1 << PLACE_BITS));
            map = add_three(add_three(map, around[0], 1.0f - fraction), around[1], fraction);
        };
#pragma unroll
        for (unsigned i = 0; i < PIECES / 2; ++i) {
            if (2 * i >= pieces) break;
            add(maps[0], places[i].x), add(maps[1], places[i].y), add(maps[0], places[i].z), add(maps[1], places[i].w);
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
    const BankOfHop own{guard, job, job.banks[bank]};
    const unsigned roll = guard.read(job.notes, hop * NOTES_LEN + ROLL_AT), frame = hop * FRAMES_PER_HOP + warp;
    const float to_srp = guard.read(job.srp_weights, bank) * (1.0f / FRAMES_PER_HOP);
    Round round(guard, job, 0);

    // The first warps have a frame each.
    float2 power_and_ceiling = {};
    if (warp < FRAMES_PER_HOP) power_and_ceiling = own.weigh_bins(warp);
    own.stage_phases();
    // A direction that has no lag in a piece reads these.
    if (threadIdx.x < 2) shared[job.mics * job.row_len + threadIdx.x] = make_float4(0.0f, 0.0f, 0.0f, 0.0f);

    float4 maps[2] = {};
    for (unsigned index = 0;; round = Round(guard, job, index)) {
        __syncthreads();
        own.sum_cross_power(round);
        __syncthreads();
        uint4 places[PIECES / 2];
        guard.read(job.places, index * (PIECES / 2) * THREADS + threadIdx.x, THREADS, (round.piece.w + 1) / 2, places);
        own.correlate(round);
        __syncthreads();
        own.add_to_maps(round.piece.w, places, maps);
        if (++index >= job.pieces.len / PIECES) break;
    }

    // So far neighbouring threads had neighbouring azimuths, whose slots seldom share a bank of shared memory.
    __syncthreads();
#pragma unroll
    for (unsigned i = 0; i < 2; ++i) {
        const unsigned place = i * THREADS + threadIdx.x;
        if (place < DIRECTIONS) shared[place % AZIMUTHS * RINGS + place / AZIMUTHS] = maps[i];
    }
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
        const float4 map = shared[direction];
        float shapes[FRAMES_PER_HOP] = {map.x, map.y, map.z}, srp = 0.0f;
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
