// Cross-power spectra, and GCC-PHAT on any filter bank (He, Motlicek and Odobez, ICRA 2018).

#include "steps.cuh"

// a * conj(b)
__device__ inline float2 cross_of(float2 a, float2 b) { return make_float2(a.x * b.x + a.y * b.y, a.y * b.x - a.x * b.y); }

// weight * c / (|c| + eps), and 0 if c is 0 or not finite.
__device__ inline float2 whiten(float2 c, float eps, float weight) {
    // Inverting the larger part's exponent gives a power of two that keeps the squares within range.
    // For 0 it gives infinity, and for infinity 0, so that neither square is a number.
    const float scale = __uint_as_float(~__float_as_uint(fmaxf(fabsf(c.x), fabsf(c.y))) & 0x7f800000u);
    const float re = c.x * scale, im = c.y * scale, square = re * re + im * im;
    const float gain = __fdividef(weight, square * rsqrtf(square) + eps * scale);
    const unsigned mask = square > 0.0f ? ~0u : 0u;  // a plain choice would become a branch
    const auto masked = [=](float value) { return __uint_as_float(__float_as_uint(value) & mask); };
    return make_float2(masked(re * gain), masked(im * gain));
}

__device__ inline Bank read_bank(Guard& guard, Span<const unsigned> banks, unsigned bank) {
    unsigned stored[3];
    guard.read(banks, 3 * bank, stored);
    return {stored[0], stored[1], stored[2]};
}

struct CrossPower {
    Span<const float2> spectra;   // [mic][bin]
    Span<const uint2> pair_mics;  // [pair]: i, j
    unsigned mics, bins;
    Span<float2> cross;           // [pair][bin]
};

// Its input is the host's memory, so it reads each value once.
//
// A block owns 32 bins (x). A lane owns a bin, and the warps share out the pairs.
KERNEL(256) cross_power(Alarm alarm, CrossPower job) {
    __shared__ float2 own[MAX_MICS][WARP];
    __shared__ uint2 mics_of[MAX_PAIRS];
    Guard guard(alarm);
    const unsigned lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, warps = blockDim.x / WARP;
    const unsigned bin = blockIdx.x * WARP + lane;
    for (unsigned mic = warp; mic < min(job.mics, MAX_MICS) && bin < job.bins; mic += warps) {
        own[mic][lane] = guard.read(job.spectra, mic * job.bins + bin);
    }
    const unsigned pairs = min(job.pair_mics.len, MAX_PAIRS);
    for (unsigned pair = threadIdx.x; pair < pairs; pair += blockDim.x) mics_of[pair] = guard.read(job.pair_mics, pair);
    __syncthreads();
    for (unsigned pair = warp; pair < pairs && bin < job.bins; pair += warps) {
        const uint2 mic = mics_of[pair];
        guard.write(job.cross, pair * job.bins + bin, cross_of(own[mic.x % MAX_MICS][lane], own[mic.y % MAX_MICS][lane]));
    }
}

// Where the lags are short beside the FFT, a phasor across a STRETCH of bins is a polynomial through NODES of them.
constexpr unsigned STRETCH = 2 * WARP, NODES = 12;

struct FilterBank {
    Span<const float2> cross;    // [row][bin], where a row is one pair of one frame
    Span<const unsigned> banks;  // [bank]: a Bank
    Span<const float> weights;   // each bank's, without the zeros on either side
    Span<const uint4> steps;     // [lag]: a Step
    Span<const unsigned> nodes;  // [node]: its bin in a stretch
    Span<const float4> shares;   // [bin of a stretch][node / 3]: what it hands to three nodes
    Span<float> out;             // [row][bank][lag], with the lags from -reach to reach
    unsigned rows, bins, reach;
    float eps;
};

// out[τ] = Σ_k H[k] · Re(P[k] · exp(-2πi·k·τ/N)) = even[|τ|] ± odd[|τ|], with
// even = Σ H · Re P · cos and odd = Σ H · Im P · sin.
//
// A block's place says which TEAMS · ROWS rows (x) of which bank (y, the longest first) it owns, for a tile of lags
// from 0 up (z). It visits only that bank's bins.
// The lanes of a warp form teams, and a lane owns LAGS lags of its team's rows.
template <unsigned ROWS, unsigned LAGS, unsigned TEAMS>
struct Correlations {
    static constexpr unsigned TEAM = WARP / TEAMS, COUPLES = (TEAMS * ROWS + 1) / 2;
    // Two rows at a time is the widest load. The odd stride keeps the teams in different banks of memory.
    using Staged = float4[WARP + 1];

