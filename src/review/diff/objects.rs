//! What differs in each pair of objects.

use foldhash::HashMap;
use serde_json::Value as Json;

use super::field_schema::FieldSchema;
use super::pairs::Pair;
use super::report::{Action, Change, Edit, Field, File};
use super::side::{AppliedObject, Side};
use super::{fields, quoted, releases};
use crate::analysis::Unit;
use crate::engine::flux::{self, Carrier, Ciphertext};
use crate::format::keys::Keyring;
use crate::format::yaml::Node;
use crate::k8s::object;
use crate::k8s::object::ObjectKey;
use crate::k8s::object::kinds::{self, KUSTOMIZE_GROUP};
use crate::k8s::redact::fingerprint;

/// A pair that differs. Its two versions are without secrets, and null where there is none.
pub(super) struct Delta<'a> {
    pub(super) pair: &'a Pair<'a>,
    pub(super) old: Json,
    pub(super) new: Json,
    pub(super) fields: Vec<Field>,
    /// What happens to it although no field need show that.
    effects: Vec<String>,
}

struct Comparer<'a> {
    old: &'a Side<'a>,
    new: &'a Side<'a>,
    keyring: Option<&'a Keyring>,
    /// The names of the secret variables that change, by their source.
    variables: HashMap<ObjectKey, Vec<String>>,
    /// What to call the generated objects whose hash changes, by their full names.
    generated: HashMap<&'a str, String>,
}

pub(super) fn compare<'a>(
    pairs: &'a [Pair<'a>],
    old: &'a Side<'a>,
    new: &'a Side<'a>,
    keyring: Option<&'a Keyring>,
) -> Vec<Delta<'a>> {
    let mut comparer = Comparer { old, new, keyring, variables: <_>::default(), generated: <_>::default() };
    // Other objects refer to these and take variables from them, so they go first.
    let holds_data = |pair: &&Pair<'_>| pair.name.is("", "ConfigMap") || pair.name.is("", "Secret");
    let mut first = Vec::new();
    for pair in pairs.iter().filter(holds_data) {
        let delta = comparer.delta(pair);
        comparer.learn(pair, delta.as_ref());
        first.push((pair, delta));
    }
    let again = |(pair, delta): (&'a Pair<'a>, Option<Delta<'a>>)| match comparer.changed_variables(pair).is_empty() {
        true => delta,
        false => comparer.delta(pair),
    };
    let others = pairs.iter().filter(|pair| !holds_data(pair)).filter_map(|pair| comparer.delta(pair));
    first.into_iter().filter_map(again).chain(others).collect()
}

impl<'a> Comparer<'a> {
    fn learn(&mut self, pair: &Pair<'a>, delta: Option<&Delta<'_>>) {
        let fields = delta.map_or(&[][..], |delta| &delta.fields);
        // The hash of an encrypted input is that of its plaintext, which may be the same although ours is not.
        let labels = if fields.is_empty() { ["hash", "hash"] } else { ["old hash", "new hash"] };
        for (name, label) in pair.renamed().into_iter().flatten().zip(labels) {
            self.generated.insert(name, format!("{}-<{label}>", pair.name.name));
        }
        let changed = fields.iter().filter(|field| field.secret && field.edit == Edit::Changed);
        let names: Vec<String> =
            changed.filter_map(|field| Some(field.path.strip_prefix("data.")?.to_owned())).collect();
        if let Some(applied) = pair.new.filter(|_| !names.is_empty()) {
            self.variables.insert(ObjectKey::of(applied.object), names);
        }
    }

    fn changed_variables(&self, pair: &Pair<'_>) -> Vec<String> {
        let users = pair.new.iter().filter(|applied| !self.variables.is_empty() && applied.object.has_unknown());
        let sources = users.flat_map(|applied| applied.unit.variable_sources());
        sources.filter_map(|source| self.variables.get(&source.key)).flatten().cloned().collect()
    }

