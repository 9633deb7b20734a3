//! Reads a model file, and refuses one that the engines cannot run.

use std::collections::HashMap;

use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::first_format::{self, FIRST_ZONES};
use super::{
    AZIMUTHS, BANKS, CUES, Calibration, FFT, FRAME_STEP, FRAMES_PER_HOP, HEADS, LANES, Layer, MAX_OUTPUTS,
    RINGS, Role, VOTES, Weights, ZONES,
};
use crate::array::Shape;
use crate::dsp::RATE_HZ;
use crate::error::{Error, Result, refuse};
use crate::gcc::Banks;

const FORMAT: u64 = 2;
const MAX_LAYERS: usize = 32;
const MAX_TAPS: usize = 9;
const MAX_WEIGHT: f32 = 1e3;
const CURE: &str = "train one with the recipe in assets/model, or leave out --model";

#[derive(Deserialize)]
struct Header {
    format: u64,
    name: String,
    calibration: Option<Calibration>,
    features: Features,
    gate: Vec<LayerHeader>,
    trunk: Vec<LayerHeader>,
}

#[derive(Deserialize)]
struct Features {
    rate_hz: usize,
    fft: usize,
    frame_step: usize,
    frames_per_hop: usize,
    banks: usize,
    azimuths: usize,
    low_hz: f32,
    high_hz: f32,
    lag_step: f32,
    emphasis_forgetting: Option<f32>,
    rings_deg: HashMap<String, [f32; RINGS]>,
}

#[derive(Clone, Copy, Deserialize)]
pub(super) struct LayerHeader {
    role: Role,
    outputs: usize,
    taps: usize,
    dilation: usize,
}

pub(super) fn parse(bytes: &[u8]) -> Result<Weights> {
    read(bytes).map_err(|error| Error::Input(format!("{error}; {CURE}")))
}

/// The settings of a model file, and its tensors.
pub(super) fn header_of<H: DeserializeOwned>(bytes: &[u8]) -> Result<(H, SafeTensors<'_>)> {
    let not_safetensors = |error| Error::Input(format!("this is not a safetensors file ({error})"));
    let (_, metadata) = SafeTensors::read_metadata(bytes).map_err(not_safetensors)?;
    let tensors = SafeTensors::deserialize(bytes).map_err(not_safetensors)?;
    let Some(text) = metadata.metadata().as_ref().and_then(|entries| entries.get("pinna")) else {
        refuse!("this is not a pinna model: it has no feature settings");
    };
    let damaged = |error| Error::Input(format!("the model's settings do not fit ({error})"));
    let header: serde_json::Value = serde_json::from_str(text).map_err(damaged)?;
    if !matches!(header["format"].as_u64(), Some(1..=FORMAT)) {
        refuse!("the model has format {}, and this version of pinna reads 1 to {FORMAT}", header["format"]);
    }
    Ok((serde_json::from_value(header).map_err(damaged)?, tensors))
}

fn read(bytes: &[u8]) -> Result<Weights> {
    let (Header { format, name, calibration, features, gate, trunk }, tensors) = header_of(bytes)?;
    features.check()?;
    if calibration.iter().flat_map(Calibration::numbers).any(|number| number.abs() > MAX_WEIGHT) {
        refuse!("the model's calibration holds a huge value");
    }

    let trunk_for = |shape: Shape| {
        let names =
            |index| if index == 0 { format!("trunk.0.{}", shape.name()) } else { format!("trunk.{index}") };
        let mut layers =
            stack(&tensors, &trunk, names, VOTES, 3 * if format == 1 { FIRST_ZONES } else { ZONES })?;
        layers.last_mut().filter(|_| format == 1).into_iter().for_each(first_format::add_stacked_zone);
        Ok::<_, Error>(layers)
    };
    if gate.iter().any(|layer| layer.role == Role::Memory) {
        refuse!("the model has a memory layer in its gate, and only the trunk can have one");
    }
    let [line, flat, solid] = Shape::ALL;
    Ok(Weights {
        centres_peaks: format > 1,
        gate: stack(&tensors, &gate, |index| format!("gate.{index}"), CUES, 2 * HEADS)?,
        trunks: [trunk_for(line)?, trunk_for(flat)?, trunk_for(solid)?],
        rings_deg: [features.rings(line)?, features.rings(flat)?, features.rings(solid)?],
        low_hz: features.low_hz,
        high_hz: features.high_hz,
        lag_step: features.lag_step,
        emphasis_forgetting: features.emphasis_forgetting.filter(|_| format > 1),
        calibration: if format == 1 { first_format::calibration(bytes) } else { calibration },
        name,
    })
}

impl Features {
    fn check(&self) -> Result<()> {
        for (setting, stated, needed) in [
            ("rate_hz", self.rate_hz, RATE_HZ as usize),
            ("fft", self.fft, FFT),
            ("frame_step", self.frame_step, FRAME_STEP),
            ("frames_per_hop", self.frames_per_hop, FRAMES_PER_HOP),
            ("banks", self.banks, BANKS),
            ("azimuths", self.azimuths, AZIMUTHS),
        ] {
            if stated != needed {
                refuse!("the model has {setting} = {stated}, and pinna needs {needed}");
            }
        }
        if !(1.0 / 16.0..=1.0).contains(&self.lag_step) {
            refuse!("the model has lag_step = {}, and it must be from 1/16 to 1", self.lag_step);
        }
        if let Some(forgetting) = self.emphasis_forgetting.filter(|factor| !(0.0..1.0).contains(factor)) {
            refuse!("the model has emphasis_forgetting = {forgetting}, and it must be from 0 up to 1");
        }
        Banks::mel(FFT, RATE_HZ, BANKS, self.low_hz, self.high_hz).map(drop)
    }

