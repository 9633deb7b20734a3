// From the pairs' correlations to the network's input: steered maps, cues and votes.
// src/engine/cpu has a twin of each kernel, with the reasons for its constants.

#include "common.cuh"

constexpr float CONTRAST_FLOOR = 0.002f;
constexpr unsigned PAIRS_AT_ONCE = 14;  // whose loads are in flight together

struct Steer {
    Span<const float> correlations;  // [frame][pair][bank][lag]
    Span<const uint2> pairs;         // [pair]: a PairLags
    Span<const float> lag_places;    // [pair][direction], then zeros for a last PAIRS_AT_ONCE
    Span<const float> powers;        // [frame][bin]
    Span<const float> sounding;      // [frame]: microphones not silent
    Span<const unsigned> banks;      // [bank]: a Bank
    Span<const float> weights;
    unsigned frame_len;
    Span<float> shapes;              // [frame][bank][direction]
    Span<float4> summaries;          // [frame][bank]: a BankSummary
};

// For each direction, the pairs' mean correlation at the lag that it implies, as
// (map - mean) / contrast; and the bank's power over all microphones.
//
// A block owns one bank (x) of one frame (y); its threads stride over the directions.
KERNEL(512) steer(Alarm alarm, Steer job) {
    __shared__ unsigned first_lags[MAX_PAIRS + PAIRS_AT_ONCE];
    __shared__ float map[DIRECTIONS];
    __shared__ BankSummary summary;
    Guard guard(alarm);
    const unsigned bank = blockIdx.x, frame = blockIdx.y, lane = threadIdx.x;
    const float heard = guard.read(job.sounding, frame);

    const Bank span = read_bank(guard, job.banks, bank);
    const unsigned count = min(job.pairs.len, MAX_PAIRS);
    for (unsigned pair = threadIdx.x; pair < count + PAIRS_AT_ONCE; pair += blockDim.x) {
        first_lags[pair] = frame * job.frame_len + read_pair(guard, job.pairs, min(pair, count - 1)).first_of(bank);
    }
    __syncthreads();

    for (unsigned direction = threadIdx.x; direction < DIRECTIONS; direction += blockDim.x) {
        float sum = 0.0f;
        for (unsigned first = 0; first < count; first += PAIRS_AT_ONCE) {
            float places[PAIRS_AT_ONCE];
            guard.read(job.lag_places, first * DIRECTIONS + direction, DIRECTIONS, places);
#pragma unroll
            for (unsigned i = 0; i < PAIRS_AT_ONCE; ++i) {
                const unsigned whole = places[i];
                float around[2];
                guard.read(job.correlations, first_lags[first + i] + whole, around);
                const float between = around[0] + (places[i] - whole) * (around[1] - around[0]);
                sum += (first + i < count) * between;
            }
        }
        map[direction] = __fdividef(2.0f * sum, heard * (heard - 1.0f));
    }
    __syncthreads();

    if (threadIdx.x < WARP) {
        float peak = map[0], excess = 0.0f, power = 0.0f;
#pragma unroll 2
        for (unsigned first = 0; first < span.bins; first += WARP) {
            const unsigned bin = min(first + lane, span.bins - 1);
            const float weight = guard.read(job.weights, span.offset + bin) * (bin == first + lane);
            power += weight * guard.read(job.powers, frame * BINS + span.first_bin + bin);
        }
        for (unsigned direction = lane; direction < DIRECTIONS; direction += WARP) {
            peak = fmaxf(peak, map[direction]);
            excess += map[direction] - map[0];
        }
        peak = warp_max(peak);
        power = warp_sum(power);
        const float mean = map[0] + warp_sum(excess) / DIRECTIONS;
        if (lane == 0) {
            summary = {peak, mean, peak - mean + CONTRAST_FLOOR, power};
            guard.write(job.summaries, frame * BANKS + bank, make_float4(peak, mean, summary.contrast, power));
        }
    }
    __syncthreads();

    for (unsigned direction = threadIdx.x; direction < DIRECTIONS; direction += blockDim.x) {
        guard.write(job.shapes, (frame * BANKS + bank) * DIRECTIONS + direction,
                    __fdividef(map[direction] - summary.mean, summary.contrast));
    }
}

