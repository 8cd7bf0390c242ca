//! `Stream::lend`.

use std::panic::{AssertUnwindSafe, catch_unwind};

use cuda_safe::{DeviceBuffer, Error, ErrorKind, Graph, PinnedBuffer};

use crate::support::probes::{slow_copy, slow_fill};
use crate::support::{POISON, assert_same, assert_says, device, random, raw, stream, stream_on, streams};

const LEN: usize = 1000;

#[test]
fn lent_work_comes_after_earlier_uses_and_before_later_ones() {
    let [writer, borrower, reader] = streams();
    let data = random::<u32>(1, LEN);
    let origin = DeviceBuffer::from_slice(&writer, &data).unwrap();
    let [mut from, mut to] = [(); 2].map(|()| DeviceBuffer::filled(&writer, LEN, POISON).unwrap());
    slow_copy(&writer, &origin, &mut from);
    raw::lent_copy(&borrower, from.view(), to.view_mut()).unwrap();
    reader.fill(&mut from, 0).unwrap();
    assert_same(&reader.to_vec(&to).unwrap(), &data);
}

#[test]
fn lent_work_stays_in_order_when_the_borrower_panics() {
    let [borrower, reader] = streams();
    let [mut from, mut to] = [(); 2].map(|()| DeviceBuffer::filled(&borrower, LEN, POISON).unwrap());
    let late = from.view().as_ptr();
    let unwound = catch_unwind(AssertUnwindSafe(|| {
        borrower.lend(|loan| -> Result<(), Error> {
            let to = loan.write(&mut to)?;
            // This makes the loan's first use end, so that only what it lists while unwinding can order the copy.
            borrower.synchronize()?;
            slow_fill(&borrower, &mut from, 7);
            // SAFETY: both have this length, and `from` is used on this stream alone.
            raw::ok(unsafe { raw::copy(loan.stream(), late, to, LEN) });
            panic!("on purpose");
        })
    }));
    assert!(unwound.is_err());
    assert_same(&reader.to_vec(&to).unwrap(), &[7; LEN]);
}

#[test]
fn lent_work_is_captured_and_its_buffers_are_kept() {
    let (stream, data) = (stream(), random::<u32>(2, LEN));
    let from = DeviceBuffer::from_slice(&stream, &data).unwrap();
    let mut to = DeviceBuffer::filled(&stream, LEN, POISON).unwrap();
    let graph = Graph::capture(device(), |stream| raw::lent_copy(stream, from.view(), to.view_mut())).unwrap();
    drop(from);
    let _reuse = DeviceBuffer::filled(&stream, LEN, POISON).unwrap();
    assert_same(&stream.to_vec(&to).unwrap(), &[POISON; LEN]);
    graph.launch(&stream).unwrap();
    assert_same(&stream.to_vec(&to).unwrap(), &data);
}

#[test]
fn a_graph_is_refused_lent_memory_until_the_loan_ends() {
    let stream = stream();
    let mut buffer = DeviceBuffer::filled(&stream, LEN, POISON).unwrap();
    let graph = Graph::capture(device(), |stream| stream.fill(&mut buffer, 3)).unwrap();
    let error = stream.lend(|loan| loan.read(&buffer).and_then(|_| graph.launch(&stream))).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Borrowed);
    assert_says(error, &["Stream::lend"]);
    graph.launch(&stream).unwrap();
    assert_same(&stream.to_vec(&buffer).unwrap(), &[3; LEN]);
}

#[test]
fn a_graph_may_use_the_part_of_a_buffer_that_is_not_lent() {
    let stream = stream();
    let mut buffer = DeviceBuffer::filled(&stream, 2, POISON).unwrap();
    let (low, high) = buffer.split_at_mut(1).unwrap();
    let graph = Graph::capture(device(), |stream| stream.fill(low, 3)).unwrap();
    stream.lend(|loan| loan.write(high).and_then(|_| graph.launch(&stream))).unwrap();
    assert_eq!(stream.to_vec(&buffer).unwrap(), [3, POISON]);
}

/// The buffer is the last to know of the other device's stream, which is destroyed once the loan is listed.
#[test]
#[cfg_attr(not(cuda_sim), ignore = "needs two GPUs")]
fn with_two_devices_lending_a_buffer_that_another_device_used_leaves_the_streams_device_selected() {
    let (mut pinned, other) = (PinnedBuffer::zeros(device(), LEN).unwrap(), stream_on(1));
    other.fill(&mut pinned, 7u32).and_then(|()| other.synchronize()).unwrap();
    drop(other);
    let mut selected = -1;
    // SAFETY: the pointer is valid for a write.
    stream()
        .lend(|loan| loan.read(&pinned).map(|_| raw::ok(unsafe { cuda_sys::cudaGetDevice(&mut selected) })))
        .unwrap();
    assert_eq!(selected, 0);
}

/// A library on the driver API uses the thread's current context, and a new thread has none.
#[test]
fn a_loan_as_a_threads_first_call_makes_the_context_current() {
    let ran = crate::support::in_child(&[crate::support::census::ASK], || {
        let stream = stream();
        let lend = || stream.lend(|_| Ok::<_, Error>(cuda_safe::SIMULATED || has_current_context()));
        assert!(std::thread::scope(|scope| scope.spawn(lend).join().unwrap()).unwrap());
    });
    if let Some(ran) = ran.filter(|_| cuda_safe::SIMULATED) {
        assert_says(ran.stderr, &["calls cudaSetDevice 1\n"]);
    }
}

fn has_current_context() -> bool {
    let mut context = 0;
    // SAFETY: the runtime has loaded the driver, and this is the function's type.
    unsafe {
        let driver = libc::dlopen(c"libcuda.so.1".as_ptr(), libc::RTLD_LAZY);
        let current: Option<unsafe extern "C" fn(*mut usize) -> u32> =
            std::mem::transmute(libc::dlsym(driver, c"cuCtxGetCurrent".as_ptr()));
        current.unwrap()(&mut context) == 0 && context != 0
    }
}
