//! Finding the receipts and block quotes in a report, as agents write one.

use std::sync::LazyLock;

use regex::Regex;

use super::verify::Claims;

static LOG: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?:^|[^A-Za-z0-9_-])log=").expect("a valid pattern"));
static FIELD: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:^|[^A-Za-z0-9_])(seal|exit|verdict)=[`*]*(-?[A-Za-z0-9]+)").expect("a valid pattern")
});
/// List markers and indentation, which may come before a quote or a fence.
static LEAD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\s*(?:(?:[-*+]|[0-9]+[.)])\s+)*").expect("a valid pattern"));
/// Where a path that is none of ours probably ends.
const PUNCTUATION: &str = "`'\"*)]>,;，。；、）】」”";

#[derive(Debug)]
pub(super) enum Item {
    Receipt {
        /// The ways to read the path, shortest first: it may hold spaces, and even `.log`.
        paths: Vec<String>,
        claims: Claims,
    },
    Quote(String),
}

/// Each item with its line number.
pub(super) fn parse(report: &str) -> Vec<(usize, Item)> {
    let mut items: Vec<(usize, Item)> = Vec::new();
    let (mut fence, mut quoting, mut wrapped) = (None::<String>, false, String::new());
    // Markdown also ends a line at a lone CR, behind which a quotation would otherwise go unchecked.
    for (number, line) in (1..).zip(report.lines().flat_map(|line| line.split('\r'))) {
        let text = &line[LEAD.find(line).map_or(0, |lead| lead.end())..];
        let quoted = text.strip_prefix(['>', '＞']).filter(|_| fence.is_none()).map(str::trim);
        // A receipt that was wrapped has its seal on one line and its path on the next.
        let whole = format!("{wrapped} {}", line.replace('＝', "="));
        let receipts = receipts_in(&whole);
        wrapped = if receipts.is_empty() && line.contains("seal=") { line.to_owned() } else { String::new() };
        let is_receipt = !receipts.is_empty() || !wrapped.is_empty();
        items.extend(receipts.into_iter().map(|receipt| (number, receipt)));

        match (quoted, &fence) {
            (Some(words), _) if !is_receipt && !words.is_empty() && fence_of(words).is_none() => match items.last_mut()
            {
                Some((_, Item::Quote(quote))) if quoting => quote.extend(["\n", words]),
                _ => items.push((number, Item::Quote(words.to_owned()))),
            },
            (Some(_), _) => {
                quoting = false;
                continue;
            }
            (None, None) => fence = fence_of(text).map(str::to_owned),
            (None, Some(open)) if fence_of(text).is_some_and(|found| found.starts_with(open.as_str())) => fence = None,
            (None, Some(_)) => {}
        }
        quoting = quoted.is_some();
    }
    items
}

/// The run of backticks or tildes that opens or closes a code block.
fn fence_of(line: &str) -> Option<&str> {
    let mark = line.chars().next().filter(|mark| "`~".contains(*mark))?;
    let (fence, rest) = line.split_at(line.len() - line.trim_start_matches(mark).len());
    (fence.len() >= 3 && !rest.contains(mark)).then_some(fence)
}

fn receipts_in(line: &str) -> Vec<Item> {
    let starts: Vec<_> = LOG.find_iter(line).map(|found| found.end()).collect();
    let (mut receipts, mut done) = (Vec::new(), 0);
    for (place, &start) in starts.iter().enumerate() {
        let rest = &line[start..starts.get(place + 1).map_or(line.len(), |next| next - "log=".len())];
        let path = rest.trim_start_matches(['`', '"', '\'', '*', '<', '“', ' ']);
        let ends = path.match_indices(".log").map(|(at, suffix)| at + suffix.len());
        let whole = |&end: &usize| !path[end..].starts_with(|c: char| c.is_ascii_alphanumeric() || "/\\_-".contains(c));
        let mut paths: Vec<String> = ends.filter(whole).take(8).map(|end| path[..end].to_owned()).collect();

        let mut claims = Claims::default();
        let after =
            if starts.len() == 1 { rest.get(paths.first().map_or(0, String::len)..).unwrap_or_default() } else { "" };
        // The fields just before the path are its own; those after it count only for want of them.
        for field in FIELD.captures_iter(after).chain(FIELD.captures_iter(&line[done..start])) {
            match &field[1] {
                "seal" => claims.seal = Some(field[2].to_owned()),
                "exit" => claims.exit = Some(field[2].parse().unwrap_or(i64::MAX)),
                _ => claims.verdict = Some(field[2].to_owned()),
            }
        }
        let word = path.split(|c: char| c.is_whitespace() || PUNCTUATION.contains(c)).next().unwrap_or_default();
        // `log=debug` in prose is no receipt, but one with a seal or a path is, whatever it names.
        if paths.is_empty() && (claims.seal.is_some() || word.contains(['/', '\\'])) {
            paths.push(word.to_owned());
        }
        done = start;
        if !paths.is_empty() {
            receipts.push(Item::Receipt { paths, claims });
        }
    }
    receipts
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn outline(report: &str) -> Vec<String> {
        let show = |(_, item)| match item {
            Item::Receipt { paths, claims } => format!("{} {:?} {:?}", paths.join("|"), claims.seal, claims.exit),
            Item::Quote(text) => format!("> {text}"),
        };
        parse(report).into_iter().map(show).collect()
    }

    #[test]
    fn quotes_are_joined_and_code_blocks_hold_none() {
        let report = "> seal=ab exit=-9\n> log=/a.log\n> one\n> two\n>\n> three\n```\n> npm test\nlog=/b.log\n```\n- > four\nset --log=x.log, log=debug";
        assert_eq!(
            outline(report),
            [r#"/a.log Some("ab") Some(-9)"#, "> one\ntwo", "> three", "/b.log None None", "> four"]
        );
    }

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn a_receipt_is_found_whatever_surrounds_it(
            before in "(|- |1\\. |`|\\*\\*|回执：|\\| a \\| |\\()",
            folder in "(/|C:\\\\)[a-z 日志]{1,8}",
            after in "(|`|\\*\\*|。|\\.|\\), and so on|，见上| \\|)",
        ) {
            let report = format!("Done.\r\n{before}cli-gateway: seal=00ff exit=3 duration=1ms log={folder}/x.log{after}\r\n");
            prop_assert_eq!(outline(&report), [format!(r#"{folder}/x.log Some("00ff") Some(3)"#)]);
        }
    }
}
