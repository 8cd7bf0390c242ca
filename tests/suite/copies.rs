//! Copies and fills move exactly their elements, and have let go of host memory when they return.

use std::thread;

use cuda_kernels::{Reduction, add, reduce, reduce_into};
use cuda_safe::{
    DeviceBuffer, ErrorKind, ManagedBuffer, Output, PinnedBuffer, Pipeline, PitchedBuffer, Pod, Rectangle, Stream,
};

use crate::support::{POISON, assert_same, assert_says, device, in_child, random, scaled, stream};

/// Up and down at odd offsets on both sides, with guard bytes around each.
fn round_trip(stream: &Stream, len: usize) {
    let data = random::<u8>(len as u64, len + 3);
    let mut buffer = DeviceBuffer::filled(stream, len + 2, 0xA5).unwrap();
    stream.upload(&data[3..], buffer.slice_mut(1..=len).unwrap()).unwrap();
    let mut back = vec![0x5A; len + 8];
    stream.download(&buffer, &mut back[5..len + 7]).unwrap();
    assert_same(&back, &[&[0x5A; 5][..], &[0xA5], &data[3..], &[0xA5, 0x5A]].concat());
}

#[test]
fn slices_of_every_size_arrive_intact() {
    let stream = stream();
    for len in
        [0, 1, 4095, 65_534, 65_535, (4 << 20) - 3, 4 << 20, (8 << 20) - 3, 8 << 20, scaled(300_000_007, 21_000_001)]
    {
        round_trip(&stream, len);
    }
}

/// The third and fourth uploads of this size are the first to stage through the cache.
#[test]
fn large_uploads_arrive_intact_with_each_kind_of_stores() {
    in_child(&[], || (0..4).for_each(|extra| round_trip(&stream(), (64 << 20) + extra)));
}

#[test]
fn slices_arrive_intact_with_one_copy_thread_or_none() {
    for cap in ["0", "1"] {
        in_child(&[("CUDA_SAFE_COPY_THREADS", cap)], || {
            assert_eq!(cuda_safe::copy_threads().unwrap().to_string(), cap);
            round_trip(&stream(), (64 << 20) + 1);
        });
    }
}

#[test]
fn a_copy_thread_cap_that_is_no_number_is_an_error() {
    in_child(&[("CUDA_SAFE_COPY_THREADS", "many")], || {
        assert_says(DeviceBuffer::from_slice(&stream(), &[1]).unwrap_err(), &["CUDA_SAFE_COPY_THREADS", "\"many\""]);
        cuda_safe::set_copy_threads(1);
        round_trip(&stream(), 10);
    });
}

#[test]
fn more_threads_than_staging_rings_copy_at_once() {
    let stream = &stream();
    thread::scope(|scope| {
        for extra in 0..20 {
            // Beside another copy, even the smaller ones are staged.
            let len = [scaled(20_000_000, 8_400_000), 300_000, 2_000_000][extra % 3];
            scope.spawn(move || round_trip(stream, len + extra));
        }
    });
}

#[test]
fn an_upload_from_a_slice_of_pinned_memory_has_ended_when_it_returns() {
    let (stream, data) = (stream(), random::<u32>(1, scaled(64 << 20, 1 << 20)));
    let mut pinned = PinnedBuffer::from_slice(device(), &data).unwrap();
    let mut buffer = DeviceBuffer::filled(&stream, data.len(), POISON).unwrap();
    let mut slice = pinned.write().unwrap();
    stream.upload(&slice, &mut buffer).unwrap();
    *slice.last_mut().unwrap() ^= !0;
    assert_same(&stream.to_vec(&buffer).unwrap(), &data);
}

#[test]
fn a_download_into_a_slice_of_pinned_memory_has_ended_when_it_returns() {
    let (stream, data) = (stream(), random::<u32>(2, scaled(64 << 20, 1 << 20)));
    let buffer = DeviceBuffer::from_slice(&stream, &data).unwrap();
    let mut pinned = PinnedBuffer::zeros(device(), data.len()).unwrap();
    let mut slice = pinned.write().unwrap();
    slice.fill(POISON);
    stream.download(&buffer, &mut slice).unwrap();
    assert_eq!(slice.last(), data.last());
    assert_same(&slice, &data);
}

