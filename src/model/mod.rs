//! The trained network: its fixed dimensions, its layers, and the file that holds them.

pub(crate) mod beam;
mod calibration;
mod file;
mod first_format;

use std::fmt;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use serde::Deserialize;

use crate::array::Shape;
use crate::dsp::RATE_HZ;
use crate::error::Result;
use crate::files::read_whole;
pub(crate) use calibration::{Calibration, Features};

// The dimensions of every model. A file states them too, and is refused if they differ.
pub(crate) const FFT: usize = 512;
pub(crate) const BINS: usize = FFT / 2 + 1;
pub(crate) const FRAME_STEP: usize = 256;
/// A hop is the audio behind one estimate: 48 ms.
pub(crate) const FRAMES_PER_HOP: usize = 3;
pub(crate) const HOP_S: f32 = (FRAMES_PER_HOP * FRAME_STEP) as f32 / RATE_HZ as f32;
pub(crate) const BANKS: usize = 32;
pub(crate) const AZIMUTHS: usize = 72;
/// Elevations at which the maps are steered.
pub(crate) const RINGS: usize = 7;
/// Ordered `[azimuth][ring]`.
pub(crate) const DIRECTIONS: usize = AZIMUTHS * RINGS;

/// What the gate knows of each bank: ten cues from the sound, then four from the array.
pub(crate) const CUES: usize = 14;
/// Ways in which a bank votes: with its map as it is, and sharpened to three degrees.
pub(crate) const HEADS: usize = 4;
/// Neighbouring banks pool their votes.
pub(crate) const GROUPS: usize = 8;
/// The trunk's input at each azimuth, ordered `[ring][head][group]`.
pub(crate) const VOTES: usize = RINGS * HEADS * GROUPS;
/// The cap below, the belt, the cap above, and the upper of two sources at one azimuth of the belt.
/// The caps begin at ±60°.
pub(crate) const ZONES: usize = 4;
pub(crate) const BELT: usize = 1;
pub(crate) const STACKED: usize = 3;
/// The trunk's output at each azimuth: a presence logit, an elevation in radians and a speech
/// logit, each for every zone, and then padding.
pub(crate) const ANSWERS: usize = 16;

/// Layers are padded to whole vectors of this many outputs.
pub(crate) const LANES: usize = 8;
pub(crate) const MAX_OUTPUTS: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    /// `x = conv(x)`
    Plain,
    /// `x += conv(relu(x))`
    Residual,
    /// `conv(relu(x))` gives values and how fast to forget them; `x` gains their running mean.
    Memory,
    /// `x = conv(relu(x))`
    Head,
}

/// A convolution along the banks (zero-padded) or around the azimuths (circular).
#[derive(Clone)]
pub(crate) struct Layer {
    pub role: Role,
    pub inputs: usize,
    /// A multiple of `LANES`.
    pub outputs: usize,
    pub taps: usize,
    pub dilation: usize,
    /// `[tap][input][output]`
    pub weights: Vec<f32>,
    pub bias: Vec<f32>,
}

pub(crate) struct Weights {
    pub name: String,
    pub calibration: Option<Calibration>,
    /// Whether a peak lies at the centre of its hill. In format 1 it lies at the top, as stored logs have it.
    pub centres_peaks: bool,
    pub low_hz: f32,
    pub high_hz: f32,
    /// In samples.
    pub lag_step: f32,
    /// That of the level against which a bin is emphasised, for a frame. Without it, no bin is.
    pub emphasis_forgetting: Option<f32>,
    /// For each [`Shape`].
    rings_deg: [[f32; RINGS]; 3],
    pub gate: Vec<Layer>,
    /// For each [`Shape`]; they differ in the first layer.
    trunks: [Vec<Layer>; 3],
}

impl Weights {
    pub fn rings_deg(&self, shape: Shape) -> [f32; RINGS] {
        self.rings_deg[shape as usize]
    }

    pub fn trunk(&self, shape: Shape) -> &[Layer] {
        &self.trunks[shape as usize]
    }
}

/// A trained direction finder. The default is the embedded one, which serves every array.
#[derive(Clone)]
pub struct Model(pub(crate) Arc<Weights>);

impl Model {
    /// Reads a safetensors file that the training recipe wrote, of at most 16 MB.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let weights = file::parse(&read_whole(path, "a model", 16)?);
        Ok(Self(Arc::new(weights.map_err(|error| error.about(path.display()))?)))
    }

    /// What the model calls itself.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Whether the two are clones of one model.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

static EMBEDDED_FILE: &[u8] = include_bytes!("../../assets/model/pinna.safetensors");

impl Default for Model {
    fn default() -> Self {
        static EMBEDDED: LazyLock<Model> = LazyLock::new(|| {
            Model(Arc::new(file::parse(EMBEDDED_FILE).expect("the embedded model is valid")))
        });
        EMBEDDED.clone()
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Model").field(&self.name()).finish()
    }
}

#[cfg(test)]
impl Model {
    /// The embedded one with other layers, of random weights. Each is given as its role, outputs, taps and dilation.
    pub(crate) fn with_layers(
        gate: &[(Role, usize, usize, usize)],
        trunk: &[(Role, usize, usize, usize)],
    ) -> Self {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut stack = |shapes: &[(Role, usize, usize, usize)], mut width| {
            Vec::from_iter(shapes.iter().map(|&(role, outputs, taps, dilation)| {
                let inputs = width;
                width = if role == Role::Memory { inputs } else { outputs };
                let mut random = |len| {
                    Vec::from_iter(
                        (0..len).map(|_| (4.0 * rng.f32() - 2.0) / ((taps * inputs) as f32).sqrt()),
                    )
                };
                Layer {
                    role,
                    inputs,
                    outputs,
                    taps,
                    dilation,
                    weights: random(taps * inputs * outputs),
                    bias: random(outputs),
                }
            }))
        };
        let (gate, trunk) = (stack(gate, CUES), stack(trunk, VOTES));
        Self(Arc::new(Weights {
            gate,
            trunks: [(); 3].map(|()| trunk.clone()),
            ..file::parse(EMBEDDED_FILE).unwrap()
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_embedded_model_keeps_to_its_budgets() {
        let model = Model::default().0;
        let per_position = |layers: &[Layer]| layers.iter().map(|layer| layer.weights.len()).sum::<usize>();
        let per_hop = FRAMES_PER_HOP * BANKS * per_position(&model.gate)
            + AZIMUTHS * per_position(model.trunk(Shape::Flat));
        assert!(per_hop as f32 / HOP_S <= 1.3 * 141e6, "{per_hop} multiply-adds per hop");
        assert!(EMBEDDED_FILE.len() < 1_000_000);
    }
}
