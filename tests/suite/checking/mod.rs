//! The simulator's checker, as a Rust program meets it. Mistakes are made only in children that check.

mod arguments;
mod reports;

use std::env;

use cuda_safe::{DeviceBuffer, Launch, Result, Stream, checker};

use crate::support::{in_child, random};

cuda_safe::kernels! {
    #[source = "tests/suite/checking/mistakes.cu"]
    unsafe extern "CUDA" {
        // These promises are false on purpose.
        safe fn set_range(x: &mut [u32], first: i32, last: i32);
        safe fn pick(from: &[u32], to: &mut [u32], at: i32);
        safe fn write_input(input: &[u32]);
        safe fn write_limit();
        safe fn reverse(data: &mut [u32], waits: bool);
        safe fn expect_nonzero(x: &[u32]);

        #[name = "limit"]
        static LIMIT: u32;

        struct Target { address: *mut u32 }
        unsafe fn through_pointer(x: &mut [u32], raw: *mut u32);
        unsafe fn through_struct(x: &mut [u32], target: Target);
        unsafe fn through_table(x: &mut [u32], table: &[u64]);
    }
}

const CHECKED: (&str, &str) = ("CUDA_SIM_CHECK", "1");

/// The file and line of `mistakes.cu` that has this comment, as a report names it.
fn line_of(comment: &str) -> String {
    let index = include_str!("mistakes.cu").lines().position(|line| line.ends_with(comment)).unwrap();
    format!("mistakes.cu:{} ", index + 1)
}

/// Queues a reversal of 64 random elements, which races unless it `waits`. Also returns the right result.
fn queue_reversal(stream: &Stream, waits: bool) -> Result<(DeviceBuffer<u32>, Vec<u32>)> {
    let host = random::<u32>(1, 64);
    let mut data = DeviceBuffer::from_slice(stream, &host)?;
    reverse(stream, Launch::new(1, 64), &mut data, waits)?;
    Ok((data, host.into_iter().rev().collect()))
}

#[test]
fn debug_assertions_turn_checking_on_and_the_variable_overrides_them() {
    for (value, expected) in [("", cfg!(debug_assertions)), ("0", false), ("1", true)] {
        in_child(&[("CUDA_SIM_CHECK", value)], || {
            assert_eq!(checker::is_on(), expected, "with {:?}", env::var("CUDA_SIM_CHECK"));
            let stream = crate::support::stream();
            let (data, _) = queue_reversal(&stream, false).unwrap();
            assert_eq!(stream.to_vec(&data).is_err(), expected);
        });
    }
}
