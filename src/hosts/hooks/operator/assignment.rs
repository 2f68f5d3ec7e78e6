//! Which task an operator was given, and when. It is read from the foreman's words, which the operator cannot choose.

use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;

use super::input::Message;
use crate::model::Result;
use crate::store::{Among, Query, Store};
use crate::work::order::ORDER;

pub(crate) struct Assignment {
    pub(crate) task: Option<String>,
    /// In microseconds since the epoch.
    pub(crate) started: Option<i64>,
}

impl Assignment {
    /// The task that the foreman named last. It started with the first message since another task was named.
    pub(crate) fn find(store: &Store, messages: &[Message]) -> Result<Self> {
        let orders = store.select(&Query { among: Among::RecordsOfKind(ORDER), ..Query::default() })?;
        let ordered: Vec<&str> = orders.iter().filter_map(|row| row.task.as_deref()).collect();
        let mut found = Self { task: None, started: messages.first().and_then(|first| first.sent) };
        for Message { text, sent } in messages {
            let mentioned = || ordered.iter().find(|task| mentions(text, task)).map(|task| (*task).to_owned());
            // A follow-up that merely mentions another task does not change the subject.
            let task = stated_task(text).or_else(|| found.task.is_none().then(mentioned)?);
            if task.is_some() && task != found.task {
                found = Self { started: if found.task.is_some() { *sent } else { found.started }, task };
            }
        }
        Ok(found)
    }
}

/// The ways in which a message says which task it is about, the surest first.
fn stated_task(text: &str) -> Option<String> {
    static FORMS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        let id = r#"(?:`([^`\n]+)`|'([^'\n]+)'|"([^"\n]+)"|([^\s`'"*,;()，。；（）]*[^\s`'"*,;()，。；（）.:]))"#;
        [
            r"for this order belongs to the task:\s+(\S[^\r\n]*)".to_owned(),
            format!(r"(?i)(?:\btask[ _]id|任务\s*(?:id|编号))\**\s*[:：=][ *]*{id}"),
            format!(r"\border +(?:--show +{id}|{id} +--show)"),
            format!(r"--task-id[ =]{id}"),
        ]
        .map(|pattern| Regex::new(&pattern).expect("a valid pattern"))
    });
    let found = FORMS.iter().find_map(|form| form.captures(text))?;
    Some(found.iter().skip(1).flatten().next()?.as_str().trim_end().to_owned())
}

/// An id that is a plain word, such as `login`, counts only where it is called a task or an order.
fn mentions(text: &str, task: &str) -> bool {
    let is_in_id = |c: char| c.is_ascii_alphanumeric() || "-_/".contains(c);
    let is_plain = task.chars().all(char::is_alphabetic) || task.chars().all(char::is_numeric);
    text.match_indices(task).any(|(at, _)| {
        let (before, after) = (&text[..at], &text[at + task.len()..]);
        let lead = before.trim_end_matches([' ', '`', '"', '\'', '*', ':', '：']);
        let is_introduced = ["task", "Task", "order", "Order", "任务", "工单"].iter().any(|word| lead.ends_with(word));
        !before.ends_with(is_in_id) && !after.starts_with(is_in_id) && (!is_plain || is_introduced)
    })
}

/// The log folder that the commands of a printed order name.
pub(crate) fn log_folder(messages: &[Message]) -> Option<PathBuf> {
    let lines = messages.iter().rev().flat_map(|message| message.text.lines());
    let mut commands = lines.filter_map(|line| line.trim_start().strip_prefix("cli-gateway --dir "));
    commands.find_map(|rest| Some(PathBuf::from(shlex::Shlex::new(rest).next()?)).filter(|dir| dir.is_dir()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_task_is_read_as_foremen_write_it() {
        for text in [
            "Task id: fix-登录.",
            "- **Task ID:** `fix-登录`, please",
            "任务ID：fix-登录。",
            "Run `cli-gateway order fix-登录 --show`.",
            "Use --task-id=fix-登录\r\n",
            "Every call that you make for this order belongs to the task:\r\n\r\n    fix-登录\r\n\r\n> Task id: other",
        ] {
            assert_eq!(stated_task(text).as_deref(), Some("fix-登录"), "{text}");
        }
        assert_eq!(stated_task("Task: fix the login"), None);
    }

    #[test]
    fn a_word_of_the_prose_is_not_taken_for_a_task() {
        assert!(mentions("Carry out fix-login.", "fix-login") && mentions("Do the order `login`.", "login"));
        assert!(!mentions("Fix the login.", "login") && !mentions("Do fix-login-2.", "fix-login"));
    }
}
