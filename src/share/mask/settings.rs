//! Secrets that are known by their name, as in `password=...`, told apart from code that only uses such a name.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// The end of a name, and what joins it to its value.
const NAME: &str = concat!(
    r"(?-u)(?i)(?:pass(?:word|wd|phrase)?|pwd|secret|token|credentials?|auth|key|密码|密钥|口令|令牌)",
    r#"(["']?\]?[ \t]*(?::=|=>|=|:|：)[ \t]*|[ \t]+|>)"#,
);
const PASSWORDS: [&str; 5] = ["password", "passwd", "passphrase", "密码", "口令"];
/// These also end other words, such as `bypass`.
const SHORT_PASSWORDS: [&str; 2] = ["pass", "pwd"];
/// A `key` alone is usually that of a map.
const KINDS_OF_KEY: [&str; 11] =
    ["api", "secret", "access", "private", "account", "app", "auth", "signing", "encryption", "master", "license"];
const NO_VALUES: [&str; 16] = [
    "true",
    "false",
    "null",
    "none",
    "nil",
    "undefined",
    "yes",
    "no",
    "str",
    "string",
    "bool",
    "boolean",
    "bytes",
    "any",
    "required",
    "optional",
];
/// No value is followed further, so that a line of many names takes time in proportion to its length.
const LONGEST_VALUE: usize = 8 << 10;
const LONGEST_NAME: usize = 80;
const LONGEST_REREAD: usize = 256;

static NAMES: LazyLock<Regex> = LazyLock::new(|| Regex::new(NAME).expect("a valid pattern"));
/// The start of an expression: a path such as `self.token`, a call, an index or a generic type.
static EXPRESSION: LazyLock<Regex> = LazyLock::new(|| {
    let word = "[A-Za-z_$][A-Za-z_]*[0-9]{0,3}";
    let path = format!(r"(?:(?:\??\.#?|::|->){word})+(?:$|[(\[<,;)}}!?|&:])");
    let call = r"!?[(\[<](?:$|.*[(),;>\]]$|[a-z_&.]+$)";
    Regex::new(&format!(r"(?-u)^[&*!(\[{{]*{word}(?:{path}|{call})")).expect("a valid pattern")
});
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let forms = r"\$(?:[A-Z_][A-Z_0-9]*|[a-z_]+|[0-9])|\$[{(].*|\{\{.*|\{\w*\}|<[\w -]*>|%\w+%|%[a-z]|[^[:alnum:]]*|\[REDACTED.*";
    let places = r"(?:~|\.\.?|/(?:home|Users|etc|usr|var|tmp|run|opt))/.*|https?://.*";
    Regex::new(&format!("(?-u)^(?:{forms}|{places})$")).expect("a valid pattern")
});

struct Setting<'a> {
    name: &'a str,
    /// People choose passwords, so these may be short, or plain words.
    is_password: bool,
    joint: &'a [u8],
    /// All that precedes the name.
    before: &'a [u8],
}

pub(crate) fn find(text: &[u8], found: &mut Vec<Range<usize>>) {
    let mut from = 0;
    while let Some(captures) = NAMES.captures_at(text, from) {
        let (word, Some(joint)) = (captures.get_match(), captures.get(1)) else { return };
        let is_in_name = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-".contains(byte);
        let start = word.start() - text[..word.start()].iter().rev().take(LONGEST_NAME).take_while(is_in_name).count();
        let name = str::from_utf8(&text[start..joint.start()]).unwrap_or_default();
        from = joint.end();
        let rest = &text[from..text.len().min(from + LONGEST_VALUE)];
        let Some(setting) = Setting::new(name, joint.as_bytes(), &text[..start]) else { continue };
        if let Some(value) = setting.secret_in(rest) {
            found.push(from + value.start..from + value.end);
            from += value.end;
        } else {
            // A long stretch of code is not read again for each name in it.
            from += setting.bare_length(rest).saturating_sub(LONGEST_REREAD);
        }
    }
}

impl<'a> Setting<'a> {
    /// `None` if the name is not that of a secret.
    fn new(name: &'a str, joint: &'a [u8], before: &'a [u8]) -> Option<Self> {
        let is_joined = match joint.trim_ascii() {
            b"" => name.starts_with("--"),
            b">" => before.ends_with(b"<"),
            _ => true,
        };
        let plain = name.to_ascii_lowercase().replace(['_', '-'], "");
        let is_password = PASSWORDS.iter().any(|word| plain.ends_with(word))
            || SHORT_PASSWORDS.iter().any(|word| plain.ends_with(word) && starts_word(name, name.len() - word.len()));
        let is_secret = match plain.strip_suffix("key") {
            Some(kind) => {
                KINDS_OF_KEY.iter().any(|known| kind.ends_with(known))
                    || name.ends_with("_KEY") && joint == b"="
                    || before.ends_with(b"?")
            }
            None => is_password || !["pass", "pwd", "pagetoken"].iter().any(|word| plain.ends_with(word)),
        };
        (is_joined && is_secret).then_some(Self { name, is_password, joint, before })
    }

    fn secret_in(&self, rest: &[u8]) -> Option<Range<usize>> {
        match rest.first()? {
            quote @ (b'"' | b'\'' | b'`') => {
                let value = 1..1 + quoted_length(&rest[1..], *quote)?;
                self.is_quoted_secret(&String::from_utf8_lossy(&rest[value.clone()])).then_some(value)
            }
            b'=' | b':' => None,
            _ => self.bare_secret(rest),
        }
    }

