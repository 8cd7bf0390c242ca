//! A profile as text.

use std::fmt;
use std::time::Duration;

use super::data::{Profile, Row};
use crate::base::Printable;

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let simulated = if cuda_sys::SIMULATED { " (simulated: these times say nothing about a GPU)" } else { "" };
        table(f, &format!("GPU activities{simulated}"), &self.activities)?;
        table(f, "\nAPI calls", &self.calls)?;
        if !self.ranges.is_empty() {
            table(f, "\nRanges", &self.ranges)?;
        }
        if self.untimed > 0 {
            write!(f, "\nNot timed, because the device faulted or the process ended first: {} more", self.untimed)?;
        }
        self.advice().map_or(Ok(()), |advice| write!(f, "\nAdvice: {advice}"))
    }
}

fn table(f: &mut fmt::Formatter<'_>, title: &str, rows: &[Row]) -> fmt::Result {
    writeln!(f, "{title}")?;
    line(f, ["Time(%)", "Time", "Calls", "Avg", "Min", "Max"].map(String::from), "Name")?;
    let sum: Duration = rows.iter().map(|row| row.total).sum();
    for row in rows {
        let [total, average, min, max] = [row.total, row.average(), row.min, row.max].map(time);
        let rate = row.gigabytes_per_second().map(|rate| format!("  {rate:.1} GB/s")).unwrap_or_default();
        let share = format!("{:.2}%", percent(row.total, sum));
        f.write_str("\n")?;
        line(f, [share, total, row.calls.to_string(), average, min, max], &format!("{}{rate}", Printable(&row.name)))?;
    }
    Ok(())
}

fn line(f: &mut fmt::Formatter<'_>, [share, total, calls, average, min, max]: [String; 6], name: &str) -> fmt::Result {
    write!(f, "{share:>8} {total:>9} {calls:>9} {average:>9} {min:>9} {max:>9}  {name}")
}

pub(super) fn percent(part: Duration, whole: Duration) -> f64 {
    if whole.is_zero() { 0.0 } else { 100.0 * part.div_duration_f64(whole) }
}

/// Four digits and a unit.
pub(super) fn time(time: Duration) -> String {
    let nanoseconds = time.as_nanos() as f64;
    match [(1e9, "s"), (1e6, "ms"), (1e3, "us")].into_iter().find(|&(unit, _)| nanoseconds >= unit) {
        Some((unit, name)) => {
            let value = nanoseconds / unit;
            format!("{value:.*}{name}", 3 - (value.log10() as usize).min(3))
        }
        None => format!("{nanoseconds}ns"),
    }
}
