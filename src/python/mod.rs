//! `pinna._native`: the compiled part of the Python package, whose typed face is in `assets/python`.
//!
//! Every call that works or waits does so without the GIL, and returns within a moment, so that Python
//! can act on Ctrl-C. Audio crosses over as bytes, which ties the module to no version of NumPy.

mod array;
mod controls;
mod device_array;
mod dlpack;
mod errors;
mod filter_bank;
mod hop;
mod live;
mod network;
mod options;
mod pipeline;
mod replay;
mod segments;
mod stream;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use super::{
        array::Array, controls::Controls, device_array::DeviceArray, filter_bank::FilterBank,
        network::Network, pipeline::Pipeline, stream::Stream,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the `pinna` program, and returns its exit status.
    #[pyfunction]
    fn main(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| crate::app::main_with(arguments))
    }
}
