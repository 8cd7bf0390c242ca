//! A call that promises to wait does so. The simulator's lazy streams run work only once the host waits for it, so a
//! missing wait always leaves the poison in place.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use cuda_safe::{DeviceBuffer, Error, PinnedBuffer, Pipeline, Stream, View};

use crate::support::probes::{SLOW, copy_on_default_stream, meet, one_thread, slow_copy, slow_fill};
use crate::support::{
    POISON, TWO_DEVICES, assert_same, assert_says, device, in_child, random, raw, spawn_child, stream, stream_on,
    streams,
};

const LAZY: (&str, &str) = ("CUDA_SIM_LAZY", "1");
const LEN: usize = 100;

fn poisoned() -> PinnedBuffer<u32> {
    PinnedBuffer::from_slice(device(), &[POISON; LEN]).unwrap()
}

/// What the memory holds now, without the wait of a guard.
fn peek(pinned: View<u32>) -> Vec<u32> {
    // SAFETY: it is host memory, and a lazy stream runs nothing between the host's calls.
    unsafe { std::slice::from_raw_parts(pinned.as_ptr(), pinned.len()) }.to_vec()
}

#[test]
fn streams_events_devices_and_ipc_handles_wait_for_queued_work() {
    in_child(&[LAZY, TWO_DEVICES], || {
        // The simulator's own `cudaIpcGetMemHandle` waits for the buffer's device, so the work is another's.
        let (owner, stream) = (stream(), stream_on(1));
        let mut shared = DeviceBuffer::shareable(&owner, LEN).unwrap();
        type Wait<'a> = &'a dyn Fn(&DeviceBuffer<u32>) -> Result<(), Error>;
        let waits: [Wait; 4] = [
            &|_| stream.synchronize(),
            &|_| stream.record()?.synchronize(),
            &|_| stream.device().synchronize(),
            &|shared| shared.ipc_handle().map(drop),
        ];
        // Freeing one would wait for the device in the background.
        let mut copies = waits.map(|_| poisoned());
        for ((seed, wait), copied) in (0..).zip(waits).zip(&mut copies) {
            let data = random(seed, LEN);
            owner.upload(&data, &mut shared).unwrap();
            stream.copy_peer(&shared, &mut *copied).unwrap();
            assert_same(&peek(copied.view()), &[POISON; LEN]);
            wait(&shared).unwrap();
            assert_same(&peek(copied.view()), &data);
        }
    });
}

#[test]
fn a_launcher_with_no_stream_runs_between_two_waits() {
    in_child(&[LAZY], || {
        let (stream, mut from, mut to) = (stream(), poisoned(), poisoned());
        stream.fill(&mut from, 7).unwrap();
        copy_on_default_stream(&stream, &from, &mut to).unwrap();
        assert_same(&peek(to.view()), &[7; LEN]);
    });
}

#[test]
fn timing_waits_for_the_events_of_both_streams() {
    in_child(&[LAZY], || {
        let ([a, b], [mut first, mut second]) = (streams(), [poisoned(), poisoned()]);
        a.fill(&mut first, 1).unwrap();
        b.fill(&mut second, 2).unwrap();
        let (start, end) = (a.record().unwrap(), b.record().unwrap());
        end.elapsed_since(&start).unwrap();
        assert_eq!([peek(first.view()), peek(second.view())], [[1; LEN], [2; LEN]]);
    });
}

/// The next copy or pipeline would overwrite the staging memory under that work.
#[test]
fn a_pipeline_that_fails_waits_for_its_chunks_uses_on_other_streams() {
    in_child(&[LAZY], || {
        let (other, data, copied) = (stream(), random::<u32>(5, LEN), Mutex::new(poisoned()));
        let outcome = Pipeline::new(&[device()]).unwrap().run(&data, |_, from| {
            slow_copy(&other, from, &mut *copied.lock().unwrap());
            Err(Box::<dyn std::error::Error + Send + Sync>::from("on purpose"))
        });
        assert_says(outcome.unwrap_err(), &["on purpose"]);
        assert_same(&peek(copied.lock().unwrap().view()), &data);
    });
}

