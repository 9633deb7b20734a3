//! From the tracker's evidence to the probability that a report is right.

use glam::Vec4;
use serde::Deserialize;

/// Its terms are listed in `Evidence::features`. They are weighed four at a time.
pub(crate) type Features = [f32; 12];

/// A logistic regression with some hidden units beside it. It holds only for the weights that it was fitted to.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(crate) struct Calibration {
    pub direct: Sum,
    pub units: [Unit; 24],
    /// It was fitted without the peaks whose mass is below this part of the threshold.
    pub faintest: f32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub(crate) struct Sum {
    pub weights: Features,
    pub bias: f32,
}

/// It adds its gain times the hyperbolic tangent of its sum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub(crate) struct Unit {
    sum: Sum,
    gain: f32,
}

impl Sum {
    /// One that weighs only the first few features.
    pub(super) fn of_first(weights: &[f32], bias: f32) -> Self {
        Self { weights: std::array::from_fn(|index| weights.get(index).copied().unwrap_or(0.0)), bias }
    }

    fn of(&self, features: &Features) -> f32 {
        let fours = self.weights.as_chunks().0.iter().zip(features.as_chunks().0);
        let products =
            fours.map(|(&weights, &features)| Vec4::from_array(weights) * Vec4::from_array(features));
        self.bias + products.sum::<Vec4>().element_sum()
    }
}

impl Calibration {
    /// The logarithm of the odds that a report is right.
    pub fn logit(&self, features: &Features) -> f32 {
        let hidden = self.units.iter().map(|unit| unit.gain * tanh(unit.sum.of(features)));
        self.direct.of(features) + hidden.sum::<f32>()
    }

    pub(super) fn numbers(&self) -> impl Iterator<Item = f32> {
        let sums = self.units.iter().map(|unit| unit.sum).chain([self.direct]);
        let gains = self.units.iter().map(|unit| unit.gain);
        sums.flat_map(|sum| sum.weights.into_iter().chain([sum.bias])).chain(gains).chain([self.faintest])
    }
}

/// The standard one is slower, for a relative precision near 0 that a sum has no use for.
fn tanh(x: f32) -> f32 {
    1.0 - 2.0 / ((2.0 * x).exp() + 1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_units_add_to_the_direct_sum() {
        let sum = |first, bias| Sum::of_first(&[first, 0.0, -1.0], bias);
        let mut units = [Unit::default(); 24];
        units[5] = Unit { sum: sum(4.0, -1.0), gain: 3.0 };
        let logit = Calibration { direct: sum(2.0, 0.5), units, faintest: 0.4 }.logit(&[0.5; 12]);
        assert!((logit - 2.386_351).abs() < 1e-5, "{logit}");
    }
}