    fn rings(&self, shape: Shape) -> Result<[f32; RINGS]> {
        match self.rings_deg.get(shape.name()) {
            Some(&rings) if rings.is_sorted() && rings.iter().all(|ring| ring.abs() <= 90.0) => Ok(rings),
            _ => refuse!("the model lacks rising elevations from -90° to 90° for a {} array", shape.name()),
        }
    }
}

/// Layers that lead from `inputs` channels to a head of `outputs`.
pub(super) fn stack(
    tensors: &SafeTensors,
    headers: &[LayerHeader],
    name_of: impl Fn(usize) -> String,
    mut inputs: usize,
    outputs: usize,
) -> Result<Vec<Layer>> {
    if !(2..=MAX_LAYERS).contains(&headers.len()) {
        refuse!("the model has a stack of {} layers, and 2 to {MAX_LAYERS} fit", headers.len());
    }
    let mut layers = Vec::new();
    for (index, &header) in headers.iter().enumerate() {
        let (name, last) = (name_of(index), index + 1 == headers.len());
        let fits = match header.role {
            Role::Head => last && header.outputs == outputs,
            Role::Plain => !last && header.outputs > 0 && header.outputs.is_multiple_of(LANES),
            Role::Residual => !last && index > 0 && header.outputs == inputs,
            Role::Memory => !last && index > 0 && header.outputs == 2 * inputs,
        };
        let small = header.outputs <= MAX_OUTPUTS && header.taps <= MAX_TAPS && header.dilation <= BANKS;
        if !fits || !small || header.taps.is_multiple_of(2) {
            refuse!("the model's layer {name} does not fit after {inputs} channels");
        }
        layers.push(layer(tensors, &name, header, inputs)?);
        if header.role != Role::Memory {
            inputs = header.outputs;
        }
    }
    Ok(layers)
}

fn layer(tensors: &SafeTensors, name: &str, header: LayerHeader, inputs: usize) -> Result<Layer> {
    let LayerHeader { role, outputs, taps, dilation } = header;
    let (depth, padded) = (taps * inputs, outputs.next_multiple_of(LANES));
    let stored = tensor(tensors, &format!("{name}.weight"), &[outputs, depth])?;
    let mut weights = vec![0.0; depth * padded];
    for (index, weight) in stored.into_iter().enumerate() {
        weights[index % depth * padded + index / depth] = weight;
    }
    let mut bias = tensor(tensors, &format!("{name}.bias"), &[outputs])?;
    bias.resize(padded, 0.0);
    Ok(Layer { role, inputs, outputs: padded, taps, dilation, weights, bias })
}

fn tensor(tensors: &SafeTensors, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
    let Ok(view) = tensors.tensor(name) else { refuse!("the model lacks the tensor {name}") };
    if view.dtype() != Dtype::F32 || view.shape() != shape {
        refuse!(
            "the model's tensor {name} is {} {:?}, and must be F32 {shape:?}",
            view.dtype(),
            view.shape()
        );
    }
    let values: Vec<f32> = view.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect();
    if !values.iter().all(|value| value.abs() <= MAX_WEIGHT) {
        refuse!("the model's tensor {name} holds a value that is huge or not finite");
    }
    Ok(values)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::EMBEDDED_FILE;

    /// The complaint about the embedded file with `old` changed to `new`, which is as long.
    fn complaint(old: &str, new: &str) -> String {
        let mut bytes = EMBEDDED_FILE.to_vec();
        let at = bytes.windows(old.len()).position(|window| window == old.as_bytes()).unwrap();
        bytes[at..at + old.len()].copy_from_slice(new.as_bytes());
        parse(&bytes).err().unwrap().to_string()
    }

    #[test]
    fn a_model_that_does_not_fit_is_refused_with_the_reason() {
        assert!(complaint(r#"format\": 2"#, r#"format\": 3"#).contains("has format 3"));
        assert!(complaint(r#"banks\": 32"#, r#"banks\": 40"#).contains("banks = 40"));
        assert!(complaint(r#"taps\": 3"#, r#"taps\": 5"#).contains("gate.0.weight is F32 [32, 42]"));
        assert!(complaint(r#"outputs\": 128"#, r#"outputs\": 120"#).contains("trunk.1 does not fit"));
        assert!(complaint("gate.1.bias", "gate.1.boas").contains("lacks the tensor gate.1.bias"));
        assert!(complaint("\"pinna\"", "\"other\"").contains("not a pinna model"));
    }

    #[test]
    fn an_emphasis_that_never_forgets_is_refused() {
        let mut bytes = include_bytes!("../../tests/data/other-layers.safetensors").to_vec();
        let at = bytes.windows(4).position(|window| window == b"0.87").unwrap();
        bytes[at] = b'1';
        assert!(parse(&bytes).err().unwrap().to_string().contains("emphasis_forgetting = 1.87"));
    }

    #[test]
    fn a_model_of_the_first_format_has_a_calibration_only_if_it_is_the_released_one() {
        let mut bytes = include_bytes!("../../tests/data/released/model-1.safetensors").to_vec();
        assert!(parse(&bytes).unwrap().calibration.is_some());
        *bytes.last_chunk_mut().unwrap() = 0.5f32.to_le_bytes();
        assert_eq!(parse(&bytes).unwrap().calibration, None);
    }

    #[test]
    fn a_damaged_file_is_refused() {
        assert!(parse(&EMBEDDED_FILE[..5000]).is_err());
        assert!(parse(&[]).is_err());
        let mut bytes = EMBEDDED_FILE.to_vec();
        *bytes.last_chunk_mut().unwrap() = f32::NAN.to_le_bytes();
        assert!(parse(&bytes).err().unwrap().to_string().contains("not finite"));
    }
}
