// The operators of users' own ONNX networks. src/onnx/program.rs has the steps that they run, and the numbers
// of their choices. Every result is written in C's order, and inputs are read through strides.

#include "common.cuh"

enum Reduction { WEIGHTED, WINDOW_MAX, WINDOW_MEAN };
enum RowOperation { SOFTMAX, ROW_MAX, ROW_MEAN };
enum Combination { COPY, ADD, SUBTRACT, MULTIPLY, DIVIDE };
enum Curve { LINEAR, SIGMOID, TANH };

constexpr unsigned TILE_OUTPUTS = 8, TILE_POSITIONS = 4;  // a tile has a result for each lane
constexpr unsigned MOST_WARPS = 8;
constexpr float LOWEST = -3.40282347e38f;

// `activation` is a slope for negative values, the lowest and the highest result, and a Curve.
__device__ inline float activate(float4 activation, float x) {
    if (activation.w == SIGMOID) return sigmoid(x);
    if (activation.w == TANH) return tanhf(x);
    return fminf(fmaxf(x < 0.0f ? activation.x * x : x, activation.y), activation.z);
}

// A convolution, a pooling or a dense layer, from [item][channel][row][column] to [item][output][position]:
//
//     out = activate(a * reduction over the taps + b) * c + d,    with a, b, c and d for each output
struct Window {
    Span<const float> input;
    Span<const uint4> taps;         // [tap]: its offset from the window's corner in a group, its row, its column
    Span<const float4> tiles;       // for convolve_tiles: [group][tile][tap][TILE_OUTPUTS / 4]
    Span<const float> weights;      // for slide_window: [output][tap]
    Span<const float4> affine;      // [output]
    Span<const float4> activation;  // one
    Span<float> out;
    unsigned item_stride, group_stride, row_stride, column_stride;
    unsigned rows, columns;
    unsigned row_step, column_step, top, left;  // the last two are padding
    unsigned out_columns, positions, outputs, group_outputs;
    unsigned reduction;
};

// The first tap of one position's window. In the padding its row or column wraps round to a huge one.
struct Corner {
    unsigned row, column, index;

    __device__ void place(const Window& job, unsigned item, unsigned group, unsigned position) {
        row = position / job.out_columns * job.row_step - job.top;
        column = position % job.out_columns * job.column_step - job.left;
        index = item * job.item_stride + group * job.group_stride + row * job.row_stride + column * job.column_stride;
    }

    __device__ bool has(const Window& job, uint4 tap) const { return row + tap.y < job.rows && column + tap.z < job.columns; }

    __device__ float read(Guard& guard, const Window& job, uint4 tap, float padding) const {
        const float value = guard.read(job.input, has(job, tap) ? index + tap.x : 0);
        return has(job, tap) ? value : padding;
    }
};

__device__ inline float finish(float4 affine, float4 activation, float reduced) {
    return fmaf(activate(activation, fmaf(reduced, affine.x, affine.y)), affine.z, affine.w);
}

// One round of summing up a tile over a warp. Each lane hands half of its sums to the lane APART away, and takes
// that lane's other half, so that after five rounds lane n has the total of sum n: 31 shuffles in place of 160.
template <unsigned APART>
__device__ inline void halve(float (&sums)[WARP]) {
    const bool upper = threadIdx.x & APART;
#pragma unroll
    for (unsigned i = 0; i < APART; ++i) {
        const float low = sums[i], high = sums[i + APART];
        sums[i] = (upper ? high : low) + __shfl_xor_sync(ALL_LANES, upper ? low : high, APART);
    }
}

// For weighted sums of many taps. A block owns TILE_POSITIONS positions (x) of TILE_OUTPUTS outputs of one
// group (y) of one item (z), and its threads share out the taps.
KERNEL(256) convolve_tiles(Alarm alarm, Window job) {
    __shared__ float parts[MOST_WARPS][WARP];
    Guard guard(alarm);
    const unsigned lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, item = blockIdx.z;
    const unsigned group_tiles = (job.group_outputs + TILE_OUTPUTS - 1) / TILE_OUTPUTS, group = blockIdx.y / group_tiles;
    const unsigned first_position = blockIdx.x * TILE_POSITIONS, position = first_position + lane % TILE_POSITIONS;
    const unsigned in_group = blockIdx.y % group_tiles * TILE_OUTPUTS + lane / TILE_POSITIONS;
    const unsigned output = group * job.group_outputs + min(in_group, job.group_outputs - 1);
    const float4 affine = guard.read(job.affine, output), activation = guard.read(job.activation, 0);
    Corner corners[TILE_POSITIONS];
#pragma unroll
    for (unsigned i = 0; i < TILE_POSITIONS; ++i) corners[i].place(job, item, group, min(first_position + i, job.positions - 1));

    float sums[TILE_OUTPUTS * TILE_POSITIONS] = {};
#pragma unroll 2
    for (unsigned k = threadIdx.x; k < job.taps.len; k += blockDim.x) {
        const uint4 tap = guard.read(job.taps, k);
        float4 w[2];
        guard.read(job.tiles, 2 * (blockIdx.y * job.taps.len + k), w);
        const float weights[TILE_OUTPUTS] = {w[0].x, w[0].y, w[0].z, w[0].w, w[1].x, w[1].y, w[1].z, w[1].w};
#pragma unroll
        for (unsigned i = 0; i < TILE_POSITIONS; ++i) {
            const float x = corners[i].read(guard, job, tap, 0.0f);
#pragma unroll
            for (unsigned o = 0; o < TILE_OUTPUTS; ++o) sums[o * TILE_POSITIONS + i] += weights[o] * x;
        }
    }
    halve<16>(sums), halve<8>(sums), halve<4>(sums), halve<2>(sums), halve<1>(sums);
    parts[warp % MOST_WARPS][lane] = sums[0];
    __syncthreads();

    if (warp > 0 || position >= job.positions || in_group >= job.group_outputs) return;
    float total = 0.0f;
    for (unsigned part = 0; part < min(blockDim.x / WARP, MOST_WARPS); ++part) total += parts[part][lane];
    guard.write(job.out, (item * job.outputs + output) * job.positions + position, finish(affine, activation, total));
}

