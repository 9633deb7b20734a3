//! A weighted mean that forgets.

#[derive(Clone, Copy, Default)]
pub(super) struct RunningMean {
    pub mean: f32,
    /// What is left of the weights of all its values.
    pub weight: f32,
}

impl RunningMean {
    /// The values before this one keep the part `forgetting` of their weights.
    pub fn add(&mut self, value: f32, weight: f32, forgetting: f32) {
        self.weight = forgetting * self.weight + weight;
        self.mean += (value - self.mean) * weight / self.weight;
    }
}
