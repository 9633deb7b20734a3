//! One channel out of interleaved samples.

/// Keeps a cross-power spectrum within `f32`, whatever scale a float file uses.
const LOUDEST: f32 = 1e12;
/// So many samples are gathered into a vector, and checked together.
const GROUP: usize = 4;

/// One NaN would stay in every running mean for good.
pub(crate) fn usable(sample: f32) -> f32 {
    if sample.abs() <= LOUDEST { sample } else { 0.0 }
}

/// Fills the start of `out`, which has room for them, with the [`usable`] samples of one of the `channels`.
pub(crate) fn pick(interleaved: &[f32], channels: usize, channel: usize, out: &mut [f32]) {
    let (groups, rest) = out[..interleaved.len() / channels].as_chunks_mut::<GROUP>();
    let instants = interleaved.chunks_exact(GROUP * channels);
    for (slot, instant) in rest.iter_mut().zip(instants.remainder().chunks_exact(channels)) {
        *slot = usable(instant[channel]);
    }
    for (group, instants) in groups.iter_mut().zip(instants) {
        let gathered: [f32; GROUP] = std::array::from_fn(|instant| instants[instant * channels + channel]);
        group.iter_mut().zip(gathered).for_each(|(slot, sample)| *slot = usable(sample));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_length_gives_its_channel_and_zeros_for_what_is_no_sound() {
        let interleaved =
            Vec::from_iter((0..20u8).flat_map(|n| [f32::NAN, n.into(), -2e12 * (f32::from(n) + 1.0)]));
        for len in 0..=20 {
            for channel in 0..3 {
                let mut out = [-1.0; 21];
                pick(&interleaved[..3 * len], 3, channel, &mut out);
                let wanted = |n| {
                    if n >= len {
                        -1.0
                    } else if channel == 1 {
                        n as f32
                    } else {
                        0.0
                    }
                };
                assert_eq!(out, std::array::from_fn(wanted), "channel {channel} of {len} samples");
            }
        }
    }
}
