// The gate, and the cues that it is told about each bank. src/engine/cpu/cues.rs has the reasons for the constants.

#include "layers.cuh"

constexpr float SILENT_POWER = 1e-30f;
constexpr unsigned RUNNING_MEANS = 5;

// What a bank has heard. Each mean holds a sum and its weight, and passes over digital silence.
struct History {
    float2 means[RUNNING_MEANS];
    float audible, level, onsets[3], fluctuation, steady_peak;

    __device__ float next_mean(unsigned index, float value, float forgetting) {
        float2& mean = means[index];
        mean = make_float2(fmaf(forgetting, mean.x, audible * value), fmaf(forgetting, mean.y, audible));
        return __fdividef(mean.x, fmaxf(mean.y, 1e-6f));
    }

    __device__ void hear(BankSummary frame) {
        const float level_forgetting[3] = {0.5f, 0.85f, 0.985f}, steady_forgetting = 0.9f;
        audible = frame.power > SILENT_POWER;
        level = logf(fmaxf(frame.power, SILENT_POWER));
#pragma unroll
        for (unsigned span = 0; span < 3; ++span) {
            onsets[span] = fminf(fmaxf((level - next_mean(span, level, level_forgetting[span])) / 2.0f, -4.0f), 4.0f);
        }
        fluctuation = next_mean(3, fabsf(onsets[1]), steady_forgetting);
        steady_peak = next_mean(4, frame.peak, steady_forgetting);
    }
};

struct Gate {
    Span<const float4> summaries;  // [frame][bank]: a BankSummary
    Span<const float> notes;       // [hop][NOTES_LEN]
    Span<const float> fixed_cues;  // [bank][3]
    Span<const float2> before;     // [running mean][bank], as the last batch left them
    Span<float2> after;
    Chain chain;                   // its input becomes the cues
};

// A lane owns a bank, and walks through the batch's frames up to the block's own.
__device__ inline void write_cues(Guard& guard, const Gate& job) {
    static_assert(BANKS == WARP, "a lane owns a bank");
    const unsigned bank = threadIdx.x, frame = blockIdx.y;
    const float sounding = guard.read(job.notes, frame / FRAMES_PER_HOP * NOTES_LEN + SOUNDING_AT + frame % FRAMES_PER_HOP);
    History past;
    float fixed[3];
    guard.read<BANKS>(job.before, bank, past.means);
    guard.read(job.fixed_cues, 3 * bank, fixed);

    BankSummary now;
    for (unsigned first = 0; first <= frame; first += FRAMES_PER_HOP) {
        float4 hop[FRAMES_PER_HOP];
        guard.read<BANKS>(job.summaries, first * BANKS + bank, hop);
#pragma unroll
        for (unsigned i = 0; i < FRAMES_PER_HOP; ++i) {
            if (first + i <= frame) past.hear(now = summary_of(hop[i]));
        }
    }
    if (frame == gridDim.y - 1) {
#pragma unroll
        for (unsigned i = 0; i < RUNNING_MEANS; ++i) guard.write(job.after, i * BANKS + bank, past.means[i]);
    }

    const float overall = logf(fmaxf(warp_sum(now.power) / BANKS, SILENT_POWER)), audible = past.audible;
    const auto write = [&](unsigned quad, float4 heard, float4 known) {
        const unsigned at = (frame * BANKS + bank) * job.chain.input_width / 4 + quad;
        guard.write(job.chain.input.as<float4>(), at, add_scaled(known, heard, audible));
    };
    write(0, {past.onsets[0], past.onsets[1], past.onsets[2], 2.0f * past.fluctuation}, {});
    write(1, {fmaxf((past.level - overall) / 4.0f, -4.0f), 2.0f * now.peak, 2.0f * past.steady_peak, 2.0f * now.mean}, {});
    write(2, {logf(now.contrast) / 2.0f + 1.0f, 1.0f, 0.0f, 0.0f}, {0.0f, 0.0f, fixed[0], fixed[1]});
    write(3, {}, {__fdividef(2.0f, sounding), fixed[2], 0.0f, 0.0f});
}

// A block owns all banks of one frame (y).
LOCATOR_KERNEL gate(Alarm alarm, Gate job) {
    Guard guard(alarm);
    if (threadIdx.x < WARP) write_cues(guard, job);
    run_chain(guard, job.chain);
}
