//! The JSON document that a step's output holds.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use serde_json::Value;

/// The whole text, or else its last code block. An earlier block may be an example, and never stands in for the last.
pub(crate) fn find(text: &str) -> Result<Value, String> {
    let text = text.trim_start_matches('\u{feff}');
    if let Ok(whole) = serde_json::from_str(text) {
        return Ok(whole);
    }
    let (block, after) = last_block(text).ok_or("the output is not JSON, and holds no fenced code block that is")?;
    if after.match_indices('{').any(|(at, _)| after[at + 1..].trim_start().starts_with('"')) {
        return Err("more JSON follows the output's last code block, so that block may be only an example".into());
    }
    serde_json::from_str(&block).map_err(|error| format!("the output's last code block is not JSON: {error}"))
}

/// The text of the last fenced code block, and all that follows it.
fn last_block(text: &str) -> Option<(String, &str)> {
    let (mut last, mut open) = (None, None::<String>);
    for (event, range) in Parser::new(text).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(kind)) if kind.is_fenced() => open = Some(String::new()),
            Event::Text(piece) => open.iter_mut().for_each(|block| block.push_str(&piece)),
            Event::End(TagEnd::CodeBlock) => last = open.take().map(|block| (block, &text[range.end..])).or(last),
            _ => {}
        }
    }
    last
}

#[cfg(test)]
mod tests {
    use super::find;

    const EXAMPLE: &str = "For example:\n```json\n{\"ok\": true}\n```\n";

    #[test]
    fn the_last_block_is_the_document() {
        for real in ["```json\n[1]\n```\nDone.", "~~~\r\n[1]\r\n~~~\r\n", "- so:\n\n  ````\n  [1]\n  ````", "```\n[1]"]
        {
            assert_eq!(find(&format!("{EXAMPLE}{real}")), Ok(serde_json::json!([1])), "{real}");
        }
    }

    #[test]
    fn an_example_never_stands_in_for_what_follows_it() {
        for real in [
            "```json\n{\"ok\": false,}\n```",
            "```json\n{\"ok\": fal",
            "```\n```",
            "{\"ok\": false}",
            "Mine: `{ \"ok\": false }`",
            "\n    {\n      \"ok\": false\n    }",
        ] {
            assert!(find(&format!("{EXAMPLE}{real}")).is_err(), "{real}");
        }
    }
}
