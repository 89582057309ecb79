//! What a chart's templates get beside their values: `.Capabilities` and `.Files`.

use std::rc::Rc;

use base64::prelude::{BASE64_STANDARD, Engine};
use bstr::ByteSlice;
use globset::GlobBuilder;

use super::package::Package;
use crate::base::version;
use crate::engine::template::{self, Call, GoType, List, Map, Object, Outcome, Text, Value};
use crate::k8s::apis::{Apis, Behaviour, Flux};
use crate::k8s::schema::KUBERNETES_MINOR;

/// What a render depends on of the cluster.
pub(crate) struct Cluster<'a> {
    /// Such as `1.34`, if it is known.
    pub(super) kubernetes: Option<&'a str>,
    pub(super) flux: &'a Flux,
    /// As `GROUP/VERSION` and `GROUP/VERSION/KIND`, sorted.
    apis: Vec<Text>,
}

impl<'a> Cluster<'a> {
    pub(crate) fn new(kubernetes: Option<&'a str>, flux: &'a Flux, apis: &Apis<'_>) -> Self {
        let both = apis.served().flat_map(|gvk| [format!("{}/{}", gvk.api_version(), gvk.kind), gvk.api_version()]);
        let mut apis: Vec<Text> = both.map(Text::from).collect();
        apis.sort();
        apis.dedup();
        Self { kubernetes, flux, apis }
    }

    pub(crate) fn serves(&self, api: &Text) -> bool {
        self.apis.binary_search(api).is_ok()
    }

    /// Differs for two clusters that could render a chart differently.
    pub(crate) fn describe(&self) -> String {
        let behaviours = [
            Behaviour::StrictChartSchemas,
            Behaviour::Helm4,
            Behaviour::NullDefaultsDropped,
            Behaviour::HooksPostRendered,
        ];
        format!("{} {:?} {:?}", self.version(), behaviours.map(|behaviour| self.flux.has(behaviour)), self.apis)
    }

    pub(super) fn version(&self) -> semver::Version {
        self.kubernetes.and_then(version::parse).unwrap_or(semver::Version::new(1, KUBERNETES_MINOR.into(), 0))
    }

    pub(super) fn values_type(&self) -> &'static GoType {
        if self.flux.has(Behaviour::Helm4) { &VALUES } else { &HELM_3_VALUES }
    }

    pub(super) fn capabilities(&self) -> Value {
        let own = self.version();
        let (full, helm) = (format!("v{own}"), if self.flux.has(Behaviour::Helm4) { "v4.2.0" } else { "v3.19.0" });
        let kubernetes = vec![
            ("Version", full.as_str().into()),
            ("Major", own.major.to_string().into()),
            ("Minor", own.minor.to_string().into()),
        ];
        let build = ["GitCommit", "GitTreeState", "GoVersion", "KubeClientVersion"].map(|field| (field, "".into()));
        let apis = List::new(&API_VERSIONS, self.apis.iter().cloned().map(Value::Text).collect());
        let fields = vec![
            ("KubeVersion", Struct::value("common.KubeVersion", kubernetes, full)),
            ("APIVersions", Value::List(apis)),
            (
                "HelmVersion",
                Struct::value(
                    "version.BuildInfo",
                    [&[("Version", helm.into())], &build[..]].concat(),
                    format!("{{{helm}    }}"),
                ),
            ),
        ];
        Struct::value("*common.Capabilities", fields, "{...}".to_owned())
    }
}

/// One whose fields never change.
struct Struct {
    name: &'static str,
    fields: Vec<(&'static str, Value)>,
    text: String,
}

impl Struct {
    fn value(name: &'static str, fields: Vec<(&'static str, Value)>, text: String) -> Value {
        Value::Object(Rc::new(Self { name, fields, text }))
    }
}

impl Object for Struct {
    fn type_name(&self) -> &'static str {
        self.name
    }

    fn member(&self, name: &str, _: &mut Call<'_>) -> Option<Outcome<Value>> {
        let name = if matches!(name, "GitVersion" | "String") && self.name.ends_with("KubeVersion") {
            "Version"
        } else {
            name
        };
        self.fields.iter().find(|(own, _)| *own == name).map(|(_, value)| Ok(value.clone()))
    }

    fn text(&self) -> String {
        self.text.clone()
    }

    fn data(&self) -> Value {
        Value::map(self.fields.iter().cloned())
    }
}

