//! One channel's level and clipping, from its samples as they were recorded.

/// Anything larger, like a NaN, is damage and not sound.
const LOUDEST: f32 = 1e9;
/// A signal that spans fewer steps of its converter than this rests on its extremes by chance.
const FEWEST_STEPS: f32 = 100.0;
/// So does a very short one, a few times.
const FEWEST_HITS: u64 = 8;

#[derive(Clone, Default)]
pub(super) struct ChannelStats {
    count: u64,
    previous: f32,
    /// The sums are taken around the first sample, so that an offset costs no precision.
    first: f32,
    sum: f64,
    sum_of_squares: f64,
    /// How often a sample differed from the one before, and the least that it did.
    changes: u64,
    finest_step: Option<f32>,
    top: Rail,
    bottom: Rail,
}

/// The highest value so far, and how many samples had exactly that.
#[derive(Clone, Default)]
struct Rail {
    value: f32,
    hits: u64,
}

impl Rail {
    fn take(&mut self, sample: f32) {
        if sample > self.value || self.hits == 0 {
            *self = Self { value: sample, hits: 1 };
        } else if sample == self.value {
            self.hits += 1;
        }
    }
}

impl ChannelStats {
    /// Returns the sample or, for a damaged one, the one before: a zero would click on an offset.
    pub fn take(&mut self, sample: f32) -> f32 {
        if sample.is_nan() || sample.abs() > LOUDEST {
            return self.previous;
        }
        if self.count == 0 {
            self.first = sample;
        } else if sample != self.previous {
            let step = (sample - self.previous).abs();
            self.finest_step = Some(self.finest_step.map_or(step, |finest| finest.min(step)));
            self.changes += 1;
        }
        let deviation = f64::from(sample) - f64::from(self.first);
        self.count += 1;
        self.sum += deviation;
        self.sum_of_squares += deviation * deviation;
        self.top.take(sample);
        self.bottom.take(-sample);
        self.previous = sample;
        sample
    }

    /// RMS without the offset; minus infinity for a constant.
    pub fn level_dbfs(&self) -> f32 {
        let count = self.count.max(1) as f64;
        let variance = self.sum_of_squares / count - (self.sum / count).powi(2);
        (10.0 * variance.max(0.0).log10()) as f32
    }

    pub fn changes(&self) -> u64 {
        self.changes
    }

    /// The share of samples on the extremes, wherever those lie: gain may have followed the clipping.
    pub fn clipped_share(&self) -> f32 {
        let (span, hits) = (self.top.value + self.bottom.value, self.top.hits + self.bottom.hits);
        let resolved = span >= 1.0 || self.finest_step.is_some_and(|step| span > FEWEST_STEPS * step);
        if resolved && hits >= FEWEST_HITS { hits as f32 / self.count as f32 } else { 0.0 }
    }
}
