//! Claude Code's `settings.json` with the hook in it. All but the list of `SubagentStop` hooks stays byte for byte.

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

const EVENT: &str = "SubagentStop";
/// The words that end our command, wherever the program is.
pub(crate) const HOOK_SUBCOMMAND: [&str; 2] = ["hook", "subagent-stop"];
const MAX_SETTINGS: u64 = 16 << 20;

/// A settings file that has been read and understood, so that it can be refused before anything is written.
pub(crate) struct Settings {
    pub(crate) path: PathBuf,
    text: String,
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
        with_hook(&text, "", "").map_err(|why| refusal(&path, &why))?;
        Ok(Self { path, text })
    }

    /// Says whether the file had to change.
    pub(crate) fn add_hook(&self, matcher: &str, command: &str) -> Result<bool> {
        let text = with_hook(&self.text, matcher, command).map_err(|why| refusal(&self.path, &why))?;
        if text == self.text {
            return Ok(false);
        }
        replace(&self.path, &text).at("write", &self.path).map(|()| true)
    }
}

fn refusal(path: &Path, why: &str) -> Error {
    Error::usage(format!(
        "cannot add the hook to {}: {why}. The file is as it was; mend it and try again",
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

fn with_hook(settings: &str, matcher: &str, command: &str) -> Result<String, String> {
    let json = settings.trim_start_matches('\u{feff}');
    if json.trim().is_empty() {
        return with_hook(&format!("{}{{}}\n", &settings[..settings.len() - json.len()]), matcher, command);
    }
    let root = serde_json::from_str::<&RawValue>(json).map_err(|error| format!("it is not valid JSON: {error}"))?.get();
    let document = Document::new(settings);
    let fresh = || with_ours(Vec::new(), matcher, command);
    let Some(hooks) = member(root, "hooks").map_err(|_| "it is no JSON object")? else {
        return Ok(document.insert(root, 1, "hooks", &json!({ EVENT: fresh() })));
    };
    let Some(list) = member(hooks, EVENT).map_err(|_| "its `hooks` is no object")? else {
        return Ok(document.insert(hooks, 2, EVENT, &fresh().into()));
    };
    let groups: Vec<Value> = serde_json::from_str(list).map_err(|_| format!("its `hooks.{EVENT}` is no list"))?;
    let wanted = with_ours(groups.clone(), matcher, command);
    Ok(if wanted == groups { settings.into() } else { document.splice(list, &document.render(&wanted.into(), 2)) })
}

/// The text of a member's value. Of two with one name the last counts, as in the host.
fn member<'a>(object: &'a str, key: &str) -> serde_json::Result<Option<&'a str>> {
    Ok(serde_json::from_str::<HashMap<String, &RawValue>>(object)?.remove(key).map(RawValue::get))
}

/// Ours has a group to itself, since it decides the matcher. It keeps what the user added to it, such as a timeout.
fn with_ours(groups: Vec<Value>, matcher: &str, command: &str) -> Vec<Value> {
    let (mut kept, mut place, mut own_hook) = (Vec::new(), None, None);
    for mut group in groups {
        if let Some(hooks) = group.get_mut("hooks").and_then(Value::as_array_mut)
            && let Some(ours) = hooks.iter().find(|hook| is_ours(hook, command)).cloned()
        {
            own_hook.get_or_insert(ours);
            hooks.retain(|hook| !is_ours(hook, command));
            if hooks.is_empty() {
                place.get_or_insert((kept.len(), group));
                continue;
            }
        }
        kept.push(group);
    }
    let mut hook = own_hook.unwrap_or_else(|| json!({ "type": "command" }));
    hook["command"] = command.into();
    let (at, mut group) = place.unwrap_or((kept.len(), json!({})));
    group["matcher"] = matcher.into();
    group["hooks"] = json!([hook]);
    kept.insert(at, group);
    kept
}

/// A command that the user wrapped, or gave operators of their own, is theirs.
fn is_ours(hook: &Value, command: &str) -> bool {
    let words = hook["command"].as_str().and_then(shlex::split).unwrap_or_default();
    let is_gateway = |program: &String| program.rsplit('/').next().is_some_and(|name| name.starts_with("cli-gateway"));
    let is_plain = words.len() == 3 || (words.len() == 5 && words[1] == "--dir");
    hook["command"] == command
        || (is_plain && is_gateway(&words[0]) && words.ends_with(&HOOK_SUBCOMMAND.map(String::from)))
}

/// The file's text, and the way in which it is laid out.
struct Document<'a> {
    text: &'a str,
    newline: &'static str,
    indent: &'a str,
}

impl<'a> Document<'a> {
    fn new(text: &'a str) -> Self {
        let indents = text.lines().filter_map(|line| Some(&line[..line.find(|c| c != ' ' && c != '\t')?]));
        let indent = indents.into_iter().find(|indent| !indent.is_empty()).unwrap_or("  ");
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

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn only_our_hook_is_added_and_only_once(
            before in r#"("a": ?(1\.50|"收 \}"|\[\]|\{"hooks": 1\}),\r?\n?\t?)?"#,
            hooks in r#"("b": 1|"hooks": \{ ?("Stop": \[\]|"SubagentStop": \[(7|\{"hooks": \[\{"command": "x"\}\]\})?\])?\})"#,
            after in "(, \"z\": null)?[ \n]?",
        ) {
            let old = format!("{{{before}{hooks}{after}}}\n");
            let new = with_hook(&old, "m", "c").unwrap();
            prop_assert_eq!(&with_hook(&new, "m", "c").unwrap(), &new);
            prop_assert!(new[1..].starts_with(&before));
            let mut wanted: Value = old.parse().unwrap();
            let mut groups = wanted["hooks"][EVENT].as_array().cloned().unwrap_or_default();
            groups.push(json!({ "matcher": "m", "hooks": [{ "type": "command", "command": "c" }] }));
            wanted["hooks"][EVENT] = groups.into();
            prop_assert_eq!(new.parse::<Value>().unwrap().to_string(), wanted.to_string());
        }
    }
}
