//! The profiler's API. It sees the whole process, so each test runs in one of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use cuda_safe::profile::{Direction, Kind, Profile, Profiler, Row, Span, Track, range};
use cuda_safe::{Device, DeviceBuffer, Graph, Launch, Output, PinnedBuffer, Pipeline, Rectangle, Stream};

use super::{items, number, parse, text};
use crate::support::probes::{affine, crash, slow_copy, slow_fill};
use crate::support::{
    FAULTING, POISON, TWO_DEVICES, assert_same, assert_says, device, in_child, random, stream, streams,
};

fn profiled(work: impl FnOnce()) -> Profile {
    let profiler = Profiler::start().unwrap();
    work();
    profiler.finish().unwrap()
}

#[track_caller]
fn row<'a>(rows: &'a [Row], name: &str) -> &'a Row {
    rows.iter().find(|row| row.name == name).unwrap_or_else(|| panic!("{name} is not in {rows:#?}"))
}

fn counts(rows: &[Row]) -> BTreeMap<&str, (u64, u64)> {
    rows.iter().map(|row| (&*row.name, (row.calls, row.bytes))).collect()
}

fn on_streams(profile: &Profile) -> Vec<&Span> {
    profile.timeline().iter().filter(|span| matches!(span.track, Track::Stream { .. })).collect()
}

fn overlap(a: &Span, b: &Span) -> bool {
    a.start < b.start + b.duration && b.start < a.start + a.duration
}

fn step(stream: &Stream, data: &mut DeviceBuffer<u32>) -> cuda_safe::Result<()> {
    affine(stream, Launch::new(1, 32), data, 3, 1)
}

#[test]
fn each_operation_is_counted_once_by_name_with_its_bytes() {
    in_child(&[], || {
        let (stream, input) = (stream(), random::<u32>(1, 10_000));
        let [mut a, mut b] = [(); 2].map(|()| DeviceBuffer::from_slice(&stream, &[POISON; 10_000]).unwrap());
        let mut output = Vec::new();
        let profile = profiled(|| {
            stream.upload(&input, &mut a).unwrap();
            (0..3).for_each(|_| step(&stream, &mut a).unwrap());
            // This pattern takes several memsets and copies.
            stream.fill(&mut b, 0x0102_0304).unwrap();
            stream.copy_2d(&a, &mut b, Rectangle { width: 5, height: 7, from_pitch: 9, to_pitch: 11 }).unwrap();
            stream.copy(&a, &mut b).unwrap();
            output = stream.to_vec(&b).unwrap();
            affine(&stream, Launch::new(0, 32), &mut a, 1, 1).unwrap();
            affine(&stream, Launch::new(1, 5000), &mut a, 1, 1).unwrap_err();
            stream.fill(a.slice_mut(..0).unwrap(), 0).unwrap();
        });
        assert_same(&output, &input.iter().map(|x| x.wrapping_mul(27).wrapping_add(13)).collect::<Vec<_>>());
        let expected = [
            ("[memcpy HtoD]", (1, 40_000)),
            ("affine", (3, 0)),
            ("[memset]", (1, 40_000)),
            ("[memcpy DtoD]", (2, 40_000 + 5 * 7 * 4)),
            ("[memcpy DtoH]", (1, 40_000)),
        ];
        assert_eq!(counts(profile.activities()), expected.into());
        assert_eq!(row(profile.activities(), "[memcpy DtoH]").kind, Kind::Copy(Direction::DeviceToHost));
        assert_eq!(row(profile.calls(), "cudaLaunchKernelExC").calls, 3);
        assert!(profile.calls().iter().all(|row| row.name != "cudaEventElapsedTime"), "the profiler's calls show");
        assert!(profile.activities().is_sorted_by(|a, b| a.total >= b.total));
        assert_eq!(profile.untimed(), 0);
        assert_eq!(profile.to_string().contains("simulated"), cuda_safe::SIMULATED);
    });
}

#[test]
fn a_kernel_is_timed_without_the_work_that_it_waited_for() {
    in_child(&[], || {
        let [first, second] = streams();
        let mut data = DeviceBuffer::zeros(&first, 64).unwrap();
        let began = Instant::now();
        let profile = profiled(|| {
            slow_fill(&first, &mut data, 1);
            step(&second, &mut data).unwrap();
        });
        let [slow, quick] = on_streams(&profile)[..] else { panic!("{profile}") };
        assert_eq!((&*slow.name, &*quick.name), ("slow_fill_kernel", "affine"));
        assert_ne!(slow.track, quick.track);
        assert!(quick.start + quick.duration <= began.elapsed());
        assert!(slow.duration >= Duration::from_millis(10), "40 million cycles took {:?}", slow.duration);
        assert!(quick.start > slow.start + slow.duration / 2, "{slow:?} {quick:?}");
        assert_eq!(quick.launch, Some(Launch::new(1, 32)));
    });
}

