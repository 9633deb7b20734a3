// Cross-power spectra, and GCC-PHAT on filter banks (He, Motlicek and Odobez, ICRA 2018).

#include "common.cuh"

struct CrossPower {
    Span<const float2> spectra;       // [frame][mic][bin]
    Span<const float> host_sounding;  // [frame]
    Span<const uint2> pair_mics;      // [pair]: i, j
    unsigned mics, bins;
    Span<float2> cross;
    Span<float> powers;               // [frame][bin], or empty if neither this nor `sounding` is wanted
    Span<float> sounding;
};

// cross[frame][pair][bin] = spectra[frame][i][bin] * conj(spectra[frame][j][bin]), and each bin's
// power over all microphones. Its input is the host's memory, so it reads each value once, and
// passes `sounding` on.
//
// A block owns 32 bins (x) of one frame (y). A lane owns a bin, and the warps share out the pairs.
KERNEL(256) cross_power(Alarm alarm, CrossPower job) {
    __shared__ float2 own[MAX_MICS][WARP];
    __shared__ uint2 mics_of[MAX_PAIRS];
    Guard guard(alarm);
    const unsigned lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, warps = blockDim.x / WARP;
    const unsigned bin = blockIdx.x * WARP + lane, frame = blockIdx.y;
    const bool passes_on = job.powers.len && bin == job.bins && warp == 0;
    const float heard = passes_on ? guard.read(job.host_sounding, frame) : 0.0f;
    for (unsigned mic = warp; mic < min(job.mics, MAX_MICS) && bin < job.bins; mic += warps) {
        own[mic][lane] = guard.read(job.spectra, (frame * job.mics + mic) * job.bins + bin);
    }
    const unsigned pairs = min(job.pair_mics.len, MAX_PAIRS);
    for (unsigned pair = threadIdx.x; pair < pairs; pair += blockDim.x) mics_of[pair] = guard.read(job.pair_mics, pair);
    __syncthreads();
    if (passes_on) guard.write(job.sounding, frame, heard);
    if (bin >= job.bins) return;

    for (unsigned pair = warp; pair < pairs; pair += warps) {
        const uint2 mic = mics_of[pair];
        const float2 a = own[mic.x % MAX_MICS][lane], b = own[mic.y % MAX_MICS][lane];
        guard.write(job.cross, (frame * pairs + pair) * job.bins + bin,
                    make_float2(a.x * b.x + a.y * b.y, a.y * b.x - a.x * b.y));
    }
    if (job.powers.len && warp == warps - 1) {
        float power = 0.0f;
        for (unsigned mic = 0; mic < min(job.mics, MAX_MICS); ++mic) {
            power += own[mic][lane].x * own[mic][lane].x + own[mic][lane].y * own[mic][lane].y;
        }
        guard.write(job.powers, frame * job.bins + bin, power);
    }
}

// weight * C / (|C| + eps). Scaling by the larger part first keeps the squares within range.
__device__ inline float2 whiten(float2 c, float eps, float weight) {
    const float larger = fmaxf(fabsf(c.x), fabsf(c.y));
    const float tame = larger > 1.0f ? 0.125f : 1.0f;  // or its reciprocal could be subnormal, and so 0
    const float shrink = __fdividef(1.0f, larger * tame);
    const float re = c.x * tame * shrink, im = c.y * tame * shrink, square = re * re + im * im;
    const float gain = __fdividef(weight, square * rsqrtf(square) + eps * tame * shrink);
    const bool usable = larger >= 1.17549435e-38f && larger <= 3.40282347e38f;
    const unsigned mask = usable ? ~0u : 0u;  // a plain choice would become a branch
    const auto masked = [=](float value) { return __uint_as_float(__float_as_uint(value) & mask); };
    return make_float2(masked(re * gain), masked(im * gain));
}

struct FilterBank {
    Span<const float2> cross;    // [row][bin], where a row is one pair of one frame
    Span<const unsigned> banks;  // [bank]: a Bank
    Span<const float> weights;   // each bank's, without the zeros on either side
    Span<const uint2> pairs;     // [pair]: a PairLags
    Span<const uint4> steps;     // [lag]: a Step
    Span<float> out;             // [frame][pair][bank][lag]
    unsigned rows, bins, frame_len;
    float eps;
};

// How a lag's phase grows from one bin to the next: as a phasor, and in turns / 2^64.
struct Step {
    float2 phasor;
    unsigned low, high;

    // The whole turns overflow, so the angle is exact however far up the bin is.
    __device__ float2 phasor_at(unsigned bin) const {
        const float angle = static_cast<int>(bin * high + __umulhi(bin, low)) * (6.28318531f / 4294967296.0f);
        return make_float2(__cosf(angle), __sinf(angle));
    }

    __device__ float2 advance(float2 wave) const {
        return make_float2(wave.x * phasor.x - wave.y * phasor.y, wave.x * phasor.y + wave.y * phasor.x);
    }
};

__device__ inline Step read_step(Guard& guard, Span<const uint4> steps, unsigned lag) {
    const uint4 stored = guard.read(steps, lag);
    return {make_float2(__uint_as_float(stored.x), __uint_as_float(stored.y)), stored.z, stored.w};
}

