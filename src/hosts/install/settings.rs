//! A host's settings with our hooks in them. All but the lists of those hooks' events stays byte for byte.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::base::files;
use crate::base::units::show_size;
use crate::model::{Context, Error, Result};

const MAX_SETTINGS: u64 = 16 << 20;

/// A settings file that has been read and understood, so that it can be refused before anything is written.
pub(crate) struct Settings {
    pub(crate) path: PathBuf,
    text: String,
    saved: String,
}

impl Settings {
    pub(crate) fn read(path: PathBuf) -> Result<Self> {
        let mut bytes = Vec::new();
        match File::open(&path).and_then(|file| file.take(MAX_SETTINGS + 1).read_to_end(&mut bytes)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            read => drop(read.at("read", &path)?),
        }
        if bytes.len() as u64 > MAX_SETTINGS {
            return Err(refusal(&path, &format!("it is larger than the limit of {}", show_size(MAX_SETTINGS))));
        }
        let text = String::from_utf8(bytes).map_err(|_| refusal(&path, "it is not saved as UTF-8"))?;
        Ok(Self { path, saved: text.clone(), text })
    }

    /// Puts the hook in, or with `is_wanted` false takes it out. Nothing is written yet.
    pub(crate) fn set(&mut self, hook: &Hook<'_>, is_wanted: bool) -> Result<()> {
        self.text = with_hook(&self.text, hook, is_wanted).map_err(|why| refusal(&self.path, &why))?;
        Ok(())
    }

    /// What a file that is new or empty starts as.
    pub(crate) fn or_else(self, text: String) -> Self {
        if self.text.trim().is_empty() { Self { text, ..self } } else { self }
    }

    /// Our hook for the event: its place among the groups and within its own, and its settings.
    pub(crate) fn find(&self, hook: &Hook<'_>) -> Option<(usize, usize, Value)> {
        let root: Value = serde_json::from_str(self.text.trim_start_matches('\u{feff}')).ok()?;
        root["hooks"][hook.event].as_array()?.iter().enumerate().find_map(|(place, group)| {
            let hooks = group["hooks"].as_array().map_or(std::slice::from_ref(group), Vec::as_slice);
            hooks.iter().enumerate().find(|(_, it)| hook.is_ours(it)).map(|(inner, it)| (place, inner, it.clone()))
        })
    }

    /// Says whether the file had to change.
    pub(crate) fn save(&self) -> Result<bool> {
        if self.text == self.saved {
            return Ok(false);
        }
        self.path
            .parent()
            .into_iter()
            .try_for_each(fs::create_dir_all)
            .and_then(|()| replace(&self.path, &self.text))
            .at("write", &self.path)
            .map(|()| true)
    }
}

/// One of our hooks, as a host's settings have it.
pub(crate) struct Hook<'a> {
    pub(crate) event: &'a str,
    pub(crate) matcher: Option<&'a str>,
    /// The program with its own options, and the words after that.
    pub(crate) program: &'a str,
    pub(crate) words: &'a [&'a str],
    pub(crate) timeout: Option<(&'a str, u64)>,
    pub(crate) has_groups: bool,
}

fn refusal(path: &Path, why: &str) -> Error {
    Error::usage(format!(
        "cannot change the hooks in {}: {why}. The file is as it was; mend it and try again",
        path.display()
    ))
}

/// Whole or not at all, through any link, and with the permissions that the file had.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    if !path.exists() {
        return fs::write(path, text);
    }
    let real = files::real_path(path)?;
    // A rename alone would also replace a file that is read-only.
    let permissions = File::options().append(true).open(&real)?.metadata()?.permissions();
    let mut file = tempfile::NamedTempFile::new_in(real.parent().unwrap_or(&real))?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(permissions)?;
    file.persist(real).map(drop).map_err(|error| error.error)
}