#[test]
fn a_long_kernel_of_one_block_gets_advice() {
    in_child(&[], || {
        let (stream, props) = (stream(), device().props().unwrap());
        let mut data = DeviceBuffer::zeros(&stream, 64).unwrap();
        let threads = props.multiprocessors * props.max_threads_per_multiprocessor;
        let advice = format!("Advice: `slow_fill_kernel` takes 100% of the GPU's time on 64 of the {threads} threads");
        assert_says(profiled(|| slow_fill(&stream, &mut data, 1)), &[&advice]);
    });
}

#[test]
fn a_graph_counts_when_it_is_launched_and_not_when_it_is_captured() {
    in_child(&[], || {
        let stream = stream();
        let mut data = DeviceBuffer::from_slice(&stream, &[POISON; 4]).unwrap();
        let profile = profiled(|| {
            let work = |stream: &Stream| {
                stream.fill(&mut data, 0)?;
                (0..2).try_for_each(|_| step(stream, &mut data))
            };
            let graph = Graph::capture(device(), work).unwrap();
            (0..3).for_each(|_| graph.launch(&stream).unwrap());
            Graph::capture(device(), |stream| step(stream, &mut data)).unwrap();
        });
        assert_eq!(counts(profile.activities()), [("[graph: 2 affine, 1 memset]", (3, 0))].into());
        assert_eq!(stream.to_vec(&data).unwrap(), [4; 4]);
    });
}

#[test]
fn threads_that_share_a_stream_are_all_counted_and_never_overlap() {
    in_child(&[], || {
        let stream = stream();
        let mut buffers = [(); 4].map(|()| DeviceBuffer::zeros(&stream, 32).unwrap());
        let profile = profiled(|| {
            std::thread::scope(|scope| {
                for data in &mut buffers {
                    scope.spawn(|| (0..100).for_each(|_| step(&stream, data).unwrap()));
                }
            });
        });
        assert_eq!(counts(profile.activities()), [("affine", (400, 0))].into());
        assert!(
            on_streams(&profile).windows(2).all(|pair| pair[0].track == pair[1].track && !overlap(pair[0], pair[1]))
        );
        let launches = profile.timeline().iter().filter(|span| span.name == "cudaLaunchKernelExC");
        assert_eq!(launches.map(|span| span.track).collect::<BTreeSet<_>>().len(), 4);
    });
}

#[test]
fn a_staged_copy_is_one_activity_that_covers_all_of_its_chunks() {
    in_child(&[], || {
        let (stream, input) = (stream(), random::<u8>(2, (5 << 20) + 3));
        let profile = profiled(|| {
            assert_same(&stream.to_vec(&DeviceBuffer::from_slice(&stream, &input).unwrap()).unwrap(), &input);
        });
        let once = (1, input.len() as u64);
        assert_eq!(counts(profile.activities()), [("[memcpy HtoD]", once), ("[memcpy DtoH]", once)].into());
        let [up, down] = on_streams(&profile)[..] else { panic!("{profile}") };
        assert!(up.track == down.track && !overlap(up, down));
        let rate = row(profile.activities(), "[memcpy DtoH]").gigabytes_per_second();
        assert_eq!(rate, Some(input.len() as f64 / down.duration.as_nanos() as f64));
        // With one core, the driver does each copy in one call.
        if cuda_safe::copy_threads().unwrap() > 1 {
            let chunks: Vec<_> = profile.timeline().iter().filter(|span| span.name == "cudaMemcpyAsync").collect();
            assert!(chunks.len() > 2 && chunks.iter().all(|chunk| overlap(chunk, up) || overlap(chunk, down)));
        }
    });
}

