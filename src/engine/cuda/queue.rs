//! Launches on the GPU's stream. They run on after the queue is gone, until someone waits for them.
#![allow(unsafe_code)]

use std::ffi::c_void;

use cudarc::driver::{result, sys};

use super::arguments::Arguments;
use super::driver::{Context, Current, Gpu};
use super::planner::Launch;
use crate::error::Result;

/// As `Alarm` in checked.cuh: a span of one word, and what to put there.
#[repr(C)]
struct Alarm {
    flag: sys::CUdeviceptr,
    flag_len: u64,
    stage: u32,
}

/// The context is current while this lives.
pub(super) struct Queue<'gpu> {
    pub gpu: &'gpu Gpu,
    _current: Current,
}

impl<'gpu> Queue<'gpu> {
    pub fn new(gpu: &'gpu Gpu) -> Result<Self> {
        Ok(Self { _current: gpu.start_work()?, gpu })
    }

    pub fn launch<A: Arguments>(&self, launch: Launch, arguments: &A) -> Result<()> {
        let Launch { kernel, grid, threads, shared_bytes } = launch;
        assert!(A::KERNELS.contains(&kernel), "{kernel:?} takes other arguments");
        if grid.contains(&0) {
            return Ok(());
        }
        let alarm = Alarm { flag: self.gpu.alarm.1, flag_len: 1, stage: kernel as u32 + 1 };
        let mut parameters =
            [(&raw const alarm).cast::<c_void>(), (&raw const *arguments).cast()].map(<*const _>::cast_mut);
        let (function, stream) = (self.gpu.functions[kernel as usize].0, self.gpu.stream);
        // SAFETY: these are the kernel's two parameters, and the driver copies them before it returns.
        // They reach memory only through spans, whose lengths the kernel checks.
        unsafe {
            result::launch_kernel(
                function,
                grid.into(),
                (threads, 1, 1),
                shared_bytes,
                stream,
                &mut parameters,
            )
        }
        .context(kernel.doing())
    }
}
