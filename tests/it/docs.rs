//! The README and docs/: their commands run, their transcripts are true, and their links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::live::Live;
use crate::support::*;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Less what differs from run to run: IDs, keys and folders.
fn steady(text: &str) -> String {
    Regex::new(r"\b[0-9a-fA-F]{7,}\b|age1\w+|/\S*/keys.txt").unwrap().replace_all(text.trim_end(), "?").into_owned()
}

/// Runs the `sh` blocks of a page in one shell, and the commands of its `console` blocks, whose output must be as shown.
fn follow(sandbox: &Sandbox, page: &str) {
    let text = fs::read_to_string(root().join(page)).unwrap();
    let (mut script, mut shown) = ("set -e\n".to_owned(), Vec::new());
    for block in Regex::new(r"(?ms)^```(sh|console)\n(.*?)^```$").unwrap().captures_iter(&text) {
        match &block[1] {
            "sh" => script += &block[2],
            _ => {
                for step in format!("\n{}", &block[2]).split("\n$ ").skip(1) {
                    let (command, output) = step.split_once('\n').unwrap_or((step, ""));
                    // Findings and differences are what a transcript is there to show.
                    script += &format!("{{ {command}\n}} >\"$HOME/output-{}\" || [ $? = 1 ]\n", shown.len());
                    shown.push(output.to_owned());
                }
            }
        }
    }
    sandbox.write("../page.sh", script);
    sandbox.run("bash ../page.sh").ok();
    assert!(!shown.is_empty());
    for (number, shown) in shown.iter().enumerate() {
        let printed = sandbox.read(&format!("../home/output-{number}"));
        assert!(steady(&printed) == steady(shown), "{page} shows:\n{shown}\ngen prints:\n{printed}");
    }
}

#[test]
fn the_readme_can_be_followed() {
    let mut sandbox = Sandbox::new();
    sandbox.stand_in("cargo", "[ \"$*\" = 'install --locked --path .' ] || [ \"$*\" = 'xtask test' ]");
    follow(&sandbox, "README.md");
}

#[test]
#[ignore = "needs the peers"]
fn the_tutorial_can_be_followed() {
    let mut live = Live::new(Sandbox::new());
    live.sandbox.stand_in("gh", "case \"$2\" in create) cat >\"$HOME/body\"; echo https://github.com/acme/fleet/pull/1;; list) echo '[]';; esac");
    live.git("init --bare --initial-branch main ../remote.git");
    for setting in [
        &format!("url.{}.insteadOf https://github.com/acme/fleet.git", live.path("../remote.git").display()),
        "user.name Test",
        "user.email test@example.com",
    ] {
        live.git(&format!("config --global {setting}"));
    }
    follow(&live, "docs/tutorial.md");
    assert!(live.git("--git-dir ../remote.git show main:apps/prod/web/kustomization.yaml").contains("1.29"));
    assert!(live.exists("../home/body"));
}

#[test]
fn the_reference_of_commands_is_current() {
    let page = fs::read_to_string(root().join("docs/commands.md")).unwrap();
    assert!(Sandbox::new().run("gen manual").ok() == page, "run `cargo run -- manual > docs/commands.md`");
}

#[test]
fn every_link_leads_to_a_page_and_a_heading() {
    let pages: Vec<PathBuf> = files_below(&root().join("docs")).into_iter().chain([root().join("README.md")]).collect();
    let (link, readme) =
        (Regex::new(r"\]\(([^):#]*)(?:#([^)]*))?\)").unwrap(), fs::read_to_string(root().join("README.md")).unwrap());
    let anchor = |heading: &str| {
        heading.to_lowercase().replace(' ', "-").replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    for page in &pages {
        assert!(
            page.ends_with("README.md") || readme.contains(&format!("(docs/{})", page.file_name().unwrap().display())),
            "{page:?}"
        );
        for found in link.captures_iter(&fs::read_to_string(page).unwrap()) {
            let target = if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let text = fs::read_to_string(target).unwrap_or_else(|_| panic!("{page:?}: {}", &found[0]));
            let mut headings = text
                .lines()
                .filter_map(|line| line.strip_prefix('#'))
                .map(|line| anchor(line.trim_start_matches(['#', ' '])));
            assert!(
                found.get(2).is_none_or(|wanted| headings.any(|heading| heading == wanted.as_str())),
                "{page:?}: {}",
                &found[0]
            );
        }
    }
}

#[test]
#[ignore = "needs the peers"]
fn the_release_workflow_is_valid() {
    Sandbox::new().run(&format!("actionlint '{}'", root().join(".github/workflows/release.yml").display())).ok();
}
