//! A series of launches, recorded once and started with one call.
#![allow(unsafe_code)]

use std::ffi::c_char;
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::result::DriverError;
use cudarc::driver::sys::{self, CUgraph, CUgraphExec, CUgraphNode, CUresult};

use super::driver::{Context, Gpu};
use super::queue::Queue;
use crate::error::Result;

const RECORDING: &str = "recording its kernels";

/// It holds the addresses of the buffers that its kernels were given, and the GPU that owns those.
pub(super) struct Graph {
    gpu: Arc<Gpu>,
    ready: CUgraphExec,
}

// SAFETY: a graph belongs to no thread, and every use enters the context first.
unsafe impl Send for Graph {}

impl Graph {
    /// Runs nothing: what `launch` queues is only noted.
    pub fn record(gpu: &Arc<Gpu>, launch: impl FnOnce(&Queue) -> Result<()>) -> Result<Self> {
        let (queue, mut recorded) = (Queue::new(gpu)?, null_mut());
        // Any other mode would forbid some calls to the host program's other threads meanwhile.
        let mode = sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
        // SAFETY: the stream is ours, and the capture ends below whatever `launch` returns.
        unsafe { sys::cuStreamBeginCapture_v2(gpu.stream, mode) }.result().context(RECORDING)?;
        let launched = launch(&queue);
        // SAFETY: as above.
        let ended = unsafe { sys::cuStreamEndCapture(gpu.stream, &mut recorded) }.result().context(RECORDING);
        let ready = launched.and(ended).and_then(|()| instantiate(recorded).context(RECORDING));
        if !recorded.is_null() {
            // SAFETY: an instance does not need the graph that it was made from.
            let _ = unsafe { sys::cuGraphDestroy(recorded) };
        }
        Ok(Self { gpu: Arc::clone(gpu), ready: ready? })
    }

    pub fn launch(&self) -> Result<()> {
        let _current = self.gpu.start_work()?;
        // SAFETY: the context is current, and the buffers live as long as the GPU.
        unsafe { sys::cuGraphLaunch(self.ready, self.gpu.stream) }.result().context("starting its kernels")
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if let Ok(_current) = self.gpu.enter() {
            // SAFETY: it is ours, and the driver lets a launch that is under way finish first.
            let _ = unsafe { sys::cuGraphExecDestroy(self.ready) };
        }
    }
}

/// Through CUDA 10's entry point, which later drivers keep.
fn instantiate(recorded: CUgraph) -> Result<CUgraphExec, DriverError> {
    type Instantiate =
        unsafe extern "C" fn(*mut CUgraphExec, CUgraph, *mut CUgraphNode, *mut c_char, usize) -> CUresult;
    let mut ready = null_mut();
    // SAFETY: the symbol has this signature, and needs neither a place for a node nor a log.
    unsafe {
        let found = sys::culib().get::<Instantiate>(b"cuGraphInstantiate");
        let instantiate = found.map_err(|_| DriverError(CUresult::CUDA_ERROR_NOT_FOUND))?;
        instantiate(&mut ready, recorded, null_mut(), null_mut(), 0).result()?;
    }
    Ok(ready)
}
