//! Matches declared kernels and variables with those of compiled code, by their symbols and sizes.

use super::compile::{Entry, Interface};
use crate::base::{Attempt, ErrorKind, refuse};

/// The place in `symbols` of the only kernel that C++ calls `name`, if it is not `extern "C"`.
pub(super) fn find_mangled(symbols: &[String], name: &str) -> Attempt<usize> {
    let prefix = mangled_prefix(name);
    match (0..symbols.len()).filter(|&index| symbols[index].starts_with(&prefix)).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        _ => refuse(
            ErrorKind::Compilation,
            format!(
                "it has no one kernel `{name}`. Make that `extern \"C\"`, or put its symbol in `#[name]`. It has {symbols:?}"
            ),
        ),
    }
}

pub(super) fn variable_symbol(name: &str) -> String {
    if name.contains("::") { mangled_prefix(name) } else { name.into() }
}

/// How C++ starts the symbol of `name` or `outer::name`, which the types of any parameters follow.
fn mangled_prefix(name: &str) -> String {
    let words: Vec<_> =
        name.split("::").filter(|word| !word.is_empty()).map(|word| format!("{}{word}", word.len())).collect();
    if words.len() > 1 { format!("_ZN{}E", words.concat()) } else { format!("_Z{}", words.concat()) }
}

/// `sizes` are those in the code, where the guard adds one.
pub(super) fn check_parameters(entry: &Entry, interface: &Interface, sizes: &[usize]) -> Attempt<()> {
    let added = interface.is_guarded.then(|| size_of::<u64>() * (2 + entry.pointers.len()));
    if sizes.iter().eq(entry.sizes.iter().chain(&added)) {
        return Ok(());
    }
    let text = format!(
        "the parameters of `{}` take {:?} bytes in Rust, but {sizes:?} in the code. Make the types agree",
        entry.label, entry.sizes
    );
    refuse(ErrorKind::Compilation, text)
}

/// `bytes` is the variable's size in the code, if that has it.
pub(super) fn check_variable(entry: &Entry, bytes: Option<usize>) -> Attempt<()> {
    let text = match bytes {
        Some(bytes) if bytes == entry.sizes[0] => return Ok(()),
        Some(bytes) => {
            format!(
                "`{}` has {} bytes in Rust, but {bytes} in the code. Make the types agree",
                entry.label, entry.sizes[0]
            )
        }
        None => format!("it has no variable `{}`. Put its symbol in `#[name]`", entry.name),
    };
    refuse(ErrorKind::Compilation, text)
}
