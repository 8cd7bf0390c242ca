use cuda_safe::{Device, Graph, Pipeline, Result, Stream};

fn registered_view_escapes(device: Device, data: &[u8]) {
    let _ = device.host_scope(|scope| scope.register(data));
}

fn registered_local_dies_first(device: Device, stream: &Stream) -> Result<()> {
    device.host_scope(|scope| {
        let mut local = vec![0u8; 4];
        stream.fill(scope.register_mut(&mut local)?, 1)
    })
}

fn host_reads_registered_slice(device: Device, stream: &Stream, data: &mut [u8]) -> Result<u8> {
    device.host_scope(|scope| {
        stream.fill(scope.register_mut(data)?, 1)?;
        Ok(data[0])
    })
}

fn chunk_escapes(pipeline: &Pipeline, data: &[u8]) -> Result<()> {
    let kept = std::sync::Mutex::new(None);
    pipeline.run(data, |_, view| Ok(*kept.lock().unwrap() = Some(view)))
}

fn capturing_stream_escapes(device: Device) -> Result<Graph> {
    let mut kept = None;
    Graph::capture(device, |stream| Ok(kept = Some(stream)))
}

fn main() {}
