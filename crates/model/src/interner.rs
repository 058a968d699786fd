//! One copy of each value that many objects have alike.

use std::{hash::Hash, mem, sync::Arc};

use foldhash::HashSet;

use crate::Str;

/// Makes equal values share one allocation.
#[derive(Debug)]
pub struct Interner<T: ?Sized> {
    values: HashSet<Arc<T>>,
    /// Replicas are listed together, so most values equal the one before and need no hashing.
    last: Option<Arc<T>>,
    /// At this many values, those that nothing else holds are dropped.
    sweep_at: usize,
}

impl<T: ?Sized> Default for Interner<T> {
    fn default() -> Self {
        Self {
            values: HashSet::default(),
            last: None,
            sweep_at: 0,
        }
    }
}

/// Derived, it would not be there for a text or a slice.
impl<T: ?Sized> Clone for Interner<T> {
    fn clone(&self) -> Self {
        Self {
            values: self.values.clone(),
            last: self.last.clone(),
            sweep_at: self.sweep_at,
        }
    }
}

impl<T: ?Sized + Eq + Hash> Interner<T> {
    /// Replaces the value with an equal one that came before, if one did.
    pub fn share(&mut self, value: &mut Arc<T>) {
        if let Some(last) = self.last.as_ref().filter(|last| *last == value) {
            return value.clone_from(last);
        }
        if let Some(known) = self.values.get(value) {
            *value = Arc::clone(known);
        } else {
            if self.values.len() >= self.sweep_at {
                self.values.retain(|known| Arc::strong_count(known) > 1);
                self.sweep_at = 2 * self.values.len() + 16;
            }
            self.values.insert(Arc::clone(value));
        }
        self.last = Some(Arc::clone(value));
    }
}

impl Interner<str> {
    /// The same for a text. A short one has no allocation to share.
    pub fn share_text(&mut self, text: &mut Str) {
        if text.is_heap_allocated() {
            let mut shared = mem::take(text).into();
            self.share(&mut shared);
            *text = shared.into();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_values_become_one_and_unused_ones_do_not_pile_up() {
        let mut interner = Interner::default();
        let mut kept = Arc::new(0);
        interner.share(&mut kept);
        for passing in 1..10_000 {
            let mut value = Arc::new(passing);
            interner.share(&mut value);
            assert_eq!(*value, passing);
            assert!(interner.values.len() <= 2 * 2 + 16);
        }
        let mut equal = Arc::new(0);
        interner.share(&mut equal);
        assert!(Arc::ptr_eq(&kept, &equal));
    }

    #[test]
    fn equal_texts_become_one() {
        let (mut interner, name) = (
            Interner::default(),
            "ip-10-0-0-1.eu-west-1.compute.internal",
        );
        let mut texts = [name, name].map(Str::new);
        texts.iter_mut().for_each(|text| interner.share_text(text));
        assert_eq!(texts, [name, name]);
        assert_eq!(texts[0].as_ptr(), texts[1].as_ptr());
    }
}
