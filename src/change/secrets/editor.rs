//! Lets the user edit secrets, in a file that only they can read and that lasts only while the editor runs.

use std::fs::{File, Permissions};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::base::diag::{Error, Result};
use crate::base::process::Environment;
use crate::base::tree;

/// Runs the editor, and removes the folder if a signal ends gen, which then cannot do so itself.
const WATCHER: &str = r#"dir=$1; shift
trap 'rm -rf -- "$dir"; exit 130' HUP INT QUIT TERM
"$@"; status=$?
kill -0 "$PPID" 2>/dev/null || rm -rf -- "$dir"
exit "$status""#;

/// The bytes as the editor left them. `name` ends as the format's files do; no plaintext goes below `repository`.
pub(super) fn edit(bytes: &[u8], name: &str, repository: &Path, env: &Environment) -> Result<Vec<u8>> {
    let (variable, words) = command_line(env)?;
    let place = temporary_folder(repository, env)?;
    let dir =
        tempfile::Builder::new().prefix("gen-edit-").permissions(Permissions::from_mode(0o700)).tempdir_in(&place);
    let dir = dir.map_err(|cause| Error::io("write to", &place, &cause))?;
    let file = dir.path().join(name);
    let created = File::options().write(true).create_new(true).mode(0o600).open(&file);
    created.and_then(|mut created| created.write_all(bytes)).map_err(|cause| Error::io("write", &file, &cause))?;
    let watcher = env.command("/bin/sh").args(["-c", WATCHER, "gen"]).args([dir.path()]);
    if !watcher.args(&words).args([&file]).run_attached()?.success {
        return Err(
            Error::new(format!("the editor `{}` failed, so nothing was changed", words[0])).hint(choose_in(variable))
        );
    }
    tree::read_file(&file)
}

fn choose_in(variable: &str) -> String {
    format!("set {variable} to your editor's command, such as `nano` or `code --wait`")
}

/// The variable that chooses the editor, and the words of its command.
fn command_line(env: &Environment) -> Result<(&'static str, Vec<String>)> {
    if let Some((name, line)) =
        ["SOPS_EDITOR", "EDITOR", "VISUAL"].into_iter().find_map(|name| Some((name, env.var(name)?)))
    {
        return shlex::split(line)
            .filter(|words| !words.is_empty())
            .map(|words| (name, words))
            .ok_or_else(|| Error::new(format!("{name} is not a valid command")).hint(choose_in(name)));
    }
    let is_installed =
        |name: &&str| env.var("PATH").unwrap_or("").split(':').any(|dir| Path::new(dir).join(name).is_file());
    let usual = ["vim", "nano", "vi"].into_iter().find(is_installed);
    usual
        .map(|name| ("EDITOR", vec![name.to_owned()]))
        .ok_or_else(|| Error::new("there is no editor").hint(choose_in("EDITOR")))
}

/// XDG_RUNTIME_DIR comes before /tmp because it is kept in memory.
fn temporary_folder(repository: &Path, env: &Environment) -> Result<PathBuf> {
    let usual = [env.path("TMPDIR"), env.path("XDG_RUNTIME_DIR"), Some("/tmp".into()), Some("/var/tmp".into())];
    let mut real = usual.into_iter().flatten().filter_map(|dir| dir.canonicalize().ok());
    real.find(|dir| dir.is_dir() && !dir.starts_with(repository)).ok_or_else(|| {
        Error::new("there is no temporary folder outside the repository")
            .hint("name one in TMPDIR; if the file lies directly in `/`, move it into a folder")
    })
}
