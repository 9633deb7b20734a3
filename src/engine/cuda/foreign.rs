//! Device memory that is shared with another framework in the same context: theirs that a kernel of ours
//! uses, and ours that they get to keep.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::Arc;

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUpointer_attribute as Attribute};

use super::driver::{Context, Gpu};
use super::memory::Span;
use crate::error::{Result, refuse};

/// Elements on the device that are another's.
pub(crate) struct Borrowed<'owner, T> {
    address: sys::CUdeviceptr,
    len: usize,
    owner: PhantomData<&'owner [T]>,
}

impl<T> Borrowed<'_, T> {
    /// Refuses an address that the kernels cannot reach, since a fault would end the owner's context too.
    ///
    /// # Safety
    /// If the driver knows `address`, there must be `len` elements from there on for as long as this lives.
    pub unsafe fn new(gpu: &Gpu, address: u64, len: usize) -> Result<Self> {
        if len > 0 {
            let _current = gpu.enter()?;
            // SAFETY: these attributes have these types.
            let (device, context) = unsafe {
                (
                    attribute::<i32>(address, Attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL),
                    attribute::<sys::CUcontext>(address, Attribute::CU_POINTER_ATTRIBUTE_CONTEXT),
                )
            };
            if device != Ok(0) {
                refuse!("it is not in the first GPU's memory; choose the GPU with CUDA_VISIBLE_DEVICES");
            }
            // Memory from a pool belongs to no context.
            if context.is_ok_and(|context| !context.is_null() && context != gpu.context) {
                refuse!(
                    "it is not in the GPU's primary context; with PyCUDA, import pycuda.autoprimaryctx in place of autoinit"
                );
            }
            if !address.is_multiple_of(size_of::<T>() as u64) {
                refuse!("it is not aligned to {} bytes; give a copy", size_of::<T>());
            }
        }
        Ok(Self { address, len, owner: PhantomData })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub(super) fn span(&self, range: Range<usize>) -> Span<'_, T> {
        assert!(range.end <= self.len);
        let len = range.len().try_into().expect("a launch is short enough for 32 bits");
        // SAFETY: `new` was promised these elements.
        unsafe { Span::at(self.address + (range.start * size_of::<T>()) as u64, len) }
    }
}

/// Floats on the device that others may use on any stream until this is dropped.
pub(crate) struct Exported {
    gpu: Arc<Gpu>,
    address: sys::CUdeviceptr,
    len: usize,
}

impl Exported {
    pub fn new(gpu: &Arc<Gpu>, len: usize) -> Result<Self> {
        let (bytes, _current) = (len.max(1).saturating_mul(size_of::<f32>()), gpu.enter()?);
        // SAFETY: the context is current, and `drop` frees the memory.
        let address = unsafe { result::malloc_sync(bytes) }.context("allocating memory")?;
        Ok(Self { gpu: Arc::clone(gpu), address, len })
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn borrow(&self) -> Borrowed<'_, f32> {
        Borrowed { address: self.address, len: self.len, owner: PhantomData }
    }
}

impl Drop for Exported {
    fn drop(&mut self) {
        // A framework lets go of an array as soon as it has queued the last kernel that reads it.
        if let Ok(_current) = self.gpu.enter() {
            let _ = result::ctx::synchronize();
            // SAFETY: the memory is ours, and no kernel runs that could use it.
            let _ = unsafe { result::free_sync(self.address) };
        }
    }
}

impl Gpu {
    /// The stream, as DLPack names it to an array's owner, who then makes it wait for that array.
    pub fn stream_handle(&self) -> usize {
        self.stream as usize
    }

    /// Waits for the work on every stream of the context, whoever has queued it.
    pub fn wait_for_others(&self) -> Result<()> {
        let _current = self.enter()?;
        result::ctx::synchronize().context("waiting for its input")
    }
}

/// # Safety
/// `T` must be the type of the attribute `which`, and a context must be current.
unsafe fn attribute<T>(address: sys::CUdeviceptr, which: Attribute) -> Result<T, DriverError> {
    let mut value = MaybeUninit::<T>::uninit();
    // SAFETY: the driver writes one `T` if it succeeds.
    unsafe {
        sys::cuPointerGetAttribute(value.as_mut_ptr().cast::<c_void>(), which, address).result()?;
        Ok(value.assume_init())
    }
}
