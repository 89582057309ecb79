//! Shamir's scheme over GF(2^8): a share is a point on one polynomial for each byte of the data key, with its x last.

use secrecy::SecretSlice;

use super::cipher::DataKey;
use crate::base::diag::Result;

fn multiply(a: u8, b: u8) -> u8 {
    (0..8).rev().fold(0, |product: u8, bit| (product << 1) ^ ((product >> 7) * 0x1b) ^ (((b >> bit) & 1) * a))
}

/// `count` shares, of which any `threshold` give the key.
pub(super) fn split(key: &DataKey, count: u8, threshold: usize) -> Result<Vec<SecretSlice<u8>>> {
    let random = (1..threshold).map(|_| DataKey::generate()).collect::<Result<Vec<_>>>()?;
    let share = |x: u8| {
        // Horner's rule, with the key as the constant term.
        let y = |index: usize| random.iter().chain([key]).fold(0, |sum, term| multiply(sum, x) ^ term.bytes()[index]);
        (0..32).map(y).chain([x]).collect::<Vec<u8>>().into()
    };
    Ok((1..=count).map(share).collect())
}

pub(super) fn combine(shares: &[&[u8]]) -> Option<DataKey> {
    let inverse = |a: u8| (1..=u8::MAX).find(|&b| multiply(a, b) == 1);
    let points: Vec<(&u8, &[u8])> =
        shares.iter().map(|share| share.split_last().filter(|(_, ys)| ys.len() == 32)).collect::<Option<_>>()?;
    let mut secret = [0; 32];
    for (position, &(&x, ys)) in points.iter().enumerate() {
        let mut others = points.iter().enumerate().filter(|(other, _)| *other != position);
        let weight = others
            .try_fold(1, |weight, (_, &(&other, _))| Some(multiply(weight, multiply(other, inverse(x ^ other)?))))?;
        secret.iter_mut().zip(ys).for_each(|(byte, &y)| *byte ^= multiply(y, weight));
    }
    DataKey::from_bytes(&secret)
}
