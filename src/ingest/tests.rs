//! The ingest against tones whose spectra are known.

use std::f64::consts::TAU;

use num_complex::Complex32;

use super::*;
use crate::Mic;
use crate::model::BINS;

fn line(channels: &[usize]) -> Array {
    Array::new(channels.iter().map(|&channel| Mic::new(channel, [0.02 * channel as f32, 0.0, 0.0]))).unwrap()
}

/// The last spectra of half a second of two channels.
fn last_spectra(rate_hz: u32, signal: impl Fn(f64) -> f64, delay_s: f64) -> Vec<Complex32> {
    let times = (0..rate_hz / 2).map(|n| f64::from(n) / f64::from(rate_hz));
    let samples: Vec<f32> = times.flat_map(|t| [signal(t) as f32, signal(t - delay_s) as f32]).collect();
    let capacity = Capacity { batch_hops: 11, ..Capacity::default() };
    let (mut ingest, mut rest) = (Ingest::new(&line(&[0, 1]), rate_hz, 2, capacity).unwrap(), &samples[..]);
    ingest.take(&mut rest).unwrap();
    assert!(rest.is_empty() && ingest.hops() == 10 && ingest.now().input_len == u64::from(rate_hz / 2));
    assert!((0.494..=0.498).contains(&(ingest.end_of_hop(9).input_len as f64 / f64::from(rate_hz))));
    ingest.frames(9..10).spectra[4 * BINS..].to_vec()
}

#[test]
fn a_tone_keeps_its_level_and_delay_at_every_rate() {
    for rate_hz in [8000, 11025, 16000, 31250, 32000, 44100, 48000, 192_000] {
        let spectra = last_spectra(rate_hz, |t| (TAU * 2000.0 * t).sin(), 100e-6);
        let (first, second) = (spectra[64], spectra[BINS + 64]);
        assert!((first.norm() / 128.0 - 1.0).abs() < 0.01, "{rate_hz} Hz: {}", first.norm());
        let delay_us = (first * second.conj()).arg() / (TAU * 2000.0) as f32 * 1e6;
        assert!((delay_us - 100.0).abs() < 0.1, "{rate_hz} Hz: {delay_us} µs");
    }
}

#[test]
fn neither_threads_nor_a_reset_change_anything() {
    let mut rng = fastrand::Rng::with_seed(1);
    // Channel 3 is dead.
    let samples: Vec<f32> =
        (0..11 * 30_000).map(|n| rng.f32() * if n % 11 == 3 { 1e-3 } else { 1.0 }).collect();
    for rate_hz in [16000, 44100, 48000] {
        let run = |threads| {
            let capacity = Capacity { batch_hops: 10, threads, ..Capacity::default() };
            let mut ingest =
                Ingest::new(&line(&[6, 0, 1, 2, 3, 7, 5, 10, 9, 8]), rate_hz, 11, capacity).unwrap();
            ingest.take(&mut &samples[..11 * 1111 * (threads - 1)]).unwrap();
            ingest.reset();
            ingest.take(&mut &samples[..]).unwrap();
            let Frames { spectra, powers, sounding } = ingest.frames(0..10);
            (sounding.to_vec(), powers.to_vec(), spectra.to_vec(), ingest.now())
        };
        let alone = run(1);
        assert!(
            alone.0[29] == 9.0 && [2, 3, 4].into_iter().all(|threads| run(threads) == alone),
            "{rate_hz} Hz"
        );
    }
}

