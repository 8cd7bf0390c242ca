//! Compares the names of a kernel's parameters in Rust and in C++. Types cannot show that two `float`s are swapped.
//!
//! C++ has no way to ask for a parameter's name, so the names are read from what the compiler wrote. The glue has a
//! *probe* for each declaration: a small definition that refers to the overload or instance that was picked.

pub(crate) mod dwarf;
pub(crate) mod listing;

use std::collections::BTreeMap;

use cuda_bridge::{Declaration, PROBE};

use crate::cache::Record;

/// By symbol, the parameter names of each function that one file defines. A probe's entry is its kernel's symbol.
pub(crate) type Names = BTreeMap<String, Vec<String>>;

/// Stands for the name of a parameter that has none.
const UNNAMED: &str = "_";

/// What is wrong with a declaration, if anything. `own` is of its file, and `all` of the whole build, since a file may only
/// declare a function that another defines.
pub(crate) fn mistake(declared: &Declaration, source: &str, own: &Record, all: &[Record]) -> Option<String> {
    let Declaration { probe, subject, parameters, is_host } = declared;
    let symbol = own.names.get(probe)?.first()?;
    let (file, theirs) = [own].into_iter().chain(all).find_map(|file| Some((file, file.names.get(symbol)?)))?;
    // The simulator's compiler lets host code call a kernel.
    if *is_host && file.device_symbols.contains(symbol) {
        return Some(format!("{subject}: in {source} it is not a host function: drop `#[host]`."));
    }
    let (here, there) = misplaced(parameters, theirs)?;
    let ours: Vec<_> = parameters.iter().map(|(name, _)| name.as_str()).collect();
    Some(format!(
        "{subject}: `{}` is parameter {} in Rust, but parameter {} in {source}.\n  \
         Rust has ({}), and C++ has ({}).\n  \
         Declare the parameters in C++'s order. If that is their order, use C++'s names.",
        ours[here],
        here + 1,
        there + 1,
        ours.join(", "),
        theirs.join(", "),
    ))
}

/// The first parameter whose name C++ gives to another: its index in Rust and in C++.
///
/// One name that lands on a parameter of another type is a coincidence, since the types would have shown a swap.
fn misplaced(rust: &[(String, String)], cpp: &[String]) -> Option<(usize, usize)> {
    if rust.len() != cpp.len() {
        return None;
    }
    let moved_to = |here: usize| {
        let found = [exact, loose].into_iter().find_map(|spelling| {
            let name = spelling(&rust[here].0);
            [here].into_iter().chain(0..cpp.len()).find(|&there| !name.is_empty() && spelling(&cpp[there]) == name)
        });
        found.filter(|&there| there != here)
    };
    let moves: Vec<_> = (0..rust.len()).filter_map(|here| Some((here, moved_to(here)?))).collect();
    let is_taken = |here: usize| moves.iter().any(|&(_, there)| there == here);
    moves.iter().copied().find(|&(here, there)| rust[here].1 == rust[there].1 || is_taken(here))
}

/// A name as nvcc writes it, in ASCII. The underscore that marks one as unused does not count.
fn exact(name: &str) -> String {
    let ascii = |c: char| if c.is_ascii() { c.into() } else { format!("_u{:04x}", u32::from(c)) };
    name.trim_start_matches('_').chars().map(ascii).collect()
}

/// One spelling for `numRows` and `num_rows`, since each language has its own habit.
fn loose(name: &str) -> String {
    exact(name).replace('_', "").to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::misplaced;

    #[test]
    fn only_a_name_in_anothers_place_is_a_mistake() {
        for (rust, cpp, expected) in [
            ("shift:f scale:f", "scale shift", Some((0, 1))),
            ("out:p num_cols:i num_rows:i", "out numRows numCols", Some((1, 2))),
            ("b:f c:f a:f", "a b c", Some((0, 1))),
            ("height:i w:i", "width height", Some((0, 1))),
            ("stride:i n:u", "n stride", Some((0, 1))),
            ("höhe:i tiefe:i", "breite h_u00f6he", Some((0, 1))),
            ("factor:f offset:f", "scale shift", None),
            ("total:i n:i", "N n", None),
            ("alpha:f a:p", "a A", None),
            ("first:i rest:i more:i", "first rest rest", None),
            ("_a:i __:i", "_ _", None),
        ] {
            let typed = |parameter: &str| parameter.split_once(':').map(|(name, ty)| (name.into(), ty.into()));
            let declared: Vec<_> = rust.split(' ').filter_map(typed).collect();
            let defined: Vec<_> = cpp.split(' ').map(String::from).collect();
            assert_eq!(misplaced(&declared, &defined), expected, "({rust}) for ({cpp})");
        }
    }
}
