//! `pinna arrays` and `pinna demo`.

use pinna::Array;

use crate::program::{Sandbox, estimates};
use crate::scene::{azimuth_gap_deg, preset};

#[test]
fn arrays_lists_the_presets_and_marks_the_unverified() {
    let listing = Sandbox::new().succeed("arrays").text();
    let row = |id| listing.lines().find(|line| line.starts_with(id)).unwrap();
    assert_eq!(listing.lines().count(), 1 + 14);
    assert!(row("kinect-v1").contains("unverified") && !row("matrix-voice").contains("unverified"));
}

#[test]
fn a_printed_preset_is_an_array_file() {
    let printed = Sandbox::new().succeed("arrays ps3-eye").text();
    assert_eq!(Array::from_toml(&printed).unwrap(), preset("ps3-eye"));
}

#[test]
fn the_demo_finds_its_three_talkers_and_says_that_they_are_simulated() {
    let run = Sandbox::new().succeed("demo --headless --log -");
    assert!(run.stderr.contains("simulated") && run.stderr.contains("3 sources"), "{}", run.stderr);
    let estimates = estimates(&run.text());
    for (time_s, truth) in [(1.5, &[60.0][..]), (4.0, &[60.0, 170.0]), (10.0, &[60.0, 310.0])] {
        let found = &estimates.iter().find(|estimate| estimate.t >= time_s).unwrap().azimuths_deg;
        assert_eq!(found.len(), truth.len(), "{time_s} s: {found:?}");
        assert!(
            found.iter().zip(truth).all(|(&found, &truth)| azimuth_gap_deg(found, truth) < 6.0),
            "{time_s} s: {found:?}"
        );
    }
}