#[test]
fn a_slice_that_is_partly_registered_uploads() {
    let (stream, data) = (stream(), random::<u32>(3, 10_000));
    let buffer = device()
        .host_scope(|scope| scope.register(&data[..100]).and_then(|_| DeviceBuffer::from_slice(&stream, &data)));
    assert_same(&stream.to_vec(&buffer.unwrap()).unwrap(), &data);
}

/// Not under compute-sanitizer: CUDA refuses a call on purpose.
#[test]
fn partly_registered_slices_go_through_pitched_buffers_and_pipelines() {
    let (stream, data) = (stream(), random::<u32>(4, 10_000));
    let (mut matrix, mut rows) = (PitchedBuffer::zeros(&stream, 100, 100).unwrap(), vec![POISON; 10_000]);
    let mut pinned = PinnedBuffer::from_slice(device(), &rows).unwrap();
    let outcome = device().host_scope(|scope| {
        // With both ends registered, the slice looks pinned.
        scope.register(&data[..150])?;
        scope.register(&data[9000..])?;
        matrix.upload(&stream, &data)?;
        let pipeline = Pipeline::new(&[device()])?;
        pipeline.run((&data, Output(&mut pinned.write()?)), |chunk, (from, to)| chunk.stream().copy(from, to))
    });
    outcome.and_then(|()| matrix.download(&stream, &mut rows)).unwrap();
    assert_same(&rows, &data);
    assert_same(&pinned.read().unwrap(), &data);
}

#[test]
fn unequal_lengths_are_an_error_with_both_and_change_nothing() {
    let stream = stream();
    let mut short = DeviceBuffer::from_slice(&stream, &[1, 2, 3]).unwrap();
    let (mut long, mut host) = (DeviceBuffer::from_slice(&stream, &[9; 4]).unwrap(), [9; 4]);
    let two = short.slice(1..).unwrap();
    for error in [stream.download(two, &mut host), stream.copy(two, &mut long), stream.copy_peer(two, &mut long)] {
        assert_says(error.unwrap_err(), &["source has 2", "destination has 4"]);
    }
    assert_eq!(stream.upload(&host, &mut short).unwrap_err().kind(), ErrorKind::InvalidInput);
    assert_eq!(
        (host, stream.to_vec(&long).unwrap(), stream.to_vec(&short).unwrap()),
        ([9; 4], vec![9; 4], vec![1, 2, 3])
    );
}

#[test]
fn every_operation_takes_no_elements() {
    let (device, stream) = (device(), stream());
    let mut empty = DeviceBuffer::<f32>::from_slice(&stream, &[]).unwrap();
    let mut full = DeviceBuffer::filled(&stream, 5, 1.5f32).unwrap();
    let mut pinned = PinnedBuffer::<f32>::zeros(device, 0).unwrap();
    let managed = ManagedBuffer::<f32>::zeros(device, 0).unwrap();
    stream.fill(&mut empty, 2.5).unwrap();
    stream.fill(full.slice_mut(3..3).unwrap(), 2.5).unwrap();
    stream.upload(&[], full.slice_mut(5..).unwrap()).unwrap();
    stream.copy(&empty, &mut pinned).unwrap();
    stream.copy_peer(full.slice(..0).unwrap(), &mut empty).unwrap();
    stream.copy_2d(&managed, &mut full, Rectangle { width: 0, height: 9, from_pitch: 3, to_pitch: 3 }).unwrap();
    managed.prefetch_to_device(&stream).unwrap();
    managed.advise(cuda_safe::Advice::PreferHost).unwrap();
    cuda_kernels::add(&stream, &managed, &pinned, &mut empty).unwrap();
    device.host_scope(|scope| stream.copy(scope.register(&[])?, &mut empty)).unwrap();
    PitchedBuffer::<f32>::zeros(&stream, 0, 7).unwrap().upload(&stream, &[]).unwrap();
    assert!(pinned.write().unwrap().is_empty() && stream.to_vec(&empty).unwrap().is_empty());
    assert_eq!(stream.to_vec(&DeviceBuffer::filled(&stream, 3, ()).unwrap()).unwrap(), [(); 3]);
    // SAFETY: the call has no preconditions.
    assert_eq!(unsafe { cuda_sys::cudaGetLastError() }, cuda_sys::cudaError::cudaSuccess);
    assert_eq!(stream.to_vec(&full).unwrap(), [1.5; 5]);
}

