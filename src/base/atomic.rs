//! Writes and removes files so that none is ever seen half written.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// Follows a file's name while the file is written.
const TEMPORARY_SUFFIX: &str = ".gen-tmp";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mode {
    /// The caller holds a lock. The temporary file has a fixed name, so the next run replaces what a killed one left.
    Locked,
    /// As `Locked`, and the file is on the disk afterwards.
    Durable,
    /// Other runs may write the same file at the same time. A new file is for its owner alone.
    Shared,
}

fn temporary_name(path: &Path) -> String {
    format!(".{}{TEMPORARY_SUFFIX}", path.file_name().unwrap_or_default().to_string_lossy())
}

fn fixed_temporary(path: &Path) -> PathBuf {
    path.with_file_name(temporary_name(path))
}

/// Whether this is the name of a file that is being written, or that a killed run has left.
pub(crate) fn is_temporary(name: &str) -> bool {
    name.starts_with('.') && name.contains(TEMPORARY_SUFFIX)
}

pub(crate) fn ignore_absence<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// Creates a file, or replaces it and keeps its permissions.
pub(crate) fn replace(path: &Path, bytes: &[u8], mode: Mode) -> io::Result<()> {
    let (dir, name) = (path.parent().unwrap_or(path), temporary_name(path));
    fs::create_dir_all(dir)?;
    let mut builder = tempfile::Builder::new();
    if mode != Mode::Shared {
        ignore_absence(fs::remove_file(fixed_temporary(path)))?;
        builder.rand_bytes(0).permissions(Permissions::from_mode(0o666));
    }
    let mut temporary = builder.prefix(&name).tempfile_in(dir)?;
    let file = temporary.as_file_mut();
    if let Some(old) = ignore_absence(fs::metadata(path))? {
        file.set_permissions(old.permissions())?;
    }
    file.write_all(bytes)?;
    if mode == Mode::Durable {
        file.sync_all()?;
    }
    temporary.persist(path)?;
    if mode == Mode::Durable { File::open(dir)?.sync_all() } else { Ok(()) }
}

/// Removes a file, and the folders below `root` that this leaves empty.
pub(crate) fn remove(root: &Path, path: &Path) -> io::Result<()> {
    ignore_absence(fs::remove_file(fixed_temporary(path)))?;
    ignore_absence(fs::remove_file(path))?;
    let mut above = path.ancestors().skip(1).take_while(|dir| *dir != root);
    // The first folder that is not empty ends the climb.
    let _ = above.try_for_each(|dir| ignore_absence(fs::remove_dir(dir)).map(drop));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replaced_file_keeps_its_permissions_and_leaves_nothing_beside_it() {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("a/script");
        replace(&file, b"old", Mode::Locked).unwrap();
        fs::set_permissions(&file, Permissions::from_mode(0o750)).unwrap();
        fs::write(fixed_temporary(&file), "left by a killed run").unwrap();
        for mode in [Mode::Locked, Mode::Durable, Mode::Shared] {
            replace(&file, b"new", mode).unwrap();
            assert_eq!(fs::read(&file).unwrap(), b"new");
            assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o750);
            assert_eq!(file.parent().unwrap().read_dir().unwrap().count(), 1);
        }
    }
}
