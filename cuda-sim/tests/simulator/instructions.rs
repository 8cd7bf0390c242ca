//! Each PTX instruction gives the results that were recorded on a GPU.

use crate::{Engine, cuda_sim, run};

#[test]
#[ignore = "needs a CUDA toolkit"]
fn instructions_give_a_gpus_results() {
    let run = run(cuda_sim(Engine::Ptx).arg("instructions/instructions.cu"));
    let recorded = include_str!("../instructions/gpu.txt");
    let different: Vec<_> = run.output.lines().zip(recorded.lines()).filter(|(here, there)| here != there).collect();
    assert!(different.is_empty(), "here, and on the GPU: {different:#?}");
    assert_eq!((run.status, run.output.lines().count()), (0, recorded.lines().count()));
}
