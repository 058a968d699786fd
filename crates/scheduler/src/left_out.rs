//! The model with one filter missing, so that a test can show that it would notice.

use std::cell::Cell;

use crate::filters::FILTERS;

thread_local! {
    static LEFT_OUT: Cell<&'static str> = const { Cell::new("") };
}

/// The name of each filter.
pub fn filters() -> impl Iterator<Item = &'static str> {
    FILTERS.iter().map(|filter| filter.name)
}

/// Runs `predict` on this thread as if there were no such filter.
pub fn without_filter<T>(name: &'static str, predict: impl FnOnce() -> T) -> T {
    let before = LEFT_OUT.replace(name);
    let prediction = predict();
    LEFT_OUT.set(before);
    prediction
}

pub(crate) fn is_left_out(name: &str) -> bool {
    LEFT_OUT.get() == name
}