fn fills_exactly<T: Pod + PartialEq + std::fmt::Debug>() {
    let stream = stream();
    for len in [1, 2, 4096, 4097, 20_001] {
        let (mut expected, value) = (random::<T>(len as u64, len + 2), random::<T>(0, 1)[0]);
        let mut buffer = DeviceBuffer::from_slice(&stream, &expected).unwrap();
        let mut pinned = PinnedBuffer::from_slice(device(), &expected).unwrap();
        stream.fill(buffer.slice_mut(1..=len).unwrap(), value).unwrap();
        stream.fill(pinned.slice_mut(1..=len).unwrap(), value).unwrap();
        expected[1..=len].fill(value);
        assert_same(&stream.to_vec(&buffer).unwrap(), &expected);
        assert_same(&pinned.read().unwrap(), &expected);
    }
}

#[test]
fn fill_takes_any_element_type() {
    fills_exactly::<u8>();
    fills_exactly::<[u8; 3]>();
    fills_exactly::<u32>();
    fills_exactly::<[u64; 5]>();
}

#[test]
fn a_rectangle_moves_and_nothing_else() {
    let stream = stream();
    let (from, mut expected) = (random::<u16>(4, 200), random::<u16>(5, 200));
    let (source, mut target) =
        (DeviceBuffer::from_slice(&stream, &from).unwrap(), DeviceBuffer::from_slice(&stream, &expected).unwrap());
    let shape = Rectangle { width: 5, height: 7, from_pitch: 11, to_pitch: 17 };
    stream.copy_2d(source.slice(3..).unwrap(), target.slice_mut(1..).unwrap(), shape).unwrap();
    (0..7).for_each(|y| expected[1 + y * 17..][..5].copy_from_slice(&from[3 + y * 11..][..5]));

    let one_row = Rectangle { height: 1, from_pitch: usize::MAX, to_pitch: usize::MAX, ..shape };
    stream.copy_2d(&source, &mut target, one_row).unwrap();
    expected[..5].copy_from_slice(&from[..5]);

    for (bad, why) in [
        (Rectangle { height: 13, ..shape }, "past the destination's 200"),
        (Rectangle { from_pitch: 4, ..shape }, "source's pitch"),
        (Rectangle { from_pitch: usize::MAX / 2, ..shape }, "past the source's 200"),
    ] {
        assert_says(stream.copy_2d(&source, &mut target, bad).unwrap_err(), &[why]);
    }
    assert_same(&stream.to_vec(&target).unwrap(), &expected);
}

#[test]
fn a_pitched_buffer_pads_its_rows_to_256_bytes() {
    let (stream, data) = (stream(), random::<[u16; 3]>(6, 37 * 5));
    let mut matrix = PitchedBuffer::zeros(&stream, 37, 5).unwrap();
    assert_eq!((matrix.width(), matrix.height(), matrix.pitch()), (37, 5, 128));
    matrix.upload(&stream, &data).unwrap();
    for (y, row) in data.chunks(37).enumerate() {
        assert_same(&stream.to_vec(matrix.slice(128 * y..128 * y + 37).unwrap()).unwrap(), row);
    }
    let mut back = random(7, data.len());
    matrix.download(&stream, &mut back).unwrap();
    assert_same(&back, &data);
    assert_says(matrix.upload(&stream, &data[1..]).unwrap_err(), &["184", "185"]);
}

