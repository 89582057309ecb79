//! The archive of a release, as the workflows and cargo-binstall expect it. The tests of those use this file too.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

/// Writes `gen-TARGET.tar.gz` into `out`. Its one folder has the program as `bin/gen`, and what `add` puts there.
pub(crate) fn pack(program: &Path, target: &str, out: &Path, add: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let (name, scratch) = (format!("gen-{target}"), tempfile::tempdir()?);
    let prefix = scratch.path().join(&name);
    fs::create_dir_all(prefix.join("bin"))?;
    fs::copy(program, prefix.join("bin/gen")).with_context(|| format!("cannot copy {}", program.display()))?;
    add(&prefix)?;
    let owner = if cfg!(target_os = "macos") { ["--uid=0", "--gid=0"] } else { ["--owner=0", "--group=0"] };
    let mut tar = Command::new("tar");
    // Without this, the tar of macOS adds a file of attributes beside each file.
    tar.env("COPYFILE_DISABLE", "1").args(owner).arg("-czf").arg(out.join(format!("{name}.tar.gz")));
    ensure!(tar.arg("-C").arg(scratch.path()).arg(&name).status().context("cannot run tar")?.success(), "tar failed");
    Ok(())
}
