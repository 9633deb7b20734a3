//! A spectrum in half its bytes, for the way to the GPU. Only the phases are kept, to within 0.00005 radians.

use fearless_simd::{Level, dispatch, f32x16, prelude::*, u32x16};
use fearless_simd_macros::simd;
use num_complex::Complex32;

use crate::dsp::complex_simd::{ComplexX16, LANES};
use crate::engine::emphasis::USED_BINS;
use crate::model::BINS;

/// Each bin has its real part in the lower 16 bits and its imaginary part in the upper, scaled so that the larger
/// takes all of them. A bin that is zero or not finite becomes 0.
pub(super) type Packed = [u32; USED_BINS];

pub(super) fn pack(level: Level, spectrum: &[Complex32; BINS]) -> Packed {
    dispatch!(level, simd => pack_with(simd, spectrum))
}

#[simd]
fn pack_with<S: Simd>(simd: S, spectrum: &[Complex32; BINS]) -> Packed {
    const EXPONENT: u32 = 0x7f80_0000;
    /// That of 1.999, so that no part is rounded up to 2¹⁵.
    const MANTISSA: u32 = 0x007f_e000;
    /// Adding this to a number within ±8 leaves it in the lowest 16 bits.
    const ROUNDER: f32 = 3072.0;

    let mut packed = [0; USED_BINS];
    for (bins, packed) in spectrum.as_chunks().0.iter().zip(packed.chunks_exact_mut(LANES)) {
        let ComplexX16 { re, im } = ComplexX16::load_bins(simd, bins);
        let larger = (re.bitcast::<u32x16<S>>() & EXPONENT).max(im.bitcast::<u32x16<S>>() & EXPONENT);
        // Inverting the exponent gives a factor that brings the larger part to between 4 and 8.
        let scale: f32x16<S> = (larger ^ (EXPONENT | MANTISSA)).bitcast();
        let low: u32x16<S> = re.mul_add(scale, ROUNDER).bitcast();
        let high: u32x16<S> = im.mul_add(scale, ROUNDER).bitcast();
        let is_normal = (larger - 1).simd_lt(EXPONENT - 1);
        is_normal.select((low & 0xffff) | (high << 16), u32x16::splat(simd, 0)).store_slice(packed);
    }
    packed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_phase_is_kept_at_every_magnitude_and_what_has_none_becomes_zero() {
        let mut rng = fastrand::Rng::with_seed(1);
        for octave in -120..=127 {
            let mut spectrum = [(); BINS].map(|()| {
                Complex32::from_polar(2f32.powi(octave) * (1.0 + 0.99 * rng.f32()), 7.0 * rng.f32())
            });
            let without_phase = [(0.0, -0.0), (f32::NAN, 1.0), (1.0, f32::NEG_INFINITY), (1e-40, 0.0)];
            spectrum[..4].copy_from_slice(&without_phase.map(|(re, im)| Complex32::new(re, im)));
            spectrum[4] = Complex32::new(f32::MAX, f32::MIN);

            let packed = pack(Level::new(), &spectrum);
            assert_eq!(packed[..4], [0; 4]);
            for (bits, bin) in packed.into_iter().zip(spectrum).skip(4) {
                let kept = Complex32::new(f32::from(bits as i16), f32::from((bits >> 16) as i16));
                assert!((kept * Complex32::cis(-bin.arg())).arg().abs() < 5e-5, "{bin} became {kept}");
            }
        }
    }
}