    Guard& guard;
    const FilterBank& job;
    Staged* const staged;  // [couple of rows]: the warp's own
    const unsigned first_row, bank_index;
    const unsigned lane = threadIdx.x % WARP, rows = min(TEAMS * ROWS, job.rows - first_row);
    const unsigned own_row = lane / TEAM * ROWS, own_lag = blockIdx.z * LAGS * TEAM + lane % TEAM;
    const Bank bank = read_bank(guard, job.banks, bank_index);
    uint4 steps[LAGS];
    float2 waves[LAGS], sums[ROWS][LAGS] = {};  // even, odd

    __device__ Correlations(Guard& guard, const FilterBank& job, uint2 place, float4* memory)
        : guard(guard), job(job), staged(reinterpret_cast<Staged*>(memory)),
          first_row(place.x * TEAMS * ROWS), bank_index(gridDim.y - 1 - place.y) {
        guard.read<TEAM>(job.steps, own_lag, steps);
    }

    // Whitens and weighs up to 32 of the bank's bins. Zeros follow them.
    __device__ void stage(unsigned start, unsigned count) {
        const unsigned own_bin = start + min(lane, count - 1);
        const float weight = guard.read(job.weights, bank.offset + own_bin) * (lane < count);
        float2 cross[TEAMS * ROWS];
        guard.read(job.cross, first_row * job.bins + bank.first_bin + own_bin, job.bins, rows, cross);
#pragma unroll
        for (unsigned couple = 0; couple < COUPLES; ++couple) {
            const float2 first = whiten(cross[2 * couple], job.eps, weight);
            const float2 second = whiten(cross[(2 * couple + 1) % (TEAMS * ROWS)], job.eps, weight);
            staged[couple][lane] = make_float4(first.x, first.y, second.x, second.y);
        }
        __syncwarp();
    }

    __device__ void turn_to(unsigned bin) {
#pragma unroll
        for (unsigned i = 0; i < LAGS; ++i) waves[i] = step_of(steps[i]).phasor_at(bank.first_bin + bin);
    }

    __device__ void advance() {
#pragma unroll
        for (unsigned i = 0; i < LAGS; ++i) waves[i] = step_of(steps[i]).advance(waves[i]);
    }

    __device__ void add(unsigned slot) {
#pragma unroll
        for (unsigned row = 0; row < ROWS; ++row) {
            const float4 two = staged[own_row / 2 + row / 2][slot];
#pragma unroll
            for (unsigned i = 0; i < LAGS; ++i) {
                sums[row][i].x += (row % 2 ? two.z : two.x) * waves[i].x;
                sums[row][i].y += (row % 2 ? two.w : two.y) * waves[i].y;
            }
        }
    }

    __device__ void store(unsigned row, unsigned i, float2 sum) const {
        const unsigned centre = ((first_row + own_row + row) * gridDim.y + bank_index) * (2 * job.reach + 1) + job.reach;
        const unsigned lag = own_lag + i * TEAM;
        if (lag <= job.reach && own_row + row < rows) {
            guard.write(job.out, centre - lag, sum.x - sum.y);
            guard.write(job.out, centre + lag, sum.x + sum.y);
        }
    }

    __device__ void store_all() const {
#pragma unroll
        for (unsigned part = 0; part < ROWS * LAGS; ++part) store(part / LAGS, part % LAGS, sums[part / LAGS][part % LAGS]);
    }
};

