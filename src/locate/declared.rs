//! Peaks and a direction map from a user's network whose output has been declared to run over azimuth.

use std::f32::consts::TAU;

use super::direction_map::{DirectionMap, POINTS};
use super::peaks::{Peak, Peaks, SAME_SOURCE_DEG, speech_at, strongest, vertex};
use crate::array::{Array, Axes, unit_vector};
use crate::engine::HopOutput;
use crate::error::{Result, refuse};
use crate::model::{AZIMUTHS, BELT};
use crate::onnx::{OnnxOptions, OnnxOutput};

/// A confidence is that of a source within this angle, so a class counts with its neighbours up to there.
const TOLERANCE_DEG: f32 = 10.0;
/// A network that was fitted to values from 0 to 1 without a sigmoid overshoots a little. Logits go far beyond.
const OVERSHOOT: f32 = 0.5;

pub(crate) struct DeclaredDirections {
    axes: Axes,
    /// The first azimuth has the array's rotation added.
    first_deg: f32,
    step_deg: f32,
    is_circle: bool,
    /// How many values on either side count toward a score.
    neighbours: isize,
    /// The mean of the `frames` since the last hop, or the last such mean if there have been none.
    values: Vec<f32>,
    frames: u32,
}

impl DeclaredDirections {
    /// `example` is one of the network's outputs. There are none for a raw output.
    pub fn new(options: &OnnxOptions, example: &[f32], array: &Array) -> Result<Option<Self>> {
        let (len, count) = (example.len(), options.azimuths.unwrap_or(example.len()));
        let step_deg = options.azimuth_step_deg.unwrap_or(360.0 / count as f32);
        let span_deg = count as f32 * step_deg.abs();
        let beyond = |slack: f32| example.iter().find(|value| !(-slack..=1.0 + slack).contains(*value));
        let (sum, outlier) = (example.iter().sum::<f32>(), beyond(OVERSHOOT));
        match options.output {
            OnnxOutput::Raw => return Ok(None),
            _ if array.axes().is_vertical_line() => {
                refuse!("a vertical line of microphones hears no azimuth")
            }
            _ if !(2..=len).contains(&count) => {
                refuse!("its output has {len} values, which cannot be {count} azimuths")
            }
            _ if !(options.first_azimuth_deg.is_finite()
                && step_deg.abs() >= 0.01
                && span_deg - step_deg.abs() < 360.01) =>
            {
                refuse!(
                    "{count} azimuths {step_deg}° apart do not fit a circle; correct the step, or say how many values are azimuths"
                )
            }
            OnnxOutput::Map if outlier.is_some() => {
                refuse!(
                    "a map runs from 0 to 1, but its output has {}; end the network with a sigmoid",
                    outlier.unwrap_or(&0.0)
                )
            }
            OnnxOutput::Classes if beyond(1e-3).is_some() || (sum - 1.0).abs() > 0.01 => {
                refuse!(
                    "classes are probabilities that sum to 1, but its output sums to {sum}; end the network with a softmax"
                )
            }
            _ => {}
        }
        let reach_deg = if options.output == OnnxOutput::Classes { TOLERANCE_DEG } else { 0.0 };
        // A last azimuth of 360° after a first of 0° is left out, so that the rest close the circle.
        let count = if span_deg > 360.01 && (span_deg - step_deg.abs() - 360.0).abs() < 0.01 {
            count - 1
        } else {
            count
        };
        Ok(Some(Self {
            axes: array.axes(),
            first_deg: options.first_azimuth_deg % 360.0 + array.rotation_deg() % 360.0,
            step_deg,
            is_circle: (count as f32 * step_deg.abs() - 360.0).abs() < 0.5 * step_deg.abs(),
            neighbours: (reach_deg / step_deg.abs()) as isize,
            values: vec![0.0; count],
            frames: 0,
        }))
    }

    /// Takes the next frame's output.
    pub fn take(&mut self, output: &[f32]) {
        self.frames += 1;
        for (mean, value) in self.values.iter_mut().zip(output) {
            let value = if value.is_nan() { 0.0 } else { value.clamp(0.0, 1.0) };
            *mean += (value - *mean) / self.frames as f32;
        }
    }

    /// Ends a hop. The peaks lie on the horizon, and pinna's own network says whether they are talkers.
    pub fn peaks(&mut self, own: HopOutput) -> Peaks {
        self.frames = 0;
        let peak_at = |index: isize| {
            let [before, here, after] = [index - 1, index, index + 1].map(|index| self.value(index));
            let here = here.filter(|&here| {
                before.is_none_or(|before| here > before) && after.is_none_or(|after| here >= after)
            })?;
            let offset = before.zip(after).map_or(0.0, |(before, after)| vertex(before, here, after).0);
            let azimuth_deg = self.first_deg + (index as f32 + offset) * self.step_deg;
            let toward = self.axes.fold(self.axes.to_model(unit_vector(azimuth_deg.to_radians(), 0.0)));
            let on_grid = (toward.y.atan2(toward.x).rem_euclid(TAU) / TAU * AZIMUTHS as f32).round() as usize
                % AZIMUTHS;
            Some(Peak::new(toward, self.score(index), speech_at(own, on_grid, BELT)))
        };
        strongest(&mut Vec::from_iter((0..self.values.len() as isize).filter_map(peak_at)), SAME_SOURCE_DEG)
    }

    /// Puts its scores in the place of those of pinna's network.
    pub fn draw_over(&self, map: &mut DirectionMap) {
        for (point, shown) in map.cnn.iter_mut().enumerate().filter(|(_, shown)| !shown.is_nan()) {
            let from_first_deg =
                (point as f32 * 360.0 / POINTS as f32 - self.first_deg) * self.step_deg.signum();
            let step_deg = self.step_deg.abs();
            *shown = self.score(((from_first_deg + step_deg / 2.0).rem_euclid(360.0) / step_deg) as isize);
        }
    }

    pub fn reset(&mut self) {
        self.values.fill(0.0);
        self.frames = 0;
    }

    fn value(&self, index: isize) -> Option<f32> {
        let index = if self.is_circle { index.rem_euclid(self.values.len() as isize) } else { index };
        self.values.get(usize::try_from(index).ok()?).copied()
    }

    fn score(&self, index: isize) -> f32 {
        (index - self.neighbours..=index + self.neighbours)
            .filter_map(|index| self.value(index))
            .sum::<f32>()
            .min(1.0)
    }
}
