//! A program that uses all of version 0.1.0's library: every name, signature, trait and default.

use std::fmt::{Debug, Display};
use std::ops::RangeInclusive;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::Path;

use pinna::{
    Array, Backend, BeamMethod, BeamOptions, Beamformer, Error, Estimate, Estimator, FilterBank,
    FilterBankOptions, Locator, Mic, Model, Options, Result, Sector, Source, Steer,
};
use serde::Serialize;
use serde_json::json;

use super::stored;
use crate::scene::{Scene, azimuth_gap_deg};

/// Fails to compile unless each of the types has these traits.
macro_rules! have {
    ($($type:ty),*: $($bound:tt)*) => {{
        const fn check<T: $($bound)*>() {}
        $(check::<$type>();)*
    }};
}

const _: () = {
    have!(Error: Debug + Display + std::error::Error + Send + Sync + 'static);
    have!(Mic, Sector, Source, Estimate<'_>, Steer: Copy + Debug + PartialEq);
    have!(Backend, Estimator, BeamMethod: Copy + Debug + Default + Eq);
    have!(Backend, Estimator, Sector: Serialize);
    have!(Array: Clone + Debug + PartialEq);
    have!(Model, Options, Steer, BeamOptions, FilterBankOptions: Clone + Debug + Default);
    have!(
        Error, Mic, Array, Model, Backend, Estimator, Sector, Options, Source, Estimate<'_>, BeamMethod,
        Steer, BeamOptions, FilterBankOptions: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe
    );
    have!(Locator, Beamformer, FilterBank: Send + Unpin);
};

#[test]
fn arrays_and_models() -> Result<()> {
    let mics = [Mic::new(0, [-0.05, 0.0, 0.0]), Mic::new(1, [0.05, 0.0, 0.0])];
    let array: Array = Array::new(mics)?
        .with_rotation_deg(10f32)?
        .with_speed_of_sound_m_s(340f32)?
        .with_facing([0f32, -1.0, 0.0])?;
    let (name, &Mic { channel, position_m, .. }): (&str, &Mic) = (array.name(), &array.mics()[1]);
    assert_eq!((name, channel, position_m), ("2 microphones", 1usize, [0.05f32, 0.0, 0.0]));

    let path = stored("array-1.toml");
    assert_eq!(Array::load(&path)?, Array::from_toml(&std::fs::read_to_string(&path).unwrap())?);
    assert_eq!(Model::load(stored("model-1.safetensors"))?.name(), "pinna-1");
    assert!(!Model::default().name().is_empty());

    let refused: Result<Array, Error> = Array::load(Path::new("no such file"));
    assert!(matches!(refused, Err(Error::Input(message)) if message.contains("no such file")));
    assert_eq!(
        [Error::Gpu("a".into()), Error::System("b".into())].map(|error| error.to_string()),
        ["a", "b"]
    );
    Ok(())
}

#[test]
fn the_presets() {
    let names = "respeaker-usb-v2 respeaker-4mic-hat respeaker-6mic respeaker-4mic-linear respeaker-xvf3800 \
                 respeaker-2mic minidsp-uma8 minidsp-uma16-v1 minidsp-uma16-v2 matrix-creator matrix-voice \
                 ps3-eye kinect-v1 azure-kinect";
    let mics: Vec<usize> = names.split(' ').map(|name| Array::preset(name).unwrap().mics().len()).collect();
    assert_eq!(mics, [4, 4, 6, 4, 4, 2, 7, 16, 16, 8, 8, 4, 4, 7]);
}

#[test]
fn a_locator_leads_a_beamformer() -> Result<()> {
    let mut options = Options::default();
    let Options { backend, estimator, model, threshold, only_speech, ignore, batch_hops, .. } =
        options.clone();
    assert_eq!(
        (backend, estimator, threshold, only_speech, ignore, batch_hops),
        (Backend::Auto, Estimator::Cnn, 0.6f32, false, Vec::<Sector>::new(), 1usize)
    );
    let sector = Sector::new(200f32, 30f32)?;
    assert!(sector.contains(214f32) && !sector.contains(216.0));
    (options.backend, options.model, options.ignore) = (Backend::Cpu, model, vec![sector]);
    assert_eq!(
        json!([[Backend::Auto, Backend::Cuda, Backend::Cpu], [Estimator::Cnn, Estimator::Srp], sector]),
        json!([["auto", "cuda", "cpu"], ["cnn", "srp"], {"azimuth_deg": 200.0, "width_deg": 30.0}])
    );

    let array = Array::preset("respeaker-usb-v2")?;
    let scene = Scene::new(&array, 16000, 6, 1.0).talker(70.0, 10.0, 0.0..1.0);
    let BeamOptions { post_filter, steer, .. } = BeamOptions::default();
    assert_eq!((post_filter, steer), (true, Steer::Track));
    for method in [BeamMethod::DelaySum, BeamMethod::Superdirective, BeamMethod::Mvdr] {
        let mut beam_options = BeamOptions::default();
        (beam_options.method, beam_options.steer) = (method, Steer::Source(1u64));
        let mut beam = Beamformer::new(&array, 16000u32, 6usize, &beam_options)?;
        beam.steer(Steer::Toward { azimuth_deg: 70f32, elevation_deg: Some(10f32) })?;
        assert_eq!((Beamformer::RATE_HZ, beam.delay_s()), (16000u32, 0.064f64));

        let mut locator = Locator::new(&array, 16000u32, 6usize, &options)?;
        let (mut audio, mut last): (Vec<f32>, Option<(f64, Source)>) = (Vec::new(), None);
        for block in scene.samples.chunks(6 * 256) {
            beam.process(block, &mut audio)?;
            locator.process(block, |Estimate { time_s, sources, .. }: Estimate<'_>| {
                beam.follow(sources);
                last = sources.first().map(|&source| (time_s, source));
            })?;
        }
        beam.finish(&mut audio)?;
        assert!(audio.len() == 16000 && audio.iter().any(|sample| sample.abs() > 0.1));
        let failure: Option<&Error> = locator.gpu_failure();
        assert!(locator.backend() == Backend::Cpu && failure.is_none());

        let (time_s, Source { id, azimuth_deg, elevation_deg, confidence, speech, .. }) = last.unwrap();
        let (angles, shares): ([Option<f32>; 2], [f32; 2]) =
            ([azimuth_deg, elevation_deg], [confidence, speech]);
        assert!((time_s, id) == (0.976, 1u64) && azimuth_gap_deg(angles[0].unwrap(), 70.0) < 3.0);
        assert!(shares.iter().all(|share| (0.0..=1.0).contains(share)));
    }
    Ok(())
}

#[test]
fn the_filter_bank() -> Result<()> {
    let mut options = FilterBankOptions::default();
    let FilterBankOptions { fft, max_lag, lag_step, eps, backend, .. } = options;
    assert_eq!((fft, max_lag, lag_step, eps, backend), (4096usize, 60f64, 1f64, 0f32, Backend::Auto));
    (options.fft, options.max_lag, options.backend) = (64, 2.0, Backend::Cpu);
    let band_hz: RangeInclusive<f32> = 100.0..=8000.0;
    let banks = [
        FilterBank::mel(16000u32, 1usize, band_hz, &options)?,
        FilterBank::with_weights(&[vec![1f32 / 33.0; 33]], &options)?,
    ];
    for mut bank in banks {
        let mut out: Vec<f32> = Vec::new();
        bank.apply(&[[1f32, 0.0]; 33], &mut out)?;
        assert!(
            (bank.lags(), bank.backend(), out.len()) == (5, Backend::Cpu, 5) && (out[2] - 1.0).abs() < 1e-5
        );
    }
    Ok(())
}
