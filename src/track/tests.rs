//! The tracker on peaks that are made up.

use std::collections::BTreeSet;

use glam::Vec3;

use super::{Observation, Source, Tracker};
use crate::array::{azimuth_gap_deg, unit_vector};
use crate::locate::{Options, Peak};
use crate::model::HOP_S;
use crate::{Array, Mic};

/// The lower the network's hills are, the broader.
fn usual_peak(toward: Vec3, score: f32, speech: f32) -> Peak {
    Peak { breadth: 1.0 + (1.0 - score) / 3.0, ..Peak::new(toward, score, speech) }
}

/// Three seconds with nothing to find, as scores and loudnesses.
const QUIET: &[(f32, f32)] = &[(0.0, 1.0); 62];

/// One that no longer doubts what it hears for being at the start of the input.
fn settled_tracker(preset: &str) -> Tracker {
    let mut tracker = Tracker::new(&Array::preset(preset).unwrap());
    QUIET.iter().for_each(|_| tracker.step(Observation::default(), &Options::default(), &mut Vec::new()));
    tracker
}

/// The sources after each hop, when `azimuths_deg` gives the peaks at a time.
fn follow(seconds: f32, azimuths_deg: impl Fn(f32) -> Vec<f32>) -> Vec<(f32, Vec<Source>)> {
    let mut tracker = settled_tracker("matrix-voice");
    let peak = |azimuth_deg: f32| usual_peak(unit_vector(azimuth_deg.to_radians(), 0.2), 0.9, 1.0);
    let times_s = (0..(seconds / HOP_S) as usize).map(|hop| hop as f32 * HOP_S);
    let step = |time_s| {
        tracker.step(
            Observation {
                time_s: f64::from(time_s),
                peaks: azimuths_deg(time_s).into_iter().map(peak).collect(),
                ..Observation::default()
            },
            &Options::default(),
            &mut Vec::new(),
        );
        (time_s, tracker.sources().to_vec())
    };
    times_s.map(step).collect()
}

fn gap_deg(source: &Source, azimuth_deg: f32) -> f32 {
    azimuth_gap_deg(source.main_angle_deg(), azimuth_deg)
}

#[test]
fn a_walker_passes_north_smoothly_under_one_id() {
    for (time_s, sources) in follow(3.0, |time_s| vec![300.0 + 45.0 * time_s]) {
        assert!(sources.len() == 1 && sources[0].id == 1, "{time_s} s: {sources:?}");
        assert!(gap_deg(&sources[0], 300.0 + 45.0 * time_s) < 2.0, "{time_s} s: {sources:?}");
    }
}

#[test]
fn activity_is_each_hops_own_while_the_confidence_outlasts_a_pause() {
    let hops = follow(2.1, |time_s| if time_s < 2.0 { vec![100.0] } else { Vec::new() });
    let (sounding, paused) = (hops[40].1[0], hops[42].1[0]);
    assert!(sounding.activity == 0.9 && paused.activity == 0.0 && paused.confidence > 0.5, "{paused:?}");
}

#[test]
fn a_single_peak_is_reported_alone_but_not_beside_another_source() {
    let most = |others: &[f32]| {
        let blip = |time_s: f32| (2.99..3.03).contains(&time_s).then_some(250.0);
        let hops = follow(4.0, |time_s| others.iter().copied().chain(blip(time_s)).collect());
        hops.iter().map(|(_, sources)| sources.len()).max()
    };
    assert_eq!([most(&[]), most(&[100.0])], [Some(1), Some(1)]);
}

#[test]
fn a_clear_peak_close_beside_a_source_is_a_neighbour_unless_that_moves() {
    let count = |apart_deg: f32, deg_s: f32| {
        let peaks = |time_s: f32| {
            let azimuth_deg = 100.0 + deg_s * time_s;
            [azimuth_deg].into_iter().chain((time_s > 1.0).then_some(azimuth_deg - apart_deg)).collect()
        };
        follow(2.0, peaks).pop().unwrap().1.len()
    };
    assert_eq!([count(15.0, 0.0), count(9.0, 0.0), count(15.0, 30.0)], [2, 1, 1]);
}

