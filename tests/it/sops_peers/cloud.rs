//! Keys that only sops can use. A stand-in for Vault's transit engine plays the key service.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use crate::support::*;

/// Answers one request. Its "ciphertext" is the plaintext behind a prefix.
fn answer(mut stream: &TcpStream) {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")).unwrap().parse().unwrap();
    let request: Value = serde_json::from_reader(reader.take(length)).unwrap();
    let data = match request["plaintext"].as_str() {
        Some(plaintext) => json!({"ciphertext": format!("vault:v1:{plaintext}")}),
        None => json!({"plaintext": request["ciphertext"].as_str().unwrap().strip_prefix("vault:v1:")}),
    };
    let body = json!({"data": data}).to_string();
    write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
}

/// The URL of a key in a new Vault.
fn vault(sandbox: &mut Sandbox) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1/transit/keys/test", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(|stream| answer(&stream.unwrap())));
    sandbox.set_var("VAULT_TOKEN", "test");
    url
}

fn edit(sandbox: &mut Sandbox, file: &str, old: &str, new: &str) {
    sandbox.set_var("EDITOR", format!("sed -i.old s/{old}/{new}/"));
    sandbox.run(&format!("gen secret edit {file}")).ok();
}

#[test]
#[ignore = "needs the peers"]
fn a_file_with_only_a_cloud_key_is_made_read_and_edited_through_sops() {
    let mut sandbox = Sandbox::new();
    let url = vault(&mut sandbox);
    sandbox.write(".sops.yaml", format!("creation_rules: [{{hc_vault_transit_uri: '{url}'}}]"));
    sandbox.write("a.yaml", "a: first\nb: kept\n");
    sandbox.run("gen secret encrypt a.yaml").ok();
    let before = sandbox.yaml("a.yaml");
    assert!(before["sops"]["age"].is_null() && before["sops"]["hc_vault"][0]["key_name"] == "test");
    edit(&mut sandbox, "a.yaml", "first", "second");
    let after = sandbox.yaml("a.yaml");
    assert_eq!((&after["b"], &after["sops"]["hc_vault"]), (&before["b"], &before["sops"]["hc_vault"]));
    for program in ["sops", "gen secret"] {
        assert_eq!(sandbox.run(&format!("{program} decrypt a.yaml")).ok(), "a: second\nb: kept\n");
    }
    assert!(files_below(&sandbox.path("../tmp")).is_empty());
    sandbox.set_var("PATH", "/nowhere");
    sandbox.run("gen secret decrypt a.yaml").refused(&["a.yaml", "hc_vault", "cannot find the program `sops`"]);
}

#[test]
#[ignore = "needs the peers"]
fn a_cloud_key_may_hold_one_groups_share() {
    let mut sandbox = Sandbox::new();
    let (url, age) = (vault(&mut sandbox), age_key(&sandbox, KEY_FILE));
    sandbox
        .write(".sops.yaml", format!("creation_rules: [{{key_groups: [{{age: [{age}]}}, {{hc_vault: ['{url}']}}]}}]"));
    for program in ["sops encrypt --in-place", "gen secret encrypt"] {
        sandbox.write("a.env", "A=first\n");
        sandbox.run(&format!("{program} a.env")).ok();
        edit(&mut sandbox, "a.env", "first", "second");
        assert_eq!(sandbox.run("sops decrypt a.env").ok(), "A=second\n");
    }
}

#[test]
fn entries_for_cloud_keys_stay_and_sops_is_not_run_while_another_key_opens_the_file() {
    let mut sandbox = Sandbox::bootstrapped();
    let file = "bundles/prod/secrets/default/db.sops.yaml";
    sandbox.feed("gen secret set default/db a", "first").ok();
    let entry =
        "    kms:\n        - arn: arn:aws:kms:eu-west-1:1:key/1\n          enc: AQID\n          aws_profile: \"\"\n";
    sandbox.edit(file, "    lastmodified:", &format!("{entry}    lastmodified:"));
    sandbox.commit_all();
    sandbox.script("../bin/sops", "touch \"$HOME/sops-ran\"; exit 1");
    sandbox.set_var("PATH", format!("{}:{}", sandbox.path("../bin").display(), std::env::var("PATH").unwrap()));
    sandbox.feed("gen secret set default/db a", "second").ok();
    assert!(sandbox.read(file).contains(entry) && !sandbox.exists("../home/sops-ran"));
    assert_eq!(sandbox.decrypted(file)["stringData"]["a"], "second");
}

#[test]
#[ignore = "needs the peers"]
fn a_new_data_key_reaches_the_cloud_key_too() {
    let mut sandbox = Sandbox::bootstrapped();
    let (url, file) = (vault(&mut sandbox), "bundles/prod/secrets/default/db.sops.yaml");
    sandbox.feed("gen secret set default/db a", "first").ok();
    sandbox.run("sh -c 'gpg --batch --import keys/*.asc'").ok();
    sandbox.run(&format!("sops rotate --in-place --add-hc-vault-transit {url} {file}")).ok();
    sandbox.commit_all();
    let wrapped = |sandbox: &Sandbox| sandbox.yaml(file)["sops"]["hc_vault"][0]["enc"].as_str().unwrap().to_owned();
    let before = wrapped(&sandbox);
    sandbox.run("gen key rotate").ok();
    sandbox.remove(KEY_FILE);
    assert_ne!(wrapped(&sandbox), before);
    assert!(sandbox.run(&format!("sops decrypt {file}")).ok().contains("a: first"));
}
