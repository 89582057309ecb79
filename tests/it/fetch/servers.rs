//! Redirects, token services and proxies: which server is asked, and which gets a credential.

use super::*;
use crate::http::Request;

fn authorization(request: &Request) -> &str {
    request.headers.get("authorization").map_or("", String::as_str)
}

#[test]
fn a_login_goes_to_the_registrys_token_service_and_the_token_to_the_registry_alone() {
    let mut sandbox = Sandbox::with_app("");
    sandbox.write("../artifact/a.yaml", config_map("pulled", "a: b"));
    sandbox.run("tar -czf ../layer.tgz -C ../artifact a.yaml").ok();
    let digest = format!("sha256:{}", &sandbox.run("sha256sum ../layer.tgz").ok()[..64]);
    let (layer, login) = (std::fs::read(sandbox.path("../layer.tgz")).unwrap(), BASE64_STANDARD.encode("me:canary"));

    let storage = Server::start(move |request| match authorization(request) {
        "" => Answer::new(200, layer.clone()),
        _ => Answer::new(400, ""),
    });
    let expected = format!("Basic {login}");
    let tokens = Server::start(move |request| {
        let asked = [authorization(request), &request.query["scope"], &request.query["service"]];
        match asked == [&expected, "repository:org/app:pull", "a, b"] {
            true => Answer::new(200, json!({"access_token": "issued"}).to_string()),
            false => Answer::new(401, ""),
        }
    });
    let (challenge, stored) = (format!("Bearer realm=\"{}/token\",service=\"a, b\"", tokens.url), storage.url.clone());
    let manifest = json!({"layers": [{"mediaType": "a", "digest": digest}]}).to_string();
    let registry = Server::start(move |request| match request.path.as_str() {
        _ if authorization(request) != "Bearer issued" => Answer::new(401, "").header("WWW-Authenticate", &challenge),
        "/v2/org/app/tags/list" => Answer::new(200, json!({"tags": ["1.0.0"]}).to_string()),
        path if path.starts_with("/v2/org/app/manifests/") => Answer::new(200, manifest.clone()),
        path if path == format!("/v2/org/app/blobs/{digest}") => Answer::new(307, "").header("Location", &stored),
        _ => Answer::new(404, ""),
    });
    // It would see the login in clear.
    let proxy = Server::start(|_| Answer::new(400, ""));
    sandbox.set_var("HTTP_PROXY", &proxy.url);

    let host = registry.url.trim_start_matches("http://");
    let child = kustomization("child", "", "")
        .replace("kind: GitRepository, name: flux-system", "kind: OCIRepository, name: there, namespace: default");
    let build = |wanted: Value| {
        let artifact = source("OCIRepository", json!({"url": format!("oci://{host}/org/app"), "ref": wanted}));
        sandbox.write(SOURCE, format!("{artifact}---\n{child}"));
        sandbox.run("gen build --cluster prod --fetch")
    };
    assert!(build(json!({"semver": "1.x"})).stderr.contains("docker login"));
    sandbox.write("../home/.docker/config.json", json!({"auths": {host: {"auth": login}}}).to_string());
    assert!(build(json!({"semver": "1.x"})).ok().contains("name: pulled"));
    let other = json!({"digest": format!("sha256:{}", "0".repeat(64))});
    assert!(build(other).stderr.contains("does not match its digest"));
}

#[test]
fn a_git_repository_that_has_moved_is_followed_but_not_for_ever() {
    let sandbox = Sandbox::with_app("");
    sandbox.write("../moved/kustomization.yaml", "configMapGenerator: [{name: moved}]\n");
    for args in ["init", "add --all", "commit --message test", "clone --bare . ../served/org/new.git"] {
        sandbox.git(&format!("-C ../moved {args}"));
    }
    sandbox.git("-C ../served/org/new.git update-server-info");
    let (server, _) = serve(&sandbox);
    let new = format!("{}/org/new.git/info/refs?service=git-upload-pack", server.url);
    let old = Server::start(move |request| {
        let location = match request.path.as_str() {
            "/org/old/info/refs" => "/org/old.git/info/refs?service=git-upload-pack",
            "/org/old.git/info/refs" => &new,
            same => same,
        };
        Answer::new(301, "").header("Location", location)
    });
    let build = |name: &str| {
        sandbox.write("app/kustomization.yaml", format!("resources: ['{}/org/{name}']", old.url));
        sandbox.run("gen build app --fetch")
    };
    assert!(build("old").ok().contains("name: moved"));
    build("loop").refused(&["redirects more than"]);
}
