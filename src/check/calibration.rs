//! Decides whether late or unequal channels explain the sound, or else the wiring does.

use super::arrivals::Arrival;
use super::coherence::Coherence;
use super::heard::Heard;
use super::report::Finding;
use super::timing::Delays;
use super::wiring;
use crate::array::Array;
use crate::dsp::RATE_HZ;
use crate::error::Result;

/// The microphones of intact real arrays lie within 4 dB of their median.
const UNEQUAL_DB: f32 = 5.0;

/// The findings about healthy channels, and the corrected array if one explains them.
pub(super) fn judge(
    stated: &Array,
    heard: &Heard,
    arrivals: &[Arrival],
    coherence: &Coherence,
    delays: Option<Delays>,
    expect_deg: Option<f32>,
) -> Result<(Vec<Finding>, Option<Array>)> {
    let (gains_db, none) = (heard.reverberation.gains_db(), vec![0.0; heard.mics]);
    let is_unequal = !arrivals.is_empty() && gains_db.iter().any(|gain_db| gain_db.abs() > UNEQUAL_DB);
    let levelled = stated.calibrated(&none, if is_unequal { &gains_db } else { &none })?;
    let (mut findings, corrected) = if arrivals.is_empty() {
        (vec![Finding::NoSource], None)
    } else {
        wiring::judge(&levelled, arrivals, coherence, expect_deg)?
    };

    // Where no order explains the direct sound, that is a second witness, if it fits without the delays.
    let is_unexplained =
        findings.iter().any(|finding| matches!(finding, Finding::NoFit | Finding::TooSmall { .. }));
    let would_fit = |delays: &Delays| {
        let on_time: Vec<Arrival> = arrivals.iter().map(|arrival| arrival.without(&delays.samples)).collect();
        wiring::fits_as_stated(stated, &on_time)
    };
    if let Some(late) =
        delays.filter(|delays| delays.are_proven || delays.are_likely && is_unexplained && would_fit(delays))
    {
        let delays_s: Vec<f32> = late.samples.iter().map(|samples| samples / RATE_HZ as f32).collect();
        return Ok(match stated.calibrated(&delays_s, &gains_db) {
            Ok(calibrated) => (vec![Finding::Late], Some(calibrated)),
            Err(_) => (vec![Finding::NoFit], None),
        });
    }
    findings.extend(is_unequal.then_some(Finding::Unequal));
    Ok((findings, corrected.or(is_unequal.then_some(levelled))))
}
