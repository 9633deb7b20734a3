//! Turns a graph into a [`Program`].
//!
//! All shapes are fixed, so whatever does not depend on the features' values is a constant, whichever operators
//! make it. One run on the CPU gives those constants and every shape, and has shown that the graph is sound.
//! Activations and per-channel factors and terms, such as batch norm, join the step before them.

use std::collections::{HashMap, HashSet};

use super::file::{Node, OnnxFile};
use super::program::{Action, Activation, Combination, Memory, Program, RowOperation, Step, View};
use super::runtime::{Probed, Runtime};
use crate::error::Result;

/// A value that depends on the features.
#[derive(Clone)]
pub(super) struct Tensor {
    pub view: View,
    /// The step that writes it, as long as no other operator reads that step's results.
    pub step: Option<usize>,
}

pub(super) struct Lowering<'a> {
    probed: HashMap<&'a str, Probed>,
    tensors: HashMap<&'a str, Tensor>,
    readers: HashMap<&'a str, usize>,
    opset: i64,
    memories: Vec<Memory>,
    steps: Vec<Step>,
}

type Rule = for<'a> fn(&mut Lowering<'a>, Node<'a>) -> Option<Tensor>;

/// How an operator is lowered. A rule gives nothing for a form of it that the kernels lack.
fn rule_for(node: Node) -> Option<Rule> {
    let rule: Rule = match node.operator() {
        _ if !node.is_standard() || node.0.output.len() != 1 => return None,
        "Identity" | "Dropout" | "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze" => {
            |it, node| it.reshape(node)
        }
        "Transpose" => |it, node| it.transpose(node),
        "Concat" => |it, node| it.concat(node),
        "Conv" => |it, node| it.convolution(node),
        "MaxPool" | "AveragePool" => |it, node| it.pooling(node),
        "Gemm" | "MatMul" => |it, node| it.dense(node),
        "GlobalAveragePool" | "GlobalMaxPool" | "ReduceMean" | "ReduceMax" => |it, node| it.reduction(node),
        "Softmax" => |it, node| it.softmax(node),
        "BatchNormalization" => |it, node| it.batch_norm(node),
        "Add" | "Sub" | "Mul" | "Div" => |it, node| it.arithmetic(node),
        "Relu" | "LeakyRelu" | "Clip" | "Sigmoid" | "Tanh" => |it, node| it.activation(node),
        _ => return None,
    };
    Some(rule)
}

/// The inner error names what has no kernel.
pub(super) fn lower(file: &OnnxFile, layout: &View) -> Result<Result<Program, String>> {
    let (mut varying, mut nodes) = (HashSet::from([file.input_name.as_str()]), Vec::new());
    for node in file.graph.node.iter().map(Node) {
        let reads_values = !["Shape", "Size"].contains(&node.operator());
        if node.has_subgraph()
            || reads_values && node.0.input.iter().any(|name| varying.contains(name.as_str()))
        {
            varying.extend(node.0.output.iter().map(String::as_str));
            nodes.push(node);
        }
    }
    let mut lacking: Vec<_> =
        nodes.iter().filter(|&&node| rule_for(node).is_none()).map(|node| node.operator()).collect();
    lacking.sort_unstable();
    lacking.dedup();
    if !lacking.is_empty() {
        return Ok(Err(format!(
            "the operator{} {}",
            if lacking.len() > 1 { "s" } else { "" },
            lacking.join(", ")
        )));
    }

    let (inputs, mut readers) = (nodes.iter().flat_map(|node| &node.0.input), HashMap::new());
    for name in inputs.map(String::as_str).chain(file.output_names()).filter(|name| !name.is_empty()) {
        *readers.entry(name).or_default() += 1;
    }
    let names: HashSet<_> =
        readers.keys().chain(&varying).copied().filter(|&name| name != file.input_name).collect();
    let mut lowering = Lowering {
        probed: Runtime::probe(file, layout, &Vec::from_iter(names))?,
        tensors: HashMap::from([(file.input_name.as_str(), Tensor { view: layout.clone(), step: None })]),
        readers,
        opset: file.opset(),
        memories: vec![Memory::Computed(layout.len())],
        steps: Vec::new(),
    };
    for node in nodes {
        let is_empty = lowering.shape_of(node).contains(&0);
        match rule_for(node).filter(|_| !is_empty).and_then(|rule| rule(&mut lowering, node)) {
            Some(tensor) => lowering.tensors.insert(node.output(), tensor),
            None => {
                return Ok(Err(format!(
                    "the operator {} in the form that gives {}",
                    node.operator(),
                    node.output()
                )));
            }
        };
    }
    Ok(lowering.finish(file).ok_or_else(|| "an output that no operator gives".into()))
}

