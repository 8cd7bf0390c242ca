//! The listings of the README and the manual that no other test has.

use cuda_safe::profile::{Profiler, range};
use cuda_safe::report::OutputFile;
use cuda_safe::{Device, DeviceBuffer, Graph, Launch, Pipeline, Sharing, Stream};

type Outcome = Result<(), Box<dyn std::error::Error>>;

cuda_safe::kernels! {
    #[source = "kernels/saxpy.cu"]
    extern "CUDA" {
        fn saxpy(a: f32, x: &[f32], y: &mut [f32], #[len(x, y)] n: usize);
    }
}

#[test]
fn a_kernel_its_graph_and_its_profile() -> Outcome {
    let stream = Stream::new(Device::new(0)?)?;
    let x = DeviceBuffer::from_slice(&stream, &[1.0, 2.0, 3.0])?;
    let mut y = DeviceBuffer::filled(&stream, 3, 10.0)?;
    saxpy(&stream, Launch::over(y.len()), 2.0, &x, &mut y)?;
    assert_eq!(stream.to_vec(&y)?, [12.0, 14.0, 16.0]);

    let (device, folder) = (stream.device(), tempfile::tempdir()?);
    let mut graph = Graph::capture(device, |stream| saxpy(stream, Launch::over(3), 2.0, &x, &mut y))?;
    graph.launch(&stream)?;
    graph.update(|stream| saxpy(stream, Launch::over(3), 5.0, &x, &mut y))?;

    let profiler = Profiler::start()?;
    {
        let _solving = range("solve");
        graph.launch(&stream)?;
        stream.synchronize()?;
    }
    let profile = profiler.finish()?;
    println!("{profile}");
    for row in profile.activities() {
        println!("{}: {:?} on average", row.name, row.average());
    }
    OutputFile::new(folder.path().join("solve.json"))?.write(|file| profile.write_trace(file))?;
    assert!(std::fs::read_to_string(folder.path().join("solve.json"))?.contains(r#""name":"solve""#));
    assert_eq!(stream.to_vec(&y)?, [19.0, 28.0, 37.0]);
    Ok(())
}

#[test]
fn buffers_events_and_the_pipeline() -> Outcome {
    let device = Device::new(0)?;
    let stream = Stream::new(device)?;
    let mut numbers = DeviceBuffer::from_slice(&stream, &[1, 2, 3, 4])?;
    let (left, right) = numbers.split_at_mut(2)?;
    stream.copy(&left, right)?;
    assert_eq!(stream.to_vec(&numbers)?, [1, 2, 1, 2]);

    let start = stream.record()?;
    stream.fill(&mut numbers, 7)?;
    let time = stream.record()?.elapsed_since(&start)?;
    assert_eq!(stream.to_vec(&numbers)?, [7; 4], "after {time:?}");

    let (x, mut y) = (vec![1.0, 2.0], vec![10.0, 20.0]);
    let pipeline = Pipeline::new(&Device::all()?)?;
    pipeline.run((&x, &mut y), |chunk, (x, y)| saxpy(chunk.stream(), Launch::over(y.len()), 2.0, x, y))?;
    assert_eq!(y, [12.0, 24.0]);
    Ok(())
}

#[test]
fn a_tasks_device_and_its_readings() -> Outcome {
    let task = Device::for_task()?;
    if task.sharing != Sharing::Alone {
        eprintln!("{task}");
    }
    let stream = Stream::new(task.device)?;

    let device = stream.device();
    println!("{:.0} GB/s at best", device.props()?.peak_bandwidth() as f64 / 1e9);
    match device.usage()?.temperature_celsius {
        Ok(degrees) => println!("{degrees} C"),
        Err(why) => println!("no temperature: {why}"),
    }
    assert_eq!(device, task.device);
    Ok(())
}
