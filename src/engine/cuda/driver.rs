//! The GPU, owned: one primary context, one stream, one module, and all the memory that they use.
//!
//! It uses cudarc's thin `result` and `sys` layers, because the safe layer needs symbols that a CUDA 10.2
//! driver lacks. The context is current only inside calls of this module's users, which run no code of
//! the host program meanwhile, not even a `tracing` subscriber.
#![allow(unsafe_code)]

use std::ffi::{CString, c_void};
use std::marker::PhantomData;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use cudarc::driver::result::{self, DriverError};
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUfunction_attribute as Function};

use super::planner::{Block, BlockRequest, Footprint, Kernel, Limits};
use crate::error::{Error, Result};

pub(super) const PTX: &str = include_str!("../../../kernels/pinna.ptx");

/// Waking from a sleep takes a server about 40 µs, which is much of any work that is briefer than this.
const BRIEF: Duration = Duration::from_micros(150);

/// Names what was being done when the driver failed.
pub(super) trait Context<T> {
    fn context(self, doing: &str) -> Result<T>;
}

impl<T> Context<T> for Result<T, DriverError> {
    fn context(self, doing: &str) -> Result<T> {
        self.map_err(|error| Error::Gpu(format!("the GPU failed while {doing}: {}", name_of(error))))
    }
}

/// From the driver, which knows codes that are newer than cudarc's list.
fn name_of(error: DriverError) -> String {
    error.error_name().map_or("an unknown error".into(), |name| name.to_string_lossy().into_owned())
}

pub(crate) struct Gpu {
    pub name: String,
    pub capability: (u32, u32),
    /// 1000 × major + 10 × minor.
    pub driver_version: i32,
    pub limits: Limits,
    /// The bytes of all buffers so far, pinned ones included.
    pub(super) allocated_bytes: AtomicUsize,
    pub(super) ran_out_of_memory: AtomicBool,
    allocations: Mutex<Vec<Allocation>>,
    /// Whether work has been queued since the last wait that succeeded.
    is_busy: AtomicBool,
    /// After a wait that was shorter than this, the next one spins for up to as long before it sleeps.
    brief: Duration,
    was_brief: AtomicBool,
    /// The pinned word in which a kernel reports a refused access, for the host and for the device.
    pub(super) alarm: (*mut c_void, sys::CUdeviceptr),
    pub(super) stream: sys::CUstream,
    device: sys::CUdevice,
    pub(super) context: sys::CUcontext,
    finished: sys::CUevent,
    module: sys::CUmodule,
    /// In the order of [`Kernel::ALL`].
    pub(super) functions: Vec<(sys::CUfunction, Footprint)>,
}

enum Allocation {
    Device(sys::CUdeviceptr),
    Pinned(*mut c_void),
}

// SAFETY: the driver's handles may be used from any thread that has made their context current,
// which every use does through `enter`.
unsafe impl Send for Gpu {}
// SAFETY: the driver's calls are thread-safe, and only atomic and locked fields change after `open`.
unsafe impl Sync for Gpu {}

impl Gpu {
    /// The first CUDA device, with the kernels loaded.
    pub fn open() -> Result<Arc<Self>> {
        Self::open_spinning_for(BRIEF)
    }