fn with_hook(settings: &str, hook: &Hook<'_>, is_wanted: bool) -> Result<String, String> {
    let (json, event) = (settings.trim_start_matches('\u{feff}'), hook.event);
    if json.trim().is_empty() {
        let empty = format!("{}{{}}\n", &settings[..settings.len() - json.len()]);
        return if is_wanted { with_hook(&empty, hook, true) } else { Ok(settings.into()) };
    }
    let root = serde_json::from_str::<&RawValue>(json).map_err(|error| format!("it is not valid JSON: {error}"))?.get();
    let (document, fresh) = (Document::new(settings), || hook.among(Vec::new(), true));
    let hooks = member(root, "hooks").map_err(|_| "it is no JSON object")?;
    let list = hooks.map(|hooks| member(hooks, event).map_err(|_| "its `hooks` is no object")).transpose()?.flatten();
    let (hooks, list) = match (hooks, list) {
        (Some(hooks), Some(list)) => (hooks, list),
        _ if !is_wanted => return Ok(settings.into()),
        (Some(hooks), _) => return Ok(document.insert(hooks, 2, event, &fresh().into())),
        _ => return Ok(document.insert(root, 1, "hooks", &json!({ event: fresh() }))),
    };
    let groups: Vec<Value> = serde_json::from_str(list).map_err(|_| format!("its `hooks.{event}` is no list"))?;
    Ok(match hook.among(groups.clone(), is_wanted) {
        wanted if wanted == groups => settings.into(),
        wanted if !wanted.is_empty() => document.splice(list, &document.render(&wanted.into(), 2)),
        _ if serde_json::from_str::<HashMap<String, &RawValue>>(hooks).is_ok_and(|all| all.len() == 1) => {
            document.remove(root, hooks)
        }
        _ => document.remove(hooks, list),
    })
}

/// The text of a member's value. Of two with one name the last counts, as in the host.
fn member<'a>(object: &'a str, key: &str) -> serde_json::Result<Option<&'a str>> {
    Ok(serde_json::from_str::<HashMap<String, &RawValue>>(object)?.remove(key).map(RawValue::get))
}

impl Hook<'_> {
    fn command(&self) -> String {
        format!("{} {}", self.program, self.words.join(" "))
    }

    /// Ours has a group to itself, since it decides the matcher. It keeps what the user added to it, such as a timeout.
    fn among(&self, groups: Vec<Value>, is_wanted: bool) -> Vec<Value> {
        let (mut kept, mut place, mut own_hook) = (Vec::new(), None, None);
        for mut group in groups {
            if self.is_ours(&group) {
                place.get_or_insert((kept.len(), json!({})));
                own_hook.get_or_insert(group);
                continue;
            }
            if let Some(hooks) = group.get_mut("hooks").and_then(Value::as_array_mut)
                && let Some(ours) = hooks.iter().find(|hook| self.is_ours(hook)).cloned()
            {
                own_hook.get_or_insert(ours);
                hooks.retain(|hook| !self.is_ours(hook));
                if hooks.is_empty() {
                    place.get_or_insert((kept.len(), group));
                    continue;
                }
            }
            kept.push(group);
        }
        let mut hook = own_hook.unwrap_or_else(|| json!({ "type": "command" }));
        hook["command"] = self.command().into();
        if let Some((key, value)) = self.timeout.filter(|(key, _)| hook.get(key).is_none()) {
            hook[key] = value.into();
        }
        let (at, mut group) = place.unwrap_or((kept.len(), json!({})));
        self.matcher.into_iter().for_each(|matcher| group["matcher"] = matcher.into());
        group["hooks"] = json!([hook]);
        kept.splice(at..at, is_wanted.then_some(if self.has_groups { group } else { hook }));
        kept
    }

    /// A command that the user wrapped, or gave operators of their own, is theirs.
    fn is_ours(&self, hook: &Value) -> bool {
        let words = hook["command"].as_str().and_then(shlex::split).unwrap_or_default();
        let is_gateway =
            |program: &String| program.rsplit('/').next().is_some_and(|name| name.starts_with("cli-gateway"));
        let rest =
            words.get(if words.get(1).is_some_and(|word| word == "--dir") { 3 } else { 1 }..).unwrap_or_default();
        let is_this_program = |program: &String| std::env::current_exe().is_ok_and(|it| it == Path::new(program));
        let is_ours = || is_gateway(&words[0]) || is_this_program(&words[0]);
        hook["command"] == self.command() || (rest == self.words && is_ours())
    }
}

