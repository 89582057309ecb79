//! `gen secret create` and `get`, against what kubectl makes of the same flags.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::{DB, assert_no_canary};
use crate::live::Live;
use crate::support::*;

/// A Secret's type, and its values as the cluster has them.
fn contents(secret: &Value) -> (String, BTreeMap<String, Vec<u8>>) {
    let entries = |field: &str| secret[field].as_object().cloned().unwrap_or_default().into_iter();
    let encoded = entries("data").map(|(key, text)| (key, BASE64_STANDARD.decode(text.as_str().unwrap()).unwrap()));
    let plain = entries("stringData").map(|(key, text)| (key, text.as_str().unwrap().into()));
    (secret["type"].as_str().unwrap_or("Opaque").to_owned(), encoded.chain(plain).collect())
}

/// Writes `../NAME.crt` and `../NAME.key`. `key` has the flags of `openssl req` that choose its type.
fn certificate(sandbox: &Sandbox, name: &str, key: &str) {
    sandbox.write("../openssl.cnf", "[req]\ndistinguished_name = name\n[name]\n");
    let files = format!("-config ../openssl.cnf -keyout ../{name}.key -out ../{name}.crt");
    sandbox.run(&format!("openssl req -x509 -noenc -subj /CN={name} -newkey {key} {files}")).ok();
}

const P256: &str = "ec -pkeyopt ec_paramgen_curve:P-256";

