//! Breaks the ties that Kubernetes breaks at random, in one way after another.

use std::hash::{DefaultHasher, Hash, Hasher};

use fastrand::Rng;
use foldhash::HashSet;

/// Decides each tie of one play, and of the plays after it.
#[derive(Debug, Default)]
pub(crate) struct Ties {
    /// The choices of this play, each with its number of options. Past their end it takes the first.
    script: Vec<(usize, usize)>,
    position: usize,
    /// Replaces the script, once there are too many ways to try them all.
    random: Option<Rng>,
    /// Of all that has been done in this play, in whatever order; and of the choices since then.
    done: u64,
    since: u64,
    /// The ties that some play has come to, and so will try in every way.
    seen: HashSet<(u64, u64)>,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Ties {
    /// A play with more ties than this is never tried in every way.
    const LONGEST_SCRIPT: usize = 256;

    /// One of so many options, of which there is at least one.
    pub(crate) fn choose(&mut self, options: usize) -> usize {
        let gives_up = self.is_too_long();
        let choice = match &mut self.random {
            _ if options <= 1 => return 0,
            Some(random) => return random.usize(..options),
            None if gives_up => return 0,
            None => {
                if self.position == self.script.len() {
                    let is_new = self.seen.insert((self.done, self.since));
                    self.script.push((0, if is_new { options } else { 1 }));
                }
                self.position += 1;
                self.script[self.position - 1].0.min(options - 1)
            }
        };
        self.since = hash((self.since, choice));
        choice
    }

    /// Takes note of something that was done, so that plays that come to the same are tried only once.
    pub(crate) fn note(&mut self, deed: impl Hash) {
        if self.random.is_none() && !self.is_too_long() {
            (self.done, self.since) = (self.done.wrapping_add(hash(deed)), 0);
        }
    }

    /// Says whose ties come next.
    pub(crate) fn turn_to(&mut self, whom: impl Hash) {
        self.since = hash((self.since, whom));
    }

    pub(crate) fn is_too_long(&self) -> bool {
        self.script.len() >= Self::LONGEST_SCRIPT
    }

    /// Prepares a play that differs from all before it. False if there is none.
    pub(crate) fn next_script(&mut self) -> bool {
        (self.position, self.done, self.since) = (0, 0, 0);
        while let Some((choice, options)) = self.script.pop() {
            if choice + 1 < options {
                self.script.push((choice + 1, options));
                return true;
            }
        }
        false
    }

    /// Ties that are broken at random, in the same way on each run.
    pub(crate) fn random() -> Self {
        Self {
            random: Some(Rng::with_seed(0)),
            ..Self::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_outcome_is_reached_without_trying_every_order() {
        let (mut ties, mut outcomes, mut plays) = (Ties::default(), BTreeSet::new(), 0);
        loop {
            let mut counts = [0; 3];
            for _ in 0..6 {
                let node = ties.choose(3);
                counts[node] += 1;
                ties.note(node);
            }
            outcomes.insert(counts);
            plays += 1;
            if !ties.next_script() {
                break;
            }
        }
        assert_eq!(outcomes.len(), 28);
        assert!(plays < 3_usize.pow(6) / 4, "{plays}");
    }
}
