//! Buffers on the device, and pinned ones on the host that mirror them.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;
use cudarc::driver::{result, sys};

use super::driver::{Argument, During, Finished, Gpu, Queue};
use crate::error::{Error, Result};

/// Part of a device buffer, as `Span<T>` in checked.cuh.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Span<'buffer> {
    address: sys::CUdeviceptr,
    /// In the elements that the kernel sees.
    len: u32,
    buffer: PhantomData<&'buffer ()>,
}

impl Argument for Span<'_> {}

/// Device memory, counted in 4-byte words and zero at first.
pub(super) struct Buffer {
    gpu: Arc<Gpu>,
    address: sys::CUdeviceptr,
    words: usize,
    /// It is a [`Mirror`]'s pinned memory as the device sees it, and not ours to free.
    mapped: bool,
}

impl Buffer {
    pub fn new(gpu: &Arc<Gpu>, words: usize) -> Result<Self> {
        let queue = gpu.queue()?;
        let bytes = bytes_of(words)?;
        // SAFETY: the context is current, and `drop` frees the memory.
        let address = counted(gpu, bytes, unsafe { result::malloc_sync(bytes) })?;
        let buffer = Self { gpu: Arc::clone(gpu), address, words, mapped: false };
        // SAFETY: that many bytes were just allocated.
        unsafe { result::memset_d8_async(address, 0, bytes, queue.gpu.stream) }.during("clearing memory")?;
        Ok(buffer)
    }

    /// A buffer that holds `values`.
    pub fn of<T: Pod>(gpu: &Arc<Gpu>, values: &[T]) -> Result<Self> {
        let words: &[u32] = bytemuck::cast_slice(values);
        let buffer = Self::new(gpu, words.len())?;
        let queue = gpu.queue()?;
        // SAFETY: the buffer is as long as `words`, which outlives the copy: the queue waits for it.
        unsafe { result::memcpy_htod_async(buffer.address, words, gpu.stream) }
            .during("uploading a table")?;
        queue.wait("uploading a table")?;
        Ok(buffer)
    }

    /// Copies out `values.len()` words from word `first`, and waits for them.
    pub fn read(&self, first: usize, values: &mut [f32]) -> Result<()> {
        let (span, queue) = (self.part::<f32>(first, values.len()), self.gpu.queue()?);
        // SAFETY: the span is as long as `values`, which outlives the copy: the queue waits for it.
        unsafe { result::memcpy_dtoh_async(values, span.address, self.gpu.stream) }
            .during("returning a map")?;
        queue.wait("returning a map").map(drop)
    }

    /// All of it, for a kernel that sees elements of type `T`.
    pub fn span<T>(&self) -> Span<'_> {
        self.part::<T>(0, self.words)
    }

    /// `words` words from word `first`, which must suit the alignment of a CUDA vector like `T`.
    pub fn part<T>(&self, first: usize, words: usize) -> Span<'_> {
        assert!(first + words <= self.words && (4 * first).is_multiple_of(size_of::<T>()));
        Span {
            address: self.address + 4 * first as u64,
            len: (4 * words / size_of::<T>()) as u32,
            buffer: PhantomData,
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if !self.mapped
            && let Ok(_current) = self.gpu.enter()
        {
            // SAFETY: the memory is ours, and every queue has waited before it was dropped.
            let _ = unsafe { result::free_sync(self.address) };
        }
    }
}

/// A device buffer with a pinned twin on the host, for what crosses over on every run. Where the
/// GPU shares the CPU's memory the two are one, and the copies do nothing.
pub(super) struct Mirror {
    pub device: Buffer,
    host: *mut f32,
}

// SAFETY: the pinned memory has no other owner, and belongs to no thread.
unsafe impl Send for Mirror {}

impl Mirror {
    pub fn new(gpu: &Arc<Gpu>, words: usize) -> Result<Self> {
        let (bytes, _current) = (bytes_of(words)?, gpu.enter()?);
        let flags = if gpu.shares_memory { sys::CU_MEMHOSTALLOC_DEVICEMAP } else { 0 };
        // SAFETY: the context is current, and `drop` frees the memory.
        let host = counted(gpu, bytes, unsafe { result::malloc_host(bytes, flags) })?;
        // SAFETY: that many bytes were just allocated.
        unsafe { host.write_bytes(0, bytes) };
        let unmapped = Buffer { gpu: Arc::clone(gpu), address: 0, words, mapped: true };
        let mut mirror = Self { device: unmapped, host: host.cast() };
        if gpu.shares_memory {
            // SAFETY: `host` was allocated for mapping.
            unsafe { sys::cuMemHostGetDevicePointer_v2(&mut mirror.device.address, host, 0) }
                .result()
                .during("mapping memory")?;
        } else {
            mirror.device = Buffer::new(gpu, words)?;
        }
        Ok(mirror)
    }

    /// The host's side, to be filled before `upload`.
    pub fn host_mut(&mut self) -> &mut [f32] {
        // SAFETY: the memory is initialised. A copy in flight borrows `self` through its queue.
        unsafe { std::slice::from_raw_parts_mut(self.host, self.device.words) }
    }

    /// The host's side, as the last `download` left it.
    pub fn host(&self, _: &Finished) -> &[f32] {
        // SAFETY: the memory is initialised, and the stream has finished writing it.
        unsafe { std::slice::from_raw_parts(self.host, self.device.words) }
    }

    /// Queues a copy of the first `words` words to the device.
    pub fn upload<'queue>(&'queue self, queue: &Queue<'queue>, words: usize) -> Result<()> {
        assert!(words <= self.device.words);
        if self.device.mapped {
            return Ok(());
        }
        // SAFETY: both sides are that long, and outlive the queue, which waits for the copy.
        unsafe {
            sys::cuMemcpyHtoDAsync_v2(self.device.address, self.host.cast(), 4 * words, queue.gpu.stream)
        }
        .result()
        .during("taking its input")
    }

    /// Queues a copy of the first `words` words to the host.
    pub fn download<'queue>(&'queue self, queue: &Queue<'queue>, words: usize) -> Result<()> {
        assert!(words <= self.device.words);
        if self.device.mapped {
            return Ok(());
        }
        // SAFETY: as in `upload`.
        unsafe {
            sys::cuMemcpyDtoHAsync_v2(self.host.cast(), self.device.address, 4 * words, queue.gpu.stream)
        }
        .result()
        .during("returning its results")
    }
}

impl Drop for Mirror {
    fn drop(&mut self) {
        if let Ok(_current) = self.device.gpu.enter() {
            // SAFETY: the memory is ours, and no copy is in flight.
            let _ = unsafe { result::free_host(self.host.cast()) };
        }
    }
}

fn bytes_of(words: usize) -> Result<usize> {
    // The kernels index with 32 bits, and this leaves room for their arithmetic.
    if words > 1 << 30 {
        return Err(Error::Gpu(format!("a buffer of {} MB is more than the kernels can index", words >> 18)));
    }
    Ok(4 * words.max(1))
}

fn counted<T>(gpu: &Gpu, bytes: usize, allocated: Result<T, result::DriverError>) -> Result<T> {
    match allocated {
        Ok(_) => drop(gpu.allocated_bytes.fetch_add(bytes, Relaxed)),
        Err(error) => {
            gpu.ran_out_of_memory.store(error.0 == sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY, Relaxed)
        }
    }
    allocated.during("allocating memory")
}
