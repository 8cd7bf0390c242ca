//! Puts a compiler's complaints into terms that the user can act on.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Stands, in a check's message, for what the C++ compiler found.
pub const FOUND: &str = "{found}";

/// What it means when a generated line does not compile.
pub struct Check {
    /// The item's name, after its Rust file and line if those are known.
    pub subject: String,
    /// What is wrong, and the fix.
    pub problem: String,
    /// Whether the item's later lines depend on this one, and so fail with it.
    pub fundamental: bool,
}

/// The mistakes in declarations that `output` shows. `None` if the user's own C++ is at fault, or nothing is recognised:
/// then the compiler's words are the best there are. `glue` is the generated file's name.
pub fn mistakes(output: &str, glue: &str, checks: &BTreeMap<usize, Check>) -> Option<String> {
    let mut failed: BTreeMap<usize, Option<String>> = BTreeMap::new();
    for line in output.lines() {
        if let Some((number, found)) = mismatch(line) {
            failed.insert(number, Some(found));
        } else if ["cuda_sim/launch.h", "__nv_name_map"].iter().any(|file| line.contains(file)) && !failed.is_empty() {
            // The glue's trial launch, or NVRTC's search for the symbol, of a kernel whose declaration is already known to be wrong.
        } else if [": error", ": fatal error", ": catastrophic error"].iter().any(|mark| line.contains(mark)) {
            let (_, place) = line.split_once(glue)?;
            if let Some((number, _)) = leading_number(place.trim_start_matches(['(', ':'])) {
                failed.entry(number).or_default();
            }
        }
    }

    let mut reported = BTreeSet::new();
    let mut messages = Vec::new();
    let mut undefined = false;
    for (check, found) in failed.iter().filter_map(|(number, found)| Some((checks.get(number)?, found))) {
        let first = reported.insert(&check.subject);
        // One mistake makes an item's later lines fail too. Of those, report only the ones for which the compiler named
        // what it found, and none if the item's name does not exist.
        let message = match found {
            _ if undefined && !first => continue,
            Some(found) => check.problem.replace(FOUND, found),
            None if first && !check.problem.contains(FOUND) => check.problem.clone(),
            None => continue,
        };
        undefined = check.fundamental;
        messages.push(format!("{}: {}", check.subject, message.replace('\n', "\n  ")));
        if undefined && ["struct `", "enum `"].iter().any(|kind| check.subject.contains(kind)) {
            break; // Every kernel that takes it fails too.
        }
    }
    (!messages.is_empty()).then(|| messages.join("\n\nerror: "))
}

fn leading_number(text: &str) -> Option<(usize, &str)> {
    let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    Some((digits.parse().ok()?, rest))
}

/// Reads the arguments of the prelude's `Mismatch`: `Mismatch<7, float*>` from g++ and clang, and
/// `Mismatch<Line, Found> [with Line=7, Found=float *]` from nvcc.
fn mismatch(line: &str) -> Option<(usize, String)> {
    let (_, arguments) = line.split_once("cuda_safe_bridge::Mismatch<")?;
    let (number, rest) = leading_number(arguments.split_once("[with Line=").map_or(arguments, |(_, values)| values))?;
    let rest = rest.trim_start_matches([',', ' ']).trim_start_matches("Found=");
    let mut depth = 0;
    let closes = |c: char| {
        depth += i32::from("<[".contains(c)) - i32::from(">]".contains(c));
        depth < 0
    };
    let found = rest[..rest.find(closes)?].trim().replace(" *", "*");
    let value =
        found.split_once("cuda_safe_bridge::Number<").map(|(_, value)| value.replace(['U', 'L', '(', ')', '>'], ""));
    Some((number, value.unwrap_or(found)))
}

/// The files that `output` has an error or a warning about.
pub fn files_named(output: &str) -> BTreeSet<&Path> {
    let places = output.lines().filter_map(|line| match line.split_once("byte order mark detected in '") {
        Some((_, rest)) => Some(rest.rsplit_once('\'')?.0),
        None => Some(line.split_once(": error").or(line.split_once(": warning"))?.0),
    });
    // A place is `FILE:LINE:COLUMN` or `FILE(LINE)`.
    let files =
        places.map(|place| Path::new(place.trim_end_matches(|c: char| c.is_ascii_digit() || ":()".contains(c))));
    files.filter(|file| file.is_file()).collect()
}

/// `output` without repeats: nvcc says everything once for each GPU architecture.
pub fn distinct(output: &str) -> String {
    let mut seen = BTreeSet::new();
    let paragraphs =
        output.split("\n\n").map(str::trim_end).filter(|paragraph| !paragraph.is_empty() && seen.insert(*paragraph));
    paragraphs.collect::<Vec<_>>().join("\n\n")
}

#[cfg(test)]
mod tests {
    use super::mismatch;

    #[test]
    fn each_compilers_instance_note_is_read() {
        for (line, found) in [
            ("a.cu: In instantiation of 'struct cuda_safe_bridge::Mismatch<7, const P<float>*>':", "const P<float>*"),
            (
                "note: in instantiation of template class 'cuda_safe_bridge::Mismatch<7, int[3]>' requested here",
                "int[3]",
            ),
            (
                "instantiation of class \"cuda_safe_bridge::Mismatch<Line, Found> [with Line=7, Found=float *]\" at",
                "float*",
            ),
            (
                "class \"cuda_safe_bridge::Mismatch<Line, Found> [with Line=7, Found=cuda_safe_bridge::Number<24UL>]\"",
                "24",
            ),
        ] {
            assert_eq!(mismatch(line), Some((7, found.to_owned())), "{line}");
        }
    }
}
