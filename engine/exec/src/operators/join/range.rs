//! The range join: finding the built rows whose `heights` reach a row's floors, without looking at the others.
//!
//! The rows of a key are sorted by their first height, so those that meet the first inequality are a prefix. A tree of
//! the greatest second height then leads from one row that meets the second to the next. So a probing row costs
//! O(log n) for each candidate, however long an interval is.
//!
//! The residual still tests every candidate, so the index may find too many rows, but never too few.

use std::cmp::Reverse;
use std::hint::select_unpredictable;

use rayon::prelude::*;

use super::heights::NO_HEIGHT;
use super::index::Cursor;

pub(super) struct RangeIndex {
    /// Both heights, in the order of the index's rows.
    sorted: Vec<[i64; 2]>,
    /// Node `n` holds the greater of nodes `2n` and `2n + 1`, and the later half is the second heights. It is empty if
    /// there are none, or no key has more than [`WALKED_ROWS`].
    tree: Vec<i64>,
    /// For each row, the greatest second height of its key's rows so far. It is empty if the tree is.
    reach: Vec<i64>,
}

/// So many rows are looked at one by one, for less than the tree would cost.
const WALKED_ROWS: u32 = 32;
/// So many binary searches take each step together, so that their waits for memory overlap.
const LANES: usize = 32;

impl RangeIndex {
    /// Sorts the `rows` of each key, which `starts` tells apart.
    pub fn new(heights: &[Vec<i64>], starts: &[u32], rows: &mut [u32]) -> Self {
        let keys = || starts.windows(2).map(|key| key[0] as usize..key[1] as usize);
        let mut ordered = Vec::new();
        for key in keys().filter(|key| key.len() > 1) {
            ordered.extend(rows[key.clone()].iter().map(|&row| (Reverse(heights[0][row as usize]), row)));
            if key.len() > WALKED_ROWS as usize {
                ordered.par_sort_unstable()
            } else {
                ordered.sort_unstable()
            }
            rows[key].iter_mut().zip(ordered.drain(..)).for_each(|(row, ordered)| *row = ordered.1);
        }
        let height = |at: usize, row: u32| heights.get(at).map_or(i64::MAX, |heights| heights[row as usize]);
        let sorted: Vec<_> = rows.par_iter().map(|&row| [height(0, row), height(1, row)]).collect();
        let (mut tree, mut reach) = (Vec::new(), Vec::new());
        if heights.len() > 1 && keys().any(|key| key.len() > WALKED_ROWS as usize) {
            let leaves = rows.len().next_power_of_two();
            tree = vec![NO_HEIGHT; 2 * leaves];
            tree[leaves..].iter_mut().zip(&sorted).for_each(|(leaf, row)| *leaf = row[1]);
            (1..leaves).rev().for_each(|node| tree[node] = tree[2 * node].max(tree[2 * node + 1]));
            reach.reserve(rows.len());
            for key in keys() {
                reach.extend(sorted[key].iter().scan(NO_HEIGHT, |greatest, row| {
                    *greatest = row[1].max(*greatest);
                    Some(*greatest)
                }));
            }
        }
        Self { sorted, tree, reach }
    }

    pub fn memory(&self) -> usize {
        (2 * self.sorted.len() + self.tree.len() + self.reach.len()) * size_of::<i64>()
    }

    /// Cuts each cursor down to the rows that meet the first inequality, less some that fail the second.
    pub fn narrow(&self, [first, second]: &[Vec<i64>; 2], cursors: &mut Vec<Cursor>) {
        // With no branch on a key's first row, the waits for memory overlap.
        let mut kept = 0;
        for at in 0..cursors.len() {
            cursors[kept] = cursors[at];
            kept += usize::from(self.sorted[cursors[at].next as usize][0] >= first[cursors[at].row as usize]);
        }
        cursors.truncate(kept);
        cursors.chunks_mut(LANES).for_each(|cursors| self.end_at_floors(first, cursors));
        if self.reach.is_empty() {
            return;
        }
        // Where intervals are short, only the last few rows can match, and the tree is not needed.
        for Cursor { row, next, end } in cursors.iter_mut().filter(|it| it.end - it.next > WALKED_ROWS) {
            let near = *end - WALKED_ROWS / 2;
            *next = select_unpredictable(self.reach[near as usize - 1] < second[*row as usize], near, *next);
        }
    }

    /// Ends each cursor after the last row whose first height reaches its floor, as its first row's does.
    fn end_at_floors(&self, floors: &[i64], cursors: &mut [Cursor]) {
        let mut searches = [(0, 0, 0); LANES];
        let searches = &mut searches[..cursors.len()];
        for (search, cursor) in searches.iter_mut().zip(&*cursors) {
            *search = (cursor.next, cursor.end - cursor.next, floors[cursor.row as usize]);
        }
        let longest = searches.iter().map(|search| search.1).max().unwrap_or(1);
        for _ in 0..u32::BITS - (longest - 1).leading_zeros() {
            for (last, rows, floor) in searches.iter_mut() {
                let middle = *last + *rows / 2;
                *last = select_unpredictable(self.sorted[middle as usize][0] >= *floor, middle, *last);
                *rows -= *rows / 2;
            }
        }
        cursors.iter_mut().zip(searches).for_each(|(cursor, (last, ..))| cursor.end = *last + 1);
    }

    /// The first place from `from` on whose second height reaches `floor`, or else `end`.
    #[inline]
    pub fn seek(&self, from: u32, end: u32, floor: i64) -> u32 {
        if end - from <= WALKED_ROWS {
            return (from..end).find(|&place| self.sorted[place as usize][1] >= floor).unwrap_or(end);
        }
        let leaves = self.tree.len() / 2;
        let (mut node, mut level) = (leaves + from as usize, 0);
        while self.tree[node] < floor {
            // The largest subtree that starts where this one ends.
            node += 1;
            if (node << level) - leaves >= end as usize {
                return end;
            }
            level += node.trailing_zeros();
            node >>= node.trailing_zeros();
        }
        while node < leaves {
            node = 2 * node + usize::from(self.tree[2 * node] < floor);
        }
        end.min((node - leaves) as u32)
    }
}
