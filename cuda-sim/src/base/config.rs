//! The environment variables that steer the simulator. They are read once, at first use.

use super::error::Status;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The version of the runtime that is modelled.
pub const VERSION: i32 = 13000;

/// Sets of devices are bit masks.
const MAX_DEVICES: u64 = 64;

pub struct Config {
    /// The number of each visible device, by ordinal.
    pub devices: Vec<usize>,
    /// What every call returns when there is no usable driver or device.
    pub init_error: Option<Status>,
    pub driver: i32,
    pub memory: usize,
    pub check: bool,
    /// Decides the order in which blocks and warps run.
    pub seed: u64,
    pub lazy: bool,
    pub pools: bool,
    pub report: bool,
    pub failures: Vec<Failure>,
}

/// One entry of `CUDA_SIM_FAIL`. `None` stands for `*`.
pub struct Failure {
    pub function: Option<String>,
    pub call: Option<u64>,
    pub status: Status,
}

/// Set as a Rust program with debug assertions is loaded.
pub static CHECKS_BY_DEFAULT: AtomicBool = AtomicBool::new(false);

pub static CONFIG: LazyLock<Config> = LazyLock::new(|| {
    read().unwrap_or_else(|message| {
        super::log(&message);
        std::process::exit(2)
    })
});

fn variable<T>(name: &str, default: T, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T, String> {
    let Some(value) = std::env::var_os(name).filter(|value| !value.is_empty()) else { return Ok(default) };
    value.to_str().and_then(parse).ok_or_else(|| format!("{name} is {value:?}, but must be {expected}"))
}

fn switch(name: &str, default: bool) -> Result<bool, String> {
    variable(name, default, "0 or 1", |text| matches!(text, "0" | "1").then(|| text == "1"))
}

fn read() -> Result<Config, String> {
    let installed = variable("CUDA_SIM_DEVICES", 2, &format!("a number from 0 to {MAX_DEVICES}"), |text| {
        text.parse().ok().filter(|&count| count <= MAX_DEVICES)
    })?;
    let visible = match std::env::var_os("CUDA_VISIBLE_DEVICES") {
        Some(list) => visible(&list.to_string_lossy(), installed as usize),
        None => Ok((0..installed as usize).collect()),
    };
    let driver =
        variable("CUDA_SIM_DRIVER", Some(VERSION), "a version such as 12020, 0 for none, or `stub`", |text| {
            if text == "stub" { Some(None) } else { text.parse().ok().filter(|&version| version >= 0).map(Some) }
        })?;
    let init_error = match (driver, &visible) {
        (None, _) => Some(Status::STUB_LIBRARY),
        (Some(..VERSION), _) => Some(Status::INSUFFICIENT_DRIVER),
        (_, Err(status)) => Some(*status),
        (_, Ok(devices)) => devices.is_empty().then_some(Status::NO_DEVICE),
    };
    let failures = "a list of FUNCTION:N:CODE, such as `cudaMalloc:3:2`, where FUNCTION and N may be `*`";
    Ok(Config {
        devices: visible.unwrap_or_default(),
        init_error,
        driver: driver.unwrap_or(0),
        memory: variable("CUDA_SIM_MEMORY", 4 << 30, "a number of bytes, such as 1000000, 64M or 8G", bytes)?,
        check: switch("CUDA_SIM_CHECK", CHECKS_BY_DEFAULT.load(Relaxed))?,
        seed: variable("CUDA_SIM_SEED", 0, "a whole number", |text| text.parse().ok())?,
        lazy: switch("CUDA_SIM_LAZY", false)?,
        pools: switch("CUDA_SIM_POOLS", true)?,
        report: switch("CUDA_SIM_REPORT", false)?,
        failures: variable("CUDA_SIM_FAIL", Vec::new(), failures, |list| list.split(',').map(failure).collect())?,
    })
}

fn bytes(text: &str) -> Option<usize> {
    let unit =
        [("K", 10), ("M", 20), ("G", 30)].into_iter().find_map(|(unit, bits)| Some((text.strip_suffix(unit)?, bits)));
    let (number, bits) = unit.unwrap_or((text, 0));
    number.parse::<usize>().ok()?.checked_mul(1 << bits).filter(|&bytes| bytes > 0)
}

fn failure(text: &str) -> Option<Failure> {
    let [function, call, code] = text.split(':').collect::<Vec<_>>()[..] else { return None };
    (function == "*" || function.starts_with("cuda")).then_some(())?;
    Some(Failure {
        function: (function != "*").then(|| function.into()),
        call: if call == "*" { None } else { Some(call.parse().ok().filter(|&call| call > 0)?) },
        status: Status(code.parse().ok().filter(|&code| code > 0)?),
    })
}

/// A device's UUID. Its first byte tells it from the others, so a short prefix names it.
pub fn uuid(device: usize) -> [u8; 16] {
    let mut uuid = *b"?cuda-sim-device";
    uuid[0] = device as u8;
    uuid
}

/// As in the real runtime, the list ends at its first bad entry, and naming a device twice is an error.
fn visible(list: &str, installed: usize) -> Result<Vec<usize>, Status> {
    let by_uuid = |entry: &str| {
        let prefix = entry.strip_prefix("GPU-").or(entry.strip_prefix("MIG-"))?.replace('-', "");
        let mut named =
            (0..installed).filter(|&n| format!("{:032x}", u128::from_be_bytes(uuid(n))).starts_with(&prefix));
        named.next().filter(|_| named.next().is_none())
    };
    let find = |entry: &str| entry.parse().ok().filter(|&device| device < installed).or_else(|| by_uuid(entry));
    let devices: Vec<usize> = list.split(',').map_while(|entry| find(entry.trim())).collect();
    let is_repeated = (0..devices.len()).any(|n| devices[..n].contains(&devices[n]));
    if is_repeated { Err(Status::INVALID_DEVICE) } else { Ok(devices) }
}
