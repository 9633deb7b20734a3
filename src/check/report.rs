//! The outcome of a check, and its words: each finding names the cause and the cure.

use std::fmt::{self, Display, Formatter};

use super::health::State;
use super::references::Removal;

const SECOND_SIDE: &str = "One side cannot tell a mirror from a rotation: check the corrected file once more, \
                           with --expect from a side about 90° away.";

/// The later outweighs the earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Verdict {
    Sound,
    TooQuiet,
    Faulty,
}

/// One channel of the input.
pub(super) struct Channel {
    pub level_dbfs: f32,
    pub is_reference: bool,
    /// `None` if it carries no microphone.
    pub state: Option<State>,
    /// How much later than the earliest microphone it seems, and how much louder than the median one.
    pub delay_s_and_gain_db: Option<(f32, f32)>,
}

impl Channel {
    pub fn is_faulty(&self) -> bool {
        !matches!(self.state, None | Some(State::Healthy | State::Silent | State::Untested))
    }

    /// Its state in a word or two, and for a fault the cause and the cure.
    fn describe(&self) -> (&'static str, Option<String>) {
        const CABLE: &str = "Check its cable and its gain, and that the array file names the right channel.";
        let (label, advice) = match self.state {
            None if self.is_reference => return ("reference", None),
            None => return ("no microphone", None),
            Some(State::Healthy) => return ("ok", None),
            Some(State::Untested) => return ("microphone", None),
            Some(State::Silent) => return ("too little sound", None),
            Some(State::Dead) => ("dead", format!("is dead: it is silent or far below the others. {CABLE}")),
            Some(State::NoiseOnly) => {
                ("noise only", format!("carries only noise: it shares no sound with the others. {CABLE}"))
            }
            Some(State::Intermittent { share }) => {
                ("drops out", format!("is dead for {:.0} % of the time. Check its cable.", 100.0 * share))
            }
            Some(State::Duplicate { of }) => (
                "duplicated",
                format!(
                    "is a duplicate of channel {of}. Record the raw channels, with no mixing or upmixing."
                ),
            ),
            Some(State::Mixed) => (
                "mixed",
                "is a mix of other channels. Record the raw channels, with no mixing or upmixing.".into(),
            ),
            Some(State::Clipped { share }) => {
                ("clipped", format!("is clipped in {:.1} % of its samples. Lower the gain.", 100.0 * share))
            }
            Some(State::Inverted) => {
                ("inverted", "has the opposite polarity to the rest. Exchange its two signal wires.".into())
            }
        };
        (label, Some(advice))
    }
}

/// Something learned about the array as a whole.
pub(super) enum Finding {
    /// Because a channel is faulty.
    Untested,
    NoSource,
    /// What the declared references removed, if they had an echo.
    Echo(Option<Removal>),
    Undeclared {
        channel: usize,
        removal: Removal,
    },
    Fits {
        heard_deg: Option<f32>,
    },
    NoFit,
    TooSmall {
        factor: f32,
    },
    Housed {
        scale: f32,
    },
    Misordered,
    /// All channels come `by` slots late. It `is_undone` in a run if the silent slots show it.
    Shifted {
        by: usize,
        is_undone: bool,
    },
    Late,
    Unequal,
    Drifting {
        channels: [usize; 2],
        ppm: f32,
    },
    /// Pairs of a channel, and the one whose stated position it has.
    Moves(Vec<(usize, usize)>),
    SideUnknown,
    Overhead,
    AsExpected {
        expect_deg: f32,
        behind: bool,
    },
    Image {
        heard_deg: f32,
        expect_deg: f32,
    },
    Turned {
        heard_deg: f32,
        expect_deg: f32,
        rotation_deg: f32,
    },
}

impl Finding {
    fn verdict(&self) -> Verdict {
        match self {
            Self::Fits { .. } | Self::SideUnknown | Self::AsExpected { .. } | Self::Echo(_) => Verdict::Sound,
            Self::NoSource | Self::Overhead => Verdict::TooQuiet,
            _ => Verdict::Faulty,
        }
    }
}

