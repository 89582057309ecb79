//! One SOPS file on its way from clear documents to text, with the checks that keep secrets out of git.

use super::{SecretName, manifest};
use crate::base::diag::{self, Error, Result, Span, shell_word};
use crate::base::tree::{Tree, path};
use crate::change::plan::{encrypted, public_key_path};
use crate::format::keys::{Keyring, PgpKey, Recipient, RecipientId};
use crate::format::sops::{self, Format, OpenFile, Policy, SopsFile, ciphertext};
use crate::format::yaml::Node;
use crate::k8s::object::{self, Id};

pub(crate) struct SecretFile {
    pub(crate) path: String,
    pub(crate) format: Format,
    /// The file as it was read; `None` for a new one.
    pub(crate) stored: Option<String>,
    file: OpenFile,
    original: Vec<Node>,
    /// Which of the documents is meant, if the user has named a Secret.
    chosen: Option<usize>,
    /// Whether the stored MAC is known to be right.
    is_verified: bool,
    /// Outside git, it may be anything that sops takes.
    pub(crate) may_be_deployed: bool,
}

/// The key to encrypt to: a PGP key from keys/, or failing that from the user's keyring.
pub(crate) fn public_key(work: &dyn Tree, keyring: &Keyring, id: &RecipientId) -> Result<Recipient> {
    if matches!(id, RecipientId::Age(_)) {
        let checked = if id.needs_plugin() { Ok(id.clone()) } else { RecipientId::parse(id.as_str()) };
        return encrypted::recipient(work, &checked?);
    }
    let is_its_file = |file: &String| id.names(&RecipientId::pgp(path::file_name(file).trim_end_matches(".asc")));
    if let Some(file) = work.files("keys")?.into_iter().find(is_its_file) {
        return encrypted::recipient(work, &RecipientId::pgp(path::file_name(&file).trim_end_matches(".asc")));
    }
    let key: PgpKey = keyring.export_pgp(id.as_str()).map_err(|cause| {
        Error::new(format!("the PGP key {id} is neither in {} nor in your keyring", public_key_path(id)))
            .note(cause.message())
            .hint("import its public key with `gpg --import`")
    })?;
    Ok(Recipient::Pgp(Box::new(key)))
}

impl SecretFile {
    pub(crate) fn open(work: &dyn Tree, path: &str, keyring: &Keyring, verify: bool) -> Result<Self> {
        let text =
            work.text(path)?.ok_or_else(|| Error::in_file(path, "there is no such file").hint("check the path"))?;
        let format = Format::stored(path, &text);
        let encrypted = SopsFile::parse(&text, format, &Span::file(path))?;
        let file = if verify { encrypted.open(keyring) } else { encrypted.open_ignoring_mac(keyring) }?;
        let original = file.documents.clone();
        Ok(Self {
            path: path.to_owned(),
            format,
            stored: Some(text),
            file,
            original,
            chosen: None,
            is_verified: verify,
            may_be_deployed: true,
        })
    }

    /// A file that holds the Secret of this name, perhaps among others.
    pub(crate) fn open_secret(work: &dyn Tree, path: &str, secret: &SecretName, keyring: &Keyring) -> Result<Self> {
        let opened = Self::open(work, path, keyring, true);
        let opened = opened.map_err(|error| error.note("reading or changing a secret takes a key that opens it"))?;
        let position = |name: &SecretName| opened.documents().iter().position(|object| name.names(object));
        let is_in_store = SecretName::of_path(path).as_ref() == Some(secret);
        let without_namespace = || position(&SecretName::bare(&secret.name).filter(|_| !is_in_store)?);
        match position(secret).or_else(without_namespace).filter(|_| !is_in_store || opened.documents().len() == 1) {
            Some(position) => Ok(Self { chosen: Some(position), ..opened }),
            None if is_in_store => Err(Error::in_file(path, format!("the file holds something other than the Secret {secret}"))
                .hint("move the file to the path that matches its Secret's namespace and name, or give its path to `gen secret edit`")),
            None => Err(Error::in_file(path, format!("the file does not hold the Secret {secret}"))
                .hint("use a name that `gen secret list` shows for this file; `gen secret edit` can add a Secret to it")),
        }
    }

