//! What each kernel takes: one struct, field for field that of the same name in `kernels/`.
//!
//! A buffer is passed as a [`Span`] of the kernel's own element type, so its length is always in
//! the elements that the kernel's guard counts. A test compares these structs with the sources.

use num_complex::Complex32;

use super::link::MOST_LAYERS;
use super::memory::Span;
use super::planner::{Kernel, THREADS, WARP};
use crate::model::BANKS;

/// The parameter of one or more kernels.
pub(super) trait Arguments {
    const KERNELS: &[Kernel];
}

macro_rules! arguments {
    ($($(#[$meta:meta])? $name:ident $(<$a:lifetime>)? for [$($kernel:ident),*] { $($field:ident: $type:ty,)* })*) => {
        $(
            $(#[$meta])?
            #[repr(C)]
            pub(super) struct $name$(<$a>)? { $(pub $field: $type,)* }

            impl$(<$a>)? Arguments for $name$(<$a>)? {
                const KERNELS: &'static [Kernel] = &[$(Kernel::$kernel),*];
            }
        )*

        /// Each struct's name, its kernels, and its fields' names and types.
        #[cfg(test)]
        const DECLARED: &[(&str, &[Kernel], &[(&str, &str)])] =
            &[$((stringify!($name), $name::KERNELS, &[$((stringify!($field), stringify!($type))),*])),*];
    };
}

pub(super) type Banks = [[u32; 3]; BANKS];
/// Those after the last are zero.
pub(super) type Layers = [Layer; MOST_LAYERS + 1];
pub(super) type Starts = [u32; THREADS / WARP as usize + 1];

arguments! {
    CrossPower<'a> for [CrossPower] {
        spectra: Span<'a, Complex32>,
        pair_mics: Span<'a, [u32; 2]>,
        mics: u32,
        bins: u32,
        cross: Span<'a, Complex32>,
    }
    FilterBank<'a> for [FilterBank1, FilterBank4, FilterBank8, FilterBank16] {
        cross: Span<'a, Complex32>,
        banks: Span<'a, u32>,
        weights: Span<'a, f32>,
        steps: Span<'a, [u32; 4]>,
        nodes: Span<'a, u32>,
        shares: Span<'a, [f32; 4]>,
        out: Span<'a, f32>,
        rows: u32,
        bins: u32,
        reach: u32,
        eps: f32,
    }
    Whiten<'a> for [WhitenSpectra] {
        spectra: Span<'a, u32>,
        powers: Span<'a, f32>,
        host_notes: Span<'a, f32>,
        levels: Span<'a, [f32; 2]>,
        mics: u32,
        forgetting: f32,
        phases: Span<'a, Complex32>,
        bins: Span<'a, [f32; 2]>,
        notes: Span<'a, f32>,
    }
    Steer<'a> for [Steer] {
        phases: Span<'a, Complex32>,
        bins: Span<'a, [f32; 2]>,
        notes: Span<'a, f32>,
        banks: Banks,
        weights: Span<'a, f32>,
        srp_weights: Span<'a, f32>,
        steps: Span<'a, [u32; 4]>,
        pieces: Span<'a, [u32; 4]>,
        pairs: Span<'a, [u32; 2]>,
        runs: Span<'a, [u32; 4]>,
        places: Span<'a, [u32; 4]>,
        mics: u32,
        row_len: u32,
        shared_len: u32,
        shapes: Span<'a, [f32; 4]>,
        summaries: Span<'a, [f32; 4]>,
    }
    #[derive(Clone, Copy, Default)]
    Layer for [] {
        role: u32,
        groups: u32,
        taps: u32,
        steps: u32,
        to_next_tap: u32,
        to_next_chunk: u32,
        input: u32,
        biases: u32,
        memory: u32,
    }
    Chain<'a> for [Convolve] {
        weights: Span<'a, [f32; 4]>,
        biases: Span<'a, [f32; 4]>,
        input: Span<'a, [f32; 4]>,
        output: Span<'a, f32>,
        memories: Span<'a, f32>,
        gated: Span<'a, f32>,
        positions: u32,
        is_circular: u32,
        dilation: u32,
        run_len: u32,
        input_width: u32,
        output_width: u32,
        plane_bytes: u32,
        signal: u32,
        layers: Layers,
        starts: Starts,
    }
    Gate<'a> for [Gate] {
        summaries: Span<'a, [f32; 4]>,
        notes: Span<'a, f32>,
        fixed_cues: Span<'a, f32>,
        before: Span<'a, [f32; 2]>,
        after: Span<'a, [f32; 2]>,
        shared_len: u32,
        chain: Chain<'a>,
    }
    Vote<'a> for [Vote] {
        shapes: Span<'a, [f32; 4]>,
        gates: Span<'a, [f32; 4]>,
        notes: Span<'a, f32>,
        srp: Span<'a, f32>,
        chain: Chain<'a>,
    }
    Remember<'a> for [Remember] {
        gated: Span<'a, [f32; 4]>,
        memory: Span<'a, f32>,
        signal: Span<'a, f32>,
        items: u32,
    }
    Window<'a> for [ConvolveTiles, SlideWindow] {
        input: Span<'a, f32>,
        taps: Span<'a, [u32; 4]>,
        tiles: Span<'a, [f32; 4]>,
        weights: Span<'a, f32>,
        affine: Span<'a, [f32; 4]>,
        activation: Span<'a, [f32; 4]>,
        out: Span<'a, f32>,
        item_stride: u32,
        group_stride: u32,
        row_stride: u32,
        column_stride: u32,
        rows: u32,
        columns: u32,
        row_step: u32,
        column_step: u32,
        top: u32,
        left: u32,
        out_columns: u32,
        positions: u32,
        outputs: u32,
        group_outputs: u32,
        reduction: u32,
    }
    Rows<'a> for [ReduceRows] {
        input: Span<'a, f32>,
        out: Span<'a, f32>,
        rows: u32,
        len: u32,
        operation: u32,
    }
    Elements<'a> for [Combine] {
        left: Span<'a, f32>,
        right: Span<'a, f32>,
        axes: Span<'a, [u32; 4]>,
        activation: Span<'a, [f32; 4]>,
        out: Span<'a, f32>,
        combination: u32,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCES: [&str; 8] = [
        include_str!("../../../kernels/filter_bank.cu"),
        include_str!("../../../kernels/gate.cu"),
        include_str!("../../../kernels/layers.cu"),
        include_str!("../../../kernels/layers.cuh"),
        include_str!("../../../kernels/operators.cu"),
        include_str!("../../../kernels/steer.cu"),
        include_str!("../../../kernels/vote.cu"),
        include_str!("../../../kernels/whiten.cu"),
    ];

    fn in_cuda(rust_type: &str) -> String {
        match rust_type.strip_prefix("Span<'a, ").and_then(|element| element.strip_suffix('>')) {
            Some(element) => format!("Span<{}>", in_cuda(element)),
            None => match rust_type {
                "f32" => "float",
                "u32" => "unsigned",
                "Complex32" | "[f32; 2]" => "float2",
                "[f32; 4]" => "float4",
                "[u32; 2]" => "uint2",
                "Chain<'a>" => "Chain",
                "Banks" | "Layers" | "Starts" => rust_type,
                "[u32; 4]" => "uint4",
                other => panic!("{other} has no CUDA type"),
            }
            .to_owned(),
        }
    }

    #[test]
    fn each_kernel_takes_its_struct_and_both_sides_have_the_same_fields() {
        let lines = SOURCES.iter().flat_map(|source| source.lines());
        let code = lines.filter_map(|line| line.split("//").next()).collect::<String>().replace("const ", "");
        for &(name, kernels, fields) in DECLARED {
            let body = code.split(&format!("struct {name} {{")).nth(1).unwrap().split('}').next().unwrap();
            let body = body.split("__device__").next().unwrap();
            let declarations = body.split(';').filter_map(|declaration| declaration.trim().split_once(' '));
            let theirs: Vec<_> = declarations
                .flat_map(|(kind, names)| names.split(", ").map(move |name| (name, kind.to_owned())))
                .collect();
            assert_eq!(Vec::from_iter(fields.iter().map(|&(name, kind)| (name, in_cuda(kind)))), theirs);
            for kernel in kernels {
                assert!(code.contains(&format!(" {}(Alarm alarm, {name} ", kernel.name())), "{kernel:?}");
            }
        }
        assert_eq!(DECLARED.iter().map(|(_, kernels, _)| kernels.len()).sum::<usize>(), Kernel::ALL.len());
    }
}