#[test]
fn a_rate_counts_the_time_that_copies_share_once() {
    in_child(&[], || {
        let streams = streams::<4>();
        let from = DeviceBuffer::<u8>::zeros(&streams[0], 4 << 20).unwrap();
        let mut pinned = [(); 4].map(|()| PinnedBuffer::zeros(device(), 4 << 20).unwrap());
        let profile = profiled(|| {
            for _ in 0..4 {
                streams.iter().zip(&mut pinned).for_each(|(stream, to)| stream.copy(&from, to).unwrap());
            }
        });
        let (mut busy, mut until) = (Duration::ZERO, Duration::ZERO);
        for span in on_streams(&profile) {
            busy += (span.start + span.duration).saturating_sub(span.start.max(until));
            until = until.max(span.start + span.duration);
        }
        let rate = row(profile.activities(), "[memcpy DtoH]").gigabytes_per_second();
        assert_eq!(rate, Some(f64::from(64 << 20) / busy.as_nanos() as f64));
    });
}

#[test]
fn ranges_that_end_in_any_order_keep_their_times_and_never_half_overlap_on_a_track() {
    in_child(&[], || {
        let (mut rng, mut open) = (fastrand::Rng::with_seed(5), [const { None }; 4]);
        let profile =
            profiled(move || (0..200).for_each(|n| open[rng.usize(..open.len())] = Some(range(&n.to_string()))));
        let mut json = Vec::new();
        profile.write_trace(&mut json).unwrap();
        let trace = parse(str::from_utf8(&json).unwrap());
        let events = |phase| items(&trace["traceEvents"]).iter().filter(move |event| text(&event["ph"]) == phase);
        let time = |microseconds| Duration::from_nanos((number(microseconds) * 1e3).round() as u64);
        let nested: Vec<_> =
            events("X").map(|x| (text(&x["name"]), time(&x["ts"]), time(&x["ts"]) + time(&x["dur"]))).collect();
        assert!(!nested.iter().any(|a| nested.iter().any(|b| a.1 < b.1 && b.1 < a.2 && a.2 < b.2)));
        let apart = events("b").map(|begin| {
            let end = events("e").find(|end| end["id2"] == begin["id2"]).unwrap();
            (text(&begin["name"]), time(&begin["ts"]), time(&end["ts"]))
        });
        let spans = profile.timeline().iter().map(|span| (&*span.name, span.start, span.start + span.duration));
        assert_eq!(apart.chain(nested).collect::<BTreeSet<_>>(), spans.collect());
        assert_eq!(profile.timeline().len(), 200);
    });
}

