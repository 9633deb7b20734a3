// Each bank of each frame votes for directions, as strongly and as sharply as the gate says.

#include "layers.cuh"

struct Vote {
    Span<const float4> shapes;   // [hop][bank][direction]: of each frame, and then the bank's share of SRP
    Span<const float4> gates;    // [frame][bank][GROUP / 4]: HEADS weights, HEADS sharpnesses
    Span<const float> notes;     // [hop][NOTES_LEN]
    Span<float> srp;             // [hop][direction], on the host
    Chain chain;                 // its input is the votes: [ring][head][group]
};

// Head 0 votes with the map's shape, and the others with exp(sharpness * (shape - 1)).
//
// A block owns a tile of azimuths (x) of one hop (y), and runs the trunk's first layers on them. Before that, a
// warp owns one group of banks, and a lane two directions.
LOCATOR_KERNEL vote(Alarm alarm, Vote job) {
    constexpr unsigned PER_GROUP = BANKS / GROUPS, OWN = TILE * RINGS;
    static_assert(GROUPS == WARPS && HEADS * GROUPS == CHUNK && OWN <= 2 * WARP, "as the threads share out the work");
    __shared__ float4 weights[FRAMES_PER_HOP][BANKS], sharpnesses[FRAMES_PER_HOP][BANKS];
    __shared__ float powers[GROUPS][OWN];
    Guard guard(alarm);
    const unsigned hop = blockIdx.y, first = blockIdx.x * OWN, lane = threadIdx.x % WARP, group = threadIdx.x / WARP;
    const unsigned roll = guard.read(job.notes, hop * NOTES_LEN + ROLL_AT);
    float4 shapes[2][PER_GROUP];
#pragma unroll
    for (unsigned i = 0; i < 2; ++i) {
        const unsigned direction = first + min(i * WARP + lane, OWN - 1);
        guard.read(job.shapes, (hop * BANKS + group * PER_GROUP) * DIRECTIONS + direction, DIRECTIONS, PER_GROUP, shapes[i]);
    }

    if (threadIdx.x < FRAMES_PER_HOP * BANKS) {
        float4 gates[2];
        guard.read(job.gates, (hop * FRAMES_PER_HOP * BANKS + threadIdx.x) * (GROUP / 4), gates);
        const auto weight = [](float gate) { return sigmoid(gate) * (1.0f / FRAMES_PER_HOP); };
        // 3·tanh(x/3) bounds its logarithm.
        const auto sharpness = [](float gate, float usual) { return __expf(6.0f * sigmoid(gate * (2.0f / 3.0f)) - 3.0f + usual); };
        weights[group][lane] = {weight(gates[0].x), weight(gates[0].y), weight(gates[0].z), weight(gates[0].w)};
        sharpnesses[group][lane] = {0.0f, sharpness(gates[1].y, 0.0f), sharpness(gates[1].z, 1.2f), sharpness(gates[1].w, 2.4f)};
    }
    __syncthreads();

    Convolver<1> convolver(guard, job.chain);
    float sums[2][HEADS] = {}, power[2] = {};
#pragma unroll
    for (unsigned bank = 0; bank < PER_GROUP; ++bank) {
#pragma unroll
        for (unsigned i = 0; i < 2; ++i) {
            const float frames[FRAMES_PER_HOP] = {shapes[i][bank].x, shapes[i][bank].y, shapes[i][bank].z};
#pragma unroll
            for (unsigned frame = 0; frame < FRAMES_PER_HOP; ++frame) {
                const float4 weight = weights[frame][group * PER_GROUP + bank];
                const float4 sharpness = sharpnesses[frame][group * PER_GROUP + bank];
                const float octaves = (frames[frame] - 1.0f) * 1.44269504f;
                sums[i][0] += weight.x * frames[frame];
                sums[i][1] += weight.y * exp2f(sharpness.y * octaves);
                sums[i][2] += weight.z * exp2f(sharpness.z * octaves);
                sums[i][3] += weight.w * exp2f(sharpness.w * octaves);
            }
            power[i] += shapes[i][bank].w;
        }
    }
#pragma unroll
    for (unsigned i = 0; i < 2; ++i) {
        const unsigned direction = i * WARP + lane;
        if (direction >= OWN) break;
        powers[group][direction] = power[i];
        const unsigned place = direction % RINGS * job.chain.plane_bytes + direction / RINGS * ROW_BYTES;
        float* const votes = &shared_at<float>(job.chain.layers[0].input + place);
#pragma unroll
        for (unsigned head = 0; head < HEADS; ++head) votes[head * GROUPS + group] = sums[i][head];
    }
    __syncthreads();

    if (threadIdx.x < OWN) {
        float srp = 0.0f;
#pragma unroll
        for (unsigned part = 0; part < GROUPS; ++part) srp += powers[part][threadIdx.x];
        guard.write(job.srp, hop * DIRECTIONS + (first + threadIdx.x + DIRECTIONS - roll * RINGS) % DIRECTIONS, srp);
    }
    convolver.run();
}
