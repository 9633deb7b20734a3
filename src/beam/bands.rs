//! Values for each bin, and their means over the networks' bands, which `recipe/beam/features.py` defines.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use crate::dsp::complex_simd::{LANES, Real, StoredX16};
use crate::model::beam::{ACTIVITY_BANDS, BANDS};

/// The beams leave out only the bin at half the rate.
pub(super) const BINS: usize = 512;
/// Bins are worked on in chunks of one vector.
pub(super) const CHUNKS: usize = BINS / LANES;

pub(super) type PerBin = [f32; BINS];
pub(super) type Spectrum = [StoredX16; CHUNKS];

/// This is added to every power that divides, so that digital silence gives zeros.
pub(super) const SILENT_POWER: f32 = 1e-20;

/// The bands of the beam network, as runs of so many bands that are each so many bins wide.
/// They are narrow where a voice's harmonics carry its power.
const RUNS: [(usize, usize); 7] = [(1, 4), (68, 1), (36, 2), (16, 4), (12, 8), (9, 16), (2, 32)];
/// The last sixteen make up the activity network's three highest bands, of 64, 80 and 112 bins.
const ACTIVITY_RUNS: [(usize, usize); 4] = [(4, 8), (4, 16), (5, 32), (16, 16)];

/// Where the mean of each band lies in a [`Pyramid`].
const fn places<const N: usize>(runs: &[(usize, usize)]) -> [u16; N] {
    let (mut places, mut band, mut bin, mut run, mut first_band) = ([0; N], 0, 0, 0, 0);
    while band < N {
        if band == first_band + runs[run].0 {
            (run, first_band) = (run + 1, band);
        }
        let width = runs[run].1;
        places[band] = (2 * BINS - 2 * BINS / width + bin / width) as u16;
        (band, bin) = (band + 1, bin + width);
    }
    places
}

/// The vector of `values` with this index.
#[inline(always)]
pub(super) fn at<S: Simd>(simd: S, values: &[f32], chunk: usize) -> Real<S> {
    Real::load_array_ref(simd, &values.as_chunks().0[chunk])
}

/// The values of all bins, then the means of each two, of each four, and so on up to 32.
#[repr(align(64))]
pub(super) struct Pyramid([[f32; LANES]; 2 * CHUNKS]);

impl Pyramid {
    pub const EMPTY: Self = Self([[0.0; LANES]; 2 * CHUNKS]);

    /// The means over the beam network's bands. `bins` gives each chunk.
    #[inline(always)]
    pub fn bands<S: Simd>(&mut self, simd: S, bins: impl Fn(usize) -> Real<S>) -> [f32; BANDS] {
        self.build(simd, bins);
        self.pick(&const { places(&RUNS) })
    }

    /// The same for the activity network's.
    #[inline(always)]
    pub fn activity_bands<S: Simd>(
        &mut self,
        simd: S,
        bins: impl Fn(usize) -> Real<S>,
    ) -> [f32; ACTIVITY_BANDS] {
        self.build(simd, bins);
        let mut means: [f32; 29] = self.pick(&const { places(&ACTIVITY_RUNS) });
        for (band, parts) in [(13, 13..17), (14, 17..22), (15, 22..29)] {
            means[band] = means[parts.clone()].iter().sum::<f32>() / parts.len() as f32;
        }
        means.as_chunks().0[0]
    }

    #[inline(always)]
    fn build<S: Simd>(&mut self, simd: S, bins: impl Fn(usize) -> Real<S>) {
        for (chunk, values) in self.0[..CHUNKS].iter_mut().enumerate() {
            bins(chunk).store_array(values);
        }
        halve(simd, self);
    }

    fn pick<const N: usize>(&self, places: &[u16; N]) -> [f32; N] {
        std::array::from_fn(|band| self.0.as_flattened()[usize::from(places[band]) % (2 * BINS)])
    }
}

#[simd]
fn halve<S: Simd>(simd: S, Pyramid(chunks): &mut Pyramid) {
    for index in 0..CHUNKS - 1 {
        let (even, odd) = Real::load_array(simd, chunks[2 * index])
            .deinterleave(Real::load_array(simd, chunks[2 * index + 1]));
        chunks[CHUNKS + index] = ((even + odd) * 0.5).to_array();
    }
}

/// One over the width of each of the beam network's bands.
pub(super) const PER_WIDTH: [f32; BANDS] = {
    let (mut values, mut run, mut band, mut first) = ([0.0; BANDS], 0, 0, 0);
    while band < BANDS {
        if band == first + RUNS[run].0 {
            (run, first) = (run + 1, band);
        }
        (values[band], band) = (1.0 / RUNS[run].1 as f32, band + 1);
    }
    values
};

/// Gives each bin the value of its band.
#[inline(always)]
pub(super) fn spread(values: &[f32; BANDS]) -> PerBin {
    // The runs are spelled out, so that each width is known to the compiler.
    let (mut spread, mut values) = ([0.0; BINS], &values[..]);
    let bins = &mut &mut spread[..];
    repeat::<{ RUNS[0].1 }>(RUNS[0].0, &mut values, bins);
    repeat::<{ RUNS[1].1 }>(RUNS[1].0, &mut values, bins);
    repeat::<{ RUNS[2].1 }>(RUNS[2].0, &mut values, bins);
    repeat::<{ RUNS[3].1 }>(RUNS[3].0, &mut values, bins);
    repeat::<{ RUNS[4].1 }>(RUNS[4].0, &mut values, bins);
    repeat::<{ RUNS[5].1 }>(RUNS[5].0, &mut values, bins);
    repeat::<{ RUNS[6].1 }>(RUNS[6].0, &mut values, bins);
    spread
}

/// Takes `bands` bands of `WIDTH` bins from the front of `values`, and fills the front of `bins`.
#[inline(always)]
fn repeat<const WIDTH: usize>(bands: usize, values: &mut &[f32], bins: &mut &mut [f32]) {
    let run = bins.split_off_mut(..bands * WIDTH).unwrap_or_default().as_chunks_mut().0;
    for (band, &value) in run.iter_mut().zip(values.split_off(..bands).unwrap_or_default()) {
        *band = [value; WIDTH];
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;

    #[test]
    fn the_bands_follow_each_other_and_each_has_the_mean_of_its_bins() {
        let (ramp, mut pyramid): (PerBin, _) = (std::array::from_fn(|bin| bin as f32 + 0.5), Pyramid::EMPTY);
        let centres = dispatch!(Level::new(), simd => pyramid.bands(simd, |chunk| at(simd, &ramp, chunk)));
        let widths = spread(&PER_WIDTH).map(f32::recip);
        for (bin, (centre, width)) in spread(&centres).into_iter().zip(widths).enumerate() {
            assert_eq!(centre, ((bin as f32 / width).floor() + 0.5) * width, "bin {bin}");
        }
        let centres =
            dispatch!(Level::new(), simd => pyramid.activity_bands(simd, |chunk| at(simd, &ramp, chunk)));
        let edges = [0, 8, 16, 24, 32, 48, 64, 80, 96, 128, 160, 192, 224, 256, 320, 400, 512];
        assert!(centres.into_iter().eq(edges.windows(2).map(|band| (band[0] + band[1]) as f32 / 2.0)));
    }
}
