//! The host's side of the kernels in `kernels/`.

mod arguments;
#[cfg(feature = "bench")]
mod bench;
mod budget;
mod chains;
mod driver;
mod engine;
mod filter_bank;
mod filter_bank_engine;
#[cfg(feature = "python")]
mod foreign;
#[cfg(test)]
mod gpu_tests;
mod graph;
mod link;
mod memory;
mod network;
mod nodes;
mod onnx;
mod operators;
mod packing;
mod planner;
mod queue;
mod rounds;
mod stack;
mod steering;
mod weights;
mod whitening;

#[cfg(feature = "bench")]
pub use bench::FilterBankKernel;
pub(crate) use budget::bytes_needed;
pub(crate) use driver::Gpu;
pub(crate) use engine::CudaEngine;
pub(crate) use filter_bank_engine::CudaFilterBank;
#[cfg(feature = "python")]
pub(crate) use foreign::{Borrowed, Exported};
#[cfg(test)]
pub(crate) use gpu_tests::{as_it_is_and_as_a_nano, passes_with_a_stand_in};
pub(crate) use network::CudaNetwork;
pub(crate) use onnx::CudaOnnx;

#[cfg(test)]
mod tests {
    use super::driver::PTX;
    use super::planner::Kernel;

    #[test]
    fn the_ptx_has_every_kernel_and_suits_a_cuda_10_2_driver() {
        assert!(PTX.contains("\n.version 6.5\n.target sm_50\n"));
        assert_eq!(PTX.matches(".visible .entry").count(), Kernel::ALL.len());
        for (index, kernel) in Kernel::ALL.into_iter().enumerate() {
            assert_eq!(kernel as usize, index);
            assert!(PTX.contains(&format!(".visible .entry {}(", kernel.name())), "{kernel:?}");
        }
    }

    #[test]
    fn the_ptx_was_made_from_these_sources() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/kernels");
        let mut paths: Vec<_> =
            std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
        paths
            .retain(|path| path.extension().is_some_and(|extension| extension == "cu" || extension == "cuh"));
        paths.sort();
        let sources: Vec<u8> = paths.iter().flat_map(|path| std::fs::read(path).unwrap()).collect();
        let stamp = format!("CRC-32 {:08x}", crc32fast::hash(&sources));
        assert!(PTX.lines().next().unwrap().contains(&stamp), "kernels/pinna.ptx is stale: run `make ptx`");
    }
}
