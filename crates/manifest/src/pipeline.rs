//! Decodes a file's objects on other cores while this one goes on cutting them out.

use std::{collections::VecDeque, mem, sync::mpsc};

const BATCH: usize = 128;
/// How many batches may be under way, which bounds the memory.
const AHEAD: usize = 8;

/// Gives `sink` what `map` makes of each item that `produce` pushes, in order. If `produce` fails,
/// what it has pushed still arrives. If `sink` fails, so does the push, and nothing more arrives.
pub(crate) fn pipeline<I: Send, O: Send, E>(
    produce: impl FnOnce(&mut dyn FnMut(I) -> Result<(), E>) -> Result<(), E>,
    map: impl Fn(I) -> O + Sync,
    mut sink: impl FnMut(O) -> Result<(), E>,
) -> Result<(), E> {
    // Small files are read on the pool's threads, which must not all wait for the pool.
    if rayon::current_thread_index().is_some() {
        return produce(&mut |item| sink(map(item)));
    }
    let map = &map;
    rayon::in_place_scope(|scope| {
        let (mut batch, mut under_way, mut stopped) = (Vec::new(), VecDeque::new(), false);
        let mut submit = |items: Vec<I>, leave: usize| {
            let (sender, receiver) = mpsc::channel();
            scope.spawn(move |_| drop(sender.send(Vec::from_iter(items.into_iter().map(map)))));
            under_way.push_back(receiver);
            let due = under_way.drain(..under_way.len().saturating_sub(leave));
            due.flatten().flatten().try_for_each(&mut sink)
        };
        let outcome = produce(&mut |item| {
            batch.push(item);
            match batch.len() {
                BATCH => submit(mem::take(&mut batch), AHEAD).inspect_err(|_| stopped = true),
                _ => Ok(()),
            }
        });
        if !stopped {
            submit(batch, 0)?;
        }
        outcome
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The outcome, and how many items arrived, when the producer ends badly after `made`.
    fn run(made: usize, refused: usize) -> (Result<(), &'static str>, usize) {
        let mut arrived = 0;
        let outcome = pipeline(
            |push| (0..made).try_for_each(push).and(Err("producer")),
            |item| item * 2,
            |item| {
                assert_eq!(item, arrived * 2);
                arrived += 1;
                (arrived != refused).then_some(()).ok_or("sink")
            },
        );
        (outcome, arrived)
    }

    #[test]
    fn items_arrive_in_order_up_to_the_first_failure() {
        for made in [0, 1, BATCH, 20 * BATCH + 1] {
            assert_eq!(run(made, 0), (Err("producer"), made));
        }
        for refused in [1, BATCH + 1, 20 * BATCH + 1] {
            assert_eq!(run(20 * BATCH + 1, refused), (Err("sink"), refused));
        }
    }
}
