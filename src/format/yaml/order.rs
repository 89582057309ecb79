//! The order in which Go's yaml.v2 writes keys: non-letters before letters, and runs of digits by their value.

use super::Entry;

pub(super) fn sort(entries: &mut Vec<Entry>) {
    sort_by(entries, precedes);
}

/// The order has cycles (`a10` < `a1b` < `a2` < `a10`), on which the standard sort may panic. So this is a merge sort.
pub(crate) fn sort_by(entries: &mut Vec<Entry>, precedes: impl Fn(&str, &str) -> bool + Copy) {
    let before = |a: &Entry, b: &Entry| precedes(&a.key.text, &b.key.text);
    if entries.len() <= 12 {
        for end in 1..entries.len() {
            let later = entries[..end].iter().rev().take_while(|earlier| before(&entries[end], earlier)).count();
            entries[end - later..=end].rotate_right(1);
        }
        return;
    }
    let mut right = entries.split_off(entries.len() / 2);
    let mut left = std::mem::take(entries);
    sort_by(&mut left, precedes);
    sort_by(&mut right, precedes);
    let mut right = right.into_iter().peekable();
    for entry in left {
        entries.extend(std::iter::from_fn(|| right.next_if(|other| before(other, &entry))));
        entries.push(entry);
    }
    entries.extend(right);
}

pub(crate) fn precedes(a: &str, b: &str) -> bool {
    let Some(((at, x), y)) = a.char_indices().zip(b.chars()).find(|((_, x), y)| x != y) else {
        return a.len() < b.len();
    };
    match (x.is_alphabetic(), y.is_alphabetic()) {
        (true, true) => x < y,
        (false, false) => {
            // A zero in the middle of a number is no leading zero, and so must add weight.
            let mut shared_digits = a[..at].bytes().rev().take_while(u8::is_ascii_digit);
            let seed = i64::from((x == '0' || y == '0') && shared_digits.any(|digit| digit != b'0'));
            (run(&a[at..], seed), x) < (run(&b[at..], seed), y)
        }
        (_, second_is_letter) => second_is_letter,
    }
}

/// The value and the length of the digits at the start of `text`.
fn run(text: &str, seed: i64) -> (i64, usize) {
    let digits = text.bytes().take_while(u8::is_ascii_digit);
    digits.fold((seed, 0), |(value, length), digit| {
        (value.wrapping_mul(10).wrapping_add(i64::from(digit - b'0')), length + 1)
    })
}

#[cfg(test)]
mod tests {
    use crate::format::yaml::{Node, Value};

    #[test]
    fn keys_sort_as_kustomize_prints_them() {
        let sorted = ["_z", "9", "10", "B", "a", "a-b", "a.b", "a_b", "a1", "a2", "a02", "a10", "aB", "b"];
        let Value::Map(mut entries) = Node::map(sorted.iter().rev().map(|key| (*key, Node::null()))).value else {
            unreachable!()
        };
        super::sort(&mut entries);
        assert_eq!(entries.iter().map(|entry| entry.key.text.as_str()).collect::<Vec<_>>(), sorted);
    }
}
