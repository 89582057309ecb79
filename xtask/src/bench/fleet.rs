//! Writes a Flux monorepo for the benchmarks: a base for each app, and an overlay of it for each cluster.
//!
//! An app has six objects, and every fifth has two more. `apps/all` is one overlay over every base.

use std::fs;
use std::path::Path;

use anyhow::Result;
use serde_json::{Value as Json, json};

const TEAMS: usize = 5;

fn save(path: &Path, documents: &[Json]) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    let texts: Vec<String> = documents.iter().map(serde_yaml::to_string).collect::<Result<_, _>>()?;
    Ok(fs::write(path, texts.join("---\n"))?)
}

fn object(api_version: &str, kind: &str, name: &str, spec: Json) -> Json {
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    if !spec.is_null() {
        object["spec"] = spec;
    }
    object
}

fn kustomization(dir: &Path, mut fields: Json) -> Result<()> {
    let version = if fields["kind"] == "Component" { "v1alpha1" } else { "v1beta1" };
    fields["apiVersion"] = json!(format!("kustomize.config.k8s.io/{version}"));
    save(&dir.join("kustomization.yaml"), &[fields])
}

fn for_every_deployment(spec: Json) -> Result<Json> {
    Ok(
        json!({"target": {"kind": "Deployment"}, "patch": serde_yaml::to_string(&object("apps/v1", "Deployment", "any", spec))?}),
    )
}

fn app_name(app: usize) -> String {
    format!("svc-{app:04}")
}