impl Display for Finding {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Untested => write!(f, "The geometry is not tested until every microphone works."),
            Self::NoSource => write!(
                f,
                "No sound comes from one clear direction. Talk for a few seconds, a metre or two from the \
                 array, and check again."
            ),
            Self::Echo(None) => write!(
                f,
                "The microphones have no echo of the reference. To test echo cancelling, play something through \
                 the device meanwhile."
            ),
            Self::Echo(Some(Removal { db, lag_s })) => write!(
                f,
                "The echo comes {:.0} ms after the reference, and cancelling takes up to {db:.0} dB off.",
                1e3 * lag_s.max(0.0)
            ),
            Self::Undeclared { channel, removal } => write!(
                f,
                "Channel {channel} looks like a reference of what the device plays: cancelling its echo takes up \
                 to {:.0} dB off. The corrected file has it in `reference_channels`; check again with that.",
                removal.db
            ),
            Self::Fits { heard_deg } => {
                write!(f, "The delays fit the stated geometry")?;
                if let Some(heard_deg) = heard_deg {
                    write!(f, ", with most of the sound from azimuth {heard_deg:.0}°")?;
                }
                write!(f, ".\n{}", Self::SideUnknown)
            }
            Self::NoFit => write!(
                f,
                "The delays fit the stated geometry in no channel order that was tried. Measure the positions \
                 again, and make sure that all channels come from one sound card."
            ),
            Self::TooSmall { factor } => write!(
                f,
                "The delays are longer than the stated size allows: the array is at least {factor:.2} times \
                 as large. The corrected file is scaled by that; measure the array to be exact."
            ),
            Self::Housed { scale } => write!(
                f,
                "Sound takes longer between the microphones than their positions say, as it does around a housing. \
                 The corrected file has acoustic_scale = {scale}. If the array is bare, measure it again instead."
            ),
            Self::Shifted { by, is_undone } => write!(
                f,
                "The card's slots are shifted by {by}; the cables are right. The corrected file fits this audio, but \
                 the card may start at another slot each time. {}",
                if *is_undone {
                    "`live` and `replay` see that from the silent slots and undo it, so keep your file for them."
                } else {
                    "No silent slot shows that, so check after each start."
                }
            ),
            Self::Late => write!(
                f,
                "Some channels are late, as the table shows. The corrected file has a `delay_s` for each, which \
                 pinna takes out; check again with that."
            ),
            Self::Unequal => write!(
                f,
                "Some channels are much louder than others. The corrected file has a `gain_db` for each, which \
                 pinna takes out."
            ),
            Self::Drifting { channels: [first, second], ppm } => write!(
                f,
                "Channels {first} and {second} drift apart by {:.0} ppm, so they come from unsynchronised cards. No \
                 file cures that: record all microphones with one card, or give the cards one clock.",
                ppm.abs()
            ),
            Self::Misordered => write!(
                f,
                "Another channel order fits the sound clearly better, so channels are swapped. Use the \
                 corrected file, or change the cables."
            ),
            Self::Moves(moves) => {
                let line = |(new, old): &(usize, usize)| {
                    format!("  channel {new} is where the file has channel {old}")
                };
                write!(f, "{}", moves.iter().map(line).collect::<Vec<_>>().join("\n"))
            }
            Self::SideUnknown => write!(
                f,
                "A rotation or a mirror of the array cannot be heard; to settle that, talk from a known \
                 azimuth and give it as --expect AZ."
            ),
            Self::Overhead => write!(
                f,
                "The sound comes from too steeply above or below to have an azimuth. Talk from the side."
            ),
            Self::AsExpected { expect_deg, behind: false } => {
                write!(f, "The sound comes from azimuth {expect_deg:.0}°, as expected.")
            }
            Self::AsExpected { expect_deg, behind: true } => write!(
                f,
                "The sound fits azimuth {expect_deg:.0}°, but this array reports it on its other side. If \
                 sources are usually here, point `facing` at them in the array file."
            ),
            Self::Image { heard_deg, expect_deg } => write!(
                f,
                "The sound is heard at {heard_deg:.0}°, not {expect_deg:.0}°: the channels are rotated or \
                 mirrored. The corrected file puts them back.\n{SECOND_SIDE}"
            ),
            Self::Turned { heard_deg, expect_deg, rotation_deg } => write!(
                f,
                "The sound is heard at {heard_deg:.0}°, not {expect_deg:.0}°: the array is rotated. The \
                 corrected file has rotation_deg = {rotation_deg:.0}; use it without --rotate.\n{SECOND_SIDE}"
            ),
        }
    }
}

pub(crate) struct Report {
    channels: Vec<Channel>,
    findings: Vec<Finding>,
    corrected_file: Option<String>,
}

impl Report {
    pub(super) fn new(
        channels: Vec<Channel>,
        findings: Vec<Finding>,
        corrected_file: Option<String>,
    ) -> Self {
        Self { channels, findings, corrected_file }
    }

    pub fn verdict(&self) -> Verdict {
        self.findings.iter().map(Finding::verdict).max().unwrap_or(Verdict::TooQuiet)
    }

    /// A whole array file that fits the sound, if the stated one does not and a cure was found.
    pub fn corrected_file(&self) -> Option<&str> {
        self.corrected_file.as_deref()
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(f, "channel    dBFS  state             delay µs  gain dB")?;
        for (number, channel) in self.channels.iter().enumerate() {
            let measured = channel
                .delay_s_and_gain_db
                .map(|(delay_s, gain_db)| format!("{:10.0} {gain_db:8.1}", 1e6 * delay_s));
            let row = format!(
                "{number:7} {:7.1}  {:16}{}",
                channel.level_dbfs,
                channel.describe().0,
                measured.unwrap_or_default()
            );
            writeln!(f, "{}", row.trim_end())?;
        }
        writeln!(f)?;
        for (number, channel) in self.channels.iter().enumerate() {
            if let (_, Some(advice)) = channel.describe() {
                writeln!(f, "Channel {number} {advice}")?;
            }
        }
        for finding in &self.findings {
            writeln!(f, "{finding}")?;
        }
        f.write_str(match self.verdict() {
            Verdict::Sound => "All is well.",
            Verdict::TooQuiet => "There is too little sound to judge.",
            Verdict::Faulty => "A fault was found.",
        })
    }
}
