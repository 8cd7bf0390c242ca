//! `cargo xtask new` as a user runs it.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

fn new(within: &Path, folder: &str) -> Output {
    Command::new(env!("CARGO_BIN_EXE_xtask")).args(["new", folder]).current_dir(within).output().unwrap()
}

#[test]
fn no_path_to_a_full_folder_replaces_or_adds_a_file() {
    let scratch = tempfile::tempdir().unwrap();
    let (top, full) = (scratch.path(), scratch.path().join("full"));
    fs::create_dir_all(full.join("empty")).unwrap();
    fs::write(full.join("Cargo.toml"), "mine").unwrap();
    std::os::unix::fs::symlink("full/empty", top.join("link")).unwrap();
    for path in
        ["full", "full/.", "full/missing/..", "missing/../full", "full/empty/..", "link/..", "full/Cargo.toml", ""]
    {
        assert_eq!(new(top, path).status.code(), Some(1), "{path}");
        assert_eq!(fs::read_to_string(full.join("Cargo.toml")).unwrap(), "mine", "{path}");
        assert_eq!([top, &full].map(|folder| fs::read_dir(folder).unwrap().count()), [2, 2], "{path}");
    }

    for (path, name) in [("full/empty", "empty"), ("full/../a/heat", "heat")] {
        assert!(new(top, path).status.success(), "{path}");
        let manifest = fs::read_to_string(top.join(path).join("Cargo.toml")).unwrap();
        assert!(manifest.contains(&format!("name = \"{name}\"")), "{manifest}");
    }
}

#[test]
fn the_installed_command_makes_a_crate_that_needs_no_checkout() {
    let scratch = tempfile::tempdir().unwrap();
    let run = |arguments: &[&str]| {
        Command::new(env!("CARGO_BIN_EXE_cuda-safe")).args(arguments).current_dir(&scratch).output().unwrap()
    };
    assert!(String::from_utf8(run(&["new", "heat"]).stderr).unwrap().contains("`--git URL`"));
    assert!(run(&["new", "heat", "--git", "https://example.org/cuda-safe"]).status.success());
    let read = |name: &str| fs::read_to_string(scratch.path().join("heat").join(name)).unwrap();
    assert!(read("Cargo.toml").contains("cuda-safe = { git = \"https://example.org/cuda-safe\" }"));
    assert!(read(".cargo/config.toml").contains("CUDA_SAFE_BACKEND = \"auto\""));
}
