//! The search for a toolkit and the choice of targets, on mock installs whose nvcc is a shell script.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard};

use cuda_toolkit::{Backend, Search, Toolkit};

/// A file system of its own. Paths are relative to its root.
struct Machine {
    root: PathBuf,
    _folder: tempfile::TempDir,
    /// A script cannot run while a process that another test forked still has it open for writing.
    _turn: MutexGuard<'static, ()>,
}

impl Machine {
    fn new() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let _folder = tempfile::Builder::new().prefix("a machine ").tempdir().unwrap();
        Self { root: _folder.path().canonicalize().unwrap(), _folder, _turn }
    }

    fn file(&self, path: &str, text: &str) -> &Self {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    fn link(&self, path: &str, target: &str) -> &Self {
        fs::create_dir_all(self.root.join(path).parent().unwrap()).unwrap();
        symlink(self.root.join(target), self.root.join(path)).unwrap();
        self
    }

    fn nvcc(&self, bin: &str, release: &str) -> &Self {
        let codes = if release < "13" {
            "sm_50 sm_60 sm_61 sm_70 sm_80 sm_90"
        } else {
            "sm_75 sm_80 sm_87 sm_90 sm_100 sm_121"
        };
        let script = format!(
            "#!/bin/sh\ncase $1 in\n--version) echo 'Cuda compilation tools, release {release}, V{release}.1';;\n\
             --list-gpu-code) echo {codes};;\n--dryrun) echo \"#$ _HERE_=${{0%/*}}\" >&2;;\nesac\n"
        );
        self.file(&format!("{bin}/nvcc"), &script)
    }

    fn runtime(&self, include: &str, lib: &str, release: &str) -> &Self {
        let (major, minor) = release.split_once('.').unwrap();
        self.file(&format!("{include}/cuda_runtime_api.h"), &format!("#define CUDART_VERSION  {major}0{minor}0\n"));
        self.file(&format!("{lib}/libcudart_static.a"), "")
    }

    fn install(&self, root: &str, release: &str) -> &Self {
        self.nvcc(&format!("{root}/bin"), release).runtime(
            &format!("{root}/include"),
            &format!("{root}/lib64"),
            release,
        )
    }

    fn wrapper(&self, path: &str, nvcc: &str) -> &Self {
        self.file(path, &format!("#!/bin/sh\nexec '{}' \"$@\"\n", self.root.join(nvcc).display()))
    }

    /// In a value, `~` stands for the machine's root.
    fn search(&self, variables: &[(&str, &str)]) -> Search {
        let values = variables.iter().map(|(name, value)| (*name, value.replace('~', self.root.to_str().unwrap())));
        Search::within(
            &self.root,
            [("CARGO_CFG_TARGET_ARCH", "x86_64".into())].into_iter().chain(values),
            Some(&self.root.join("checkout")),
        )
    }

    /// nvcc, the headers and the library that a search finds.
    fn finds(&self, variables: &[(&str, &str)]) -> [String; 3] {
        let Toolkit { nvcc, include, lib, .. } = self.search(variables).toolkit().unwrap().expect("a toolkit");
        [nvcc, include, lib].map(|path| path.strip_prefix(&self.root).unwrap().display().to_string())
    }

    fn targets(&self, variables: &[(&str, &str)]) -> String {
        let Backend::Gpu(_, targets) = self.search(variables).backend().unwrap() else { panic!("simulated") };
        targets.to_string()
    }

    #[track_caller]
    fn refuses(&self, variables: &[(&str, &str)], parts: &[&str]) {
        let error = self.search(variables).backend().unwrap_err().to_string();
        assert!(parts.iter().all(|part| error.contains(part)), "{error:?} lacks one of {parts:?}");
    }
}

#[test]
fn nvidias_installer_is_found_through_its_link() {
    let machine = Machine::new();
    let (bin, base) = ("usr/local/cuda-12.4/bin", "usr/local/cuda-12.4/targets/x86_64-linux");
    let (include, lib) = (format!("{base}/include"), format!("{base}/lib"));
    machine.nvcc(bin, "12.4").runtime(&include, &lib, "12.4").link("usr/local/cuda", "usr/local/cuda-12.4");
    machine.install("usr/local/cuda-13.0", "13.0");
    assert_eq!(machine.finds(&[]), [format!("{bin}/nvcc"), include, lib]);
}

#[test]
fn debians_packages_are_found() {
    let machine = Machine::new();
    let real = "usr/lib/nvidia-cuda-toolkit/bin";
    machine.nvcc(real, "12.4").wrapper("usr/bin/nvcc", &format!("{real}/nvcc"));
    machine.runtime("usr/include", "usr/lib/x86_64-linux-gnu", "12.4");
    for variable in [("PATH", "~/usr/bin"), ("CUDA_HOME", "~/usr"), ("CUDA_HOME", "~/usr/lib/cuda")] {
        assert_eq!(machine.finds(&[variable])[1..], ["usr/include", "usr/lib/x86_64-linux-gnu"]);
    }
}

