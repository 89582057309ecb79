//! `gen secret create`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::builder::NonEmptyStringValueParser;

use super::input::{self, LengthArgs};
use super::target::{self, NamespaceArgs};
use crate::base::diag::{Error, Result, Span};
use crate::base::process::Environment;
use crate::change::plan::secrets::{Contents, DOCKER_CONFIG};
use crate::change::secrets::{Destination, Target};
use crate::cli::change::ChangeArgs;
use crate::cli::input::read_input;
use crate::cli::location::Location;
use crate::k8s::object::secret_type;

/// Make a Secret as `kubectl create secret` does, and commit it encrypted
///
/// Values come from files, a pipe, a prompt or `--generate`, and never from arguments. You need no private key. Repeat
/// `--cluster` to give several clusters the same values.
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  gen secret create tls apps/web-tls --cert fullchain.pem --key privkey.pem\n  gen secret create generic apps/db --generate password"
)]
pub(super) struct Args {
    #[command(subcommand)]
    kind: Kind,
}

#[derive(clap::Subcommand)]
enum Kind {
    /// Make a TLS Secret from a certificate and its private key
    #[command(after_help = "Example:\n  gen secret create tls apps/web-tls --cert fullchain.pem --key privkey.pem")]
    Tls {
        /// The certificate in PEM, followed by those of its issuers
        #[arg(long, value_name = "FILE")]
        cert: PathBuf,
        /// Its private key in PEM; `-` is standard input
        #[arg(long, value_name = "FILE")]
        key: PathBuf,
        #[command(flatten)]
        common: Common,
    },
    /// Make a Secret for pulling images or charts from a registry
    ///
    /// The password comes from standard input, or from a hidden prompt.
    #[command(
        after_help = "Example:\n  gen secret create docker-registry apps/pull --docker-server registry.example.com --docker-username ci"
    )]
    DockerRegistry {
        /// The registry's host or URL
        #[arg(long, value_name = "HOST", default_value = "https://index.docker.io/v1/", value_parser = NonEmptyStringValueParser::new())]
        docker_server: String,
        /// The user name for the registry
        #[arg(long, value_name = "NAME", required_unless_present = "from_file", value_parser = NonEmptyStringValueParser::new())]
        docker_username: Option<String>,
        /// The user's email address
        #[arg(long, value_name = "ADDRESS", value_parser = NonEmptyStringValueParser::new())]
        docker_email: Option<String>,
        /// Store this Docker config.json instead, with every login in it; `-` is standard input
        #[arg(long, value_name = "FILE", conflicts_with_all = ["docker_server", "docker_username", "docker_email"])]
        from_file: Option<String>,
        #[command(flatten)]
        common: Common,
    },
    /// Make a Secret from a user name and a password
    ///
    /// The password comes from standard input, from a hidden prompt, or from `--generate password`.
    #[command(after_help = "Example:\n  gen secret create basic-auth apps/admin --username admin --generate password")]
    BasicAuth {
        /// The user name
        #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
        username: String,
        /// Generate a random value for this key, without printing it
        #[arg(long, value_name = "KEY", value_parser = ["password"])]
        generate: Option<String>,
        #[command(flatten)]
        length: LengthArgs,
        #[command(flatten)]
        common: Common,
    },
    /// Make a Secret from files, env files and random values
    #[command(
        after_help = "Examples:\n  gen secret create generic apps/db --generate password --from-file ca.crt\n  gen secret create generic apps/web --from-env-file web.env --cluster staging --cluster prod"
    )]
    Generic {
        /// Store a file under its name, or under KEY; for a folder, each file in it; `KEY=-` reads standard input
        #[arg(long, value_name = "[KEY=]FILE", value_delimiter = ',')]
        from_file: Vec<String>,
        /// Store each `KEY=value` line of this file; quotes stay part of the value, as with kubectl
        #[arg(long, value_name = "FILE", value_delimiter = ',')]
        from_env_file: Vec<PathBuf>,
        /// Generate a random value for this key, without printing it; may be repeated
        #[arg(long, value_name = "KEY")]
        generate: Vec<String>,
        /// The Secret's type [default: Opaque]
        #[arg(long = "type", value_name = "TYPE", value_parser = NonEmptyStringValueParser::new())]
        kind: Option<String>,
        #[command(flatten)]
        length: LengthArgs,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(clap::Args)]
