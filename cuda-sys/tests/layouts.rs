//! The committed bindings against the toolkit in use, which may be of a later minor release.
//!
//! The bindings assert each struct's size, alignment and offsets in Rust. These tests assert the same numbers in C++,
//! along with each enum's values and the number of each function's parameters.

use std::fmt::Write;
use std::process::Command;

/// The bindings for this toolkit, on one line.
fn bindings() -> String {
    let twelve = cuda_sys::build_info::TOOLKIT_VERSION.starts_with("12.");
    let source = if twelve { include_str!("../bindings/cuda12.rs") } else { include_str!("../bindings/cuda13.rs") };
    source.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// What follows each `start`, as far as the next `end`.
fn between<'a>(text: &'a str, start: &'a str, end: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(start).skip(1).filter_map(move |rest| Some(rest.split_once(end)?.0))
}

fn first_number(text: &str) -> &str {
    text.split(|c: char| !c.is_ascii_digit() && c != '-').find(|word| word.parse::<i64>().is_ok()).expect("a number")
}

/// Compiles `assertions`, of which there must be at least `least`, after the toolkit's header.
fn prove(name: &str, assertions: &[String], least: usize) {
    assert!(assertions.len() >= least, "only {} assertions were read from the bindings", assertions.len());
    let mut source = "#include <cstddef>\n#include <cuda_runtime_api.h>\n".to_owned();
    source += "template <class R, class... A> constexpr int parameters(R (*)(A...)) { return sizeof...(A); }\n";
    assertions.iter().for_each(|assertion| writeln!(source, "static_assert({assertion});").unwrap());
    let path = format!("{}/{name}.cpp", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&path, source).unwrap();
    let mut compiler = Command::new(std::env::var_os("CXX").unwrap_or_else(|| "c++".into()));
    let output =
        compiler.args(["-std=c++17", "-fsyntax-only", "-w", "-I", env!("CUDA_SYS_INCLUDE"), &path]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
#[cfg_attr(cuda_sim, ignore = "needs a toolkit")]
fn structs_have_the_toolkits_layout() {
    let (bindings, mut assertions) = (bindings(), Vec::new());
    // Later releases add fields to structs that are only ever passed inside a union of fixed size.
    let names =
        |text: &str, name: &str| text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name);
    let may_grow = |name: &str| {
        between(&bindings, "pub union ", "}").any(|union| names(union.split_once('{').unwrap().1, name))
            && !between(&bindings, "pub fn cuda", ";").any(|function| names(function, name))
    };
    for (label, operator) in
        [("\"Size of ", "sizeof"), ("\"Alignment of ", "alignof"), ("\"Offset of field: ", "offsetof")]
    {
        for assertion in between(&bindings, label, "usize]") {
            let (subject, rest) = assertion.split_once('"').unwrap();
            // Anonymous types have no name in C++, and later releases put new fields where the reserved ones were.
            if ["__bindgen", "reserved", "Reserved"].iter().all(|word| !subject.contains(word)) {
                let subject = subject.replace("::type_", "::type").replace("::fn_", "::fn").replace("::", ", ");
                let relation = if operator == "sizeof" && may_grow(&subject) { ">=" } else { "==" };
                let number = first_number(rest.rsplit("- ").next().unwrap());
                assertions.push(format!("{operator}({subject}) {relation} {number}"));
            }
        }
    }
    prove("structs", &assertions, 350);
}

#[test]
#[cfg_attr(cuda_sim, ignore = "needs a toolkit")]
fn enums_have_the_toolkits_values() {
    let bindings = bindings();
    let constants = between(&bindings, "pub const ", ";").filter_map(|constant| {
        let (name, value) = (constant.split_once(':')?.0, constant.split_once('(')?.1);
        // These count an enum's values, or hold a place for later ones.
        (!name.ends_with("Max") && !name.ends_with("Count") && !name.contains("Reserved"))
            .then(|| format!("{name} == {}", first_number(value)))
    });
    prove("enums", &constants.collect::<Vec<_>>(), 500);
}

#[test]
#[cfg_attr(cuda_sim, ignore = "needs a toolkit")]
fn functions_take_the_toolkits_parameters() {
    let bindings = bindings();
    let functions = between(&bindings, "pub fn cuda", ";").map(|function| {
        let (name, parameters) = function.split_once('(').unwrap();
        format!("parameters(cuda{name}) == {}", parameters.matches(": ").count())
    });
    prove("functions", &functions.collect::<Vec<_>>(), 250);
}

#[test]
#[cfg_attr(cuda_sim, ignore = "needs a toolkit")]
fn the_toolkits_library_defines_each_function() {
    let library = concat!(env!("CUDA_SYS_LIB"), "/libcudart_static.a");
    let listed = Command::new("nm").args(["-P", "--extern-only", "--defined-only", library]).output().unwrap();
    let (symbols, bindings) = (String::from_utf8_lossy(&listed.stdout), bindings());
    let (defined, missing): (Vec<_>, Vec<_>) =
        between(&bindings, "pub fn cuda", "(").partition(|name| symbols.contains(&format!("\ncuda{name} ")));
    assert!(defined.len() >= 250 && missing.is_empty(), "{library} lacks, after `cuda`: {missing:?}");
}
