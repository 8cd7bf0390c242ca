//! A variable on the device is one piece of memory, however many modules include its declaration.

mod declared;
#[path = "declared.rs"]
#[allow(clippy::duplicate_mod)]
mod declared_again;

use std::thread;
use std::time::Duration;

use cuda_safe::{DeviceBuffer, Graph, Stream};

use crate::support::probes::{SLOW, meet, one_thread};
use crate::support::{POISON, device, in_child, streams};

#[test]
fn two_handles_of_one_variable_are_kept_in_order() {
    in_child(&[("CUDA_SIM_LAZY", "1")], || {
        let [writer, reader] = streams();
        for value in 1..=20 {
            declared::SETTING.write(&writer, &value).unwrap();
            assert_eq!(declared_again::SETTING.read(&reader).unwrap(), value);
        }
    });
}

/// The write blocks behind a kernel that ends only once the graph has run, or else gives up.
/// Not under compute-sanitizer: its kernels must overlap.
#[test]
fn a_write_that_blocks_holds_up_no_unrelated_graph() {
    in_child(&[], || {
        let [first, second] = streams();
        // This loads the variable's code now, which can wait for the device.
        declared::SETTING.write(&first, &0).unwrap();
        let counter = DeviceBuffer::from_slice(&first, &[0]).unwrap();
        let mut met = [(); 2].map(|()| DeviceBuffer::from_slice(&first, &[POISON]).unwrap());
        // SAFETY: the counter is only used atomically, and outlives the kernels.
        let join = |stream: &Stream, met: &mut DeviceBuffer<u32>| unsafe {
            meet(stream, one_thread(), counter.view().as_ptr() as u64, 2, counter.slice(..0)?, met, 200 * SLOW)
        };
        let graph = Graph::capture(device(), |stream| join(stream, &mut met[1])).unwrap();
        join(&first, &mut met[0]).unwrap();
        thread::scope(|scope| {
            scope.spawn(|| declared::SETTING.write(&first, &1).unwrap());
            thread::sleep(Duration::from_millis(50));
            graph.launch(&second).unwrap();
        });
        assert_eq!(met.map(|met| first.get(&met, 0).unwrap()), [1, 1]);
    });
}
