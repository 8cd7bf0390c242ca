//! Uploads and downloads of plain slices.

use std::ops::RangeInclusive;
use std::time::Duration;
use std::{fs, mem, slice};

use cuda_safe::{DeviceBuffer, PinnedBuffer, Stream, copy_threads, set_copy_threads};
use cuda_sys::cudaMemcpyKind;

use super::harness::{Bench, Medians, random_floats};
use super::peers::{memcpy, ok};

pub const UP: cudaMemcpyKind = cudaMemcpyKind::cudaMemcpyHostToDevice;
pub const DOWN: cudaMemcpyKind = cudaMemcpyKind::cudaMemcpyDeviceToHost;

/// 1 GiB of floats.
const MOST: usize = 1 << 28;
/// Enough calls in a row that the median one finds the caches as its own side left them.
const TURN: u64 = 5;

/// The data, and a destination for each side in each direction.
struct Rig {
    stream: Stream,
    data: Vec<f32>,
    source: DeviceBuffer<f32>,
    on_device: [DeviceBuffer<f32>; 2],
    on_host: [Vec<f32>; 2],
}

pub fn rows(bench: &mut Bench) {
    let (stream, data) = (Stream::new(bench.device).unwrap(), random_floats(3, MOST));
    let source = DeviceBuffer::from_slice(&stream, &data).unwrap();
    let on_device = [(); 2].map(|()| DeviceBuffer::zeros(&stream, MOST).unwrap());
    let mut rig = Rig { stream, data, source, on_device, on_host: [vec![0.0; MOST], vec![0.0; MOST]] };

    let len = 100_000_000;
    let mut pinned = PinnedBuffer::from_slice(bench.device, &rig.data[..len]).unwrap();
    let time = Duration::from_millis(500);
    if let Some(medians) = rig.upload(bench, "upload", time, len, Some(&pinned.read().unwrap())) {
        bench.add_row("upload", 0.8, medians);
    }
    if let Some(medians) = rig.download(bench, "download", time, len, Some(&mut pinned.write().unwrap())) {
        bench.add_row("download", 0.8, medians);
    }

    let mut all = rig.sweep(bench, "all_cores", 1..=MOST);
    all.extend(on_cores(1, || rig.sweep(bench, "one_core", 1..=MOST)));
    all.extend(on_cores(2, || rig.sweep(bench, "two_cores", 1 << 20..=1 << 24)));
    bench.add_worst("copy_worst", 0.95, all);

    // With the driver on both sides, the worst of the same sizes shows how much of that row is noise.
    let control = |len: usize| {
        let (from, to) = (rig.source.view().as_ptr(), rig.on_host[0].as_mut_ptr());
        // SAFETY: both sides hold `len` elements, and nothing writes the source.
        let copy = || unsafe { memcpy(to, from, len, DOWN) };
        bench.measure_in_turns(&format!("copy_control_{}", len * 4), time_for(len), TURN, copy, copy)
    };
    let all = on_cores(1, || lengths(1 << 16..=MOST).filter_map(control).collect());
    bench.add_worst("copy_control", 0.95, all);
}

/// From 4 B to 1 GiB in steps of four times, and 8 MiB, which takes in the sizes at which the method changes.
fn lengths(within: RangeInclusive<usize>) -> impl Iterator<Item = usize> {
    (0..=MOST.ilog2()).step_by(2).chain([21]).map(|shift| 1 << shift).filter(move |len| within.contains(len))
}

fn time_for(len: usize) -> Duration {
    Duration::from_millis(if len < 1 << 18 { 40 } else { 150 })
}

impl Rig {
    fn sweep(&mut self, bench: &mut Bench, cores: &str, lens: RangeInclusive<usize>) -> Vec<Medians> {
        let mut all = Vec::new();
        for len in lengths(lens) {
            let time = time_for(len);
            all.extend(self.upload(bench, &format!("copy_up_{cores}_{}", len * 4), time, len, None));
            all.extend(self.download(bench, &format!("copy_down_{cores}_{}", len * 4), time, len, None));
        }
        all
    }

