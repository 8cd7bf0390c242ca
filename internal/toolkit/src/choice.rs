//! The choice between real CUDA and the simulator.

use crate::{Error, Search, Targets, Toolkit};

/// What a build says when `auto` chose the simulator.
pub const FALLBACK_WARNING: &str = "found no CUDA toolkit, so kernels will run on the CPU SIMULATOR, not on a GPU\n\
    for a GPU, set CUDA_HOME or run `cuda-safe toolkit` (in a checkout, `cargo xtask toolkit`); \
    CUDA_SAFE_BACKEND=sim silences this warning";

/// What a build runs its kernels on.
#[derive(Clone, Debug)]
pub enum Backend {
    /// Real CUDA, from this toolkit and for these GPUs.
    Gpu(Toolkit, Targets),
    /// The simulator.
    Simulator,
}

impl Search {
    /// Applies `CUDA_SAFE_BACKEND`. A variable, unlike a feature, cannot be set by a dependency, so only whoever builds
    /// the final program can allow the simulator.
    ///
    /// # Errors
    ///
    /// A variable is wrong, or a toolkit is needed and none is usable. The error lists the places tried.
    pub fn backend(&mut self) -> Result<Backend, Error> {
        let fallback = match self.text("CUDA_SAFE_BACKEND").as_deref() {
            Some("sim") => return Ok(Backend::Simulator),
            Some("auto") => true,
            Some("gpu") | None => false,
            Some(other) => {
                return Err(Error(format!("CUDA_SAFE_BACKEND is `{other}`, but must be `auto`, `gpu` or `sim`")));
            }
        };
        if let Some(toolkit) = self.toolkit()? {
            let targets = self.targets(&toolkit)?;
            return Ok(Backend::Gpu(toolkit, targets));
        }
        if !fallback {
            return Err(Error(format!(
                "found no usable CUDA toolkit. Tried:\n  {}\nDo one of these:\n  \
                 - on a cluster, run `module load cuda`\n  \
                 - set CUDA_HOME to an install of CUDA 12.0 or later\n  \
                 - run `cuda-safe toolkit`, or `cargo xtask toolkit` in a checkout of cuda-safe; neither needs root\n  \
                 - set CUDA_SAFE_BACKEND=sim to run the kernels on the CPU simulator, or `auto` to do so only when\n    \
                 there is no toolkit. A program can set it under [env] in its .cargo/config.toml",
                self.tried.join("\n  ")
            )));
        }
        self.warnings.push(FALLBACK_WARNING.into());
        Ok(Backend::Simulator)
    }

    /// Applies `CUDA_SIM_ENGINE`: gives the toolkit for the simulator's PTX front end, or `None` for its source one.
    /// Without the variable, that is PTX if a toolkit is usable.
    ///
    /// # Errors
    ///
    /// The variable is wrong, or it asks for PTX and no toolkit is usable.
    pub fn simulator_engine(&mut self) -> Result<Option<Toolkit>, Error> {
        match self.text("CUDA_SIM_ENGINE").as_deref() {
            None => Ok(self.toolkit().ok().flatten()),
            Some("source") => Ok(None),
            Some("ptx") => self.toolkit_for_ptx().map(Some),
            Some(other) => Err(Error(format!("CUDA_SIM_ENGINE is `{other}`, but must be `source` or `ptx`"))),
        }
    }

    /// The toolkit, which the simulator's PTX front end cannot do without.
    ///
    /// # Errors
    ///
    /// A variable is wrong, or no toolkit is usable. The error lists the places tried.
    pub fn toolkit_for_ptx(&mut self) -> Result<Toolkit, Error> {
        self.toolkit()?.ok_or_else(|| {
            Error(format!(
                "the simulator needs nvcc to run PTX, and found no usable CUDA toolkit. Tried:\n  {}\n\
                 Set CUDA_HOME, or run `cuda-safe toolkit` (in a checkout, `cargo xtask toolkit`). It needs no GPU.",
                self.tried.join("\n  ")
            ))
        })
    }
}
