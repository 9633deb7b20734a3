//! The pairs of an array, with those taken together that have the same baseline.
//!
//! Such pairs peak at the same lag for every direction, so their cross power can be summed before it is
//! transformed and steered (Grondin et al., "SMP-PHAT", 2022). That halves the work of an array that is
//! symmetric about its centre, and that of a grid or an even line grows only as its microphones do.

use glam::Vec3;

use crate::array::pairs;

/// In steps of lag. Baselines that differ by less are the same.
const TOLERANCE: f32 = 1e-3;

#[derive(Clone)]
pub(crate) struct Baseline {
    /// Each is turned so that it has the baseline, and not its opposite.
    pub pairs: Vec<[usize; 2]>,
    /// In steps of lag.
    span: Vec3,
}

impl Baseline {
    /// For microphones whose positions are in steps of lag.
    pub fn all(mics: &[Vec3]) -> Vec<Self> {
        let mut baselines = Vec::<Self>::new();
        for (i, j) in pairs(mics.len()) {
            let known = [[i, j], [j, i]].into_iter().find_map(|pair| {
                let span = mics[pair[0]] - mics[pair[1]];
                Some((baselines.iter().position(|known| known.span.distance(span) < TOLERANCE)?, pair))
            });
            match known {
                Some((index, pair)) => baselines[index].pairs.push(pair),
                None => baselines.push(Self { pairs: vec![[i, j]], span: mics[i] - mics[j] }),
            }
        }
        baselines
    }

    /// All its lags lie strictly within this many steps of 0.
    pub fn reach(&self) -> usize {
        reach_of(self.span)
    }

    /// How many lags that is.
    pub fn lags(&self) -> usize {
        2 * self.reach() + 1
    }

    /// A unit vector along it.
    pub fn axis(&self) -> Vec3 {
        self.span.normalize()
    }

    pub fn is_along(&self, axis: Vec3) -> bool {
        self.span.cross(axis).length() < TOLERANCE
    }

    /// The lag in steps at which a source peaks.
    pub fn lag(&self, toward: Vec3) -> f32 {
        self.span.dot(toward)
    }
}

pub(super) fn reach_of(span: Vec3) -> usize {
    (span.length() * 1.0001) as usize + 1
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Plan;
    use crate::{Array, Model};

    #[test]
    fn a_grid_and_a_ring_have_few_baselines_and_each_pair_has_its_own() {
        for (preset, count) in [("minidsp-uma16-v2", 24), ("respeaker-4mic-hat", 4), ("kinect-v1", 6)] {
            let array = Array::preset(preset).unwrap();
            let (plan, mics) = (Plan::new(&array, &Model::default()).unwrap(), array.model_positions_m());
            assert_eq!(plan.baselines.len(), count, "{preset}");
            let mut all = Vec::new();
            for baseline in &plan.baselines {
                for &[i, j] in &baseline.pairs {
                    assert!((mics[i] - mics[j]).normalize().dot(baseline.span.normalize()) > 0.9999);
                    all.push((i.min(j), i.max(j)));
                }
            }
            all.sort();
            assert!(all.into_iter().eq(pairs(mics.len())));
        }
    }
}