    /// The peer uploads from `pinned`, or else from the same slice.
    fn upload(
        &mut self,
        bench: &mut Bench,
        name: &str,
        time: Duration,
        len: usize,
        pinned: Option<&[f32]>,
    ) -> Option<Medians> {
        let Self { stream, data, on_device, on_host, .. } = self;
        let [mut ours, mut theirs] = on_device.each_mut().map(|buffer| buffer.slice_mut(..len).unwrap());
        [&mut ours, &mut theirs].into_iter().for_each(|view| stream.fill(view, f32::NAN).unwrap());
        stream.synchronize().unwrap();
        // SAFETY: both sides hold `len` elements, and nothing else is using them.
        let peer = || unsafe {
            memcpy(theirs.as_mut_ptr(), pinned.unwrap_or(data).as_ptr(), len, UP);
            // From a plain slice, the call returns before the copy has ended.
            if pinned.is_none() {
                ok(cuda_sys::cudaStreamSynchronize(std::ptr::null_mut()));
            }
        };
        let medians =
            bench.measure_in_turns(name, time, TURN, || stream.upload(&data[..len], &mut ours).unwrap(), peer)?;
        for (view, back) in [ours, theirs].iter().zip(on_host) {
            // SAFETY: as above.
            unsafe { memcpy(back.as_mut_ptr(), view.as_ptr(), len, DOWN) };
            assert!(back[..len] == data[..len], "{name} is wrong");
        }
        Some(medians)
    }

    /// The peer downloads to `pinned`, or else to the same slice, since where a slice's pages lie changes the time.
    fn download(
        &mut self,
        bench: &mut Bench,
        name: &str,
        time: Duration,
        len: usize,
        pinned: Option<&mut [f32]>,
    ) -> Option<Medians> {
        let Self { stream, data, source, on_host: [plain, _], .. } = self;
        let (from, ours) = (source.slice(..len).unwrap(), plain.as_mut_ptr());
        let theirs = pinned.map_or(ours, <[f32]>::as_mut_ptr);
        // SAFETY: each holds `len` elements, and only one of these slices lives at a time.
        let slice = |start| unsafe { slice::from_raw_parts_mut(start, len) };
        let download = || stream.download(from, slice(ours)).unwrap();
        // SAFETY: both sides hold `len` elements, and nothing writes the source.
        let peer = || unsafe { memcpy(theirs, from.as_ptr(), len, DOWN) };
        let medians = bench.measure_in_turns(name, time, TURN, download, peer)?;
        for (start, copy) in [(ours, &download as &dyn Fn()), (theirs, &peer)] {
            slice(start).fill(f32::NAN);
            copy();
            assert!(*slice(start) == data[..len], "{name} is wrong");
        }
        Some(medians)
    }
}

/// Runs `work` as a process that is allowed `count` cores would.
fn on_cores<R>(count: usize, work: impl FnOnce() -> R) -> R {
    let (threads, size) = (copy_threads().unwrap(), size_of::<libc::cpu_set_t>());
    let confine_all_threads = |cores: &libc::cpu_set_t| {
        for task in fs::read_dir("/proc/self/task").unwrap() {
            // SAFETY: the set has the size stated. It fails only for a thread that has just ended.
            unsafe {
                libc::sched_setaffinity(task.unwrap().file_name().to_str().unwrap().parse().unwrap(), size, cores)
            };
        }
    };
    // SAFETY: an all-zero set is empty, and each call gets a set of the size stated.
    let (all, few) = unsafe {
        let (mut all, mut few) = (mem::zeroed(), mem::zeroed());
        assert_eq!(libc::sched_getaffinity(0, size, &mut all), 0);
        (0..8 * size)
            .filter(|&core| libc::CPU_ISSET(core, &all))
            .take(count)
            .for_each(|core| libc::CPU_SET(core, &mut few));
        (all, few)
    };
    confine_all_threads(&few);
    set_copy_threads(count);
    let outcome = work();
    set_copy_threads(threads);
    confine_all_threads(&all);
    outcome
}