/// `cudaFree` waits for nothing if the memory is from a pool.
#[test]
fn a_free_that_cannot_be_queued_waits_for_the_uses() {
    in_child(&[LAZY, ("CUDA_SIM_CHECK", "1"), ("CUDA_SIM_FAIL", "cudaFreeAsync:*:999")], || {
        let (stream, data, mut copied) = (stream(), random::<u32>(4, LEN), poisoned());
        slow_copy(&stream, &DeviceBuffer::from_slice(&stream, &data).unwrap(), &mut copied);
        device().trim().unwrap();
        assert_same(&copied.read().unwrap(), &data);
    });
}

/// Its first chunk would arrive in the staging memory on top of the next upload's. One core stages no download.
#[test]
fn a_download_that_fails_waits_for_its_chunks() {
    in_child(&[LAZY, ("CUDA_SAFE_COPY_THREADS", "2"), ("CUDA_SIM_FAIL", "cudaMemcpyAsync:3:999")], || {
        let (stream, data) = (stream(), random::<u32>(8, 2 << 20));
        let mut buffer = DeviceBuffer::filled(&stream, data.len(), u32::MAX).unwrap();
        // This gives the caller a ring, so that it has two chunks queued before the other thread has any.
        assert_eq!(stream.get(&buffer, 0).unwrap(), u32::MAX);
        // With one core the driver makes the download, in one call, and the upload is the one to fail.
        let is_staged = cuda_safe::copy_threads().unwrap() == 2;
        assert_eq!(stream.to_vec(&buffer).is_err(), is_staged);
        // The checker reports this if a chunk is still to be read.
        stream.fill(&mut buffer, 0).unwrap();
        assert_eq!(stream.upload(&data, &mut buffer).is_ok(), is_staged);
        stream.upload(&data, &mut buffer).unwrap();
        assert_same(&stream.to_vec(&buffer).unwrap(), &data);
    });
}

/// With no staging, the queued copies use the caller's slices themselves.
#[test]
fn a_panic_in_a_direct_pipeline_waits_for_the_queued_copies() {
    in_child(&[LAZY, ("CUDA_SAFE_COPY_THREADS", "0")], || {
        let (pipeline, data) = (Pipeline::new(&[device()]).unwrap(), random::<u32>(7, LEN));
        let copied = Mutex::new(poisoned());
        let unwound = catch_unwind(AssertUnwindSafe(|| {
            pipeline.run(&data, |chunk, from| -> Result<(), Error> {
                chunk.stream().copy(from, &mut *copied.lock().unwrap())?;
                resume_unwind(Box::new(()))
            })
        }));
        assert!(unwound.is_err());
        assert_same(&peek(copied.lock().unwrap().view()), &data);
    });
}

/// Nothing else knows of the borrower's work.
#[test]
fn a_loan_that_fails_at_its_end_waits_for_the_borrowers_work() {
    in_child(&[LAZY, TWO_DEVICES, ("CUDA_SIM_FAIL", "cudaSetDevice:3:999")], || {
        let (stream, data, mut copied) = (stream(), random::<u32>(6, LEN), poisoned());
        let from = DeviceBuffer::from_slice(&stream, &data).unwrap();
        let outcome = stream.lend(|loan| {
            // SAFETY: both are lent, and have this length.
            raw::ok(unsafe { raw::copy(loan.stream(), loan.read(&from)?, loan.write(&mut copied)?, LEN) });
            // SAFETY: the call has no preconditions. Selecting the first device again is the call that fails.
            raw::ok(unsafe { cuda_sys::cudaSetDevice(1) });
            Ok::<(), Error>(())
        });
        assert_eq!(outcome.unwrap_err().code(), Some(999));
        assert_same(&peek(copied.view()), &data);
    });
}

