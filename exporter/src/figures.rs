//! Figures as short text, whatever their magnitude.

use std::time::{Duration, UNIX_EPOCH};

/// Three significant digits, or the whole number if that has more.
fn digits(figure: f64) -> String {
    let decimals = match figure.abs() {
        ..9.995 => 2,
        9.995..99.95 => 1,
        _ => 0,
    };
    format!("{figure:.decimals$}")
}

/// A figure without a unit, such as a rate or a ratio.
pub fn number(figure: f64) -> String {
    match figure.abs() {
        0.0 => "0".into(),
        0.001..0.1 => format!("{figure:.3}"),
        0.1..1e7 => digits(figure),
        _ => format!("{figure:.2e}"),
    }
}

/// A value that the program reported, to six digits.
pub fn value(figure: f64) -> String {
    let rounded: f64 = format!("{figure:.5e}").parse().unwrap_or(figure);
    match rounded.abs() {
        0.0 | 1e-3..1e7 => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}

/// A figure with the SI prefix that suits it.
pub fn scaled(figure: f64, unit: &str) -> String {
    let mut rest = figure;
    for prefix in ["", "k", "M", "G", "T", "P", "E"] {
        if rest.abs() < 999.5 {
            let whole = prefix.is_empty() && rest.fract() == 0.0;
            let digits = if whole { rest.to_string() } else { number(rest) };
            return format!("{digits} {prefix}{unit}").trim_end().into();
        }
        rest /= 1000.0;
    }
    format!("{figure:.2e} {unit}").trim_end().into()
}

/// A count, exact below ten million. A mean of counts may have a fraction.
pub fn count(figure: f64) -> String {
    match figure.abs() {
        ..1e7 if figure.fract() == 0.0 => figure.to_string(),
        ..1e7 => number(figure),
        _ => scaled(figure, ""),
    }
}

/// Seconds in the unit that suits them.
pub fn time(seconds: f64) -> String {
    match seconds.abs() {
        0.0 => "0 s".into(),
        ..999.5e-9 => format!("{:.0} ns", seconds * 1e9),
        999.5e-9..999.5e-6 => format!("{} us", digits(seconds * 1e6)),
        999.5e-6..0.9995 => format!("{} ms", digits(seconds * 1e3)),
        0.9995..9999.5 => format!("{} s", digits(seconds)),
        _ => format!("{} h", number(seconds / 3600.0)),
    }
}

/// Such as `2027-01-15 08:00:00 UTC`.
pub fn date(unix_seconds: Option<f64>) -> Option<String> {
    // Later dates have no RFC 3339 form.
    let seconds = unix_seconds.filter(|seconds| (0.0..2e11).contains(seconds))?;
    let date = humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds as u64));
    Some(date.to_string().replace('T', " ").replace('Z', " UTC"))
}

/// A percentage given in tenths.
pub fn tenths(tenths: u64) -> String {
    format!("{}.{}", tenths / 10, tenths % 10)
}

/// Rounds each share up or down, those nearest to the next whole number up, to add up to `total`.
pub fn apportion(shares: &[f64], total: u64) -> Vec<u64> {
    let mut parts: Vec<u64> = shares.iter().map(|&share| share as u64).collect();
    let mut order: Vec<usize> = (0..shares.len()).collect();
    order.sort_by(|&a, &b| shares[b].fract().total_cmp(&shares[a].fract()));
    let left = parts.iter().fold(total, |left, &part| left.saturating_sub(part));
    for (index, _) in order.into_iter().zip(0..left) {
        parts[index] = parts[index].saturating_add(1);
    }
    parts
}

/// Each amount's percentage of their sum, rounded so that they add up to 100.0; blank without one.
pub fn percentages(amounts: &[f64]) -> Vec<String> {
    let sum: f64 = amounts.iter().sum();
    let shares: Vec<f64> = amounts.iter().map(|amount| amount / sum * 1000.0).collect();
    let show = |part| if sum > 0.0 { tenths(part) } else { String::new() };
    apportion(&shares, 1000).into_iter().map(show).collect()
}

/// Such as `flow/solve`.
pub fn path_name(path: &[impl AsRef<str>]) -> String {
    let names: Vec<&str> = path.iter().map(AsRef::as_ref).collect();
    if names.is_empty() { "(outside any region)".into() } else { names.join("/") }
}

/// Such as `1 rank` or `4 ranks`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A run's number of ranks, which is 0 if a log does not give it.
pub fn rank_count(ranks: u32) -> String {
    if ranks == 0 { "ranks unknown".into() } else { counted(ranks.into(), "rank") }
}

/// Such as `rank 2` or `ranks 0-3, 7`. The ranks must be in order.
pub fn ranks(ranks: &[u32]) -> String {
    format!("rank{} {}", if ranks.len() == 1 { "" } else { "s" }, ranges(ranks))
}

/// Such as `0-3, 7`. The numbers must be in order.
pub fn ranges(numbers: &[u32]) -> String {
    const MAX_RUNS: usize = 8;
    let mut runs = numbers.chunk_by(|a, b| a.checked_add(1) == Some(*b));
    let run = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let listed: Vec<String> = runs.by_ref().take(MAX_RUNS).map(run).collect();
    let more = match runs.map(<[u32]>::len).sum::<usize>() {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    listed.join(", ") + &more
}
