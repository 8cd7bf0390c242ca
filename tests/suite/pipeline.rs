//! The pipeline against a plain loop.
//! Not under racecheck: that loses track of threads that launch at once, and these kernels have no shared memory.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;
use std::thread;

use cuda_kernels::add_slices;
use cuda_safe::{Device, DeviceBuffer, ErrorKind, Graph, Launch, Output, PinnedBuffer, Pipeline, Result};

use crate::support::probes::{affine, slow_copy, slow_fill};
use crate::support::{POISON, assert_same, assert_says, device, in_child, random, scaled, stream};

fn pipeline() -> Pipeline {
    Pipeline::new(&Device::all().unwrap()).unwrap()
}

fn in_chunks_of(len: usize) -> Pipeline {
    pipeline().with_max_chunk_len(NonZeroUsize::new(len).unwrap())
}

/// From plain slices, and from pinned ones, which take another way.
fn adds_right(pipeline: &Pipeline, len: usize) {
    let [a, b, before] = [1, 2, 3].map(|seed| random::<i64>(seed + len as u64, len + 1));
    let mut expected = before.clone();
    (0..len).for_each(|i| expected[i] = a[i + 1].wrapping_add(b[i]));
    let mut c = before.clone();
    add_slices(pipeline, &a[1..], &b[..len], &mut c[..len]).unwrap();
    assert_same(&c, &expected);

    let [a, b, mut c] = [a, b, before].map(|data| PinnedBuffer::from_slice(device(), &data).unwrap());
    add_slices(pipeline, &a.read().unwrap()[1..], &b.read().unwrap()[..len], &mut c.write().unwrap()[..len]).unwrap();
    assert_same(&c.read().unwrap(), &expected);
}

#[test]
fn ragged_lengths_are_right() {
    let pipeline = pipeline();
    for len in [0, 1, 7, 4095, 8192, 8193, scaled(20_000_003, 100_003)] {
        adds_right(&pipeline, len);
    }
    adds_right(&in_chunks_of(3), 100);
}

#[test]
fn several_threads_share_one_pipeline() {
    let pipeline = &pipeline();
    thread::scope(|scope| {
        for extra in 0..scaled(20, 4) {
            scope.spawn(move || adds_right(pipeline, scaled(1_000_000, 30_000) + extra));
        }
    });
}

#[test]
fn it_works_with_staging_turned_off() {
    in_child(&[("CUDA_SAFE_COPY_THREADS", "0")], || adds_right(&pipeline(), 100_003));
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs small simulated devices")]
fn data_several_times_a_devices_memory_is_right_on_one_and_three_devices() {
    for count in ["1", "3"] {
        in_child(&[("CUDA_SIM_DEVICES", count), ("CUDA_SIM_MEMORY", "4194304")], || {
            assert_eq!(device().memory().unwrap().total, 4 << 20);
            let pipeline = &pipeline();
            thread::scope(|scope| {
                for len in [600_001, 555_557] {
                    scope.spawn(move || adds_right(pipeline, len));
                }
            });
        });
    }
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs two GPUs")]
fn with_two_devices_or_more_one_thread_feeds_them_all() {
    in_child(&[("CUDA_SIM_DEVICES", "3"), ("CUDA_SAFE_COPY_THREADS", "1")], || {
        let used = Mutex::new(HashSet::new());
        let note = |device| Result::<()>::Ok(_ = used.lock().unwrap().insert(device));
        in_chunks_of(10).run(&vec![0u8; 100], |chunk, _| note(chunk.stream().device())).unwrap();
        assert_eq!(used.into_inner().unwrap().len(), Device::all().unwrap().len().min(10));
    });
}

#[test]
fn a_users_kernel_updates_in_place_beside_columns_of_other_types() {
    let (data, tags) = (random::<u32>(4, 50_001), random::<[u8; 3]>(5, 50_001));
    let (mut updated, mut copied) = (data.clone(), random::<[u8; 3]>(6, 50_001));
    let ranges = Mutex::new(Vec::new());
    let outcome = in_chunks_of(999).run((&tags, &mut updated, Output(&mut copied)), |chunk, (tags, data, copied)| {
        ranges.lock().unwrap().push(chunk.range());
        affine(chunk.stream(), Launch::over(data.len()), data, 3, 1)?;
        chunk.stream().copy(tags, copied)
    });
    outcome.unwrap();
    assert_same(&updated, &data.iter().map(|x| x.wrapping_mul(3).wrapping_add(1)).collect::<Vec<_>>());
    assert_same(&copied, &tags);
    let mut ranges = ranges.into_inner().unwrap();
    ranges.sort_by_key(|range| range.start);
    assert!(ranges.iter().all(|range| range.len() <= 999) && ranges.into_iter().flatten().eq(0..50_001));
}

#[test]
fn work_on_a_stream_of_the_closures_own_is_waited_for() {
    let (data, mut copied) = (random(7, 3000), vec![POISON; 3000]);
    let pipeline = Pipeline::new(&[device()]).unwrap().with_max_chunk_len(NonZeroUsize::new(1000).unwrap());
    pipeline
        .run((&data, Output(&mut copied)), |_, (from, to)| {
            slow_copy(&stream(), from, to);
            Result::<()>::Ok(())
        })
        .unwrap();
    assert_same(&copied, &data);
}

#[test]
fn an_error_or_a_panic_midway_stops_it_and_it_can_run_again() {
    let (pipeline, data) = (in_chunks_of(100), random::<u32>(8, 20_000));
    let pinned = PinnedBuffer::from_slice(device(), &data).unwrap();
    for (panics, is_pinned) in [(false, false), (true, false), (false, true), (true, true)] {
        let (mut plain, mut locked) =
            (vec![POISON; 20_000], PinnedBuffer::from_slice(device(), &[POISON; 20_000]).unwrap());
        let (input, mut output) = (pinned.read().unwrap(), locked.write().unwrap());
        let (from, to) = if is_pinned { (&input[..], &mut output[..]) } else { (&data[..], &mut plain[..]) };
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            pipeline.run((from, Output(&mut *to)), |chunk, (from, to)| {
                chunk.stream().copy(from, to)?;
                match chunk.range().contains(&1000) {
                    true if panics => panic!("on purpose"),
                    true => Err(Box::<dyn std::error::Error + Send + Sync>::from("on purpose")),
                    false => Ok(()),
                }
            })
        }));
        match outcome {
            Ok(outcome) => assert!(!panics && outcome.unwrap_err().to_string() == "on purpose"),
            Err(panic) => assert!(panics && panic.downcast_ref() == Some(&"on purpose")),
        }
        assert!(to[1000] == POISON && to.iter().zip(&data).all(|(got, result)| got == result || *got == POISON));
    }
    adds_right(&pipeline, 1001);
}

