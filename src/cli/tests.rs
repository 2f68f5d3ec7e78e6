//! The commands that the help, the manual and the operators show must be real ones.

use std::fs;
use std::path::Path;

use clap::{CommandFactory, Parser};

use super::Cli;

/// Each `cli-gateway ...` that starts a line, or follows a pipe or `$(`, up to the shell's next word.
fn commands_in(text: &str) -> Vec<Vec<String>> {
    let text = text.replace("\\\n", " ");
    let starts = regex::Regex::new(r"(?m)(?:^\s*(?:\$ )?|\| |\$\()(cli-gateway [^\n]*)").unwrap();
    let command = |line: &str| {
        let line = if line.matches(')').count() > line.matches('(').count() {
            &line[..line.rfind(')').unwrap()]
        } else {
            line
        };
        let words = shlex::split(line).unwrap_or_else(|| panic!("cannot split `{line}`"));
        words
            .into_iter()
            .take_while(|word| {
                !["|", ">", ">>", "<", "&&", "||"].contains(&word.as_str())
                    && !word.starts_with("<<")
                    && !word.starts_with("2>")
            })
            .collect()
    };
    starts.captures_iter(&text).map(|found| command(&found[1])).collect()
}

fn assert_parses(words: &[String], place: &str) {
    if let Err(error) = Cli::try_parse_from(words) {
        assert_eq!(error.exit_code(), 0, "{place}: {words:?}: {error}");
    }
}

#[test]
fn every_help_has_an_example_that_parses() {
    let mut commands = vec![Cli::command()];
    commands[0].build();
    while let Some(command) = commands.pop() {
        let examples = commands_in(&command.get_after_help().map(ToString::to_string).unwrap_or_default());
        assert!(!examples.is_empty(), "`{}` has no example", command.get_name());
        examples.iter().for_each(|words| assert_parses(words, command.get_name()));
        let ours = |subcommand: &&clap::Command| !subcommand.is_hide_set() && subcommand.get_name() != "help";
        commands.extend(command.get_subcommands().filter(ours).cloned());
    }
}

#[test]
fn the_help_lists_each_command_in_one_group_and_fits_80_columns() {
    let command = Cli::command();
    let page = super::ui::help::grouped(command.clone()).term_width(80).render_help().to_string();
    for name in command.get_subcommands().filter(|command| !command.is_hide_set()).map(clap::Command::get_name) {
        assert_eq!(page.matches(&format!("\n  {name} ")).count(), 1, "{name} in {page}");
    }
    assert_eq!(page.lines().find(|line| line.len() > 80), None);
}

#[test]
fn every_command_in_a_code_block_of_the_manual_and_the_operators_parses() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = ["docs", "docs/guides", "docs/reference", "agents/cli-gateway-foreman"]
        .iter()
        .flat_map(|folder| fs::read_dir(root.join(folder)).unwrap())
        .map(|entry| entry.unwrap().path());
    let pages = pages.filter(|path| path.extension().is_some_and(|it| it == "md")).chain([root.join("README.md")]);
    let pages = pages.map(|page| (page.display().to_string(), fs::read_to_string(page).unwrap()));
    let operators = crate::Gateway::new().operators().into_iter().map(|operator| (operator.name, operator.text));
    let mut seen = 0;
    for (name, text) in pages.chain(operators) {
        for block in text.split("```").skip(1).step_by(2) {
            let commands = commands_in(block);
            seen += commands.len();
            commands.iter().for_each(|words| assert_parses(words, &name));
        }
    }
    assert!(seen > 60, "only {seen} commands were found");
}