#[test]
fn condas_environment_is_found_from_its_top_or_its_target() {
    let machine = Machine::new();
    let (include, lib) = ("env/targets/x86_64-linux/include", "env/targets/x86_64-linux/lib");
    machine
        .nvcc("env/bin", "12.9")
        .runtime(include, lib, "12.9")
        .link("env/targets/x86_64-linux/bin/nvcc", "env/bin/nvcc");
    for variable in [("PATH", "~/env/bin"), ("CUDA_HOME", "~/env"), ("CUDA_PATH", "~/env/targets/x86_64-linux")] {
        assert_eq!(machine.finds(&[variable]), ["env/bin/nvcc", include, lib]);
    }
}

#[test]
fn wheels_are_found_in_a_virtual_environment() {
    let machine = Machine::new();
    let [bin, include, lib] =
        ["bin", "include", "lib"].map(|part| format!("venv/lib/python3.12/site-packages/nvidia/cu13/{part}"));
    machine.nvcc(&bin, "13.0").runtime(&include, &lib, "13.0");
    assert_eq!(machine.finds(&[("VIRTUAL_ENV", "~/venv")]), [format!("{bin}/nvcc"), include, lib]);
}

#[test]
fn the_hpc_sdk_gives_the_release_that_its_nvcc_runs() {
    let machine = Machine::new();
    machine.nvcc("sdk/compilers/bin", "12.4").install("sdk/cuda/12.4", "12.4").install("sdk/cuda/12.9", "12.9");
    for variable in [("PATH", "~/sdk/compilers/bin"), ("NVHPC_ROOT", "~/sdk"), ("CUDA_HOME", "~/sdk")] {
        assert_eq!(machine.finds(&[variable])[1..], ["sdk/cuda/12.4/include", "sdk/cuda/12.4/lib64"]);
    }
}

#[test]
fn an_arm_target_gets_the_arm_library() {
    let machine = Machine::new();
    machine.install("opt/cuda", "13.0").runtime(
        "opt/cuda/targets/sbsa-linux/include",
        "opt/cuda/targets/sbsa-linux/lib",
        "13.0",
    );
    assert_eq!(machine.finds(&[("CARGO_CFG_TARGET_ARCH", "aarch64")])[2], "opt/cuda/targets/sbsa-linux/lib");
}

#[test]
fn a_linked_or_wrapped_nvcc_leads_to_its_own_install() {
    let machine = Machine::new();
    machine.install("real", "12.6").link("a/bin/nvcc", "real/bin/nvcc").wrapper("b/bin/nvcc", "real/bin/nvcc");
    machine.runtime("a/include", "a/lib", "12.1").runtime("b/include", "b/lib", "12.1");
    assert_eq!(machine.finds(&[("PATH", "~/a/bin")]), ["real/bin/nvcc", "real/include", "real/lib64"]);
    assert_eq!(machine.finds(&[("PATH", "~/b/bin")]), ["b/bin/nvcc", "real/include", "real/lib64"]);
}

#[test]
fn each_source_outranks_the_next() {
    let machine = Machine::new();
    let roots = ["a", "b", "c", "d", "e", "checkout/.toolkit/cuda"];
    roots.iter().chain(&["usr/local/cuda"]).for_each(|root| _ = machine.install(root, "13.0"));
    let variables = [
        ("NVCC", "~/a/bin/nvcc"),
        ("CUDA_HOME", "~/b"),
        ("CUDA_PATH", "~/c"),
        ("CUDA_ROOT", "~/d"),
        ("PATH", "~/x:~/e/bin"),
    ];
    for (skipped, root) in roots.iter().enumerate() {
        assert_eq!(machine.finds(&variables[skipped..])[1], format!("{root}/include"));
    }
    assert_eq!(machine.finds(&[("NVCC", "nvcc"), ("CUDA_HOME", "~/b"), ("PATH", "~/e/bin")])[1], "e/include");
    assert_eq!(machine.finds(&[("NVCC", ""), ("CUDA_HOME", "~/b")])[1], "b/include");
}

#[test]
fn a_wrong_override_is_an_error_though_a_good_toolkit_is_at_hand() {
    let machine = Machine::new();
    machine
        .install("usr/local/cuda", "13.0")
        .install("old", "11.8")
        .nvcc("bare/bin", "12.4")
        .file("other/bin/nvcc", "#!/bin/sh\n");
    machine.nvcc("mixed/bin", "13.0").runtime("mixed/include", "mixed/lib", "12.4");
    machine.nvcc("shared/bin", "13.0").runtime("shared/include", "elsewhere", "13.0");
    for (name, value, why) in [
        ("NVCC", "~/none/nvcc", "no such program"),
        ("NVCC", "ccache /usr/local/cuda/bin/nvcc", "a link called `nvcc`"),
        ("CUDA_HOME", "~/none", "no bin/nvcc"),
        ("CUDA_HOME", "cuda", "absolute"),
        ("CUDA_PATH", "~/old", "CUDA 11.8 is too old: the minimum is CUDA 12.0"),
        ("CUDA_ROOT", "~/bare", "no cuda_runtime_api.h"),
        ("CUDA_HOME", "~/shared", "no libcudart_static.a"),
        ("CUDA_HOME", "~/mixed", "is of CUDA 12.4"),
        ("CUDA_HOME", "~/other", "is not nvcc"),
        ("CUDA_SAFE_BACKEND", "cpu", "`gpu` or `sim`"),
    ] {
        machine.refuses(&[("CUDA_SAFE_BACKEND", "auto"), (name, value)], &[name, why]);
    }
}

