//! The formula in double precision, and the cases on which both engines must agree with it.

use std::f64::consts::TAU;

use num_complex::{Complex32, Complex64};

use super::{Banks, GccPlan};

pub(crate) struct Case {
    pub name: &'static str,
    pub plan: GccPlan,
    pub frames: usize,
    /// `[frame][pair][bin]`
    pub cross: Vec<Complex32>,
}

impl Case {
    fn new(name: &'static str, plan: GccPlan, frames: usize, rng: &mut fastrand::Rng) -> Self {
        let random_bin = |_| match rng.u8(..50) {
            0 => Complex32::ZERO,
            // Squaring these parts would leave the range of f32.
            1 => Complex32::from_polar(1e-30, rng.f32() * 7.0),
            2 => Complex32::from_polar(1e30, rng.f32() * 7.0),
            // The ends of that range.
            3 => Complex32::new(-1.2e-38, 3e-38),
            4 => Complex32::new(3.4e38, -2e38),
            _ => Complex32::from_polar(10f32.powf(4.0 * rng.f32() - 2.0), rng.f32() * 7.0),
        };
        let cross = (0..frames * plan.pairs.len() * plan.bins()).map(random_bin).collect();
        Self { name, plan, frames, cross }
    }

    /// Panics unless every value of `out` is within 1e-5 of the formula. Returns the worst error.
    pub fn check(&self, out: &[f32]) -> f64 {
        let plan = &self.plan;
        assert_eq!(out.len(), self.frames * plan.frame_len);
        let mut out = out.iter();
        let mut worst = 0.0f64;
        for (cross, pair) in self.cross.chunks(plan.bins()).zip(plan.pairs.iter().cycle()) {
            let phat = |bin: usize| {
                let c = Complex64::new(cross[bin].re.into(), cross[bin].im.into());
                if c == Complex64::ZERO { c } else { c / (c.norm() + f64::from(plan.eps)) }
            };
            for (first, weights) in plan.banks.iter() {
                let weighted: Vec<_> =
                    weights.iter().zip(first..).map(|(&w, bin)| f64::from(w) * phat(bin)).collect();
                for lag in -i64::from(pair.reach)..=pair.reach.into() {
                    let turn = -TAU * lag as f64 * plan.lag_step / plan.fft as f64;
                    let terms = weighted
                        .iter()
                        .zip(first..)
                        .map(|(p, bin)| (p * Complex64::cis(turn * bin as f64)).re);
                    let error = (f64::from(*out.next().unwrap()) - terms.sum::<f64>()).abs();
                    assert!(error <= 1e-5, "{}: off by {error} at lag {lag}", self.name);
                    worst = worst.max(error);
                }
            }
        }
        worst
    }
}

pub(crate) fn cases() -> Vec<Case> {
    let rng = &mut fastrand::Rng::with_seed(1);
    let mel = |fft, banks| Banks::mel(fft, 16000, banks, 100.0, 8000.0).unwrap();
    let same = |reach, pairs| std::iter::repeat_n(reach, pairs);
    let mut own_rows: Vec<Vec<f32>> =
        (0..5).map(|_| (0..167).map(|_| (rng.f32() - 0.4) / 50.0).collect()).collect();
    own_rows[1].fill(0.0);
    own_rows[2][20..140].fill(0.0);
    let own = Banks::from_rows(167, own_rows.iter());
    let single = Banks::from_rows(2, [[0.0, 1.0]].iter());
    let fractional = [1, 15, 16, 63, 64, 65, 200].map(|reach| {
        Case::new("fractional", GccPlan::new(512, mel(512, 32), 0.125, 0.0, same(reach, 1)), 7, rng)
    });
    let others = [
        Case::new("4096 × 40 × 121", GccPlan::new(4096, mel(4096, 40), 1.0, 0.0, same(60, 1)), 1, rng),
        Case::new("the same, 6 pairs", GccPlan::new(4096, mel(4096, 40), 1.0, 0.0, same(60, 6)), 5, rng),
        Case::new("odd FFT, own weights, eps", GccPlan::new(333, own, 0.37, 0.5, same(33, 3)), 11, rng),
        Case::new("one bin, one lag", GccPlan::new(2, single, 1.0, 0.0, same(0, 1)), 1, rng),
        Case::new("many rows", GccPlan::new(128, mel(128, 7), 0.5, 0.0, same(5, 29)), 211, rng),
    ];
    others.into_iter().chain(fractional).collect()
}
