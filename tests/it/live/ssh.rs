//! `--ssh`, on a real sshd. The node's `k0s` is a script around the real kubectl.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::Child;

use super::{CANARY, KUBECONFIG, Live};
use crate::support::*;

struct Sshd(Child);

impl Drop for Sshd {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Starts sshd in a namespace where its only user, `node`, has the sandbox's folder `../node` for a home.
fn start(sandbox: &Sandbox, port: u16) -> Sshd {
    let node = sandbox.path("../node").canonicalize().unwrap().display().to_string();
    for key in ["host", "user"] {
        sandbox.run(&format!("ssh-keygen -q -t ed25519 -N '' -f ../node/{key}")).ok();
    }
    sandbox.write("../node/passwd", format!("node:x:1000:1000::{node}:/bin/sh\n"));
    let config = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {node}/host\nAuthorizedKeysFile {node}/user.pub\nPidFile none\nStrictModes no\n\
         AllowTcpForwarding no\nPerSourcePenalties no\nSetEnv PATH={node}/bin\n"
    );
    sandbox.write("../node/config", config);
    let sshd = peers().join("sshd").display().to_string();
    let inner = format!(
        "mount --bind {node}/passwd /etc/passwd && exec unshare --map-user=1000 --map-group=1000 {sshd} -D -E {node}/log -f {node}/config"
    );
    let mut sshd = Sshd(sandbox.command(&format!("unshare --map-root-user --mount sh -c '{inner}'")).spawn().unwrap());
    while std::net::TcpStream::connect(("127.0.0.1", port)).is_err() {
        if sshd.0.try_wait().unwrap().is_some() {
            panic!("{:?}", BufReader::new(sshd.0.stderr.take().unwrap()).lines().collect::<Vec<_>>());
        }
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    sshd
}

#[test]
#[ignore = "needs the peers"]
fn secrets_reach_the_node_on_stdin_only_and_any_failure_fails() {
    let mut live = Live::new(Sandbox::bootstrapped());
    live.feed("gen secret set kube-system/hcloud token --bootstrap", CANARY).ok();
    live.write("../node/.kube/config", live.read(KUBECONFIG));
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let _sshd = start(&live, port);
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
    live.write("../node/known", format!("[127.0.0.1]:{port} {}", live.read("../node/host.pub")));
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
