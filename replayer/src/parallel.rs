//! Sharing work among threads that each keep a state, such as their worker processes.

use anyhow::Result;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// Calls `work` for each task, on up to `jobs` threads. The results are in the order of the tasks.
/// The first error stops all.
pub(crate) fn map_in_parallel<T: Sync, S: Default, R: Send>(
    tasks: &[T],
    jobs: usize,
    work: impl Fn(&mut S, &T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let next = AtomicUsize::new(0);
    let take_tasks = || -> Result<Vec<(usize, R)>> {
        let mut state = S::default();
        let mut done = Vec::new();
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(task) = tasks.get(index) else {
                return Ok(done);
            };
            let result = work(&mut state, task)
                .inspect_err(|_| next.store(tasks.len(), Ordering::Relaxed))?;
            done.push((index, result));
        }
    };
    let per_thread: Vec<Vec<_>> = thread::scope(|scope| {
        let threads: Vec<_> = (0..jobs.max(1).min(tasks.len()))
            .map(|_| scope.spawn(take_tasks))
            .collect();
        let join = |thread: thread::ScopedJoinHandle<_>| {
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        threads.into_iter().map(join).collect::<Result<_>>()
    })?;
    let mut done: Vec<_> = per_thread.into_iter().flatten().collect();
    done.sort_by_key(|&(index, _)| index);
    Ok(done.into_iter().map(|(_, result)| result).collect())
}
