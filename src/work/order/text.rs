//! An order as the text that is handed to an operator.

use std::path::Path;

use super::Order;
use crate::base::files;
use crate::base::text::{printable, shell_quote};
use crate::spec::cli::Access;
use crate::work::checks::Baseline;

impl Order {
    /// The work order in Markdown, with all that an operator needs to carry it out.
    pub fn markdown(&self) -> String {
        let goal: Vec<String> = self.goal.lines().map(|line| format!("> {}", printable(line))).collect();
        let mut parts = vec![
            "# Work order".into(),
            "Every call that you make for this order belongs to the task:".into(),
            code([&self.task]),
            "## Goal".into(),
            goal.join("\n"),
        ];
        parts.extend(self.scope_section());
        parts.extend(self.method_section());
        parts.extend(self.checks_section());
        parts.extend(self.report_section());
        parts.join("\n\n") + "\n"
    }

    /// What the agent that does the work is told.
    pub fn prompt(&self) -> String {
        let mut parts = vec![self.goal.trim().to_owned(), "# How the work is judged".into()];
        parts.extend(self.bounds_section());
        if !self.terms.checks.is_empty() {
            let rule = "These checks must pass. They run in a clean copy, so a change to ignored files or installed packages does not count.";
            parts.extend([rule.into(), code(self.terms.check_commands())]);
            parts.extend(self.test_rules());
        }
        parts.push(
            "If that cannot be done honestly, as when a test is wrong or an old test must change, do not work around it. \
             Start your answer with the line `Outcome: blocked`, and give the reason. That is a good answer, and the user will read it."
                .into(),
        );
        parts.join("\n\n") + "\n"
    }

    fn scope_section(&self) -> Vec<String> {
        let place = match self.origin {
            Some(_) => "Work only in this git worktree, which was made for the task:",
            None => "Work in this tree:",
        };
        [vec!["## Scope".into(), place.into(), code([&self.root])], self.bounds_section()].concat()
    }

    fn bounds_section(&self) -> Vec<String> {
        let mut parts = Vec::new();
        if self.terms.read_only {
            parts.push("The order is read-only: no file may change.".into());
            return parts;
        }
        if self.terms.scope.is_empty() {
            parts.push("At least one file must change.".into());
        } else {
            parts.push("At least one file must change, and each must match one of these globs:".into());
            parts.push(code(&self.terms.scope));
        }
        if !self.terms.protect.is_empty() {
            parts.extend(["No file that matches one of these may change:".into(), code(&self.terms.protect)]);
        }
        parts
    }

    fn method_section(&self) -> Vec<String> {
        let (rule, commands) = if self.delegates.is_empty() {
            let rule = "Make every change through a recorded call, with any CLI or command. \
                        A file that changes outside such a call gets the work rejected. \
                        Some agents write no file unless `ask` has `--access edit`.";
            (rule, vec![self.ask("CLI", None), self.call("run", &["--", "COMMAND"])])
        } else {
            let rule = "Prompt each of these CLIs, until it has a call that ends `ok`. Change no file yourself: \
                        one that changes before, between or after their calls gets the work rejected.";
            let commands = self.delegates.iter().map(|delegate| match delegate.takes_prompts {
                true => self.ask(&delegate.name, delegate.access),
                false => self.call("run-cli", &[&delegate.name, "ARGUMENTS"]),
            });
            (rule, commands.collect())
        };
        let advice =
            "Without a prompt, `ask` sends the goal and the terms. Run nothing else in the tree while a call runs.";
        vec!["## How to do it".into(), rule.into(), code(commands), advice.into()]
    }

    fn checks_section(&self) -> Vec<String> {
        if self.terms.checks.is_empty() {
            return Vec::new();
        }
        let commands = self.terms.checks.iter().map(|check| {
            let argv: Vec<&str> = check.argv.iter().map(String::as_str).collect();
            let folder = if check.in_root { &self.root } else { &self.folder };
            if check.registered {
                self.call_in(folder, "run-cli", &argv)
            } else {
                self.call_in(folder, "run", &[&["--"], &argv[..]].concat())
            }
        });
        let rule = "Each of these must pass, and is run in a clean copy when the work is judged.";
        [vec!["## Completion criteria".into(), rule.into(), code(commands)], self.test_rules()].concat()
    }

    fn test_rules(&self) -> Vec<String> {
        let (terms, mut parts) = (&self.terms, Vec::new());
        if let Some(Baseline { failing, .. }) = self.baseline.as_ref().filter(|it| !it.failing.is_empty()) {
            parts.extend(["These fail now:".into(), code(failing.iter().take(30))]);
        }
        if !terms.known_failures.is_empty() {
            parts.extend(["Those that match one of these may go on failing:".into(), code(&terms.known_failures)]);
        }
        if terms.read_only {
            return parts;
        }
        parts.push("No test may be removed or skipped, and the old tests must pass as they are written now. New tests and new cases are welcome.".into());
        if !terms.allow.is_empty() {
            parts.extend(["Only in these files may old tests be changed or removed:".into(), code(&terms.allow)]);
        }
        if !terms.keep_green {
            parts.push(
                "A test must show that the work does something: one that fails without it, and passes with it.".into(),
            );
        }
        parts
    }

    fn report_section(&self) -> Vec<String> {
        let rule = "Write a report in Markdown, in a file outside the tree. Name each changed file. Copy in the receipt \
                    of every call that you rely on and of every call that failed: it is the call's last line on stderr, \
                    which starts with `cli-gateway:`. A block quote after a receipt must be that call's exact words. \
                    Last, have the work judged. Say `Outcome: done` only if this accepts it:";
        let command = self.command(&["accept", "--report", "REPORT.md", "--", &self.task]);
        vec!["## Report".into(), rule.into(), code([command])]
    }

    fn ask(&self, cli: &str, access: Option<Access>) -> String {
        match access {
            Some(level) => self.call("ask", &["--access", &level.to_string(), cli, "PROMPT"]),
            None => self.call("ask", &[cli, "PROMPT"]),
        }
    }

    fn call(&self, subcommand: &str, rest: &[&str]) -> String {
        self.call_in(&self.folder, subcommand, rest)
    }

    fn call_in(&self, folder: &str, subcommand: &str, rest: &[&str]) -> String {
        let task = format!("--task-id={}", self.task);
        self.command(&[&[subcommand, &task, "--cwd", folder], rest].concat())
    }

    /// It names the log folder unless that is the default, since the operator's environment may differ.
    fn command(&self, words: &[&str]) -> String {
        let default = files::home().map(|home| home.join(".cli-gateway").join("logs"));
        let folder = self.record.as_ref().and_then(|record| Path::new(&record.log_path).parent());
        let mut line = vec!["cli-gateway"];
        if let Some(folder) = folder.filter(|folder| Some(*folder) != default.as_deref()).and_then(Path::to_str) {
            line.extend(["--dir", folder]);
        }
        shell_quote(&[&line, words].concat())
    }
}

/// An indented block, which no text inside it can end.
fn code(lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    lines.into_iter().map(|line| format!("    {}", printable(line.as_ref()))).collect::<Vec<_>>().join("\n")
}
