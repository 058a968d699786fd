//! Pairs each turn with the floor's turn beside it, so that a slow spell of the machine falls on both.

use std::fmt;

use anyhow::Result;

use super::spread::Spread;

/// A contender's turn, and the floor's that came just before or after it.
pub(super) struct Pair<T> {
    pub(super) own: T,
    pub(super) floor: T,
}

impl<T: Clone> Pair<T> {
    /// For the floor's own row in a table.
    pub(super) fn of_the_floor(&self) -> Self {
        Self {
            own: self.floor.clone(),
            floor: self.floor.clone(),
        }
    }
}

/// Gives each contender one turn. Two share the floor's turn between them, and swap sides each round.
pub(super) fn round<C, T: Clone>(
    number: usize,
    contenders: &[C],
    mut floor: impl FnMut() -> Result<T>,
    mut run: impl FnMut(&C) -> Result<T>,
) -> Result<Vec<Pair<T>>> {
    let mut pairs = Vec::new();
    for two in contenders.chunks(2) {
        let before = two.get(number % 2).map(&mut run).transpose()?;
        let floor = floor()?;
        let mut turns = [before, two.get(1 - number % 2).map(&mut run).transpose()?];
        turns.rotate_left(number % 2);
        pairs.extend(turns.into_iter().flatten().map(|own| Pair {
            own,
            floor: floor.clone(),
        }));
    }
    Ok(pairs)
}

/// The median of the rounds' ratios, and an interval that holds the true median 19 times in 20.
pub(super) struct Ratio {
    median: f64,
    /// `None` for fewer than six rounds, which cannot give one.
    interval: Option<(f64, f64)>,
}

impl Ratio {
    pub(super) fn of(ratios: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut ratios = Vec::from_iter(ratios);
        ratios.sort_by(f64::total_cmp);
        let median = Spread::of(ratios.iter().copied())?.median;
        // The sign test's: how many ratios lie below the median is binomial, whatever their shape.
        let count = ratios.len();
        let (mut chance, mut tail) = (0.5_f64.powf(count as f64), 0.);
        let outside = (0..count).take_while(|below| {
            tail += chance;
            chance *= (count - below) as f64 / (below + 1) as f64;
            tail <= 0.025
        });
        let interval = (outside.last()).map(|cut| (ratios[cut], ratios[count - 1 - cut]));
        Some(Self { median, interval })
    }
}

impl fmt::Display for Ratio {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2}", self.median)?;
        self.interval
            .map_or(Ok(()), |(low, high)| write!(f, " ({low:.2}–{high:.2})"))
    }
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;

    use super::*;

    #[test]
    fn the_interval_narrows_as_the_sign_tests_table_says() {
        let of = |count: u8| {
            Ratio::of((1..=count).rev().map(f64::from))
                .unwrap()
                .to_string()
        };
        assert_eq!(of(5), "3.00");
        assert_eq!(of(6), "3.50 (1.00–6.00)");
        assert_eq!(of(9), "5.00 (2.00–8.00)");
        assert_eq!(of(20), "10.50 (6.00–15.00)");
    }

    #[test]
    fn each_turn_is_beside_its_floor_and_sides_alternate() {
        for (number, expected) in [(0, "aFbcF"), (1, "bFaFc")] {
            let order = RefCell::new(String::new());
            let turn = |name: char| {
                order.borrow_mut().push(name);
                Ok((name, order.borrow().len()))
            };
            let pairs = round(number, &['a', 'b', 'c'], || turn('F'), |name| turn(*name)).unwrap();
            assert_eq!(order.into_inner(), expected);
            assert_eq!(
                String::from_iter(pairs.iter().map(|pair| pair.own.0)),
                "abc"
            );
            assert!(
                pairs
                    .iter()
                    .all(|pair| pair.own.1.abs_diff(pair.floor.1) == 1)
            );
        }
    }
}
