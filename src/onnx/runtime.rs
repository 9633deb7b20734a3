//! The network on the CPU, through rten. That also tells the lowering each value's shape, and the constants.

use std::collections::HashMap;
use std::fmt::Display;
use std::sync::Arc;

use rten::{Dimension, Model, ModelOptions, NodeId, RunOptions, ThreadPool, Value};
use rten_tensor::prelude::*;
use rten_tensor::{Tensor, TensorView};

use super::file::OnnxFile;
use super::program::View;
use crate::error::{Error, Result, refuse};

/// The values of all operators together, which on a GPU each keep their own memory.
const MAX_VALUES_MB: usize = 256;

pub(crate) struct Runtime {
    model: Model,
    layout: View,
    options: RunOptions,
}

/// A value of the graph when the features are zero.
#[derive(Clone)]
pub(super) struct Probed {
    pub shape: Vec<usize>,
    pub values: Vec<f32>,
}

impl Runtime {
    /// The input of `file` has been fixed to `layout`.
    pub(super) fn new(file: &OnnxFile, layout: View) -> Result<Self> {
        let runtime = Self::load(file, layout, true)?;
        let len_of = |name: &String| {
            let shape = runtime.model.node_info(runtime.model.find_node(name)?)?.shape()?;
            let len = |axis: &Dimension| if let &Dimension::Fixed(len) = axis { len as f64 } else { 1.0 };
            Some(shape.iter().map(len).product::<f64>())
        };
        let len: f64 = file.graph.node.iter().flat_map(|node| &node.output).filter_map(len_of).sum();
        match 4.0 * len / f64::from(1 << 20) {
            mb if mb > MAX_VALUES_MB as f64 => {
                refuse!(
                    "its layers' values take {mb:.0} MB for a frame, and the limit is {MAX_VALUES_MB} MB; make it smaller"
                )
            }
            _ => Ok(runtime),
        }
    }

    fn load(file: &OnnxFile, layout: View, is_optimised: bool) -> Result<Self> {
        let model = ModelOptions::with_all_ops().enable_optimization(is_optimised).load(file.to_bytes()?);
        let mut options = RunOptions::default();
        // The other cores are the user's.
        options.thread_pool = Some(Arc::new(ThreadPool::with_num_threads(1)));
        Ok(Self { model: model.map_err(cannot_run)?, layout, options })
    }

    /// Takes a frame's features as `[pair][bank][lag]`, and gives all outputs one after another.
    pub fn run(&self, features: &[f32]) -> Result<Vec<f32>> {
        Ok(self
            .evaluate(features, self.model.output_ids())?
            .into_iter()
            .flat_map(|output| output.values)
            .collect())
    }

    /// The values with these `names`.
    pub(super) fn probe<'a>(
        file: &OnnxFile,
        layout: &View,
        names: &[&'a str],
    ) -> Result<HashMap<&'a str, Probed>> {
        let runtime = Self::load(file, layout.clone(), false)?;
        let ids: Result<Vec<_>, _> = names.iter().map(|name| runtime.model.node_id(name)).collect();
        let values = runtime.evaluate(&vec![0.0; layout.len()], &ids.map_err(cannot_run)?)?;
        Ok(names.iter().copied().zip(values).collect())
    }

    fn evaluate(&self, features: &[f32], wanted: &[NodeId]) -> Result<Vec<Probed>> {
        let View { shape, strides, .. } = &self.layout;
        let input =
            TensorView::from_slice_with_strides(&shape[..], features, &strides[..]).map_err(cannot_run)?;
        let inputs = vec![(self.model.input_ids()[0], input.to_tensor().into())];
        let as_floats = |value: Value| {
            let tensor: Tensor<f32> = match value {
                Value::FloatTensor(tensor) => tensor,
                Value::Int32Tensor(tensor) => tensor.map(|&number| number as f32),
                Value::Int8Tensor(tensor) => tensor.map(|&number| number.into()),
                Value::UInt8Tensor(tensor) => tensor.map(|&number| number.into()),
                _ => refuse!("it gives a sequence; its outputs must be tensors"),
            };
            Ok(Probed { shape: tensor.shape().to_vec(), values: tensor.into_data() })
        };
        self.model
            .run(inputs, wanted, Some(self.options.clone()))
            .map_err(cannot_run)?
            .into_iter()
            .map(as_floats)
            .collect()
    }
}

fn cannot_run(cause: impl Display) -> Error {
    Error::Input(format!("it cannot be run: {cause}"))
}
