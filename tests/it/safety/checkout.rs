//! The repository is what git holds: a tracked file that the work tree lacks is still there.

use serde_json::json;

use super::*;

fn leave_out_bundles(sandbox: &Sandbox) {
    sandbox.git("sparse-checkout set clusters bootstrap keys");
    assert!(!sandbox.exists(DB));
}

#[test]
fn in_a_sparse_checkout_a_secret_keeps_its_other_values() {
    let mut sandbox = with_db();
    sandbox.stand_in("editor", "sed -i 's/user: two/user: three/' \"$1\"");
    sandbox.set_var("EDITOR", "editor");
    sandbox.write("../more.env", "port=1\n");
    for command in ["set default/db user", "edit default/db", "import ../more.env default/db"] {
        leave_out_bundles(&sandbox);
        sandbox.feed(&format!("gen secret {command}"), "two").ok();
        assert_eq!((committed(&sandbox), sandbox.git("status --short")), (vec![DB.to_owned()], String::new()));
    }
    leave_out_bundles(&sandbox);
    assert_eq!(sandbox.decrypted("default/db")["stringData"], json!({"password": "one", "user": "three", "port": "1"}));
    sandbox.run("gen secret remove default/db").ok();
    assert_eq!((sandbox.git(&format!("ls-files {DB}")), sandbox.git("status --short")), (String::new(), String::new()));
    assert_head_passes(&sandbox);
}

#[test]
fn a_sparse_checkout_gives_the_same_answers_as_a_whole_one() {
    let sandbox = with_db();
    let commands = [
        "render",
        "check --strict",
        "build --cluster prod",
        "diff --base HEAD",
        "key verify",
        "key list",
        "secret list",
    ];
    let answers = || commands.map(|command| sandbox.run(&format!("gen {command}")).ok());
    let whole = answers();
    sandbox.git("sparse-checkout set nothing");
    assert_eq!(answers(), whole);
    sandbox.git("sparse-checkout reapply --sparse-index");
    refused_untouched(&sandbox, "gen secret set default/db user", "two", &["--no-sparse-index"]);
}

#[test]
fn a_leaver_loses_the_files_that_a_sparse_checkout_leaves_out() {
    let sandbox = with_db();
    let bob = age_key(&sandbox, "../bob.txt");
    leave_out_bundles(&sandbox);
    sandbox.run(&format!("gen key add {bob} --name bob")).ok();
    assert!(sandbox.git(&format!("show HEAD:{DB}")).contains(&bob));
    leave_out_bundles(&sandbox);
    sandbox.run("gen key remove bob").ok();
    assert_eq!(sandbox.run(&format!("git grep {bob} HEAD")).status, Some(1));
    assert_head_passes(&sandbox);
}

#[test]
fn no_command_commits_over_a_file_that_was_deleted_without_a_commit() {
    let mut sandbox = with_db();
    sandbox.run(&format!("gen key add {} --name bob", age_key(&sandbox, "../bob.txt"))).ok();
    sandbox.set_var("EDITOR", "false");
    sandbox.write("../more.env", "port=1\n");
    for deletion in ["rm", "git rm --quiet"] {
        sandbox.run(&format!("{deletion} {DB}")).ok();
        for command in [
            "secret set default/db user",
            "secret set default/db user --no-commit",
            "secret edit default/db",
            "secret import ../more.env default/db",
            "key remove bob",
            "key rotate",
        ] {
            refused_untouched(&sandbox, &format!("gen {command}"), "two", &[DB, "the work tree lacks"]);
        }
        sandbox.git(&format!("restore --staged --worktree {DB}"));
    }
    sandbox.remove(DB);
    sandbox.feed("gen secret set default/other a", "b").ok();
    assert_eq!(sandbox.git("status --short"), format!(" D {DB}"));
}

#[test]
fn bootstrap_makes_no_new_keys_in_a_checkout_that_was_emptied() {
    let sandbox = with_db();
    sandbox.git("rm -r --quiet .");
    refused_untouched(&sandbox, &format!("gen bootstrap --cluster prod --url {URL}"), "", &["the work tree lacks"]);
}

#[test]
fn a_file_that_is_decrypted_in_the_work_tree_still_counts_as_git_has_it() {
    let sandbox = with_db();
    sandbox.run(&format!("gen key add {} --name bob", age_key(&sandbox, "../bob.txt"))).ok();
    sandbox.write(DB, sandbox.run("gen secret decrypt default/db").ok());
    refused_untouched(&sandbox, "gen key remove bob", "", &[DB, "not committed"]);
}

#[test]
fn a_leaver_keeps_no_file_that_gen_cannot_reach() {
    let sandbox = with_db();
    sandbox.run(&format!("gen key add {} --name bob", age_key(&sandbox, "../bob.txt"))).ok();
    sandbox.write("../shared/db.sops.yaml", sandbox.read(DB));
    for step in ["init", "add .", "commit --message a"] {
        sandbox.git(&format!("-C ../shared {step}"));
    }
    sandbox.git("-c protocol.file.allow=always submodule add ../shared vendor");
    std::fs::File::create(sandbox.path("large.bin")).unwrap().set_len(33 << 20).unwrap();
    sandbox.commit_all();
    sandbox.run("gen key remove bob --skip vendor").refused(&["large.bin", "cannot tell who can open", "--skip"]);
    sandbox.run("gen key remove bob --skip large.bin").refused(&["vendor/db.sops.yaml", "submodule"]);
    sandbox.run("gen key remove bob --skip large.bin --skip vendor").ok();
}
