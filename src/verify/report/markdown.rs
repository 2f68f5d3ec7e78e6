//! A report's lines as a reader sees them, each with the kind of block that it stands in.

use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

/// Put into each `]:`. The parser would drop `[ERROR]: gone` as a link's definition, and so hide a claim.
const WEDGE: char = '\u{fdd0}';
/// How many `markdown` fences may stand inside each other before one counts as plain code.
const DEEPEST: usize = 8;
/// The HTML tags that only style their text, and those that also end a line.
const STYLES: [&str; 11] = ["a", "b", "code", "em", "i", "kbd", "mark", "samp", "span", "strong", "tt"];
const BREAKS: [&str; 12] = ["br", "details", "div", "li", "ol", "p", "pre", "summary", "table", "tbody", "tr", "ul"];

static HTML: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?s)<!--.*?(?:-->|$)|</?([A-Za-z][A-Za-z0-9]*)(?:[\s/][^<>]*)?>|&#?[A-Za-z0-9]+;|\n")
        .expect("a valid pattern")
});
/// A sign that Markdown does not take for a quotation's, though a reader does.
static QUOTE_SIGN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[\s\p{Cf}]*[>＞﹥›❯]\s*").expect("a valid pattern"));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Prose,
    Heading,
    Quote,
    Code,
    /// An HTML comment, which a reader of the rendered page does not see.
    Hidden,
}

#[derive(Debug)]
pub(crate) struct Line {
    /// The report's lines that it came from, counted from 0.
    pub(crate) source: Range<usize>,
    /// Shared by the lines of one paragraph, row or code block.
    pub(crate) block: usize,
    pub(crate) kind: Kind,
    pub(crate) text: String,
}

/// `report` must have LF line ends.
pub(crate) fn render(report: &str) -> Vec<Line> {
    let mut page = Page::default();
    page.read(&report.replace("]:", &format!("]{WEDGE}:")), 0, 0);
    for line in &mut page.lines {
        line.text.retain(|c| c != WEDGE);
        if line.kind == Kind::Prose
            && let Some(sign) = QUOTE_SIGN.find(&line.text)
        {
            line.text.drain(..sign.end());
            line.kind = Kind::Quote;
        }
    }
    page.lines.retain(|line| !line.text.trim().is_empty());
    page.lines
}

#[derive(Default)]
struct Page {
    lines: Vec<Line>,
    /// Whether more text joins the last line.
    line_is_open: bool,
    block: usize,
    /// The report's lines that the current event came from.
    source: Range<usize>,
    quotes: usize,
    html_quotes: usize,
    in_heading: bool,
    /// The current table's headings, and the current cell's place among them.
    columns: Vec<String>,
    column: usize,
}

impl Page {
    fn read(&mut self, text: &str, first_line: usize, depth: usize) {
        let breaks: Vec<usize> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
        let line_at = |offset: usize| first_line + breaks.partition_point(|&end| end < offset);
        let options = Options::ENABLE_TABLES | Options::ENABLE_GFM;
        let mut events = Parser::new_ext(text, options).into_offset_iter();
        while let Some((event, range)) = events.next() {
            let start = line_at(range.start);
            self.source = start..line_at(range.end.saturating_sub(1)).max(start) + 1;
            match event {
                Event::Start(Tag::CodeBlock(kind)) => {
                    let code = contents(&mut events);
                    match kind {
                        CodeBlockKind::Fenced(info) if is_markdown(&info) && depth < DEEPEST => {
                            self.read(&code, start + 1, depth + 1);
                        }
                        CodeBlockKind::Fenced(_) => self.code(&code, start + 1),
                        CodeBlockKind::Indented => self.code(&code, start),
                    }
                }
                Event::Start(Tag::HtmlBlock) => {
                    self.end_block();
                    self.html(&contents(&mut events));
                    self.end_block();
                }
                Event::Start(Tag::Item) => {
                    self.end_block();
                    // A number, or the plus of a diff, is a part of what is quoted. A bullet is not.
                    let marker = text[range].split_whitespace().next().unwrap_or_default();
                    if self.is_quoting() && !matches!(marker, "-" | "*") {
                        self.source = start..start + 1;
                        self.write(&format!("{marker} "));
                    }
                }
                Event::Start(Tag::TableHead) => {
                    let heads = text[range].trim().trim_start_matches('|').split('|');
                    self.columns = heads.map(|head| head.trim_matches([' ', '*', '`']).to_lowercase()).collect();
                    self.column = self.columns.len();
                }
                event => self.take(event),
            }
        }
    }

