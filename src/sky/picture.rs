//! A sky map as pixels.

use glam::Vec2;

use super::map::{Cell, SkyMap};
use super::projection::Projection;

/// A map with no higher value than this shows nothing but noise, and is left dark.
const FAINTEST_PEAK: f32 = 0.05;
/// Below 1, so that faint sources show beside strong ones.
const GAMMA: f32 = 0.7;

pub(crate) struct SkyPicture {
    pub size: [usize; 2],
    /// Row by row from the top.
    cells: Vec<Option<Cell>>,
}

impl SkyPicture {
    pub fn new(map: &SkyMap, projection: &Projection, size: [usize; 2]) -> Self {
        let [width, height] = size;
        let centre = |pixel: usize| {
            (Vec2::new((pixel % width) as f32, (pixel / width) as f32) + 0.5)
                / Vec2::new(width as f32, height as f32)
        };
        Self {
            size,
            cells: (0..width * height).map(|pixel| map.cell(projection.toward(centre(pixel))?)).collect(),
        }
    }

    /// From 0 to 1 at the map's peak, for each pixel that shows a direction.
    pub fn brightness(&self, map: &SkyMap) -> impl Iterator<Item = Option<f32>> {
        let peak = map.highest().max(FAINTEST_PEAK);
        self.cells.iter().map(move |cell| Some((map.at(cell.as_ref()?) / peak).powf(GAMMA)))
    }
}
