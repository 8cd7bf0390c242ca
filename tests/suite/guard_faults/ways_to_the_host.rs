//! No result of a failed launch gets to the host before an error has.

use std::num::NonZeroUsize;

use cuda_safe::interop::Tensor;
use cuda_safe::interop::dlpack::DLManagedTensorVersioned;
use cuda_safe::{DeviceBuffer, ManagedBuffer, Output, PinnedBuffer, Pipeline, PitchedBuffer, Result, Stream};

use super::{Inputs, N, POISON, alone, assert_stopped, gather};
use crate::support::in_child;

fn poll(is_done: impl Fn() -> Result<bool>) -> Result<()> {
    while !is_done()? {
        std::thread::yield_now();
    }
    Ok(())
}

#[test]
fn each_wait_reports_the_fault_once() {
    type Wait = fn(&Stream, DeviceBuffer<i32>) -> Result<()>;
    let waits: [(&str, Wait); 15] = [
        ("stream", |stream, _| stream.synchronize()),
        ("poll", |stream, _| poll(|| stream.is_done())),
        ("future", |stream, _| pollster::block_on(stream.into_future())),
        ("callback", |stream, _| stream.then(|| ())?.wait()),
        ("event", |stream, _| stream.record()?.synchronize()),
        ("event's poll", |stream, _| stream.record().and_then(|event| poll(|| event.is_done()))),
        ("event's future", |stream, _| pollster::block_on((&stream.record()?).into_future())),
        ("upload", |stream, mut out| stream.upload(&[0; N], &mut out)),
        ("pinned", |stream, out| {
            let mut host = PinnedBuffer::zeros(stream.device(), N)?;
            stream.copy(&out, &mut host).and_then(|()| host.read().map(drop))
        }),
        ("managed", |stream, out| {
            let mut host = ManagedBuffer::zeros(stream.device(), N)?;
            stream.copy(&out, &mut host).and_then(|()| host.write().map(drop))
        }),
        ("scope", |stream, out| {
            let mut host = vec![0; N];
            stream.device().host_scope(|scope| stream.copy(&out, scope.register_mut(&mut host)?))
        }),
        ("pitched", |stream, _| PitchedBuffer::zeros(stream, 7, 3)?.download(stream, &mut [0; 21])),
        ("handle", |stream, out| {
            let mut shared = DeviceBuffer::shareable(stream, N)?;
            stream.copy(&out, &mut shared).and_then(|()| shared.ipc_handle().map(drop))
        }),
        ("tensor", |stream, out| Tensor::new(out, &[N])?.into_dlpack::<DLManagedTensorVersioned>(stream).map(drop)),
        ("loan", |stream, out| {
            stream.lend(|loan| {
                loan.read(&out)?;
                // SAFETY: the stream is live.
                let status = unsafe { cuda_sys::cudaStreamSynchronize(loan.stream().cast()) };
                assert_eq!(status, cuda_sys::cudaError::cudaSuccess);
                Ok(())
            })
        }),
    ];
    alone(|inputs| {
        for (name, wait) in waits {
            println!("{name}");
            let (own, other, mut out) = (inputs.stream(), inputs.stream(), inputs.poisoned(N));
            inputs.stray(&own, &mut out)?;
            let mut copy = inputs.poisoned(N);
            other.copy(&out, &mut copy)?;
            for (stream, buffer) in [(&other, copy), (&own, out)] {
                assert_stopped(wait(stream, buffer));
                inputs.goes_on(stream);
            }
        }
        Ok(())
    });
}

#[test]
fn a_failed_download_leaves_its_slice_alone() {
    in_child(&[("CUDA_SAFE_COPY_THREADS", "2")], || {
        let inputs = Inputs::new().unwrap();
        // These go through a ring, through the driver, and through the copy threads.
        for len in [N, 100_000, 2_200_000] {
            let (stream, mut out, mut host) = (inputs.stream(), inputs.poisoned(len), vec![7; len]);
            inputs.stray(&stream, out.slice_mut(..N).unwrap()).unwrap();
            assert_stopped(stream.download(&out, &mut host));
            assert!(host.iter().all(|&value| value == 7));
            inputs.behave(&stream, out.slice_mut(..N).unwrap()).unwrap();
            stream.download(&out, &mut host).unwrap();
            assert!(host[..N] == inputs.expected && host[N..].iter().all(|&value| value == POISON));
        }
    });
}

#[test]
fn a_pipeline_gives_old_values_or_right_ones_and_runs_again() {
    for threads in ["0", "2"] {
        in_child(&[("CUDA_SAFE_COPY_THREADS", threads)], || {
            let inputs = Inputs::new().unwrap();
            let pipeline = Pipeline::new(&[inputs.device]).unwrap().with_max_chunk_len(NonZeroUsize::new(32).unwrap());
            let run = |at: &DeviceBuffer<i32>| {
                let (at, mut out) = (inputs.stream().to_vec(at).unwrap(), vec![POISON; N]);
                let outcome = pipeline
                    .run((&at, Output(&mut out)), |chunk, (at, out)| gather(chunk.stream(), out, &inputs.table, at));
                (outcome, out)
            };
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    for _ in 0..10 {
                        let (outcome, out) = run(&inputs.bad);
                        assert_stopped(outcome);
                        assert!(out.iter().zip(&inputs.expected).all(|(got, right)| [POISON, *right].contains(got)));
                    }
                });
                for _ in 0..20 {
                    let (outcome, out) = run(&inputs.good);
                    outcome.unwrap();
                    assert_eq!(out, inputs.expected);
                }
            });
        });
    }
}
