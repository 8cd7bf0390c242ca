//! Who is told of a guarded kernel's fault, and when. A wait for the device gets any stream's, so each test has a process of
//! its own.

mod streams;
mod ways_to_the_host;

use cuda_safe::{Device, DeviceBuffer, ErrorKind, Launch, Result, Stream, ViewMut};

use crate::support::{assert_says, in_child};

cuda_safe::kernels! {
    #[source = "tests/suite/guard_faults/gather.cu"]
    extern "CUDA" {
        #[launch(Launch::over(at.len()))]
        fn gather(out: &mut [i32], x: &[i32], at: &[i32], #[len(out, at)] n: i32);
    }
}

const N: usize = 301;
const POISON: i32 = i32::MIN;
const WORDS: [&str; 2] =
    ["`gather` was stopped at tests/suite/guard_faults/gather.cu:4:", "read `x` at index 301, and its length is 301"];

/// A table, and two lists of indices into it. One index of the second is one too large.
struct Inputs {
    device: Device,
    table: DeviceBuffer<i32>,
    good: DeviceBuffer<i32>,
    bad: DeviceBuffer<i32>,
    /// What the good list gives.
    expected: Vec<i32>,
}

impl Inputs {
    fn new() -> Result<Self> {
        let (device, mut random) = (Device::new(0)?, fastrand::Rng::with_seed(22));
        let table: Vec<_> = (0..N).map(|_| random.i32(0..1_000_000)).collect();
        let good: Vec<_> = (0..N).map(|_| random.i32(0..N as i32)).collect();
        let mut bad = good.clone();
        bad[random.usize(..N)] = N as i32;
        let (stream, expected) = (Stream::new(device)?, good.iter().map(|&at| table[at as usize]).collect());
        let [table, good, bad] = [table, good, bad].map(|values| DeviceBuffer::from_slice(&stream, &values));
        Ok(Self { device, table: table?, good: good?, bad: bad?, expected })
    }

    fn stream(&self) -> Stream {
        Stream::new(self.device).unwrap()
    }

    fn poisoned(&self, len: usize) -> DeviceBuffer<i32> {
        DeviceBuffer::from_slice(&self.stream(), &vec![POISON; len]).unwrap()
    }

    fn stray<'a>(&self, stream: &Stream, out: impl Into<ViewMut<'a, i32>>) -> Result<()> {
        gather(stream, out.into(), &self.table, &self.bad)
    }

    fn behave<'a>(&self, stream: &Stream, out: impl Into<ViewMut<'a, i32>>) -> Result<()> {
        gather(stream, out.into(), &self.table, &self.good)
    }

    /// Asserts that the stream has nothing left to report, and gives right results.
    #[track_caller]
    fn goes_on(&self, stream: &Stream) {
        let mut out = self.poisoned(N);
        self.behave(stream, &mut out).unwrap();
        assert_eq!(stream.to_vec(&out).unwrap(), self.expected);
    }
}

#[track_caller]
fn assert_stopped<T>(outcome: Result<T>) {
    let error = outcome.err().expect("the fault should be reported");
    assert_eq!((error.kind(), error.is_recoverable()), (ErrorKind::GuardFault, true), "{error}");
    assert_says(error.to_string(), &WORDS);
}

/// Runs `body` in a new process, which must end with no fault unseen.
#[track_caller]
fn alone(body: impl FnOnce(&Inputs) -> Result<()>) {
    in_child(&[], || body(&Inputs::new().unwrap()).unwrap());
}