    fn is_quoted_secret(&self, value: &str) -> bool {
        // A quote that closes a string is followed by code.
        if is_placeholder(value) || value.starts_with([' ', ',', ')']) || value.contains("${") {
            return false;
        }
        if self.is_password {
            let is_label = !has_digit(value) && (value.to_lowercase().contains("pass") || !value.is_ascii());
            return value.len() >= 4 && !is_label;
        }
        let is_one_word =
            value.bytes().all(|byte| byte.is_ascii_alphabetic()) && !self.name.eq_ignore_ascii_case("token");
        let is_plausible = has_digit(value) || looks_random(value) || is_one_word && !names_a_secret(value);
        value.len() >= 8 && !value.contains(' ') && value.is_ascii() && is_plausible
    }

    fn bare_secret(&self, rest: &[u8]) -> Option<Range<usize>> {
        let word = str::from_utf8(&rest[..self.bare_length(rest)]).ok()?;
        let after = &rest[word.len()..];
        let ends_line =
            matches!(after.first(), None | Some(b'\n' | b'\r' | b'"')) && !word.ends_with([',', ';', '{', '(']);
        let is_variable = self.joint == b"=" && !self.name.bytes().any(|byte| byte.is_ascii_lowercase());
        let is_whole_line = ends_line && self.starts_line();
        let value = if is_whole_line { word } else { word.trim_end_matches([',', ';', '.', ')', '}', ']']) };
        if is_placeholder(value) || EXPRESSION.is_match(word.as_bytes()) && !looks_random(value) {
            return None;
        }
        let is_assigned = is_variable || self.is_flag() && self.joint == b"=";
        let is_secret = if self.before.ends_with(b".") && !is_whole_line && !is_assigned {
            // A field in minified code is followed by more code.
            value.len() >= 8 && has_digit(value) && value.bytes().all(|byte| byte.is_ascii_alphanumeric())
        } else if self.is_password {
            let is_stated = is_assigned || is_whole_line || self.joint == b"=" && value.len() >= 8;
            is_stated && !names_a_secret(value) || value.len() >= 6 && has_digit(value)
        } else {
            let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
            let is_code = value.starts_with(['(', '{', '[', '!', '&']) || value.contains(',');
            let is_plausible = is_assigned || has_digit(value) && !is_number && !is_code || looks_random(value);
            value.len() >= 8 && is_plausible
        };
        is_secret.then_some(0..value.len())
    }

    fn bare_length(&self, rest: &[u8]) -> usize {
        let in_query = self.before.ends_with(b"?") || self.before.ends_with(b"&");
        let in_json = self.joint.starts_with(b"\"");
        let ends = |at: &usize| match rest[*at] {
            b'"' | b'\'' | b'`' => true,
            b'&' => in_query,
            b',' | b'}' => in_json,
            b';' => self.before.ends_with(b";"),
            b'<' => self.joint == b">",
            // An escape is read in the next layer.
            b'\\' => rest.get(at + 1).is_none_or(|next| b"\"\\/nrtbfu".contains(next)),
            byte => !byte.is_ascii_graphic(),
        };
        (0..rest.len()).find(ends).unwrap_or(rest.len())
    }

    fn is_flag(&self) -> bool {
        let before = self.before.iter().rev().take(LONGEST_NAME);
        let before_sections = before.skip_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'.');
        self.name.starts_with("--") || before_sections.take(2).eq(b"--")
    }

    /// Whether only an indent, or the sections of a dotted name, precede the name on its line.
    fn starts_line(&self) -> bool {
        let line = self.before.iter().rev().take(LONGEST_NAME).take_while(|byte| !b"\n\"".contains(byte));
        line.skip_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'.').all(u8::is_ascii_whitespace)
    }
}

/// Whether a later word of a name, such as `DB_PASS` or `dbPass`, starts here.
fn starts_word(name: &str, at: usize) -> bool {
    let (before, word) = name.as_bytes().split_at(at);
    match before.last() {
        Some(b'_' | b'-') => true,
        Some(last) => last.is_ascii_lowercase() && word[0].is_ascii_uppercase(),
        // `PWD` is a folder and `PASS` a test's result, but `Pwd` is in connection strings.
        None => name == "Pwd",
    }
}

fn quoted_length(text: &[u8], quote: u8) -> Option<usize> {
    let mut at = 0;
    loop {
        match *text.get(at)? {
            b'\n' => return None,
            b'\\' => at += 2,
            byte if byte == quote => return Some(at),
            _ => at += 1,
        }
    }
}

fn is_placeholder(value: &str) -> bool {
    NO_VALUES.iter().any(|word| value.eq_ignore_ascii_case(word)) || PLACEHOLDER.is_match(value.as_bytes())
}

fn has_digit(value: &str) -> bool {
    value.bytes().any(|byte| byte.is_ascii_digit())
}

/// Whether the value is itself a name, such as `userPassword`.
fn names_a_secret(value: &str) -> bool {
    let value = value.to_ascii_lowercase();
    ["pass", "token", "secret", "key", "auth"].iter().any(|word| value.contains(word))
}

/// Words change between small letters, capitals and digits far less often than random text does.
fn looks_random(value: &str) -> bool {
    let class = |byte: u8| (byte.is_ascii_lowercase(), byte.is_ascii_uppercase());
    let pairs = value.as_bytes().windows(2).filter(|pair| pair.iter().all(u8::is_ascii_alphanumeric));
    value.len() >= 16 && pairs.filter(|pair| class(pair[0]) != class(pair[1])).count() * 5 >= value.len() * 2
}
