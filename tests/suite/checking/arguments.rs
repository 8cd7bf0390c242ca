//! A launch is held to the bounds and mutability of its slices.

use cuda_safe::checker::expect_report;
use cuda_safe::{DeviceBuffer, Graph, Launch, Pipeline, Result};

use super::*;
use crate::support::probes::one_thread;
use crate::support::{assert_says, device, stream};

#[test]
fn an_access_outside_a_slice_is_reported_inside_its_buffer() {
    in_child(&[CHECKED], || {
        let stream = stream();
        let mut data = DeviceBuffer::<u32>::zeros(&stream, 100).unwrap();
        let mut set = |part, first, last| set_range(&stream, Launch::new(1, 64), data.slice_mut(part)?, first, last);
        for (part, first, last, place) in [
            (0..50, 0, 50, "at byte 200 of the 200-byte slice in parameter 1"),
            (50..100, -1, 49, "at byte -4 of the 200-byte slice in parameter 1"),
            (50..50, 0, 0, "at byte 0 of the 0-byte slice in parameter 1"),
        ] {
            let report = expect_report("out-of-bounds access", || set(part, first, last)).unwrap();
            assert_says(report, &[place, &line_of("the stray write"), "kernel `set_range`"]);
        }
        set(25..75, 0, 49).and_then(|()| stream.synchronize()).unwrap();

        let (from, to) = data.view_mut().into_split_at(50).unwrap();
        let report = expect_report("out-of-bounds", || pick(&stream, one_thread(), from.slice(..10)?, to, 10));
        assert_says(report.unwrap(), &["read of 4 bytes", "40-byte slice in parameter 1", &line_of("the stray read")]);
    });
}

#[test]
fn a_write_to_what_is_declared_without_mut_is_reported() {
    in_child(&[CHECKED], || {
        let stream = stream();
        let input = DeviceBuffer::<u32>::zeros(&stream, 4).unwrap();
        let report = expect_report("write to read-only memory", || write_input(&stream, one_thread(), &input));
        assert_says(report.unwrap(), &["parameter 1", "without `mut`", &line_of("the write through const")]);
        let report = expect_report("write to read-only memory", || write_limit(&stream, one_thread()));
        assert_says(report.unwrap(), &["variable `limit`", &line_of("the write to the variable")]);
    });
}

#[test]
fn graphs_and_pipelines_are_held_to_their_slices_too() {
    in_child(&[CHECKED, ("CUDA_SAFE_COPY_THREADS", "2")], || {
        let stream = stream();
        let mut data = DeviceBuffer::<u32>::zeros(&stream, 100).unwrap();
        let graph = Graph::capture(device(), |stream| set_range(stream, one_thread(), data.slice_mut(..50)?, 50, 50));
        let graph = graph.unwrap();
        (0..2).for_each(|_| drop(expect_report("200-byte slice", || graph.launch(&stream))));

        let pipeline = Pipeline::new(&[device()]).unwrap();
        let run = |past: i32| -> Result<()> {
            pipeline.run(&mut vec![0u32; 1 << 20], |chunk, data| {
                let last = data.len() as i32 - 1 + past;
                set_range(chunk.stream(), one_thread(), data, last, last)
            })
        };
        assert_says(run(1).unwrap_err(), &["out-of-bounds access", &line_of("the stray write")]);
        run(0).unwrap();
    });
}

#[test]
fn other_pointers_into_a_slices_buffer_get_no_report() {
    in_child(&[CHECKED], || {
        let stream = stream();
        let mut data = DeviceBuffer::<u32>::zeros(&stream, 6).unwrap();
        let start = data.view_mut().as_mut_ptr();
        let table = DeviceBuffer::from_slice(&stream, &[start.wrapping_add(5) as u64]).unwrap();
        let target = Target { address: start.wrapping_add(4) };
        // SAFETY: each pointer is to an element of `data`, which only this stream uses.
        unsafe {
            through_pointer(&stream, one_thread(), data.slice_mut(0..1).unwrap(), start.add(3)).unwrap();
            through_struct(&stream, one_thread(), data.slice_mut(1..2).unwrap(), target).unwrap();
            through_table(&stream, one_thread(), data.slice_mut(2..3).unwrap(), &table).unwrap();
        }
        assert_eq!(stream.to_vec(&data).unwrap(), [1, 2, 3, 1, 2, 3]);
    });
}
