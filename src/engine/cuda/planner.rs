//! Every launch is sized here, against the device's limits and the kernel's own needs.

use crate::error::{Error, Result};

pub(super) const WARP: u32 = 32;
/// Of a block of each of the locator's kernels, as in common.cuh.
pub(super) const THREADS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kernel {
    CrossPower,
    FilterBank1,
    FilterBank4,
    FilterBank8,
    FilterBank16,
    WhitenSpectra,
    Steer,
    Gate,
    Vote,
    Convolve,
    Remember,
    ConvolveTiles,
    SlideWindow,
    ReduceRows,
    Combine,
}

impl Kernel {
    pub const ALL: [Self; 15] = [
        Self::CrossPower,
        Self::FilterBank1,
        Self::FilterBank4,
        Self::FilterBank8,
        Self::FilterBank16,
        Self::WhitenSpectra,
        Self::Steer,
        Self::Gate,
        Self::Vote,
        Self::Convolve,
        Self::Remember,
        Self::ConvolveTiles,
        Self::SlideWindow,
        Self::ReduceRows,
        Self::Combine,
    ];

    /// Its name in the PTX.
    pub fn name(self) -> &'static str {
        match self {
            Self::CrossPower => "cross_power",
            Self::FilterBank1 => "filter_bank_1",
            Self::FilterBank4 => "filter_bank_4",
            Self::FilterBank8 => "filter_bank_8",
            Self::FilterBank16 => "filter_bank_16",
            Self::WhitenSpectra => "whiten_spectra",
            Self::Steer => "steer",
            Self::Gate => "gate",
            Self::Vote => "vote",
            Self::Convolve => "convolve",
            Self::Remember => "remember",
            Self::ConvolveTiles => "convolve_tiles",
            Self::SlideWindow => "slide_window",
            Self::ReduceRows => "reduce_rows",
            Self::Combine => "combine",
        }
    }

    /// Its stage, as it reads after "while".
    pub fn doing(self) -> &'static str {
        match self {
            Self::CrossPower => "computing cross-power spectra",
            Self::FilterBank1 | Self::FilterBank4 | Self::FilterBank8 | Self::FilterBank16 => {
                "computing the filter bank"
            }
            Self::WhitenSpectra => "whitening the spectra",
            Self::Steer => "steering the maps",
            Self::Gate => "weighing the banks",
            Self::Vote => "pooling the banks' votes",
            Self::Convolve => "running a convolution",
            Self::Remember => "running a memory layer",
            Self::ConvolveTiles | Self::SlideWindow | Self::ReduceRows | Self::Combine => {
                "running your network"
            }
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub multiprocessors: u32,
    pub threads_per_block: u32,
    pub registers_per_block: u32,
    pub shared_bytes_per_block: u32,
    pub grid: [u32; 3],
}

/// What a kernel needs, as compiled for one device.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Footprint {
    /// Per thread.
    pub registers: u32,
    /// Declared in the kernel.
    pub shared_bytes: u32,
    pub max_threads: u32,
}

/// What a stage would like its blocks to be.
#[derive(Clone, Copy)]
pub(super) struct BlockRequest {
    pub kernel: Kernel,
    /// Whole warps. It is halved until it fits.
    pub threads: u32,
    pub least_threads: u32,
    /// Dynamic shared memory: so much for the block, and so much for each of its threads.
    pub shared_bytes: [u32; 2],
}

impl BlockRequest {
    /// For a kernel that works with any number of warps and has no dynamic shared memory.
    pub fn threads(kernel: Kernel, threads: u32) -> Self {
        Self { kernel, threads, least_threads: WARP, shared_bytes: [0, 0] }
    }

    /// For a kernel whose block cannot shrink.
    pub fn exactly(kernel: Kernel, threads: usize, shared_bytes: usize) -> Self {
        let threads = threads as u32;
        Self { kernel, threads, least_threads: threads, shared_bytes: [shared_bytes as u32, 0] }
    }
}

