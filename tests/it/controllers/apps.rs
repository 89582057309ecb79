//! Flux reconciles what `gen app` writes.

use super::eventually;
use super::fleet::Fleet;
use crate::helm::write_chart;
use crate::http::{Answer, Server};

/// Serves the versions 1.0.0 and 1.1.0 of the chart `site`.
fn chart_repository(fleet: &Fleet) -> Server {
    for version in ["1.0.0", "1.1.0"] {
        write_chart(fleet, "../input/site", version);
        fleet.run("helm package ../input/site --destination ../charts").ok();
    }
    fleet.run("helm repo index ../charts").ok();
    let files = fleet.snapshot("../charts");
    Server::start(move |request| match files.get(request.path.trim_start_matches('/')) {
        Some(bytes) => Answer::new(200, bytes.clone()),
        None => Answer::new(404, ""),
    })
}

#[test]
#[ignore = "needs Flux's controllers"]
fn apps_are_added_promoted_and_removed() {
    let fleet = Fleet::over_https().running("age");
    let charts = chart_repository(&fleet);
    let get = |args: &str| fleet.run(&format!("kubectl get --namespace shop --ignore-not-found {args}")).ok();
    let image = || get("deployment web -o jsonpath={.spec.template.spec.containers[0].image}");
    let chart = || get("helmrelease site -o jsonpath={.status.history[0].chartVersion}");
    let run = |commands: &[&str]| {
        commands.iter().for_each(|command| drop(fleet.run(&format!("gen {command}")).ok()));
        fleet.push();
        eventually(|| {
            let outcomes = fleet.cluster.settle("");
            outcomes.values().all(|outcome| outcome.state == "Ready").then_some(()).ok_or(format!("{outcomes:#?}"))
        });
    };
    fleet.write("../values.yaml", "replicas: 3\n");
    let site = format!("--chart {} --version 1.0.0 --values ../values.yaml --depends-on web", charts.url);
    run(&[
        "bootstrap --cluster staging --sops-type pgp",
        "app add web --cluster staging --namespace shop --image nginx:1.28 --port 80",
        &format!("app add site --cluster staging --namespace shop {site}"),
        "app promote web --from staging --to prod",
        "app promote site --from staging --to prod",
    ]);
    assert_eq!([image(), chart()], ["nginx:1.28", "1.0.0"]);
    assert_eq!(get("service web -o jsonpath={.spec.ports[0].port}"), "80");
    assert_eq!(get("deployments -o jsonpath={.items[*].spec.replicas}"), "3 1");

    run(&["app set web --cluster staging --image nginx:1.30", "app set site --cluster staging --version 1.1.0"]);
    assert_eq!([image(), chart()], ["nginx:1.28", "1.0.0"]);
    run(&["app promote web --from staging --to prod", "app promote site --from staging --to prod"]);
    assert_eq!([image(), chart()], ["nginx:1.30", "1.1.0"]);
    fleet.assert_reconciles();
    fleet.run("gen drift --cluster prod").ok();

    fleet.run("gen app remove site --cluster prod").ok();
    fleet.run("gen app remove web --cluster prod --push").ok();
    eventually(|| {
        fleet.run("kubectl annotate --overwrite -n flux-system gitrepository flux-system reconcile.fluxcd.io/requestedAt=gone").ok();
        let left = get("deployments,services,helmreleases,helmrepositories -o name");
        if left.is_empty() { Ok(()) } else { Err(left) }
    });
    assert_eq!(get("namespace shop -o jsonpath={.status.phase}"), "Active");
}
