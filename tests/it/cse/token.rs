//! Where the API token may go.

use super::*;

const FILE: &str = "bootstrap/prod/vcd.sops.yaml";

/// Makes gen.yaml name another site, which would take the token if it were sent.
fn redirect(cse: &Cse) -> (Arc<Mutex<Site>>, Server) {
    let (site, server) = Site::start();
    cse.sandbox.edit("gen.yaml", &cse.server.url, &server.url);
    (site, server)
}

#[track_caller]
fn assert_every_command_refuses(cse: &Cse, parts: &[&str]) {
    for args in ["status edge", "kubeconfig edge", "upgrades edge --live", "delete edge --yes"] {
        cse.run(args).refused(parts);
    }
}

fn without_variables() -> Cse {
    let mut cse = Cse::new(&[]);
    cse.sandbox.set_var("VCD_API_TOKEN", "");
    cse
}

#[test]
fn a_token_from_the_environment_goes_only_to_the_site_in_vcd_url() {
    let mut cse = Cse::new(&[]);
    let own = cse.server.url.clone();
    for (url, part) in [
        (String::new(), "set VCD_URL"),
        ("vcd.example.com".to_owned(), "not a URL"),
        (own.replace("http:", "https:"), "another site"),
        (own[..own.len() - 1].to_owned(), "another site"),
        (format!("{own}@example.com"), "another site"),
    ] {
        cse.sandbox.set_var("VCD_URL", url);
        cse.run("apply edge").refused(&[part]);
    }
    assert_eq!(cse.site().logins, 0);
    cse.sandbox.set_var("VCD_URL", own.to_uppercase() + "/");
    cse.run("apply edge").ok();
    let (other, _server) = redirect(&cse);
    assert_every_command_refuses(&cse, &["gen.yaml", "another site", "VCD_URL"]);
    assert_eq!(other.lock().unwrap().logins, 0);
}

#[test]
fn a_token_from_a_sops_file_goes_only_to_the_site_in_that_file() {
    let mut cse = without_variables();
    cse.sandbox.stand_in("editor", "cat \"$HOME/typed\" >\"$1\"");
    cse.sandbox.set_var("EDITOR", "editor");
    let save = |sandbox: &Sandbox, text: String| {
        sandbox.write("../home/typed", text);
        sandbox.run(&format!("gen secret edit {FILE}")).ok();
    };
    save(&cse.sandbox, format!("token: {TOKEN}\n"));
    assert_every_command_refuses(&cse, &[FILE, "which site", "gen secret edit"]);
    save(&cse.sandbox, format!("token: {TOKEN}\nsite: {}/api\n", cse.server.url));
    cse.run("apply edge").ok();

    let (other, server) = redirect(&cse);
    cse.sandbox.set_var("VCD_URL", &server.url);
    assert_every_command_refuses(&cse, &["another site", FILE]);
    assert_eq!(other.lock().unwrap().logins, 0);
}

#[test]
#[ignore = "needs the peers"]
fn a_site_in_clear_or_in_another_file_pins_nothing() {
    let cse = without_variables();
    let recipient = cse.sandbox.yaml("gen.yaml")["operators"]["admin"].as_str().unwrap().to_owned();
    let encrypt = |file: &str, settings: &str, text: String| {
        cse.sandbox.write("../sops.yaml", format!("creation_rules: [{{age: {recipient}, {settings}}}]"));
        cse.sandbox.write("../clear.yaml", text);
        cse.sandbox.write(file, cse.sandbox.run("sops --config ../sops.yaml encrypt ../clear.yaml").ok());
    };
    let (token, site) = (format!("token: {TOKEN}\n"), format!("site: {}\n", cse.server.url));
    encrypt(FILE, "encrypted_regex: token", format!("{token}{site}"));
    cse.run("status edge").refused(&[FILE, "in clear"]);

    // This MAC lets anybody add a value in clear.
    encrypt(FILE, "encrypted_regex: token, mac_only_encrypted: true", token.clone());
    cse.sandbox.write(FILE, format!("{site}{}", cse.sandbox.read(FILE)));
    cse.run("status edge").refused(&[FILE, "in clear"]);

    // Anybody can encrypt a site to the operators, but not under the data key of the token.
    let made_by_anybody = "bootstrap/prod/vcd-edge.sops.yaml";
    encrypt(FILE, "", token);
    encrypt(made_by_anybody, "", site);
    cse.run("status edge").refused(&[made_by_anybody, "no `token`"]);
    let ciphertext = cse.sandbox.read(made_by_anybody).lines().next().unwrap().to_owned();
    cse.sandbox.remove(made_by_anybody);
    cse.sandbox.write(FILE, format!("{ciphertext}\n{}", cse.sandbox.read(FILE)));
    cse.run("status edge").refused(&["does not decrypt"]);
    assert_eq!(cse.site().logins, 0);
}