struct Common {
    /// The Secret's namespace and name, such as apps/database
    #[arg(value_name = "NS/NAME")]
    secret: String,
    /// The Secret's namespace, if you give only its name
    #[arg(short, long, value_name = "NS")]
    namespace: Option<String>,
    /// Taken only so that the refusal does not repeat a value that was given here.
    #[arg(hide = true)]
    value: Vec<OsString>,
    /// Likewise.
    #[arg(long, hide = true, allow_hyphen_values = true, aliases = ["docker-password", "password"])]
    from_literal: Vec<OsString>,
    /// Put it in bootstrap/, for `gen apply` to apply before Flux runs. Flux's key does not decrypt it
    #[arg(long)]
    bootstrap: bool,
    /// Write it to this file, and not to the cluster's folder of secrets
    #[arg(long, value_name = "FILE", conflicts_with = "bootstrap")]
    path: Option<PathBuf>,
    /// If the Secret exists, replace all its values; this needs a key that decrypts it
    #[arg(long)]
    replace: bool,
    #[command(flatten)]
    new_namespace: NamespaceArgs,
    #[command(flatten)]
    change: ChangeArgs,
}

pub(super) fn run(Args { kind }: &Args, location: &Location, env: &Environment) -> Result<()> {
    let (Kind::Tls { common, .. }
    | Kind::DockerRegistry { common, .. }
    | Kind::BasicAuth { common, .. }
    | Kind::Generic { common, .. }) = kind;
    if !common.value.is_empty() || !common.from_literal.is_empty() {
        return Err(input::never_an_argument().hint(match kind {
            Kind::Generic { .. } => {
                "pass `--from-file KEY=-` and pipe the value in, or use `--from-env-file` or `--generate`"
            }
            Kind::Tls { .. } => "name the files with `--cert` and `--key`",
            _ => "leave it out to be asked for it, or pipe it in",
        }));
    }
    let name = target::secret_name(&common.secret, common.namespace.as_deref())?;
    let (folder, target) = match &common.path {
        Some(file) => target::locate(file, location, env).map(|(folder, path)| (folder, Target::File(path)))?,
        None => (target::managed(location, env)?, Target::Secret(name.clone())),
    };
    let to = Destination { target: &target, name: Some(&name), bootstrap: common.bootstrap };
    let contents = contents(kind)?;
    target::writer(folder, &common.change, &common.new_namespace, location, env).create(to, &contents, common.replace)
}

fn contents(kind: &Kind) -> Result<Contents> {
    let mut sources = Sources::default();
    let mut contents = Contents::of_type(match kind {
        Kind::Tls { .. } => Some(secret_type::TLS),
        Kind::DockerRegistry { .. } => Some(secret_type::DOCKER_CONFIG),
        Kind::BasicAuth { .. } => Some(secret_type::BASIC_AUTH),
        Kind::Generic { kind, .. } => kind.as_deref(),
    });
    match kind {
        Kind::Tls { cert, key, .. } => {
            sources.add_file(&mut contents, "tls.crt", cert)?;
            sources.add_file(&mut contents, "tls.key", key)?;
        }
        Kind::DockerRegistry { from_file: Some(file), .. } => {
            let file = file.strip_prefix(&format!("{DOCKER_CONFIG}=")).unwrap_or(file);
            sources.add_file(&mut contents, DOCKER_CONFIG, Path::new(file))?;
        }
        Kind::DockerRegistry { docker_server, docker_username, docker_email, .. } => {
            let (username, password) =
                (docker_username.as_deref().unwrap_or_default(), input::password("the password")?);
            contents.add_registry_login(docker_server, username, &password, docker_email.as_deref())?;
        }
        Kind::BasicAuth { username, generate, length, .. } => {
            let password =
                if generate.is_some() { length.generate()? } else { input::password("the password")?.into() };
            contents.add("username", username.as_bytes().to_vec(), &Span::default())?;
            contents.add("password", password, &Span::default())?;
        }
        Kind::Generic { from_file, from_env_file, generate, length, .. } => {
            if from_file.is_empty() && from_env_file.is_empty() && generate.is_empty() {
                return Err(Error::new("the Secret would have no values")
                    .hint("pass `--from-file`, `--from-env-file` or `--generate`; `gen secret set` asks for a value"));
            }
            from_file.iter().try_for_each(|source| sources.add_named(&mut contents, source))?;
            for file in from_env_file {
                let (place, bytes) = sources.read(file)?;
                contents.add_env_file(&bytes, &place)?;
            }
            generate.iter().try_for_each(|key| contents.add(key, length.generate()?, &Span::file("--generate")))?;
        }
    }
    Ok(contents)
}

