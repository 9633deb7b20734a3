//! A network as a list of steps, each of which is one launch of a kernel in `kernels/operators.cu`.

pub(crate) struct Program {
    /// The first is the features.
    pub memories: Vec<Memory>,
    pub steps: Vec<Step>,
    /// The memory that holds all outputs, one after another.
    pub output: usize,
}

pub(crate) enum Memory {
    Constant(Vec<f32>),
    /// Steps write so many values.
    Computed(usize),
}

/// A tensor in one of the memories. Transposing and most reshaping only make another view.
#[derive(Clone, Debug)]
pub(crate) struct View {
    pub memory: usize,
    pub shape: Vec<usize>,
    pub strides: Vec<usize>,
}

pub(crate) struct Step {
    pub action: Action,
    /// It writes its results in C's order to this memory, from this place on.
    pub out: (usize, usize),
    /// What each result passes first. The rows' operations have none.
    pub activation: Activation,
}

pub(crate) enum Action {
    Window(Box<Window>),
    /// Over each stretch of `len` values in a memory.
    Rows {
        operation: RowOperation,
        memory: usize,
        rows: usize,
        len: usize,
    },
    /// Value by value, over two views of one shape.
    Combine(Combination, View, View),
}

/// A convolution, a pooling, or a dense layer, which is a convolution of one position.
pub(crate) struct Window {
    /// `[item][channel][row][column]`
    pub input: View,
    pub reduction: Reduction,
    /// `[output][channel of the group][row][column]`, if the reduction has any.
    pub weights: Vec<f32>,
    pub groups: usize,
    /// These have the rows first, and then the columns. The padding is that before the first.
    pub size: [usize; 2],
    pub steps: [usize; 2],
    pub dilations: [usize; 2],
    pub padding: [usize; 2],
    pub positions: [usize; 2],
    /// For each output, a factor and a term before the activation, and the same after it.
    pub affine: Vec<[f32; 4]>,
}

// The numbers of the following are those in `kernels/operators.cu`.

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reduction {
    Weighted,
    Max,
    /// Of the taps that lie inside the input.
    Mean,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RowOperation {
    Softmax,
    Max,
    Mean,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Combination {
    Copy,
    Add,
    Subtract,
    Multiply,
    Divide,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Activation {
    /// Negative values are multiplied by `slope`, and then all are held between `low` and `high`.
    Linear {
        slope: f32,
        low: f32,
        high: f32,
    },
    Sigmoid,
    Tanh,
}

impl Activation {
    pub const NONE: Self = Self::leaky(1.0);

    pub const fn leaky(slope: f32) -> Self {
        Self::Linear { slope, low: f32::NEG_INFINITY, high: f32::INFINITY }
    }
}

impl View {
    /// A whole memory in C's order.
    pub(super) fn whole(memory: usize, shape: &[usize]) -> Self {
        let strides = (1..=shape.len()).map(|inner| shape[inner..].iter().product()).collect();
        Self { memory, shape: shape.to_vec(), strides }
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The lengths and the strides of the axes that have more than one value.
    pub(super) fn long_axes(&self) -> impl Iterator<Item = (usize, usize)> {
        self.shape.iter().copied().zip(self.strides.iter().copied()).filter(|&(len, _)| len != 1)
    }

    pub(super) fn is_whole(&self) -> bool {
        self.long_axes().eq(Self::whole(self.memory, &self.shape).long_axes())
    }

    /// The same values in the same order with another shape, if a view can have that.
    pub(super) fn reshaped(&self, shape: &[usize]) -> Option<Self> {
        let mut reshaped = Self::whole(self.memory, shape);
        if self.long_axes().map(|(len, _)| len).eq(reshaped.long_axes().map(|(len, _)| len)) {
            let long = reshaped.strides.iter_mut().zip(shape).filter(|&(_, &len)| len != 1);
            long.zip(self.long_axes()).for_each(|((stride, _), (_, own))| *stride = own);
            return Some(reshaped);
        }
        self.is_whole().then_some(reshaped)
    }

    pub(super) fn permuted(&self, order: &[usize]) -> Self {
        let (shape, strides) = order.iter().map(|&axis| (self.shape[axis], self.strides[axis])).unzip();
        Self { memory: self.memory, shape, strides }
    }

    /// By NumPy's rules, which it must meet.
    pub(super) fn broadcast(&self, shape: &[usize]) -> Self {
        let mut strides = vec![0; shape.len() - self.shape.len()];
        strides.extend(
            self.shape.iter().zip(&self.strides).map(|(&len, &stride)| if len == 1 { 0 } else { stride }),
        );
        Self { memory: self.memory, shape: shape.to_vec(), strides }
    }
}
