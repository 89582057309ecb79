//! The digest by which gen tells contents apart.

use sha2::{Digest, Sha256};

/// In hexadecimal.
pub(crate) fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}
