//! Whether a call said its quotations word for word. Each step reads the call once for them all.

use std::io::{self, Write};

use super::echo;
use super::nearest::nearest;
use super::outline::Quote;
use super::search::{Hit, Search};
use crate::call::Recording;
use crate::model::{Format, Stream};

/// How many false quotations of a call are shown with the nearest text, which takes a pass for each.
const HINTS: usize = 3;

#[derive(Clone, Debug)]
pub(crate) enum Finding {
    Said { hit: Hit, remark: Option<&'static str> },
    OnlyInPrompt,
    NotSaid { nearest: Option<String> },
}

pub(crate) fn find(call: &Recording, quotes: &[&Quote]) -> io::Result<Vec<Finding>> {
    let spellings: Vec<Vec<&str>> = quotes.iter().map(|quote| spellings(quote)).collect();
    let mut hits = vec![None; quotes.len()];
    call.any_output(|write| {
        improve(&mut hits, &spellings, write)?;
        Ok(hits.iter().all(|hit| *hit == Some(Hit::Lines)))
    })?;
    let finding =
        |hit: Option<Hit>| hit.map_or(Finding::NotSaid { nearest: None }, |hit| Finding::Said { hit, remark: None });
    let mut findings: Vec<Finding> = hits.into_iter().map(finding).collect();
    find_across_streams(call, quotes, &mut findings)?;
    discount_echoes(call, &spellings, &mut findings)?;

    let mut hints = 0;
    for (place, finding) in findings.iter_mut().enumerate() {
        if let Finding::NotSaid { nearest: hint } = finding
            && hints < HINTS
        {
            *hint = nearest(call, first_false_line(call, quotes[place])?)?;
            hints += 1;
        }
    }
    Ok(findings)
}

/// Whether each quotation, `>` and all, is lines that the call printed on stderr. Those get into a report that is
/// written with `2>>`, just before the call's receipt.
pub(crate) fn are_stderr(call: &Recording, quotes: &[&Quote]) -> io::Result<Vec<bool>> {
    let sources: Vec<&str> = quotes.iter().map(|quote| quote.source.as_str()).collect();
    whole_lines_of(call, Stream::Stderr, &sources)
}

/// The whole quotation, if each of its lines is true on its own.
fn first_false_line<'a>(call: &Recording, quote: &'a Quote) -> io::Result<&'a str> {
    let text = quote.rendered.trim();
    if !text.contains('\n') {
        return Ok(text);
    }
    let lines: Vec<Vec<&str>> = text.lines().map(|line| vec![line]).collect();
    let mut hits = vec![None; lines.len()];
    call.any_output(|write| improve(&mut hits, &lines, write).map(|()| false))?;
    Ok(hits.iter().position(Option::is_none).map_or(text, |place| lines[place][0]))
}

fn spellings(quote: &Quote) -> Vec<&str> {
    let rendered = quote.rendered.trim();
    let marks = [('"', '"'), ('“', '”'), ('「', '」')];
    let unwrapped = marks.iter().find_map(|&(open, close)| rendered.strip_prefix(open)?.strip_suffix(close));
    let same_words = quote.typed.split_ascii_whitespace().eq(rendered.split_ascii_whitespace());
    [Some(rendered), (!same_words).then_some(&quote.typed), unwrapped].into_iter().flatten().collect()
}

/// Looks in one more stream for each quotation that has not been found as whole lines.
fn improve(
    hits: &mut [Option<Hit>],
    spellings: &[Vec<&str>],
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let open = (0..hits.len()).filter(|&place| hits[place] != Some(Hit::Lines));
    let (places, texts): (Vec<usize>, Vec<&str>) =
        open.flat_map(|place| spellings[place].iter().map(move |text| (place, *text))).unzip();
    for (place, hit) in places.into_iter().zip(Search::run(&texts, fill)?) {
        if hits[place].is_none() || hit == Some(Hit::Lines) {
            hits[place] = hit;
        }
    }
    Ok(())
}

fn whole_lines_of(call: &Recording, stream: Stream, texts: &[&str]) -> io::Result<Vec<bool>> {
    let hits = Search::run(texts, |out| call.copy(stream, out).map(drop))?;
    Ok(hits.into_iter().map(|hit| hit == Some(Hit::Lines)).collect())
}

/// A terminal shows both streams as one, in an order that two pipes do not keep. So a quotation may mix them, if its
/// lines from each stream follow each other there.
fn find_across_streams<'a>(call: &Recording, quotes: &[&'a Quote], findings: &mut [Finding]) -> io::Result<()> {
    for spelling in [|quote: &'a Quote| quote.typed.trim(), |quote: &'a Quote| quote.rendered.trim()] {
        let is_open = |&place: &usize| {
            matches!(findings[place], Finding::NotSaid { .. }) && spelling(quotes[place]).contains('\n')
        };
        let (places, lines): (Vec<usize>, Vec<&str>) = (0..quotes.len())
            .filter(is_open)
            .flat_map(|place| spelling(quotes[place]).lines().map(move |line| (place, line)))
            .unzip();
        let on_stdout = whole_lines_of(call, Stream::Stdout, &lines)?;
        let (mut stdout_parts, mut stderr_parts) =
            (vec![String::new(); quotes.len()], vec![String::new(); quotes.len()]);
        for (index, (&place, line)) in places.iter().zip(lines).enumerate() {
            let parts = if on_stdout[index] { &mut stdout_parts } else { &mut stderr_parts };
            parts[place].extend([line, "\n"]);
        }
        let holds = |stream, parts: &[String]| {
            whole_lines_of(call, stream, &parts.iter().map(String::as_str).collect::<Vec<_>>())
        };
        let (in_stdout, in_stderr) = (holds(Stream::Stdout, &stdout_parts)?, holds(Stream::Stderr, &stderr_parts)?);
        for place in (0..quotes.len()).filter(|&place| in_stdout[place] && in_stderr[place]) {
            let remark = Some("it mixes stdout and stderr, whose order is not checked");
            findings[place] = Finding::Said { hit: Hit::Lines, remark };
        }
    }
    Ok(())
}

/// Words that the prompt holds must also be among the agent's own.
fn discount_echoes(call: &Recording, spellings: &[Vec<&str>], findings: &mut [Finding]) -> io::Result<()> {
    let mut in_prompt = vec![None; findings.len()];
    improve(&mut in_prompt, spellings, |out| echo::write_prompt(call, out))?;
    let is_doubtful = |&place: &usize| in_prompt[place].is_some() && matches!(findings[place], Finding::Said { .. });
    let places: Vec<usize> = (0..findings.len()).filter(is_doubtful).collect();
    let doubtful: Vec<Vec<&str>> = places.iter().map(|&place| spellings[place].clone()).collect();
    let mut own = vec![None; places.len()];
    improve(&mut own, &doubtful, |out| echo::write_own_words(call, out))?;
    let remark = (call.format() != Format::Jsonl).then_some("the prompt has these words too, so they may be its echo");
    for (place, hit) in places.into_iter().zip(own) {
        findings[place] = hit.map_or(Finding::OnlyInPrompt, |hit| Finding::Said { hit, remark });
    }
    Ok(())
}
