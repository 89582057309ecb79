//! Changes an object in one place: by a field that its schema offers, or by a small mistake.

use fastrand::Rng;
use serde_json::{Map, Value, json};

/// Fields that the pinned server drops unread, since their features are off or gone, and those that are not for git.
/// Where a field's name is used elsewhere too, its type stands for it.
const LEFT_OUT: [&str; 13] = [
    "io.k8s.api.resource.v1.CapacityRequirements",
    "configSource",
    "clusterTrustBundle",
    "distinctAttribute",
    "fileKeyRef",
    "hostnameOverride",
    "podCertificate",
    "restartPolicyRules",
    "stopSignal",
    "tolerance",
    "ephemeralContainers",
    "metadata",
    "status",
];
/// Plausible values for the fields whose names end so.
const WORDS: [(&str, &[&str]); 12] = [
    ("fieldpath", &["metadata.name", "spec.nodeName", "metadata.labels"]),
    ("jsonpath", &[".spec.size"]),
    ("path", &["/data", "a/b", "../a"]),
    ("ip", &["192.0.2.1"]),
    ("ips", &["192.0.2.1"]),
    ("nameservers", &["192.0.2.1"]),
    ("cidr", &["10.0.0.0/8"]),
    ("except", &["10.1.0.0/16", "192.0.2.0/24"]),
    ("ranges", &["10.0.0.0/8"]),
    ("expression", &["true", "'a' +"]),
    ("resource", &["limits.cpu", "requests.memory"]),
    ("timezone", &["Europe/Paris"]),
];

pub(super) struct Generator<'a> {
    pub(super) rng: &'a mut Rng,
    /// The server's own OpenAPI schemas, by name.
    pub(super) schemas: &'a Value,
}

/// A JSON pointer, with its field's name and schema.
type Place<'a> = (String, String, &'a Value);

impl<'a> Generator<'a> {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// The name of the type, if it has one, and its schema.
    fn resolve(&self, schema: &'a Value) -> (&'a str, &'a Value) {
        let name = schema["$ref"].as_str().or(schema["allOf"][0]["$ref"].as_str()).and_then(|it| it.rsplit('/').next());
        name.map_or(("", schema), |name| (name, &self.schemas[name]))
    }

    fn fields(&self, schema: &'a Value) -> Vec<(&'a String, &'a Value)> {
        let all = self.resolve(schema).1["properties"].as_object().into_iter().flatten();
        all.filter(|(name, field)| !LEFT_OUT.contains(&name.as_str()) && !LEFT_OUT.contains(&self.resolve(field).0))
            .collect()
    }

