//! Copying, resizing and indexing a buffer, and sharing a stream.

use cuda_safe::{DeviceBuffer, ErrorKind, Graph, PinnedBuffer, Result};

use crate::{N, integers, says, stream};

#[test]
fn the_manuals_everyday_operations() -> Result<()> {
    let stream = stream()?;
    let numbers = DeviceBuffer::from_slice(&stream, &[1, 2, 3])?;
    let mut copy = DeviceBuffer::from_view(&stream, &numbers)?;
    copy.resize(&stream, 5, 9)?;
    stream.set(&mut copy, 0, 7)?;
    assert_eq!(stream.get(&copy, 1)?, 2);
    for mut pair in copy.chunks_mut(2)? {
        let last = pair.len() - 1;
        stream.set(&mut pair, last, 0)?;
    }
    assert_eq!((stream.to_vec(&copy)?, stream.to_vec(&numbers)?), (vec![7, 0, 3, 0, 0], vec![1, 2, 3]));
    Ok(())
}

#[test]
fn they_agree_with_a_vec_on_any_stream() -> Result<()> {
    let (streams, mut model, mut random) = ([stream()?, stream()?], integers(1), fastrand::Rng::with_seed(2));
    let mut buffer = DeviceBuffer::from_view(&streams[0], &PinnedBuffer::from_slice(streams[0].device(), &model)?)?;
    for _ in 0..100 {
        let (stream, at, value) = (streams[random.usize(..2)].clone(), random.usize(..N), random.i32(..));
        match random.u8(..4) {
            0 => (buffer.resize(&stream, at, value)?, model.resize(at, value)).0,
            1 => assert_eq!(stream.set(&mut buffer, at, value).ok(), model.get_mut(at).map(|old| *old = value)),
            2 => assert_eq!(stream.get(&buffer, at).ok(), model.get(at).copied()),
            _ => {
                let parts = buffer.chunks(at + 50)?.map(|part| stream.to_vec(part)).collect::<Result<Vec<_>>>()?;
                assert_eq!(parts, model.chunks(at + 50).collect::<Vec<_>>());
            }
        }
    }
    assert_eq!(buffer.resize(&streams[0], 1 << 50, 0).unwrap_err().kind(), ErrorKind::OutOfMemory);
    assert_eq!(streams[1].to_vec(&buffer)?, model);
    says(streams[0].get(&buffer, usize::MAX), &[&format!("the length is {}", model.len())]);
    says(buffer.chunks(0).map(drop), &["a size above 0"]);
    Ok(())
}

#[test]
fn a_buffer_that_a_graph_uses_cannot_move() -> Result<()> {
    let stream = stream()?;
    let mut buffer = DeviceBuffer::filled(&stream, 3, 1)?;
    let graph = Graph::capture(stream.device(), |stream| stream.set(&mut buffer, 0, 5))?;
    says(buffer.resize(&stream, 2, 0), &["Drop the graph first"]);
    graph.launch(&stream)?;
    drop(graph);
    buffer.resize(&stream, 2, 0)?;
    assert_eq!(stream.to_vec(&buffer)?, [5, 1]);
    Ok(())
}

#[test]
fn a_capture_that_used_another_stream_is_an_error() -> Result<()> {
    let (other, device) = (stream()?, stream()?.device());
    let mut buffer = DeviceBuffer::<i32>::zeros(&other, 3)?;
    says(
        Graph::capture(device, |_| other.fill(&mut buffer, 1)),
        &["gave no work to the stream", "the closure's argument"],
    );
    let mut graph = Graph::capture(device, |stream| stream.fill(buffer.slice_mut(..0)?, 2))?;
    says(graph.update(|_| other.fill(&mut buffer, 1)), &["gave no work to the stream"]);
    graph.launch(&other)?;
    assert_eq!(other.to_vec(&buffer)?, [1; 3]);
    Ok(())
}

#[test]
fn a_clone_of_a_captures_stream_records_and_then_takes_no_more() -> Result<()> {
    let stream = stream()?;
    let (mut buffer, mut kept) = (DeviceBuffer::zeros(&stream, 3)?, None);
    let graph = Graph::capture(stream.device(), |capture| kept.insert(capture.clone()).fill(&mut buffer, 5))?;
    let kept = kept.unwrap();
    says(kept.fill(&mut buffer, 6), &["a capture that has ended"]);
    says(kept.synchronize(), &["a capture that has ended"]);
    says(kept.lend(|_| Result::Ok(())), &["a capture that has ended"]);
    assert_eq!(stream.to_vec(&buffer)?, [0; 3]);
    graph.launch(&stream)?;
    assert_eq!(stream.to_vec(&buffer)?, [5; 3]);
    Ok(())
}