constexpr float SILENT_POWER = 1e-30f;
constexpr unsigned RUNNING_MEANS = 5;

// `mean` holds a sum and its weight. It passes over digital silence.
__device__ inline float next_mean(float2& mean, float value, float audible, float forgetting) {
    mean = make_float2(forgetting * mean.x + audible * value, forgetting * mean.y + audible);
    return __fdividef(mean.x, fmaxf(mean.y, 1e-6f));
}

struct Cues {
    Span<const float4> summaries;  // [frame][bank]: a BankSummary
    Span<const float> sounding;    // [frame]
    Span<const float> fixed_cues;  // [bank][3]
    unsigned frames;
    Span<float2> history;          // [running mean][bank], kept between calls
    Span<float> out;               // [frame][bank][cue]
};

// What the gate is told about each bank. One warp: a lane owns a bank, and walks through the frames.
KERNEL(32) cues(Alarm alarm, Cues job) {
    static_assert(BANKS == WARP, "a lane owns a bank");
    Guard guard(alarm);
    const unsigned bank = threadIdx.x;
    const float level_forgetting[3] = {0.5f, 0.85f, 0.985f}, steady_forgetting = 0.9f;
    float2 means[RUNNING_MEANS];
    float fixed[3];
    for (unsigned i = 0; i < RUNNING_MEANS; ++i) means[i] = guard.read(job.history, i * BANKS + bank);
    for (unsigned i = 0; i < 3; ++i) fixed[i] = guard.read(job.fixed_cues, bank * 3 + i);

    const auto next = [&](unsigned frame, BankSummary map, float heard) {
        const float audible = map.power > SILENT_POWER;
        const float level = logf(fmaxf(map.power, SILENT_POWER));
        const float overall = logf(fmaxf(warp_sum(map.power) / BANKS, SILENT_POWER));
        float onsets[3];
        for (unsigned span = 0; span < 3; ++span) {
            const float rise = level - next_mean(means[span], level, audible, level_forgetting[span]);
            onsets[span] = fminf(fmaxf(rise / 2.0f, -4.0f), 4.0f);
        }
        const float values[CUES] = {
            audible * onsets[0],
            audible * onsets[1],
            audible * onsets[2],
            audible * 2.0f * next_mean(means[3], fabsf(onsets[1]), audible, steady_forgetting),
            audible * fmaxf((level - overall) / 4.0f, -4.0f),
            audible * 2.0f * map.peak,
            audible * 2.0f * next_mean(means[4], map.peak, audible, steady_forgetting),
            audible * 2.0f * map.mean,
            audible * (logf(map.contrast) / 2.0f + 1.0f),
            audible,
            fixed[0],
            fixed[1],
            __fdividef(2.0f, heard),
            fixed[2],
        };
#pragma unroll
        for (unsigned cue = 0; cue < CUES; ++cue) {
            guard.write(job.out, (frame * BANKS + bank) * CUES + cue, values[cue]);
        }
    };
    for (unsigned first = 0; first < job.frames; first += FRAMES_PER_HOP) {
        float4 maps[FRAMES_PER_HOP];
        float heard[FRAMES_PER_HOP];
        guard.read(job.summaries, first * BANKS + bank, BANKS, maps);
        guard.read(job.sounding, first, heard);
#pragma unroll
        for (unsigned i = 0; i < FRAMES_PER_HOP; ++i) next(first + i, summary_of(maps[i]), heard[i]);
    }
    for (unsigned i = 0; i < RUNNING_MEANS; ++i) guard.write(job.history, i * BANKS + bank, means[i]);
}

