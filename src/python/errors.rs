//! The crate's errors as the exceptions of `pinna/_errors.py`.

use pyo3::{PyErr, import_exception};

use crate::error::Error;

import_exception!(pinna._errors, InputError);
import_exception!(pinna._errors, GpuError);
import_exception!(pinna._errors, DeviceError);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Input(message) => InputError::new_err(message),
            Error::Gpu(message) => GpuError::new_err(message),
            Error::System(message) => DeviceError::new_err(message),
        }
    }
}

/// What any use of a closed object gives.
pub(super) fn closed() -> Error {
    Error::Input("this has been closed, or its input has ended; make a new one".into())
}
