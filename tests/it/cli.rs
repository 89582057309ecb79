//! Help, completions, and the manners of a command-line program.

use crate::support::*;

#[test]
fn every_command_has_an_example_in_its_help_and_is_completed() {
    let sandbox = Sandbox::new();
    let script = sandbox.run("gen completions bash").ok();
    let mut pending = vec!["gen".to_owned()];
    let mut seen = 0;
    while let Some(command) = pending.pop() {
        let help = sandbox.run(&format!("{command} --help")).ok();
        assert!(help.split_once("Example").is_some_and(|(_, examples)| examples.contains(&command)), "{command}");
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
        for name in listed
            .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
            .filter(|name| !["", "help"].contains(name))
        {
            assert!(script.contains(name));
            pending.push(format!("{command} {name}"));
            seen += 1;
        }
    }
    assert!(seen >= 8);
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let sandbox = Sandbox::bootstrapped();
    let mut child = sandbox.command("gen build clusters/prod/flux-system").spawn().unwrap();
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn commands_find_the_repository_from_a_folder_inside_it() {
    let sandbox = Sandbox::bootstrapped();
    sandbox.run("sh -c 'cd clusters/prod && gen check --strict && gen render && gen bootstrap --repo .'").ok();
    assert_eq!(sandbox.commits(), 1);
    sandbox.run("gen check --cluster absent").refused(&["use one of: prod"]);
    sandbox.run("gen render --repo ../home").refused(&["no gen.yaml"]);
}