pub(super) fn write(root: &Path, clusters: usize, apps: usize) -> Result<()> {
    let security = json!({"securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}});
    let patch = for_every_deployment(json!({"template": {"spec": security}}))?;
    kustomization(&root.join("components/restricted"), json!({"kind": "Component", "patches": [patch]}))?;
    let bases: Vec<String> = (0..apps).map(|app| format!("../{}/base", app_name(app))).collect();
    let labels = json!([{"pairs": {"example.org/view": "all"}, "includeTemplates": true}]);
    let patch = for_every_deployment(json!({"minReadySeconds": 5}))?;
    kustomization(
        &root.join("apps/all"),
        json!({"resources": bases, "namespace": "all", "labels": labels, "patches": [patch]}),
    )?;
    (0..apps).try_for_each(|app| base(&root.join("apps").join(app_name(app)).join("base"), app))?;
    (0..clusters).try_for_each(|number| cluster(root, &format!("site-{number:03}"), apps))
}

fn base(dir: &Path, app: usize) -> Result<()> {
    let name = &app_name(app);
    let labels = json!({"app.kubernetes.io/name": name});
    let container = json!({
        "name": "main", "image": format!("images.example.org/{name}:0.1.0"),
        "ports": [{"name": "web", "containerPort": 3000}], "envFrom": [{"configMapRef": {"name": name}}],
        "livenessProbe": {"httpGet": {"path": "/live", "port": "web"}}, "resources": {"requests": {"cpu": "50m", "memory": "96Mi"}},
    });
    let template =
        json!({"metadata": {"labels": labels}, "spec": {"serviceAccountName": name, "containers": [container]}});
    let route =
        json!({"path": "/", "pathType": "Prefix", "backend": {"service": {"name": name, "port": {"name": "web"}}}});
    let ingress = json!({"ingressClassName": "public", "rules": [{"host": format!("{name}.example.org"), "http": {"paths": [route]}}]});
    let scaling = json!({
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}, "minReplicas": 2, "maxReplicas": 6,
        "metrics": [{"type": "Resource", "resource": {"name": "memory", "target": {"type": "Utilization", "averageUtilization": 70}}}],
    });
    let mut files = vec![
        ("account.yaml", vec![object("v1", "ServiceAccount", name, Json::Null)]),
        (
            "workload.yaml",
            vec![object(
                "apps/v1",
                "Deployment",
                name,
                json!({"selector": {"matchLabels": labels}, "template": template}),
            )],
        ),
        (
            "service.yaml",
            vec![object(
                "v1",
                "Service",
                name,
                json!({"selector": labels, "ports": [{"name": "web", "port": 80, "targetPort": "web"}]}),
            )],
        ),
        ("route.yaml", vec![object("networking.k8s.io/v1", "Ingress", name, ingress)]),
        ("scaling.yaml", vec![object("autoscaling/v2", "HorizontalPodAutoscaler", name, scaling)]),
    ];
    if app.is_multiple_of(5) {
        let chart = json!({"spec": {"chart": "queue", "version": "3.x", "sourceRef": {"kind": "HelmRepository", "name": name}}});
        let source = object(
            "source.toolkit.fluxcd.io/v1",
            "HelmRepository",
            name,
            json!({"interval": "2h", "url": "https://charts.example.org"}),
        );
        let release = json!({"interval": "15m", "chart": chart, "values": {"shards": 2}});
        files.push((
            "queue.yaml",
            vec![source, object("helm.toolkit.fluxcd.io/v2", "HelmRelease", &format!("{name}-queue"), release)],
        ));
    }
    files.iter().try_for_each(|(file, documents)| save(&dir.join(file), documents))?;
    let settings = ["VERBOSE=no", "LISTEN=:3000", "ZONE=${ZONE}", "PLAN=${PLAN:=basic}"];
    let generator = json!([{"name": name, "literals": settings[..if app.is_multiple_of(3) { 4 } else { 2 }]}]);
    kustomization(
        dir,
        json!({"resources": files.iter().map(|(file, _)| file).collect::<Vec<_>>(), "configMapGenerator": generator}),
    )
}

fn overlay(dir: &Path, name: &str, site: &str, namespace: &str) -> Result<()> {
    let container =
        json!({"name": "main", "env": [{"name": "SITE", "value": site}], "resources": {"limits": {"memory": "256Mi"}}});
    save(
        &dir.join("site.yaml"),
        &[object("apps/v1", "Deployment", name, json!({"template": {"spec": {"containers": [container]}}}))],
    )?;
    let host = serde_yaml::to_string(
        &json!([{"op": "replace", "path": "/spec/rules/0/host", "value": format!("{name}.{site}.example.org")}]),
    )?;
    kustomization(
        dir,
        json!({
            "resources": ["../../base"], "namespace": namespace, "components": ["../../../../components/restricted"],
            "labels": [{"pairs": {"example.org/site": site}, "includeTemplates": true}],
            "images": [{"name": format!("images.example.org/{name}"), "newTag": format!("0.2.0-{site}")}],
            "patches": [{"path": "site.yaml"}, {"target": {"kind": "Ingress", "name": name}, "patch": host}],
        }),
    )
}

fn in_flux_system(api_version: &str, kind: &str, name: &str, spec: Json) -> Json {
    let mut object = object(api_version, kind, name, spec);
    object["metadata"]["namespace"] = json!("flux-system");
    object
}

fn sync(name: &str, path: &str) -> Json {
    let spec = json!({"interval": "5m", "path": format!("./{path}"), "prune": true, "sourceRef": {"kind": "GitRepository", "name": "flux-system"}});
    in_flux_system("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, spec)
}

fn cluster(root: &Path, site: &str, apps: usize) -> Result<()> {
    let dir = root.join("clusters").join(site);
    let source = json!({"interval": "1m", "ref": {"branch": "main"}, "url": "https://git.example.org/fleet.git"});
    let source = in_flux_system("source.toolkit.fluxcd.io/v1", "GitRepository", "flux-system", source);
    save(&dir.join("flux-system/gotk-sync.yaml"), &[source, sync("flux-system", &format!("clusters/{site}"))])?;
    kustomization(&dir.join("flux-system"), json!({"resources": ["gotk-sync.yaml"]}))?;
    let namespace = |app: usize| format!("{site}-group-{}", app % TEAMS);
    let namespaces: Vec<Json> =
        (0..apps.min(TEAMS)).map(|app| object("v1", "Namespace", &namespace(app), Json::Null)).collect();
    save(&dir.join("namespaces.yaml"), &namespaces)?;
    for app in 0..apps {
        let name = app_name(app);
        let path = format!("apps/{name}/overlays/{site}");
        overlay(&root.join(&path), &name, site, &namespace(app))?;
        let mut child = sync(&name, &path);
        if app % 4 == 1 {
            child["spec"]["dependsOn"] = json!([{"name": app_name(app - 1)}]);
        }
        if app.is_multiple_of(3) {
            child["spec"]["postBuild"] = json!({"substitute": {"ZONE": site}});
        }
        save(&dir.join(format!("{name}.yaml")), &[child])?;
    }
    Ok(())
}
