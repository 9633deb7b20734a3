//! What a pipeline gives.

use std::fmt;

use jiff::Timestamp;

use crate::beam::{BeamTarget, Beams, SourceAudio};
use crate::event::Event;
use crate::locate::DirectionMap;
use crate::sky::Point;
use crate::track::Source;

/// All that has happened since the hop before: usually 48 ms of input.
///
/// The hops of [`flush`](crate::Pipeline::flush) and [`finish`](crate::Pipeline::finish), and those in
/// a gap of live input, have events and audio but no estimate.
#[derive(Clone, Copy)]
pub struct Hop<'a> {
    pub(super) time_s: f64,
    pub(super) sources: Option<&'a [Source]>,
    pub(super) events: &'a [Event],
    pub(super) beams: Option<&'a Beams>,
    /// There are none unless the main beam runs.
    pub(crate) beam_targets: Option<&'a [BeamTarget]>,
    pub(super) map: Option<&'a DirectionMap>,
    /// There are none unless they were asked for. With batches they are ahead of the estimates.
    pub(crate) sky_points: &'a [Point],
    pub(super) echo_removed_db: Option<f32>,
    pub(super) yaw_deg: Option<f32>,
    /// Whether the clock has jumped since the hop before.
    pub(crate) follows_skip: bool,
    /// When its newest sample arrived from a sound card.
    pub(crate) utc: Option<Timestamp>,
    /// A session's block of input as it came, on the hop that ends the block.
    pub(crate) input: &'a [u8],
}

impl<'a> Hop<'a> {
    /// The time of its newest sample, from the start of the input: the log's `t`.
    pub fn time_s(&self) -> f64 {
        self.time_s
    }

    /// Whether it says which sources sound, as each line of the log with `sources` does.
    pub fn has_estimate(&self) -> bool {
        self.sources.is_some()
    }

    /// At most four, in the order of their ids. There are none in a hop without an estimate.
    pub fn sources(&self) -> &'a [Source] {
        self.sources.unwrap_or_default()
    }

    /// What else happened, in order.
    pub fn events(&self) -> &'a [Event] {
        self.events
    }

    /// The main beam's next samples, at 16 kHz. Joined, those of all hops are as long as the input
    /// and aligned with it.
    pub fn beam(&self) -> &'a [f32] {
        self.beams.map_or(&[], Beams::main_audio)
    }

    /// Where the main beam listens at the time of the hop's estimate: nowhere while nobody speaks,
    /// and as a rule in one direction.
    pub fn beam_targets(&self) -> &'a [BeamTarget] {
        self.beam_targets.unwrap_or_default()
    }

    /// The next samples of the beam on each source that has any.
    pub fn source_audio(&self) -> impl Iterator<Item = SourceAudio<'a>> + use<'a> {
        self.beams.into_iter().flat_map(Beams::source_audio)
    }

    /// How likely each direction is to sound, if the hop has an estimate and maps were asked for.
    pub fn map(&self) -> Option<&'a DirectionMap> {
        self.map
    }

    /// How much quieter echo cancelling has made the microphones over the last second, while the
    /// loudspeaker is heard. A talker or noise lowers it, since they stay.
    pub fn echo_removed_db(&self) -> Option<f32> {
        self.echo_removed_db
    }

    /// How far the array had turned at the newest estimate, less whole turns, once it has
    /// [a yaw](crate::Pipeline::set_yaw).
    pub fn yaw_deg(&self) -> Option<f32> {
        self.yaw_deg
    }
}

impl fmt::Debug for Hop<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { time_s, sources, events, .. } = self;
        let mut fields = f.debug_struct("Hop");
        fields
            .field("time_s", time_s)
            .field("sources", sources)
            .field("events", events)
            .finish_non_exhaustive()
    }
}
