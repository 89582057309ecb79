//! The drift of `bootstrap/`.

use super::{drift, installed};
use crate::live::CANARY;

#[test]
#[ignore = "needs the peers"]
fn bootstrap_is_compared_by_its_values_with_a_key_and_by_its_names_without() {
    let live = installed();
    live.reconcile();
    live.feed("gen secret set cloud/hcloud token --bootstrap", CANARY).ok();
    assert_eq!(drift(&live, "--no-decrypt", 1).0, ["missing hcloud"]);
    live.run("gen apply --keys-only").ok();
    // `gen apply` leaves these, and Flux never sees them.
    live.kubectl("label secret hcloud --namespace cloud by=hand");
    live.kubectl("label secret sops-gpg --namespace flux-system by=hand");
    assert!(drift(&live, "", 0).1["notCompared"].as_array().unwrap().is_empty());

    live.feed("gen secret set cloud/hcloud token --bootstrap", &format!("{CANARY}-2")).ok();
    assert_eq!(drift(&live, "", 1).0, ["changed hcloud"]);
    assert!(drift(&live, "--no-decrypt", 0).1["notCompared"].to_string().contains("Secret cloud/hcloud"));
    live.feed("gen secret set cloud/hcloud network --bootstrap", CANARY).ok();
    live.kubectl(&format!(
        r#"patch secret sops-gpg --namespace flux-system --patch '{{"stringData": {{"other": "{CANARY}"}}}}'"#
    ));
    let report = drift(&live, "--no-decrypt", 1).1;
    assert_eq!([0, 1].map(|object| &report["objects"][object]["fields"][0]["path"]), ["data.network", "data.other"]);
    live.kubectl("delete secret sops-gpg --namespace flux-system");
    for flags in ["", "--no-decrypt"] {
        assert_eq!(drift(&live, flags, 1).0, ["changed hcloud", "missing sops-gpg"]);
    }
    live.write("bootstrap/prod/secrets/cloud/hcloud.sops.yaml", "a: [\n");
    assert!(drift(&live, "", 2).1["notCompared"].to_string().contains("hcloud.sops.yaml"));
}

#[test]
#[ignore = "needs the peers"]
fn the_role_for_ci_reports_bootstrap_as_not_compared_and_passes() {
    let live = installed();
    live.run(&format!("gen ci init github --drift {}", crate::ci::FROM_GIT)).ok();
    assert!(!live.read(".github/gen-drift-role.yaml").contains("secrets"));
    live.reconcile();
    live.kubectl("apply -f .github/gen-drift-role.yaml");
    let token = live.kubectl("create token gen-drift --namespace gen-drift");
    live.write("../ci", live.server.kubeconfig(live.server.port, token.trim()));
    for flags in ["--kubeconfig ../ci", "--kubeconfig ../ci --no-decrypt"] {
        assert!(drift(&live, flags, 0).1["notCompared"].to_string().contains("Secret flux-system/sops-gpg"));
    }
    live.kubectl("label namespace cosmos by=hand");
    assert_eq!(drift(&live, "--kubeconfig ../ci", 1).0, ["changed cosmos"]);
}
