// From the pairs' correlations to the network's input: steered maps, cues and votes.
// src/cpu has a twin of each kernel, with the reasons for its constants.

#include "common.cuh"

constexpr float CONTRAST_FLOOR = 0.002f;

// For each direction, the pairs' mean correlation at the lag that it implies, as
// (map - mean) / contrast; and the bank's power over all microphones.
//
// A block owns one bank (x) of one frame (y); its threads stride over the directions.
extern "C" __global__ void steer(Alarm alarm,
                                 Span<const float> correlations,  // [frame][pair][bank][lag]
                                 Span<const uint2> pairs,         // [pair]: a PairLags
                                 Span<const float> lag_places,    // [pair][direction]
                                 Span<const float2> spectra,      // [frame][mic][bin]
                                 Span<const float> sounding,      // [frame]: microphones not silent
                                 Span<const unsigned> banks,      // [bank]: a Bank
                                 Span<const float> weights,
                                 unsigned mics,
                                 unsigned frame_len,
                                 Span<float> shapes,              // [frame][bank][direction]
                                 Span<float4> summaries) {        // [frame][bank]: a BankSummary
    __shared__ float map[DIRECTIONS];
    __shared__ BankSummary summary;
    Guard guard(alarm);
    const unsigned bank = blockIdx.x, frame = blockIdx.y, lane = threadIdx.x;
    const float heard = guard.read(sounding, frame);

    float power = 0.0f;
    if (threadIdx.x < WARP) {
        const Bank span = read_bank(guard, banks, bank);
        for (unsigned bin = lane; bin < span.bins; bin += WARP) {
            float sum = 0.0f;
#pragma unroll 4
            for (unsigned mic = 0; mic < mics; ++mic) {
                const float2 x = guard.read(spectra, (frame * mics + mic) * BINS + span.first_bin + bin);
                sum += x.x * x.x + x.y * x.y;
            }
            power += guard.read(weights, span.offset + bin) * sum;
        }
    }

    for (unsigned direction = threadIdx.x; direction < DIRECTIONS; direction += blockDim.x) {
        float sum = 0.0f;
#pragma unroll 7
        for (unsigned pair = 0; pair < pairs.len; ++pair) {
            const float place = guard.read(lag_places, pair * DIRECTIONS + direction);
            const unsigned whole = place;
            const unsigned below = frame * frame_len + read_pair(guard, pairs, pair).first_of(bank) + whole;
            const float low = guard.read(correlations, below), high = guard.read(correlations, below + 1);
            sum += low + (place - whole) * (high - low);
        }
        map[direction] = sum * 2.0f / (heard * (heard - 1.0f));
    }
    __syncthreads();

    if (threadIdx.x < WARP) {
        float peak = map[0], excess = 0.0f;
        for (unsigned direction = lane; direction < DIRECTIONS; direction += WARP) {
            peak = fmaxf(peak, map[direction]);
            excess += map[direction] - map[0];
        }
        peak = warp_max(peak);
        power = warp_sum(power);
        const float mean = map[0] + warp_sum(excess) / DIRECTIONS;
        if (lane == 0) {
            summary = {peak, mean, peak - mean + CONTRAST_FLOOR, power};
            guard.write(summaries, frame * BANKS + bank, make_float4(peak, mean, summary.contrast, power));
        }
    }
    __syncthreads();

    for (unsigned direction = threadIdx.x; direction < DIRECTIONS; direction += blockDim.x) {
        guard.write(shapes, (frame * BANKS + bank) * DIRECTIONS + direction,
                    (map[direction] - summary.mean) / summary.contrast);
    }
}

constexpr float SILENT_POWER = 1e-30f;
constexpr unsigned RUNNING_MEANS = 5;

// `mean` holds a sum and its weight. It passes over digital silence.
__device__ inline float next_mean(float2& mean, float value, float audible, float keep) {
    mean = make_float2(keep * mean.x + audible * value, keep * mean.y + audible);
    return mean.x / fmaxf(mean.y, 1e-6f);
}