/// Each of these lends host memory to work that would run after the call had returned.
#[test]
fn the_process_aborts_if_no_wait_for_borrowed_memory_succeeds() {
    type Lender = fn(&Stream, &mut DeviceBuffer<u32>, &mut [u32]) -> Result<(), Error>;
    let lenders: [(&str, Lender); 3] = [
        ("scope", |stream, buffer, host| device().host_scope(|scope| stream.copy(&*buffer, scope.register_mut(host)?))),
        ("upload", |stream, buffer, host| stream.upload(host, buffer)),
        ("pipeline", |_, _, host| Pipeline::new(&[device()])?.run(host, |chunk, view| chunk.stream().fill(view, 1))),
    ];
    let fail = ("CUDA_SIM_FAIL", "cudaStreamSynchronize:*:999,cudaStreamSynchronize:*:999");
    for (name, lend) in lenders {
        let ran = spawn_child(&[LAZY, fail, ("LENDER", name)], || {
            let (stream, mut host) = (stream(), vec![POISON; LEN]);
            println!("returned {:?}", lend(&stream, &mut DeviceBuffer::zeros(&stream, LEN).unwrap(), &mut host));
        });
        let Some(ran) = ran else { continue };
        assert_eq!((ran.code, ran.stdout.contains("returned")), (None, false), "{name}: {ran:?}");
        assert_says(ran.stderr, &["cannot wait for a stream of device 0", "code 999", "the process must end"]);
    }
}

#[test]
fn a_wait_for_borrowed_memory_that_fails_twice_is_made_again() {
    let fail = ("CUDA_SIM_FAIL", "cudaStreamSynchronize:1:999,cudaStreamSynchronize:2:999,cudaHostUnregister:*:999");
    in_child(&[LAZY, fail], || {
        let (stream, mut host) = (stream(), vec![POISON; LEN]);
        let outcome = device().host_scope(|scope| {
            stream.fill(scope.register_mut(&mut host)?, 7)?;
            // An error leaves the scope's drop as its only wait.
            cuda_safe::Device::new(99)
        });
        outcome.unwrap_err();
        assert_same(&host, &[7; LEN]);
    });
}

#[test]
fn a_device_waits_for_dropped_and_foreign_streams_also_when_its_memory_is_full() {
    for fail in ["", "cudaMalloc:*:2"] {
        in_child(&[LAZY, ("CUDA_SIM_FAIL", fail)], || {
            let data = random::<u32>(9, LEN);
            let (from, mut to, foreign) =
                (DeviceBuffer::from_slice(&stream(), &data).unwrap(), poisoned(), raw::RawStream::new(false));
            // SAFETY: both have this length, and nothing else uses them until the wait.
            raw::ok(unsafe { raw::copy(foreign.0.cast(), from.view().as_ptr(), to.view_mut().as_mut_ptr(), LEN) });
            drop(foreign);
            device().synchronize().unwrap();
            assert_same(&peek(to.view()), &data);
        });
    }
}

/// The later kernel ends only once the wait has returned, or else gives up.
/// Not under compute-sanitizer: its kernels must overlap.
#[test]
fn a_long_wait_leaves_out_what_another_thread_queues_meanwhile() {
    in_child(&[], || {
        let [shared, other] = streams();
        let [counter, mut filled, mut first, mut second] =
            [0; 4].map(|zero| DeviceBuffer::from_slice(&shared, &[zero]).unwrap());
        // SAFETY: the counter is only used atomically, and outlives the kernels.
        let join = |stream: &Stream, parties, met: &mut DeviceBuffer<u32>| unsafe {
            meet(
                stream,
                one_thread(),
                counter.view().as_ptr() as u64,
                parties,
                counter.slice(..0).unwrap(),
                met,
                200 * SLOW,
            )
            .unwrap();
        };
        // This loads the kernel, which can wait for the device.
        join(&shared, 1, &mut first);
        (0..30).for_each(|_| slow_fill(&shared, &mut filled, 7));
        thread::scope(|scope| {
            scope.spawn(|| {
                thread::sleep(Duration::from_millis(300));
                join(&shared, 3, &mut first);
            });
            shared.synchronize().unwrap();
            join(&other, 3, &mut second);
        });
        assert_eq!([shared.get(&first, 0).unwrap(), other.get(&second, 0).unwrap()], [1, 1]);
    });
}
