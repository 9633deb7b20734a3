// Runs the kernels' own source on the CPU, for driver.c. It shows their arithmetic, their indices and the host's
// tables, but nothing of a real GPU's compiler, memory order or speed.
//
// The threads of a block are coroutines, which take turns at each barrier and shuffle.

#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <vector>

using std::max, std::min;

#define __device__
#define __global__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ thread_local
#define __expf expf
#define __logf logf
#define __sinf sinf
#define __cosf cosf

struct alignas(8) float2 { float x, y; };
struct alignas(16) float4 { float x, y, z, w; };
struct alignas(8) uint2 { unsigned x, y; };
struct alignas(16) uint4 { unsigned x, y, z, w; };
static struct { unsigned x, y, z; } threadIdx, blockIdx, blockDim, gridDim;

static float2 make_float2(float x, float y) { return {x, y}; }
static float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
static float __fdividef(float a, float b) { return a / b; }
static float rsqrtf(float x) { return 1 / sqrtf(x); }
static int __ffs(unsigned bits) { return __builtin_ffs(bits); }
static unsigned __umulhi(unsigned a, unsigned b) { return uint64_t{a} * b >> 32; }
static unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
static float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }
static void atomicCAS(unsigned* word, unsigned old, unsigned value) { if (*word == old) *word = value; }
template <typename T> static T __ldg(const T* at) { return *at; }

// A block or a warp. Threads that have ended no longer count.
struct Team {
    unsigned living, arrived, round;
    unsigned offered[2][32];
};

static Team block, warps[32];
static ucontext_t scheduler, threads[1024];

static void meet(Team& team) {
    ++team.arrived;
    for (const unsigned round = team.round; team.round == round;) {
        if (team.arrived == team.living) team.arrived = 0, ++team.round;
        else swapcontext(&threads[threadIdx.x], &scheduler);
    }
}

// What each lane of the warp has offered.
static const unsigned* exchange(unsigned own) {
    Team& warp = warps[threadIdx.x / 32];
    unsigned* const offered = warp.offered[warp.round % 2];
    offered[threadIdx.x % 32] = own;
    return meet(warp), offered;
}

static void __syncthreads() { meet(block); }
static void __syncwarp() { exchange(0); }
static bool __all_sync(unsigned, bool holds) {
    const unsigned* const all = exchange(holds);
    return std::count(all, all + 32, 0u) == 0;
}
template <typename T> static T __shfl_sync(unsigned, T value, unsigned lane) {
    return __builtin_bit_cast(T, exchange(__builtin_bit_cast(unsigned, value))[lane % 32]);
}
template <typename T> static T __shfl_xor_sync(unsigned mask, T value, unsigned apart) {
    return __shfl_sync(mask, value, threadIdx.x ^ apart);
}

#include "../../kernels/pinna.cu"

thread_local float4 shared[49152 / sizeof(float4)];

using Work = std::function<void()>;

template <typename Job>
static std::function<Work(void**)> binder(void (*kernel)(Alarm, Job)) {
    return [=](void** given) -> Work { return std::bind(kernel, *(Alarm*)given[0], *(Job*)given[1]); };
}

#define NAMED(kernel) {#kernel, binder(kernel)}
static const std::map<std::string, std::function<Work(void**)>> KERNELS = {
    NAMED(cross_power), NAMED(filter_bank_1), NAMED(filter_bank_4), NAMED(filter_bank_8), NAMED(filter_bank_16),
    NAMED(whiten_spectra), NAMED(steer), NAMED(gate), NAMED(vote), NAMED(convolve), NAMED(remember),
    NAMED(convolve_tiles), NAMED(slide_window), NAMED(reduce_rows), NAMED(combine)};

struct Launch {
    Work work;
    unsigned x, y, z, threads;
};

static void run_block(const Launch& launch) {
    static char stacks[1024][32 << 10];
    static const Work* work;
    std::vector<bool> is_living(launch.threads, true);
    static std::vector<bool>* living;
    work = &launch.work, living = &is_living, block = {launch.threads};
    // A value that is read before it is written will show.
    memset(shared, 0xff, sizeof shared);
    for (unsigned thread = 0; thread < launch.threads; ++thread) {
        warps[thread / 32] = {32};
        getcontext(&threads[thread]);
        threads[thread].uc_stack = {stacks[thread], 0, sizeof stacks[thread]}, threads[thread].uc_link = &scheduler;
        const auto live = [] { (*work)(), (*living)[threadIdx.x] = false, --block.living, --warps[threadIdx.x / 32].living; };
        makecontext(&threads[thread], +live, 0);
    }
    while (block.living) {
        for (threadIdx.x = 0; threadIdx.x < launch.threads; ++threadIdx.x) {
            if (is_living[threadIdx.x]) swapcontext(&scheduler, &threads[threadIdx.x]);
        }
    }
}

extern "C" void* emulator_prepare(const char* name, unsigned x, unsigned y, unsigned z, unsigned threads, void** given) {
    return new Launch{KERNELS.at(name)(given), x, y, z, threads};
}

extern "C" void emulator_run(const Launch* launch) {
    gridDim = {launch->x, launch->y, launch->z}, blockDim = {launch->threads, 1, 1};
    for (blockIdx.z = 0; blockIdx.z < gridDim.z; ++blockIdx.z) {
        for (blockIdx.y = 0; blockIdx.y < gridDim.y; ++blockIdx.y) {
            for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x) run_block(*launch);
        }
    }
}
