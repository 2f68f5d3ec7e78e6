//! Durations and sizes, as people type and read them.

use std::time::Duration;

/// Longer durations are cut to this, so that adding one to a clock cannot overflow.
pub(crate) const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);

/// Splits `1.5h` into its number, its unit and what follows.
fn quantity(text: &str) -> Option<(f64, &str, &str)> {
    let digits = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, rest) = text.split_at(digits);
    let rest = rest.trim_start();
    let (unit, rest) = rest.split_at(rest.find(|c: char| !c.is_alphabetic()).unwrap_or(rest.len()));
    Some((number.parse().ok()?, unit, rest.trim_start()))
}

fn seconds(text: &str) -> Option<f64> {
    if let Ok(bare) = text.parse::<f64>() {
        return Some(bare).filter(|bare| bare.is_finite() && *bare >= 0.0);
    }
    let (mut total, mut rest) = (0.0, text);
    loop {
        let (number, unit, after) = quantity(rest)?;
        total += number
            * match unit {
                "ms" => 0.001,
                "s" => 1.0,
                "m" | "min" => 60.0,
                "h" => 3600.0,
                "d" => 86_400.0,
                "w" => 604_800.0,
                _ => return None,
            };
        if after.is_empty() {
            return Some(total);
        }
        rest = after;
    }
}

pub(crate) fn parse_duration(text: &str) -> Result<Duration, String> {
    seconds(text.trim())
        .map(|seconds| Duration::from_secs_f64(seconds.abs().min(CENTURY.as_secs_f64())))
        .ok_or_else(|| format!("`{text}` is no duration; give seconds (10, 0.5) or a unit (90s, 10m, 2h, 30d)"))
}

/// A duration that is more than zero.
pub(crate) fn parse_limit(text: &str) -> Result<Duration, String> {
    match parse_duration(text)? {
        Duration::ZERO => Err("a time limit must be more than zero; leave it out for no limit".into()),
        limit => Ok(limit),
    }
}

pub(crate) fn parse_size(text: &str) -> Result<u64, String> {
    let bytes = quantity(text.trim()).and_then(|(number, unit, rest)| {
        let unit = unit.to_ascii_lowercase();
        let (prefix, suffix) = unit.split_at_checked(unit.len().min(1))?;
        let power = ["b", "k", "m", "g", "t"].iter().position(|known| *known == prefix);
        let scale = match (power, suffix) {
            (None | Some(0), "") if matches!(prefix, "" | "b") => 1.0,
            (Some(power @ 1..), "" | "ib") => 1024_f64.powi(power as i32),
            (Some(power @ 1..), "b") => 1000_f64.powi(power as i32),
            _ => return None,
        };
        rest.is_empty().then_some((number * scale) as u64)
    });
    bytes.ok_or_else(|| format!("`{text}` is no size; give bytes (4096) or a unit (64KiB, 10MB, 2GiB)"))
}

/// A size that is more than zero.
pub(crate) fn parse_size_limit(text: &str) -> Result<u64, String> {
    match parse_size(text)? {
        0 => Err("a size limit must be more than zero".into()),
        size => Ok(size),
    }
}

pub(crate) fn show_ms(ms: u64) -> String {
    match ms {
        0..1000 => format!("{ms}ms"),
        1000..60_000 => format!("{:.1}s", ms as f64 / 1000.0),
        60_000..3_600_000 => format!("{}m{:02}s", ms / 60_000, ms / 1000 % 60),
        _ => format!("{}h{:02}m", ms / 3_600_000, ms / 60_000 % 60),
    }
}

pub(crate) fn show_size(bytes: u64) -> String {
    let units = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
    match units.into_iter().find(|&(size, _)| bytes >= size) {
        Some((size, unit)) if bytes.is_multiple_of(size) => format!("{} {unit}", bytes / size),
        Some((size, unit)) => format!("{:.1} {unit}", bytes as f64 / size as f64),
        None => format!("{bytes} bytes"),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn durations_take_seconds_or_units() {
        for (text, ms) in [("10", 10_000), ("0.5", 500), ("250ms", 250), ("1h30m", 5_400_000)] {
            assert_eq!(parse_limit(text), Ok(Duration::from_millis(ms)));
        }
        assert_eq!(parse_limit("1e300"), Ok(CENTURY));
        for text in ["0", "-0", "0s", "-1", "NaN", "inf", "", "10x", "1m30"] {
            assert!(parse_limit(text).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes_take_bytes_or_units() {
        for (text, bytes) in [("7", 7), ("7B", 7), ("2k", 2048), ("2 KiB", 2048), ("1.5MB", 1_500_000)] {
            assert_eq!(parse_size(text), Ok(bytes));
        }
        for text in ["", "-1", "1x", "1kb1", "1兆"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(512))]

        #[test]
        fn any_text_is_a_bounded_duration_or_an_error(text in "[0-9.e+ msdhwé-]{0,12}") {
            prop_assert!(parse_duration(&text).map_or(true, |duration| duration <= CENTURY));
        }
    }
}