impl<'a> Lowering<'a> {
    fn finish(mut self, file: &OnnxFile) -> Option<Program> {
        let outputs: Vec<_> = file.output_names().map(|name| self.view_of(name)).collect::<Option<_>>()?;
        let output = match &outputs[..] {
            [only] if only.is_whole() && self.steps.iter().any(|step| step.out.0 == only.memory) => {
                only.memory
            }
            _ => self.join(outputs),
        };
        Some(Program { memories: self.memories, steps: self.steps, output })
    }

    /// An input that depends on the features.
    pub fn tensor(&self, node: Node, place: usize) -> Option<Tensor> {
        let name = node.input(place)?;
        let Tensor { view, step } = self.tensors.get(name)?.clone();
        Some(Tensor { view, step: step.filter(|_| self.readers[name] == 1) })
    }

    /// An input that does not.
    pub fn constant(&self, node: Node, place: usize) -> Option<&Probed> {
        self.probed.get(node.input(place).filter(|name| !self.tensors.contains_key(name))?)
    }

    pub fn shape_of(&self, node: Node) -> Vec<usize> {
        self.probed.get(node.output()).map_or(vec![0], |output| output.shape.clone())
    }

    fn view_of(&mut self, name: &str) -> Option<View> {
        if let Some(tensor) = self.tensors.get(name) {
            return Some(tensor.view.clone());
        }
        let Probed { shape, values } = self.probed.get(name)?;
        self.memories.push(Memory::Constant(values.clone()));
        Some(View::whole(self.memories.len() - 1, shape))
    }

    /// Adds a step whose results have this shape.
    pub fn add(&mut self, action: Action, shape: &[usize]) -> Tensor {
        let view = View::whole(self.memories.len(), shape);
        self.memories.push(Memory::Computed(view.len()));
        self.steps.push(Step { action, out: (view.memory, 0), activation: Activation::NONE });
        Tensor { view, step: Some(self.steps.len() - 1) }
    }

    fn copy(&mut self, view: View) -> Tensor {
        self.add(Action::Combine(Combination::Copy, view.clone(), view.clone()), &view.shape)
    }

    /// Copies the `parts` into a new memory, one after another.
    fn join(&mut self, parts: Vec<View>) -> usize {
        let (memory, mut len) = (self.memories.len(), 0);
        for part in parts {
            let (out, action) =
                ((memory, len), Action::Combine(Combination::Copy, part.clone(), part.clone()));
            self.steps.push(Step { action, out, activation: Activation::NONE });
            len += part.len();
        }
        self.memories.push(Memory::Computed(len));
        memory
    }

    pub fn with_shape(&mut self, tensor: Tensor, shape: &[usize]) -> Tensor {
        match tensor.view.reshaped(shape) {
            Some(view) => Tensor { view, ..tensor },
            None => {
                let copy = self.copy(tensor.view);
                Tensor { view: View::whole(copy.view.memory, shape), ..copy }
            }
        }
    }

    fn reshape(&mut self, node: Node) -> Option<Tensor> {
        Some(self.with_shape(self.tensor(node, 0)?, &self.shape_of(node)))
    }