#[test]
fn calls_that_would_lose_a_column_or_count_padding_are_refused() {
    let (stream, data) = (stream(), random::<i32>(8, 5 * 3));
    let [mut five, mut same, mut four, mut full] =
        [5, 5, 4, 64].map(|width| PitchedBuffer::zeros(&stream, width, 3).unwrap());
    five.upload(&stream, &data).unwrap();
    assert_eq!([four.len(), full.len()], [five.len(); 2]);
    assert_says(stream.copy(&five, &mut four).unwrap_err(), &["width 5", "width 4", "copy_2d"]);
    assert_says(stream.copy_peer(&full, &mut four).unwrap_err(), &["width 64", "width 4"]);
    assert_says(stream.copy(&five, &mut full).unwrap_err(), &["width 5", "width 64"]);
    assert_says(
        stream.copy(five.slice(1..).unwrap(), same.slice_mut(..191).unwrap()).unwrap_err(),
        &["column 1", "column 0"],
    );
    assert_says(reduce(&stream, Reduction::Min, &five).unwrap_err(), &["192 elements", "padding", "copy_2d"]);
    assert!(five.slice(64..70).unwrap().unpadded().is_err() && full.view().unpadded().is_ok());
    assert_says(add(&stream, &five, &five, &mut four).unwrap_err(), &["do not line up"]);
    assert_says(add(&stream, &five, &four, &mut same).unwrap_err(), &["do not line up"]);
    assert_says(stream.upload(&data, &mut five).unwrap_err(), &["192 elements", "its own upload"]);
    let mut flat = DeviceBuffer::zeros(&stream, five.len()).unwrap();
    // Each of these counts `width * height` elements, or moves the padding to where nothing marks it.
    for outcome in [
        stream.upload(&data, five.slice_mut(..15).unwrap()),
        stream.fill(five.slice_mut(..15).unwrap(), 1),
        stream.copy(five.slice(..15).unwrap(), same.slice_mut(..15).unwrap()),
        stream.copy(flat.slice(..15).unwrap(), five.slice_mut(..15).unwrap()),
        stream.to_vec(&five).map(drop),
        stream.get(&five, 5).map(drop),
        stream.set(&mut five, 5, 1),
        DeviceBuffer::from_view(&stream, &five).map(drop),
        add(&stream, &five, &same, &mut flat),
        add(&stream, &flat, &five, &mut same),
        reduce_into(&stream, Reduction::Sum, &flat, five.slice_mut(5..6).unwrap()),
    ] {
        assert_says(outcome.unwrap_err(), &["padding", "width 5", "copy_2d"]);
    }
    assert_says(five.view().cast::<u64>().unwrap().unpadded().unwrap_err(), &["width 20", "in bytes"]);
    let rows = Rectangle { width: 5, height: 3, from_pitch: 64, to_pitch: 64 };
    assert_says(stream.copy_2d(&five, &mut four, rows).unwrap_err(), &["3 runs of 5", "width 4"]);
    assert_says(
        stream.copy_2d(&five, &mut same, Rectangle { from_pitch: 5, ..rows }).unwrap_err(),
        &["5 apart", "pitch 64"],
    );
    stream.copy_2d(&five, &mut full, rows).unwrap();

    // Whole rows of one width, and parts of single rows, mean what they say.
    stream.fill(same.slice_mut(64..).unwrap(), 1).unwrap();
    stream.copy(&five, &mut same).unwrap();
    stream.copy(same.slice(65..69).unwrap(), four.slice_mut(128..132).unwrap()).unwrap();
    let mut back = random(9, 4 * 3);
    four.download(&stream, &mut back).unwrap();
    assert_same(&back, &[&[0; 8], &data[6..10]].concat());
    assert_eq!(
        reduce(&stream, Reduction::Min, five.slice(64..69).unwrap()).unwrap(),
        *data[5..10].iter().min().unwrap()
    );
}