    fn places(&self, value: &Value, place: Place<'a>, found: &mut Vec<Place<'a>>) {
        let (pointer, name, schema) = &place;
        let own = self.resolve(schema).1;
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            self.places(item, (format!("{pointer}/{index}"), name.clone(), &own["items"]), found);
        }
        for (key, child) in value.as_object().into_iter().flatten() {
            let schema = own["properties"].get(key).unwrap_or(&own["additionalProperties"]);
            if !pointer.is_empty() || !["apiVersion", "kind", "metadata"].contains(&key.as_str()) {
                self.places(child, (format!("{pointer}/{}", key.replace('/', "~1")), key.clone(), schema), found);
            }
        }
        found.push(place);
    }

    fn text(&mut self, name: &str, schema: &Value) -> Value {
        if let Some(choices) = schema["enum"].as_array() {
            return self.pick(choices);
        }
        if let Some((_, words)) = WORDS.iter().find(|(end, _)| name.to_lowercase().ends_with(end)) {
            return self.pick(words).into();
        }
        // Many fields name their choices only in their description.
        let words = schema["description"].as_str().unwrap_or("").split(|c: char| !c.is_ascii_alphanumeric());
        let named: Vec<&str> = words.filter(|word| word.starts_with(char::is_uppercase)).collect();
        match schema["format"].as_str() {
            Some("byte") => json!("d2Vi"),
            _ if !named.is_empty() && self.rng.u8(..3) == 0 => self.pick(&named).into(),
            _ => self.pick(&["web", "web", "data", "example.com", "example.com/web"]).into(),
        }
    }

    fn value(&mut self, name: &str, schema: &'a Value, depth: usize) -> Value {
        let (type_name, own) = self.resolve(schema);
        match (type_name.rsplit('.').next().unwrap(), own["type"].as_str().unwrap_or("")) {
            ("Quantity", _) => self.pick(&["1", "2", "500m", "1Gi", "1Mi"]).into(),
            ("IntOrString", _) => self.pick(&[json!(0), json!(1), json!(80), json!("http"), json!("25%")]),
            (_, "string") => self.text(name, own),
            (_, "integer" | "number") => self.pick(&[0, 1, 1, 2, 5, 80, 420, 3600]).into(),
            (_, "boolean") => self.rng.bool().into(),
            (_, "array") => (0..self.rng.usize(1..3)).map(|_| self.value(name, &own["items"], depth)).collect(),
            _ if own["additionalProperties"].is_object() => {
                let key = self.pick(&["cpu", "memory", "storage", "app", "example.com/gpu"]);
                json!({key: self.value(key, &own["additionalProperties"], depth + 1)})
            }
            _ => {
                let (fields, mut object) = (self.fields(schema), Map::new());
                for &(name, field) in &fields {
                    let is_required = own["required"].as_array().is_some_and(|all| all.contains(&json!(name)));
                    if is_required || (depth < 4 && self.rng.usize(..=fields.len()) == 0) {
                        object.insert(name.clone(), self.value(name, field, depth + 1));
                    }
                }
                object.into()
            }
        }
    }

    fn mistake(&mut self, value: &Value) -> Value {
        match value {
            Value::Bool(flag) => json!(!flag),
            Value::Number(number) => json!(self.pick(&[0, -1, 70000, number.as_i64().unwrap() + 1])),
            Value::String(text) => {
                let [underscore, space, long] = ["_x", " ", &"x".repeat(64)].map(|end| format!("{text}{end}"));
                let shorter = text.chars().skip(1).collect();
                self.pick(&[String::new(), text.to_uppercase(), shorter, underscore, space, long]).into()
            }
            Value::Array(items) if self.rng.bool() => items.iter().chain(items.first()).cloned().collect(),
            Value::Array(_) => json!([]),
            _ => json!({}),
        }
    }

    /// The changed object, and the pointer to the change.
    pub(super) fn change(&mut self, object: &Value) -> (Value, String) {
        let is_own = |schema: &&Value| {
            let kind = &schema["x-kubernetes-group-version-kind"][0];
            kind["kind"] == object["kind"]
                && object["apiVersion"].as_str().unwrap().ends_with(kind["version"].as_str().unwrap())
        };
        let root = self.schemas.as_object().unwrap().values().find(is_own).unwrap();
        let (mut places, mut changed) = (Vec::new(), object.clone());
        self.places(object, (String::new(), String::new(), root), &mut places);
        // Every field that could be added is as likely as any other.
        let mut absent = Vec::new();
        for (pointer, _, schema) in &places {
            let Some(present) = object.pointer(pointer).unwrap().as_object() else { continue };
            let fields = self.fields(schema).into_iter().filter(|(name, _)| !present.contains_key(*name));
            absent.extend(fields.map(|field| (pointer, field)));
        }
        if !absent.is_empty() && (places.len() == 1 || self.rng.bool()) {
            let (pointer, (name, schema)) = self.pick(&absent);
            changed.pointer_mut(pointer).unwrap()[name] = self.value(name, schema, 0);
            return (changed, format!("{pointer}/{name}"));
        }
        let (pointer, name, schema) = self.pick(&places[..places.len() - 1]);
        let parent = changed.pointer_mut(pointer.rsplit_once('/').unwrap().0).unwrap();
        match (self.rng.u8(..4), parent.as_object_mut()) {
            (0, Some(parent)) => drop(parent.shift_remove(&name)),
            (1, _) if !schema.is_null() => *changed.pointer_mut(&pointer).unwrap() = self.value(&name, schema, 0),
            _ => *changed.pointer_mut(&pointer).unwrap() = self.mistake(object.pointer(&pointer).unwrap()),
        }
        (changed, pointer)
    }
}
