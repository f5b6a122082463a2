//! Sets of 64-bit keys, as ranges.

/// Up to so many ranges are compared one by one. Values are looked up in more.
pub const FEW_RANGES: usize = 10;

/// Ranges that ascend and do not touch. Each has its first and its last key.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ranges(Vec<(i64, i64)>);

impl Ranges {
    /// Every key.
    pub fn all() -> Self {
        Self(vec![(i64::MIN, i64::MAX)])
    }

    /// The keys in any of some ranges, which may reach beyond 64 bits or be empty.
    pub fn of(ranges: impl IntoIterator<Item = (i128, i128)>) -> Self {
        let clipped = |(first, last): (i128, i128)| (first.max(i64::MIN.into()), last.min(i64::MAX.into()));
        let mut ranges: Vec<_> = ranges.into_iter().map(clipped).filter(|(first, last)| first <= last).collect();
        ranges.sort_unstable();
        ranges.dedup_by(|next, range| (next.0 <= range.1 + 1).then(|| range.1 = range.1.max(next.1)).is_some());
        Self(ranges.into_iter().map(|(first, last)| (first as i64, last as i64)).collect())
    }

    /// Each range.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (i128, i128)> + Clone {
        self.0.iter().map(|&(first, last)| (first.into(), last.into()))
    }

    /// The keys that it lacks.
    pub fn complement(&self) -> Self {
        let firsts = [i128::from(i64::MIN)].into_iter().chain(self.iter().map(|(_, last)| last + 1));
        Self::of(firsts.zip(self.iter().map(|(first, _)| first - 1).chain([i64::MAX.into()])))
    }

    /// The keys of either.
    pub fn union(&self, other: &Self) -> Self {
        Self::of(self.iter().chain(other.iter()))
    }

    /// The keys of both.
    pub fn intersection(&self, other: &Self) -> Self {
        self.complement().union(&other.complement()).complement()
    }

    /// The ranges that have a key within some bounds.
    #[inline]
    pub fn touching(&self, (least, most): (i64, i64)) -> &[(i64, i64)] {
        let later = &self.0[self.0.partition_point(|range| range.1 < least)..];
        &later[..later.partition_point(|range| range.0 <= most)]
    }

    /// Whether it has every key within some bounds.
    pub fn covers(&self, bounds: (i64, i64)) -> bool {
        matches!(*self.touching(bounds), [(first, last)] if first <= bounds.0 && last >= bounds.1)
    }
}