    fn delta(&self, pair: &'a Pair<'a>) -> Option<Delta<'a>> {
        let variables = self.changed_variables(pair);
        let mut effects =
            Vec::from_iter(pair.both().and_then(|(old, new)| releases::restart(old, new)).map(str::to_owned));
        if let Some(key) =
            pair.new.filter(|new| new.object.is(kinds::HELM_RELEASE)).map(|new| ObjectKey::of(new.object))
        {
            effects.extend(
                self.new.unit(&key).into_iter().flat_map(|new| releases::unused_values(self.old.unit(&key), new)),
            );
        }
        if variables.is_empty() && effects.is_empty() && pair.is_identical() {
            return None;
        }
        let [old_clear, new_clear] = self.decrypt(pair).unwrap_or_default();
        let old = pair.old.map_or(Json::Null, |applied| self.view(self.old, applied, old_clear.as_ref(), &[]));
        let new = pair.new.map_or(Json::Null, |applied| self.view(self.new, applied, new_clear.as_ref(), &variables));
        let fields = match pair.both() {
            Some((before, after)) => {
                let same_key = share_data_keys(&before.ciphertexts(), &after.ciphertexts(), &old, &new);
                fields::compare(&old, &new, self.new.field_schema(after.object), same_key)
            }
            None => contents(pair, &old, &new),
        };
        let is_moved = pair.both().is_none_or(|(before, after)| before.unit.key != after.unit.key);
        // Whether a secret that was encrypted anew is another is not known.
        if !fields.is_empty()
            && fields.iter().all(|field| field.edit == Edit::Unverified)
            && pair.name.kind != "HelmRelease"
        {
            effects.clear();
        }
        (is_moved || !fields.is_empty() || !effects.is_empty()).then_some(Delta { pair, old, new, fields, effects })
    }

    /// Each side in clear, where it is encrypted. It takes both or neither to tell what changed.
    fn decrypt(&self, pair: &Pair<'_>) -> Option<[Option<Node>; 2]> {
        let ((old, new), keyring) = pair.both().zip(self.keyring)?;
        let open = |applied: AppliedObject<'_>| match &applied.ciphertexts()[..] {
            [] => Some(None),
            // Flux decrypts no generator's input but a Secret's.
            [first, ..] if first.carrier != Carrier::Object && !object::is_secret(applied.object) => None,
            ciphertexts => flux::decrypted(applied.object, ciphertexts, keyring).map(Some),
        };
        Some([open(old)?, open(new)?])
    }

    /// An object without its secrets, its identity, and what the server or Flux would set anyway.
    fn view(&self, side: &Side<'_>, applied: AppliedObject<'_>, clear: Option<&Node>, variables: &[String]) -> Json {
        let mut view = side.fingerprints.redact(applied.object, clear, side.redactor(applied.unit), variables);
        let mut remove = |parent: &str, key: &str| {
            view.pointer_mut(parent).and_then(Json::as_object_mut).and_then(|entries| entries.shift_remove(key))
        };
        for key in ["name", "namespace"] {
            remove("/metadata", key);
            remove("/metadata/labels", &format!("{KUSTOMIZE_GROUP}/{key}"));
            remove("/metadata/labels", &format!("resourceset.{}/{key}", kinds::OPERATOR_GROUP));
        }
        remove("", "kind");
        if side.field_schema(applied.object).is_known() {
            remove("", "status");
        }
        releases::fold(&mut view, applied);
        self.rename(&mut view);
        // The change to the values shows in their own object.
        let sources = view.pointer_mut("/spec/valuesFrom").and_then(Json::as_array_mut).into_iter().flatten();
        for name in sources.filter_map(|source| source.get_mut("name")) {
            let stem =
                name.as_str().and_then(|name| name.strip_suffix("-<old hash>").or(name.strip_suffix("-<new hash>")));
            stem.map(|stem| format!("{stem}-<hash>")).into_iter().for_each(|same| *name = same.into());
        }
        view
    }

    /// Takes the hashes out of references, so that one change reads the same in every cluster.
    fn rename(&self, value: &mut Json) {
        match value {
            Json::String(text) => self.generated.get(text.as_str()).into_iter().for_each(|name| text.clone_from(name)),
            Json::Array(items) => items.iter_mut().for_each(|item| self.rename(item)),
            Json::Object(entries) => entries.values_mut().for_each(|value| self.rename(value)),
            _ => {}
        }
    }
}

