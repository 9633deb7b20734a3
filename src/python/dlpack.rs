//! DLPack's tensors in Python's capsules, as dlpack.h lays them out before version 1. Every framework still
//! reads and writes that form, and those of JetPack 5 know no other.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

use pyo3::ffi;
use pyo3::prelude::*;

/// A consumer renames the capsule when it takes over the duty to call the deleter.
const UNUSED: &CStr = c"dltensor";
/// `kDLCUDA`, and the first device.
pub(super) const FIRST_GPU: (i32, i32) = (2, 0);

#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub(super) struct DataType {
    code: u8,
    bits: u8,
    lanes: u16,
}

impl DataType {
    pub const FLOAT32: Self = Self { code: 2, bits: 32, lanes: 1 };
    pub const COMPLEX64: Self = Self { code: 5, bits: 64, lanes: 1 };
}

#[repr(C)]
struct Tensor {
    data: *mut c_void,
    device: [i32; 2],
    dimensions: i32,
    data_type: DataType,
    shape: *mut i64,
    /// In elements. They are null for an array in C's order.
    strides: *mut i64,
    byte_offset: u64,
}

#[repr(C)]
struct ManagedTensor {
    tensor: Tensor,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut ManagedTensor)>,
}

/// What a capsule says of its array.
pub(super) struct Description {
    pub address: u64,
    pub data_type: DataType,
    pub shape: Vec<usize>,
    pub strides: Option<Vec<i64>>,
}

/// Reads a capsule without taking it over, so the array lives as long as the capsule does.
pub(super) fn describe(capsule: &Bound<PyAny>) -> PyResult<Description> {
    // SAFETY: this checks that the object is a capsule of that name.
    let managed = unsafe { ffi::PyCapsule_GetPointer(capsule.as_ptr(), UNUSED.as_ptr()) };
    // SAFETY: such a capsule holds a `ManagedTensor`.
    let tensor = &unsafe { managed.cast::<ManagedTensor>().as_ref() }
        .ok_or_else(|| PyErr::fetch(capsule.py()))?
        .tensor;
    // SAFETY: its shape, and its strides unless they are null, have a number for each dimension.
    let read =
        |numbers: *mut i64| (0..tensor.dimensions as usize).map(move |axis| unsafe { *numbers.add(axis) });
    Ok(Description {
        address: tensor.data as u64 + tensor.byte_offset,
        data_type: tensor.data_type,
        shape: read(tensor.shape).map(|len| len as usize).collect(),
        strides: (!tensor.strides.is_null()).then(|| read(tensor.strides).collect()),
    })
}

/// A tensor with all that it points to. It begins with the part that the consumer sees.
#[repr(C)]
struct Offer<T> {
    managed: ManagedTensor,
    shape: Vec<i64>,
    owner: T,
}

/// A capsule of float32 in C's order on the first GPU. Any thread may drop `owner`, with the GIL or without.
pub(super) fn offer<'py, T: Send + 'static>(
    py: Python<'py>,
    address: u64,
    shape: &[usize],
    owner: T,
) -> PyResult<Bound<'py, PyAny>> {
    unsafe extern "C" fn delete<T>(managed: *mut ManagedTensor) {
        // SAFETY: DLPack calls this once, with the pointer that was made below.
        drop(unsafe { Box::from_raw(managed.cast::<Offer<T>>()) });
    }
    unsafe extern "C" fn delete_if_unused<T>(capsule: *mut ffi::PyObject) {
        // SAFETY: Python calls this with the capsule, whose tensor is still ours if its name is.
        unsafe {
            if ffi::PyCapsule_IsValid(capsule, UNUSED.as_ptr()) == 1 {
                delete::<T>(ffi::PyCapsule_GetPointer(capsule, UNUSED.as_ptr()).cast());
            }
        }
    }
    let mut shape: Vec<i64> = shape.iter().map(|&len| len as i64).collect();
    let tensor = Tensor {
        data: address as *mut c_void,
        device: FIRST_GPU.into(),
        dimensions: shape.len() as i32,
        data_type: DataType::FLOAT32,
        shape: shape.as_mut_ptr(),
        strides: null_mut(),
        byte_offset: 0,
    };
    let managed = ManagedTensor { tensor, context: null_mut(), deleter: Some(delete::<T>) };
    let offer = Box::into_raw(Box::new(Offer { managed, shape, owner }));
    // SAFETY: the name is static, and the result is a new reference or null.
    unsafe {
        Bound::from_owned_ptr_or_err(
            py,
            ffi::PyCapsule_New(offer.cast(), UNUSED.as_ptr(), Some(delete_if_unused::<T>)),
        )
    }
}
