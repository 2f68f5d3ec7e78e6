use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn redactor() -> Redactor {
    Redactor { is_on: true, ..Redactor::off() }
}

/// Put together here, so that no scanner takes this file for a leak.
fn token() -> String {
    ["sk", "0123456789abcdefgh"].join("-")
}

#[test]
fn a_token_is_masked_behind_any_escape_but_not_inside_a_word() {
    let (mut redactor, token) = (redactor(), token());
    for before in ["", "密钥", "KEY_", r"\n", r"\u94a5", r"\x00", "%3D", "\u{fffd}00", "\x1b[1;31m", "\x1b[K", "\x1b(B"]
    {
        assert_eq!(redactor.text(&format!("{before}{token}")), format!("{before}{MASK}"));
    }
    assert_eq!(redactor.text(&format!("ta{token}")), format!("ta{token}"));
}

#[test]
fn a_password_is_masked_behind_its_name_in_either_language() {
    let masked = redactor().text("password: hunter2222, 密码：hunter3333。密码：太短");
    assert_eq!(masked, "password: [REDACTED], 密码：[REDACTED]。密码：太短");
}

#[test]
fn a_named_value_is_masked_whole_as_it_stands_and_inside_json() {
    for (form, value) in [
        ("TOKEN=@", "abcdefghijkl"),
        (r#"{"accessToken":"@"}"#, "abcdefghijkl"),
        ("password=@", "Pa$$w0rd2024x"),
        ("password=@", "Tr0ub4dor&3xyzQ"),
        ("password   = @", "x"),
        ("export DB_PASS='@'", "correct horse"),
        (r#"{"password": "@", "a": 1}"#, r#"ab\"cd,12"#),
        ("login --password @ --quiet", "hunter22"),
        ("https://h/?api_key=@&page=2", "abcd1234efgh"),
        ("Server=a;Pwd=@;Port=1", "hunter22"),
        ("<password>@</password>", "hunter22"),
        ("\x1b[34;1m\"password\"\x1b[0m\x1b[1;39m: \x1b[0m\x1b[0;32m\"@\"\x1b[0m", "hunter2222"),
    ] {
        let (mut text, mut masked) = (form.replace('@', value), form.replace('@', MASK));
        for _ in 0..3 {
            assert_eq!(redactor().text(&text), masked);
            [text, masked] = [text, masked].map(|text| json!({ "text": text }).to_string());
        }
    }
}

#[test]
fn ordinary_code_and_json_are_left_alone() {
    for text in [
        "next_token = tokenizer.next()",
        "http://localhost:3000?email=a@b.c",
        r#"{"page_token": 12345678}"#,
        "password: Option<String>,",
        "password = self.password",
        "if password == other1234 {",
        "PASSWORD=${DB_PASSWORD}",
        "PWD=/srv/app1 bypass=12345678",
        r#"{"key": "row-12345678", "password": "Enter your password"}"#,
    ] {
        assert_eq!(redactor().text(text), text);
    }
}

#[test]
fn a_masked_number_becomes_a_string() {
    assert_eq!(redactor().text(r#"{"password": 12345678,"a":1}"#), r#"{"password": "[REDACTED]","a":1}"#);
}

#[test]
fn each_piece_of_a_split_secret_is_masked_in_its_own_event() {
    let (mut redactor, pieces) = (redactor(), ["key sk-012345", "6789abcdefghij \"end\""]);
    redactor.learn_pieces(&pieces.concat(), &[0, pieces[0].len()]);
    assert_eq!(pieces.map(|piece| redactor.piece(piece)), ["key [REDACTED]", "[REDACTED] \"end\""]);
    assert_eq!(redactor.count(), 1);
}

#[test]
fn a_survey_names_the_stream_and_line_or_else_the_line_of_the_log() {
    use crate::log::{Header, Trailer, Writer};
    use crate::model::Stream;

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.log");
    let header = Header { argv: vec![b"a".into()], task: Some("TOKEN=abcdefghij".into()), ..Header::default() };
    let mut writer = Writer::create(&path, &header).unwrap();
    writer.record(Stream::Stderr, format!("{}{}\n", "line\n".repeat(WINDOW / 4), token()).as_bytes(), 0).unwrap();
    writer.finish(Trailer::default(), |_| ()).unwrap();
    let call = crate::call::Recipes::new(&crate::Registry::built_in()).open(&path).unwrap();
    let in_header = std::fs::read_to_string(&path).unwrap().lines().position(|line| line.contains("TOKEN")).unwrap();
    let found: Vec<_> = redactor().survey(&call, 9).unwrap().iter().map(|it| (it.stream, it.line as usize)).collect();
    assert_eq!(found, [(Some(Stream::Stderr), WINDOW / 4 + 1), (None, in_header + 1)]);
}

proptest! {
    #![proptest_config(crate::seeded(8))]

    #[test]
    fn a_secret_is_masked_wherever_the_window_ends(shift in 0..40_usize, at in prop::sample::select(vec![WINDOW, WINDOW - LONGEST])) {
        let filler = " ".repeat(at - shift);
        let text = format!("{filler}https://me:hunter2@host ghp_{}{}", "a".repeat(30), " ".repeat(2 * LONGEST));
        let (mut redactor, mut out) = (redactor(), Vec::new());
        let (start, rest) = text.as_bytes().split_at(WINDOW + 1);
        redactor.stream(&mut out, |to| to.write_all(start).and_then(|()| to.write_all(rest))).unwrap();
        prop_assert_eq!(out.trim_ascii(), b"https://me:[REDACTED]@host [REDACTED]");
        prop_assert_eq!(redactor.count(), 2);
    }
}

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn masked_json_stays_json(texts in prop::collection::vec(r#"(password|TOKEN=|ACME|[=:" '\\\n,@钥]|\x1b\[1m|://|n1234567){0,12}"#, 2), number: u32) {
        let mut redactor = Redactor { patterns: vec![Regex::new("ACME.{0,9}|n12").unwrap()], ..redactor() };
        let document = json!({ "a": texts[0], "password": number, "secret": texts[1] });
        for text in [format!("{document}"), format!("{document:#}")] {
            let masked = redactor.text(&text);
            prop_assert!(serde_json::from_str::<Value>(&masked).is_ok(), "{}", masked);
        }
    }
}
