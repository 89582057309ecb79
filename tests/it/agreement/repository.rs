//! A case as a git repository, pushed to a server on loopback.

use std::cell::RefCell;
use std::ops::Deref;

use serde_json::Value;

use super::case::{Case, NAMESPACE};
use crate::http::Server;
use crate::support::*;

/// What the cases call their server.
const SERVER: &str = "http://git.test";
const PUBLISH: &str = r#"set -e
cd "$1"
remote=$SERVED/$(basename "$PWD").git
git init --quiet --initial-branch main
git init --quiet --initial-branch main --bare "$remote"
git add --all
git commit --quiet --allow-empty --message test
git push --quiet --force "$remote" 'refs/*:refs/*'"#;

/// What all cases share: the server, and the key that the cluster decrypts with.
pub(crate) struct World {
    server: Server,
    served: tempfile::TempDir,
    pub(crate) identity: String,
    recipient: String,
}

impl World {
    pub(crate) fn new() -> Self {
        let (served, sandbox) = (tempfile::tempdir().unwrap(), Sandbox::new());
        let identity = sandbox.run("age-keygen").ok();
        let recipient = sandbox.feed("age-keygen -y", &identity).ok().trim().to_owned();
        Self { server: crate::git_server::serve(served.path(), None), served, identity, recipient }
    }
}

pub(crate) struct Repository<'a> {
    sandbox: Sandbox,
    case: &'a Case,
    namespace: &'a str,
    url: String,
    /// The IDs of the commits so far.
    commits: RefCell<Vec<String>>,
}

impl Deref for Repository<'_> {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl<'a> Repository<'a> {
    /// `namespace` takes the place of `demo`, and is as long.
    pub(crate) fn new(world: &World, case: &'a Case, namespace: &'a str) -> Self {
        let mut sandbox = Sandbox::new();
        let (served, url) = (world.served.path().join(&case.name), format!("{}/{}", world.server.url, case.name));
        std::fs::create_dir_all(&served).unwrap();
        sandbox.set_var("SERVED", served);
        sandbox.set_var("SOPS_AGE_RECIPIENTS", &world.recipient);
        sandbox.write(KEY_FILE, &world.identity);
        sandbox.write("../home/.gitconfig", "[user]\nname = Test\nemail = test@example.com\n");
        sandbox.stand_in("publish", PUBLISH);
        sandbox.stand_in("encrypt", "exec sops encrypt --in-place --encrypted-regex '^(data|stringData)$' \"$@\"");
        Self { sandbox, case, namespace, url, commits: RefCell::default() }
    }

    /// Makes the first or the second commit, pushes it, and returns its ID.
    pub(crate) fn commit(&self, number: usize) -> String {
        for (header, body) in self.case.sections(number) {
            let body = body.replace(NAMESPACE, self.namespace).replace(SERVER, &self.url);
            match header.split_once(' ') {
                Some(("spec", file)) => self.merge_spec(file, &body),
                None if header == "run" => drop(self.feed("sh -e", &body).ok()),
                _ => self.write(&header, body),
            }
        }
        self.run("publish .").ok();
        let id = self.git("rev-parse HEAD");
        self.commits.borrow_mut().push(id.clone());
        id
    }

    fn merge_spec(&self, file: &str, patch: &str) {
        let mut objects = documents(&self.read(file));
        merge(&mut objects[0]["spec"], documents(patch).remove(0));
        let texts: Vec<String> = objects.iter().map(|object| serde_yaml::to_string(object).unwrap()).collect();
        self.write(file, texts.join("---\n"));
    }

    /// The text without what differs from run to run.
    pub(crate) fn neutral(&self, text: &str) -> String {
        let text = text.replace(&self.url, SERVER).replace(self.namespace, NAMESPACE);
        self.commits
            .borrow()
            .iter()
            .zip(1..)
            .fold(text, |text, (id, number)| text.replace(&id[..12], &format!("COMMIT{number}")))
    }
}

/// A JSON merge patch.
fn merge(target: &mut Value, patch: Value) {
    match (target, patch) {
        (Value::Object(target), Value::Object(patch)) => {
            for (key, value) in patch {
                match value {
                    Value::Null => drop(target.shift_remove(&key)),
                    value => merge(target.entry(key).or_insert(Value::Null), value),
                }
            }
        }
        (target, patch) => *target = patch,
    }
}
