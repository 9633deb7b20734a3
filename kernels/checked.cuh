// Every access to global memory goes through a Guard, which checks it against the buffer's length.
#pragma once

// A buffer in global memory. The host's `Span` has the same layout.
template <typename T>
struct Span {
    T* data;
    unsigned len;
};

// Where a kernel reports a refused access: `stage` goes into `flag[0]`, unless an earlier one is there.
struct Alarm {
    Span<unsigned> flag;
    unsigned stage;
};

// One thread's accesses. A refused read gives zero and a refused write does nothing. The alarm is
// raised only when the thread ends, so that a check is a predicate and no branch in a hot loop.
class Guard {
public:
    __device__ explicit Guard(Alarm alarm) : alarm_(alarm), sound_(true) {}

    __device__ ~Guard() {
        if (!sound_ && alarm_.flag.len > 0) atomicCAS(alarm_.flag.data, 0u, alarm_.stage);
    }

    // For buffers that the running kernel does not write.
    template <typename T>
    __device__ T read(Span<const T> buffer, unsigned index) {
        return admit(index < buffer.len) ? __ldg(buffer.data + index) : T();
    }

    template <typename T>
    __device__ T read(Span<T> buffer, unsigned index) {
        return admit(index < buffer.len) ? buffer.data[index] : T();
    }

    template <typename T>
    __device__ void write(Span<T> buffer, unsigned index, T value) {
        if (admit(index < buffer.len)) buffer.data[index] = value;
    }

private:
    __device__ bool admit(bool inside) {
        sound_ &= inside;
        return inside;
    }

    Alarm alarm_;
    bool sound_;
};
