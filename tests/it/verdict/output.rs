//! What `check` flags, no command shows; and text from the repository stays text.

use super::{commit, says};
use crate::support::*;

#[test]
fn each_kind_of_leak_is_found_and_no_command_shows_it() {
    const VALUE: &str = "q8Zr2LmV0xT7kPw4";
    let secret = |value: &str| manifest("v1", "Secret", "db", &format!("stringData: {{password: '{value}'}}"));
    let container = format!("{{name: web, image: web, env: [{{name: DB_PASSWORD, value: {VALUE}}}]}}");
    let sandbox = commit(Sandbox::with_app(""));
    let identity = {
        age_key(&sandbox, "../identity");
        sandbox.read("../identity").lines().find(|line| line.starts_with("AGE-SECRET-KEY-")).unwrap().to_owned()
    };
    let encoded = sandbox.feed("base64 -w0", &identity).ok();
    let cases = [
        ("plaintext-secret", VALUE, secret("${PASS}"), format!("postBuild: {{substitute: {{PASS: {VALUE}}}}}")),
        ("plaintext-secret", VALUE, secret(VALUE).replace("v1", "core/v1"), String::new()),
        ("plaintext-secret", VALUE, secret(VALUE) + "broken: [", String::new()),
        (
            "exposed-credential",
            VALUE,
            manifest("v1", "Pod", "web", &format!("spec: {{containers: [{container}]}}")),
            String::new(),
        ),
        ("exposed-credential", VALUE, config_map("a", &format!("url: postgres://app:{VALUE}@db/app")), String::new()),
        ("private-key", &identity, config_map("a", &format!("text: {identity}")), String::new()),
        ("private-key", &encoded, config_map("a", &format!("text: {encoded}")), String::new()),
    ];
    for (rule, value, text, spec) in cases {
        sandbox.write("app/leak.yaml", &text);
        sandbox.write(APP, kustomization("app", "app", &spec));
        assert!(sandbox.findings().iter().any(|(found, _)| found == rule), "no {rule} in:\n{text}");
        for command in ["check", "build --cluster prod", "diff --base HEAD", "diff --base HEAD --format json"] {
            let output = sandbox.run(&format!("gen {command}"));
            assert!(!(output.stdout + &output.stderr).contains(value), "gen {command} shows the value of:\n{text}");
        }
    }
}

#[test]
fn a_setting_in_a_secret_is_one_warning_and_stays_masked() {
    let sandbox = Sandbox::with_app("");
    let body = "stringData:\n  MAX_RETRIES: '5'\n  DB_HOST: db.example.com:5432";
    sandbox.write("app/secret.yaml", manifest("v1", "Secret", "db", body));
    says(&sandbox, "gen check", 0, &["warning[plaintext-secret]", "0 errors, 1 warning"]);
    assert!(!says(&sandbox, "gen build --cluster prod", 0, &["DB_HOST"]).contains("5432"));
    sandbox.edit("app/secret.yaml", "MAX_RETRIES: '5'", "password: '123456'");
    says(&sandbox, "gen check", 1, &["error[plaintext-secret]"]);
}

#[test]
fn a_name_starts_no_line_and_no_workflow_command() {
    let sandbox = commit(Sandbox::with_app(""));
    let name = r#""a\n::error::forged\n##[error]forged\e[2J\rb""#;
    sandbox.write("app/odd\n::error::forged.yaml", config_map(name, &format!("{name}: b")));
    sandbox.write("clusters/prod/odd.yaml", kustomization(name, "app", &format!("dependsOn: [{{name: {name}}}]")));
    for command in ["check", "check --format github", "diff --base HEAD", "tree"] {
        let output = sandbox.run(&format!("gen {command}"));
        let text = output.stdout + &output.stderr;
        assert!(text.contains("forged") && !text.contains(['\u{1b}', '\r']), "gen {command}:\n{text}");
        // The runner finds the older form anywhere in a line that is not a command already.
        let is_forged = |line: &str| {
            line.trim_start().starts_with("::error::") || (!line.starts_with("::") && line.contains("##["))
        };
        assert!(!text.lines().any(is_forged), "gen {command}:\n{text}");
    }
}
