//! The add kernel against a plain loop.

use std::fmt::Debug;

use cuda_kernels::{Addend, add, add_serial};
use cuda_safe::{DeviceBuffer, ErrorKind, PinnedBuffer};

use crate::support::{assert_same, assert_says, device, random, scaled, stream};

/// Every pairing of short lengths and offsets, and some long ones. What lies around the output must stay as it was.
fn matches_a_loop<T: Addend + PartialEq + Debug>(from_bits: fn(i64) -> T, plus: fn(T, T) -> T) {
    let stream = stream();
    let longest = scaled(5_000_003, 9_001);
    let [a, b, before] = [1, 2, 3].map(|seed| random(seed, longest + 8).into_iter().map(from_bits).collect::<Vec<T>>());
    let [gpu_a, gpu_b] = [&a, &b].map(|data| DeviceBuffer::from_slice(&stream, data).unwrap());
    for len in [0, 1, 2, 3, 4, 5, 7, 8, 9, 511, 1023, 1024, 1025, 1029, longest] {
        for (at_a, at_b, at_c) in
            [(0, 0, 0), (1, 1, 1), (2, 2, 2), (3, 7, 3), (1, 0, 0), (0, 3, 0), (0, 0, 1), (1, 2, 3)]
        {
            let mut expected = before[..len + 8].to_vec();
            let mut c = DeviceBuffer::from_slice(&stream, &expected).unwrap();
            (0..len).for_each(|i| expected[at_c + i] = plus(a[at_a + i], b[at_b + i]));
            let (a, b) = (gpu_a.slice(at_a..at_a + len).unwrap(), gpu_b.slice(at_b..at_b + len).unwrap());
            add(&stream, a, b, c.slice_mut(at_c..at_c + len).unwrap()).unwrap();
            assert_same(&stream.to_vec(&c).unwrap(), &expected);
        }
    }
}

#[test]
fn f32_is_right_at_any_length_and_offset() {
    matches_a_loop(|bits| bits as f32 * 1e-15, |a, b| a + b);
}

#[test]
fn f64_is_right_at_any_length_and_offset() {
    matches_a_loop(|bits| bits as f64 * 1e-15, |a, b| a + b);
}

#[test]
fn i32_wraps_and_is_right_at_any_length_and_offset() {
    matches_a_loop(|bits| bits as i32, i32::wrapping_add);
}

#[test]
fn i64_wraps_and_is_right_at_any_length_and_offset() {
    matches_a_loop(|bits| bits, i64::wrapping_add);
}

/// There the launch has fewer threads than the arrays need, and each makes several rounds.
#[test]
fn pinned_memory_is_right_in_place_at_any_offset() {
    let (stream, len) = (stream(), 270_001);
    let [a, b, before] = [6, 7, 8].map(|seed| random::<i32>(seed, len + 4));
    let (gpu_a, pinned_b) =
        (DeviceBuffer::from_slice(&stream, &a).unwrap(), PinnedBuffer::from_slice(device(), &b).unwrap());
    assert!(pinned_b.view().is_on_host() && !gpu_a.view().is_on_host());
    for (at_b, at_c) in [(1, 1), (2, 0)] {
        let (mut c, mut expected) = (PinnedBuffer::from_slice(device(), &before).unwrap(), before.clone());
        (0..len).for_each(|i| expected[at_c + i] = a[1 + i].wrapping_add(b[at_b + i]));
        let (a, b) = (gpu_a.slice(1..=len).unwrap(), pinned_b.slice(at_b..at_b + len).unwrap());
        add(&stream, a, b, c.slice_mut(at_c..at_c + len).unwrap()).unwrap();
        assert_same(&c.read().unwrap(), &expected);
    }
}

#[test]
fn one_thread_gives_the_same_sums_even_in_pinned_memory() {
    let a: Vec<f32> = random::<i16>(4, 1000).into_iter().map(f32::from).collect();
    let pinned = PinnedBuffer::from_slice(device(), &a).unwrap();
    let mut c = PinnedBuffer::from_slice(device(), &[f32::NAN; 1000]).unwrap();
    add_serial(&stream(), &pinned, &pinned, &mut c).unwrap();
    assert_same(&c.read().unwrap(), &a.iter().map(|x| x + x).collect::<Vec<_>>());
}

#[test]
fn unequal_lengths_are_an_error_with_the_lengths() {
    let stream = stream();
    let [a, b, mut c] = [17, 18, 17].map(|len| DeviceBuffer::<f32>::zeros(&stream, len).unwrap());
    let error = add(&stream, &a, &b, &mut c).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidLaunch);
    assert_says(error, &["17", "18"]);
}

/// Needs 49 GiB on the device. The data repeats with a prime period, so an index that wraps finds other values.
/// Not under compute-sanitizer: it would take hours.
#[test]
#[cfg_attr(cuda_sim, ignore = "needs a GPU")]
fn kernels_and_copies_are_right_past_two_to_the_32() {
    const PERIOD: usize = 1_000_003;
    let _turn = crate::support::huge_memory_turn();
    let (stream, len) = (stream(), (1 << 32) + 5);
    let pattern = random::<i32>(5, PERIOD);
    let mut host = cuda_safe::host_vec::<i32>(len + 1).unwrap();
    host.chunks_mut(PERIOD).for_each(|chunk| chunk.copy_from_slice(&pattern[..chunk.len()]));
    let a = DeviceBuffer::from_slice(&stream, &host).unwrap();
    let [mut b, mut c] = [len + 1, len].map(|len| DeviceBuffer::filled(&stream, len, 0x0BAD_F00D).unwrap());
    stream.copy(&a, &mut b).unwrap();
    // With and without the 16-byte accesses.
    for shift in [0, 1] {
        add(&stream, a.slice(..len).unwrap(), b.slice(shift..len + shift).unwrap(), &mut c).unwrap();
        stream.download(&c, &mut host[..len]).unwrap();
        let sums: Vec<_> = (0..PERIOD).map(|i| pattern[i].wrapping_add(pattern[(i + shift) % PERIOD])).collect();
        host[..len].chunks(PERIOD).for_each(|chunk| assert_same(chunk, &sums[..chunk.len()]));
    }
}
