//! Takes one host's keys from a `known_hosts` file, so that the user's other hosts stay out of the cluster.

use globset::Glob;
use hmac::{Hmac, KeyInit, Mac};
use ssh_key::known_hosts::{Entry, HostPatterns, Marker};

/// Lines for the host alone, with its name in clear; empty if the text has none. Unreadable lines are skipped, as ssh
/// skips them.
pub(crate) fn host_keys(known_hosts: &str, host: &str, port: u16) -> String {
    let host = host.trim_matches(['[', ']']).to_ascii_lowercase();
    let name = if port == 22 { host } else { format!("[{host}]:{port}") };
    let lines = known_hosts.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
    let entries = lines.filter(|line| !line.starts_with('#')).filter_map(|line| line.parse::<Entry>().ok());
    let (revoked, valid): (Vec<Entry>, Vec<Entry>) = entries
        .filter(|entry| names(entry.host_patterns(), &name))
        .partition(|entry| entry.marker() == Some(&Marker::Revoked));
    let mut text = String::new();
    for entry in valid {
        let key = entry.public_key().key_data();
        let Ok(written) = ssh_key::PublicKey::from(key.clone()).to_openssh() else { continue };
        let line = format!("{}{name} {written}\n", if entry.marker().is_some() { "@cert-authority " } else { "" });
        if !text.contains(&line) && !revoked.iter().any(|revoked| revoked.public_key().key_data() == key) {
            text += &line;
        }
    }
    text
}

fn names(patterns: &HostPatterns, name: &str) -> bool {
    match patterns {
        HostPatterns::HashedName { salt, hash } => {
            Hmac::<sha1::Sha1>::new_from_slice(salt).is_ok_and(|mac| mac.chain_update(name).verify_slice(hash).is_ok())
        }
        HostPatterns::Patterns(patterns) => {
            let matches = |pattern: &str| match pattern.to_ascii_lowercase() {
                pattern if !pattern.contains(['*', '?']) => pattern == name,
                pattern => Glob::new(&pattern.replace('[', "\\[").replace(']', "\\]"))
                    .is_ok_and(|glob| glob.compile_matcher().is_match(name)),
            };
            patterns.iter().any(|pattern| matches(pattern))
                && !patterns.iter().filter_map(|pattern| pattern.strip_prefix('!')).any(matches)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::keys::DeployKey;

    #[test]
    fn only_the_hosts_own_valid_keys_are_taken() {
        let [a, b, c] = [(); 3].map(|()| DeployKey::generate("").unwrap().public);
        let text = format!(
            "junk\r\nother {c}\r\n*.example.com,!old.example.com\t{a} note\r\n[git.example.com]:2222 {b}\r\nx {c}\n@revoked * {c}"
        );
        assert_eq!(host_keys(&text, "Git.example.com", 22), format!("git.example.com {a}\n"));
        assert_eq!(host_keys(&text, "git.example.com", 2222), format!("[git.example.com]:2222 {b}\n"));
        assert_eq!(host_keys(&text, "old.example.com", 22) + &host_keys(&text, "x", 22), "");
    }
}