#[test]
fn a_panic_comes_out_only_once_its_chunks_work_has_ended() {
    in_child(&[("CUDA_SAFE_COPY_THREADS", "1")], || {
        let pipeline = Pipeline::new(&[device()]).unwrap();
        let (total, end) = (Mutex::new(DeviceBuffer::zeros(&stream(), 100).unwrap()), Mutex::new(None));
        let run = |panics: bool| {
            pipeline.run(&vec![1u32; 100], |chunk, from| {
                let total = &mut *total.lock().unwrap();
                chunk.stream().copy(from, &mut *total)?;
                slow_fill(chunk.stream(), total, 1);
                end.lock().unwrap().replace(chunk.stream().record()?);
                if panics {
                    // Printing a panic could outlast the kernel.
                    resume_unwind(Box::new(()));
                }
                Result::<()>::Ok(())
            })
        };
        // From its second run on, the staging memory records an event after each use.
        run(false).unwrap();
        catch_unwind(AssertUnwindSafe(|| run(true))).unwrap_err();
        assert!(end.into_inner().unwrap().unwrap().is_done().unwrap());
    });
}

#[test]
fn elements_with_no_size_go_in_one_chunk() {
    let ranges = Mutex::new(Vec::new());
    let note = |range| ranges.lock().unwrap().push(range);
    let outcome = pipeline().run(&[(); usize::MAX][..], |chunk, _| {
        note(chunk.range());
        Result::<()>::Ok(())
    });
    outcome.unwrap();
    assert_eq!(*ranges.lock().unwrap(), std::slice::from_ref(&(0..usize::MAX)));
}

#[test]
fn copies_and_pipelines_nest_inside_it() {
    let (pipeline, big) = (in_chunks_of(1), random::<u8>(9, 4 << 20));
    let outcome = pipeline.run(&vec![0u8; scaled(24, 3)], |chunk, _| {
        adds_right(&self::pipeline(), 1000);
        assert_same(&chunk.stream().to_vec(&DeviceBuffer::from_slice(chunk.stream(), &big)?)?, &big);
        Result::<()>::Ok(())
    });
    outcome.unwrap();
}

#[test]
fn bad_operands_are_refused() {
    assert_says(add_slices(&pipeline(), &[1; 3], &[1; 4], &mut [0; 3]).unwrap_err(), &["[3, 4, 3]"]);
    assert_eq!(Pipeline::new(&[]).unwrap_err().kind(), ErrorKind::InvalidInput);
}

#[test]
fn a_graph_cannot_keep_a_chunk() {
    let mut pinned = PinnedBuffer::zeros(device(), 9).unwrap();
    for slice in [&mut [0u8; 9][..], &mut pinned.write().unwrap()] {
        let outcome = pipeline()
            .run(slice, |chunk, view| Graph::capture(chunk.stream().device(), |stream| stream.fill(view, 1)).map(drop));
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::NotCapturable);
    }
}

#[test]
fn an_output_starts_as_zeros_in_every_chunk() {
    // With no threads, nothing is staged.
    for threads in ["1", "0"] {
        in_child(&[("CUDA_SAFE_COPY_THREADS", threads)], || {
            let (pipeline, len) = (in_chunks_of(10_000), 100_001);
            // This leaves its data in the memory that the next run gets.
            pipeline.run(&mut vec![POISON; len], |_, _| Result::<()>::Ok(())).unwrap();
            let mut output = vec![POISON; len];
            let starts = Mutex::new(HashSet::new());
            let run = pipeline.run(Output(&mut output), |chunk, view| {
                starts.lock().unwrap().insert(chunk.range().start);
                affine(chunk.stream(), Launch::new(1, 1), view.into_slice(..1)?, 1, 5)
            });
            run.unwrap();
            let starts = starts.into_inner().unwrap();
            assert_same(&output, &(0..len).map(|at| if starts.contains(&at) { 5 } else { 0 }).collect::<Vec<_>>());
        });
    }
}
