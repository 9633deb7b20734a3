//! Weighted quantiles, which a few wild values do not move.

/// The value below which `share` of the weight lies, of `(value, weight)` pairs.
pub(super) fn quantile(weighted: impl Iterator<Item = (f32, f32)>, share: f32) -> Option<f32> {
    let mut weighted: Vec<(f32, f32)> = weighted.collect();
    weighted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut left = share * weighted.iter().map(|(_, weight)| weight).sum::<f32>();
    weighted.into_iter().find_map(|(value, weight)| {
        left -= weight;
        (left < 0.0).then_some(value)
    })
}

/// Of an even number of values, the upper of the middle two.
pub(super) fn median(values: impl Iterator<Item = f32>) -> Option<f32> {
    quantile(values.map(|value| (value, 1.0)), 0.5)
}
