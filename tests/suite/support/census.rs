//! What the simulator says of a process when it exits.

use std::collections::BTreeMap;

use super::Ran;

/// The variable that asks for the report.
pub const ASK: (&str, &str) = ("CUDA_SIM_REPORT", "1");

#[derive(Debug)]
pub struct Census {
    /// Runtime calls of every kind.
    pub calls: u64,
    /// The function that was made to fail.
    pub injected: Option<String>,
    /// How many allocations and handles of each kind were left.
    pub live: BTreeMap<String, u64>,
    /// Frees of what was not live.
    pub bad_frees: u64,
}

impl Census {
    pub fn of(ran: &Ran) -> Self {
        let after = |start: &'static str| {
            ran.stderr.lines().filter_map(move |line| line.strip_prefix("cuda-sim: report: ")?.strip_prefix(start))
        };
        let number = |start| after(start).next().expect("the report has the line").parse().unwrap();
        let live = after("live ").filter_map(|line| line.split_once(' '));
        Self {
            calls: number("calls * "),
            injected: after("injected ").next().map(String::from),
            live: live.map(|(kind, count)| (kind.into(), count.parse().unwrap())).collect(),
            bad_frees: number("bad-frees "),
        }
    }
}
