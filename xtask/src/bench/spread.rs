//! The median and the range of some measurements.

#[derive(Clone, Copy)]
pub(super) struct Spread {
    pub(super) median: f64,
    pub(super) least: f64,
    pub(super) most: f64,
}

impl Spread {
    pub(super) fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        Some(Self {
            least: *values.first()?,
            most: *values.last()?,
            median: values[values.len() / 2].midpoint(values[(values.len() - 1) / 2]),
        })
    }
}