#[test]
fn with_no_toolkit_the_error_lists_the_places_and_the_fixes() {
    let machine = Machine::new();
    machine.install("old", "11.8");
    let parts =
        ["CUDA_HOME", "PATH: no nvcc", ".toolkit", "usr/local/cuda", "cargo xtask toolkit", "CUDA_SAFE_BACKEND=sim"];
    machine.refuses(&[], &parts);
    machine.refuses(&[("CUDA_SAFE_BACKEND", "gpu")], &parts);
    machine.refuses(&[("PATH", "~/old/bin")], &["old/bin/nvcc", "the minimum is CUDA 12.0"]);
}

#[test]
fn the_simulator_warns_unless_it_was_asked_for() {
    let machine = Machine::new();
    for (backend, warnings) in [("auto", 1), ("sim", 0)] {
        let mut search = machine.search(&[("CUDA_SAFE_BACKEND", backend)]);
        assert!(matches!(search.backend(), Ok(Backend::Simulator)));
        assert_eq!(search.warnings().iter().filter(|warning| warning.contains("SIMULATOR")).count(), warnings);
    }
}

#[test]
fn the_default_targets_are_the_common_gpus_that_nvcc_knows() {
    let machine = Machine::new();
    machine.install("twelve", "12.0").install("newer", "13.9");
    assert_eq!(machine.targets(&[("CUDA_HOME", "~/twelve")]), "sm_60,sm_70,sm_80,sm_90,compute_60,compute_90");
    assert_eq!(machine.targets(&[("CUDA_HOME", "~/newer")]), "sm_75,sm_80,sm_90,sm_100,compute_75,compute_100");
}

#[test]
fn a_build_for_arm_has_machine_code_for_jetson_boards() {
    let machine = Machine::new();
    machine.install("opt/cuda", "13.0");
    let targets = machine.targets(&[("CARGO_CFG_TARGET_ARCH", "aarch64")]);
    assert_eq!(targets, "sm_75,sm_80,sm_87,sm_90,sm_100,compute_75,compute_100");
}

#[test]
fn the_users_own_toolkit_comes_before_the_systems() {
    let machine = Machine::new();
    machine.install("opt/cuda", "13.0").install("me/.local/share/cuda-safe/cuda", "13.0");
    machine.install("data/cuda-safe/cuda", "13.0");
    assert_eq!(machine.finds(&[("HOME", "~/me")])[0], "me/.local/share/cuda-safe/cuda/bin/nvcc");
    assert_eq!(machine.finds(&[("HOME", "~/me"), ("XDG_DATA_HOME", "~/data")])[0], "data/cuda-safe/cuda/bin/nvcc");
}

#[test]
fn every_spelling_of_a_target_works() {
    let machine = Machine::new();
    machine.install("opt/cuda", "13.0").file("opt/cuda/bin/__nvcc_device_query", "#!/bin/sh\necho 80,87\n");
    for (spelling, targets) in [
        ("90", "sm_90,compute_90"),
        ("9.0", "sm_90,compute_90"),
        ("10.0+PTX", "sm_100,compute_100"),
        ("sm_90", "sm_90"),
        ("90a", "sm_90a,compute_90a"),
        ("80;90", "sm_80,sm_90,compute_80,compute_90"),
        ("90, 80", "sm_80,sm_90,compute_80,compute_90"),
        ("80-real", "sm_80"),
        ("100f-real;compute_90;80-virtual", "sm_100f,compute_80,compute_90"),
        ("native", "sm_80,sm_87,compute_80,compute_87"),
        ("all-major", "sm_75,sm_80,sm_90,sm_100,compute_100"),
        ("all", "sm_75,sm_80,sm_87,sm_90,sm_100,sm_121,compute_121"),
    ] {
        assert_eq!(machine.targets(&[("CUDAARCHS", spelling), ("CUDA_COMPUTE_CAP", "75")]), targets);
        assert_eq!(machine.targets(&[("CUDA_COMPUTE_CAP", spelling)]), targets);
        assert_eq!(cuda_toolkit::Targets::parse(targets).unwrap().to_string(), targets);
    }
}

#[test]
fn an_impossible_target_is_refused_with_the_way_out() {
    let machine = Machine::new();
    machine.install("opt/cuda", "13.0");
    machine.refuses(&[("CUDAARCHS", "sm_60")], &["CUDAARCHS", "CUDA 13.0 cannot compile for sm_60", "use CUDA 12"]);
    machine.refuses(&[("CUDAARCHS", "200")], &["sm_200", "newer toolkit"]);
    for nonsense in ["hopper", "9", "9.00", ";", "90 -G", "+90", "99999999999"] {
        machine.refuses(&[("CUDAARCHS", nonsense)], &["not a GPU architecture"]);
    }
}
