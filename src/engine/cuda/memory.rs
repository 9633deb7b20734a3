//! Typed buffers on the device, and pinned ones on the host that kernels reach directly.
//!
//! The [`Gpu`] owns their memory and frees it last, so no kernel or graph can outlive what it uses.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use cudarc::driver::{result, sys};

use super::driver::{Context, Gpu};
use crate::error::{Error, Result};

/// Part of a buffer, as `Span<T>` in checked.cuh.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Span<'buffer, T> {
    address: sys::CUdeviceptr,
    len: u32,
    buffer: PhantomData<&'buffer [T]>,
}

impl<T> Span<'_, T> {
    /// # Safety
    /// The device must have `len` elements at `address` until every kernel that gets the span has ended.
    #[cfg(feature = "python")]
    pub unsafe fn at(address: sys::CUdeviceptr, len: u32) -> Self {
        Self { address, len, buffer: PhantomData }
    }

    pub fn len(self) -> usize {
        self.len as usize
    }

    /// These elements of it.
    pub fn part(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len as usize);
        Self {
            address: self.address + (range.start * size_of::<T>()) as u64,
            len: range.len() as u32,
            ..self
        }
    }
}

impl<'buffer> Span<'buffer, f32> {
    /// For a span that begins where its buffer does.
    pub fn in_fours(self) -> Span<'buffer, [f32; 4]> {
        Span { address: self.address, len: self.len / 4, buffer: PhantomData }
    }
}

/// Device memory, which is zero at first.
pub(super) struct Buffer<T> {
    gpu: Arc<Gpu>,
    address: sys::CUdeviceptr,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    pub fn new(gpu: &Arc<Gpu>, len: usize) -> Result<Self> {
        let buffer = Self::at(gpu, gpu.allocate(bytes_of::<T>(len)?)?, len);
        buffer.clear().map(|()| buffer)
    }

    /// A buffer that holds `values`.
    pub fn of(gpu: &Arc<Gpu>, values: &[T]) -> Result<Self> {
        let buffer = Self::new(gpu, values.len())?;
        buffer.write(values).map(|()| buffer)
    }

    fn at(gpu: &Arc<Gpu>, address: sys::CUdeviceptr, len: usize) -> Self {
        Self { gpu: Arc::clone(gpu), address, len, element: PhantomData }
    }

    pub fn span(&self) -> Span<'_, T> {
        Span { address: self.address, len: self.len as u32, buffer: PhantomData }
    }

    /// Sets it to zero, after the work that has been queued.
    pub fn clear(&self) -> Result<()> {
        let (bytes, _current) = (self.len * size_of::<T>(), self.gpu.start_work()?);
        // SAFETY: the context is current, and the buffer has that many bytes.
        unsafe { result::memset_d8_async(self.address, 0, bytes, self.gpu.stream) }.context("clearing memory")
    }

    /// Copies `values` to its start, and waits for that.
    pub fn write(&self, values: &[T]) -> Result<()> {
        let (span, _current) = (self.span().part(0..values.len()), self.gpu.start_work()?);
        // SAFETY: the span is as long as `values`, which the driver has staged when it returns.
        unsafe { result::memcpy_htod_async(span.address, values, self.gpu.stream) }
            .context("taking its input")?;
        self.gpu.wait("taking its input")
    }

    /// Copies out the elements from `first` on, and waits for them.
    pub fn read(&self, first: usize, values: &mut [T]) -> Result<()> {
        let (span, _current) = (self.span().part(first..first + values.len()), self.gpu.start_work()?);
        // SAFETY: the span is as long as `values`, and a copy to pageable memory is done when the driver returns.
        unsafe { result::memcpy_dtoh_async(values, span.address, self.gpu.stream) }
            .context("returning a map")?;
        self.gpu.wait("returning a map")
    }
}

/// Host memory for what crosses over on every run. Kernels read or write each element of it once,
/// which costs less than a copy before or after them.
pub(super) struct Pinned<T> {
    /// The same memory as the device sees it.
    device: Buffer<T>,
    host: *mut T,
}

// SAFETY: the memory has no other user, and belongs to no thread.
unsafe impl<T: Send> Send for Pinned<T> {}
// SAFETY: the host reaches the memory only through `&mut self`.
unsafe impl<T: Sync> Sync for Pinned<T> {}

impl<T: Pod> Pinned<T> {
    pub fn new(gpu: &Arc<Gpu>, len: usize) -> Result<Self> {
        let (host, address) = gpu.allocate_pinned(bytes_of::<T>(len)?)?;
        Ok(Self { device: Buffer::at(gpu, address, len), host: host.cast() })
    }

    pub fn span(&self) -> Span<'_, T> {
        self.device.span()
    }

    /// The memory for the host to read or fill. It first waits for any kernel that may be using it.
    pub fn host(&mut self) -> Result<&mut [T]> {
        self.device.gpu.wait("finishing its work")?;
        // SAFETY: the memory is initialised and lives as long as the GPU, whose stream is idle.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.host, self.device.len) })
    }
}

/// Puts `rows` at the start of pinned memory. Each is a multiple of 16 bytes long.
///
/// A card reads from the host's memory in half the time that it takes to get the same from a core's cache.
#[cfg(target_arch = "x86_64")]
pub(super) fn store_past_caches<T: Pod>(rows: impl Iterator<Item = T>, pinned: &mut [T]) {
    use std::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};
    for (row, pinned) in rows.zip(pinned) {
        let places: &mut [__m128i] = bytemuck::cast_slice_mut(std::slice::from_mut(pinned));
        for (place, &bytes) in places.iter_mut().zip(bytemuck::bytes_of(&row).as_chunks::<16>().0) {
            // SAFETY: the place is aligned and ours, and nothing reads it before the fence.
            unsafe { _mm_stream_si128(place, bytemuck::cast(bytes)) };
        }
    }
    // SAFETY: every x86-64 has it.
    unsafe { _mm_sfence() };
}

/// The same where the GPU is on the host's own chip.
#[cfg(not(target_arch = "x86_64"))]
pub(super) fn store_past_caches<T: Pod>(rows: impl Iterator<Item = T>, pinned: &mut [T]) {
    rows.zip(pinned).for_each(|(row, pinned)| *pinned = row);
}

fn bytes_of<T>(len: usize) -> Result<usize> {
    // The kernels index with 32 bits, and this leaves room for their arithmetic.
    match len.saturating_mul(size_of::<T>()) {
        bytes if bytes > 4 << 30 => {
            Err(Error::Gpu(format!("a buffer of {} MB is more than the kernels can index", bytes >> 20)))
        }
        // `SPARE_BYTES` in checked.cuh, where a refused read falls.
        bytes => Ok(bytes + 2560),
    }
}
