//! Values as people type and save them are stored whole, or refused.

use serde_json::json;

use super::*;

#[test]
fn an_unquoted_password_that_yaml_would_drop_is_refused_wherever_it_is_typed() {
    let mut sandbox = with_db();
    sandbox.set_var("EDITOR", "editor");
    for value in ["!Hunter2", "&Hunter2", "#Hunter2", "!Hunter2 more"] {
        let secret = manifest("v1", "Secret", "own", &format!("stringData:\n  password: {value}"));
        sandbox.write("../values.yaml", format!("user: bob\npassword: {value}\n"));
        sandbox.write("clusters/prod/own.yaml", secret);
        sandbox
            .stand_in("editor", &format!("sed -i 's/password: one/password: {}/' \"$1\"", value.replace('&', "\\&")));
        for (command, place) in [
            ("import ../values.yaml default/new", "values.yaml:2"),
            ("import clusters/prod/own.yaml", "own.yaml:5"),
            ("encrypt clusters/prod/own.yaml", "own.yaml:5"),
            ("edit default/db", "(as edited):"),
        ] {
            let said = refused_untouched(&sandbox, &format!("gen secret {command}"), "", &[place, "quotes"]);
            assert!(!said.contains("Hunter2") && !said.contains("delete it"), "{said}");
        }
    }
    refused_untouched(&sandbox, "gen secret import - default/new", "password: null\n", &["quotes"]);
    sandbox.feed("gen secret import - default/new", "a: '!Hunter2'\nb: &x 007\nc: *x\nd:\n").ok();
    assert_eq!(
        sandbox.decrypted("default/new")["stringData"],
        json!({"a": "!Hunter2", "b": "007", "c": "007", "d": ""})
    );
}

#[test]
fn a_piped_value_with_a_byte_order_mark_needs_a_flag_for_one_of_its_readings() {
    let sandbox = Sandbox::bootstrapped();
    let [with_mark, .., utf16] = encodings("hunter2\n");
    for (bytes, field) in [(with_mark, "stringData"), (utf16, "data")] {
        sandbox.write("../value", bytes);
        let set = |flags: &str| format!("sh -c 'gen secret set default/db a {flags} < ../value'");
        refused_untouched(&sandbox, &set(""), "", &["byte-order mark", "--text", "--from-file -"]);
        sandbox.run(&set("--text")).ok();
        assert_eq!(sandbox.decrypted(DB)["stringData"]["a"], "hunter2");
        sandbox.run(&set("--from-file -")).ok();
        assert!(sandbox.decrypted(DB)[field]["a"].as_str().is_some_and(|stored| stored != "hunter2"));
        sandbox.run("gen secret remove default/db").ok();
    }
}

#[test]
fn an_env_file_is_read_as_a_shell_reads_it_on_request_in_clear_and_under_sops() {
    let sandbox = Sandbox::bootstrapped();
    let file = "clusters/prod/app.env";
    sandbox.write(file, "export A=1\nB=\"two words\"\nC='it is #3' # why\nD=four # why\n");
    let by_shell = sandbox.run(&format!("sh -c '. ./{file}; printf %s/ \"$A\" \"$B\" \"$C\" \"$D\"'")).ok();
    for name in ["clear", "encrypted"] {
        let import = format!("gen secret import {file} default/{name}");
        refused_untouched(&sandbox, &import, "", &["app.env:2", "--strip-quotes", "--keep-quotes"]);
        sandbox.run(&format!("{import} --strip-quotes")).ok();
        let values = sandbox.decrypted(&format!("default/{name}"))["stringData"].clone();
        assert_eq!(["A", "B", "C", "D"].map(|key| format!("{}/", values[key].as_str().unwrap())).concat(), by_shell);
        sandbox.run(&format!("gen secret encrypt {file}")).ok();
    }
}

#[test]
fn a_quoted_value_over_several_lines_of_an_env_file_is_not_half_encrypted() {
    let sandbox = Sandbox::bootstrapped();
    for text in
        ["A=1\nKEY=\"bXkgc2Vj\ncmV0IHZhbHVl==\"\n", "A=1\nKEY='one\ntwo=three'\n", "A=1\nK=\"a \\\"b\nc==\nd=\"\n"]
    {
        sandbox.write("clusters/prod/a.env", text);
        refused_untouched(&sandbox, "gen secret encrypt clusters/prod/a.env", "", &["a.env:2", "several lines"]);
    }
    sandbox.write("clusters/prod/a.env", "A=\"one\"\nB='open\nC='also\n# it's fine\nD=\"a\\\"b\"\nE=\"c\\\"d\"\n");
    sandbox.run("gen secret encrypt clusters/prod/a.env").ok();
}

#[test]
#[ignore = "needs the peers"]
fn an_edit_is_not_refused_over_lines_that_it_leaves_alone() {
    let sandbox = Sandbox::new();
    let key = age_key(&sandbox, "../home/.config/sops/age/keys.txt");
    sandbox.write(".sops.yaml", format!("creation_rules: [{{age: {key}}}]"));
    sandbox.script("../editor", "sed -i s/old/new/ \"$1\"");
    for (file, text) in [("a.env", "U=old\nA='tis\nB=it's\n"), ("values.yaml", "u: old\nuser: \"b b\" #no1\n")] {
        sandbox.write(file, text);
        sandbox.run(&format!("sops encrypt --in-place {file}")).ok();
        sandbox.run(&format!("env EDITOR=../editor gen secret edit {file} --no-commit")).ok();
        assert!(sandbox.run(&format!("sops decrypt {file}")).ok().contains("new"));
    }
}
