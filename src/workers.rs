//! The threads that share a long batch, so that the host keeps up with a fast GPU.

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Result};

/// With one thread there is no pool, and the work is done by the caller.
#[derive(Default)]
pub(crate) struct Workers(Option<ThreadPool>);

impl Workers {
    pub fn new(threads: usize) -> Result<Self> {
        let pool = (threads > 1).then(|| ThreadPoolBuilder::new().num_threads(threads - 1).build());
        let failure = |error| Error::System(format!("no thread could be started: {error}"));
        pool.transpose().map(Self).map_err(failure)
    }

    /// Does all `jobs`, and returns when they are done. The first is the calling thread's own.
    pub fn each<T: Send>(&self, mut jobs: impl Iterator<Item = T>, work: impl Fn(T) + Sync) {
        let Some(pool) = &self.0 else { return jobs.for_each(work) };
        let work = &work;
        pool.in_place_scope(|scope| {
            let own = jobs.next();
            jobs.for_each(|job| scope.spawn(move |_| work(job)));
            own.map(work);
        });
    }

    /// Fills each element of `to` from that of `from`, with a share of them on each thread.
    pub fn convert<A: Sync, B: Send>(&self, from: &[A], to: &mut [B], work: impl Fn(&[A], &mut [B]) + Sync) {
        let threads = 1 + self.0.as_ref().map_or(0, ThreadPool::current_num_threads);
        let share = to.len().div_ceil(threads).max(1);
        self.each(from.chunks(share).zip(to.chunks_mut(share)), |(from, to)| work(from, to));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_element_is_converted_however_it_is_shared() {
        for (threads, len) in (1..=4).flat_map(|threads| (0..10).map(move |len| (threads, len))) {
            let (from, mut to) = (Vec::from_iter(0..len), vec![0; len]);
            Workers::new(threads).unwrap().convert(&from, &mut to, |from, to| {
                to.iter_mut().zip(from).for_each(|(odd, n)| *odd = 2 * n + 1);
            });
            assert!(to.into_iter().eq((0..len).map(|n| 2 * n + 1)), "{len} on {threads} threads");
        }
    }
}
