//! The way to an API server that only a node can reach: kubectl there, through the user's `ssh`.
//!
//! Objects travel on stdin. A command line holds only paths and names.

use super::Connection;
use super::wire::{Answer, Refusal, Request, Verb};
use crate::base::diag::{Error, Result, shell_word};
use crate::base::process::{Command, Environment, Output};
use crate::live::cluster::MANAGER;

const KUBECTLS: [&[&str]; 3] = [&["k0s", "kubectl"], &["k3s", "kubectl"], &["kubectl"]];
/// What a shell answers for a program that it cannot find, and what ssh answers for its own failures.
const NOT_FOUND: i32 = 127;
const SSH_FAILED: i32 = 255;
/// The path of a socket has about 100 bytes, of which ssh needs some for a suffix.
const MAX_SOCKET_DIR: usize = 70;

/// kubectl prints an answer's reason, and not its code.
const REASONS: [(&str, u16); 14] = [
    ("(AlreadyExists)", 409),
    ("(BadRequest)", 400),
    ("You must be logged in", 401),
    ("(Forbidden)", 403),
    ("(NotFound)", 404),
    ("(MethodNotAllowed)", 405),
    ("(Conflict)", 409),
    ("(Expired)", 410),
    ("(Invalid)", 422),
    ("is invalid", 422),
    ("(TooManyRequests)", 429),
    ("(InternalError)", 500),
    ("(ServiceUnavailable)", 503),
    ("Timeout)", 504),
];
const LOST: [&str; 6] =
    ["Unable to connect", "was refused", "connection refused", "connection reset", "EOF", "deadline exceeded"];

pub(super) struct Ssh {
    env: Environment,
    destination: String,
    /// Holds the socket of the one connection that all commands share.
    shared: Option<tempfile::TempDir>,
    /// The words that start kubectl on the node.
    kubectl: Vec<String>,
}

impl Ssh {
    pub(super) fn open(destination: &str, connection: &Connection, env: &Environment) -> Result<Self> {
        if destination.is_empty()
            || destination.starts_with('-')
            || destination.contains(|c: char| c.is_whitespace() || c.is_control())
        {
            return Err(Error::in_file("--ssh", "this names no host")
                .hint("write USER@HOST, USER@HOST:PORT, or a name from ~/.ssh/config"));
        }
        let has_port =
            !destination.contains("://") && (destination.matches(':').count() == 1 || destination.contains("]:"));
        let is_usable = |dir: &tempfile::TempDir| {
            dir.path().to_str().is_some_and(|path| path.len() <= MAX_SOCKET_DIR && !path.contains(['%', '$']))
        };
        let mut ssh = Self {
            env: env.clone(),
            destination: if has_port { format!("ssh://{destination}") } else { destination.to_owned() },
            shared: tempfile::tempdir().ok().filter(is_usable),
            kubectl: Vec::new(),
        };
        ssh.kubectl = ssh.find_kubectl(connection)?;
        Ok(ssh)
    }

    pub(super) fn describe(&self) -> String {
        let program = self.kubectl.iter().take_while(|word| !word.starts_with("--"));
        format!("{} (`{}`)", self.destination, program.cloned().collect::<Vec<_>>().join(" "))
    }

    /// The first kubectl that the node has decides: another one there may well lead to another cluster.
    fn find_kubectl(&self, connection: &Connection) -> Result<Vec<String>> {
        let flags: Vec<String> = connection.kubectl_flags().collect();
        let probe = |words: &[&str]| {
            let words: Vec<String> = words.iter().map(|word| (*word).to_owned()).chain(flags.clone()).collect();
            self.run(&words, &["get", "--raw=/version", "--request-timeout=10s"], b"").map(|output| (output, words))
        };
        for kubectl in KUBECTLS {
            let (output, words) = probe(kubectl)?;
            if output.code == Some(NOT_FOUND) {
                continue;
            }
            // k0s and k3s keep their kubeconfig for root.
            if !output.success && kubectl.len() > 1 && output.stderr.to_lowercase().contains("permission denied") {
                let (as_root, words) = probe(&[&["sudo", "-n"], kubectl].concat())?;
                if as_root.success || !as_root.stderr.contains("sudo") {
                    return Ok(words);
                }
            }
            return Ok(words);
        }
        Err(Error::new(format!("{} has neither k0s, k3s nor kubectl", self.destination)).hint(format!(
            "put one of them on the PATH that `ssh {} 'echo $PATH'` prints",
            shell_word(&self.destination)
        )))
    }

