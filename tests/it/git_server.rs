//! Serves a folder over HTTP on loopback: its git repositories through `git http-backend`, and other files as they are.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::http::{Answer, Request, Server};

/// With a `login`, such as `git:token`, every request must carry it.
pub(crate) fn serve(root: &Path, login: Option<&str>) -> Server {
    let (root, login) = (root.to_owned(), login.map(|login| format!("Basic {}", BASE64_STANDARD.encode(login))));
    Server::start(move |request| {
        if login.is_some() && request.headers.get("authorization") != login.as_ref() {
            Answer::new(401, "").header("WWW-Authenticate", "Basic realm=\"git\"")
        } else if request.path.contains(".git/") {
            backend(&root, request)
        } else {
            fs::read(root.join(&request.path[1..])).map_or(Answer::new(404, ""), |file| Answer::new(200, file))
        }
    })
}

fn backend(root: &Path, request: &Request) -> Answer {
    let header = |name: &str| request.headers.get(name).cloned().unwrap_or_default();
    let query = request.query.get("service").map_or(String::new(), |service| format!("service={service}"));
    let mut git = Command::new("git");
    git.arg("http-backend").env_clear().env("PATH", std::env::var("PATH").unwrap()).env("GIT_PROJECT_ROOT", root);
    git.envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("GIT_CONFIG_NOSYSTEM", "1"),
        ("GIT_PROTOCOL", &header("git-protocol")),
        ("CONTENT_TYPE", &header("content-type")),
        ("PATH_INFO", &request.path),
        ("QUERY_STRING", &query),
        ("REQUEST_METHOD", &request.method),
    ]);
    let mut child = git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    // It reads nothing of a request that it refuses.
    let _ = child.stdin.take().unwrap().write_all(request.body.as_bytes());
    let output = child.wait_with_output().unwrap().stdout;
    let (head, body) = output.split_at(memchr::memmem::find(&output, b"\r\n\r\n").unwrap() + 4);
    let head = String::from_utf8_lossy(head);
    let field = |name: &str| head.lines().find_map(|line| line.strip_prefix(name));
    let status = field("Status: ").map_or(200, |status| status[..3].parse().unwrap());
    Answer::new(status, body).header("Content-Type", field("Content-Type: ").unwrap_or("text/plain"))
}
