//! The log's `start` line: all that is needed to make sense of the lines that follow.

use serde::Serialize;

use crate::array::{Cone, Mic, Shape};
use crate::engine::Backend;
use crate::event::Event;
use crate::locate::{Estimator, Sector};
use crate::onnx::OnnxOptions;
use crate::session::Session;

const LOG_FORMAT: u32 = 1;

#[derive(Clone, Serialize)]
#[serde(tag = "event", rename = "start")]
pub(super) struct Start {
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
    #[serde(skip_serializing_if = "Option::is_none")]
    network: Option<NetworkFields>,
    /// `None` is the model's own.
    band_hz: Option<[f32; 2]>,
    threshold: f32,
    only_speech: bool,
    ignore: Vec<Sector>,
    within: Vec<Cone>,
    memory_s: f32,
    /// Those in use.
    reference_channels: Vec<usize>,
}

#[derive(Clone, Serialize)]
struct ArrayFields {
    name: String,
    shape: Shape,
    rotation_deg: f32,
    speed_of_sound_m_s: f32,
    acoustic_scale: f32,
    spatial_filters: Vec<Cone>,
    mics: Vec<MicFields>,
}

#[derive(Clone, Serialize)]
struct NetworkFields {
    path: String,
    backend: Backend,
    #[serde(flatten)]
    options: OnnxOptions,
}

#[derive(Clone, Serialize)]
struct MicFields {
    channel: usize,
    position_m: [f32; 3],
    #[serde(skip_serializing_if = "is_zero")]
    delay_s: f32,
    #[serde(skip_serializing_if = "is_zero")]
    gain_db: f32,
}

fn is_zero(value: &f32) -> bool {
    *value == 0.0
}

impl Start {
    pub fn of(session: &Session) -> Self {
        let (supply, pipeline) = (session.supply(), session.pipeline());
        let (array, options) = (pipeline.array(), &pipeline.options().locate);
        let mics = array.mics().iter().map(|&Mic { channel, position_m, delay_s, gain_db }| MicFields {
            channel,
            position_m,
            delay_s,
            gain_db,
        });
        Self {
            format: LOG_FORMAT,
            version: env!("CARGO_PKG_VERSION"),
            input: supply.name().to_owned(),
            sample_rate_hz: supply.format.rate_hz,
            channels: supply.format.channels,
            array: ArrayFields {
                name: array.name().to_owned(),
                shape: array.axes().shape,
                rotation_deg: array.rotation_deg(),
                speed_of_sound_m_s: array.speed_of_sound_m_s(),
                acoustic_scale: array.acoustic_scale(),
                spatial_filters: array.spatial_filters.clone(),
                mics: mics.collect(),
            },
            backend: pipeline.backend(),
            processor: pipeline.device().to_owned(),
            estimator: options.estimator,
            model: options.model.name().to_owned(),
            network: pipeline.own_network().map(|network| NetworkFields {
                path: network.name.clone(),
                backend: network.engine.backend(),
                options: network.options,
            }),
            band_hz: options.band_hz,
            threshold: options.threshold,
            only_speech: options.only_speech,
            ignore: options.ignore.clone(),
            within: options.within.clone(),
            memory_s: options.memory_s,
            reference_channels: pipeline.reference_map().to_vec(),
        }
    }

    /// Takes over the settings that `event` changes, and says whether it changes any.
    pub fn follow(&mut self, event: &Event) -> bool {
        let &Event::Settings { estimator, threshold, only_speech, ref ignore, ref within, band_hz } = event
        else {
            return false;
        };
        (self.estimator, self.threshold, self.only_speech) = (estimator, threshold, only_speech);
        (self.ignore, self.within, self.band_hz) = (ignore.clone(), within.clone(), band_hz);
        true
    }
}