    fn transpose(&mut self, node: Node) -> Option<Tensor> {
        let Tensor { view, step } = self.tensor(node, 0)?;
        let order: Vec<_> = match node.ints("perm") {
            [] => (0..view.shape.len()).rev().collect(),
            order => order.iter().map(|&axis| axis_of(&view, axis)).collect(),
        };
        Some(Tensor { view: view.permuted(&order), step })
    }

    /// Only along the first long axis, such as the channels of a batch of one.
    fn concat(&mut self, node: Node) -> Option<Tensor> {
        let parts: Vec<_> = node.0.input.iter().map(|name| self.view_of(name)).collect::<Option<_>>()?;
        let (shape, axis) = (self.shape_of(node), axis_of(parts.first()?, node.int("axis")?));
        let is_first = shape[..axis].iter().all(|&len| len == 1);
        is_first.then(|| Tensor { view: View::whole(self.join(parts), &shape), step: None })
    }

    fn reduction(&mut self, node: Node) -> Option<Tensor> {
        let view = self.tensor(node, 0)?.view;
        let listed = match node.input(1) {
            Some(_) => self.constant(node, 1)?.values.iter().map(|&axis| axis as i64).collect(),
            None if node.operator().starts_with("Global") => (2..view.shape.len() as i64).collect(),
            None => node.ints("axes").to_vec(),
        };
        let axes: Vec<_> = listed.into_iter().map(|axis| axis_of(&view, axis)).collect();
        let operation = if node.operator().contains("Max") { RowOperation::Max } else { RowOperation::Mean };
        (!axes.is_empty()).then(|| self.over_rows(operation, &view, &axes, &self.shape_of(node)))
    }

    fn softmax(&mut self, node: Node) -> Option<Tensor> {
        let view = self.tensor(node, 0)?.view;
        let axis = axis_of(&view, node.int("axis").unwrap_or(if self.opset < 13 { 1 } else { -1 }));
        let (last, inner) = (view.shape.len().checked_sub(1)?, &view.shape[axis + 1..]);
        // Before version 13 it ran over all the axes from this one on.
        if self.opset < 13 && inner.iter().any(|&len| len != 1) {
            return None;
        }
        let (shape, back) = (
            [&view.shape[..axis], inner, &[view.shape[axis]]].concat(),
            (0..axis).chain([last]).chain(axis..last),
        );
        let rows = self.over_rows(RowOperation::Softmax, &view, &[axis], &shape);
        Some(Tensor { view: rows.view.permuted(&Vec::from_iter(back)), step: None })
    }

    /// A row is all values along `axes`. The results have `shape`.
    fn over_rows(&mut self, operation: RowOperation, view: &View, axes: &[usize], shape: &[usize]) -> Tensor {
        let mut order = Vec::from_iter(0..view.shape.len());
        order.sort_by_key(|axis| axes.contains(axis));
        let len: usize =
            order.iter().filter(|axis| axes.contains(axis)).map(|&axis| view.shape[axis]).product();
        let rows = view.permuted(&order);
        let memory = if rows.is_whole() { rows.memory } else { self.copy(rows).view.memory };
        Tensor {
            step: None,
            ..self.add(Action::Rows { operation, memory, rows: view.len() / len, len }, shape)
        }
    }

    fn activation(&mut self, node: Node) -> Option<Tensor> {
        let bound = |place, name, open| match node.input(place) {
            Some(_) => self.constant(node, place)?.values.first().copied(),
            None => node.float(name).or(Some(open)),
        };
        let activation = match node.operator() {
            "Relu" => Activation::Linear { slope: 1.0, low: 0.0, high: f32::INFINITY },
            "LeakyRelu" => Activation::leaky(node.float("alpha").unwrap_or(0.01)),
            "Clip" => Activation::Linear {
                slope: 1.0,
                low: bound(1, "min", f32::MIN)?,
                high: bound(2, "max", f32::MAX)?,
            },
            "Sigmoid" => Activation::Sigmoid,
            _ => Activation::Tanh,
        };
        let mut tensor = self.tensor(node, 0)?;
        if tensor.step.is_none_or(|step| self.steps[step].activation != Activation::NONE) {
            tensor = self.copy(tensor.view);
        }
        self.steps[tensor.step?].activation = activation;
        Some(tensor)
    }

