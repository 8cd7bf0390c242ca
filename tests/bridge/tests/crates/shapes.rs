//! Each kind of crate builds, and one that gets round the build step does not.

use std::fs;

use crate::{Project, fails, new_crate, passes, says};

#[test]
#[ignore = "builds whole crates"]
fn a_new_crate_runs_and_passes_its_test_with_one_job_and_no_libclang() {
    let project = Project::new("fresh");
    says(&passes(&mut project.cargo("sim", "run -j1")), &["= [12.0, 24.0, 36.0]"]);
    says(&passes(project.cargo("sim", "test -j1").env("CUDA_SIM_CHECK", "1")), &["1 passed"]);
    passes(&mut project.cargo("gpu", "build -j1"));
}

#[test]
#[ignore = "builds whole crates"]
fn documentation_builds_with_no_toolkit_or_compiler() {
    let project = Project::new("documented");
    project.write("kernels/saxpy.cu", "this is not C++");
    passes(project.cargo("gpu", "doc --no-deps").env("DOCS_RS", "1").env("NVCC", "/no/nvcc"));
}

#[test]
#[ignore = "builds whole crates"]
fn a_cdylib_and_its_dependency_keep_their_own_kernels_of_one_name() {
    let project = Project::new("outer");
    let inner = new_crate(&project.root.join("inner"));
    project.edit("inner/Cargo.toml", "[workspace]", "");
    project.edit("inner/kernels/saxpy.cu", "+ y[i]", "- y[i]");
    project.edit("inner/src/main.rs", "fn scale_and_add", "pub fn scale_and_add");
    fs::rename(inner.join("src/main.rs"), inner.join("src/lib.rs")).unwrap();

    project.edit(
        "Cargo.toml",
        "[dependencies]",
        "[lib]\ncrate-type = [\"cdylib\", \"rlib\"]\n[dependencies]\ninner.path = \"inner\"",
    );
    fs::rename(project.root.join("src/main.rs"), project.root.join("src/lib.rs")).unwrap();
    let both = r#"#[unsafe(no_mangle)]
        pub extern "C" fn both() {
            let run = |f: fn(Device, f32, &[f32], &[f32]) -> Result<Vec<f32>>| f(Device::new(0)?, 2.0, &[3.0], &[1.0]);
            println!("{:?} {:?}", run(scale_and_add), run(inner::scale_and_add));
        }
        fn main()"#;
    project.edit("src/lib.rs", "fn main()", both);
    project.write("src/main.rs", "fn main() { outer::both() }");
    says(&passes(&mut project.cargo("sim", "run")), &["Ok([7.0]) Ok([5.0])"]);
    passes(&mut project.cargo("gpu", "build"));
}

#[test]
#[ignore = "builds whole crates"]
fn an_example_links_its_kernels_without_using_the_library() {
    let project = Project::new("shown");
    project.write("examples/alone.rs", &fs::read_to_string(project.root.join("src/main.rs")).unwrap());
    fs::remove_file(project.root.join("src/main.rs")).unwrap();
    project.write("src/lib.rs", "");
    project.edit("build.rs", "\"src\"", "\"examples\"");
    says(&passes(&mut project.cargo("sim", "run --example alone")), &["= [12.0, 24.0, 36.0]"]);
}

#[test]
#[ignore = "builds whole crates"]
fn what_the_build_step_did_not_check_does_not_compile() {
    let project = Project::new("unchecked");
    project.edit("src/main.rs", "extern \"CUDA\"", "unsafe extern \"CUDA\"");
    project.edit("src/main.rs", "fn saxpy", "#[requires(x.len() == y.len())] safe fn saxpy");
    project.write("checked/main.rs", &fs::read_to_string(project.root.join("src/main.rs")).unwrap());
    project.edit("build.rs", "\"src\"", "\"checked\"");
    let mistakes = [
        ("n: usize", "n: u32", "the build script has not checked `saxpy`"),
        ("safe fn", "unsafe fn", "the build script has not checked `saxpy`"),
        ("x.len() == y.len()", "x.len().wrapping_mul(2) == 4", "can overflow unseen"),
        ("a, &x, &mut y", "a, &y, &mut y", "cannot borrow `y` as mutable"),
        ("a, &x, &mut y", "a, &x, &y", "ViewMut"),
    ];
    passes(&mut project.cargo("sim", "check"));
    for (right, wrong, message) in mistakes {
        project.edit("src/main.rs", right, wrong);
        fails(&mut project.cargo("sim", "check"), &[message]);
        project.edit("src/main.rs", wrong, right);
    }
    ["src/main.rs", "checked/main.rs"].iter().for_each(|file| project.edit(file, "safe fn", "unsafe fn"));
    fails(&mut project.cargo("sim", "check"), &["requires unsafe"]);
}

#[test]
#[ignore = "builds whole crates"]
fn an_instance_that_is_not_listed_and_a_name_that_was_guessed_wrong_do_not_compile() {
    let project = Project::new("named");
    project.write("kernels/saxpy.cu", "template <class T> __global__ void k(T* x, const float* y) {}");
    project.write("src/one.rs", "pub type Real = f32; pub type Wide = f64;");
    let main = "mod one; mod two { pub type Wide = f32; } use one::Real;
        cuda_safe::kernels! { #[source = \"kernels/saxpy.cu\"] unsafe extern \"CUDA\" {
            #[instances(T = [i32])] safe fn k<T>(x: &mut [T], y: &[Real]);
        } }
        fn run<T: cuda_safe::Element>(stream: &cuda_safe::Stream) -> cuda_safe::Result<()> {
            let zeros = cuda_safe::DeviceBuffer::zeros(stream, 1)?;
            k::<T>(stream, cuda_safe::Launch::over(1), &mut cuda_safe::DeviceBuffer::zeros(stream, 1)?, &zeros)
        }
        fn main() -> cuda_safe::Result<()> { run::<i32>(&cuda_safe::Stream::new(cuda_safe::Device::new(0)?)?) }";
    project.write("src/main.rs", main);
    passes(&mut project.cargo("sim", "run"));
    for (right, wrong, parts) in [
        ("run::<i32>", "run::<u32>", ["add them to the `#[instances]`", "main.rs:3"]),
        (
            "use one::Real",
            "use one::Wide as Real",
            ["the build step took `Real` for a definition that gives `f32`", "main.rs:3"],
        ),
        ("&[Real]", "&[Unreal]", ["cannot use `Unreal`", "`bridge` its folder"]),
        ("&[Real]", "&[Wide]", ["it is defined in src/main.rs and again in src/one.rs", "like `types::Wide`"]),
    ] {
        project.write("src/main.rs", &main.replace(right, wrong));
        fails(&mut project.cargo("sim", "build"), &parts);
    }
    project.write("src/main.rs", &main.replace("&[Real]", "&[two::Wide]"));
    passes(&mut project.cargo("sim", "run"));
}
