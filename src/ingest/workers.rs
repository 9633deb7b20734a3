//! The threads that share a long batch, so that the host keeps up with a fast GPU.

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Result};

/// With one thread there is no pool, and the work is done by the caller.
pub(super) struct Workers(Option<ThreadPool>);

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
}
