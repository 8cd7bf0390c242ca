//! Reads parameter names from the listing of device code that nvcc leaves under `--keep`.
//!
//! Debug information will not do here: nvcc renames a kernel's parameters on the host's side, and describes them on the
//! device's only in a second, unoptimised compilation. The listing is plain C, with templates and overloads resolved:
//!
//! ```text
//! __global__ __var_used__ void _Z6affinePfff(
//! float *y,
//! float scale,
//! float shift){
//! ```

use super::{Names, PROBE, UNNAMED};

/// The names in the text of a `.cudafe1.gpu` file.
pub(crate) fn read(listing: &str) -> Names {
    let mut names = Names::new();
    let mut lines = listing.lines().filter(|line| !line.starts_with('#'));
    while let Some(line) = lines.next() {
        if line.ends_with(';') {
            continue; // Only a declaration.
        }
        if let Some(probe) = identifiers(line).find(|word| word.starts_with(PROBE)) {
            // Its one statement ends with the kernel's symbol.
            let kernel = lines.find(|line| line.contains(';')).and_then(|line| identifiers(line).last());
            names.insert(probe.to_owned(), kernel.into_iter().map(String::from).collect());
        } else if line.contains("__global__ ") {
            let mut head = line.to_owned();
            while let Some(more) = (!head.contains('{')).then(|| lines.next()).flatten() {
                head.extend([" ", more]);
            }
            names.extend(kernel(&head));
        }
    }
    names
}

fn kernel(head: &str) -> Option<(String, Vec<String>)> {
    let (symbol, list) = head.split_once(" void ")?.1.split_once('(')?;
    let mut parameters = vec![String::new()];
    let mut depth = 0;
    for c in list.chars() {
        match (c, depth) {
            (')', 0) => break,
            (',', 0) => parameters.push(String::new()),
            _ => parameters.last_mut()?.push(c),
        }
        depth += i32::from(c == '(') - i32::from(c == ')');
    }
    Some((identifiers(symbol).last()?.to_owned(), parameters.iter().map(|text| name(text).into()).collect()))
}

/// The name in a parameter's declaration. nvcc makes up one like `__T0` for an unnamed one and for a pack's members.
fn name(parameter: &str) -> &str {
    let before_attributes = identifiers(parameter).take_while(|&word| word != "__attribute__");
    before_attributes.last().filter(|name| !name.starts_with("__")).unwrap_or(UNNAMED)
}

pub(crate) fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| word.starts_with(|c: char| !c.is_ascii_digit()))
}
