//! Tells PTX, cubins and fatbins apart. The driver takes no length with them, and would read past a file that is cut short.

use crate::base::{Attempt, ErrorKind, refuse};

const CUBIN: [u8; 4] = *b"\x7fELF";
const FATBIN: [u8; 4] = [0x50, 0xed, 0x55, 0xba];

pub(super) fn is_binary(code: &[u8]) -> bool {
    matches!(code.first_chunk(), Some(&CUBIN | &FATBIN))
}

/// The code as the driver should get it, if it is all there.
pub(super) fn whole(code: &[u8]) -> Attempt<&[u8]> {
    let number = |at: usize, bytes: usize| {
        Some(code.get(at..at + bytes)?.iter().rfold(0u128, |sum, &byte| sum << 8 | u128::from(byte)))
    };
    let (kind, end) = match code.first_chunk() {
        // Its tables of program and section headers come last.
        Some(&CUBIN) => {
            let table = |start, shape| Some(number(start, 8)? + number(shape, 2)? * number(shape + 2, 2)?);
            ("cubin", table(32, 54).zip(table(40, 58)).map(|(programs, sections)| programs.max(sections)))
        }
        Some(&FATBIN) => ("fatbin", number(6, 2).zip(number(8, 8)).map(|(header, rest)| header + rest)),
        _ => {
            let text = code.strip_prefix(b"\xef\xbb\xbf").unwrap_or(code);
            let text = text.strip_suffix(b"\0").unwrap_or(text);
            if text.contains(&0) || !text.windows(8).any(|word| word == b".version") {
                let text = "it is not PTX, a cubin or a fatbin. Make one with nvcc's -ptx, -cubin or -fatbin, or give CUDA C++ to `compile`";
                return refuse(ErrorKind::InvalidInput, text);
            }
            return Ok(text);
        }
    };
    match end {
        Some(end) if end <= code.len() as u128 => Ok(code),
        _ => refuse(ErrorKind::InvalidInput, format!("this {kind} is cut short. Copy or build it again")),
    }
}