#[test]
fn the_timeline_shows_the_pipelines_overlap() {
    in_child(&[], || {
        let input = random::<u32>(3, 400);
        let pipeline = Pipeline::new(&[device()]).unwrap().with_max_chunk_len(100.try_into().unwrap());
        let mut output = vec![POISON; input.len()];
        let profile = profiled(|| {
            let work = |chunk: &cuda_safe::Chunk, (from, to): (cuda_safe::View<u32>, cuda_safe::ViewMut<u32>)| {
                slow_copy(chunk.stream(), from, to);
                cuda_safe::Result::<()>::Ok(())
            };
            pipeline.run((&input, Output(&mut output)), work).unwrap();
        });
        assert_same(&output, &input);
        assert_eq!(counts(profile.activities()), [("slow_copy_kernel (on host memory)", (4, 0))].into());
        let spans = on_streams(&profile);
        assert!(spans.iter().any(|a| spans.iter().any(|b| a.track != b.track && overlap(a, b))), "{spans:#?}");
    });
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs two GPUs")]
fn with_two_devices_each_device_has_its_own_tracks() {
    in_child(&[TWO_DEVICES], || {
        let [near, far] = [0, 1].map(|ordinal| Stream::new(Device::new(ordinal).unwrap()).unwrap());
        let from = DeviceBuffer::<u32>::zeros(&near, 8).unwrap();
        let mut to = DeviceBuffer::zeros(&far, 8).unwrap();
        let mut pinned = PinnedBuffer::<u32>::zeros(near.device(), 8).unwrap();
        let profile = profiled(|| {
            far.copy_peer(&from, &mut to).unwrap();
            near.copy(&from, &mut pinned).unwrap();
        });
        let found: BTreeMap<_, _> = on_streams(&profile).iter().map(|span| (&*span.name, span.track)).collect();
        let on = |device| Track::Stream { device, stream: 1 };
        assert_eq!(found, [("[memcpy PtoP]", on(1)), ("[memcpy DtoH]", on(0))].into());
    });
}

#[test]
fn profilers_that_overlap_each_see_their_own_part() {
    in_child(&[], || {
        let stream = stream();
        let mut data = DeviceBuffer::zeros(&stream, 32).unwrap();
        let mut steps = |count| (0..count).for_each(|_| step(&stream, &mut data).unwrap());
        steps(1);
        let outer = Profiler::start().unwrap();
        steps(2);
        let inner = profiled(|| steps(4));
        drop(Profiler::start().unwrap());
        steps(8);
        let outer = outer.finish().unwrap();
        steps(16);
        assert_eq!([inner, outer].map(|profile| row(profile.activities(), "affine").calls), [4, 14]);
        assert_eq!(profiled(|| ()).timeline(), []);
    });
}

#[test]
fn work_on_streams_that_are_gone_is_still_counted() {
    in_child(&[], || {
        let mut data = DeviceBuffer::zeros(&stream(), 32).unwrap();
        let profile = profiled(|| (0..600).for_each(|_| step(&stream(), &mut data).unwrap()));
        assert_eq!(counts(profile.activities()), [("affine", (600, 0))].into());
    });
}

#[test]
fn a_range_of_any_name_comes_back_from_the_json() {
    in_child(&[], || {
        let mut rng = fastrand::Rng::with_seed(4);
        let mut names = ["", "\"}]\\", "a\nb\r\t\0\x1b[2J\x7f", "é漢😀\u{2028}", "\\u0000"].map(String::from).to_vec();
        names
            .extend((0..100).map(|at| (0..20).map(|_| rng.char(..=['\u{ff}', char::MAX][at % 2])).collect::<String>()));
        let long = "漢".repeat(400);
        let work = || names.iter().chain([&long]).for_each(|name| drop(range(name)));
        let profile = profiled(|| {
            std::thread::scope(|scope| {
                std::thread::Builder::new().name("a \"thread\\".into()).spawn_scoped(scope, work).unwrap();
            });
        });
        let mut json = Vec::new();
        profile.write_trace(&mut json).unwrap();
        let trace = parse(str::from_utf8(&json).unwrap());
        let (labels, slices): (Vec<_>, Vec<_>) =
            items(&trace["traceEvents"]).iter().partition(|e| text(&e["ph"]) == "M");
        names.push("漢".repeat(333) + "…");
        assert_eq!(slices.iter().map(|slice| text(&slice["name"])).collect::<Vec<_>>(), names);
        assert_eq!(
            labels.iter().map(|label| text(&label["args"]["name"])).collect::<Vec<_>>(),
            ["Host", "a \"thread\\"]
        );
        assert!(profile.to_string().chars().all(|letter| letter == '\n' || !letter.is_control()));
    });
}

#[test]
fn a_long_run_keeps_a_bounded_amount_and_counts_everything() {
    in_child(&[], || {
        const RANGES: u64 = 40_000;
        let padding = "x".repeat(900);
        let profile = profiled(|| (0..RANGES).for_each(|n| drop(range(&format!("{n}{padding}")))));
        assert_eq!(profile.ranges().len(), 1001);
        assert_eq!(row(profile.ranges(), "[others]").calls, RANGES - 1000);
        assert!(profile.timeline().iter().map(|span| size_of::<Span>() + span.name.len()).sum::<usize>() <= 32 << 20);
        assert_eq!(profile.timeline().len() as u64 + profile.left_off_timeline(), RANGES);
    });
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs the simulator to make a call fail")]
fn work_goes_on_when_it_cannot_be_timed() {
    in_child(&[("CUDA_SIM_FAIL", "cudaEventRecord:*:2")], || {
        let stream = stream();
        let mut data = DeviceBuffer::zeros(&stream, 4).unwrap();
        let profile = profiled(|| (0..2).for_each(|_| step(&stream, &mut data).unwrap()));
        assert_eq!((profile.activities(), profile.untimed()), (&[][..], 2));
        assert_eq!(stream.to_vec(&data).unwrap(), [4; 4]);
    });
}

/// Not under compute-sanitizer: a kernel faults on purpose.
#[test]
fn a_profile_is_kept_when_a_kernel_faults() {
    in_child(&[FAULTING], || {
        let stream = stream();
        let profile = profiled(|| {
            let mut data = DeviceBuffer::from_slice(&stream, &[0; 4]).unwrap();
            crash(&stream, Launch::new(1, 1), &mut data, 1000).unwrap();
        });
        assert_eq!(counts(profile.activities()), [("[memcpy HtoD]", (1, 16))].into());
        assert_says(&profile, &["Not timed, because the device faulted or the process ended first: 1 more"]);
        assert!(!stream.synchronize().unwrap_err().is_recoverable(), "the profiler swallowed the fault");
    });
}
