//! What a crate that wraps a CUDA library needs. The raw runtime's copy stands in for the library's function.

use std::sync::Arc;

use cuda_safe::profile::{Kind, Profiler};
use cuda_safe::{DeviceBuffer, Error, ErrorKind, Graph, Result, Stream, View, ViewMut};

use crate::support::{POISON, assert_same, device, in_child, random, raw, stream};

struct Handle;

fn library_copy(stream: &Stream, from: View<u32>, to: ViewMut<u32>) -> Result<()> {
    let _handle = stream.device().context_value(|| Ok::<_, Error>(Handle))?;
    let len = from.len().min(to.len());
    stream.lend(|loan| {
        let (from, to) = (loan.read(from)?, loan.write(to)?);
        // SAFETY: both have `len` elements, and the work goes on the lent stream.
        match loan.named("library_copy", || unsafe { raw::copy(loan.stream(), from, to, len) }).0 {
            0 => Ok(()),
            status => Err(Error::new(ErrorKind::Other, "copy", "the library refused").with_code(status)),
        }
    })
}

#[test]
fn a_stream_keeps_small_scratch_memory_and_gives_it_to_one_user_at_a_time() {
    in_child(&[], || {
        let (stream, used) = (stream(), || device().pool_stats().unwrap().used);
        let with = |bytes, work: &dyn Fn(*const u8)| {
            let look = |memory: ViewMut<'_, u8>| {
                assert_eq!(memory.len(), bytes);
                work(memory.as_ptr());
                Ok::<_, Error>(memory.as_ptr())
            };
            // SAFETY: nothing reads it.
            unsafe { stream.with_scratch(bytes, look) }.unwrap()
        };
        let first = with(1000, &|outer| assert_ne!(with(1000, &|_| {}), outer));
        assert_eq!((with(10, &|_| {}), used()), (first, 1000));
        with(5 << 20, &|_| assert_eq!(used(), 1000 + (5 << 20)));
        assert_eq!(used(), 1000);
        drop(stream);
        assert_eq!(used(), 0);
    });
}

#[test]
fn a_named_call_is_profiled_and_scratch_memory_starts_as_zeros_in_each_launch_of_a_graph() {
    in_child(&[], || {
        let (stream, data, profiler) = (stream(), random::<u32>(1, 100), Profiler::start().unwrap());
        let from = DeviceBuffer::from_slice(&stream, &data).unwrap();
        let mut to = DeviceBuffer::filled(&stream, 200, POISON).unwrap();
        let mut through_scratch = |stream: &Stream| {
            let mut scratch = DeviceBuffer::scratch(stream, 200)?;
            library_copy(stream, from.view(), scratch.view_mut())?;
            stream.copy(&scratch, &mut to)?;
            // The loan's own calls are timed too, inside the named one.
            stream.lend(|loan| loan.named("outer", || stream.fill(&mut scratch, POISON)))
        };
        through_scratch(&stream).unwrap();
        let graph = Graph::capture(device(), through_scratch).unwrap();
        for _ in 0..3 {
            assert_same(&stream.to_vec(&to).unwrap(), &[&data[..], &[0; 100]].concat());
            stream.fill(&mut to, POISON).and_then(|()| graph.launch(&stream)).unwrap();
        }
        let profile = profiler.finish().unwrap();
        let row = |name: &str| profile.activities().iter().find(|row| row.name.contains(name)).unwrap();
        assert_eq!((row("1 library_copy").kind, row("1 library_copy").calls), (Kind::Graph, 3));
        assert_eq!(profile.activities().iter().filter(|row| row.kind == Kind::Library).count(), 2);
    });
}

#[test]
fn a_context_keeps_one_value_of_a_type_until_a_trim_or_a_reset_and_no_failure() {
    in_child(&[], || {
        let refuse = || Err::<Handle, _>(Error::new(ErrorKind::Unsupported, "start", "no library").with_code(7));
        let error = device().context_value(refuse).err().unwrap();
        assert_eq!((error.to_string(), error.code()), ("cannot start: no library".into(), Some(7)));
        // SAFETY: nothing that was made with the device is left.
        for release in [cuda_safe::Device::trim, |device: cuda_safe::Device| unsafe { device.reset() }] {
            let kept = Arc::downgrade(&device().context_value(|| Ok::<_, Error>(Handle)).unwrap());
            assert!(Arc::ptr_eq(&kept.upgrade().unwrap(), &device().context_value(refuse).unwrap()));
            release(device()).unwrap();
            assert_eq!(kept.strong_count(), 0);
        }
    });
}
