// The one kernel of a hop that reads the host's memory. That is slow, so it reads each value once.

#include "common.cuh"

struct Whiten {
    Span<const unsigned> spectra;  // [frame][mic][bin], on the host, as src/engine/cuda/packing.rs leaves them
    Span<const float> powers;      // [frame][bin], on the host
    Span<const float> host_notes;  // [hop][NOTES_LEN]
    Span<float2> levels;           // [bin]: a running sum of the power's logarithm and its weight, kept between calls
    unsigned mics;
    float forgetting;              // of the levels; if it is negative, no bin is emphasised
    Span<float2> phases;           // [hop][mic][bin][frame]
    Span<float2> bins;             // [frame][bin]: power and emphasis
    Span<float> notes;             // becomes a copy of the host's
};

// As src/engine/emphasis.rs does. A thread owns a bin, and walks through the batch's frames.
__device__ inline void emphasise(Guard& guard, const Whiten& job, unsigned bin) {
    constexpr float REACH = 5.0f;
    constexpr unsigned AT_ONCE = 4 * FRAMES_PER_HOP;  // frames whose loads are in flight together
    const unsigned frames = gridDim.y * FRAMES_PER_HOP;
    float2 past = guard.read(job.levels, bin);
    for (unsigned first = 0; first < frames; first += AT_ONCE) {
        float powers[AT_ONCE];
#pragma unroll
        for (unsigned i = 0; i < AT_ONCE; ++i) {
            if (i % FRAMES_PER_HOP == 0 && first + i >= frames) break;
            powers[i] = guard.read(job.powers, (first + i) * USED_BINS + bin);
        }
#pragma unroll
        for (unsigned i = 0; i < AT_ONCE; ++i) {
            if (i % FRAMES_PER_HOP == 0 && first + i >= frames) break;
            const float audible = powers[i] > SILENT_POWER;
            const float level = __logf(fminf(fmaxf(powers[i], SILENT_POWER), LARGEST));
            const float rise = __fdividef(fmaf(level, past.y, -past.x), fmaxf(past.y, 1e-6f));
            const float emphasis = job.forgetting < 0.0f ? 1.0f : audible * __expf(fminf(fmaxf(rise, -REACH), REACH));
            guard.write(job.bins, (first + i) * USED_BINS + bin, make_float2(powers[i], emphasis));
            const float kept = fmaxf(job.forgetting, 0.0f);
            past = make_float2(fmaf(kept, past.x, audible * level), fmaf(kept, past.y, audible));
        }
    }
    guard.write(job.levels, bin, past);
}

// The phase of a product is the sum of the phases, so each microphone is whitened before any pair is formed.
__device__ inline void unpack_phases(Guard& guard, const Whiten& job, unsigned mic, unsigned bin) {
    const unsigned hop = blockIdx.y, first = ((hop * job.mics + mic) * USED_BINS + bin) * FRAMES_PER_HOP;
    unsigned frames[FRAMES_PER_HOP];
    const unsigned per_frame = job.mics * USED_BINS;
    guard.read(job.spectra, hop * FRAMES_PER_HOP * per_frame + mic * USED_BINS + bin, per_frame, FRAMES_PER_HOP, frames);
#pragma unroll
    for (unsigned frame = 0; frame < FRAMES_PER_HOP; ++frame) {
        const float re = static_cast<short>(frames[frame]), im = static_cast<short>(frames[frame] >> 16);
        const float gain = rsqrtf(fmaxf(re * re + im * im, 1.0f));
        guard.write(job.phases, first + frame, make_float2(gain * re, gain * im));
    }
}

// The threads of a hop (y) form rows, with one for each bin. The first row sets the emphasis, the microphones'
// follow, and the few threads after them copy the notes.
LOCATOR_KERNEL whiten_spectra(Alarm alarm, Whiten job) {
    Guard guard(alarm);
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x, row = thread / USED_BINS, bin = thread % USED_BINS;
    if (row == 0) {
        if (blockIdx.y == 0) emphasise(guard, job, bin);
    } else if (row <= job.mics) {
        unpack_phases(guard, job, row - 1, bin);
    } else if (bin < NOTES_LEN) {
        guard.write(job.notes, blockIdx.y * NOTES_LEN + bin, guard.read(job.host_notes, blockIdx.y * NOTES_LEN + bin));
    }
}
