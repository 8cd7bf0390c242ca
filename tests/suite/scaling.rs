//! One buffer in very many loans, or on very many streams.

use cuda_safe::{DeviceBuffer, Error, Stream};

use crate::support::probes::{slow_copy, slow_fill};
use crate::support::{POISON, assert_same, in_child, random, scaled, stream};

/// Work that grows with the square of the views would take many minutes, and the alarm ends it.
/// Not under compute-sanitizer: it would take hours.
#[test]
fn a_loan_takes_a_huge_number_of_views() {
    in_child(&[], || {
        // SAFETY: the call has no preconditions.
        unsafe { libc::alarm(120) };
        let (stream, len) = (stream(), 300_000);
        let buffer = DeviceBuffer::<u8>::zeros(&stream, len).unwrap();
        let offsets = stream.lend(|loan| {
            let offset = |at| Ok(loan.read(buffer.slice(at..=at)?)?.addr() - buffer.view().as_ptr().addr());
            (0..len).map(offset).collect::<Result<Vec<_>, Error>>()
        });
        assert!(offsets.unwrap().into_iter().eq(0..len));
    });
}

/// Past a few dozen busy streams, a buffer keeps their uses in an index.
#[test]
fn many_streams_stay_in_order() {
    in_child(&[("CUDA_SIM_LAZY", "0")], order_many_streams);
    if cuda_safe::SIMULATED {
        in_child(&[("CUDA_SIM_LAZY", "1")], order_many_streams);
    }
}

fn order_many_streams() {
    let count = scaled(500, 100);
    let (streams, data): (Vec<Stream>, _) = ((0..count).map(|_| stream()).collect(), random::<u32>(1, 3 * count));
    let source = DeviceBuffer::from_slice(&streams[0], &data).unwrap();
    let [mut shared, mut gathered] =
        [(); 2].map(|()| DeviceBuffer::from_slice(&streams[0], &vec![POISON; data.len()]).unwrap());
    let part = |number: usize| 3 * number..3 * number + 3;
    slow_copy(&streams[0], &source, &mut shared);
    for (number, stream) in streams.iter().enumerate() {
        stream.copy(shared.slice(part(number)).unwrap(), gathered.slice_mut(part(number)).unwrap()).unwrap();
    }
    // Each part is overwritten on another stream than the one that read it.
    for (number, stream) in streams.iter().rev().enumerate() {
        stream.fill(shared.slice_mut(part(number)).unwrap(), number as u32).unwrap();
    }
    assert_same(&stream().to_vec(&shared).unwrap(), &(0..data.len() as u32).map(|at| at / 3).collect::<Vec<_>>());
    assert_same(&stream().to_vec(&gathered).unwrap(), &data);
    slow_fill(&streams[1], &mut shared, 7);
    assert_same(&streams[2].to_vec(&shared).unwrap(), &vec![7; data.len()]);
}
