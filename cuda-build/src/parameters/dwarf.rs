//! Reads parameter names from the debug information of host code, which on the simulator is all code, as binutils' `readelf` prints it.
//!
//! An object has no addresses yet. So a probe, which is a pointer in a section of its own, and a function's entry in the
//! debug information meet at the symbol that their relocations lead to.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use super::{Names, PROBE, UNNAMED};
use crate::Result;
use crate::error::run;

/// The names in `object`.
pub(crate) fn read(readelf: &Path, object: &Path) -> Result<Names> {
    let print = |options: &[&str]| run(Command::new(readelf).args(options).arg(object));
    let tables = print(&["--wide", "--syms", "--relocs"])?.stdout;
    let mut names = Names::new();
    let mut addresses = BTreeMap::new();
    for (section, offset, function) in references(&tables) {
        if section == ".debug_info" {
            addresses.insert(offset, function);
        } else if let Some(start) = section.find(PROBE) {
            names.insert(section[start..].to_owned(), vec![function.to_owned()]);
        }
    }

    let info = print(&["--debug-dump=info"])?.stdout;
    let functions = functions(&info);
    for function in functions.values() {
        let Some(symbol) = function.address.and_then(|offset| addresses.get(&offset)) else { continue };
        let described = function.origin.and_then(|origin| functions.get(&origin)).unwrap_or(function);
        names.insert(symbol.to_string(), described.parameters.iter().map(|name| name.to_string()).collect());
    }
    Ok(names)
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim_matches(['<', '>']).trim_start_matches("0x"), 16).ok()
}

/// Each relocation that leads to a function: its section, its offset there, and the function's symbol.
fn references(tables: &str) -> Vec<(&str, u64, &str)> {
    let (mut section, mut relocations) = ("", Vec::new());
    let (mut symbols, mut functions) = (Vec::new(), BTreeMap::new());
    for line in tables.lines() {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["Relocation", "section", name, ..] => section = name.trim_matches('\'').trim_start_matches(".rela"),
            [offset, info, _, _, _, "+", addend] => relocations.push((section, hex(offset), hex(info), hex(addend))),
            [number, value, _, kind, _, _, home, ref name @ ..] if number.ends_with(':') && number != "Num:" => {
                let (name, value) = (name.last().copied().unwrap_or_default(), hex(value).unwrap_or_default());
                symbols.push((home, value, name));
                if kind == "FUNC" && home != "UND" {
                    // A global symbol, by which other files know the function, comes after its local aliases.
                    functions.insert((home, value), name);
                }
            }
            _ => {}
        }
    }
    let resolve = |(section, offset, info, addend): (_, Option<u64>, Option<u64>, Option<u64>)| {
        let &(home, value, name) = symbols.get((info? >> 32) as usize)?;
        Some((section, offset?, if home == "UND" { name } else { *functions.get(&(home, value + addend?))? }))
    };
    relocations.into_iter().filter_map(resolve).collect()
}

#[derive(Default)]
struct Function<'a> {
    /// Where in the debug information its address is.
    address: Option<u64>,
    /// The entry that describes it, if it may also have been inlined.
    origin: Option<u64>,
    parameters: Vec<&'a str>,
}

/// The functions, by the offset of their entries. An entry is `<depth><offset>: Abbrev Number: 7 (DW_TAG_kind)`, and
/// each attribute after it is `<offset> DW_AT_name : value`.
fn functions(info: &str) -> BTreeMap<u64, Function<'_>> {
    let mut functions: BTreeMap<u64, Function> = BTreeMap::new();
    let mut open: Vec<(&str, u64)> = Vec::new();
    for line in info.lines() {
        let Some((place, rest)) = line.trim_start().split_once(' ') else { continue };
        let entry = place.strip_suffix(':').and_then(|place| place.strip_prefix('<')?.split_once("><"));
        if let Some((depth, offset)) = entry {
            let kind = rest.rsplit_once("(DW_TAG_").map_or("", |(_, kind)| kind.trim_end_matches(')'));
            open.truncate(depth.parse().unwrap_or_default());
            open.push((kind, hex(offset).unwrap_or_default()));
        }
        let attribute = |name: &str| Some(rest.trim_start().strip_prefix(name)?.rsplit(": ").next()?.trim());
        match open[..] {
            [.., ("subprogram", offset)] => {
                let function = functions.entry(offset).or_default();
                function.address = function.address.or(attribute("DW_AT_low_pc").and_then(|_| hex(place)));
                function.origin = function.origin.or(attribute("DW_AT_abstract_origin").and_then(hex));
            }
            [.., ("subprogram", offset), ("formal_parameter", _)]
            | [.., ("subprogram", offset), ("GNU_formal_parameter_pack", _), ("formal_parameter", _)] => {
                let parameters = &mut functions.entry(offset).or_default().parameters;
                match (attribute("DW_AT_name"), parameters.last_mut()) {
                    (Some(name), Some(last)) => *last = name,
                    _ if entry.is_some() => parameters.push(UNNAMED),
                    _ => {}
                }
            }
            _ => {}
        }
    }
    functions
}
