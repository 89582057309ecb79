//! The folder in which downloads are kept. Every file appears whole or not at all, so runs may share it.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::base::atomic::{self, Mode};
use crate::base::diag::{Error, Result};
use crate::base::digest::sha256;
use crate::base::process::Environment;

/// Contents by their SHA-256.
const BLOBS: &str = "blobs";
/// By the SHA-256 of a request: the digest of the content that answered it, and a line about it.
const ANSWERS: &str = "answers";

#[derive(Clone)]
pub(crate) struct Cache(PathBuf);

fn is_digest(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Cache {
    pub(crate) fn find(env: &Environment) -> Result<Self> {
        let shared = env.path("XDG_CACHE_HOME").or(env.path("HOME").map(|home| home.join(".cache")));
        let dir = env.path("GEN_CACHE_DIR").or(shared.map(|shared| shared.join("gen")));
        dir.map(Self).ok_or_else(|| Error::new("there is no folder for the cache").hint("set HOME or GEN_CACHE_DIR"))
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.0
    }

    /// `None` unless it is there and unharmed.
    pub(super) fn blob(&self, digest: &str) -> Option<Vec<u8>> {
        is_digest(digest)
            .then(|| fs::read(self.0.join(BLOBS).join(digest)).ok())?
            .filter(|bytes| sha256(bytes) == digest)
    }

    /// The content that was kept for a request, and the line about it.
    pub(crate) fn recall(&self, request: &str) -> Option<(Vec<u8>, String)> {
        let answer = fs::read_to_string(self.0.join(ANSWERS).join(sha256(request))).ok()?;
        let (digest, line) = answer.split_once(' ')?;
        Some((self.blob(digest)?, line.to_owned()))
    }

    pub(crate) fn keep(&self, request: &str, content: &[u8], line: &str) -> Result<()> {
        let digest = sha256(content);
        self.write(BLOBS, &digest, content)?;
        self.write(ANSWERS, &sha256(request), format!("{digest} {line}").as_bytes())
    }

    fn write(&self, section: &str, name: &str, bytes: &[u8]) -> Result<()> {
        let dir = self.0.join(section);
        let write = || {
            // Private repositories end up here.
            DirBuilder::new().recursive(true).mode(0o700).create(&dir)?;
            atomic::replace(&dir.join(name), bytes, Mode::Shared)
        };
        write().map_err(|cause| {
            Error::io("write to", &dir, &cause).hint("set GEN_CACHE_DIR to a folder that gen can write to")
        })
    }

    /// Removes what gen has put there, and nothing else: GEN_CACHE_DIR may name a folder that has other uses.
    pub(crate) fn clean(&self) -> Result<()> {
        for dir in [ANSWERS, BLOBS].map(|section| self.0.join(section)) {
            match remove_own_files(&dir) {
                Err(cause) if ![ErrorKind::NotFound, ErrorKind::DirectoryNotEmpty].contains(&cause.kind()) => {
                    return Err(Error::io("remove", &dir, &cause));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn remove_own_files(dir: &Path) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        if entry.file_name().to_str().is_some_and(|name| is_digest(name) || atomic::is_temporary(name)) {
            // Another run may have finished or removed it meanwhile.
            fs::remove_file(entry.path())
                .or_else(|cause| if cause.kind() == ErrorKind::NotFound { Ok(()) } else { Err(cause) })?;
        }
    }
    fs::remove_dir(dir)
}
