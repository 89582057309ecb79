//! What gen renders, held against the real flux, kustomize and ssh-keygen.

use serde_json::Value;

use crate::support::*;

fn without_descriptions(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|key, value| key != "description" || !value.is_string());
            fields.values_mut().for_each(without_descriptions);
        }
        Value::Array(items) => items.iter_mut().for_each(without_descriptions),
        _ => {}
    }
}

#[test]
#[ignore = "needs the peers"]
fn the_components_equal_flux_install_for_the_default_and_for_each_option() {
    let all = "source-watcher,kustomize-controller,image-automation-controller,source-controller,image-reflector-controller,helm-controller,notification-controller";
    let options = [
        ("interval: 90s".to_owned(), String::new()),
        (
            "components: [source-controller, kustomize-controller]".to_owned(),
            "--components source-controller,kustomize-controller".to_owned(),
        ),
        (
            format!("components: [{all}], clusterDomain: corp.example"),
            format!("--components {all} --cluster-domain corp.example"),
        ),
    ];
    let simple = [
        ("namespace: gitops", "--namespace gitops"),
        ("registry: 'mirror.example.com:5000/flux'", "--registry mirror.example.com:5000/flux"),
        ("imagePullSecret: pull", "--image-pull-secret pull"),
        ("networkPolicy: false", "--network-policy=false"),
        ("watchAllNamespaces: false", "--watch-all-namespaces=false"),
        ("tolerationKeys: [example.com/a, 'yes']", "--toleration-keys example.com/a,yes"),
        ("logLevel: debug", "--log-level debug"),
    ];
    let sandbox = Sandbox::bootstrapped();
    let config = sandbox.read("gen.yaml");
    for (setting, flags) in
        options.into_iter().chain(simple.map(|(setting, flags)| (setting.to_owned(), flags.to_owned())))
    {
        sandbox.write("gen.yaml", config.replace("flux:\n      version: v2.8.8", &format!("flux: {{{setting}}}")));
        sandbox.run("gen render").ok();
        let ours = documents(&sandbox.read("clusters/prod/flux-system/gotk-components.yaml"));
        let mut theirs = documents(&sandbox.run(&format!("flux install --export {flags}")).ok());
        theirs.iter_mut().for_each(without_descriptions);
        assert_eq!(ours.len(), theirs.len(), "{setting}");
        ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs, "{setting}"));
    }
}

#[test]
#[ignore = "needs the peers"]
fn kustomize_builds_every_bundle_as_gen_does_and_flux_builds_the_cluster() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.feed("gen bootstrap --token-stdin", "token").ok();
    sandbox.run("gen bootstrap --cluster yes --sops-type age --node-keys 0123/no=0").ok();
    let files = sandbox.snapshot("");
    let bundles: Vec<&str> = files.keys().filter_map(|path| path.strip_suffix("/kustomization.yaml")).collect();
    assert_eq!(bundles.len(), 8);
    for dir in bundles {
        assert_eq!(sandbox.run(&format!("kustomize build {dir}")).ok(), sandbox.run(&format!("gen build {dir}")).ok());
    }
    sandbox.write("../root.yaml", documents(&sandbox.read(SYNC))[1].to_string());
    let flags = "--dry-run --recursive --local-sources GitRepository/flux-system/flux-system=.";
    let built = sandbox
        .run(&format!(
            "flux build kustomization flux-system --path clusters/prod --kustomization-file ../root.yaml {flags}"
        ))
        .ok();
    let names: Vec<Value> = documents(&built).iter().map(|object| object["metadata"]["name"].clone()).collect();
    for name in ["cosmos", "kustomize-controller", "gen-secrets", "gen-node-keys", "hub-2", "hub-peers"] {
        assert!(names.contains(&name.into()), "{name}");
    }
}

#[test]
#[ignore = "needs the peers"]
fn openssh_reads_the_deploy_key_and_gen_reads_its_hashed_known_hosts() {
    let sandbox = Sandbox::new();
    sandbox.run("ssh-keygen -q -t ecdsa -N '' -C '' -f ../host").ok();
    let line = format!("[example.com]:2222 {}\n", sandbox.read("../host.pub").trim());
    sandbox.write("../hosts", &line);
    sandbox.run("ssh-keygen -H -f ../hosts").ok();
    sandbox.run("gen bootstrap --repo . --url ssh://git@example.com:2222/a.git --known-hosts ../hosts").ok();
    let secret = &sandbox.decrypted("bootstrap/default/git-auth.sops.yaml")["stringData"];
    assert_eq!(secret["known_hosts"], line);
    sandbox.write("../identity", secret["identity"].as_str().unwrap());
    sandbox.run("chmod 600 ../identity").ok();
    assert_eq!(secret["identity.pub"], sandbox.run("ssh-keygen -y -f ../identity").ok());
}