// out[τ] = Σ_k H[k] · Re(P[k] · exp(-2πi·k·τ/N)) = even[|τ|] ± odd[|τ|], with
// even = Σ H · Re P · cos and odd = Σ H · Im P · sin.
//
// A block owns ROWS rows (x) of one bank (y, the longest first) for a tile of 32 · LAGS lags from 0
// up (z), and visits only that bank's bins. Its warps share out the bins, and take them 32 at a
// time, over which the phasors come by recurrence. A lane owns LAGS lags of all the rows.
// Shared memory: float2 [warp][lane][ROWS][LAGS].
template <unsigned ROWS, unsigned LAGS>
__device__ void filter_bank(Guard& guard, const FilterBank& job) {
    const unsigned lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, warps = blockDim.x / WARP;
    const unsigned first_row = blockIdx.x * ROWS, rows = min(ROWS, job.rows - first_row);
    const unsigned bank_index = gridDim.y - 1 - blockIdx.y, first_lag = blockIdx.z * LAGS * WARP;

    const Bank bank = read_bank(guard, job.banks, bank_index);
    Step steps[LAGS];
#pragma unroll
    for (unsigned i = 0; i < LAGS; ++i) steps[i] = read_step(guard, job.steps, first_lag + i * WARP + lane);
    // Lane r looks up row r.
    const unsigned own_row = first_row + min(lane, rows - 1), own_frame = own_row / job.pairs.len;
    const PairLags own_pair = read_pair(guard, job.pairs, own_row - own_frame * job.pairs.len);
    // Pairs that lie close together have no use for the later tiles.
    if (first_lag >= 2 * WARP && __all_sync(ALL_LANES, own_pair.reach < first_lag)) return;

    float2* const parts = reinterpret_cast<float2*>(shared);  // [warp][row][lag][lane], at the end
    float2* const staged = parts + warp * ROWS * LAGS * WARP;  // [bin][row], until then
    float2 sums[ROWS][LAGS] = {};                              // even, odd
    const unsigned share = (bank.bins + warps - 1) >> (__ffs(warps) - 1);  // `warps` is a power of two
    const unsigned end = min(bank.bins, (warp + 1) * share);
    for (unsigned start = warp * share; start < end; start += WARP) {
        const unsigned count = min(WARP, end - start), own_bin = start + min(lane, count - 1);
        const float weight = guard.read(job.weights, bank.offset + own_bin);
        float2 cross[ROWS], waves[LAGS];
#pragma unroll
        for (unsigned row = 0; row < ROWS; ++row) {
            cross[row] = guard.read(job.cross, (first_row + min(row, rows - 1)) * job.bins + bank.first_bin + own_bin);
        }
#pragma unroll
        for (unsigned i = 0; i < LAGS; ++i) waves[i] = steps[i].phasor_at(bank.first_bin + start);
#pragma unroll
        for (unsigned row = 0; row < ROWS; ++row) {
            staged[lane * ROWS + row] = whiten(cross[row], job.eps, lane < count ? weight : 0.0f);
        }
        __syncwarp();
#pragma unroll 1
        for (unsigned four = 0; four < count; four += 4) {
#pragma unroll
            for (unsigned bin = 0; bin < 4; ++bin) {
#pragma unroll
                for (unsigned i = 0; i < LAGS; ++i) {
#pragma unroll
                    for (unsigned row = 0; row < ROWS; ++row) {
                        const unsigned at = bin * ROWS + row;  // two at a time is the widest load
                        const float4 two = reinterpret_cast<const float4*>(staged + four * ROWS)[at / 2];
                        sums[row][i].x += (at % 2 ? two.z : two.x) * waves[i].x;
                        sums[row][i].y += (at % 2 ? two.w : two.y) * waves[i].y;
                    }
                    waves[i] = steps[i].advance(waves[i]);
                }
            }
        }
        __syncwarp();
    }

    const unsigned own_centre = own_frame * job.frame_len + own_pair.first_of(bank_index) + own_pair.reach;
    const auto store = [&](unsigned row, unsigned i, float2 sum) {
        const unsigned centre = __shfl_sync(ALL_LANES, own_centre, row), lag = first_lag + i * WARP + lane;
        if (lag <= __shfl_sync(ALL_LANES, own_pair.reach, row) && row < rows) {
            guard.write(job.out, centre - lag, sum.x - sum.y);
            guard.write(job.out, centre + lag, sum.x + sum.y);
        }
    };
    if (warps == 1) {
#pragma unroll
        for (unsigned part = 0; part < ROWS * LAGS; ++part) {
            store(part / LAGS, part % LAGS, sums[part / LAGS][part % LAGS]);
        }
        return;
    }
#pragma unroll
    for (unsigned part = 0; part < ROWS * LAGS; ++part) staged[part * WARP + lane] = sums[part / LAGS][part % LAGS];
    __syncthreads();
    for (unsigned part = warp; part < ROWS * LAGS; part += warps) {
        float2 sum = make_float2(0.0f, 0.0f);
#pragma unroll 8
        for (unsigned other = 0; other < warps; ++other) {
            const float2 term = parts[(other * ROWS * LAGS + part) * WARP + lane];
            sum = make_float2(sum.x + term.x, sum.y + term.y);
        }
        store(part / LAGS, part % LAGS, sum);
    }
}

// A few rows finish soonest spread over many blocks; many rows are cheapest when they share phasors.
KERNEL(512) filter_bank_1(Alarm alarm, FilterBank job) {
    Guard guard(alarm);
    filter_bank<1, 1>(guard, job);
}

KERNEL(256) filter_bank_4(Alarm alarm, FilterBank job) {
    Guard guard(alarm);
    filter_bank<4, 2>(guard, job);
}

KERNEL(256) filter_bank_8(Alarm alarm, FilterBank job) {
    Guard guard(alarm);
    filter_bank<8, 2>(guard, job);
}
