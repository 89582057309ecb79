//! Runs the user's `helm template`, once for each set of inputs.

use std::fs;

use tempfile::TempDir;

use crate::base::diag::{Error, Result};
use crate::base::digest::sha256;
use crate::base::memo::Memo;
use crate::base::process::{self, Environment};
use crate::engine::helm::{self, Call, Printed, Renderer};
use crate::fetch::source::Cache;

pub(crate) struct HelmProgram {
    env: Environment,
    cache: Cache,
    /// Tells this helm from another without running it. `None` if there is none.
    identity: Option<String>,
    /// Copies of charts by their digest.
    folders: Memo<TempDir>,
    printed: Memo<Printed>,
}

impl HelmProgram {
    pub(crate) fn new(env: &Environment) -> Result<Self> {
        let file = env.find_program("helm").and_then(|file| file.metadata().ok());
        // A fresh install of one release has a new date, and must still find the cache.
        let identity = file.map(|file| match file.len() {
            size @ 1_000_000.. => size.to_string(),
            size => format!("{size} {:?}", file.modified().ok()),
        });
        Ok(Self {
            env: env.clone(),
            cache: Cache::find(env)?,
            identity,
            folders: Memo::default(),
            printed: Memo::default(),
        })
    }

    pub(super) fn require(&self) -> Result<&str> {
        self.identity.as_deref().ok_or_else(|| process::missing("helm").note("`--helm` renders charts with it"))
    }

    fn run(&self, call: &Call<'_>, values: &str) -> Result<Printed> {
        let folder = self.folders.get(&call.chart.digest, || {
            let dir = tempfile::tempdir().map_err(|cause| Error::io("make", "a temporary folder", &cause))?;
            // The folder is new, so it holds no link.
            for (name, bytes) in &call.chart.files.entries {
                let file = dir.path().join("chart").join(name);
                let written = fs::create_dir_all(file.parent().unwrap_or(&file)).and_then(|()| fs::write(&file, bytes));
                written.map_err(|cause| Error::io("write", &file, &cause))?;
            }
            Ok(dir)
        })?;
        // A run is so short that collecting garbage is a good part of it.
        let helm = self.env.command("helm").without(&["HELM_DEBUG"]).env("GOGC", "off").env("GOMEMLIMIT", "512MiB");
        let output = helm
            .args(["template", "--values=-"])
            .args(call.args)
            .args([folder.path().join("chart")])
            .run(values.as_bytes())?;
        let is_cause =
            |line: &&str| !line.trim().is_empty() && !line.starts_with("WARNING") && !line.starts_with("Use --debug");
        Ok(match output.success {
            true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            false => {
                let lines: Vec<&str> = output.stderr.lines().filter(is_cause).take(30).collect();
                Err(lines
                    .join("\n")
                    .trim_start_matches("Error: ")
                    .replace(&format!("{}/", folder.path().display()), ""))
            }
        })
    }
}

impl Renderer for HelmProgram {
    fn template(&self, call: &Call<'_>) -> Result<Printed> {
        let values = helm::values_text(call.values);
        let request = sha256(
            serde_json::json!(["render", self.require()?, call.chart.digest, call.args, values, call.round])
                .to_string(),
        );
        let printed = self.printed.get(&request, || {
            if let Some(text) = self.cache.recall(&request).and_then(|(bytes, _)| String::from_utf8(bytes).ok()) {
                return Ok(Ok(text));
            }
            let printed = self.run(call, &values)?;
            if let Some(text) = printed.as_ref().ok().filter(|_| !call.is_secret) {
                // A cache that cannot be written only makes the next run slower.
                let _ = self.cache.keep(&request, text.as_bytes(), "");
            }
            Ok(printed)
        })?;
        Ok((*printed).clone())
    }
}