// What the gate is told about each bank. One warp: a lane owns a bank, and walks through the frames.
extern "C" __global__ void cues(Alarm alarm,
                                Span<const float4> summaries,  // [frame][bank]: a BankSummary
                                Span<const float> sounding,    // [frame]
                                Span<const float> fixed_cues,  // [bank][3]
                                unsigned frames,
                                Span<float2> history,          // [running mean][bank], kept between calls
                                Span<float> out) {             // [frame][bank][cue]
    static_assert(BANKS == WARP, "a lane owns a bank");
    Guard guard(alarm);
    const unsigned bank = threadIdx.x;
    const float level_keeps[3] = {0.5f, 0.85f, 0.985f}, steady_keep = 0.9f;
    float2 means[RUNNING_MEANS];
    float fixed[3];
    for (unsigned i = 0; i < RUNNING_MEANS; ++i) means[i] = guard.read(history, i * BANKS + bank);
    for (unsigned i = 0; i < 3; ++i) fixed[i] = guard.read(fixed_cues, bank * 3 + i);

    for (unsigned frame = 0; frame < frames; ++frame) {
        const BankSummary map = read_summary(guard, summaries, frame * BANKS + bank);
        const float audible = map.power > SILENT_POWER;
        const float level = logf(fmaxf(map.power, SILENT_POWER));
        const float overall = logf(fmaxf(warp_sum(map.power) / BANKS, SILENT_POWER));
        float onsets[3];
        for (unsigned span = 0; span < 3; ++span) {
            const float rise = level - next_mean(means[span], level, audible, level_keeps[span]);
            onsets[span] = fminf(fmaxf(rise / 2.0f, -4.0f), 4.0f);
        }
        const float cues[CUES] = {
            audible * onsets[0],
            audible * onsets[1],
            audible * onsets[2],
            audible * 2.0f * next_mean(means[3], fabsf(onsets[1]), audible, steady_keep),
            audible * fmaxf((level - overall) / 4.0f, -4.0f),
            audible * 2.0f * map.peak,
            audible * 2.0f * next_mean(means[4], map.peak, audible, steady_keep),
            audible * 2.0f * map.mean,
            audible * (logf(map.contrast) / 2.0f + 1.0f),
            audible,
            fixed[0],
            fixed[1],
            2.0f / guard.read(sounding, frame),
            fixed[2],
        };
#pragma unroll
        for (unsigned cue = 0; cue < CUES; ++cue) guard.write(out, (frame * BANKS + bank) * CUES + cue, cues[cue]);
    }
    for (unsigned i = 0; i < RUNNING_MEANS; ++i) guard.write(history, i * BANKS + bank, means[i]);
}

// Each bank of each frame votes for directions, as strongly and as sharply as the gate says.
// Head 0 votes with the map's shape, and the others with exp(sharpness * (shape - 1)).
//
// A block owns a run of directions (x) of one hop (y); a thread owns one group of banks for one direction.
extern "C" __global__ void vote(Alarm alarm,
                                Span<const float> shapes,       // [frame][bank][direction]
                                Span<const float4> summaries,   // [frame][bank]: a BankSummary
                                Span<const float> gates,        // [frame][bank]: HEADS weights, HEADS sharpnesses
                                Span<const float> srp_weights,  // [bank]
                                Span<float> votes,              // [hop][direction][head][group]
                                Span<float> srp) {              // [hop][direction]
    constexpr unsigned VOTERS = FRAMES_PER_HOP * BANKS, PER_GROUP = BANKS / GROUPS;
    __shared__ float weight[HEADS][VOTERS], sharpness[HEADS][VOTERS], to_srp[VOTERS];
    Guard guard(alarm);
    const unsigned hop = blockIdx.y;

    for (unsigned voter = threadIdx.x; voter < VOTERS; voter += blockDim.x) {
        const unsigned index = hop * VOTERS + voter;
#pragma unroll
        for (unsigned head = 0; head < HEADS; ++head) {
            weight[head][voter] = sigmoid(guard.read(gates, 2 * HEADS * index + head)) / FRAMES_PER_HOP;
            const float bounded = 3.0f * tanhf(guard.read(gates, 2 * HEADS * index + HEADS + head) / 3.0f);
            sharpness[head][voter] = expf(bounded + 1.2f * (head - 1.0f));
        }
        const float contrast = read_summary(guard, summaries, index).contrast;
        to_srp[voter] = contrast * guard.read(srp_weights, voter % BANKS) / FRAMES_PER_HOP;
    }
    __syncthreads();

    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned group = thread % GROUPS, direction = thread / GROUPS;
    float sums[HEADS] = {}, power = 0.0f;
    if (direction < DIRECTIONS) {
#pragma unroll
        for (unsigned i = 0; i < FRAMES_PER_HOP * PER_GROUP; ++i) {
            const unsigned voter = i / PER_GROUP * BANKS + group * PER_GROUP + i % PER_GROUP;
            const float shape = guard.read(shapes, (hop * VOTERS + voter) * DIRECTIONS + direction);
            power += to_srp[voter] * shape;
            sums[0] += weight[0][voter] * shape;
#pragma unroll
            for (unsigned head = 1; head < HEADS; ++head) {
                sums[head] += weight[head][voter] * __expf(sharpness[head][voter] * (shape - 1.0f));
            }
        }
#pragma unroll
        for (unsigned head = 0; head < HEADS; ++head) {
            guard.write(votes, ((hop * DIRECTIONS + direction) * HEADS + head) * GROUPS + group, sums[head]);
        }
    }
    for (unsigned apart = GROUPS / 2; apart > 0; apart /= 2) power += __shfl_xor_sync(ALL_LANES, power, apart);
    if (direction < DIRECTIONS && group == 0) guard.write(srp, hop * DIRECTIONS + direction, power);
}