/// Reads files, and standard input at most once.
#[derive(Default)]
struct Sources {
    has_read_stdin: bool,
}

impl Sources {
    fn read(&mut self, file: &Path) -> Result<(Span, Vec<u8>)> {
        let is_stdin = file == "-";
        if is_stdin && std::mem::replace(&mut self.has_read_stdin, true) {
            return Err(Error::new("standard input is named twice").hint("put one of the two into a file"));
        }
        // What names no file may be the secret itself, and must not be repeated.
        if !is_stdin && !file.exists() && file.to_string_lossy().contains('\n') {
            return Err(input::never_an_argument().hint("name the file that holds it"));
        }
        match read_input(file)? {
            (_, bytes) if is_stdin && bytes.is_empty() => Err(input::empty()
                .hint("check the command before the pipe; to store an empty value, write /dev/null in place of `-`")),
            (name, bytes) => Ok((Span::file(&name), bytes)),
        }
    }

    fn add_file(&mut self, contents: &mut Contents, key: &str, file: &Path) -> Result<()> {
        self.read(file).and_then(|(place, bytes)| contents.add(key, bytes, &place))
    }

    /// `source` is `FILE`, `KEY=FILE` or a folder.
    fn add_named(&mut self, contents: &mut Contents, source: &str) -> Result<()> {
        let name_of = |file: &Path| file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let refuse = |problem: String, hint: &str| Err(Error::in_file("--from-file", problem).hint(hint));
        match source.split_once('=').map(|(key, file)| (key, Path::new(file))) {
            Some((_, dir)) if dir.is_dir() => {
                refuse("a folder cannot be stored under one key".to_owned(), "leave out `KEY=`")
            }
            Some((key, file)) if file != "-" && !file.exists() => refuse(
                format!("what follows `{key}=` names no file"),
                "check the path; to give the value itself, write `KEY=-` and pipe it in",
            ),
            Some((key, file)) => self.add_file(contents, key, file),
            None if source == "-" => refuse("a value from standard input needs a key".to_owned(), "write `KEY=-`"),
            None if Path::new(source).is_dir() => {
                let files = regular_files(Path::new(source))?;
                if files.is_empty() {
                    return refuse(
                        format!("the folder {source} has no regular file"),
                        "name each file; links and subfolders are left out, as with kubectl",
                    );
                }
                files.iter().try_for_each(|file| self.add_file(contents, &name_of(file), file))
            }
            None => self.add_file(contents, &name_of(Path::new(source)), Path::new(source)),
        }
    }
}

/// As for kubectl, links and folders in the folder do not count.
fn regular_files(dir: &Path) -> Result<Vec<PathBuf>> {
    let entries: Vec<_> = dir.read_dir().and_then(Iterator::collect).map_err(|cause| Error::io("read", dir, &cause))?;
    let is_regular = |entry: &&std::fs::DirEntry| entry.file_type().is_ok_and(|kind| kind.is_file());
    Ok(entries.iter().filter(is_regular).map(|entry| entry.path()).collect())
}