#[test]
fn two_walkers_keep_their_ids_though_their_peaks_merge() {
    let peaks = |time_s: f32| match 60.0 - 20.0 * time_s {
        apart if apart.abs() < 9.0 => vec![100.0],
        apart => vec![100.0 - apart, 100.0 + apart],
    };
    let (_, last) = follow(6.0, peaks).pop().unwrap();
    assert_eq!(last.iter().map(|source| source.id).collect::<Vec<_>>(), [1, 2]);
    assert!(gap_deg(&last[0], 159.0) < 3.0 && gap_deg(&last[1], 41.0) < 3.0, "{last:?}");
}

#[test]
fn a_walker_who_turns_round_is_followed_closely() {
    let azimuth_deg = |time_s: f32| 180.0 + 45.0 * time_s.sin();
    for (time_s, sources) in follow(9.0, |time_s| vec![azimuth_deg(time_s)]) {
        assert!(sources.len() == 1 && sources[0].id == 1, "{time_s} s: {sources:?}");
        assert!(gap_deg(&sources[0], azimuth_deg(time_s)) < 4.0, "{time_s} s: {sources:?}");
    }
}

/// The sources after some hops with one peak that is no talker's, each given as its score and the hop's loudness.
fn sources_after(hops: &[&[(f32, f32)]]) -> Vec<Source> {
    let mut tracker = Tracker::new(&Array::preset("matrix-voice").unwrap());
    for (score, loudness) in hops.concat() {
        let peaks = [usual_peak(Vec3::X, score, 0.0)].into_iter().collect();
        let hop = Observation { peaks, loudness, ..Observation::default() };
        tracker.step(hop, &Options::default(), &mut Vec::new());
    }
    tracker.sources().to_vec()
}

#[test]
fn a_faint_peak_is_a_source_unless_it_is_what_is_left_of_a_clear_one() {
    let count = |first| sources_after(&[QUIET, &[(first, 1.0); 20], &[(0.42, 1.0); 20]]).len();
    assert_eq!([0.42, 0.95].map(count), [1, 0]);
}

#[test]
fn a_middling_peak_at_the_start_of_the_input_may_be_background_and_waits() {
    let middling = &[(0.55, 1.0); 15];
    assert!(sources_after(&[middling]).is_empty());
    assert_eq!([sources_after(&[QUIET, middling]).len(), sources_after(&[&middling[..]; 5]).len()], [1, 1]);
}

#[test]
fn a_middling_peak_need_not_wait_if_the_input_has_grown_louder_with_it_and_not_by_fading_in() {
    let count = |hops, loudness| sources_after(&[&vec![(0.0, 1.0); hops], &[(0.55, loudness); 10]]).len();
    assert_eq!([count(5, 1.0), count(5, 3.0), count(1, 3.0)], [0, 1, 0]);
}

/// The confidence of the source of the last of `peaks`, once they have all come for a second.
fn confidence_of_last(peaks: &[Peak]) -> f32 {
    let mut tracker = settled_tracker("matrix-voice");
    for _ in 0..20 {
        let hop = Observation { peaks: peaks.iter().copied().collect(), ..Observation::default() };
        tracker.step(hop, &Options::default(), &mut Vec::new());
    }
    tracker.sources()[peaks.len() - 1].confidence
}

#[test]
fn a_source_is_less_sure_in_the_shadow_of_another_and_surer_with_a_broad_hill() {
    let at = |azimuth_deg: f32, score| usual_peak(unit_vector(azimuth_deg.to_radians(), 0.2), score, 1.0);
    let beside = |apart_deg| confidence_of_last(&[at(apart_deg, 0.95), at(0.0, 0.55)]);
    assert!(beside(25.0) < beside(120.0) - 0.01, "{} and {}", beside(25.0), beside(120.0));
    let with = |breadth| confidence_of_last(&[Peak { breadth, ..at(0.0, 0.55) }]);
    assert!(with(1.4) > with(1.1) + 0.01, "{} and {}", with(1.4), with(1.1));
}

