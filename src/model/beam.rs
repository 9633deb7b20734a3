//! The learned beam's two networks: their fixed dimensions, and the weights that are embedded.

use std::sync::LazyLock;

use serde::Deserialize;

use super::Layer;
use super::file::{LayerHeader, header_of, stack};
use crate::error::Result;

/// The beam network sees the spectrum in this many bands, two to a position.
pub(crate) const BANDS: usize = 144;
pub(crate) const POSITIONS: usize = BANDS / 2;
/// The activity network gives the activity, and further values that the beam network takes.
pub(crate) const CONTEXT: usize = 4;
pub(crate) const BAND_INPUTS: usize = 21 + CONTEXT;
/// A band has a mask, one real coefficient and three complex ones.
pub(crate) const BAND_OUTPUTS: usize = 8;
pub(crate) const ACTIVITY_BANDS: usize = 16;
pub(crate) const ACTIVITY_FEATURES: usize = 8 * ACTIVITY_BANDS + 1;

pub(crate) struct BeamModel {
    /// These layers run along the positions of one frame.
    pub beam: Vec<Layer>,
    /// These see one direction, as one position.
    pub activity: Vec<Layer>,
}

#[derive(Deserialize)]
struct Header {
    beam: Vec<LayerHeader>,
    activity: Vec<LayerHeader>,
}

impl BeamModel {
    pub fn embedded() -> &'static Self {
        static EMBEDDED: LazyLock<BeamModel> = LazyLock::new(|| {
            BeamModel::read(include_bytes!("../../assets/model/beam.safetensors"))
                .expect("the embedded model is valid")
        });
        &EMBEDDED
    }

    fn read(bytes: &[u8]) -> Result<Self> {
        let (Header { beam, activity }, tensors) = header_of(bytes)?;
        Ok(Self {
            beam: stack(&tensors, &beam, |index| format!("beam.{index}"), 2 * BAND_INPUTS, 2 * BAND_OUTPUTS)?,
            activity: stack(
                &tensors,
                &activity,
                |index| format!("activity.{index}"),
                ACTIVITY_FEATURES,
                CONTEXT,
            )?,
        })
    }
}