    /// The same, with another limit to its spinning, which the benchmarks need.
    pub fn open_spinning_for(brief: Duration) -> Result<Arc<Self>> {
        // SAFETY: this only tries to load the driver's library. Without it, any other call panics.
        if !unsafe { sys::is_culib_present() } {
            return Err(Error::Gpu("no NVIDIA driver is installed (libcuda.so.1 was not found)".into()));
        }
        result::init()
            .map_err(|error| Error::Gpu(format!("the NVIDIA driver finds no GPU ({})", name_of(error))))?;
        let device = result::device::get(0).context("looking for a device")?;
        let read = |attribute| read_attribute(device, attribute).context("reading its properties");
        let (limits, mut driver_version) = (read_limits(device).context("reading its limits")?, 0);
        // SAFETY: it writes one integer.
        unsafe { sys::cuDriverGetVersion(&mut driver_version) }
            .result()
            .context("reading its driver's version")?;
        let mut gpu = Self {
            capability: (
                read(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
                read(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            ),
            driver_version,
            allocated_bytes: AtomicUsize::new(0),
            ran_out_of_memory: AtomicBool::new(false),
            allocations: Mutex::default(),
            is_busy: AtomicBool::new(false),
            brief,
            was_brief: AtomicBool::new(false),
            alarm: (null_mut(), 0),
            name: result::device::get_name(device).context("reading its name")?,
            limits,
            // SAFETY: `device` came from the driver, and `drop` releases the context.
            context: unsafe { result::primary_ctx::retain(device) }.context("opening its context")?,
            device,
            stream: null_mut(),
            finished: null_mut(),
            module: null_mut(),
            functions: Vec::new(),
        };
        let current = gpu.enter()?;
        gpu.stream =
            result::stream::create(result::stream::StreamKind::NonBlocking).context("making a stream")?;
        // A blocking event lets the thread sleep without touching the context's flags, which
        // belong to the host program.
        gpu.finished =
            result::event::create(sys::CUevent_flags::CU_EVENT_BLOCKING_SYNC).context("making an event")?;
        let ptx = CString::new(PTX).unwrap_or_default();
        // SAFETY: `ptx` is text that ends in a zero byte.
        gpu.module = match unsafe { result::module::load_data(ptx.as_ptr().cast()) } {
            Err(DriverError(sys::CUresult::CUDA_ERROR_JIT_COMPILER_NOT_FOUND)) => {
                return Err(Error::Gpu(
                    "the driver's PTX compiler is missing (on a Jetson, install nvidia-l4t-3d-core)".into(),
                ));
            }
            loaded => loaded.context("loading the kernels")?,
        };
        for kernel in Kernel::ALL {
            gpu.functions.push(read_function(gpu.module, kernel).context("looking up a kernel")?);
        }
        gpu.alarm = gpu.allocate_pinned(size_of::<u32>())?;
        drop(current);
        tracing::debug!(gpu.name, ?gpu.capability, gpu.driver_version, ?gpu.limits, "loaded the kernels");
        Ok(Arc::new(gpu))
    }

    /// Makes the context current on this thread, until the guard puts the caller's back.
    pub(super) fn enter(&self) -> Result<Current> {
        // SAFETY: the context is retained for as long as `self` lives.
        unsafe { sys::cuCtxPushCurrent_v2(self.context) }.result().context("entering its context")?;
        Ok(Current(PhantomData))
    }

    /// The same, for a caller that is about to put work on the stream.
    pub(super) fn start_work(&self) -> Result<Current> {
        self.is_busy.store(true, Relaxed);
        self.enter()
    }

    /// Device memory, which lives as long as `self`.
    pub(super) fn allocate(&self, bytes: usize) -> Result<sys::CUdeviceptr> {
        let _current = self.enter()?;
        // SAFETY: the context is current, and `drop` frees the memory.
        self.keep(bytes, unsafe { result::malloc_sync(bytes) }, Allocation::Device)
    }

    /// Zeroed host memory, which lives as long as `self`, and its address on the device.
    pub(super) fn allocate_pinned(&self, bytes: usize) -> Result<(*mut c_void, sys::CUdeviceptr)> {
        let (mut address, _current) = (0, self.enter()?);
        // SAFETY: the context is current, and `drop` frees the memory.
        let allocated = unsafe { result::malloc_host(bytes, sys::CU_MEMHOSTALLOC_DEVICEMAP) };
        let host = self.keep(bytes, allocated, Allocation::Pinned)?;
        // SAFETY: that many bytes were just allocated, for mapping.
        unsafe {
            host.write_bytes(0, bytes);
            sys::cuMemHostGetDevicePointer_v2(&mut address, host, 0).result().context("mapping memory")?;
        }
        Ok((host, address))
    }

    fn keep<T: Copy>(
        &self,
        bytes: usize,
        allocated: Result<T, DriverError>,
        kind: fn(T) -> Allocation,
    ) -> Result<T> {
        let is_full = allocated.is_err_and(|error| error.0 == sys::CUresult::CUDA_ERROR_OUT_OF_MEMORY);
        self.ran_out_of_memory.store(is_full, Relaxed);
        let memory = allocated.context("allocating memory")?;
        self.allocated_bytes.fetch_add(bytes, Relaxed);
        self.allocations.lock().unwrap_or_else(PoisonError::into_inner).push(kind(memory));
        Ok(memory)
    }

    /// Returns when all queued work is done. `doing` names all of it, since a fault surfaces only here.
    ///
    /// A fast GPU is awaited by spinning. A slow one, whose host can least spare a core, is slept on.
    pub(super) fn wait(&self, doing: &str) -> Result<()> {
        if !self.is_busy.load(Relaxed) {
            return Ok(());
        }
        let (_current, began) = (self.enter()?, Instant::now());
        let patience = if self.was_brief.load(Relaxed) { self.brief } else { Duration::ZERO };
        let running = Err(DriverError(sys::CUresult::CUDA_ERROR_NOT_READY));
        // SAFETY: the event, the stream and the alarm live as long as `self`, and no kernel runs
        // when the alarm is read.
        let alarm = unsafe {
            let mut state = running;
            while state == running && began.elapsed() < patience {
                state = sys::cuStreamQuery(self.stream).result();
            }
            // The event raises an interrupt, which would hold up a thread that spins.
            if state == running {
                result::event::record(self.finished, self.stream).context(doing)?;
                state = result::event::synchronize(self.finished);
            }
            state.context(doing)?;
            self.alarm.0.cast::<u32>().read_volatile()
        };
        self.was_brief.store(began.elapsed() < self.brief, Relaxed);
        if let Some(kernel) = (alarm as usize).checked_sub(1) {
            let doing = Kernel::ALL.get(kernel).map_or(doing, |kernel| kernel.doing());
            return Err(Error::Gpu(format!(
                "the GPU refused an index out of range while {doing}; please report this"
            )));
        }
        self.is_busy.store(false, Relaxed);
        Ok(())
    }

    pub fn free_bytes(&self) -> Result<usize> {
        let _current = self.enter()?;
        result::mem_get_info().map(|(free, _)| free).context("reading its free memory")
    }

    #[cfg(feature = "bench")]
    pub fn used_bytes(&self) -> Result<usize> {
        let _current = self.enter()?;
        result::mem_get_info().map(|(free, total)| total - free).context("reading its free memory")
    }

    pub fn footprint(&self, kernel: Kernel) -> Footprint {
        self.functions[kernel as usize].1
    }

    /// The largest block up to the request that it can run.
    pub(super) fn block(&self, request: BlockRequest) -> Result<Block> {
        self.limits.block(request, self.footprint(request.kernel))
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // After a device fault every call repeats the error, so none is looked at here.
        if let Ok(_current) = self.enter() {
            // SAFETY: each handle is ours or null, and the buffers and graphs, which keep `self` alive,
            // are gone. The memory is freed only after the stream has finished with it.
            unsafe {
                let _ = (!self.stream.is_null()).then(|| result::stream::synchronize(self.stream));
                for allocation in self.allocations.get_mut().unwrap_or_else(PoisonError::into_inner).drain(..)
                {
                    let _ = match allocation {
                        Allocation::Device(address) => result::free_sync(address),
                        Allocation::Pinned(host) => result::free_host(host),
                    };
                }
                let _ = (!self.module.is_null()).then(|| result::module::unload(self.module));
                let _ = (!self.finished.is_null()).then(|| result::event::destroy(self.finished));
                let _ = (!self.stream.is_null()).then(|| result::stream::destroy(self.stream));
            }
        }
        type Release = unsafe extern "C" fn(sys::CUdevice) -> sys::CUresult;
        // SAFETY: both names have this signature, and `open` retained the context once.
        unsafe {
            let names: [&[u8]; 2] = [b"cuDevicePrimaryCtxRelease_v2", b"cuDevicePrimaryCtxRelease"];
            if let Some(release) = names.into_iter().find_map(|name| sys::culib().get::<Release>(name).ok()) {
                let _ = release(self.device);
            }
        }
    }
}

/// The context is current while this lives. It cannot leave its thread.
pub(super) struct Current(PhantomData<*const ()>);

impl Drop for Current {
    fn drop(&mut self) {
        // SAFETY: this pops what `enter` pushed on the same thread.
        let _ = unsafe { sys::cuCtxPopCurrent_v2(&mut null_mut()) };
    }
}

fn read_attribute(device: sys::CUdevice, attribute: Attribute) -> Result<u32, DriverError> {
    // SAFETY: `device` came from the driver. Only attributes that CUDA 10.2 knows are asked for.
    unsafe { result::device::get_attribute(device, attribute) }.map(|value| value as u32)
}

fn read_limits(device: sys::CUdevice) -> Result<Limits, DriverError> {
    let read = |attribute| read_attribute(device, attribute);
    Ok(Limits {
        multiprocessors: read(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        threads_per_block: read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        registers_per_block: read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK)?,
        shared_bytes_per_block: read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?,
        grid: [
            read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
            read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
            read(Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
        ],
    })
}

fn read_function(module: sys::CUmodule, kernel: Kernel) -> Result<(sys::CUfunction, Footprint), DriverError> {
    // SAFETY: `module` is loaded.
    let function =
        unsafe { result::module::get_function(module, CString::new(kernel.name()).unwrap_or_default()) }?;
    let read = |attribute| {
        // SAFETY: `function` belongs to it.
        unsafe { result::function::get_function_attribute(function, attribute) }.map(|value| value as u32)
    };
    let footprint = Footprint {
        registers: read(Function::CU_FUNC_ATTRIBUTE_NUM_REGS)?,
        shared_bytes: read(Function::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
        max_threads: read(Function::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
    };
    Ok((function, footprint))
}
