//! Bank weights, stored without the zeros on either side of each bank.

use crate::error::{Result, refuse};

/// One bank's stretch of the spectrum.
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct Bank {
    pub first_bin: u32,
    pub bins: u32,
    /// Of its first weight in [`Banks::weights`].
    pub offset: u32,
}

#[derive(Clone, Debug)]
pub(crate) struct Banks {
    /// Of the whole spectrum.
    pub bins: usize,
    pub spans: Vec<Bank>,
    pub weights: Vec<f32>,
}

impl Banks {
    /// From weights given as `[bank][bin]`.
    pub fn from_rows<Row: AsRef<[f32]>>(bins: usize, rows: impl Iterator<Item = Row>) -> Self {
        let (mut spans, mut weights) = (Vec::new(), Vec::new());
        for row in rows {
            let row = row.as_ref();
            let end = row.iter().rposition(|&weight| weight != 0.0).map_or(0, |last| last + 1);
            let first = row.iter().position(|&weight| weight != 0.0).unwrap_or(0);
            spans.push(Bank {
                first_bin: first as u32,
                bins: (end - first) as u32,
                offset: weights.len() as u32,
            });
            weights.extend(&row[first..end]);
        }
        Self { bins, spans, weights }
    }

    /// Triangles that are evenly spaced and linear in mel = ln(1 + f/700), each summing to 1.
    pub fn mel(fft: usize, rate_hz: u32, count: usize, low_hz: f32, high_hz: f32) -> Result<Self> {
        let nyquist_hz = rate_hz as f32 / 2.0;
        if !(0.0 <= low_hz && low_hz < high_hz && high_hz <= nyquist_hz) {
            refuse!(
                "the banks run from {low_hz} to {high_hz} Hz; they must rise, within 0 to {nyquist_hz} Hz"
            );
        }
        let mel = |hz: f64| (hz / 700.0).ln_1p();
        let (low, bins) = (mel(low_hz.into()), fft / 2 + 1);
        let spacing = (mel(high_hz.into()) - low) / (count + 1) as f64;
        let places: Vec<f64> = (0..bins)
            .map(|bin| (mel(bin as f64 * f64::from(rate_hz) / fft as f64) - low) / spacing)
            .collect();
        let triangle = |bank: usize| {
            // Rounding must not let a bin that lies right on a corner into the bank.
            let heights = places.iter().map(|place| 1.0 - (place - (bank + 1) as f64).abs());
            let heights = heights.map(|height| if height > 1e-9 { height } else { 0.0 });
            let sum = heights.clone().sum::<f64>().max(f64::MIN_POSITIVE);
            heights.map(|height| (height / sum) as f32).collect::<Vec<_>>()
        };
        let banks = Self::from_rows(bins, (0..count).map(triangle));
        if let Some(empty) = banks.spans.iter().position(|bank| bank.bins == 0) {
            refuse!(
                "bank {empty} of {count} holds no bin of a {fft}-point FFT at {rate_hz} Hz; \
                 use fewer banks, a longer FFT or a higher lowest frequency"
            );
        }
        Ok(banks)
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// Each bank's first bin and weights.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &[f32])> {
        self.spans.iter().map(|bank| {
            (bank.first_bin as usize, &self.weights[bank.offset as usize..][..bank.bins as usize])
        })
    }

    /// Each bank's weighted sum of `value(bin)`.
    pub fn sums(&self, value: impl Fn(usize) -> f32) -> impl Iterator<Item = f32> {
        self.iter()
            .map(move |(first, weights)| weights.iter().zip(first..).map(|(w, bin)| w * value(bin)).sum())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mel_banks_sum_to_one_and_share_each_bin_between_two_at_most() {
        let banks = Banks::mel(4096, 16000, 40, 100.0, 8000.0).unwrap();
        assert!(banks.sums(|_| 1.0).all(|sum| (sum - 1.0).abs() < 1e-5));
        assert!(banks.weights.len() <= 2 * 2049);
        // The first centre is 1/41 of the way from 100 to 8000 Hz in mel: 148 Hz.
        let centre_hz = banks.sums(|bin| bin as f32 * 16000.0 / 4096.0).next().unwrap();
        assert!((centre_hz - 148.0).abs() < 1.5, "{centre_hz}");
    }

    #[test]
    fn a_bank_with_no_bin_is_an_error() {
        let message = Banks::mel(64, 48000, 40, 100.0, 24000.0).unwrap_err().to_string();
        assert!(message.contains("bank 0 of 40 holds no bin"), "{message}");
    }
}
