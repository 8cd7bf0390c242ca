//! The same solve with OpenMP's or OpenACC's directives, on our buffers.

use std::mem;

use cuda_kernels::laplace::Stop;
use cuda_safe::{DeviceBuffer, Result, Stream};

use crate::common::Outcome;

cuda_safe::kernels! {
    #[cfg(feature = "openmp")]
    #[source = "kernels/laplace_openmp.cpp"]
    unsafe extern "CUDA" {
        #[host]
        #[requires(size > 0 && now.len() == size * size && next.len() == now.len())]
        safe fn relax_openmp(now: &[f64], next: &mut [f64], size: usize) -> f64;
    }

    #[cfg(feature = "openacc")]
    #[source = "kernels/laplace_openacc.h"]
    unsafe extern "CUDA" {
        #[host]
        #[requires(size > 0 && now.len() == size * size && next.len() == now.len())]
        safe fn relax_openacc(now: &[f64], next: &mut [f64], size: usize) -> f64;
    }
}

/// A way onto the GPU.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Way {
    Cuda,
    Openmp,
    Openacc,
}

/// One iteration, which returns its residual.
type Relax = fn(&Stream, &DeviceBuffer<f64>, &mut DeviceBuffer<f64>, usize) -> Result<f64>;

impl Way {
    /// `None` for CUDA, which has a solver of its own.
    pub fn relax(self) -> Outcome<Option<Relax>> {
        match self {
            Self::Cuda => Ok(None),
            #[cfg(feature = "openmp")]
            Self::Openmp => Ok(Some(|stream, now, next, size| relax_openmp(stream, now, next, size))),
            #[cfg(feature = "openacc")]
            Self::Openacc => Ok(Some(|stream, now, next, size| relax_openacc(stream, now, next, size))),
            #[allow(unreachable_patterns)]
            _ => {
                let feature = if self == Self::Openmp { "openmp" } else { "openacc" };
                Err(format!("this build has no {feature}: give cargo `--features {feature}`").into())
            }
        }
    }
}

/// Leaves the result in the first grid, and returns the iterations done. The two start out equal.
pub fn iterate(
    stream: &Stream,
    relax: Relax,
    [now, next]: &mut [DeviceBuffer<f64>; 2],
    size: usize,
    stop: Stop,
    observe: impl Fn(usize, f64),
) -> Result<usize> {
    for iteration in 0..stop.iterations {
        let residual = relax(stream, now, next, size)?;
        mem::swap(now, next);
        observe(iteration, residual);
        if residual <= stop.tolerance {
            return Ok(iteration + 1);
        }
    }
    Ok(stop.iterations)
}