#[test]
#[ignore = "needs the peers"]
fn each_kind_reaches_the_server_as_kubectl_would_have_made_it() {
    let live = Live::new(Sandbox::new());
    live.run(&format!("gen bootstrap --repo . --cluster prod --url {URL} --sops-type age")).ok();
    certificate(&live, "web", P256);
    live.write("../in/text", "two\r\nlines ${HOME} $$\n");
    live.write("../in/binary", b"\xff\0\x1b");
    live.write("../in/empty", "");
    live.write("../in/below/left-out", "x");
    std::os::unix::fs::symlink("text", live.path("../in/link")).unwrap();
    live.write("../a.env", "\u{feff}# why\nA=1\n  B=\"quoted\" # kept \r\nC=\nD=a=b\n");
    live.write("../config.json", r#"{"auths": {"r.example.com": {"auth": "YTpi"}}}"#);
    let password = "p<&>\"é\\ ";
    let login = "--docker-server r.example.com:5000 --docker-username 'u:1' --docker-email a@example.com";
    // The kind, the flags that both take, and what kubectl has in the place of standard input.
    let cases = [
        ("tls", "--cert ../web.crt --key ../web.key", ""),
        ("generic", "--from-file ../in", ""),
        ("generic", "--from-file ../in/text,other=../in/binary --from-file ../in/empty --type example.com/own", ""),
        ("generic", "--from-env-file ../a.env", ""),
        ("docker-registry", login, "--docker-password"),
        ("docker-registry", "--docker-username u", "--docker-password"),
        ("docker-registry", "--from-file .dockerconfigjson=../config.json", ""),
        ("docker-registry", "--from-file ../config.json", ""),
    ];
    for (number, (kind, flags, argument)) in cases.iter().enumerate() {
        live.feed(&format!("gen secret create {kind} default/gen-{number} {flags}"), &format!("{password}\n")).ok();
        let argument = if argument.is_empty() { String::new() } else { format!("{argument} '{password}'") };
        live.kubectl(&format!("create secret {kind} kubectl-{number} {flags} {argument}"));
    }
    live.feed("gen secret create basic-auth default/gen-8 --username admin", "hunter 2\r\n").ok();
    live.kubectl("create secret generic kubectl-8 --type kubernetes.io/basic-auth --from-literal username=admin --from-literal 'password=hunter 2'");
    for number in 0..=cases.len() {
        live.create(&live.run(&format!("sops decrypt bundles/prod/secrets/default/gen-{number}.sops.yaml")).ok());
        let [ours, theirs] = ["gen", "kubectl"].map(|maker| contents(&live.get(&format!("secret {maker}-{number}"))));
        assert_eq!(ours, theirs, "{number}");
        for (key, value) in theirs.1 {
            let printed = live.command(&format!("gen secret get default/gen-{number} {key}")).output().unwrap();
            assert_eq!((printed.status.code(), printed.stdout), (Some(0), value), "{number}: {key}");
        }
    }
    assert_eq!((live.findings(), live.git("status --porcelain")), (vec![], String::new()));
}

#[test]
#[ignore = "needs the peers"]
fn a_certificate_is_taken_with_its_own_key_and_with_no_other_as_by_kubectl() {
    let sandbox = Sandbox::bootstrapped();
    let types = [
        ("rsa", "rsa:2048"),
        ("p256", P256),
        ("other", P256),
        ("p521", "ec -pkeyopt ec_paramgen_curve:P-521"),
        ("ed", "ed25519"),
    ];
    types.iter().for_each(|(name, key)| certificate(&sandbox, name, key));
    for name in ["rsa", "p256"] {
        sandbox.run(&format!("openssl pkey -traditional -in ../{name}.key -out ../{name}-old.key")).ok();
    }
    sandbox
        .run("openssl req -config ../openssl.cnf -x509 -x509v1 -days 20000 -subj /CN=a -key ../p256.key -out ../v1.crt")
        .ok();
    sandbox.run("openssl pkey -aes128 -passout pass:abcd -in ../p256.key -out ../locked.key").ok();
    let parameters = sandbox.run("openssl ecparam -name prime256v1").ok();
    sandbox.write("../parameters.key", parameters + &sandbox.read("../p256-old.key"));
    sandbox.write(
        "../chain.crt",
        format!("subject=p256\n{}{}", sandbox.read("../p256.crt"), sandbox.read("../rsa.crt")).replace('\n', "\r\n"),
    );
    sandbox.write("../cut.crt", &sandbox.read("../p256.crt")[..200]);
    let cases = [
        ("rsa.crt", "rsa.key", ""),
        ("rsa.crt", "rsa-old.key", ""),
        ("p256.crt", "p256-old.key", ""),
        ("p256.crt", "parameters.key", ""),
        ("v1.crt", "p256.key", ""),
        ("p521.crt", "p521.key", ""),
        ("ed.crt", "ed.key", ""),
        ("chain.crt", "p256.key", ""),
        ("chain.crt", "rsa.key", "certificate 2, not of the first"),
        ("p256.crt", "other.key", "not the key of the certificate in ../p256.crt"),
        ("rsa.crt", "ed.key", "not the key"),
        ("p256.key", "p256.crt", "no certificate"),
        ("p256.crt", "p256.crt", "no private key"),
        ("p256.crt", "locked.key", "passphrase"),
        ("cut.crt", "p256.key", "no certificate"),
    ];
    for (chain, key, problem) in cases {
        let flags = format!("--cert ../{chain} --key ../{key}");
        let by_kubectl = sandbox.run(&format!("kubectl create secret tls web {flags} --dry-run=client"));
        assert_eq!(by_kubectl.status == Some(0), problem.is_empty(), "{flags}: {}", by_kubectl.stderr);
        let output = sandbox.run(&format!("gen secret create tls default/web {flags} --dry-run"));
        assert!(!output.stderr.contains("expired") && !output.stderr.contains("BEGIN P"), "{}", output.stderr);
        if problem.is_empty() {
            output.ok()
        } else {
            output.refused(&[problem])
        };
    }
    let by_files = "--type kubernetes.io/tls --from-file tls.crt=../p256.crt --from-file tls.key=../other.key";
    sandbox.run(&format!("gen secret create generic default/web {by_files}")).refused(&["not the key"]);

    let past = "-not_before 20200101000000Z -not_after 20210101000000Z";
    sandbox
        .run(&format!("openssl req -config ../openssl.cnf -x509 {past} -subj /CN=a -key ../p256.key -out ../old.crt"))
        .ok();
    let created =
        sandbox.feed("gen secret create tls default/web --cert ../old.crt --key -", &sandbox.read("../p256.key"));
    assert!(created.stderr.contains("expired at 2021-01-01"), "{}", created.stderr);
    let set =
        |key: &str, file: &str| sandbox.run(&format!("gen secret set default/web {key} --from-file ../{file}")).stderr;
    assert!(set("tls.crt", "ed.crt").contains("not the key"));
    assert!(!set("tls.key", "ed.key").contains("not the key"));
}

#[test]
fn a_generated_value_is_random_and_shown_to_nobody() {
    let sandbox = Sandbox::bootstrapped();
    let key_file = sandbox.read(KEY_FILE);
    sandbox.remove(KEY_FILE);
    let created = sandbox.run("gen secret create generic default/db --generate a --generate b");
    sandbox.run("gen secret create basic-auth default/admin --username u --generate password --length 4096").ok();
    sandbox.write(KEY_FILE, key_file);
    let get = |what: &str| sandbox.run(&format!("gen secret get {what}")).ok();
    let (a, b, long) = (get("default/db a"), get("default/db b"), get("default/admin password"));
    assert!(a != b && a.len() == 32 && long.len() == 4096);
    assert_eq!(long.chars().filter(char::is_ascii_alphanumeric).collect::<BTreeSet<_>>().len(), 62);
    let objects = sandbox.run("git cat-file --batch-all-objects --batch").ok();
    assert!([&created.stdout, &created.stderr, &objects].iter().all(|text| !text.contains(&a)));
    sandbox.run("gen secret set default/db a --generate").ok();
    assert!(get("default/db a") != a && get("default/db b") == b);
}

#[test]
fn a_secret_that_exists_is_replaced_only_on_request_and_keeps_its_labels() {
    let sandbox = Sandbox::bootstrapped();
    let labelled =
        manifest("v1", "Secret", "db", "stringData: {old: x}").replace("name: db", "name: db, labels: {a: b}");
    sandbox.feed("gen secret import -", &labelled).ok();
    let create = "gen secret create generic default/db --from-file new=-";
    sandbox.feed(create, "canary").refused(&[DB, "exists already", "--replace"]);
    sandbox.feed("gen secret create basic-auth default/db --username u --replace", "x").refused(&["will not change"]);
    sandbox.feed(&format!("{create} --replace --branch renew"), "canary").ok();
    let secret = sandbox.decrypted(DB);
    assert_eq!(
        (contents(&secret).1, &secret["metadata"]["labels"]["a"]),
        ([("new".into(), "canary".into())].into(), &"b".into())
    );
    assert_eq!(sandbox.feed(&format!("{create} --replace"), "canary").ok(), "Nothing to change.\n");
    assert_eq!(sandbox.git("log --format=%s main..renew"), "Replace the secret default/db");
    assert_no_canary(&sandbox);
}

#[test]
fn no_secret_is_an_argument_and_no_refusal_repeats_one() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.write("../a", "canary");
    sandbox.write("../bad name", "canary");
    sandbox.write("../large", vec![b'a'; 1 << 20]);
    sandbox.write("../a.env", "a=1\ncanary\n");
    let cases = [
        ("generic default/db --from-literal a=canary", "never taken from an argument"),
        ("generic default/db a=canary", "never taken from an argument"),
        ("docker-registry default/db --docker-username u --docker-password=canary", "never taken from an argument"),
        ("basic-auth default/db --username u --password -canary", "never taken from an argument"),
        ("tls default/db --cert ../a --key 'canary\ncanary'", "never taken from an argument"),
        ("generic default/db --from-file a=canary", "names no file"),
        ("generic default/db", "no values"),
        ("generic default/db --from-file ../a --generate a", "given twice"),
        ("generic default/db --from-file a=- --from-file b=-", "named twice"),
        ("generic default/db --from-file -", "KEY=-"),
        ("generic default/db --from-file '../bad name'", "cannot be the key"),
        ("generic default/db --from-file ../large,../a", "1 MiB"),
        ("generic default/db --from-env-file ../a.env", "a.env:2"),
        ("generic default/db --generate a --type kubernetes.io/tls", "needs the key"),
        ("docker-registry default/db --from-file ../a", "JSON object"),
        ("generic flux-system/sops-gpg --generate a --replace", "the key with which Flux decrypts"),
        ("generic flux-system/sops-gpg --generate a --path clusters/prod/a.yaml", "the key with which Flux decrypts"),
    ];
    for (args, problem) in cases {
        assert!(!sandbox.feed(&format!("gen secret create {args}"), "canary").refused(&[problem]).contains("canary"));
    }
    for (args, input) in [
        ("basic-auth default/db --username u", "\n"),
        ("basic-auth default/db --username u", "a\nb"),
        ("generic default/db --from-file a=-", ""),
    ] {
        sandbox.feed(&format!("gen secret create {args}"), input).refused(&["empty"]);
    }
    assert_eq!((sandbox.commits(), sandbox.git("status --porcelain")), (1, String::new()));
}

#[test]
fn get_checks_the_mac_names_the_keys_and_reads_plain_files_too() {
    let sandbox = super::with_db();
    sandbox.run("gen secret get default/db absent").refused(&["no key `absent`", "password, user"]);
    sandbox.write("clusters/prod/web.env", "TOKEN=a b\n");
    sandbox.run("gen secret encrypt clusters/prod/web.env").ok();
    assert_eq!(sandbox.run("gen secret get clusters/prod/web.env TOKEN").ok(), "a b");
    sandbox.edit(DB, "disabled", "enabled");
    sandbox.run("gen secret get default/db user").refused(&["MAC"]);
}
