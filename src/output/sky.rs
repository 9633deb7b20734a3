//! A recording's mean sky map, and `--map`, which saves it.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::destination::create;
use super::npy::Npy;
use super::sink::{Outbox, Sink};
use crate::array::{Array, unit_vector};
use crate::error::{Error, Result};
use crate::pipeline::Hop;
use crate::sky::{Point, SkyMap};

/// More would change the map by less than can be seen.
const MOST_POINTS: usize = 16_384;
/// The file has elevations from -90° to 90° and azimuths from 0°, so far apart.
const STEP_DEG: f32 = 2.0;
const ELEVATIONS: usize = 91;
const AZIMUTHS: usize = 180;

/// Keeps a fair sample of the points, so that an hour takes the time and the memory of a minute.
pub(super) struct MeanSky {
    map: SkyMap,
    /// Each has a random rank, and stays while that is below the `bar`.
    points: Vec<(f64, Point)>,
    bar: f64,
    rng: fastrand::Rng,
}

impl MeanSky {
    pub fn new(array: &Array) -> Self {
        Self {
            map: SkyMap::new(array),
            points: Vec::new(),
            bar: f64::INFINITY,
            rng: fastrand::Rng::with_seed(1),
        }
    }

    /// This is priority sampling (Duffield, Lund and Thorup, 2007). A point's chance to stay goes with its
    /// weight, so one loud moment is not lost in a quiet night.
    pub fn take(&mut self, hop: &Hop) {
        for point in hop.sky_points {
            let rank = self.rng.f64() / f64::from(point.weight);
            self.points.extend((rank < self.bar).then(|| (rank, point.clone())));
        }
        if self.points.len() > MOST_POINTS + MOST_POINTS / 4 {
            self.bar = self.points.select_nth_unstable_by(MOST_POINTS, |a, b| a.0.total_cmp(&b.0)).1.0;
            self.points.truncate(MOST_POINTS);
        }
    }

    pub fn finish(mut self) -> SkyMap {
        // A point that stayed by luck also stands for those like it that did not.
        self.points
            .iter_mut()
            .for_each(|(_, point)| point.weight = point.weight.max(self.bar.recip() as f32));
        self.map.add(self.points.iter().map(|(_, point)| point));
        self.map
    }
}

/// The pipeline must be giving the sky's points.
pub(crate) struct MapFile {
    path: PathBuf,
    file: File,
    sky: MeanSky,
}

impl MapFile {
    pub fn create(path: &Path, array: &Array) -> Result<Self> {
        Ok(Self { path: path.to_owned(), file: create(path, true)?.0, sky: MeanSky::new(array) })
    }
}

impl Sink for MapFile {
    fn take(&mut self, hop: &Hop, _: &mut Outbox) -> Result<()> {
        self.sky.take(hop);
        Ok(())
    }

    fn finish(self: Box<Self>, _: &Hop, _: &mut Outbox) -> Result<()> {
        let map = self.sky.finish();
        let value = |index: usize| {
            let [azimuth_deg, rise_deg] =
                [index % AZIMUTHS, index / AZIMUTHS].map(|step| step as f32 * STEP_DEG);
            let cell = map.cell(unit_vector(azimuth_deg.to_radians(), (rise_deg - 90.0).to_radians()));
            cell.map_or(f32::NAN, |cell| map.at(&cell))
        };
        let values: Vec<f32> = (0..ELEVATIONS * AZIMUTHS).map(value).collect();
        Npy::new(self.file, Some(ELEVATIONS as u64), &[AZIMUTHS])
            .and_then(|mut npy| npy.write(&values))
            .map_err(|error| Error::System(format!("cannot write {}: {error}", self.path.display())))
    }
}