// The warps share out the bins, and take them 32 at a time, over which the phasors come by recurrence.
// Shared memory: ROWS · LAGS + 2 float2 for each thread.
template <unsigned ROWS, unsigned LAGS>
__device__ void bin_by_bin(Guard& guard, const FilterBank& job) {
    constexpr unsigned SUMS = ROWS * LAGS;
    const unsigned lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, warps = blockDim.x / WARP;
    Correlations<ROWS, LAGS, 1> own(guard, job, {blockIdx.x, blockIdx.y}, shared + warp * (SUMS + 2) * WARP / 2);
    static_assert((ROWS + 1) * (WARP + 1) <= (SUMS + 2) * WARP, "a warp's bins must fit its share");
    const unsigned share = (own.bank.bins + warps - 1) >> (__ffs(warps) - 1);  // `warps` is a power of two
    const unsigned end = min(own.bank.bins, (warp + 1) * share);
    for (unsigned start = warp * share; start < end; start += WARP) {
        const unsigned count = min(WARP, end - start);
        own.turn_to(start);
        own.stage(start, count);
#pragma unroll 1
        for (unsigned four = 0; four < count; four += 4) {
#pragma unroll
            for (unsigned bin = 0; bin < 4; ++bin) own.add(four + bin), own.advance();
        }
        __syncwarp();
    }
    if (warps == 1) return own.store_all();

    const auto parts = reinterpret_cast<float2(*)[SUMS + 2][WARP]>(shared);
#pragma unroll
    for (unsigned part = 0; part < SUMS; ++part) parts[warp][part][lane] = own.sums[part / LAGS][part % LAGS];
    __syncthreads();
    for (unsigned part = warp; part < SUMS; part += warps) {
        float2 sum = make_float2(0.0f, 0.0f);
#pragma unroll 8
        for (unsigned other = 0; other < warps; ++other) {
            const float2 term = parts[other][part][lane];
            sum = make_float2(sum.x + term.x, sum.y + term.y);
        }
        own.store(part / LAGS, part % LAGS, sum);
    }
}

// A few rows finish soonest spread over many blocks; many rows are cheapest when they share phasors.
KERNEL(512) filter_bank_1(Alarm alarm, FilterBank job) {
    Guard guard(alarm);
    bin_by_bin<1, 1>(guard, job);
}

KERNEL(256) filter_bank_4(Alarm alarm, FilterBank job) {
    Guard guard(alarm);
    bin_by_bin<4, 2>(guard, job);
}

KERNEL(256) filter_bank_8(Alarm alarm, FilterBank job) {
    Guard guard(alarm);
    bin_by_bin<8, 2>(guard, job);
}

// The bins of a stretch hand themselves to its nodes, by Lagrange's weights, and only the nodes meet the lags.
// While they do, a lane owns three nodes of two rows. A block is one warp.
KERNEL(32) filter_bank_16(Alarm alarm, FilterBank job) {
    Guard guard(alarm);
    // Blocks that run together have the same rows, whose bins they then share in the cache.
    const unsigned block = blockIdx.y * gridDim.x + blockIdx.x;
    Correlations<8, 4, 2> own(guard, job, {block / gridDim.y, block % gridDim.y}, shared);
    const unsigned couple = own.lane / 4, part = own.lane % 4;
    for (unsigned stretch = 0; stretch < own.bank.bins; stretch += STRETCH) {
        float4 nodes[3] = {};
#pragma unroll 1
        for (unsigned start = stretch; start < min(own.bank.bins, stretch + STRETCH); start += WARP) {
            const unsigned count = min(WARP, own.bank.bins - start);
            own.stage(start, count);
#pragma unroll 1
            for (unsigned eight = 0; eight < count; eight += 8) {
                float4 shares[8];
                guard.read<NODES / 3>(job.shares, (start - stretch + eight) * (NODES / 3) + part, shares);
#pragma unroll
                for (unsigned bin = 0; bin < 8; ++bin) {
                    const float4 two = own.staged[couple][eight + bin];
                    nodes[0] = add_scaled(nodes[0], two, shares[bin].x);
                    nodes[1] = add_scaled(nodes[1], two, shares[bin].y);
                    nodes[2] = add_scaled(nodes[2], two, shares[bin].z);
                }
            }
            __syncwarp();
        }
#pragma unroll
        for (unsigned i = 0; i < 3; ++i) own.staged[couple][3 * part + i] = nodes[i];
        __syncwarp();
#pragma unroll 1
        for (unsigned four = 0; four < NODES; four += 4) {
            unsigned bins[4];
            guard.read(job.nodes, four, bins);
#pragma unroll
            for (unsigned i = 0; i < 4; ++i) own.turn_to(stretch + bins[i]), own.add(four + i);
        }
        __syncwarp();
    }
    own.store_all();
}
