//! Columns that line up, in Chinese too, whatever a cell holds.

use std::fmt;

use unicode_width::UnicodeWidthStr;

use crate::base::text::printable;

pub(super) struct Table<const N: usize>(Vec<[String; N]>);

impl<const N: usize> Table<N> {
    pub(super) fn new(titles: [&str; N]) -> Self {
        Self(vec![titles.map(Into::into)])
    }

    pub(super) fn add(&mut self, cells: [String; N]) {
        self.0.push(cells.map(|cell| if cell.is_empty() { "-".into() } else { printable(&cell) }));
    }
}

impl<const N: usize> fmt::Display for Table<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths: [usize; N] =
            std::array::from_fn(|column| self.0.iter().map(|row| row[column].width()).max().unwrap_or(0));
        for row in &self.0 {
            for (cell, width) in row[..N - 1].iter().zip(widths) {
                write!(f, "{cell}{}", " ".repeat(width - cell.width() + 2))?;
            }
            writeln!(f, "{}", row[N - 1])?;
        }
        Ok(())
    }
}

/// Empty for `None`.
pub(super) fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
