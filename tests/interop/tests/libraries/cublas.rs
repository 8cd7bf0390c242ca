//! A matrix product by cuBLAS, on our buffers and our stream.

use std::ffi::{c_int, c_void};
use std::ptr;

use cuda_safe::{DeviceBuffer, Graph, Result, Stream};
use libloading::{Library, Symbol};

use crate::{double_late, stream, whole_numbers};

const N: usize = 48;

type Handle = *mut c_void;
type Gemm = unsafe extern "C" fn(
    Handle,
    c_int,
    c_int,
    c_int,
    c_int,
    c_int,
    *const f32,
    *const f32,
    c_int,
    *const f32,
    c_int,
    *const f32,
    *mut f32,
    c_int,
) -> c_int;

struct Cublas {
    library: Library,
    handle: Handle,
}

impl Cublas {
    /// The device is selected.
    fn load() -> Self {
        // SAFETY: loading cuBLAS has no preconditions.
        let library =
            ["libcublas.so.13", "libcublas.so.12"].into_iter().find_map(|name| unsafe { Library::new(name) }.ok());
        let library = library.expect("cuBLAS 12 or 13 is on LD_LIBRARY_PATH");
        let mut handle = ptr::null_mut();
        // SAFETY: this is the function's type.
        unsafe {
            let create: Symbol<unsafe extern "C" fn(*mut Handle) -> c_int> = library.get(b"cublasCreate_v2").unwrap();
            assert_eq!(create(&mut handle), 0);
        }
        Self { library, handle }
    }

    /// Queues `c = a b`, for column-major matrices of `N` by `N`.
    fn multiply(
        &self,
        stream: &Stream,
        a: &DeviceBuffer<f32>,
        b: &DeviceBuffer<f32>,
        c: &mut DeviceBuffer<f32>,
    ) -> Result<()> {
        assert_eq!([a.len(), b.len(), c.len()], [N * N; 3]);
        stream.lend(|loan| {
            let (a, b, c, n) = (loan.read(a)?, loan.read(b)?, loan.write(c)?, N as c_int);
            // SAFETY: these are the functions' types, the matrices have this size, and the work goes on the lent stream.
            unsafe {
                let set_stream: Symbol<unsafe extern "C" fn(Handle, *mut c_void) -> c_int> =
                    self.library.get(b"cublasSetStream_v2").unwrap();
                let gemm: Symbol<Gemm> = self.library.get(b"cublasSgemm_v2").unwrap();
                assert_eq!(set_stream(self.handle, loan.stream()), 0);
                assert_eq!(gemm(self.handle, 0, 0, n, n, n, &1.0, a, n, b, n, &0.0, c, n), 0);
            }
            Ok(())
        })
    }
}

impl Drop for Cublas {
    fn drop(&mut self) {
        // SAFETY: this is the function's type, and the handle is live.
        unsafe { self.library.get::<unsafe extern "C" fn(Handle) -> c_int>(b"cublasDestroy_v2").unwrap()(self.handle) };
    }
}

fn product(scale: f32, a: &[f32], b: &[f32]) -> Vec<f32> {
    let element = |row: usize, column: usize| (0..N).map(|k| scale * a[k * N + row] * b[column * N + k]).sum();
    (0..N * N).map(|at| element(at % N, at / N)).collect()
}

#[test]
#[ignore = "needs a GPU and cuBLAS"]
fn cublas_multiplies_our_buffers_in_order_with_other_streams_and_in_a_graph() {
    let (writer, lent, reader) = (stream(), stream(), stream());
    let cublas = Cublas::load();
    let (left, right) = (whole_numbers(1, N * N), whole_numbers(2, N * N));
    let [mut a, b] = [&left, &right].map(|values| DeviceBuffer::from_slice(&writer, values).unwrap());
    let mut c = DeviceBuffer::filled(&writer, N * N, f32::NAN).unwrap();
    // The first call loads kernels, which waits for the device and would hide a missing wait.
    cublas.multiply(&lent, &a, &b, &mut c).unwrap();
    assert_eq!(reader.to_vec(&c).unwrap(), product(1.0, &left, &right));

    double_late(&writer, &mut a);
    cublas.multiply(&lent, &a, &b, &mut c).unwrap();
    assert_eq!(reader.to_vec(&c).unwrap(), product(2.0, &left, &right));

    let graph = Graph::capture(lent.device(), |stream| cublas.multiply(stream, &a, &b, &mut c)).unwrap();
    double_late(&writer, &mut a);
    drop((a, b));
    graph.launch(&lent).unwrap();
    assert_eq!(reader.to_vec(&c).unwrap(), product(4.0, &left, &right));
}
