//! Orders a second, as a bar chart.

use crate::candidate::Candidate;
use crate::table::{extremes, whole};

const WIDTH: f64 = 860.0;
const BARS_START: f64 = 290.0;
const MAX_BAR: f64 = 500.0;
const ROW: f64 = 34.0;
const TOP: f64 = 62.0;

pub fn svg(candidates: &[Candidate], caption: &str) -> String {
    let (_, fastest) = extremes(candidates.iter().map(|candidate| candidate.rate_extremes().1));
    let across = |rate: f64| BARS_START + MAX_BAR * rate / fastest;
    let bar = |(index, candidate): (usize, &Candidate)| {
        let (middle, (low, high)) = (TOP + ROW * (index as f64 + 0.5), candidate.rate_extremes());
        let (low, high, baseline) = (across(low), across(high), middle + 5.0);
        let colour = if candidate.kind.is_baseline() { "#afb8c1" } else { "#e8590c" };
        format!(
            r##"  <text x="{}" y="{baseline}" text-anchor="end">{}</text>
  <rect x="{BARS_START}" y="{}" width="{:.1}" height="22" fill="{colour}"/>
  <path d="M{low:.1} {middle}H{high:.1}" stroke="#1f2328"/>
  <text x="{:.1}" y="{baseline}">{}</text>
"##,
            BARS_START - 10.0,
            candidate.name.replace('`', ""),
            middle - 11.0,
            across(candidate.rate()) - BARS_START,
            high + 8.0,
            whole(candidate.rate()),
        )
    };
    let (bars, height): (String, _) =
        (candidates.iter().enumerate().map(bar).collect(), TOP + ROW * candidates.len() as f64 + 12.0);
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" fill="#1f2328">
  <rect width="100%" height="100%" fill="#fff"/>
  <text x="16" y="26" font-size="16" font-weight="bold">Orders a second on one hot item</text>
  <text x="16" y="46" fill="#59636e">{caption} A line spans the slowest and fastest rounds.</text>
{bars}</svg>
"##
    )
}
