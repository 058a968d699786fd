//! Spreads reading over the processor's cores.

use std::{panic, sync::LazyLock, thread};

/// How many threads read at once.
pub(crate) static THREADS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, |n| n.get().min(4)));
/// As much as the main thread has, since the readers recurse.
const STACK: usize = 8 << 20;

/// Maps the items in order. A share for which no thread can be started is done on this one.
pub(crate) fn map<'a, T: Sync, R: Send>(
    items: &'a [T],
    each: impl Fn(&'a T) -> R + Sync,
) -> Vec<R> {
    let work = |share: &'a [T]| share.iter().map(&each).collect::<Vec<_>>();
    let mut shares = items.chunks(items.len().div_ceil(*THREADS).max(1));
    let first = shares.next().unwrap_or_default();
    thread::scope(|scope| {
        let start = |share| {
            let builder = thread::Builder::new().stack_size(STACK);
            (share, builder.spawn_scoped(scope, move || work(share)))
        };
        let helpers: Vec<_> = shares.map(start).collect();
        let mut results = work(first);
        for (share, helper) in helpers {
            results.extend(match helper {
                Ok(helper) => helper.join().unwrap_or_else(|e| panic::resume_unwind(e)),
                Err(_) => work(share),
            });
        }
        results
    })
}

/// Drops the items, since freeing many trees is slow too.
pub(crate) fn clear<T: Send>(items: &mut Vec<T>) {
    let size = items.len().div_ceil(*THREADS).max(1);
    thread::scope(|scope| {
        while items.len() > size {
            let share = items.split_off(items.len() - size);
            // If no thread starts, the share is dropped here.
            let builder = thread::Builder::new().stack_size(STACK);
            let _ = builder.spawn_scoped(scope, move || drop(share));
        }
        items.clear();
    });
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_item_is_mapped_in_order() {
        for count in 0..10 {
            let items: Vec<u32> = (0..count).collect();
            assert_eq!(super::map(&items, |item| *item), items);
        }
    }
}