/// A block size that the device can run.
#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    kernel: Kernel,
    pub threads: u32,
    shared_bytes: u32,
    max_grid: [u32; 3],
}

/// A launch that the device can run. One with an empty grid does nothing.
#[derive(Clone, Copy, Debug)]
pub(super) struct Launch {
    pub kernel: Kernel,
    pub grid: [u32; 3],
    pub threads: u32,
    pub shared_bytes: u32,
}

impl Limits {
    #[cfg(test)]
    pub const NANO: Self = Self {
        multiprocessors: 1,
        threads_per_block: 1024,
        registers_per_block: 32_768,
        shared_bytes_per_block: 49_152,
        grid: [i32::MAX as u32, 65_535, 65_535],
    };

    /// Halves the requested block until it fits.
    pub(super) fn block(&self, request: BlockRequest, footprint: Footprint) -> Result<Block> {
        let BlockRequest { kernel, shared_bytes: [per_block, per_thread], .. } = request;
        let fits = |&threads: &u32| {
            // Registers are handed out in eights to a thread, and to four warps at a time.
            let registers = footprint.registers.next_multiple_of(8) * threads.next_multiple_of(4 * WARP);
            threads <= self.threads_per_block.min(footprint.max_threads)
                && registers <= self.registers_per_block
                && footprint.shared_bytes + per_block + per_thread * threads <= self.shared_bytes_per_block
        };
        let sizes = std::iter::successors(Some(request.threads), |threads| Some(threads / 2));
        let threads =
            sizes.take_while(|&threads| threads >= request.least_threads).find(fits).ok_or_else(|| {
                Error::Gpu(format!(
                    "the GPU has too few registers or too little shared memory for {}",
                    kernel.doing()
                ))
            })?;
        Ok(Block { kernel, threads, shared_bytes: per_block + per_thread * threads, max_grid: self.grid })
    }
}

impl Block {
    /// Its kernel, threads and dynamic shared bytes.
    pub fn sizes(self) -> (Kernel, u32, u32) {
        (self.kernel, self.threads, self.shared_bytes)
    }

    pub fn over(self, grid: [usize; 3]) -> Result<Launch> {
        let Self { kernel, threads, shared_bytes, max_grid } = self;
        if grid.iter().zip(max_grid).any(|(&blocks, most)| blocks > most as usize) {
            return Err(Error::Gpu(format!(
                "{} needs {grid:?} blocks, and the GPU allows {max_grid:?}",
                kernel.doing()
            )));
        }
        Ok(Launch { kernel, grid: grid.map(|blocks| blocks as u32), threads, shared_bytes })
    }

    /// Enough blocks for `threads` threads in each of `rows` rows.
    pub fn covering(self, threads: usize, rows: usize) -> Result<Launch> {
        self.over([threads.div_ceil(self.threads as usize), rows, 1])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(registers: u32, request: BlockRequest) -> Result<Block> {
        Limits::NANO.block(request, Footprint { registers, shared_bytes: 1000, max_threads: 1024 })
    }

    #[test]
    fn a_block_shrinks_to_the_registers_and_the_shared_memory() {
        let request = BlockRequest::threads(Kernel::Steer, 1024);
        assert_eq!(
            [32, 33, 65, 255].map(|registers| plan(registers, request).unwrap().threads),
            [1024, 512, 256, 128]
        );
        assert_eq!(plan(32, BlockRequest { shared_bytes: [0, 96], ..request }).unwrap().threads, 256);
        let message = plan(255, BlockRequest { least_threads: 256, ..request }).unwrap_err().to_string();
        assert!(message.contains("too few registers") && message.contains("steering the maps"), "{message}");
    }

    #[test]
    fn a_grid_beyond_the_device_is_refused() {
        let block = plan(32, BlockRequest::threads(Kernel::Vote, 128)).unwrap();
        assert!(
            block.over([1, 65_535, 1]).is_ok()
                && block.over([1, 65_536, 1]).is_err()
                && block.over([1 << 32, 1, 1]).is_err()
        );
    }
}
