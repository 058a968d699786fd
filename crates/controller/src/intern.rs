//! One copy of each value that many nodes have alike.

use std::{collections::HashSet, hash::Hash, mem, sync::Arc};

use taintgate_core::Str;

pub(crate) struct Interner<T: ?Sized> {
    values: HashSet<Arc<T>>,
    /// At this many values, those that nothing else holds are dropped.
    sweep_at: usize,
}

impl<T: ?Sized> Default for Interner<T> {
    fn default() -> Self {
        Self {
            values: HashSet::new(),
            sweep_at: 0,
        }
    }
}

impl<T: ?Sized + Eq + Hash> Interner<T> {
    /// Replaces the value with the one that is kept.
    pub(crate) fn share(&mut self, value: &mut Arc<T>) {
        if let Some(known) = self.values.get(value) {
            *value = Arc::clone(known);
            return;
        }
        if self.values.len() >= self.sweep_at {
            self.values.retain(|known| Arc::strong_count(known) > 1);
            self.sweep_at = 2 * self.values.len() + 16;
        }
        self.values.insert(Arc::clone(value));
    }
}

impl Interner<str> {
    /// The same for a text. A short one has no allocation to share.
    pub(crate) fn share_text(&mut self, text: &mut Str) {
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
            assert!(interner.values.len() < 20);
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
