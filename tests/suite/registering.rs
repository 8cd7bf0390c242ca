//! One thread registers a shared slice while others copy or register it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Instant;

use cuda_safe::{DeviceBuffer, Error, Pipeline, PitchedBuffer, Result, Stream, View};

use crate::support::{POISON, assert_same, device, in_child, random, scaled, stream};

/// Runs `work` again and again beside a thread that keeps registering `data`. Unregistering stalls every other thread, so
/// it has a process of its own.
fn beside_a_registering_thread(variables: &[(&str, &str)], work: impl Fn(&Stream, &[u32]) -> Result<Vec<u32>>) {
    in_child(variables, || {
        let (data, is_done) = (random::<u32>(1, 1 << 16), AtomicBool::new(false));
        thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Ordering::Relaxed) {
                    device().host_scope(|scope| scope.register(&data).map(drop)).unwrap();
                }
            });
            // What a registration costs differs a hundredfold between machines.
            let (stream, start) = (stream(), Instant::now());
            let rounds = (0..scaled(1000, 100)).take_while(|&round| round < 10 || start.elapsed().as_secs() < 3);
            let copies: Result<Vec<_>> = rounds.map(|_| Ok(work(&stream, &data)? == data)).collect();
            is_done.store(true, Ordering::Relaxed);
            assert!(copies.unwrap().into_iter().all(|is_right| is_right));
        });
    });
}

fn copy_of(stream: &Stream, view: View<u32>) -> Result<Vec<u32>> {
    let mut buffer = DeviceBuffer::filled(stream, view.len(), POISON)?;
    stream.copy(view, &mut buffer)?;
    stream.to_vec(&buffer)
}

#[test]
fn an_upload_is_right() {
    beside_a_registering_thread(&[], |stream, data| stream.to_vec(&DeviceBuffer::from_slice(stream, data)?));
}

#[test]
fn a_pitched_upload_is_right() {
    beside_a_registering_thread(&[], |stream, data| {
        let mut matrix = PitchedBuffer::zeros(stream, 256, 256)?;
        matrix.upload(stream, data)?;
        stream.to_vec(&matrix)
    });
}

#[test]
fn a_second_registration_is_right() {
    beside_a_registering_thread(&[], |stream, data| {
        device().host_scope(|scope| copy_of(stream, scope.register(data)?))
    });
}

#[test]
fn a_direct_pipeline_is_right() {
    beside_a_registering_thread(&[("CUDA_SAFE_COPY_THREADS", "0")], |_, data| {
        let mut copy = vec![POISON; data.len()];
        let operands = (data, cuda_safe::Output(&mut copy));
        Pipeline::new(&[device()])?.run(operands, |chunk, (from, to)| chunk.stream().copy(from, to))?;
        Ok(copy)
    });
}

/// CUDA's own wait in unregistering is not documented, so here it fails before it waits.
#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs the simulator's lazy streams")]
fn a_registration_ends_only_after_the_copies_that_found_it() {
    let fail = ("CUDA_SIM_FAIL", "cudaHostUnregister:*:999");
    in_child(&[("CUDA_SIM_LAZY", "1"), ("CUDA_SAFE_COPY_THREADS", "0"), fail], || {
        let (data, [registered, queued, ended]) = (random::<u32>(2, 100), [(); 3].map(|()| std::sync::Barrier::new(2)));
        let pipeline = Pipeline::new(&[device()]).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| {
                let hold = |_| Ok::<_, Error>((registered.wait(), queued.wait()));
                device().host_scope(|scope| hold(scope.register(&data)?.len())).unwrap();
                ended.wait();
            });
            registered.wait();
            let run = pipeline.run(&data, |_, from| {
                queued.wait();
                ended.wait();
                // SAFETY: the simulator's device memory is host memory, and a lazy stream runs nothing meanwhile.
                assert_same(unsafe { std::slice::from_raw_parts(from.as_ptr(), from.len()) }, &data);
                Ok::<_, Error>(())
            });
            run.unwrap();
        });
    });
}