struct Vote {
    Span<const float> shapes;       // [frame][bank][direction]
    Span<const float4> summaries;   // [frame][bank]: a BankSummary
    Span<const float> gates;        // [frame][bank]: HEADS weights, HEADS sharpnesses
    Span<const float> srp_weights;  // [bank]
    Span<const unsigned> rolls;     // [hop], on the host: by how many azimuths its votes move on
    Span<float> votes;              // [hop][direction][head][group]
    Span<float> srp;                // [hop][direction]
};

// Each bank of each frame votes for directions, as strongly and as sharply as the gate says.
// Head 0 votes with the map's shape, and the others with exp(sharpness * (shape - 1)).
//
// A block owns a run of directions (x) of one hop (y); a thread owns one group of banks for one direction.
KERNEL(128) vote(Alarm alarm, Vote job) {
    constexpr unsigned VOTERS = FRAMES_PER_HOP * BANKS, PER_GROUP = BANKS / GROUPS;
    __shared__ float weight[HEADS][VOTERS], sharpness[HEADS][VOTERS], to_srp[VOTERS];
    Guard guard(alarm);
    const unsigned hop = blockIdx.y, thread = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned group = thread % GROUPS, direction = thread / GROUPS;
    const unsigned rolled = (direction + guard.read(job.rolls, hop) * RINGS) % DIRECTIONS;
    float own[FRAMES_PER_HOP][PER_GROUP];
#pragma unroll
    for (unsigned frame = 0; frame < FRAMES_PER_HOP; ++frame) {
        const unsigned voter = hop * VOTERS + frame * BANKS + group * PER_GROUP;
        guard.read(job.shapes, voter * DIRECTIONS + min(direction, DIRECTIONS - 1), DIRECTIONS, own[frame]);
    }

    constexpr float SHARE = 1.0f / FRAMES_PER_HOP;
    for (unsigned voter = threadIdx.x; voter < VOTERS; voter += blockDim.x) {
        float gate[2 * HEADS];
        guard.read(job.gates, 2 * HEADS * (hop * VOTERS + voter), gate);
        const float contrast = summary_of(guard.read(job.summaries, hop * VOTERS + voter)).contrast;
        to_srp[voter] = contrast * guard.read(job.srp_weights, voter % BANKS) * SHARE;
#pragma unroll
        for (unsigned head = 0; head < HEADS; ++head) {
            weight[head][voter] = sigmoid(gate[head]) * SHARE;
            const float bounded = 6.0f * sigmoid(gate[HEADS + head] * (2.0f / 3.0f)) - 3.0f;  // 3·tanh(x/3)
            sharpness[head][voter] = expf(bounded + 1.2f * (head - 1.0f));
        }
    }
    __syncthreads();

    float sums[HEADS] = {}, power = 0.0f;
#pragma unroll
    for (unsigned i = 0; i < FRAMES_PER_HOP * PER_GROUP; ++i) {
        const unsigned voter = i / PER_GROUP * BANKS + group * PER_GROUP + i % PER_GROUP;
        const float shape = own[i / PER_GROUP][i % PER_GROUP];
        power += to_srp[voter] * shape;
        sums[0] += weight[0][voter] * shape;
#pragma unroll
        for (unsigned head = 1; head < HEADS; ++head) {
            sums[head] += weight[head][voter] * __expf(sharpness[head][voter] * (shape - 1.0f));
        }
    }
#pragma unroll
    for (unsigned head = 0; head < HEADS && direction < DIRECTIONS; ++head) {
        guard.write(job.votes, ((hop * DIRECTIONS + rolled) * HEADS + head) * GROUPS + group, sums[head]);
    }
    for (unsigned apart = GROUPS / 2; apart > 0; apart /= 2) power += __shfl_xor_sync(ALL_LANES, power, apart);
    if (direction < DIRECTIONS && group == 0) guard.write(job.srp, hop * DIRECTIONS + direction, power);
}
