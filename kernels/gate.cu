// The gate, and the cues that it is told about each bank. src/engine/cpu/cues.rs has the reasons for the constants.

#include "layers.cuh"

constexpr unsigned RUNNING_MEANS = 5;
constexpr unsigned CUE_QUADS = 4;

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
        level = __logf(fmaxf(frame.power, SILENT_POWER));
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
    unsigned shared_len;           // in float4
    Chain chain;
};

// A lane owns a bank, and walks through the batch's frames up to the block's own.
__device__ inline void find_cues(Guard& guard, const Gate& job, float4 (&cues)[CUE_QUADS]) {
    static_assert(BANKS == WARP, "a lane owns a bank");
    const unsigned bank = threadIdx.x, frame = blockIdx.y;
    const float sounding = guard.read(job.notes, frame / FRAMES_PER_HOP * NOTES_LEN + frame % FRAMES_PER_HOP);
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

    const float overall = __logf(fmaxf(warp_sum(now.power) / BANKS, SILENT_POWER)), audible = past.audible;
    const auto set = [&](unsigned quad, float4 heard, float4 known) { cues[quad] = add_scaled(known, heard, audible); };
    set(0, {past.onsets[0], past.onsets[1], past.onsets[2], 2.0f * past.fluctuation}, {});
    set(1, {fmaxf((past.level - overall) / 4.0f, -4.0f), 2.0f * now.peak, 2.0f * past.steady_peak, 2.0f * now.mean}, {});
    set(2, {__logf(now.contrast) / 2.0f + 1.0f, 1.0f, 0.0f, 0.0f}, {0.0f, 0.0f, fixed[0], fixed[1]});
    set(3, {}, {__fdividef(2.0f, sounding), fixed[2], 0.0f, 0.0f});
}

// A block owns all banks of one frame (y). While its first warp finds the cues, the others clear the padding.
LOCATOR_KERNEL gate(Alarm alarm, Gate job) {
    Guard guard(alarm);
    float4 cues[CUE_QUADS];
    if (threadIdx.x < WARP) {
        find_cues(guard, job, cues);
    } else {
        for (unsigned i = threadIdx.x - WARP; i < job.shared_len; i += THREADS - WARP) shared[i] = float4{};
    }
    Convolver<BANKS / TILE> convolver(guard, job.chain);
    __syncthreads();
    if (threadIdx.x < WARP) {
#pragma unroll
        for (unsigned quad = 0; quad < CUE_QUADS; ++quad) {
            shared_at<float4>(job.chain.layers[0].input + threadIdx.x * ROW_BYTES + quad * sizeof(float4)) = cues[quad];
        }
    }
    convolver.run();
}
