//! Tiles of a convolution's positions. Those of a tile lie the dilation apart, so neighbours share all taps but one.

/// What a stack of layers runs along.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub positions: usize,
    /// If it is not, it is padded with zeros.
    pub circular: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Tile {
    axis: Axis,
    first: usize,
    step: usize,
    len: usize,
}

impl Axis {
    /// Tiles of up to `most` positions that lie `step` apart, which have every position once.
    pub fn tiles(self, step: usize, most: usize) -> Vec<Tile> {
        let (mut tiles, mut is_free) = (Vec::new(), vec![true; self.positions]);
        for start in 0..self.positions {
            let path = (0..).map_while(|steps| self.position((start + steps * step) as isize));
            let path = Vec::from_iter(path.take_while(|&position| std::mem::take(&mut is_free[position])));
            tiles.extend(path.chunks(most).map(|own| Tile {
                axis: self,
                first: own[0],
                step,
                len: own.len(),
            }));
        }
        tiles
    }

    /// How many tiles there are if they may be as long as they like, and how long the longest is.
    /// Each begins at the position that is its index.
    pub fn runs(self, step: usize) -> (usize, usize) {
        let runs = self.tiles(step, self.positions);
        (runs.len(), runs[0].len)
    }

    fn position(self, unbounded: isize) -> Option<usize> {
        let position = if self.circular { unbounded.rem_euclid(self.positions as isize) } else { unbounded };
        usize::try_from(position).ok().filter(|&position| position < self.positions)
    }
}

impl Tile {
    /// The position of each row that `taps` reach, and then `None` without end. The padding is `None` too.
    pub fn rows(self, taps: usize) -> impl Iterator<Item = Option<usize>> {
        (0..).map(move |row| {
            let position = (self.first + row * self.step) as isize - (taps / 2 * self.step) as isize;
            self.axis.position(position).filter(|_| row < self.len + taps - 1)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_position_is_in_one_tile_whatever_the_step() {
        for (circular, step) in
            [false, true].into_iter().flat_map(|circular| (0..=32).map(move |step| (circular, step)))
        {
            let tiles = Axis { positions: 72, circular }.tiles(step, 8);
            let mut all = Vec::from_iter(tiles.iter().flat_map(|tile| tile.rows(1).take(8).flatten()));
            all.sort();
            assert!(all.into_iter().eq(0..72), "{circular} {step}");
        }
    }
}
