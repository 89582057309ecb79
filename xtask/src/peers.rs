//! Installs the programs that gen is tested against, from conda-forge into the target folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

const PINNED: [&str; 13] = [
    "cargo-deny=0.19.0",
    "strace",
    "flux=2.8.8",
    "kustomize=5.8.1",
    "go-sops=3.13.1",
    "age=1.3.1",
    "actionlint=1.7.12",
    "etcd",
    "openssh",
    "kubernetes-helm=4.2.0",
    "kubernetes-kind=0.31.0",
    "kubernetes-server=1.34.3",
    "kubernetes-client=1.34.3",
];
/// Programs that most machines have, with the package that brings each where it is missing.
const COMMON: [(&str, &str); 3] = [("curl", "curl"), ("gpg", "gnupg"), ("jq", "jq")];

const REGISTRY: &str = "docker-registry";

pub(crate) const HOW_TO_GET: &str =
    "put micromamba, mamba or conda on PATH (see https://mamba.readthedocs.io), and run the command again";

/// The folder of the peers' programs, or `None` if they are absent and nothing here can install them.
pub(crate) fn install() -> Result<Option<PathBuf>> {
    let dir = install_from_conda()?;
    dir.iter().try_for_each(|dir| add_registry(dir)).map(|()| dir)
}

/// conda-forge has no OCI registry. Debian's is unpacked and not installed, which would start it as a service.
fn add_registry(dir: &Path) -> Result<()> {
    if has_registry(dir) || which::which("apt-get").is_err() {
        return Ok(());
    }
    let scratch = tempfile::tempdir()?;
    let script = format!("apt-get download --quiet {REGISTRY} && dpkg-deb --extract ./*.deb .");
    if Command::new("sh").args(["-c", &script]).current_dir(&scratch).output()?.status.success() {
        fs::copy(scratch.path().join("usr/bin").join(REGISTRY), dir.join(REGISTRY))?;
    }
    Ok(())
}

pub(crate) fn has_registry(dir: &Path) -> bool {
    dir.join(REGISTRY).exists() || which::which(REGISTRY).is_ok()
}

fn install_from_conda() -> Result<Option<PathBuf>> {
    let prefix = crate::target_dir().join("peers");
    let missing = COMMON.into_iter().filter(|(program, _)| which::which(program).is_err());
    let packages: Vec<&str> = PINNED.into_iter().chain(missing.map(|(_, package)| package)).collect();
    let (stamp, wanted) = (prefix.join("installed.txt"), packages.join("\n"));
    if fs::read_to_string(&stamp).is_ok_and(|installed| installed == wanted) {
        return Ok(Some(prefix.join("bin")));
    }
    let Some(installer) = ["micromamba", "mamba", "conda"].into_iter().find_map(|name| which::which(name).ok()) else {
        return Ok(None);
    };
    if prefix.exists() {
        fs::remove_dir_all(&prefix)?;
    }
    eprintln!("Installing {}", packages.join(" "));
    let mut command = Command::new(installer);
    command.args(["create", "--yes", "--quiet", "--override-channels", "--channel", "conda-forge", "--prefix"]);
    crate::succeed(command.arg(&prefix).args(&packages).stdout(std::io::stderr()))
        .context("cannot install the peers")?;
    fs::write(stamp, wanted)?;
    Ok(Some(prefix.join("bin")))
}

pub(crate) fn require() -> Result<PathBuf> {
    install()?.with_context(|| format!("this needs the peers: {HOW_TO_GET}"))
}