static API_VERSIONS: GoType = GoType { name: "common.VersionSet", methods: &[("Has", has_api)] };
static VALUES: GoType = GoType { name: "common.Values", methods: &[("AsMap", as_map), ("YAML", as_yaml)] };
static HELM_3_VALUES: GoType = GoType { name: "chartutil.Values", ..VALUES };
static FILES: GoType = GoType {
    name: "engine.files",
    methods: &[
        ("Get", |files, call| Ok(file(files, call)?.into())),
        ("GetBytes", |files, call| file(files, call).map(Value::Bytes)),
        ("Lines", lines),
        ("Glob", glob),
        ("AsConfig", |files, call| by_base_name(files, call, Clone::clone)),
        ("AsSecrets", |files, call| by_base_name(files, call, |bytes| BASE64_STANDARD.encode(&**bytes).into())),
    ],
};

fn has_api(apis: &Value, call: &mut Call<'_>) -> Outcome<Value> {
    let (Value::List(apis), wanted) = (apis, call.text(0)?) else { return Ok(false.into()) };
    let is_served = apis.binary_search_by_key(&Some(wanted), Value::as_text).is_ok();
    if !is_served {
        call.record_miss(wanted);
    }
    Ok(is_served.into())
}

fn as_map(values: &Value, _: &mut Call<'_>) -> Outcome<Value> {
    Ok(values.as_map().map_or(Value::Nil, |map| Value::Map(map.as_type(&template::types::MAP))))
}

fn as_yaml(values: &Value, call: &mut Call<'_>) -> Outcome<Value> {
    call.weigh(values)?;
    Ok((template::to_yaml(values)? + "\n").into())
}

pub(super) fn files(package: &Package) -> Value {
    Value::Map(Map::new(&FILES, package.files.iter().map(|(name, bytes)| (name.clone(), Value::Bytes(bytes.clone())))))
}

fn entries(files: &Value) -> Vec<(Text, Text)> {
    let with_bytes = |(name, value)| if let Value::Bytes(bytes) = value { Some((name, bytes)) } else { None };
    files.as_map().map(Map::snapshot).unwrap_or_default().into_iter().filter_map(with_bytes).collect()
}

fn file(files: &Value, call: &mut Call<'_>) -> Outcome<Text> {
    let name = call.text(0)?;
    Ok(if let Some(Value::Bytes(bytes)) = files.as_map().and_then(|files| files.get(&**name)) {
        bytes
    } else {
        Text::default()
    })
}

fn lines(files: &Value, call: &mut Call<'_>) -> Outcome<Value> {
    let text = file(files, call)?;
    call.spend(text.len() + 64 * text.find_iter("\n").count())?;
    Ok(Value::strings(text.strip_suffix(b"\n").unwrap_or(&text).split_str("\n").filter(|_| !text.is_empty())))
}

/// A pattern that is none matches every file.
fn glob(files: &Value, call: &mut Call<'_>) -> Outcome<Value> {
    let (pattern, all) = (call.text(0)?.to_str(), entries(files));
    call.spend(20_000 + 200 * pattern.len() + 64 * all.len())?;
    // Here `**` crosses folders wherever it stands, and `a/**/b` takes in `a/b`.
    let pattern = pattern.replace("/**/", "/\0/").replace("**", "{*,*/**/*}").replace('\0', "**");
    let glob = GlobBuilder::new(&pattern).literal_separator(true).backslash_escape(true).empty_alternates(true).build();
    let matcher = glob.ok().map(|glob| glob.compile_matcher());
    let found =
        all.into_iter().filter(|(name, _)| matcher.as_ref().is_none_or(|matcher| matcher.is_match(&*name.to_str())));
    Ok(Value::Map(Map::new(&FILES, found.map(|(name, bytes)| (name, Value::Bytes(bytes))))))
}

fn by_base_name(files: &Value, call: &mut Call<'_>, content: fn(&Text) -> Text) -> Outcome<Value> {
    call.weigh(files)?;
    let entry = |(name, bytes): (Text, Text)| {
        (Text::from(name.rsplit_str("/").next().unwrap_or(&name)), content(&bytes).into())
    };
    Ok(template::to_yaml(&Value::map(entries(files).into_iter().map(entry)))?.into())
}