#[test]
fn threads_change_nothing_however_the_input_is_cut() {
    let mut rng = fastrand::Rng::with_seed(2);
    let samples = Vec::from_iter((0..3 * 300_000).map(|_| rng.f32()));
    for rate_hz in [16000, 32000, 48000] {
        let mut run = |threads| {
            let capacity = Capacity { batch_hops: 9, threads, ..Capacity::default() };
            let (mut ingest, mut rest) =
                (Ingest::new(&line(&[2, 0]), rate_hz, 3, capacity).unwrap(), &samples[..]);
            let mut hops = Vec::new();
            while !rest.is_empty() {
                let longest = 1 << rng.u32(..16);
                let mut block = rest.split_off(..rest.len().min(3 * rng.usize(..longest))).unwrap();
                while !block.is_empty() {
                    ingest.take(&mut block).unwrap();
                    let new = hops.len() as u64..ingest.hops();
                    hops.extend(
                        new.map(|hop| (ingest.frames(hop..hop + 1).spectra.to_vec(), ingest.end_of_hop(hop))),
                    );
                }
            }
            hops
        };
        let alone = run(1);
        assert!(
            alone.len() > 100 && [2, 5, 8].into_iter().all(|threads| run(threads) == alone),
            "{rate_hz} Hz"
        );
    }
}

#[test]
fn ultrasound_does_not_fold_into_the_band() {
    for (rate_hz, tone_hz) in [(44100, 11000.0), (48000, 8500.0), (48000, 11000.0), (96000, 40000.0)] {
        let spectra = last_spectra(rate_hz, |t| (TAU * tone_hz * t).sin(), 0.0);
        let loudest = spectra.iter().map(|bin| bin.norm()).fold(0.0, f32::max);
        assert!(20.0 * (loudest / 128.0).log10() < -80.0, "{tone_hz} Hz at {rate_hz} Hz");
    }
}

#[test]
fn a_constant_offset_is_silence() {
    for rate_hz in [8000, 16000, 44100, 48000] {
        assert!(
            last_spectra(rate_hz, |_| 0.3, 0.0).iter().all(|&bin| bin == Complex32::ZERO),
            "{rate_hz} Hz"
        );
    }
}

#[test]
fn a_stated_delay_and_gain_are_taken_out() {
    for (rate_hz, late) in [(16000, 1.0), (16000, 0.37), (44100, 7.0), (48000, -470.5)] {
        let delay_s = late / f64::from(rate_hz);
        let array = line(&[0, 1]).calibrated(&[0.0, delay_s as f32], &[0.0, -6.0]).unwrap();
        let signal =
            |t: f64| [250.0, 2000.0, 7000.0].iter().map(|hz| (TAU * hz * t).sin() as f32).sum::<f32>();
        let times = (0..rate_hz / 10).map(|n| f64::from(n) / f64::from(rate_hz));
        let samples: Vec<f32> = times.flat_map(|t| [signal(t), 0.501 * signal(t - delay_s)]).collect();
        let (mut ingest, mut rest) =
            (Ingest::new(&array, rate_hz, 2, Capacity::default()).unwrap(), &samples[..]);
        while !rest.is_empty() {
            ingest.take(&mut rest).unwrap();
        }
        let [first, second]: [[f32; 512]; 2] = [0, 1].map(|mic| ingest.frame(mic, 4));
        let worst = first.iter().zip(second).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max);
        assert!(worst < 0.02 && first.iter().any(|sample| *sample > 2.0), "{late} at {rate_hz} Hz: {worst}");
    }
}

#[test]
fn loudness_goes_with_the_root_of_the_amplitude_and_rumble_adds_little() {
    let loudness = |hiss: f32, rumble: f32| {
        let mut rng = fastrand::Rng::with_seed(1);
        let sample = |n: usize| hiss * (rng.f32() - 0.5) + rumble * (0.04 * (n / 2) as f32).sin();
        let samples: Vec<f32> = (0..16000).map(sample).collect();
        let capacity = Capacity { batch_hops: 11, ..Capacity::default() };
        let mut ingest = Ingest::new(&line(&[0, 1]), 16000, 2, capacity).unwrap();
        ingest.take(&mut &samples[..]).unwrap();
        ingest.end_of_hop(9).loudness
    };
    let plain = loudness(0.01, 0.0);
    assert!((loudness(0.16, 0.0) / plain - 4.0).abs() < 1e-3);
    assert!(loudness(0.01, 0.1) / plain < 1.05, "the rumble has 600 times the power");
}
