//! `--ssh`, on a real sshd. The node's `k0s` is a script around the real kubectl.

use super::{CANARY, KUBECONFIG, Live};
use crate::sshd::Sshd;
use crate::support::*;

#[test]
#[ignore = "needs the peers"]
fn secrets_reach_the_node_on_stdin_only_and_any_failure_fails() {
    let mut live = Live::new(Sandbox::bootstrapped());
    live.feed("gen secret set kube-system/hcloud token --bootstrap", CANARY).ok();
    live.write("../node/.kube/config", live.read(KUBECONFIG));
    let sshd = Sshd::start(&live);
    let port = sshd.port;
    // ssh finds its user's settings by the password file, and not by HOME.
    let (ssh, node) = (peers().join("ssh").display().to_string(), live.path("../node").display().to_string());
    live.write(
        "../ssh_config",
        format!("IdentityFile {node}/user\nUserKnownHostsFile {node}/known\nStrictHostKeyChecking no\nBatchMode yes\n"),
    );
    live.script("../bin/ssh", &format!("echo \"$@\" >>{node}/commands\nexec {ssh} -F {node}/../ssh_config \"$@\""));
    let path = format!("{}:{}:{}", live.path("../bin").display(), peers().display(), std::env::var("PATH").unwrap());
    live.sandbox.set_var("PATH", path);
    let apply = format!("gen apply --no-wait --ssh node@127.0.0.1:{port}");

    live.run(&apply).refused(&["Host key verification failed"]);
    live.write("../node/known", sshd.known_host(&live));
    live.run(&apply).refused(&["neither k0s, k3s nor kubectl"]);
    let kubectl = peers().join("kubectl").display().to_string();
    live.script(
        "../node/bin/k0s",
        &format!("shift\ncase \"$*\" in *dry-run=none*) exit 3;; esac\nexec {kubectl} \"$@\""),
    );
    live.run(&apply).refused(&["refuses to apply"]);
    live.script("../node/bin/k0s", &format!("shift\nexec {kubectl} \"$@\""));
    let output = live.run(&apply);
    assert!(output.stderr.contains("k0s kubectl") && output.ok().contains("create  Secret kube-system/hcloud"));
    // What went through ssh is just what would have been sent directly.
    assert!(live.run("gen apply --no-wait").ok().starts_with("Nothing to change"));

    live.kubectl("label deployment helm-controller --namespace flux-system by=hand");
    live.kubectl("label clusterrole flux-view-flux-system by=hand");
    let (before, drift) = (live.versions(), live.run(&format!("gen drift --ssh node@127.0.0.1:{port}")));
    assert_eq!(drift.stdout.matches("- metadata.labels.by").count(), 2, "{}{}", drift.stdout, drift.stderr);
    assert_eq!(live.versions(), before);

    live.remove("../node/bin/k0s");
    live.script("../node/bin/kubectl", &format!("exec {kubectl} \"$@\""));
    live.kubectl("patch secret sops-gpg --namespace flux-system --patch '{\"stringData\": {\"sops.asc\": \"x\"}}'");
    live.run(&format!("{apply} --keys-only")).refused(&["never held"]);
    let commands = live.read("../node/commands");
    assert!(
        [CANARY, "Y2FuYXJ5", "PRIVATE"].iter().all(|secret| !commands.contains(secret))
            && commands.contains("--filename=-")
    );
    assert!(live.snapshot("../tmp").is_empty());
    live.run("gen apply --ssh=-oProxyCommand=x").refused(&["names no host"]);
}
