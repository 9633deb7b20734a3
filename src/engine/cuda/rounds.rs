//! How the `steer` kernel goes through an array's baselines: the layout of its shared memory, and its tables.

use super::planner::THREADS;
use crate::engine::Plan;
use crate::model::{AZIMUTHS, DIRECTIONS, FRAMES_PER_HOP, RINGS};

// As in steer.cu. Shared memory is counted in `float4`.
const LAGS_PER_RUN: usize = 8;
const PIECES: usize = 16;
const RUNS: usize = 64;
const PLACE_BITS: u32 = 20;
/// The kernel sums up its maps in this much.
const LEAST_SHARED: usize = 2 * THREADS;
/// Every GPU has 48 kB, of which the kernel declares a little.
const MOST_SHARED: usize = 3008;

/// The fields are those of `Steer` in steer.cu.
#[derive(Default)]
pub(super) struct Rounds {
    pub pieces: Vec<[u32; 4]>,
    pub pairs: Vec<[u32; 2]>,
    pub runs: Vec<[u32; 4]>,
    pub places: Vec<[u32; 4]>,
    pub row_len: usize,
    pub shared_len: usize,
}

/// One that is being filled.
struct Round {
    /// Where the slots of zeros lie, and where shared memory is still free.
    zeros: usize,
    free: usize,
    pieces: Vec<[u32; 3]>,
    runs: Vec<[u32; 4]>,
    /// For each piece, `[ring][azimuth]`.
    places: Vec<[u32; 2 * THREADS]>,
}

impl Round {
    fn new(zeros: usize) -> Self {
        Self { zeros, free: zeros + 2, pieces: Vec::new(), runs: Vec::new(), places: Vec::new() }
    }
}

impl Rounds {
    pub fn new(plan: &Plan) -> Self {
        let most_bins = plan.gcc.banks.spans.iter().map(|bank| bank.bins as usize).max().unwrap_or(0);
        let row_len = most_bins.div_ceil(2) * FRAMES_PER_HOP;
        let mut own = Self { row_len, shared_len: LEAST_SHARED, ..Self::default() };
        let zeros = plan.mics * row_len;
        let (first_free, mut round) = (zeros + 2, Round::new(zeros));
        let most_lags = ((MOST_SHARED - first_free - row_len) / (2 * LAGS_PER_RUN)).min(RUNS) * LAGS_PER_RUN;

        for baseline in &plan.baselines {
            let first_pair = own.pairs.len();
            own.pairs.extend(baseline.pairs.iter().map(|pair| pair.map(|mic| (mic * row_len) as u32)));
            // A piece has the lags from `lowest` up, and their negatives. The next begins with its last.
            for lowest in (0..baseline.reach()).step_by(most_lags - 1) {
                let lags = (baseline.reach() + 1 - lowest).next_multiple_of(LAGS_PER_RUN).min(most_lags);
                if round.free + row_len + 2 * lags > MOST_SHARED
                    || round.pieces.len() == PIECES
                    || round.runs.len() + lags / LAGS_PER_RUN > RUNS
                {
                    own.add(std::mem::replace(&mut round, Round::new(zeros)));
                }
                let (cross, middle) = (round.free, round.free + row_len + lags);
                round.free = middle + lags;
                round.pieces.push([first_pair, own.pairs.len(), cross].map(|value| value as u32));
                let run =
                    |lag| [cross, lowest + lag, middle + lag, middle - 1 - lag].map(|value| value as u32);
                round.runs.extend((0..lags).step_by(LAGS_PER_RUN).map(run));

                let place = |index: usize| {
                    let index = index.min(DIRECTIONS - 1);
                    let lag = baseline.lag(plan.directions[index % AZIMUTHS * RINGS + index / AZIMUTHS]);
                    let slot = match f64::from(lag.abs()) - lowest as f64 {
                        beyond if !(0.0..(lags - 1) as f64).contains(&beyond) => zeros as f64,
                        beyond if lag < 0.0 => (middle - 1) as f64 - beyond,
                        beyond => middle as f64 + beyond,
                    };
                    (slot * f64::from(1 << PLACE_BITS)) as u32
                };
                round.places.push(std::array::from_fn(place));
            }
        }
        own.add(round);
        own.pairs.push([0, 0]);
        own
    }

    /// The lags whose steps the runs ask for.
    pub fn lags(&self) -> usize {
        self.runs.iter().map(|run| run[1] as usize + LAGS_PER_RUN).max().unwrap_or(0)
    }

    /// Of the tables, and of those steps.
    pub fn bytes(&self) -> usize {
        8 * self.pairs.len() + 16 * (self.pieces.len() + self.runs.len() + self.places.len() + self.lags())
    }

    /// Pads it to its full size with pieces and runs that do nothing.
    fn add(&mut self, Round { zeros, free, mut pieces, mut runs, mut places }: Round) {
        let count = pieces.len() as u32;
        pieces.resize(PIECES, [0; 3]);
        runs.resize(RUNS, [0; 4]);
        places.resize(PIECES, [(zeros as u32) << PLACE_BITS; _]);

        self.shared_len = self.shared_len.max(free);
        self.pieces.extend(pieces.into_iter().map(|[first, end, cross]| [first, end, cross, count]));
        self.runs.extend(runs);
        for [one, other] in places.as_chunks().0 {
            self.places
                .extend((0..THREADS).map(|i| [one[i], one[THREADS + i], other[i], other[THREADS + i]]));
        }
    }
}
