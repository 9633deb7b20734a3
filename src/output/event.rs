//! Everything in the log that is not an estimate.

use serde::Serialize;

use crate::array::{Array, Shape};
use crate::input::Format;
use crate::locate::{Backend, Estimator, Locator, Options};

const LOG_FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(crate) enum Event {
    Start(Box<Start>),
    End,
}

/// All that is needed to make sense of the lines that follow.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Start {
    format: u32,
    version: &'static str,
    input: String,
    sample_rate_hz: u32,
    channels: usize,
    array: ArrayFields,
    backend: Backend,
    processor: String,
    estimator: Estimator,
    model: String,
    threshold: f32,
}

#[derive(Clone, Debug, Serialize)]
struct ArrayFields {
    name: String,
    shape: Shape,
    rotation_deg: f32,
    speed_of_sound_m_s: f32,
    mics: Vec<MicFields>,
}

#[derive(Clone, Debug, Serialize)]
struct MicFields {
    channel: usize,
    position_m: [f32; 3],
}

impl Event {
    pub fn start(input: &str, format: Format, array: &Array, options: &Options, locator: &Locator) -> Self {
        let mics =
            array.mics().iter().map(|mic| MicFields { channel: mic.channel, position_m: mic.position_m });
        Self::Start(Box::new(Start {
            format: LOG_FORMAT,
            version: env!("CARGO_PKG_VERSION"),
            input: input.to_owned(),
            sample_rate_hz: format.rate_hz,
            channels: format.channels,
            array: ArrayFields {
                name: array.name().to_owned(),
                shape: array.frame().shape,
                rotation_deg: array.rotation_deg(),
                speed_of_sound_m_s: array.speed_of_sound_m_s(),
                mics: mics.collect(),
            },
            backend: locator.backend(),
            processor: locator.device().to_owned(),
            estimator: options.estimator,
            model: options.model.name().to_owned(),
            threshold: options.threshold,
        }))
    }
}
