// Cross-power spectra, and GCC-PHAT on filter banks (He, Motlicek and Odobez, ICRA 2018).

#include "common.cuh"

// cross[frame][pair][bin] = spectra[frame][i][bin] * conj(spectra[frame][j][bin])
//
// A block owns one pair (x) of one frame (y); its threads stride over the bins.
extern "C" __global__ void cross_power(Alarm alarm,
                                       Span<const float2> spectra,   // [frame][mic][bin]
                                       Span<const uint2> pair_mics,  // [pair]: i, j
                                       unsigned mics,
                                       Span<float2> cross) {
    Guard guard(alarm);
    const unsigned pair = blockIdx.x, frame = blockIdx.y;
    const uint2 mic = guard.read(pair_mics, pair);
    for (unsigned bin = threadIdx.x; bin < BINS; bin += blockDim.x) {
        const float2 a = guard.read(spectra, (frame * mics + mic.x) * BINS + bin);
        const float2 b = guard.read(spectra, (frame * mics + mic.y) * BINS + bin);
        guard.write(cross, (frame * gridDim.x + pair) * BINS + bin,
                    make_float2(a.x * b.x + a.y * b.y, a.y * b.x - a.x * b.y));
    }
}

// weight * C / (|C| + eps). Scaling by the larger part first keeps the squares within range.
__device__ inline float2 whiten(float2 c, float eps, float weight) {
    const float larger = fmaxf(fabsf(c.x), fabsf(c.y));
    const float shrink = __fdividef(0.25f, 0.25f * larger);  // a fast division needs a divisor under 2^126
    const float re = c.x * shrink, im = c.y * shrink, square = re * re + im * im;
    const float gain = __fdividef(weight, square * rsqrtf(square) + eps * shrink);
    const bool usable = larger >= 1.17549435e-38f && larger <= 3.40282347e38f;
    return usable ? make_float2(re * gain, im * gain) : make_float2(0.0f, 0.0f);
}

struct FilterBank {
    Span<const float2> cross;    // [row][bin], where a row is one pair of one frame
    Span<const unsigned> banks;  // [bank]: a Bank
    Span<const float> weights;   // each bank's, without the zeros on either side
    Span<const uint2> pairs;     // [pair]: a PairLags
    Span<const float4> phasors;  // [lag tile][bin][lane]: cos, sin of lag `lane`, then of `lane + 32`
    Span<float> out;             // [frame][pair][bank][lag]
    unsigned rows, bins, frame_len;
    float eps;
};

// out[τ] = Σ_k H[k] · Re(P[k] · exp(-2πi·k·τ/N)) = even[|τ|] ± odd[|τ|], with
// even = Σ H · Re P · cos and odd = Σ H · Im P · sin.
//
// A block owns ROWS rows (x) of one bank (y) for a tile of 64 lags from 0 up (z), and visits only
// that bank's bins. Its warps share out the bins, and a lane owns two lags of all the rows.
// Shared memory: float4 [warp][lane][ROWS].
template <unsigned ROWS>
__device__ void filter_bank(Guard& guard, const FilterBank& job) {
    const unsigned lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, warps = blockDim.x / WARP;
    const unsigned first_row = blockIdx.x * ROWS, rows = min(ROWS, job.rows - first_row);
    const unsigned first_lag = blockIdx.z * 2 * WARP;

    // Lane r looks up row r. Pairs that lie close together have no use for the later tiles.
    const unsigned own_row = first_row + min(lane, rows - 1), own_frame = own_row / job.pairs.len;
    const PairLags own_pair = read_pair(guard, job.pairs, own_row - own_frame * job.pairs.len);
    const Bank bank = read_bank(guard, job.banks, blockIdx.y);
    if (first_lag > 0 && __all_sync(ALL_LANES, own_pair.reach < first_lag)) return;

    float4* const own_shared = shared + warp * WARP * ROWS;
    float2* const staged = reinterpret_cast<float2*>(own_shared);  // [bin][row]
    float4 sums[ROWS] = {};                                        // even, odd, even, odd
    const unsigned share = (bank.bins + warps - 1) / warps, end = min(bank.bins, (warp + 1) * share);
    for (unsigned start = warp * share; start < end; start += WARP) {
        const unsigned count = min(WARP, end - start), first_bin = bank.first_bin + start;
        if (lane < count) {
            const float weight = guard.read(job.weights, bank.offset + start + lane);
#pragma unroll
            for (unsigned row = 0; row < ROWS; ++row) {
                const unsigned index = (first_row + min(row, rows - 1)) * job.bins + first_bin + lane;
                staged[lane * ROWS + row] = whiten(guard.read(job.cross, index), job.eps, weight);
            }
        }
        __syncwarp();
        const unsigned first_phasor = (blockIdx.z * job.bins + first_bin) * WARP + lane;
#pragma unroll(ROWS > 2 ? 4 : 8)
        for (unsigned bin = 0; bin < count; ++bin) {
            const float4 phasor = guard.read(job.phasors, first_phasor + bin * WARP);
#pragma unroll
            for (unsigned row = 0; row < ROWS; ++row) {
                const float2 p = staged[bin * ROWS + row];
                sums[row].x += p.x * phasor.x;
                sums[row].y += p.y * phasor.y;
                sums[row].z += p.x * phasor.z;
                sums[row].w += p.y * phasor.w;
            }
        }
        __syncwarp();
    }

    if (warps > 1) {
#pragma unroll
        for (unsigned row = 0; row < ROWS; ++row) own_shared[row * WARP + lane] = sums[row];
        __syncthreads();
    }
    const unsigned own_centre = own_frame * job.frame_len + own_pair.first_of(blockIdx.y) + own_pair.reach;
#pragma unroll
    for (unsigned row = 0; row < ROWS; ++row) {
        if (row >= rows || (row & (warps - 1)) != warp) continue;  // `warps` is a power of two
        float4 sum = sums[row];
        if (warps > 1) {
            sum = shared[row * WARP + lane];
            for (unsigned other = 1; other < warps; ++other) {
                const float4 part = shared[(other * ROWS + row) * WARP + lane];
                sum = make_float4(sum.x + part.x, sum.y + part.y, sum.z + part.z, sum.w + part.w);
            }
        }
        const unsigned centre = __shfl_sync(ALL_LANES, own_centre, row);
        const unsigned reach = __shfl_sync(ALL_LANES, own_pair.reach, row);
        const auto store = [&](unsigned lag, float even, float odd) {
            if (lag <= reach) guard.write(job.out, centre + lag, even + odd);
            if (lag <= reach && lag > 0) guard.write(job.out, centre - lag, even - odd);
        };
        store(first_lag + lane, sum.x, sum.y);
        store(first_lag + lane + WARP, sum.z, sum.w);
    }
}

// A few rows finish soonest spread over many blocks; many rows are cheapest when they share phasors.
extern "C" __global__ void filter_bank_1(Alarm alarm, FilterBank job) {
    Guard guard(alarm);
    filter_bank<1>(guard, job);
}

extern "C" __global__ void filter_bank_4(Alarm alarm, FilterBank job) {
    Guard guard(alarm);
    filter_bank<4>(guard, job);
}

extern "C" __global__ void filter_bank_8(Alarm alarm, FilterBank job) {
    Guard guard(alarm);
    filter_bank<8>(guard, job);
}
