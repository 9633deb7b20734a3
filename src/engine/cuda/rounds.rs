//! How the `steer` kernel goes through an array's baselines: the layout of its shared memory, and its tables.

use super::planner::THREADS;
use crate::engine::Plan;
use crate::model::FRAMES_PER_HOP;

// As in steer.cu. Shared memory is counted in `float4`.
const LAGS_PER_RUN: usize = 8;
const PLACE_BITS: u32 = 20;
/// The kernel sums up its maps in this much.
const LEAST_SHARED: usize = 2 * THREADS;
/// Every GPU has 48 kB, of which the kernel declares a little.
const MOST_SHARED: usize = 3008;

/// The fields are those of `Steer` in steer.cu.
#[derive(Default)]
pub(super) struct Rounds {
    pub rounds: Vec<[u32; 2]>,
    pub pieces: Vec<[u32; 4]>,
    pub pairs: Vec<[u32; 2]>,
    pub runs: Vec<[u32; 4]>,
    pub places: Vec<[u32; 2]>,
    pub row_len: usize,
    pub shared_len: usize,
}

impl Rounds {
    pub fn new(plan: &Plan) -> Self {
        let most_bins = plan.gcc.banks.spans.iter().map(|bank| bank.bins as usize).max().unwrap_or(0);
        let row_len = most_bins.div_ceil(2) * FRAMES_PER_HOP;
        let mut own = Self { row_len, shared_len: LEAST_SHARED, ..Self::default() };
        let zeros = plan.mics * row_len;
        let (first_free, mut free) = (zeros + 2, zeros + 2);
        let most_lags = (MOST_SHARED - first_free - row_len) / (2 * LAGS_PER_RUN) * LAGS_PER_RUN;

        for baseline in &plan.baselines {
            let first_pair = own.pairs.len();
            own.pairs.extend(baseline.pairs.iter().map(|pair| pair.map(|mic| (mic * row_len) as u32)));
            // A piece has the lags from `lowest` up, and their negatives. The next begins with its last.
            for lowest in (0..baseline.reach()).step_by(most_lags - 1) {
                let lags = (baseline.reach() + 1 - lowest).next_multiple_of(LAGS_PER_RUN).min(most_lags);
                if free + row_len + 2 * lags > MOST_SHARED {
                    own.end_round();
                    free = first_free;
                }
                let (cross, middle) = (free, free + row_len + lags);
                free = middle + lags;
                own.shared_len = own.shared_len.max(free);
                own.pieces.push([first_pair, own.pairs.len(), cross, 0].map(|value| value as u32));
                let run =
                    |lag| [cross, lowest + lag, middle + lag, middle - 1 - lag].map(|value| value as u32);
                own.runs.extend((0..lags).step_by(LAGS_PER_RUN).map(run));

                let place = |direction: usize| {
                    let lag = plan.directions.get(direction).map_or(0.0, |&toward| baseline.lag(toward));
                    let slot = match f64::from(lag.abs()) - lowest as f64 {
                        beyond if !(0.0..(lags - 1) as f64).contains(&beyond) => zeros as f64,
                        beyond if lag < 0.0 => (middle - 1) as f64 - beyond,
                        beyond => middle as f64 + beyond,
                    };
                    (slot * f64::from(1 << PLACE_BITS)) as u32
                };
                own.places.extend((0..THREADS).map(|thread| [thread, THREADS + thread].map(place)));
            }
        }
        own.end_round();
        own
    }

    /// The lags whose steps the runs ask for.
    pub fn lags(&self) -> usize {
        self.runs.iter().map(|run| run[1] as usize + LAGS_PER_RUN).max().unwrap_or(0)
    }

    /// Of the tables, and of those steps.
    pub fn bytes(&self) -> usize {
        8 * (self.rounds.len() + self.pairs.len() + self.places.len())
            + 16 * (self.pieces.len() + self.runs.len() + self.lags())
    }

    fn end_round(&mut self) {
        self.rounds.push([self.pieces.len() as u32, self.runs.len() as u32]);
    }
}