/// Whether every file behind the new object has the data key of one behind the old.
fn share_data_keys(old: &[&Ciphertext], new: &[&Ciphertext], old_view: &Json, new_view: &Json) -> bool {
    let known: Vec<&str> = old.iter().flat_map(|found| &found.file).flat_map(|file| file.wrapped_keys()).collect();
    new.iter().all(|found| {
        found.file.as_ref().is_some_and(|file| file.wrapped_keys().iter().any(|key| known.contains(key)))
            || (found.carrier != Carrier::Value && fingerprint::share_ciphertext(old_view, new_view))
    }) && !new.is_empty()
}

/// The fields of an object that comes; of one that goes, only the names of its secrets.
fn contents(pair: &Pair<'_>, old: &Json, new: &Json) -> Vec<Field> {
    let nothing = Json::Object(<_>::default());
    let field_schema = FieldSchema::of(None);
    if pair.new.is_none() {
        return fields::compare(old, &nothing, field_schema, false).into_iter().filter(|field| field.secret).collect();
    }
    let mut new = new.clone();
    // A schema runs to thousands of lines that nobody reviews here.
    let versions = new.pointer_mut("/spec/versions").filter(|_| pair.name.kind == "CustomResourceDefinition");
    for version in versions.and_then(Json::as_array_mut).into_iter().flatten() {
        version.get_mut("schema").into_iter().for_each(|schema| *schema = "(not shown)".into());
    }
    fields::compare(&nothing, &new, field_schema, false)
}

impl Delta<'_> {
    /// Whether a field at `path`, below it or above it really changes.
    pub(super) fn touches(&self, path: &str) -> bool {
        self.fields
            .iter()
            .any(|field| field.edit != Edit::Unverified && (is_below(&field.path, path) || is_below(path, &field.path)))
    }

    /// The entry for the report. `notes` are those of the dangers.
    pub(super) fn into_change(self, mut notes: Vec<String>) -> Change {
        let Pair { name, target, old, new } = self.pair;
        notes.extend(new.or(*old).into_iter().flat_map(|applied| releases::notes(applied, self.pair.both().is_some())));
        notes.extend(self.effects.iter().cloned());
        let mut note = |applies: bool, text: &str| notes.extend(applies.then(|| text.to_owned()));
        note(!target.is_empty(), &format!("in the cluster behind {}", quoted(target)));
        note(self.pair.renamed().is_some(), "generated, so its name gets a new hash");
        note(self.fields.iter().any(|field| field.edit == Edit::Unverified), "re-encrypted, not verified");
        if let Some(applied) = new {
            let is_once = flux::has_switch(applied.object, "ssa", "IfNotPresent");
            note(is_once && old.is_some(), "Flux only creates it, so this is not applied");
            note(flux::is_ignored(applied.object), "Flux is told to ignore it");
            wait_note(applied.unit).into_iter().for_each(|text| note(true, &text));
        }
        if let Some((old, new)) = self.pair.both().filter(|(old, new)| old.unit.key != new.unit.key) {
            note(true, &format!("moves from the {} to the {}", quoted(&old.unit.key), quoted(&new.unit.key)));
        }
        let file = new.or(*old).map(|applied| File::of(applied.object)).unwrap_or_default();
        let action = match (old, new) {
            (None, _) => Action::Added,
            (_, None) => Action::Removed,
            _ => Action::Changed,
        };
        Change { action, object: name.clone(), notes, fields: self.fields, file }
    }
}

/// Why Flux does not yet act on a change to a unit's objects.
pub(super) fn wait_note(unit: &Unit) -> Option<String> {
    match unit.release() {
        _ if unit.is_suspended() => Some(format!("waits, as its {} is suspended", unit.key.kind)),
        Some(release) if release.is_held_back => {
            Some("waits: Flux ships the edited chart only once its version changes".to_owned())
        }
        _ => None,
    }
}

/// Whether the field `path` is `above` or lies in it.
pub(super) fn is_below(path: &str, above: &str) -> bool {
    path.strip_prefix(above).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}
