//! Gives several clusters one Secret, and says who gains access by that.

use std::collections::BTreeSet;

use super::SecretWriter;
use super::lookup::Wanted;
use crate::analysis::config::{Config, Lock};
use crate::base::diag::{Error, Result};
use crate::base::tree::{Tree, path};
use crate::change::plan::secrets::{Imported, SecretFile, SecretName, manifest};
use crate::change::{ChangeRequest, steps};
use crate::format::sops::{Format, SopsFile};

impl SecretWriter<'_> {
    /// Copies the Secret of the cluster `from` to those of the folder. With `replace`, their own values go.
    pub(crate) fn copy(&self, secret: &SecretName, from: &str, replace: bool) -> Result<()> {
        let (folder, keyring) = (&self.folder, &self.changer.keyring);
        self.change(&[], &|work: &dyn Tree| {
            let lookup = folder.lookup(work);
            let original = Wanted { secret, cluster: Some(from), bootstrap: false };
            lookup.in_store(original, |store| store.require_free(secret, &Lock::load(work)?))?;
            let path = lookup.source(original)?;
            let mut source = SecretFile::open_secret(work, &path, secret, keyring)?;
            source.require_clear_metadata()?;
            let imported = Imported::new(secret.clone(), source.secret()?.clone());
            let values = manifest::values(source.secret()?);
            let sharers = lookup.holders()?.of(secret)?.into_iter().find(|holder| holder.file == path);
            let (sharers, mut copies, mut notes) = (sharers.map(|holder| holder.named_in), Vec::new(), Vec::new());
            // A Secret that Flux must not open in one cluster stays so in the other.
            for wanted in folder.wanted(secret, path::is_within(&path, "bootstrap")) {
                let to = wanted.cluster.unwrap_or_default();
                if sharers.iter().flatten().any(|name| name == to) {
                    notes.push(format!("{path} holds the Secret for {to} already"));
                    continue;
                }
                lookup.in_store(wanted, |store| {
                    let remove = format!("gen secret remove {}", store.other().arguments(secret));
                    store
                        .require_no_counterpart(secret)
                        .map_err(|error| error.hint(format!("to replace that one, first run `{remove}`")))
                })?;
                let mut copy = lookup.open(wanted, keyring)?;
                if copy.stored.is_some() && !replace && manifest::values(copy.secret()?) != values {
                    return Err(Error::in_file(&copy.path, format!("the Secret {secret} of {to} has other values"))
                        .hint("pass `--replace` to overwrite those values"));
                }
                imported.merge_into(&mut copy)?;
                manifest::retain(copy.secret()?, |key| values.contains_key(key));
                copies.push(copy);
            }
            if source.substitution_remark().is_some() && !copies.is_empty() {
                notes.push(format!("a value in {path} has `$$` or `${{`; it is copied as it is, and not substituted"));
            }
            let message = format!("Copy the secret {secret} from {from} to {}", folder.clusters.join(", "));
            let request = self.request_for(work, message, &copies.iter().collect::<Vec<_>>())?;
            let before = readers(work, &path, source.stored.as_deref().unwrap_or_default())?;
            Ok(ChangeRequest { notes, report: gains(work, Some(before), &request)?, ..request })
        })
    }
}

/// The report of who can open a file that the request changes, and is not among those `before`. Without those, it names
/// whoever cannot open all the files, and so learns a value that another cluster uses.
pub(super) fn gains(work: &dyn Tree, before: Option<BTreeSet<String>>, request: &ChangeRequest) -> Result<String> {
    let (mut of_changed, mut common): (BTreeSet<String>, Option<BTreeSet<String>>) = Default::default();
    for (path, text) in request.files.iter().filter_map(|(path, text)| Some((path, text.as_ref()?))) {
        let own = readers(work, path, text)?;
        if work.text(path)?.as_ref() != Some(text) {
            of_changed.extend(own.iter().cloned());
        }
        common = Some(common.map_or(own.clone(), |common| &common & &own));
    }
    let gained = &of_changed - &before.or(common).unwrap_or_default();
    Ok(match gained.is_empty() {
        _ if of_changed.is_empty() => String::new(),
        true => "\nNobody gains access.\n".to_owned(),
        false => steps::list("Who gains access:", gained),
    })
}

/// Everyone who gets to know a file's values, in words.
fn readers(work: &dyn Tree, path: &str, text: &str) -> Result<BTreeSet<String>> {
    let (config, lock) = (Config::require(work)?, Lock::load(work)?);
    let cluster = |name: &String| format!("the cluster {name}, and whoever may read the Secret there");
    let mut readers = BTreeSet::new();
    for key in SopsFile::parse(text, Format::stored(path, text), &work.span(path))?.readers() {
        let operators = config.operators().filter(|(_, id)| id.as_str() == key);
        let clusters = lock.clusters.iter().filter(|(_, entry)| entry.key == key).map(|(name, _)| cluster(name));
        let known: Vec<String> =
            operators.map(|(name, _)| format!("the operator {name} ({key})")).chain(clusters).collect();
        readers.extend(known.is_empty().then(|| format!("whoever has the key {key}")).into_iter().chain(known));
    }
    // `gen apply` hands these over, although the cluster's key does not open them.
    let sent_to = config.clusters.values().filter(|own| path::is_within(path, &own.bootstrap_dir()));
    readers.extend(sent_to.map(|own| cluster(&own.name)));
    Ok(readers)
}
