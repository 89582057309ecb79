//! The objects of a chart, which the real helm installs.

use super::*;
use crate::helm::{LOCAL, release, write_chart};

#[test]
#[ignore = "needs the peers"]
fn a_charts_objects_are_compared_and_what_the_account_may_not_read_is_a_gap() {
    let live = installed();
    write_chart(&live, "charts/web", "1.0.0");
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: made}\ndata: {password: {{ randAlpha 9 | b64enc }}}";
    live.write("charts/web/templates/secret.yaml", secret);
    live.write(APP, release("web", &format!("{LOCAL}\ndriftDetection: {{ignore: [{{paths: [/spec/replicas]}}]}}")));
    live.run(&format!("gen ci init github --drift {}", crate::ci::FROM_GIT)).ok();
    live.reconcile();
    assert_eq!(drift(&live, "", 1).0, ["missing web-settings", "missing web", "missing made"]);
    drift(&live, "--no-helm", 0);

    live.run("helm install web charts/web").ok();
    let labels = "helm.toolkit.fluxcd.io/name=web helm.toolkit.fluxcd.io/namespace=default";
    live.kubectl(&format!("label deployment/web configmap/web-settings secret/made {labels}"));
    live.kubectl("scale deployment/web --replicas 5");
    drift(&live, "", 0);
    live.kubectl("set image deployment/web web=web:2");
    assert_eq!(drift(&live, "", 1).0, ["changed web"]);
    live.kubectl("set image deployment/web web=web:one");

    live.kubectl("apply -f .github/gen-drift-role.yaml");
    let token = live.kubectl("create token gen-drift --namespace gen-drift");
    live.write("../ci", live.server.kubeconfig(live.server.port, token.trim()));
    assert!(
        drift(&live, "--kubeconfig ../ci --no-decrypt", 0).1["notCompared"].to_string().contains("Secret default/made")
    );
}
