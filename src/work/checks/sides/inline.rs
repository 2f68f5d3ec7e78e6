//! Rust's tests, which share a file with the code.

use std::ops::Range;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The parts of a file that are tests, and the modules that they are in.
#[derive(Default)]
struct Outline {
    tests: Vec<Item>,
    /// Each module's path, and where its last item ends.
    modules: Vec<(String, usize)>,
}

struct Item {
    module: String,
    /// Its first words after the attributes, such as `mod tests`.
    name: String,
    /// With the space and the comments before it.
    range: Range<usize>,
}

/// `#[test]`, `#[tokio::test(...)]` and their like, or `#[cfg(test)]`, also inside an `all`.
fn marks_a_test(attribute: TokenStream) -> bool {
    let text = attribute.to_string().replace(' ', "");
    let (path, rest) = text.split_once('(').unwrap_or((&text, ""));
    let conditions = rest.strip_prefix("all(").unwrap_or(rest).trim_end_matches(')');
    (path == "cfg" && conditions.split(',').any(|it| it == "test"))
        || ["test", "rstest", "test_case", "quickcheck"].contains(&path.rsplit("::").next().unwrap_or(path))
}

impl Outline {
    /// `None` if the text is no Rust.
    fn of(text: &str) -> Option<Self> {
        let mut outline = Self::default();
        let read = text.parse().ok().map(|tokens| outline.read(tokens, String::new(), 0));
        // It would keep every text that it has read.
        proc_macro2::extra::invalidate_current_thread_spans();
        read.map(|()| outline)
    }

    fn read(&mut self, tokens: TokenStream, module: String, mut start: usize) {
        let (mut is_test, mut words, mut marks) = (false, Vec::new(), String::new());
        for token in tokens {
            let end = token.span().byte_range().end;
            let is_last = match token {
                TokenTree::Group(group) if group.delimiter() == Delimiter::Bracket && marks.starts_with('#') => {
                    is_test |= marks == "#" && marks_a_test(group.stream());
                    // An inner attribute belongs to the module.
                    std::mem::take(&mut marks) == "#!"
                }
                TokenTree::Group(group) if group.delimiter() == Delimiter::Brace && !words.contains(&"use".into()) => {
                    if let ([.., kind, name], false, ..100) = (&words[..], is_test, module.matches("::").count())
                        && kind == "mod"
                    {
                        self.read(group.stream(), format!("{module}::{name}"), group.span_open().byte_range().end);
                    }
                    !marks.contains('=')
                }
                TokenTree::Punct(mark) => {
                    marks.push(mark.as_char());
                    mark.as_char() == ';'
                }
                TokenTree::Ident(word) => {
                    words.push(word.to_string());
                    false
                }
                _ => false,
            };
            if is_last {
                let name =
                    words.iter().skip_while(|word| *word == "pub").take(2).cloned().collect::<Vec<_>>().join(" ");
                self.tests.extend(is_test.then(|| Item { module: module.clone(), name, range: start..end }));
                (start, is_test, words, marks) = (end, false, Vec::new(), String::new());
            } else if marks.contains('=') && words.iter().any(|word| word == "fn") {
                // As in `-> impl Iterator<Item = u8>`, which starts no value.
                marks.clear();
            }
        }
        self.modules.push((module, start));
    }
}

pub(super) fn has_tests(text: &str) -> bool {
    text.contains("test") && Outline::of(text).is_some_and(|outline| !outline.tests.is_empty())
}

/// The code of one version of a file, with the tests of another.
pub(super) fn mix(code: &str, tests: &str) -> Option<String> {
    let (own, mut other) = (Outline::of(code)?, Outline::of(tests)?);
    let mut edits = Vec::new();
    for item in &own.tests {
        let twin = other.tests.iter().position(|it| it.module == item.module && it.name == item.name);
        edits.push((item.range.clone(), twin.map_or("", |place| &tests[other.tests.remove(place).range])));
    }
    for item in other.tests {
        let end = own.modules.iter().find(|(module, _)| *module == item.module);
        edits.extend(end.map(|(_, end)| (*end..*end, &tests[item.range])));
    }
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut mixed, mut done) = (String::new(), 0);
    for (range, text) in edits {
        mixed.extend([code.get(done..range.start)?, text]);
        done = range.end;
    }
    Some(mixed + code.get(done..)?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::mix;

    #[test]
    fn the_tests_come_from_one_version_and_the_code_from_the_other() {
        let version = |n: u8| {
            format!(
                "//! 收到\n#[cfg(test)]\nuse a::{{b, c}};\nconst A: B = B {{ c: {n} }};\nfn f() -> impl I<T = u8> {{ \"}}{n}\" }}\n\
                 #[cfg(not(test))]\nfn g() {{ {n} }}\nmod inner {{\n    #[tokio::test]\n    async fn t() {{ test{n} }}\n}}\n\n\
                 #[cfg(all(unix, test))]\nmod tests {{ test{n} }}\n"
            )
        };
        assert_eq!(mix(&version(1), &version(2)).unwrap(), version(1).replace("test1", "test2"));
        let (plain, tested) = ("fn a() {}\n", "fn b() {}\n\n/// Why.\n#[test]\nfn t() {}\n");
        assert_eq!(mix(tested, plain).unwrap(), "fn b() {}\n");
        assert_eq!(mix(plain, tested).unwrap(), tested.replace("fn b", "fn a"));
        assert_eq!(
            mix("\u{feff}fn a() {}\r\n#[test] fn t() { 1 }", "#[test] fn t() { 2 }").unwrap(),
            "\u{feff}fn a() {}#[test] fn t() { 2 }"
        );
    }

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn a_file_mixed_with_itself_is_itself(text in "(#\\[test\\]|#!\\[a\\]|mod a|fn 收|=|;|\\{\\}|\\{|\\}| |/// a\n){0,14}") {
            prop_assert!(mix(&text, &text).is_none_or(|mixed| mixed == text));
        }
    }
}