    fn batch_norm(&mut self, node: Node) -> Option<Tensor> {
        let (tensor, epsilon) = (self.tensor(node, 0)?, node.float("epsilon").unwrap_or(1e-5));
        let [scale, bias, mean, variance] =
            [1, 2, 3, 4].map(|place| self.constant(node, place).map(|it| &it.values));
        let factors: Vec<_> = scale?
            .iter()
            .zip(variance?)
            .map(|(scale, variance)| scale / (variance + epsilon).sqrt())
            .collect();
        let terms = bias?
            .iter()
            .zip(mean?)
            .zip(&factors)
            .map(|((bias, mean), factor)| bias - mean * factor)
            .collect();
        let shape = [vec![factors.len()], vec![1; tensor.view.shape.len().checked_sub(2)?]].concat();
        let scaled = self.with_constant(
            tensor,
            Combination::Multiply,
            Probed { shape: shape.clone(), values: factors },
        );
        Some(self.with_constant(scaled, Combination::Add, Probed { shape, values: terms }))
    }

    fn arithmetic(&mut self, node: Node) -> Option<Tensor> {
        let (combination, is_symmetric) = match node.operator() {
            "Add" => (Combination::Add, true),
            "Sub" => (Combination::Subtract, false),
            "Mul" => (Combination::Multiply, true),
            _ => (Combination::Divide, false),
        };
        let shape = self.shape_of(node);
        for (own, other) in [(0, 1), (1, 0)].into_iter().take(1 + usize::from(is_symmetric)) {
            if let (Some(tensor), Some(constant)) = (self.tensor(node, own), self.constant(node, other))
                && tensor.view.shape == shape
            {
                return Some(self.with_constant(tensor, combination, constant.clone()));
            }
        }
        let [left, right] = [self.view_of(node.input(0)?)?, self.view_of(node.input(1)?)?];
        Some(self.add(Action::Combine(combination, left.broadcast(&shape), right.broadcast(&shape)), &shape))
    }

    /// Combines `tensor` with a `constant` that broadcasts to its shape.
    pub fn with_constant(&mut self, tensor: Tensor, combination: Combination, constant: Probed) -> Tensor {
        let spread = View::whole(self.memories.len(), &constant.shape).broadcast(&tensor.view.shape);
        if let Some(Step { action: Action::Window(window), activation, .. }) =
            tensor.step.map(|step| &mut self.steps[step])
        {
            let channels = (window.affine.len(), window.positions[0] * window.positions[1]);
            if tensor
                .view
                .long_axes()
                .zip(spread.long_axes())
                .all(|(own, (_, stride))| stride == 0 || own == channels)
            {
                let first = if *activation == Activation::NONE { 0 } else { 2 };
                for (affine, value) in window.affine.iter_mut().zip(constant.values.iter().cycle()) {
                    let [factor, term] = [affine[first], affine[first + 1]];
                    [affine[first], affine[first + 1]] = match combination {
                        Combination::Add => [factor, term + value],
                        Combination::Subtract => [factor, term - value],
                        Combination::Multiply => [factor * value, term * value],
                        Combination::Divide => [factor / value, term / value],
                        Combination::Copy => [factor, term],
                    };
                }
                return tensor;
            }
        }
        self.memories.push(Memory::Constant(constant.values));
        self.add(Action::Combine(combination, tensor.view.clone(), spread), &tensor.view.shape)
    }
}

/// A negative axis counts from the end.
fn axis_of(view: &View, axis: i64) -> usize {
    axis.rem_euclid(view.shape.len().max(1) as i64) as usize
}
