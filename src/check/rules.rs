//! The IDs of the rules. They are stable, and each has a section in docs/rules.md.

macro_rules! rules {
    ($($name:ident = $id:literal;)+) => {
        $(pub(super) const $name: &str = $id;)+
        pub(super) const ALL: &[&str] = &[$($id),+];
    };
}

rules! {
    PLAINTEXT_SECRET = "plaintext-secret";
    PRIVATE_KEY = "private-key";
    UNENCRYPTED_VALUE = "unencrypted-value";
    UNDECRYPTABLE = "undecryptable";
    NO_DECRYPTION = "no-decryption";
    ENCRYPTED_METADATA = "encrypted-metadata";
    WRONG_RECIPIENTS = "wrong-recipients";
    STALE_FILE = "stale-file";
    EDITED_FILE = "edited-file";
    MISSING_FILE = "missing-file";
    IGNORED_SETTING = "ignored-setting";
    NO_GIT_URL = "no-git-url";
    NODE_KEY_REPLICAS = "node-key-replicas";
    WORKLOAD_RULE = "workload-rule";
    BUILD_FAILED = "build-failed";
    UNLISTED_FILE = "unlisted-file";
    UNSET_VARIABLE = "unset-variable";
    SUBSTITUTION_TYPE = "substitution-type";
    INVALID_OBJECT = "invalid-object";
    MISSING_NAMESPACE = "missing-namespace";
    REMOVED_API = "removed-api";
    MISSING_DEPENDENCY = "missing-dependency";
    DEPENDENCY_CYCLE = "dependency-cycle";
    TWO_OWNERS = "two-owners";
    MISSING_SOURCE = "missing-source";
    MISSING_VALUES = "missing-values";
    SURPRISING_SPEC = "surprising-spec";
}

/// Their findings point at a line that holds a secret.
pub(super) const LEAKS: [&str; 3] = [PLAINTEXT_SECRET, PRIVATE_KEY, UNENCRYPTED_VALUE];
