//! Lowers the operators that become a [`Window`]: convolutions, poolings and dense layers.

use super::file::Node;
use super::lower::{Lowering, Tensor};
use super::program::{Action, Combination, Reduction, View, Window};
use super::runtime::Probed;

impl Lowering<'_> {
    pub(super) fn convolution(&mut self, node: Node) -> Option<Tensor> {
        let Probed { shape, values } = self.constant(node, 1)?.clone();
        let groups = node.int("group").unwrap_or(1) as usize;
        let window =
            Window { weights: values, groups, ..self.window(node, shape.get(2..)?, Reduction::Weighted)? };
        let tensor = self.add(Action::Window(Box::new(window)), &self.shape_of(node));
        let Some(_) = node.input(2) else { return Some(tensor) };
        let mut bias = self.constant(node, 2)?.clone();
        bias.shape.resize(shape.len() - 1, 1);
        Some(self.with_constant(tensor, Combination::Add, bias))
    }

    pub(super) fn pooling(&mut self, node: Node) -> Option<Tensor> {
        let size: Vec<_> = node.ints("kernel_shape").iter().map(|&len| len as usize).collect();
        let reduction = if node.operator() == "MaxPool" { Reduction::Max } else { Reduction::Mean };
        let mut window = self.window(node, &size, reduction)?;
        window.groups = window.affine.len();
        let is_padded = is_same(node) || node.ints("pads").iter().any(|&len| len != 0);
        if is_padded && node.int("count_include_pad") == Some(1) {
            // A window that reaches past the padding would have a divisor of its own.
            if node.int("ceil_mode") == Some(1) {
                return None;
            }
            let taps: usize = size.iter().product();
            (window.reduction, window.weights) =
                (Reduction::Weighted, vec![1.0 / taps as f32; window.groups * taps]);
        }
        Some(self.add(Action::Window(Box::new(window)), &self.shape_of(node)))
    }

    pub(super) fn dense(&mut self, node: Node) -> Option<Tensor> {
        let (tensor, matrix) = (self.tensor(node, 0)?, self.constant(node, 1)?);
        let (&[rows, columns], 0) = (&matrix.shape[..], node.int("transA").unwrap_or(0)) else { return None };
        let (inputs, outputs, weights) = if node.int("transB") == Some(1) {
            (columns, rows, matrix.values.clone())
        } else {
            (
                rows,
                columns,
                (0..rows * columns).map(|at| matrix.values[at % rows * columns + at / rows]).collect(),
            )
        };
        let shape = [tensor.view.len() / inputs, inputs, 1, 1];
        let window = Window {
            input: self.with_shape(tensor, &shape).view,
            reduction: Reduction::Weighted,
            weights,
            groups: 1,
            size: [1; 2],
            steps: [1; 2],
            dilations: [1; 2],
            padding: [0; 2],
            positions: [1; 2],
            affine: vec![[node.float("alpha").unwrap_or(1.0), 0.0, 1.0, 0.0]; outputs],
        };
        let tensor = self.add(Action::Window(Box::new(window)), &self.shape_of(node));
        let Some(_) = node.input(2) else { return Some(tensor) };
        let mut bias = self.constant(node, 2)?.clone();
        bias.values.iter_mut().for_each(|value| *value *= node.float("beta").unwrap_or(1.0));
        Some(self.with_constant(tensor, Combination::Add, bias))
    }

    /// Where a window of `size` slides. One along a line is taken for one in an image of a single row.
    fn window(&self, node: Node, size: &[usize], reduction: Reduction) -> Option<Window> {
        let (view, out_shape) = (self.tensor(node, 0)?.view, self.shape_of(node));
        let for_image = |lens: &[usize], usual| match *lens {
            [] => Some([usual; 2]),
            [columns] => Some([usual, columns]),
            [rows, columns] => Some([rows, columns]),
            _ => None,
        };
        let attribute = |name, usual| {
            let lens = node.ints(name).iter().take(size.len()).map(|&len| usize::try_from(len).ok());
            for_image(&lens.collect::<Option<Vec<_>>>()?, usual)
        };
        let (steps, dilations, mut padding) =
            (attribute("strides", 1)?, attribute("dilations", 1)?, attribute("pads", 0)?);
        let (lens, positions) = (for_image(view.shape.get(2..)?, 1)?, for_image(out_shape.get(2..)?, 1)?);
        let size = for_image(size, 1)?;
        if is_same(node) {
            padding = [0, 1].map(|axis| {
                let reach = (positions[axis] - 1) * steps[axis] + (size[axis] - 1) * dilations[axis] + 1;
                (reach.saturating_sub(lens[axis]) + usize::from(node.text("auto_pad") == Some("SAME_LOWER")))
                    / 2
            });
        }
        let input: View = view.reshaped(&[view.shape[0], view.shape[1], lens[0], lens[1]])?;
        let affine = vec![[1.0, 0.0, 1.0, 0.0]; out_shape[1]];
        Some(Window {
            input,
            reduction,
            weights: Vec::new(),
            groups: 1,
            size,
            steps,
            dilations,
            padding,
            positions,
            affine,
        })
    }
}

/// Whether the padding follows from the size of the output.
fn is_same(node: Node) -> bool {
    node.text("auto_pad").is_some_and(|rule| rule.starts_with("SAME"))
}
