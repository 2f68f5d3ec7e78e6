//! Columns that line up, in Chinese too, whatever a cell holds.
//!
//! In a pipe, every column is whole. On a terminal, empty columns go, and then the table gives way until it fits:
//! remarks move below their row, cells take their short forms, columns drop by rank, and the widest text is cut.

use std::fmt;

use unicode_width::UnicodeWidthStr;

use super::fit::{INDENT, cut, terminal_width, wrap};
use crate::base::text::{printable, width};

const GAP: usize = 2;
/// How far a text is cut once nothing else can give way.
const LAST_RESORT: usize = 8;

/// A title, and how the column gives way on a narrow terminal. By default it stays whole.
#[derive(Clone, Copy, Default)]
pub(crate) struct Column {
    title: &'static str,
    least_width: Option<usize>,
    drop_rank: Option<u8>,
    moves_below: bool,
    is_number: bool,
    in_pipe: InPipe,
}

/// Where a column stands in a pipe, whose reader may count the columns.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum InPipe {
    #[default]
    InPlace,
    Last,
    Absent,
}

impl Column {
    pub(crate) fn new(title: &'static str) -> Self {
        Self { title, ..Self::default() }
    }

    /// Its cells may be cut, with an ellipsis, down to this width, and further only when no column is left to drop.
    pub(crate) fn shrinks_to(self, width: usize) -> Self {
        Self { least_width: Some(width), ..self }
    }

    /// It may be left out. Rank 1 goes first.
    pub(crate) fn drops(self, rank: u8) -> Self {
        Self { drop_rank: Some(rank), ..self }
    }

    /// If the table does not fit whole, its cells go on lines of their own below their rows, and lose nothing.
    pub(crate) fn moves_below(self) -> Self {
        Self { moves_below: true, ..self }
    }

    /// On a terminal it is aligned to the right.
    pub(crate) fn number(self) -> Self {
        Self { is_number: true, ..self }
    }

    /// In a pipe it follows the others, so that they keep their places.
    pub(crate) fn last_in_pipe(self) -> Self {
        Self { in_pipe: InPipe::Last, ..self }
    }

    /// A pipe does not get it, because another column says the same there.
    pub(crate) fn only_on_terminal(self) -> Self {
        Self { in_pipe: InPipe::Absent, ..self }
    }
}

impl From<&'static str> for Column {
    fn from(title: &'static str) -> Self {
        Self::new(title)
    }
}

pub(crate) struct Cell {
    whole: String,
    short: Option<String>,
}

impl Cell {
    /// `short` stands in for `whole` where the table does not fit.
    pub(crate) fn with_short(whole: &str, short: &str) -> Self {
        Self { whole: printable(whole), short: Some(printable(short)) }
    }

    fn text(&self, is_short: bool) -> &str {
        let text = self.short.as_ref().filter(|_| is_short).unwrap_or(&self.whole);
        if text.is_empty() { "-" } else { text }
    }

    /// A call's id. Its short form is the tag that ends it, which every command takes for the whole.
    pub(crate) fn id(id: &str) -> Self {
        let is_tag = |tag: &&str| tag.len() == 8 && tag.bytes().all(|byte| byte.is_ascii_hexdigit());
        Self::with_short(id, id.rsplit('-').next().filter(is_tag).unwrap_or(id))
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self { whole: printable(&text), short: None }
    }
}

/// It is displayed to fit stdout.
pub(crate) struct Table<const N: usize> {
    columns: [Column; N],
    rows: Vec<[Cell; N]>,
}

/// A column that stands in the row.
struct Placed {
    index: usize,
    width: usize,
    is_short: bool,
}

#[derive(Default)]
struct Layout {
    placed: Vec<Placed>,
    below: Vec<usize>,
    /// `None` in a pipe.
    room: Option<usize>,
}

impl<const N: usize> Table<N> {
    pub(crate) fn new(columns: [impl Into<Column>; N]) -> Self {
        Self { columns: columns.map(Into::into), rows: Vec::new() }
    }

    pub(crate) fn add(&mut self, cells: [impl Into<Cell>; N]) {
        self.rows.push(cells.map(Into::into));
    }

    fn place(&self, index: usize, is_short: bool) -> Placed {
        let widths = self.rows.iter().map(|row| width(row[index].text(is_short)));
        Placed { index, width: widths.fold(self.columns[index].title.width(), usize::max), is_short }
    }

    fn least_width(&self, placed: &Placed) -> usize {
        let column = self.columns[placed.index];
        column.least_width.map_or(placed.width, |least| least.max(column.title.width()).min(placed.width))
    }

