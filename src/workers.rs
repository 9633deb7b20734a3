//! The threads that share a long batch, so that the host keeps up with a fast GPU.

use std::ops::Range;
use std::sync::Mutex;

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

    /// Does all `jobs`, and returns when they are done. They are dealt out in turn, the first to the calling
    /// thread, so a stage finds in each thread's cache what the same job of the stage before left there.
    pub fn each<T: Send>(&self, jobs: impl Iterator<Item = T>, work: impl Fn(T) + Sync) {
        let Some(pool) = &self.0 else { return jobs.for_each(work) };
        let jobs = Vec::from_iter(jobs.map(|job| Mutex::new(Some(job))));
        let work_from = |first: usize| {
            let own = jobs.iter().skip(first).step_by(self.threads());
            own.filter_map(|job| job.lock().ok()?.take()).for_each(&work);
        };
        pool.in_place_scope(|scope| {
            if jobs.len() > 1 {
                scope.spawn_broadcast(|_, thread| work_from(1 + thread.index()));
            }
            work_from(0);
        });
    }

    /// Lets each thread `work` on its share of `items`, and tells it which those are.
    pub fn share<T: Send>(&self, items: &mut [T], work: impl Fn(Range<usize>, &mut [T]) + Sync) {
        let len = items.len().div_ceil(self.threads()).max(1);
        let shares = (0..).step_by(len).zip(items.chunks_mut(len));
        self.each(shares, |(first, share)| work(first..first + share.len(), share));
    }

    fn threads(&self) -> usize {
        1 + self.0.as_ref().map_or(0, ThreadPool::current_num_threads)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_item_is_worked_on_once_however_they_are_shared() {
        for (threads, len) in (1..=4).flat_map(|threads| (0..10).map(move |len| (threads, len))) {
            let mut items = vec![0; len];
            Workers::new(threads).unwrap().share(&mut items, |places, share| {
                share.iter_mut().zip(places).for_each(|(odd, n)| *odd += 2 * n + 1);
            });
            assert!(items.into_iter().eq((0..len).map(|n| 2 * n + 1)), "{len} on {threads} threads");
        }
    }
}
