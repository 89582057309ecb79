//! Finds the server and the credentials as kubectl does. No message here quotes a kubeconfig, which holds secrets.

use std::path::PathBuf;

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use secrecy::ExposeSecret;

use super::Connection;
use crate::base::diag::{Error, Result, Span, shell_word};
use crate::base::process::Environment;
use crate::base::tree;
use crate::base::web::is_loopback;
use crate::format::yaml;

pub(super) async fn load(connection: &Connection, env: &Environment) -> Result<Config> {
    let files = if connection.given.is_some() { Vec::new() } else { files(connection, env) };
    if files.is_empty() && connection.given.is_none() {
        return Config::incluster().ok().filter(|_| connection.context.is_none()).ok_or_else(|| {
            Error::new("there is no kubeconfig")
                .hint("pass `--kubeconfig`, set KUBECONFIG, or put one in ~/.kube/config")
        });
    }
    let mut merged = match &connection.given {
        Some(text) => Kubeconfig::from_yaml(text.expose_secret()).map_err(|_| {
            Error::new("kind printed no kubeconfig").hint("see what `kind get kubeconfig --name NAME` prints")
        })?,
        None => Kubeconfig::default(),
    };
    for file in &files {
        merged = merged
            .merge(read(file)?)
            .map_err(|cause| unusable(&cause, connection).or_at(&Span::file(&file.to_string_lossy())))?;
    }
    let wanted = connection.context.as_ref().or(merged.current_context.as_ref());
    let Some(context) = merged.contexts.iter().find(|context| Some(&context.name) == wanted) else {
        let names: Vec<&str> = merged.contexts.iter().map(|context| context.name.as_str()).collect();
        let problem = wanted.map_or("no current context".to_owned(), |name| format!("no context `{name}`"));
        let hint = if names.is_empty() {
            "it has no contexts at all; name another file with `--kubeconfig`".to_owned()
        } else {
            format!("pass `--context` with one of: {}", names.join(", "))
        };
        return Err(Error::new(format!("the kubeconfig has {problem}")).hint(hint));
    };
    let cluster =
        merged.clusters.iter().find(|cluster| context.context.as_ref().is_some_and(|own| own.cluster == cluster.name));
    let own_proxy =
        cluster.and_then(|cluster| cluster.cluster.as_ref()?.proxy_url.clone()).filter(|url| !url.is_empty());
    let options = KubeConfigOptions { context: Some(context.name.clone()), ..KubeConfigOptions::default() };
    let mut config =
        Config::from_custom_kubeconfig(merged, &options).await.map_err(|cause| unusable(&cause, connection))?;
    // Unlike kube, kubectl lets no variable overrule the kubeconfig's proxy, and sends nothing for this machine to theirs.
    let from_variables = config.proxy_url.take().filter(|_| !is_loopback(config.cluster_url.host().unwrap_or("")));
    let proxy = own_proxy.or(from_variables.map(|url| url.to_string()));
    config.proxy_url =
        proxy.and_then(|url| if url.contains("://") { url } else { format!("http://{url}") }.parse().ok());
    Ok(config)
}

/// The files in the order of their precedence. Only one that a flag names must exist.
fn files(connection: &Connection, env: &Environment) -> Vec<PathBuf> {
    let listed =
        |list: &str| list.split(':').filter(|file| !file.is_empty()).map(|file| env.cwd().join(file)).collect();
    let standard = || Vec::from_iter(env.path("HOME").map(|home| home.join(".kube/config")));
    match &connection.kubeconfig {
        Some(file) => vec![env.cwd().join(file)],
        None => env.var("KUBECONFIG").map_or_else(standard, listed).into_iter().filter(|file| file.exists()).collect(),
    }
}

fn read(file: &PathBuf) -> Result<Kubeconfig> {
    let span = Span::file(&file.to_string_lossy());
    let mut config = Kubeconfig::read_from(file).map_err(|cause| match cause {
        KubeconfigError::ReadConfig(cause, _) => Error::io("read", file, &cause),
        // Our own parser names the line without showing it.
        _ => tree::read_text(file).and_then(|text| yaml::parse(&text, &span)).err().unwrap_or_else(|| {
            let file = shell_word(&file.to_string_lossy());
            Error::at(&span, "this is not a kubeconfig")
                .hint(format!("`kubectl config view --kubeconfig {file}` tells what is wrong with it"))
        }),
    })?;
    // kubectl writes an empty one, which must not hide that of a later file.
    config.current_context.take_if(|name| name.is_empty());
    Ok(config)
}

fn unusable(cause: &KubeconfigError, connection: &Connection) -> Error {
    Error::new(format!("the kubeconfig cannot be used: {cause}")).hint(connection.kubectl_hint())
}
