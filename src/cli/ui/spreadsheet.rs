//! CSV that a spreadsheet reads as it was meant.

use std::io::{self, Write};
use std::sync::LazyLock;

use regex::Regex;

use crate::base::text::printable;

/// What starts with a letter and is still read as a value: a truth value, or a date in English or Chinese.
static VALUE: LazyLock<Regex> = LazyLock::new(|| {
    let months = "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?";
    let pattern =
        format!(r"(?i)^((true|false) *$|({months})[ ./-]*[0-9]|[〇一二三四五六七八九十]+[年月]|[上下]午 *[0-9])");
    Regex::new(&pattern).expect("a valid pattern")
});

/// A cell that stays text. Quotes do not see to that, so an apostrophe goes before whatever might be taken for a
/// formula, a number or a date.
pub(crate) fn text(text: &str) -> String {
    let text = printable(text);
    if text.starts_with(char::is_alphabetic) && !VALUE.is_match(&text) { text } else { format!("'{text}") }
}

pub(crate) fn write(rows: &[Vec<String>], out: &mut dyn Write) -> io::Result<()> {
    // Without the mark, Excel reads the system's code page. Scripts trip over it, so it comes only when needed.
    if !rows.iter().flatten().all(|cell| cell.is_ascii()) {
        out.write_all("\u{feff}".as_bytes())?;
    }
    // In memory first, since the csv crate's error would hide a broken pipe.
    let mut csv = csv::Writer::from_writer(Vec::new());
    rows.iter().try_for_each(|row| csv.write_record(row))?;
    out.write_all(&csv.into_inner().map_err(csv::IntoInnerError::into_error)?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_what_a_spreadsheet_would_change_gets_an_apostrophe() {
        let values = "=1+1|+1|-1|@SUM(A1)|＝1| =1|007|1e5|.5|(1)|$5|#N/A|'a|2026-10-18|1-2|TRUE|MARCH1|sept-2|十月一日";
        values.split('|').for_each(|value| assert_eq!(text(value), format!("'{value}")));
        for word in ["fix-login", "修复登录", "gpt-5", "market-1", "true-up", "e5"] {
            assert_eq!(text(word), word);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(128))]

        #[test]
        fn a_cell_reads_back_as_one_cell_and_no_formula(given in "[a1=+@,'\" 收\t\r\n-]{1,12}") {
            let mut bytes = Vec::new();
            write(&[vec!["task".into(), "calls".into()], vec![text(&given), "1".into()]], &mut bytes).unwrap();
            let row = csv::Reader::from_reader(&bytes[..]).records().next().unwrap().unwrap();
            prop_assert!(row[0].starts_with(['a', '收', '\'']) && &row[1] == "1");
            prop_assert_eq!(row[0].strip_prefix('\'').unwrap_or(&row[0]), printable(&given));
        }
    }
}