    pub(crate) fn create(
        path: &str,
        documents: Vec<Node>,
        format: Format,
        policy: &Policy,
        keyring: &Keyring,
    ) -> Result<Self> {
        let file = OpenFile::create(documents.clone(), format, policy, Some(keyring))?;
        Ok(Self {
            path: path.to_owned(),
            format,
            stored: None,
            file,
            original: documents,
            chosen: None,
            is_verified: true,
            may_be_deployed: true,
        })
    }

    pub(crate) fn documents(&self) -> &[Node] {
        &self.file.documents
    }

    pub(crate) fn replace(&mut self, documents: Vec<Node>) {
        self.file.documents = documents;
    }

    /// The position of the Secret that was named, or else of the file's only document.
    fn position(&self) -> Result<usize> {
        let only = matches!(self.documents(), [object] if object::is_secret(object)).then_some(0);
        self.chosen.or(only).ok_or_else(|| {
            Error::in_file(&self.path, "the file does not hold exactly one Secret")
                .hint("name the Secret as NS/NAME in place of the file; `gen secret edit` and `gen secret decrypt` take any SOPS file")
        })
    }

    pub(crate) fn secret(&mut self) -> Result<&mut Node> {
        self.position().map(|position| &mut self.file.documents[position])
    }

    /// Takes the Secret out from among the file's other documents.
    pub(crate) fn remove_secret(&mut self) -> Result<()> {
        self.position().map(|position| drop(self.file.documents.remove(position)))
    }

    /// One value of the Secret; or of the only document, be it another object or a plain mapping.
    pub(crate) fn value(&self, key: &str) -> Result<Vec<u8>> {
        let document = &self.documents()[if self.documents().len() == 1 { 0 } else { self.position()? }];
        let values = match document.get("kind").and(document.get("metadata")) {
            Some(_) => manifest::values(document),
            None => {
                let bytes =
                    |node: &Node| node.scalar().map(|scalar| scalar.binary_bytes().unwrap_or(node.text().into()));
                document.entries().iter().map(|entry| (entry.key.text.to_string(), bytes(&entry.value))).collect()
            }
        };
        match values.get(key) {
            Some(Some(bytes)) => Ok(bytes.clone()),
            Some(None) => {
                Err(Error::in_file(&self.path, format!("`{key}` is a list or a mapping, or is not valid base64"))
                    .hint("print the file with `gen secret decrypt`"))
            }
            None => Err(Error::in_file(&self.path, format!("there is no key `{key}`"))
                .hint(format!("the keys are: {}", Vec::from_iter(values.into_keys()).join(", ")))),
        }
    }

    /// Fails if the Secret's labels or annotations are encrypted, which those of a copy would not be.
    pub(crate) fn require_clear_metadata(&self) -> Result<()> {
        let stored = SopsFile::parse(self.stored.as_deref().unwrap_or(""), self.format, &Span::file(&self.path))?;
        let metadata = stored.documents().get(self.position()?).and_then(|secret| secret.get("metadata"));
        match metadata.is_some_and(|metadata| sops::any_text(metadata, &|text| ciphertext::is_value(text))) {
            true => {
                Err(Error::in_file(&self.path, "the Secret's metadata is encrypted, and a copy would show it in clear")
                    .hint("pipe each value from `gen secret get` into `gen secret set --from-file -`"))
            }
            false => Ok(()),
        }
    }

    /// The encrypted text, which is the stored one if nothing has changed.
    pub(crate) fn text(&self) -> Result<String> {
        let is_same = self.is_verified && self.format.emit(&self.original) == self.format.emit(self.documents());
        if let Some(stored) = self.stored.as_ref().filter(|_| is_same) {
            return Ok(stored.clone());
        }
        let file = Span::file(&self.path);
        let attempt = || {
            self.require_same_keys()?;
            self.require_valid_secrets()?;
            let text = self.file.text()?;
            require_covered(&SopsFile::parse(&text, self.format, &file)?).map(|()| text)
        };
        attempt().map_err(|error| error.or_at(&file))
    }

    /// The advice for a file with values that Flux's substitution would change.
    pub(crate) fn substitution_remark(&self) -> Option<String> {
        let is_at_risk = |object: &Node| {
            object.get("apiVersion").is_some()
                && object::data_values(object).any(|(.., value)| manifest::would_be_substituted(object, value.text()))
        };
        self.documents().iter().any(is_at_risk).then(|| {
            format!(
                "a value in {} has `$$` or `${{`, which a Kustomization with `postBuild` substitutes\n  To keep it as \
                 it is, annotate the object with `kustomize.toolkit.fluxcd.io/substitute: disabled`.",
                self.path
            )
        })
    }

