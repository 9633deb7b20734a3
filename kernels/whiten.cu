// The one kernel of a hop that reads the host's memory. That is slow, so it reads each value once.

#include "phases.cuh"

struct Whiten {
    Span<const float2> spectra;     // [frame][mic][bin], on the host
    Span<const float4> host_notes;  // [hop][NOTES_LEN / 4]
    Span<float2> phases;            // [hop][mic][bin but the last][frame]
    Span<float4> notes;             // becomes a copy of the host's
};

// The phase of a product is the sum of the phases, so each microphone is whitened before any pair is formed.
//
// A block owns one microphone (x) of one hop (y), and a thread one bin. The block after the last microphone's
// copies the notes.
LOCATOR_KERNEL whiten_spectra(Alarm alarm, Whiten job) {
    static_assert(USED_BINS == THREADS && NOTES_LEN / 4 <= 2 * THREADS, "as the threads share out the work");
    Guard guard(alarm);
    const unsigned mics = gridDim.x - 1, mic = blockIdx.x, hop = blockIdx.y, bin = threadIdx.x;
    if (mic == mics) {
        const unsigned first = hop * (NOTES_LEN / 4) + 2 * threadIdx.x;
        if (2 * threadIdx.x >= NOTES_LEN / 4) return;
        float4 two[2];
        guard.read(job.host_notes, first, two);
        guard.write(job.notes, first, two[0]), guard.write(job.notes, first + 1, two[1]);
        return;
    }
    float2 frames[FRAMES_PER_HOP];
    guard.read(job.spectra, (hop * FRAMES_PER_HOP * mics + mic) * BINS + bin, mics * BINS, FRAMES_PER_HOP, frames);
    const unsigned first = ((hop * mics + mic) * USED_BINS + bin) * FRAMES_PER_HOP;
#pragma unroll
    for (unsigned frame = 0; frame < FRAMES_PER_HOP; ++frame) {
        guard.write(job.phases, first + frame, whiten(frames[frame], 0.0f, 1.0f));
    }
}
