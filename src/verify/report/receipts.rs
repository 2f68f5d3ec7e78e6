//! The receipts on one line of a report, as agents write them.

use std::sync::LazyLock;

use regex::Regex;

/// A field's name in any letters that look like it, so that a false field cannot pass for prose.
static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?xi)
        (?: (?<seal>[sѕｓ][eеｅ][aаαａ][lӏｌ]) | (?<exit>[eеｅ][xхｘ][iіｉ][tｔ])
          | (?<duration>[dԁ]ur[aа]t[iі][oоο]n) | (?<verdict>v[eе]r[dԁ][iі][cс]t) | (?<log>[lӏｌ][oоοｏ][gｇ]) )
        [`*"']* \s* (?<sign>[=＝:：]) [\s`*"'<“「]*"#;
    Regex::new(pattern).expect("a valid pattern")
});
static VALUE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[-−+]?[\w--[_\p{Han}]]+(?:\.[0-9]+[a-z]*)?").expect("a valid pattern"));
static INVISIBLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\p{Default_Ignorable_Code_Point}").expect("a valid pattern"));
/// How the gateway names a log, which tells one from a program's own `log=/var/app.log`.
static LOG_NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[0-9]{8}-[0-9]{6}-").expect("a valid pattern"));
const LABEL: &str = "cli-gateway:";
/// Where a path that is none of ours probably ends.
const PUNCTUATION: &str = "`'\"*)]>,;|，。；、）】」”";

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Key {
    Seal,
    Exit,
    Duration,
    Verdict,
    Log,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Field {
    pub(crate) key: Key,
    pub(crate) value: String,
}

/// A receipt, or the part of one that stands on a line.
#[derive(Debug, Default)]
pub(crate) struct Receipt {
    /// The ways to read the path, shortest first: it may hold spaces, and even `.log`.
    pub(crate) paths: Vec<String>,
    /// All but `log=`. A field that is stated twice is checked twice.
    pub(crate) fields: Vec<Field>,
}

impl Receipt {
    pub(crate) fn get(&self, key: Key) -> Option<&str> {
        self.fields.iter().find(|field| field.key == key).map(|field| field.value.as_str())
    }

    /// Whether it can only be meant as one of the gateway's.
    pub(crate) fn is_ours(&self) -> bool {
        self.get(Key::Seal).is_some() || self.paths.iter().any(|path| LOG_NAME.is_match(path))
    }

    pub(crate) fn is_whole(&self) -> bool {
        !self.paths.is_empty() && self.get(Key::Seal).is_some() && self.get(Key::Exit).is_some()
    }

    /// Whether the two state different things, and so may be parts of one receipt.
    pub(crate) fn complements(&self, other: &Self) -> bool {
        let in_both = |key| self.get(key).is_some() && other.get(key).is_some();
        (self.paths.is_empty() || other.paths.is_empty())
            && ![Key::Seal, Key::Exit, Key::Duration, Key::Verdict].into_iter().any(in_both)
    }
}

#[derive(Debug, Default)]
pub(crate) struct ReceiptLine {
    pub(crate) receipts: Vec<Receipt>,
    /// It has the word that each printed receipt starts with.
    pub(crate) is_labelled: bool,
    /// It has words that are no part of a receipt.
    pub(crate) has_prose: bool,
}

pub(crate) fn scan(line: &str) -> ReceiptLine {
    let line = INVISIBLE.replace_all(line, "");
    let in_a_word = |at: usize| line[..at].ends_with(|c: char| c.is_ascii_alphanumeric() || "_-".contains(c));
    let names: Vec<_> = FIELD.captures_iter(&line).filter(|name| !in_a_word(name.get_match().start())).collect();
    let (mut found, mut prose, mut done) = (Vec::new(), String::new(), 0);
    for (place, name) in names.iter().enumerate() {
        let whole = name.get_match();
        let keys = [Key::Seal, Key::Exit, Key::Duration, Key::Verdict];
        let key = keys.into_iter().find(|key| name.name(&key.to_string()).is_some()).unwrap_or(Key::Log);
        let next = names.get(place + 1).map_or(line.len(), |next| next.get_match().start());
        let rest = &line[whole.end()..next];
        let values = match key {
            Key::Log => paths_in(rest, !found.is_empty()),
            _ => VALUE.find(rest).map(|value| value.as_str().to_owned()).into_iter().collect(),
        };
        let Some(value) = values.first() else { continue };
        if matches!(&name["sign"], ":" | "：") && !is_typical(key, value) {
            continue;
        }
        prose.push_str(&line[done..whole.start()]);
        done = whole.end() + value.len();
        found.push((key, values));
    }
    prose.push_str(&line[done..]);
    let words = [LABEL, "receipt", "回执"].iter().fold(prose.to_lowercase(), |words, label| words.replace(label, ""));
    ReceiptLine {
        receipts: group(found),
        is_labelled: prose.contains(LABEL),
        has_prose: words.contains(char::is_alphanumeric),
    }
}

/// Prose is full of colons, so `exit: the door` is no field, though `exit: 0` is.
fn is_typical(key: Key, value: &str) -> bool {
    match key {
        Key::Seal => value.len() >= 8 && value.bytes().all(|byte| byte.is_ascii_hexdigit()),
        Key::Exit => value.parse::<i64>().is_ok(),
        Key::Duration => value.strip_suffix("ms").is_some_and(|ms| ms.parse::<u64>().is_ok()),
        Key::Verdict => ["ok", "failed", "incomplete"].contains(&value),
        Key::Log => LOG_NAME.is_match(value),
    }
}

fn paths_in(text: &str, follows_a_field: bool) -> Vec<String> {
    let ends = [".log", ".record"].into_iter().flat_map(|suffix| text.match_indices(suffix));
    let is_whole = |&end: &usize| !text[end..].starts_with(|c: char| c.is_ascii_alphanumeric() || "/\\_-".contains(c));
    let mut ends: Vec<usize> = ends.map(|(at, suffix)| at + suffix.len()).filter(is_whole).take(8).collect();
    ends.sort_unstable();
    let word = text.split(|c: char| c.is_whitespace() || PUNCTUATION.contains(c)).next().unwrap_or_default();
    // `log=debug` in prose is no receipt, but one with a field or a path is, whatever it names.
    if ends.is_empty() && !word.is_empty() && (follows_a_field || word.contains(['/', '\\'])) {
        ends.push(word.len());
    }
    ends.into_iter().map(|end| text[..end].to_owned()).collect()
}

/// Fields belong to the next `log=`, or to the one before them if the line starts with a `log=`.
fn group(found: Vec<(Key, Vec<String>)>) -> Vec<Receipt> {
    let logs_lead = found.first().is_some_and(|(key, _)| *key == Key::Log);
    let mut logs_left = found.iter().filter(|(key, _)| *key == Key::Log).count();
    let mut receipts: Vec<Receipt> = Vec::new();
    for (key, mut values) in found {
        let is_next = |last: &Receipt| match key {
            Key::Log => !last.paths.is_empty(),
            _ if last.paths.is_empty() => key == Key::Seal && logs_left == 0 && last.get(key).is_some(),
            _ => !logs_lead && logs_left > 0,
        };
        let mut receipt = receipts.pop_if(|last| !is_next(last)).unwrap_or_default();
        if key == Key::Log {
            receipt.paths = values;
            logs_left -= 1;
        } else {
            receipt.fields.extend(values.pop().map(|value| Field { key, value }));
        }
        receipts.push(receipt);
    }
    receipts
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn a_receipt_is_found_whatever_surrounds_it(
            before in "(|- |1\\. |`|\\*\\*|回执：|\\| a \\| |\\()",
            folder in "(/|C:\\\\)[a-z 日志]{1,8}",
            after in "(|`|\\*\\*|。|\\.|\\), and so on|，见上| \\|)",
        ) {
            let found = scan(&format!("{before}cli-gateway: seal=00ff exit=3 duration=1ms log={folder}/x.log{after}"));
            prop_assert_eq!(found.receipts.len(), 1);
            let receipt = &found.receipts[0];
            prop_assert_eq!(&receipt.paths, &[format!("{folder}/x.log")]);
            prop_assert_eq!((receipt.get(Key::Seal), receipt.get(Key::Exit)), (Some("00ff"), Some("3")));
        }
    }
}