    /// gen.lock names the keys of nodes and clusters, and only their own commands keep it true.
    fn require_same_keys(&self) -> Result<()> {
        let Some([rotate, import]) = key_commands(&self.path) else { return Ok(()) };
        let is_kept = |old: &Node, key: &str| {
            self.documents().iter().any(|new| manifest::get(new, key) == manifest::get(old, key))
        };
        match self.original.iter().all(|old| object::data_values(old).all(|(_, key, _)| is_kept(old, key))) {
            true => Ok(()),
            false => Err(Error::new("this would change a key that gen.lock names")
                .hint(format!("to replace the key, run `{rotate}`; to bring in one that you have, `{import}`"))),
        }
    }

    /// No Secret may become one that the API server refuses, and a file that was the Secret that its path names must
    /// stay that Secret.
    fn require_valid_secrets(&self) -> Result<()> {
        let name = SecretName::of_path(&self.path);
        if let (Some(name), [old]) = (&name, &self.original[..])
            && name.names(old)
            && !matches!(self.documents(), [new] if name.names(new))
        {
            return Err(Error::new(format!("the file must hold the Secret {name}, and nothing else"))
                .hint("to rename it, pipe `gen secret decrypt` into `gen secret import - NS/NEW-NAME`, and then remove this one"));
        }
        for new in self.documents().iter().filter(|document| object::is_secret(document)) {
            // Elsewhere it may be a patch, which need not be complete. `gen check` judges what is built from it.
            let is_whole = name.as_ref().is_some_and(|name| name.names(new));
            if !is_whole && !self.may_be_deployed {
                continue;
            }
            let validate = if is_whole { manifest::validate } else { manifest::validate_unbuilt };
            let old = self.original.iter().find(|old| self.stored.is_some() && Id::of(old) == Id::of(new));
            // One that is invalid already can be mended a step at a time, and has never reached the cluster.
            if old.is_none_or(|old| validate(old).is_ok()) {
                validate(new)?;
                old.filter(|_| is_whole).map_or(Ok(()), |old| manifest::require_updatable(old, new))?;
            }
        }
        Ok(())
    }
}

/// The commands that rotate and import a file's key, if it is one that gen.lock names.
pub(crate) fn key_commands(path: &str) -> Option<[String; 2]> {
    let (group, cluster, node) = match path.strip_suffix(".sops.yaml")?.split('/').collect::<Vec<_>>()[..] {
        ["bundles", cluster, "node-keys", namespace, name] => {
            ("node-keys", cluster, format!(" {}", shell_word(&format!("{namespace}/{name}"))))
        }
        ["bootstrap", cluster, "sops-gpg" | "sops-age"] => ("key", cluster, String::new()),
        _ => return None,
    };
    let cluster = shell_word(cluster);
    Some([
        format!("gen {group} rotate{node} --cluster {cluster}"),
        format!("gen {group} import{node} FILE --cluster {cluster}"),
    ])
}

/// Refuses an encrypted file in which secrets are still to be read.
fn require_covered(encrypted: &SopsFile) -> Result<()> {
    let is_clear = |node: &Node| sops::any_text(node, &|text| !text.is_empty() && !ciphertext::is_value(text));
    for secret in encrypted.documents().iter().filter(|document| object::resembles_secret(document)) {
        if secret.dig(&["metadata", "annotations", manifest::LAST_APPLIED]).is_some_and(is_clear) {
            return Err(Error::new(format!(
                "the annotation {} would show the values in clear",
                manifest::LAST_APPLIED
            ))
            .hint("remove it"));
        }
        for entry in secret.entries().iter().filter(|entry| entry.key.text != "metadata" && is_clear(&entry.value)) {
            let key = entry.key.text.as_str();
            let meant = diag::nearest(key, ["data", "stringData"]).filter(|_| entry.value.is_map());
            if let Some(meant) = meant.filter(|meant| *meant != key) {
                return Err(Error::new(format!("a Secret has no field `{key}`, whose values would stay in clear"))
                    .hint(format!("write `{meant}`")));
            }
        }
    }
    if encrypted.selects_nothing(&str::is_empty) {
        return Err(Error::new("the rule for this file selects none of its values, so all would stay in clear")
            .hint("give it a rule that does in .sops.yaml, or use `gen secret encrypt --encrypted-regex`"));
    }
    Ok(())
}
