//! Decodes the items in a window on several threads.
//!
//! Where an item starts cannot be known without parsing all before it, but it can be guessed: items
//! begin alike. A guess is used only if the part before it then parses exactly up to it, so a wrong
//! one costs time and nothing else.

use std::{borrow::Cow, io};

use memchr::memmem;
use taintgate_core::object::Object;

use super::Window;
use crate::{
    header::{Header, Sink},
    threads::{self, THREADS},
};

/// Less than this is not worth a thread.
const LEAST: usize = 256 << 10;

/// Decodes whole items, each with its comma, from the start of `bytes`, and returns their length.
/// It stops short of anything wrong, which the caller will then meet and report.
pub(super) fn items(bytes: &[u8], list: &Header, depth: usize, sink: Sink<'_>) -> usize {
    let cuts = cuts(bytes);
    if cuts.len() < 3 {
        return 0;
    }
    let parts: Vec<&[u8]> = cuts.windows(2).map(|at| &bytes[at[0]..at[1]]).collect();
    let decoded = threads::map(&parts, |bytes| part(bytes, list, depth));
    let mut done = 0;
    for ((objects, length), whole) in decoded.into_iter().zip(parts) {
        objects.into_iter().for_each(&mut *sink);
        done += length;
        if length < whole.len() {
            break;
        }
    }
    done
}

/// Both ends, and between them places that look like the start of an item.
fn cuts(bytes: &[u8]) -> Vec<usize> {
    // Up to its second comma, a pod reads `{"apiVersion":"v1","kind":"Pod"`.
    let opening = &bytes[..memchr::memchr_iter(b',', bytes)
        .nth(1)
        .unwrap_or(0)
        .min(128)];
    let count = THREADS.min(bytes.len() / LEAST).max(1);
    let guesses = (1..count).filter_map(|n| {
        let from = bytes.len() / count * n;
        Some(from + memmem::find(&bytes[from..], opening)?)
    });
    let mut cuts: Vec<usize> = [0]
        .into_iter()
        .chain(guesses)
        .chain([bytes.len()])
        .collect();
    cuts.dedup();
    cuts
}

fn part(bytes: &[u8], list: &Header, depth: usize) -> (Vec<Object>, usize) {
    let mut nothing = io::empty();
    let mut window = Window {
        buffer: Cow::Borrowed(bytes),
        end: bytes.len(),
        exhausted: true,
        ..Window::new(&mut nothing)
    };
    let (mut objects, mut whole) = (Vec::new(), (0, 0));
    while window
        .value(list, depth, &mut |object| objects.push(object))
        .and_then(|()| window.expect(b','))
        .is_ok()
    {
        let at_end = window.peek() == Ok(None);
        whole = (objects.len(), window.start);
        if at_end {
            break;
        }
    }
    objects.truncate(whole.0);
    (objects, whole.1)
}