// For poolings, and weighted sums of few taps, such as a depthwise convolution's. A thread owns one result.
KERNEL(256) slide_window(Alarm alarm, Window job) {
    Guard guard(alarm);
    const unsigned result = blockIdx.x * blockDim.x + threadIdx.x;
    if (result >= job.out.len) return;
    const unsigned plane = result / job.positions, output = plane % job.outputs;
    const float4 affine = guard.read(job.affine, output), activation = guard.read(job.activation, 0);
    Corner corner;
    corner.place(job, plane / job.outputs, output / job.group_outputs, result % job.positions);

    const float padding = job.reduction == WINDOW_MAX ? LOWEST : 0.0f;
    float reduced = padding;
    unsigned inside = 0;
#pragma unroll 4
    for (unsigned k = 0; k < job.taps.len; ++k) {
        const uint4 tap = guard.read(job.taps, k);
        const float weight = job.reduction == WEIGHTED ? guard.read(job.weights, output * job.taps.len + k) : 1.0f;
        const float x = corner.read(guard, job, tap, padding);
        reduced = job.reduction == WINDOW_MAX ? fmaxf(reduced, x) : fmaf(weight, x, reduced);
        inside += corner.has(job, tap);
    }
    if (job.reduction == WINDOW_MEAN) reduced /= max(inside, 1u);
    guard.write(job.out, result, finish(affine, activation, reduced));
}

struct Rows {
    Span<const float> input;  // [row][len]
    Span<float> out;          // the same for a softmax, and otherwise [row]
    unsigned rows, len;
    unsigned operation;
};

// A warp owns one row.
KERNEL(256) reduce_rows(Alarm alarm, Rows job) {
    Guard guard(alarm);
    const unsigned lane = threadIdx.x % WARP, row = blockIdx.x * (blockDim.x / WARP) + threadIdx.x / WARP;
    if (row >= job.rows) return;
    const unsigned first = row * job.len + lane, end = (row + 1) * job.len;
    float highest = LOWEST, sum = 0.0f;
#pragma unroll 4
    for (unsigned at = first; at < end; at += WARP) {
        const float x = guard.read(job.input, at);
        highest = fmaxf(highest, x), sum += x;
    }
    highest = warp_max(highest), sum = warp_sum(sum);
    if (job.operation != SOFTMAX) {
        if (lane == 0) guard.write(job.out, row, job.operation == ROW_MAX ? highest : sum / job.len);
        return;
    }
    float total = 0.0f;
    for (unsigned at = first; at < end; at += WARP) total += expf(guard.read(job.input, at) - highest);
    total = warp_sum(total);
    for (unsigned at = first; at < end; at += WARP) guard.write(job.out, at, expf(guard.read(job.input, at) - highest) / total);
}

// out = activate(left + right), or another Combination. A stride of 0 broadcasts.
struct Elements {
    Span<const float> left;
    Span<const float> right;
    Span<const uint4> axes;         // from the innermost: its length, and its strides on the left and on the right
    Span<const float4> activation;  // one
    Span<float> out;
    unsigned combination;
};

// A thread owns one result.
KERNEL(256) combine(Alarm alarm, Elements job) {
    Guard guard(alarm);
    const unsigned result = blockIdx.x * blockDim.x + threadIdx.x;
    if (result >= job.out.len) return;
    const float4 activation = guard.read(job.activation, 0);
    unsigned left = 0, right = 0;
    for (unsigned i = 0, outer = result; i < job.axes.len; ++i) {
        const uint4 axis = guard.read(job.axes, i);
        const unsigned place = outer % axis.x;
        outer /= axis.x, left += place * axis.y, right += place * axis.z;
    }
    const float a = guard.read(job.left, left), b = guard.read(job.right, right);
    const unsigned how = job.combination;
    const float x = how == COPY ? a : how == ADD ? a + b : how == SUBTRACT ? a - b : how == MULTIPLY ? a * b : a / b;
    guard.write(job.out, result, activate(activation, x));
}