#[test]
fn a_source_is_less_sure_when_it_is_far_fainter_than_what_was_just_heard() {
    let after =
        |loudness| sources_after(&[QUIET, &[(0.0, loudness), (0.0, 1.0)], &[(0.8, 1.0); 15]])[0].confidence;
    assert!(after(3.0) < after(1.0) - 0.01, "{} and {}", after(3.0), after(1.0));
    assert!(after(30.0) > 0.6, "a bang hides it: {}", after(30.0));
}

#[test]
fn two_sources_at_one_azimuth_are_two_whether_they_overlap_or_take_turns() {
    for upper_hops in [0..40, 20..40] {
        let mut tracker = settled_tracker("minidsp-uma16-v2");
        let at = |degrees: f32| usual_peak(unit_vector(1.0, degrees.to_radians()), 0.9, 1.0);
        for hop in 0..40 {
            let peaks = [(hop < 20).then(|| at(5.0)), upper_hops.contains(&hop).then(|| at(40.0))];
            let hop = Observation { peaks: peaks.into_iter().flatten().collect(), ..Observation::default() };
            tracker.step(hop, &Options::default(), &mut Vec::new());
        }
        let elevations_deg = [1, 2].map(|id| tracker.bearing_of(id).unwrap().elevation_deg.unwrap().round());
        assert_eq!(elevations_deg, [5.0, 40.0]);
    }
}

/// The ids that are reported while the one peak's elevation goes as given by the time.
fn ids_at_elevations(
    array: &Array,
    speech: f32,
    seconds: f32,
    elevation_deg: impl Fn(f32) -> f32,
) -> Vec<u64> {
    let (mut tracker, mut ids) = (Tracker::new(array), BTreeSet::new());
    for hop in 0..(seconds / HOP_S) as usize {
        let toward = array.axes().to_model(unit_vector(1.0, elevation_deg(hop as f32 * HOP_S).to_radians()));
        let peaks = [Peak::new(array.axes().fold(toward), 0.9, speech)].into_iter().collect();
        tracker.step(Observation { peaks, ..Observation::default() }, &Options::default(), &mut Vec::new());
        ids.extend(tracker.sources().iter().map(|source| source.id));
    }
    ids.into_iter().collect()
}

#[test]
fn a_peak_that_glides_far_up_is_a_second_source_but_standing_up_and_flying_over_are_not() {
    let square = |second: [f32; 3]| [[0.0; 3], [0.1, 0.0, 0.0], second, [0.1, second[1], second[2]]];
    for positions_m in [square([0.0, 0.1, 0.0]), square([0.0, 0.0, 0.1])] {
        let array = Array::new((0..4).map(|channel| Mic::new(channel, positions_m[channel]))).unwrap();
        let ramp = |by_deg: f32, in_s: f32| move |t: f32| 5.0 + by_deg * ((t - 2.0) / in_s).clamp(0.0, 1.0);
        assert_eq!(ids_at_elevations(&array, 1.0, 5.0, ramp(38.0, 0.6)), [1, 2]);
        assert_eq!(ids_at_elevations(&array, 1.0, 5.0, ramp(18.0, 0.6)), [1]);
        // A robot drives up to a talker at 0.9 m/s, and a drone comes at 8 m/s.
        let nears =
            |up_m: f32, from_m: f32, m_s: f32| move |t: f32| up_m.atan2(from_m - m_s * t).to_degrees();
        assert_eq!(ids_at_elevations(&array, 1.0, 9.5, nears(1.5, 9.0, 0.9)), [1]);
        assert_eq!(ids_at_elevations(&array, 0.0, 7.0, nears(10.0, 60.0, 8.0)), [1]);
    }
}

#[test]
fn no_more_than_four_are_reported_and_old_places_make_room() {
    let steps =
        follow(40.0, |time_s| (0..6).map(|n| 60.0 * n as f32 + 25.0 * (time_s / 4.0).floor()).collect());
    assert!(steps.iter().all(|(_, sources)| sources.len() == 4));
}
