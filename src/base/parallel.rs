//! Sharing a list of small jobs among the cores.

use std::sync::{Mutex, PoisonError};
use std::thread;

/// How many items a thread takes at a time. A shorter list is not worth a thread.
const SHARE: usize = 16;
const MOST_THREADS: usize = 8;

/// The results come in the order of the items.
pub(crate) fn map<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let mut results: Vec<Option<R>> = items.iter().map(|_| None).collect();
    let shares = Mutex::new(items.chunks(SHARE).zip(results.chunks_mut(SHARE)));
    let next = || shares.lock().unwrap_or_else(PoisonError::into_inner).next();
    let take_shares = || {
        while let Some((items, results)) = next() {
            items.iter().zip(results).for_each(|(item, result)| *result = Some(work(item)));
        }
    };
    let threads = match items.len().div_ceil(SHARE) {
        0 | 1 => 1,
        shares => thread::available_parallelism().map_or(1, usize::from).min(shares).min(MOST_THREADS),
    };
    thread::scope(|scope| {
        // If a thread cannot start, the others do its part.
        (1..threads).for_each(|_| drop(thread::Builder::new().spawn_scoped(scope, take_shares)));
        take_shares();
    });
    results.into_iter().flatten().collect()
}

/// Does two jobs at once, or one after the other if no thread can start.
pub(crate) fn both<A: Send, B>(one: impl Fn() -> A + Sync, other: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let (aside, other) = (thread::Builder::new().spawn_scoped(scope, &one), other());
        (aside.ok().and_then(|thread| thread.join().ok()).unwrap_or_else(&one), other)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_order_is_kept() {
        for length in [0, 1, 17, 1000] {
            let items: Vec<usize> = (0..length).collect();
            assert_eq!(super::map(&items, |item| *item), items);
        }
    }
}
