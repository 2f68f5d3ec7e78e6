//! What a report claims, in order: its receipts and quotations, and what cannot be checked.

use std::sync::LazyLock;

use regex::Regex;

use super::markdown::{self, Kind, Line};
use super::receipts::{self, Receipt, ReceiptLine};

/// The signs that make a line a quotation, with the list markers among them.
static QUOTE_SIGNS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:\s*(?:(?:[-*+]|[0-9]+[.)])\s+)*[>＞])+").expect("a valid pattern"));

#[derive(Debug)]
pub(crate) enum Claim {
    Receipt(Receipt),
    Quote(Quote),
    /// A code block, by its first line that is no receipt.
    Code(String),
    /// A receipt or a quotation that the rendered page does not show.
    Hidden(String),
}

#[derive(Debug)]
pub(crate) struct Item {
    /// From 1.
    pub(crate) line: usize,
    pub(crate) claim: Claim,
}

/// One paragraph of a block quote.
#[derive(Debug, Default)]
pub(crate) struct Quote {
    pub(crate) rendered: String,
    /// As typed, less its `>`. Pasted output is full of signs that Markdown would swallow.
    pub(crate) typed: String,
    /// As typed, with its `>`.
    pub(crate) source: String,
    /// It holds a seal or a log's name among its words.
    pub(crate) names_a_call: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Outline {
    pub(crate) items: Vec<Item>,
    /// The rendered text outside quotations and code blocks.
    pub(crate) prose: String,
}

pub(crate) fn read(report: &str) -> Outline {
    // Markdown also ends a line at a lone CR.
    let report = report.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let mut reader = Reader { source: report.split('\n').collect(), ..Reader::default() };
    for line in markdown::render(&report) {
        reader.take(&line);
    }
    reader.outline
}

#[derive(Default)]
struct Reader<'a> {
    source: Vec<&'a str>,
    outline: Outline,
    /// The place of the receipt that fields on later lines may still join.
    open_receipt: Option<usize>,
    /// The block and the place of the quotation that later lines may still join.
    open_quote: Option<(usize, usize)>,
    after_a_quoted_receipt: bool,
    counted_code: Option<usize>,
    /// The source lines before these were searched for paths, and copied into a quotation. HTML can put any number
    /// of rendered lines on one of them, so neither is done twice.
    scanned_to: usize,
    copied_to: usize,
}

impl Reader<'_> {
    fn take(&mut self, line: &Line) {
        let found = receipts::scan(&line.text);
        let is_ours = found.receipts.iter().any(Receipt::is_ours);
        let is_only_fields = !found.receipts.is_empty() && !found.has_prose;
        let is_quoted_receipt = is_only_fields && (is_ours || self.after_a_quoted_receipt);
        self.after_a_quoted_receipt = line.kind == Kind::Quote && is_quoted_receipt;
        match line.kind {
            Kind::Hidden => {
                if is_ours || line.text.contains("\n>") {
                    self.push(line, Claim::Hidden(line.text.clone()));
                }
                return;
            }
            Kind::Quote if !is_quoted_receipt => return self.quote(line, is_ours),
            Kind::Quote => {}
            Kind::Code => {
                if !is_only_fields && self.counted_code.replace(line.block) != Some(line.block) {
                    self.push(line, Claim::Code(line.text.clone()));
                }
                // Pasted output or code may have fields of its own.
                if !is_only_fields && !is_ours {
                    return;
                }
            }
            Kind::Heading | Kind::Prose => self.outline.prose.extend([&line.text, "\n"]),
        }
        if line.kind == Kind::Heading || found.is_labelled {
            self.open_receipt = None;
        }
        self.open_quote = None;
        self.receipts(line, found);
    }

    fn push(&mut self, line: &Line, claim: Claim) -> usize {
        self.outline.items.push(Item { line: line.source.start + 1, claim });
        self.outline.items.len() - 1
    }

    fn quote(&mut self, line: &Line, names_a_call: bool) {
        self.open_receipt = None;
        let place = match self.open_quote {
            Some((block, place)) if block == line.block => place,
            _ => self.push(line, Claim::Quote(Quote::default())),
        };
        self.open_quote = Some((line.block, place));
        let Claim::Quote(quote) = &mut self.outline.items[place].claim else { return };
        quote.rendered.extend([&line.text.replace('\u{a0}', " "), "\n"]);
        quote.names_a_call |= names_a_call;
        let is_new = std::mem::replace(&mut self.copied_to, line.source.end) <= line.source.start;
        match self.source.get(line.source.clone()).filter(|_| is_new) {
            Some(sources) => {
                for source in sources {
                    quote.typed.extend([&QUOTE_SIGNS.replace(source, ""), "\n"]);
                    quote.source.extend([source, "\n"]);
                }
            }
            None => [&mut quote.typed, &mut quote.source].into_iter().for_each(|text| text.extend([&line.text, "\n"])),
        }
    }

    fn receipts(&mut self, line: &Line, mut found: ReceiptLine) {
        self.add_typed_paths(line, &mut found.receipts);
        for receipt in found.receipts {
            if let Some(Claim::Receipt(open)) = self.open_receipt.map(|place| &mut self.outline.items[place].claim)
                && open.complements(&receipt)
                && !(found.has_prose && open.is_whole())
            {
                open.paths.extend(receipt.paths);
                open.fields.extend(receipt.fields);
            } else {
                self.open_receipt = Some(self.push(line, Claim::Receipt(receipt)));
            }
        }
    }

    /// Markdown swallows the backslash of `\.cli-gateway`, so a path is also tried as it was typed.
    fn add_typed_paths(&mut self, line: &Line, rendered: &mut [Receipt]) {
        if rendered.is_empty() || std::mem::replace(&mut self.scanned_to, line.source.end) > line.source.start {
            return;
        }
        let typed = receipts::scan(&self.source.get(line.source.clone()).unwrap_or_default().join(" ")).receipts;
        let letters = |path: &String| path.replace(|c: char| c.is_ascii_punctuation(), "");
        for (receipt, typed) in rendered.iter_mut().zip(typed) {
            if receipt.paths.first().map(letters) == typed.paths.first().map(letters) {
                receipt.paths.extend(typed.paths);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::receipts::Key;
    use super::*;

    fn claims(report: &str) -> Vec<String> {
        let show = |item: Item| match item.claim {
            Claim::Receipt(receipt) => {
                format!("{} {:?} {:?}", receipt.paths[0], receipt.get(Key::Seal), receipt.get(Key::Exit))
            }
            Claim::Quote(quote) => format!("> {}", quote.rendered.trim()),
            Claim::Code(text) | Claim::Hidden(text) => format!("unchecked {text}"),
        };
        read(report).items.into_iter().map(show).collect()
    }

    #[test]
    fn quotes_are_joined_and_code_blocks_hold_none() {
        let report = "> seal=ab exit=-9\n> log=/a.log\n> one\n> two\n>\n> three\n```\n> npm test\nlog=/b.log\n```\n- > four\n\nset --log=x.log, log=debug";
        let receipt = r#"/a.log Some("ab") Some("-9")"#;
        assert_eq!(
            claims(report),
            [receipt, "> one\ntwo", "> three", "unchecked > npm test", "/b.log None None", "> four"]
        );
    }

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn any_markup_is_read_in_order(
            report in "(> |\n|\r|- |```|md|<q>|</q>|<!--|-->|\\||`|seal=|log=|a\\.log|\\[a\\]: |未|&gt;|    ){0,30}",
        ) {
            let lines = report.split(['\n', '\r']).count();
            prop_assert!(read(&report).items.iter().all(|item| item.line <= lines));
        }
    }
}
