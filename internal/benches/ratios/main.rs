//! cuda-safe beside its peers, in one run. It ends with a table, and writes `ratios.tsv` and `measurements.tsv`.
//!
//! Arguments are criterion's: a filter picks rows by name. `docs/performance.md` has the method.

#[cfg(not(cuda_sim))]
#[path = "."]
mod gpu {
    pub mod calls;
    pub mod copies;
    pub mod course;
    pub mod declared;
    pub mod guard;
    pub mod harness;
    pub mod host_to_host;
    pub mod kernel;
    #[cfg(feature = "libraries")]
    pub mod libraries;
    pub mod peers;
    pub mod threads;

    // Links the C++ peers.
    use cuda_safe_benches as _;

    pub fn run() -> cuda_safe::Result<()> {
        if declared::compile_only()? || host_to_host::first_add_only()? {
            return Ok(());
        }
        let mut bench = harness::Bench::new()?;
        calls::rows(&mut bench);
        declared::rows(&mut bench);
        host_to_host::rows(&mut bench);
        copies::rows(&mut bench);
        threads::rows(&mut bench);
        kernel::rows(&mut bench);
        guard::rows(&mut bench);
        course::rows(&mut bench);
        #[cfg(feature = "libraries")]
        libraries::rows(&mut bench).unwrap_or_else(|error| println!("The libraries' other rows are left out: {error}"));
        bench.finish();
        Ok(())
    }
}

#[cfg(not(cuda_sim))]
fn main() -> cuda_safe::Result<()> {
    gpu::run()
}

#[cfg(cuda_sim)]
fn main() -> Result<(), &'static str> {
    Err("the benchmarks need a real GPU, and this is a build for the simulator. Install a toolkit: cargo xtask toolkit")
}