/// The file's text, and the way in which it is laid out.
struct Document<'a> {
    text: &'a str,
    newline: &'static str,
    indent: &'a str,
}

impl<'a> Document<'a> {
    fn new(text: &'a str) -> Self {
        // Only the first member is known to stand at the first depth.
        let before_it = text.split('"').next().and_then(|start| start.rsplit_once('\n'));
        let is_indent = |it: &&str| !it.is_empty() && it.bytes().all(|byte| b" \t".contains(&byte));
        let indent = before_it.map(|(_, indent)| indent).filter(is_indent).unwrap_or("  ");
        Self { text, newline: if text.contains("\r\n") { "\r\n" } else { "\n" }, indent }
    }

    fn new_line(&self, depth: usize) -> String {
        format!("{}{}", self.newline, self.indent.repeat(depth))
    }

    fn render(&self, value: &Value, depth: usize) -> String {
        let mut out = Serializer::with_formatter(Vec::new(), PrettyFormatter::with_indent(self.indent.as_bytes()));
        value.serialize(&mut out).expect("a value can be written to memory");
        String::from_utf8_lossy(&out.into_inner()).replace('\n', &self.new_line(depth))
    }

    /// `part` is a slice of the text.
    fn splice(&self, part: &str, new: &str) -> String {
        let start = part.as_ptr().addr() - self.text.as_ptr().addr();
        [&self.text[..start], new, &self.text[start + part.len()..]].concat()
    }

    /// Takes out of `object` the member that has this value. Both are slices of the text, and its key has no quote in it.
    fn remove(&self, object: &str, value: &str) -> String {
        let (before, after) = object.split_at(value.as_ptr().addr() - object.as_ptr().addr());
        let (before, after) = (before.rsplitn(3, '"').last().unwrap_or_default().trim_end(), &after[value.len()..]);
        match before.strip_suffix(',') {
            Some(before) => self.splice(object, &format!("{before}{after}")),
            None => self.splice(object, &format!("{{{}", after.trim_start().trim_start_matches(','))),
        }
    }

    /// Adds a last member to `object`, a slice of the text whose members stand at this depth.
    fn insert(&self, object: &str, depth: usize, key: &str, value: &Value) -> String {
        let members = object[..object.len() - 1].trim_end();
        let (comma, value) = (if members == "{" { "" } else { "," }, self.render(value, depth));
        let (open, close) = (self.new_line(depth), self.new_line(depth - 1));
        self.splice(object, &format!("{members}{comma}{open}\"{key}\": {value}{close}}}"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const EVENT: &str = "SubagentStop";

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn only_our_hook_is_added_and_only_once(
            before in r#"("a": ?(1\.50|"收 \}"|\[\]|\{"hooks": 1\}),\r?\n?\t?)?"#,
            hooks in r#"("b": 1|"hooks": \{ ?("Stop": \[\]|"SubagentStop": \[(7|\{"hooks": \[\{"command": "x"\}\]\})?\])?\})"#,
            after in "(, \"z\": null)?[ \n]?",
        ) {
            let old = format!("{{{before}{hooks}{after}}}\n");
            let hook = Hook { event: EVENT, matcher: Some("m"), program: "c", words: &["w"], timeout: None, has_groups: true };
            let new = with_hook(&old, &hook, true).unwrap();
            prop_assert_eq!(&with_hook(&new, &hook, true).unwrap(), &new);
            let undone = with_hook(&new, &hook, false).unwrap();
            prop_assert!(undone.parse::<Value>().is_ok() && !undone.contains("c w") && undone[1..].contains(before.trim_end().trim_end_matches(',')));
            prop_assert!(with_hook(&undone, &hook, true).unwrap().len() < new.len() + 20);
            prop_assert!(new[1..].starts_with(&before));
            let mut wanted: Value = old.parse().unwrap();
            let mut groups = wanted["hooks"][EVENT].as_array().cloned().unwrap_or_default();
            groups.push(json!({ "matcher": "m", "hooks": [{ "type": "command", "command": "c w" }] }));
            wanted["hooks"][EVENT] = groups.into();
            prop_assert_eq!(new.parse::<Value>().unwrap().to_string(), wanted.to_string());
        }
    }
}
