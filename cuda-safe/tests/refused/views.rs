use cuda_safe::{DeviceBuffer, PinnedBuffer, Result, Stream};

fn two_mutable_views(stream: &Stream, buffer: &mut DeviceBuffer<u8>) -> Result<()> {
    let first = buffer.slice_mut(..6)?;
    let second = buffer.slice_mut(4..)?;
    stream.fill(first, 1).and(stream.fill(second, 2))
}

fn copy_onto_itself(stream: &Stream, mut buffer: DeviceBuffer<u8>) -> Result<()> {
    stream.copy(&buffer, &mut buffer)
}

fn view_outlives_buffer(stream: &Stream, buffer: DeviceBuffer<u8>) -> Result<Vec<u8>> {
    let view = buffer.view();
    drop(buffer);
    stream.to_vec(view)
}

fn device_writes_while_host_reads(stream: &Stream, mut buffer: PinnedBuffer<u8>) -> Result<u8> {
    let host = buffer.read()?;
    stream.fill(&mut buffer, 1)?;
    Ok(host[0])
}

fn main() {}
