//! The README and the manual quote code that other tests run, and name functions that exist.

use std::fs;
use std::path::{Path, PathBuf};

fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// The text of each file at or under `path`.
fn texts(path: &Path) -> Vec<String> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| texts(&entry.unwrap().path())).collect(),
        Err(_) => vec![fs::read_to_string(path).unwrap()],
    }
}

fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn each_listing_is_part_of_a_tested_file() {
    let folders = ["tests", "cuda-libs/tests", "examples", "build.rs", "xtask/assets/new", ".ci/jobs"];
    let tested: Vec<_> = folders.iter().flat_map(|folder| texts(&checkout(folder))).map(|text| words(&text)).collect();
    let pages = [texts(&checkout("docs")), texts(&checkout("README.md"))].concat();
    let fenced = pages.iter().flat_map(|page| page.split("```").skip(1).step_by(2));
    let listings: Vec<_> =
        fenced.filter_map(|block| block.strip_prefix("rust\n").or(block.strip_prefix("cuda\n"))).collect();
    assert!(listings.len() > 30);
    // A blank line can stand for code that is left out.
    let is_tested =
        |listing: &str| tested.iter().any(|file| listing.split("\n\n").all(|part| file.contains(&words(part))));
    let untested: Vec<_> = listings.into_iter().filter(|listing| !is_tested(listing)).collect();
    assert!(untested.is_empty(), "no test has this code:\n\n{}", untested.join("\n"));
}

#[test]
fn each_function_in_the_table_of_calls_exists() {
    let (sources, guide) =
        (texts(&checkout("cuda-safe/src")), fs::read_to_string(checkout("docs/from-cuda-c.md")).unwrap());
    let (_, table) = guide.split_once("| CUDA C | cuda-safe |").unwrap();
    let functions: Vec<_> = table.split('`').skip(1).step_by(2).filter_map(|code| code.split_once("::")).collect();
    assert!(functions.len() > 40);
    for (owner, function) in functions {
        let heads =
            ["pub fn", "pub unsafe fn"].map(|head| ["(", "<"].map(|next| format!("{head} {function}{next}"))).concat();
        let defines = |block: &str| {
            let (head, body) = block.split_once("{\n").unwrap_or_default();
            head.split([' ', '<']).any(|word| word == owner) && heads.iter().any(|head| body.contains(head))
        };
        assert!(sources.iter().flat_map(|source| source.split("\nimpl").skip(1)).any(defines), "{owner}::{function}");
    }
}