    fn command(&self) -> Command {
        let options = [
            "StrictHostKeyChecking=yes",
            "ConnectTimeout=20",
            "ServerAliveInterval=10",
            "RemoteCommand=none",
            "ClearAllForwardings=yes",
        ];
        let ssh = self.env.command("ssh").args(["-T"]).args(options.iter().flat_map(|option| ["-o", option]));
        match &self.shared {
            Some(dir) => {
                ssh.args(["-o", "ControlMaster=auto", "-o", "ControlPersist=30", "-S"]).args([dir.path().join("s")])
            }
            // A connection that the user shares may have been made without a check of the host's key.
            None => ssh.args(["-S", "none"]),
        }
    }

    fn run(&self, kubectl: &[String], args: &[&str], input: &[u8]) -> Result<Output> {
        let words = kubectl.iter().map(String::as_str).chain(args.iter().copied());
        let line = shlex::try_join(words).map_err(|_| Error::new("a name holds a NUL, which no command line can"))?;
        let output = self.command().args(["--", &self.destination, &line]).run(input)?;
        if output.code.is_none_or(|code| code == SSH_FAILED) {
            let ssh = format!("`ssh {}`", shell_word(&self.destination));
            let hint = match output.stderr.contains("Host key verification failed") {
                true => format!("run {ssh} once, and accept the host's key if its fingerprint is right"),
                false => format!("see whether {ssh} works, and run the command again"),
            };
            return Err(Error::new(format!("ssh to {} failed", self.destination)).quoting(output.stderr).hint(hint));
        }
        Ok(output)
    }

    pub(super) fn send(&self, request: &Request<'_>) -> Result<Answer> {
        let (raw, manager) = (format!("--raw={}", request.path), format!("--field-manager={MANAGER}"));
        let mode = |dry_run: bool| if dry_run { "--dry-run=server" } else { "--dry-run=none" };
        let kind;
        let mut args = match request.verb {
            Verb::Get | Verb::GetMetadata => vec!["get", &raw],
            Verb::Create => vec!["create", &raw, "--filename=-"],
            Verb::Delete => vec!["delete", &raw, "--filename=-"],
            Verb::Apply { dry_run } => {
                vec![
                    "apply",
                    "--server-side",
                    "--force-conflicts",
                    &manager,
                    mode(dry_run),
                    "--validate=false",
                    "--show-managed-fields",
                    "--output=json",
                    "--filename=-",
                ]
            }
            Verb::Patch { address, dry_run } => {
                kind = match address.api_version.split_once('/') {
                    Some((group, version)) => format!("{}.{version}.{group}", address.kind),
                    None => address.kind.clone(),
                };
                vec![
                    "patch",
                    &kind,
                    &address.name,
                    "--namespace",
                    &address.namespace,
                    mode(dry_run),
                    "--type=merge",
                    "--patch-file=/dev/stdin",
                    &manager,
                    "--output=json",
                ]
            }
        };
        args.push("--request-timeout=60s");
        let output = self.run(&self.kubectl, &args, request.body)?;
        if output.success {
            return Ok(Answer::Body(output.stdout));
        }
        let message = output.stderr;
        Ok(match REASONS.iter().find(|(reason, _)| message.contains(reason)) {
            Some(&(_, code)) => Answer::Refused(Refusal { code, message, ..Refusal::default() }),
            None => match LOST.iter().find(|sign| message.contains(**sign)) {
                Some(sign) => Answer::Lost(format!("kubectl says \"{sign}\"")),
                None => Answer::Refused(Refusal { code: 400, message, ..Refusal::default() }),
            },
        })
    }
}

impl Drop for Ssh {
    fn drop(&mut self) {
        if self.shared.as_ref().is_some_and(|dir| dir.path().join("s").exists()) {
            // Left alone, the shared connection ends by itself.
            let _ = self.command().args(["-O", "exit", "--", &self.destination]).run(b"");
        }
    }
}