    fn take(&mut self, event: Event<'_>) {
        match event {
            Event::Text(text) | Event::Code(text) => self.write(&text),
            Event::InlineHtml(html) => self.html(&html),
            Event::SoftBreak | Event::HardBreak => self.line_is_open = false,
            Event::Start(Tag::BlockQuote(_)) => {
                self.end_block();
                self.quotes += 1;
            }
            Event::End(TagEnd::BlockQuote(_)) => {
                self.end_block();
                self.quotes -= 1;
            }
            Event::Start(Tag::Heading { .. }) | Event::End(TagEnd::Heading(_)) => {
                self.end_block();
                self.in_heading = matches!(event, Event::Start(_));
            }
            Event::Start(Tag::TableRow) => {
                self.end_block();
                self.column = 0;
            }
            Event::Start(Tag::TableCell) => self.start_cell(),
            Event::Start(Tag::Link { dest_url, title, .. } | Tag::Image { dest_url, title, .. }) => {
                self.hide(&format!("{dest_url} {title}"));
            }
            Event::End(TagEnd::Paragraph | TagEnd::Item | TagEnd::Table) | Event::Rule => self.end_block(),
            _ => {}
        }
    }

    /// A column that is headed with a field's name holds that field.
    fn start_cell(&mut self) {
        let is_field = |head: &&String| ["seal", "exit", "duration", "verdict", "log"].contains(&head.as_str());
        let field = self.columns.get(self.column).filter(is_field).filter(|_| !self.is_quoting());
        let label = field.map(|name| format!("{name}: ")).unwrap_or_default();
        self.write(&format!("{}{label}", if self.is_quoting() { " " } else { " | " }));
        self.column += 1;
    }

    fn code(&mut self, code: &str, first_line: usize) {
        self.end_block();
        let kind = if self.is_quoting() { Kind::Quote } else { Kind::Code };
        for (number, text) in (first_line..).zip(code.lines()) {
            self.lines.push(Line { source: number..number + 1, block: self.block, kind, text: text.into() });
        }
        self.end_block();
    }

    fn html(&mut self, html: &str) {
        let mut done = 0;
        self.source.end = self.source.start + 1;
        for found in HTML.captures_iter(html) {
            let whole = found.get_match();
            self.write(&html[done..whole.start()]);
            done = whole.end();
            match (found.get(1), whole.as_str()) {
                (Some(name), tag) => self.tag(&name.as_str().to_lowercase(), tag),
                (None, "\n") => self.line_is_open = false,
                (None, entity) if entity.starts_with('&') => self.write(&decoded(entity)),
                // An agent reads the source, so a comment must not smuggle words into a quotation.
                (None, comment) if self.is_quoting() => self.write(comment),
                (None, comment) => self.hide(comment),
            }
            let next = self.source.start + whole.as_str().matches('\n').count();
            self.source = next..next + 1;
        }
        self.write(&html[done..]);
    }

    fn tag(&mut self, name: &str, tag: &str) {
        match name {
            "blockquote" | "q" => {
                self.end_block();
                let closes = tag.starts_with("</");
                self.html_quotes = if closes { self.html_quotes.saturating_sub(1) } else { self.html_quotes + 1 };
            }
            "td" | "th" => self.write(" "),
            _ if BREAKS.contains(&name) => self.line_is_open = false,
            _ if STYLES.contains(&name) => self.hide(tag),
            // It may be text, as in `Vec<String>`, or change the sense, as `<del>` does.
            _ => self.write(tag),
        }
    }

    /// Keeps text that is not shown, without breaking the line that it stands in.
    fn hide(&mut self, text: &str) {
        let line = Line { source: self.source.clone(), block: self.block, kind: Kind::Hidden, text: text.into() };
        self.lines.insert(self.lines.len() - usize::from(self.line_is_open), line);
    }

    fn write(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        if let Some(line) = self.lines.last_mut().filter(|_| self.line_is_open) {
            line.text.push_str(text);
            line.source.end = line.source.end.max(self.source.end);
            return;
        }
        let outside_quotes = if self.in_heading { Kind::Heading } else { Kind::Prose };
        let kind = if self.is_quoting() { Kind::Quote } else { outside_quotes };
        self.lines.push(Line { source: self.source.clone(), block: self.block, kind, text: text.into() });
        self.line_is_open = true;
    }

    fn is_quoting(&self) -> bool {
        self.quotes + self.html_quotes > 0
    }

    fn end_block(&mut self) {
        self.line_is_open = false;
        self.block += 1;
    }
}

/// The text of a code block or an HTML block that has just started.
fn contents<'a>(events: impl Iterator<Item = (Event<'a>, Range<usize>)>) -> String {
    let mut contents = String::new();
    for (event, _) in events {
        let (Event::Text(text) | Event::Html(text)) = event else { break };
        contents.push_str(&text);
    }
    contents
}

fn is_markdown(fence_info: &str) -> bool {
    let language = fence_info.split_whitespace().next().unwrap_or_default().to_lowercase();
    ["markdown", "md", "gfm", "commonmark"].contains(&language.as_str())
}

fn decoded(entity: &str) -> String {
    let texts = Parser::new(entity).filter_map(|event| if let Event::Text(text) = event { Some(text) } else { None });
    texts.map(|text| text.into_string()).collect()
}
