// Every access to global memory goes through a Guard, which checks it against the buffer's length.
#pragma once

// A buffer in global memory. The host's `Span` has the same layout, and has at least
// SPARE_BYTES of memory from its start even when it is empty.
constexpr unsigned SPARE_BYTES = 2560;

template <typename T>
struct Span {
    T* data;
    unsigned len;

    // The same memory in wider elements, to which it is aligned.
    template <typename Wide>
    __device__ Span<Wide> as() const {
        return {reinterpret_cast<Wide*>(data), len / static_cast<unsigned>(sizeof(Wide) / sizeof(T))};
    }
};

// Where a kernel reports a refused access: `stage` goes into `flag[0]`, unless an earlier one is there.
struct Alarm {
    Span<unsigned> flag;
    unsigned stage;
};

// A stretch of a buffer that was checked as a whole, and is read in order, N elements at a time that lie STRIDE apart.
template <typename T, unsigned N, unsigned STRIDE>
class Stream {
public:
    // After the last batch it leaves the values as they are.
    __device__ void read(T (&values)[N]) {
        if (batches_ > 0) {
#pragma unroll
            for (unsigned i = 0; i < N; ++i) values[i] = __ldg(next_ + i * STRIDE);
        }
        next_ += N * STRIDE, --batches_;
    }

private:
    friend class Guard;
    const T* next_;
    int batches_;
};

// One thread's accesses. A refused read gives element 0 and a refused write does nothing. The alarm
// is raised only when the thread ends. So a read has no branch, and many can be in flight at once.
class Guard {
public:
    __device__ explicit Guard(Alarm alarm) : alarm_(alarm), refusal_(0) {}

    __device__ ~Guard() {
        if (refusal_ && alarm_.flag.len > 0) atomicCAS(alarm_.flag.data, 0u, refusal_);
    }

    // For buffers that the running kernel does not write.
    template <typename T>
    __device__ T read(Span<const T> buffer, unsigned index) {
        return __ldg(buffer.data + (admit(index < buffer.len) ? index : 0));
    }

    // N elements that lie STRIDE apart, for the price of one check.
    template <unsigned STRIDE = 1, typename T, unsigned N>
    __device__ void read(Span<const T> buffer, unsigned first, T (&values)[N]) {
        constexpr unsigned LAST = (N - 1) * STRIDE;
        static_assert((LAST + 1) * sizeof(T) <= SPARE_BYTES, "a refused read must stay inside the allocation");
        const T* const start = buffer.data + (admit(first < max(buffer.len, LAST) - LAST) ? first : 0);
#pragma unroll
        for (unsigned i = 0; i < N; ++i) values[i] = __ldg(start + i * STRIDE);
    }

    // The same with any stride. Of `count` elements, the last is repeated to make N.
    template <typename T, unsigned N>
    __device__ void read(Span<const T> buffer, unsigned first, unsigned stride, unsigned count, T (&values)[N]) {
        const bool inside = admit(first + (count - 1ull) * stride < buffer.len && count > 0);
        const unsigned start = inside ? first : 0, last = inside ? first + (count - 1) * stride : 0;
#pragma unroll
        for (unsigned i = 0; i < N; ++i) values[i] = __ldg(buffer.data + min(start + i * stride, last));
    }

    // The batches from `first` up to `end`, with the thread's elements at `place` in each. A refused stream is empty.
    template <typename T, unsigned N, unsigned STRIDE>
    __device__ void open(Span<const T> buffer, unsigned first, unsigned end, unsigned place, Stream<T, N, STRIDE>& stream) {
        stream.next_ = buffer.data + first * (N * STRIDE) + place % STRIDE;
        stream.batches_ = admit(first <= end && end <= buffer.len / (N * STRIDE)) ? end - first : 0;
    }

    template <typename T>
    __device__ T read(Span<T> buffer, unsigned index) {
        return buffer.data[admit(index < buffer.len) ? index : 0];
    }

    template <typename T, unsigned N>
    __device__ void read(Span<T> buffer, unsigned first, T (&values)[N]) {
        const T* const start = buffer.data + (admit(first < max(buffer.len, N - 1) - (N - 1)) ? first : 0);
#pragma unroll
        for (unsigned i = 0; i < N; ++i) values[i] = start[i];
    }

    template <typename T>
    __device__ void write(Span<T> buffer, unsigned index, T value) {
        if (admit(index < buffer.len)) buffer.data[index] = value;
    }

private:
    __device__ bool admit(bool inside) {
        refusal_ = inside ? refusal_ : alarm_.stage;
        return inside;
    }

    Alarm alarm_;
    unsigned refusal_;  // 0 or the stage; a bool would take more instructions
};
