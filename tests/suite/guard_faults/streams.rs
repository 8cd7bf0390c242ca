//! Each stream that depends on the failed launch reports it once, and no other does.

use cuda_safe::{Device, Graph, Stream};

use super::{Inputs, N, WORDS, alone, assert_stopped, gather};
use crate::support::{assert_says, spawn_child};

#[test]
fn a_fault_follows_buffers_and_events_and_nothing_else() {
    alone(|inputs| {
        let [own, by_buffer, by_event, second_hand, earlier, by_early_event, apart] = [(); 7].map(|()| inputs.stream());
        let [mut before, mut out, mut copy] = [(); 3].map(|()| inputs.poisoned(N));
        inputs.behave(&own, &mut before)?;
        by_early_event.wait(&own.record()?)?;
        inputs.stray(&own, &mut out)?;
        by_event.wait(&own.record()?)?;
        by_buffer.copy(&out, &mut copy)?;

        assert_eq!(earlier.to_vec(&before)?, inputs.expected);
        [&earlier, &by_early_event, &apart].into_iter().for_each(|stream| inputs.goes_on(stream));
        assert_stopped(second_hand.to_vec(&copy));
        assert_stopped(by_event.synchronize());
        assert_stopped(by_buffer.synchronize());
        // A stream that has reported the fault does not take it on again.
        by_buffer.copy(&out, &mut copy)?;
        by_buffer.synchronize()?;
        assert_stopped(own.synchronize());
        [&own, &by_buffer, &by_event, &second_hand].into_iter().for_each(|stream| inputs.goes_on(stream));

        // The same stream reports its next fault too, and once it has, new users of the buffer get nothing.
        for _ in 0..100 {
            inputs.stray(&own, &mut out)?;
            inputs.stray(&own, &mut out)?;
            assert_stopped(own.synchronize());
            apart.to_vec(&out)?;
            inputs.goes_on(&own);
        }
        Ok(())
    });
}

#[test]
fn a_wait_for_the_device_reports_a_fault_and_leaves_it_to_each_stream_too() {
    alone(|inputs| {
        let (own, later, mut out) = (inputs.stream(), inputs.stream(), inputs.poisoned(N));
        inputs.stray(&own, &mut out)?;
        assert_stopped(inputs.device.synchronize());
        inputs.device.synchronize()?;
        assert_stopped(later.to_vec(&out));
        assert_stopped(own.synchronize());
        inputs.goes_on(&own);

        // With its stream and its buffer gone, a fault outlasts the reuse of many other streams' records.
        inputs.stray(&inputs.stream(), &mut inputs.poisoned(N))?;
        for _ in 0..200 {
            inputs.behave(&inputs.stream(), &mut inputs.poisoned(N))?;
        }
        inputs.goes_on(&own);
        assert_stopped(inputs.device.synchronize());
        inputs.device.synchronize()
    });
}

#[test]
fn a_fault_that_nobody_waited_for_fails_the_exit() {
    let body = || {
        let inputs = Inputs::new().unwrap();
        inputs.stray(&inputs.stream(), &mut inputs.poisoned(N)).unwrap();
        let stream = inputs.stream();
        inputs.stray(&stream, &mut inputs.poisoned(N)).unwrap();
        drop(stream.then(|| ()).unwrap());
    };
    if let Some(ran) = spawn_child(&[], body) {
        assert_says(ran.finished_with(1).stderr, &["at the exit", WORDS[0], WORDS[1]]);
    }
}

#[test]
fn a_graph_reports_each_fault_and_runs_again() {
    alone(|inputs| {
        let (own, other, apart) = (inputs.stream(), inputs.stream(), inputs.stream());
        let (mut at, mut out) = (inputs.poisoned(N), inputs.poisoned(N));
        let mut graph = Graph::capture(inputs.device, |stream| gather(stream, &mut out, &inputs.table, &at))?;
        for _ in 0..3 {
            own.copy(&inputs.bad, &mut at)?;
            graph.launch(&own)?;
            inputs.goes_on(&apart);
            assert_stopped(other.to_vec(&out));
            let first = own.record()?;
            // This launch may be unfinished when the fault is reported, and must not be held against the next.
            graph.launch(&own)?;
            let second = own.record()?;
            graph.launch(&own)?;
            assert_stopped(first.synchronize());
            assert_stopped(second.synchronize());

            own.copy(&inputs.good, &mut at)?;
            graph.launch(&own)?;
            assert_eq!(own.to_vec(&out)?, inputs.expected);
        }
        graph.update(|stream| inputs.stray(stream, &mut out))?;
        graph.launch(&own)?;
        drop(graph);
        assert_stopped(own.synchronize());
        inputs.goes_on(&own);
        Ok(())
    });
}

#[test]
fn threads_get_their_own_streams_faults() {
    alone(|inputs| {
        std::thread::scope(|scope| {
            for thread in 0..4 {
                scope.spawn(move || {
                    let (stream, mut out) = (inputs.stream(), inputs.poisoned(N));
                    for _ in 0..25 {
                        if thread % 2 == 0 {
                            inputs.stray(&stream, &mut out).unwrap();
                            assert_stopped(stream.to_vec(&out));
                        }
                        inputs.goes_on(&stream);
                    }
                });
            }
        });
        Ok(())
    });
}

#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs two GPUs")]
fn a_fault_passes_between_two_devices() {
    alone(|inputs| {
        let (own, far) = (inputs.stream(), Stream::new(Device::new(1)?)?);
        let (mut out, mut copy) = (inputs.poisoned(N), cuda_safe::DeviceBuffer::zeros(&far, N)?);
        inputs.stray(&own, &mut out)?;
        far.copy_peer(&out, &mut copy)?;
        assert_stopped(far.to_vec(&copy));
        inputs.behave(&own, &mut out)?;
        assert_stopped(own.synchronize());
        inputs.behave(&own, &mut out)?;
        far.copy_peer(&out, &mut copy)?;
        assert_eq!(far.to_vec(&copy)?, inputs.expected);
        Ok(())
    });
}
