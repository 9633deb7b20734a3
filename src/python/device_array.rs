//! Arrays on the GPU, by DLPack or the CUDA array interface: a framework's that we are lent, and ours.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::sync::Arc;

use num_complex::Complex32;
use pyo3::exceptions::{PyBufferError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyTuple};

use super::dlpack::{self, DataType, Description, FIRST_GPU};
use crate::engine::cuda::{Borrowed, Exported, Gpu};
use crate::error::{Error, Result};

/// A type of element, as people, DLPack and the array interface name it.
pub(super) trait Element {
    const NAMES: (&str, DataType, &str);
}

impl Element for f32 {
    const NAMES: (&str, DataType, &str) = ("float32", DataType::FLOAT32, "<f4");
}

impl Element for Complex32 {
    const NAMES: (&str, DataType, &str) = ("complex64", DataType::COMPLEX64, "<c8");
}

/// A framework's array. Whatever goes on our stream from now on runs after the work that was queued for it.
pub(super) struct Lent<T> {
    pub shape: Vec<usize>,
    pub is_read_only: bool,
    name: &'static str,
    address: u64,
    /// The capsule or the array, which keeps the memory.
    _owner: Py<PyAny>,
    element: PhantomData<T>,
}

impl<T: Element> Lent<T> {
    /// `name` is the argument's, for messages.
    pub fn new(name: &'static str, array: &Bound<PyAny>, gpu: &Gpu) -> PyResult<Self> {
        let (py, (type_name, data_type, typestr)) = (array.py(), T::NAMES);
        let (owner, address, shape, strides, is_right_type, is_read_only);
        // Only DLPack tells PyTorch's current stream, so it comes first.
        if array.hasattr("__dlpack__")? {
            let stream = [("stream", gpu.stream_handle())].into_py_dict(py)?;
            owner = array.call_method("__dlpack__", (), Some(&stream))?;
            let found: Description = dlpack::describe(&owner)?;
            (address, shape, strides) = (found.address, found.shape, found.strides);
            (is_right_type, is_read_only) = (found.data_type == data_type, false);
        } else {
            let interface = array.getattr("__cuda_array_interface__")?;
            (address, is_read_only) = interface.get_item("data")?.extract()?;
            shape = interface.get_item("shape")?.extract()?;
            let bytes: Option<Vec<i64>> = interface.call_method1("get", ("strides",))?.extract()?;
            strides = bytes.map(|bytes| bytes.iter().map(|bytes| bytes / size_of::<T>() as i64).collect());
            is_right_type = interface.get_item("typestr")?.eq(typestr)?;
            owner = array.clone();
            // Most of those who have only this interface leave out which stream writes the array.
            py.detach(|| gpu.wait_for_others())?;
        }
        if !is_right_type {
            return Err(PyTypeError::new_err(format!(
                "{name} has another type than {type_name}; convert it"
            )));
        }
        if strides.is_some_and(|strides| !is_contiguous(&shape, &strides)) {
            return Err(
                Error::Input(format!("{name} is not contiguous in C's order; give a copy that is")).into()
            );
        }
        Ok(Self { shape, is_read_only, name, address, _owner: owner.unbind(), element: PhantomData })
    }

    pub fn borrow(&self, gpu: &Gpu) -> Result<Borrowed<'_, T>> {
        // SAFETY: by either protocol the owner has that many elements there, and `self` keeps the owner.
        unsafe { Borrowed::new(gpu, self.address, self.shape.iter().product()) }
            .map_err(|error| error.about(self.name))
    }
}

fn is_contiguous(shape: &[usize], strides: &[i64]) -> bool {
    let has_its_stride = |axis: usize| {
        shape[axis] == 1 || strides.get(axis) == Some(&(shape[axis + 1..].iter().product::<usize>() as i64))
    };
    shape.contains(&0) || (0..shape.len()).all(has_its_stride)
}

/// float32 on the GPU, which `torch.from_dlpack`, `cupy.from_dlpack` and `cupy.asarray` take without a copy.
///
/// It is complete when it is returned, so any stream may read it at once.
#[pyclass(frozen, module = "pinna")]
pub(super) struct DeviceArray {
    pub(super) memory: Arc<Exported>,
    pub(super) shape: Vec<usize>,
}

#[pymethods]
impl DeviceArray {
    /// The length of each axis.
    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.shape)
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<Bound<PyAny>>,
        max_version: Option<Bound<PyAny>>,
        dl_device: Option<(i32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        // No stream has anything to wait for, and a consumer of any version takes the first form.
        let _ = (stream, max_version);
        if copy == Some(true) || dl_device.is_some_and(|device| device != FIRST_GPU) {
            return Err(PyBufferError::new_err(
                "pinna does not copy or move this array; take it as it is, and then do so",
            ));
        }
        dlpack::offer(py, self.memory.address(), &self.shape, Arc::clone(&self.memory))
    }

    fn __dlpack_device__(&self) -> (i32, i32) {
        FIRST_GPU
    }

    #[getter]
    fn __cuda_array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (interface, address) =
            (PyDict::new(py), if self.shape.contains(&0) { 0 } else { self.memory.address() });
        interface.set_item("version", 3)?;
        interface.set_item("shape", self.shape(py)?)?;
        interface.set_item("typestr", f32::NAMES.2)?;
        interface.set_item("data", (address, false))?;
        Ok(interface)
    }

    fn __repr__(&self, py: Python) -> PyResult<String> {
        Ok(format!("<pinna.DeviceArray of float32, shape {}>", self.shape(py)?))
    }
}
