//! Makes what a release hands out, under `target/dist`: an archive, and on Debian and its kin a .deb.

mod archive;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "bash-completion/completions/gen"),
    ("zsh", "zsh/vendor-completions/_gen"),
    ("fish", "fish/vendor_completions.d/gen.fish"),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The target of the archive, whose programs this machine must be able to run [default: that of rustc]
    #[arg(long)]
    target: Option<String>,
    /// Pack this program, and build nothing
    #[arg(long, value_name = "FILE")]
    program: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let (out, scratch) = (crate::target_dir().join("dist"), tempfile::tempdir()?);
    if out.exists() {
        fs::remove_dir_all(&out)?;
    }
    fs::create_dir_all(&out)?;
    let metadata: Value = serde_json::from_str(&crate::stdout(crate::cargo().args([
        "metadata",
        "--locked",
        "--all-features",
        "--format-version=1",
    ]))?)?;
    let packages = metadata["packages"].as_array().context("cargo lists no packages")?;
    let own = packages.iter().find(|package| package["name"] == "gitops-gen").context("cargo does not list gen")?;
    let [version, description] = ["version", "description"].map(|field| own[field].as_str().unwrap_or(""));

    let host = crate::stdout(Command::new("rustc").args(["--print", "host-tuple"]))?;
    let target = args.target.as_deref().unwrap_or(host.trim());

    if args.program.is_none() && which::which("dpkg-deb").is_ok() {
        let (root, flags) = (scratch.path().join("deb"), ["--features", "gpgme"]);
        fs::create_dir_all(root.join("usr/bin"))?;
        fs::copy(build(host.trim(), &flags)?, root.join("usr/bin/gen"))?;
        add_documents(&root.join("usr"), &flags, packages)?;
        deb(&root, version, description, &out)?;
    }
    let program = args.program.clone().map_or_else(|| build(target, &[]), Ok)?;
    archive::pack(&program, target, &out, |prefix| add_documents(prefix, &["--target", target], packages))?;
    for file in fs::read_dir(&out)? {
        println!("{}", file?.path().display());
    }
    Ok(())
}

fn build(target: &str, flags: &[&str]) -> Result<PathBuf> {
    crate::succeed(
        crate::cargo().args(["build", "--profile", crate::SHIPPED, "--locked", "--target", target]).args(flags),
    )?;
    Ok(crate::target_dir().join(target).join(crate::SHIPPED).join("gen"))
}

fn write(file: PathBuf, content: impl AsRef<[u8]>) -> Result<()> {
    fs::create_dir_all(file.parent().context("the file has no folder")?)?;
    Ok(fs::write(file, content)?)
}

/// Lays out what goes with `bin/gen` below `prefix`. `flags` are those that it was built with.
fn add_documents(prefix: &Path, flags: &[&str], packages: &[Value]) -> Result<()> {
    let (program, share) = (prefix.join("bin/gen"), prefix.join("share"));
    crate::succeed(Command::new(&program).args(["manual", "--man"]).arg(share.join("man/man1")))?;
    for (shell, file) in COMPLETIONS {
        write(share.join(file), crate::stdout(Command::new(&program).args(["completions", shell]))?)?;
    }
    let pages =
        fs::read_dir(crate::project_root().join("docs"))?.map(|page| Ok(Path::new("docs").join(page?.file_name())));
    for file in
        ["README.md", "LICENSE", "NOTICE"].map(|name| Ok::<_, std::io::Error>(name.into())).into_iter().chain(pages)
    {
        let file: PathBuf = file?;
        write(share.join("doc/gen").join(&file), fs::read(crate::project_root().join(file))?)?;
    }
    write(share.join("doc/gen/THIRD-PARTY-LICENSES"), licences(flags, packages)?)
}

/// The licence files of every crate that the program is built from, those of the C libraries in them included.
fn licences(flags: &[&str], packages: &[Value]) -> Result<String> {
    let tree = crate::stdout(
        crate::cargo().args(["tree", "--locked", "--edges=normal", "--prefix=none", "--format={p}"]).args(flags),
    )?;
    let used: BTreeSet<(&str, &str)> =
        tree.lines().filter_map(|line| line.split(' ').next().zip(line.split(' ').nth(1)?.strip_prefix('v'))).collect();
    let mut text = String::new();
    for package in packages.iter().filter(|package| !package["source"].is_null()) {
        let [name, version, licence, manifest] =
            ["name", "version", "license", "manifest_path"].map(|field| package[field].as_str().unwrap_or(""));
        if used.contains(&(name, version)) {
            text += &format!("{0}\n{name} {version}: {licence}\n{0}\n\n", "=".repeat(100));
            for file in licence_files(Path::new(manifest).parent().context("the manifest has no folder")?, 3)? {
                text += &format!("{}\n\n", String::from_utf8_lossy(&fs::read(file)?).trim_end());
            }
        }
    }
    Ok(text)
}

fn licence_files(dir: &Path, depth: usize) -> Result<BTreeSet<PathBuf>> {
    let mut files = BTreeSet::new();
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_uppercase();
        match path.is_dir() {
            true if depth > 1 => files.extend(licence_files(&path, depth - 1)?),
            false if ["LICENSE", "LICENCE", "COPYING", "NOTICE"].iter().any(|start| name.starts_with(start)) => {
                files.extend([path])
            }
            _ => {}
        }
    }
    Ok(files)
}

fn deb(root: &Path, version: &str, description: &str, out: &Path) -> Result<()> {
    // dpkg-shlibdeps tells which versions of the libraries this very build needs. It wants to be in a source package.
    let source = tempfile::tempdir()?;
    write(source.path().join("debian/control"), "")?;
    let libraries =
        crate::stdout(Command::new("dpkg-shlibdeps").arg("-O").arg(root.join("usr/bin/gen")).current_dir(&source))?;
    let libraries = libraries.trim().trim_start_matches("shlibs:Depends=");
    let architecture = crate::stdout(Command::new("dpkg").arg("--print-architecture"))?;
    let control = format!(
        "Package: gitops-gen\nVersion: {version}\nArchitecture: {}\nSection: devel\nPriority: optional\n\
         Maintainer: The gen project <gen@localhost>\nDepends: git, {libraries}\nSuggests: gnupg, openssh-client\nDescription: {description}\n",
        architecture.trim()
    );
    write(root.join("DEBIAN/control"), control)?;
    write(root.join("usr/share/doc/gitops-gen/copyright"), fs::read(crate::project_root().join("NOTICE"))?)?;
    crate::succeed(Command::new("gzip").args(["-9n", "--recursive"]).arg(root.join("usr/share/man")))?;
    crate::succeed(Command::new("dpkg-deb").args(["--root-owner-group", "--build"]).args([root, out]))
}
