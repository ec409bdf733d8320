//! What bounds the recorder's memory. Past these, names fold into `other` and totals stay exact.

/// Regions of one rank, apart from those named `other`.
pub const REGIONS: usize = 4096;
/// How many of [`REGIONS`] only stages may take, so that a late stage keeps its name.
pub const REGIONS_FOR_STAGES: usize = 256;
/// Distinct names given at run time. Names in the source are bounded by the source.
pub const RUN_TIME_NAMES: usize = 2048;
/// Levels of the tree.
pub const DEPTH: usize = 64;
/// Bytes of a name or of a text field; the rest is cut off.
pub const TEXT_BYTES: usize = 256;
/// Distinct names of values.
pub const VALUES: usize = 256;
/// Call sites that one rank names: its costliest.
pub const CALL_SITES: usize = 1024;
/// Spans of one rank in one trace.
pub const SPANS_PER_TRACE: usize = 512;
/// Spans that exist at one time. Further ones are not recorded.
pub const LIVE_SPANS: usize = 1 << 24;

/// As much of `text` as [`TEXT_BYTES`] allows.
pub(crate) fn cut(text: &str) -> &str {
    let fits = (0..=text.len().min(TEXT_BYTES)).rev().find(|&end| text.is_char_boundary(end));
    &text[..fits.unwrap_or(0)]
}