    fn layout(&self, room: Option<usize>) -> Layout {
        let mut placed: Vec<Placed> = (0..N).map(|index| self.place(index, false)).collect();
        let Some(room) = room else {
            placed.retain(|column| self.columns[column.index].in_pipe != InPipe::Absent);
            placed.sort_by_key(|column| self.columns[column.index].in_pipe);
            return Layout { placed, ..Layout::default() };
        };
        let fits = |widths: usize, columns: usize| widths + GAP * columns <= room.saturating_add(GAP);
        let fits_now = |placed: &[Placed]| fits(placed.iter().map(|column| column.width).sum(), placed.len());
        if !self.rows.is_empty() {
            placed.retain(|column| self.rows.iter().any(|row| !row[column.index].whole.is_empty()));
        }
        let mut below = Vec::new();
        if !fits_now(&placed) {
            below.extend(placed.extract_if(.., |column| self.columns[column.index].moves_below).map(|c| c.index));
        }
        for place in 0..placed.len() {
            if !fits_now(&placed) {
                placed[place] = self.place(placed[place].index, true);
            }
        }
        while !fits(placed.iter().map(|column| self.least_width(column)).sum(), placed.len()) {
            let ranked = |place: usize| Some((self.columns[placed[place].index].drop_rank?, place));
            let Some((_, first)) = (0..placed.len()).filter_map(ranked).min() else { break };
            placed.remove(first);
        }
        while !fits_now(&placed) {
            let texts = placed.iter_mut().filter(|column| self.columns[column.index].least_width.is_some());
            let can_shrink =
                texts.filter(|column| column.width > LAST_RESORT.max(self.columns[column.index].title.width()));
            let turn = |column: &&mut Placed| (column.width > self.least_width(column), column.width);
            let Some(widest) = can_shrink.max_by_key(turn) else { break };
            widest.width -= 1;
        }
        Layout { placed, below, room: Some(room) }
    }

    fn line<'a>(&self, layout: &Layout, text_of: impl Fn(&Placed) -> &'a str) -> String {
        let mut line = String::with_capacity(layout.placed.iter().map(|column| column.width + GAP).sum());
        let mut owed = 0;
        for column in &layout.placed {
            let text = cut(text_of(column), column.width);
            let spare = column.width.saturating_sub(width(&text));
            let before = if self.columns[column.index].is_number && layout.room.is_some() { spare } else { 0 };
            line.extend(std::iter::repeat_n(' ', owed + before));
            line += &text;
            owed = spare - before + GAP;
        }
        line
    }

    fn write(&self, room: Option<usize>, out: &mut dyn fmt::Write) -> fmt::Result {
        let layout = self.layout(room);
        writeln!(out, "{}", self.line(&layout, |column| self.columns[column.index].title))?;
        for row in &self.rows {
            writeln!(out, "{}", self.line(&layout, |column| row[column.index].text(column.is_short)))?;
            for &index in &layout.below {
                for line in wrap(&row[index].whole, room.unwrap_or(usize::MAX).saturating_sub(INDENT.len())) {
                    writeln!(out, "{INDENT}{line}")?;
                }
            }
        }
        Ok(())
    }
}

impl<const N: usize> fmt::Display for Table<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(terminal_width(), f)
    }
}

/// Empty for `None`.
pub(crate) fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn shown(question: &str, remark: &str, room: Option<usize>) -> String {
        let mut table = Table::new([
            Column::new("ID"),
            Column::new("EXIT").number().drops(1),
            Column::new("TASK"),
            Column::new("QUESTION").shrinks_to(10),
            Column::new("REMARK").moves_below(),
        ]);
        let [exit, task, question, remark] = ["0", "", question, remark].map(|text| Cell::from(text.to_owned()));
        table.add([Cell::with_short("20260101-tool-ab12", "ab12"), exit, task, question, remark]);
        let mut text = String::new();
        table.write(room, &mut text).unwrap();
        text
    }

    #[test]
    fn a_pipe_gets_every_column_whole() {
        assert_eq!(
            shown("修复登录页面的错误", "", None),
            "ID                  EXIT  TASK  QUESTION            REMARK\n\
             20260101-tool-ab12  0     -     修复登录页面的错误  -\n"
        );
    }

    #[test]
    fn a_table_gives_way_step_by_step() {
        let rows =
            |room| shown("修复登录页面的错误", "it ran out of time", Some(room)).split_once('\n').unwrap().1.to_owned();
        assert_eq!(rows(64), "20260101-tool-ab12     0  修复登录页面的错误  it ran out of time\n");
        assert_eq!(rows(63), "20260101-tool-ab12     0  修复登录页面的错误\n    it ran out of time\n");
        assert_eq!(rows(43), "ab12     0  修复登录页面的错误\n    it ran out of time\n");
        assert_eq!(rows(24), "ab12     0  修复登录页…\n    it ran out of time\n");
        assert_eq!(rows(18), "ab12  修复登录页…\n    it ran out of\n    time\n");
        assert_eq!(rows(14), "ab12  修复登…\n    it ran out\n    of time\n");
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn no_line_is_wider_than_the_terminal(text in "[a 收到\n\x1b❤\u{fe0f}\u{301}]{0,80}", room in 16..100_usize) {
            for line in shown(&text, &text, Some(room)).lines() {
                prop_assert!(line.width() <= room && !line.contains('\x1b'), "{line:?}");
            }
        }
    }
}
