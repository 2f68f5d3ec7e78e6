//! The list of digests, in the form that `sha256sum` reads.

use std::collections::BTreeMap;

/// Each file's SHA-256, by its name.
pub(crate) type Sums = BTreeMap<String, String>;

pub(crate) fn write(sums: &Sums) -> String {
    sums.iter().map(|(name, sha256)| format!("{sha256}  {name}\n")).collect()
}

/// An error is the number of a line that is malformed, or that names a file again.
pub(crate) fn parse(text: &str) -> Result<Sums, usize> {
    let mut sums = Sums::new();
    for (line, number) in text.lines().zip(1..) {
        let (sha256, name) = line.split_once("  ").filter(|(sha256, _)| sha256.len() == 64).ok_or(number)?;
        if sums.insert(name.into(), sha256.into()).is_some() {
            return Err(number);
        }
    }
    Ok(sums)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(100))]

        #[test]
        fn a_list_is_read_as_it_was_written(sums in prop::collection::btree_map("[a-z收/.]{1,9}", "[0-9a-f]{64}", 1..5)) {
            let text = write(&sums);
            prop_assert_eq!(parse(&text.repeat(2)), Err(sums.len() + 1));
            prop_assert_eq!(parse(&text), Ok(sums));
        }
    }
}
