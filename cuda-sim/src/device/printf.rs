//! A kernel's `printf`, which knows fewer formats than the C library's.

use super::block::{Block, current};
use crate::base::Line;
use crate::memory::shadow::Class;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ops::Range;

const MAX_ARGUMENTS: c_int = 32;

/// On both x86-64 and AArch64, a `va_list` is passed as an address.
type Arguments = *mut c_void;

unsafe extern "C" {
    fn vprintf(format: *const c_char, arguments: Arguments) -> c_int;
    fn vasprintf(text: *mut *mut c_char, format: *const c_char, arguments: Arguments) -> c_int;
    fn asprintf(text: *mut *mut c_char, format: *const c_char, ...) -> c_int;
}

/// Such as `%5d`.
struct Conversion {
    place: Range<usize>,
    arguments: c_int,
}

/// The conversions in `format`, up to the first that a GPU does not promise, and where that one is. `most_hs` is 1, or 2 to
/// let `%hhd` pass.
fn scan(format: &[u8], most_hs: usize) -> (Vec<Conversion>, Option<Range<usize>>) {
    let skip = |at: usize, most: usize, bytes: &[u8]| {
        at + format[at..].iter().take(most).take_while(|byte| bytes.contains(byte)).count()
    };
    let digits = |at| skip(at, usize::MAX, b"0123456789");
    let (mut conversions, mut count, mut at) = (Vec::new(), 0, 0);
    while let Some(start) = (at..format.len()).find(|&at| format[at] == b'%') {
        let width = skip(start + 1, usize::MAX, b"#0+- ");
        let has_star = format.get(width) == Some(&b'*');
        at = if has_star { width + 1 } else { digits(width) };
        if format.get(at) == Some(&b'.') {
            at = digits(at + 1);
        }
        at = skip(at, most_hs, b"h").max(skip(at, 2, b"l"));
        let arguments = match format.get(at) {
            Some(b'%') => Some(0),
            Some(kind) if b"cdiouxXpeEfFgGaAs".contains(kind) => Some(1 + c_int::from(has_star)),
            _ => None,
        };
        at = format.len().min(at + 1);
        let Some(arguments) = arguments.filter(|arguments| count + arguments <= MAX_ARGUMENTS) else {
            return (conversions, Some(start..at));
        };
        count += arguments;
        conversions.push(Conversion { place: start..at, arguments });
    }
    (conversions, None)
}

/// The text that a function like `asprintf` makes.
///
/// # Safety
/// Unless `print` fails, it stores a string from `malloc` and returns its length.
unsafe fn printed(print: impl FnOnce(*mut *mut c_char) -> c_int) -> Option<Vec<u8>> {
    let mut text = std::ptr::null_mut();
    let length = usize::try_from(print(&mut text)).ok()?;
    // SAFETY: the caller's promise.
    unsafe {
        let bytes = std::slice::from_raw_parts(text.cast(), length).to_vec();
        libc::free(text.cast());
        Some(bytes)
    }
}

fn c_string(part: &[u8]) -> CString {
    CString::new(part).expect("part of a C string has no zero")
}

impl Block {
    /// Prints `format`, of which `fill` gets the part that a GPU knows. Returns the number of arguments, as on a GPU.
    ///
    /// # Safety
    /// `format` is null or a C string.
    unsafe fn printf(
        &self,
        format: *const c_char,
        (line, most_hs): (Line, usize),
        fill: impl FnOnce(&[u8], &[Conversion]) -> Option<Vec<u8>>,
    ) -> c_int {
        if format.is_null() {
            return -1;
        }
        // SAFETY: the caller's promise.
        let format = unsafe { CStr::from_ptr(format) }.to_bytes();
        let (conversions, unknown) = scan(format, most_hs);
        // A GPU prints such a conversion as it is, or takes the wrong arguments from there on.
        let (known, rest) = format.split_at(unknown.as_ref().map_or(format.len(), |unknown| unknown.start));
        if let Some(unknown) = scan(format, 1).1 {
            self.report_undefined("bad format for printf", line, || {
                format!(
                    "at `{}`: a GPU takes only the sizes `h`, `l` and `ll`, a precision in digits, and {MAX_ARGUMENTS} arguments",
                    String::from_utf8_lossy(&format[unknown])
                )
            });
        }
        let Some(text) = fill(known, &conversions) else { return -2 };
        self.grid.print(self.number.get(), &[&text, rest].concat());
        conversions.iter().map(|conversion| conversion.arguments).sum()
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cudaSimPrintf(format: *const c_char, arguments: Arguments, line: Line) -> c_int {
    // SAFETY: this is the program's own call, from a `__host__ __device__` function.
    let Some(block) = current() else { return unsafe { vprintf(format, arguments) } };
    // SAFETY: the program passed these arguments for a format that starts as `known`.
    unsafe {
        block.printf(format, (line, 1), |known, _| printed(|text| vasprintf(text, c_string(known).as_ptr(), arguments)))
    }
}

/// PTX's `vprintf`, whose arguments lie one after another in memory, each aligned to its size.
#[unsafe(no_mangle)]
unsafe extern "C" fn cudaSimPrintPacked(format: *const c_char, mut arguments: usize, line: Line) -> c_int {
    let Some(block) = current() else { return -1 };
    let mut next = |size: usize| {
        let (address, mut bytes) = (arguments.next_multiple_of(size), [0; 8]);
        block.access(address, size, Class::Read, line);
        // SAFETY: the address has just been checked, and no argument is larger than `bytes`.
        unsafe { bytes.as_mut_ptr().copy_from(address as *const u8, size) };
        arguments = address + size;
        u64::from_le_bytes(bytes)
    };
    let fill = |known: &[u8], conversions: &[Conversion]| {
        // A GPU sends the host no argument for `%hhd`, and the host takes one all the same. So the later ones move up, and the
        // last are read from the text of the format, which comes next in the message.
        let mut sent = Vec::new();
        for Conversion { place, arguments } in conversions.iter().filter(|conversion| conversion.arguments > 0) {
            let part = &known[place.clone()];
            if !part[..part.len() - 1].ends_with(b"hh") {
                sent.extend((*arguments > 1).then(|| next(4)));
                sent.push(next(if part.iter().any(|byte| b"leEfFgGaAps".contains(byte)) { 8 } else { 4 }));
            }
        }
        let word = |bytes: &[u8]| bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
        let mut values = sent.into_iter().chain(known.chunks(8).map(word));
        let mut next = || values.next().unwrap_or(0);

        let (mut text, mut done) = (Vec::new(), 0);
        for Conversion { place, arguments } in conversions {
            let (mut part, kind) = (known[place.clone()].to_vec(), known[place.end - 1]);
            if let Some(star) = part.iter().position(|&byte| byte == b'*').filter(|_| *arguments > 0) {
                part.splice(star..=star, (next() as i32).to_string().into_bytes());
            }
            let is_double = b"eEfFgGaA".contains(&kind);
            let value = if *arguments > 0 { next() } else { 0 };
            if kind == b's' && value != 0 {
                block.access(value as usize, 1, Class::Probe, line);
            }
            let part = c_string(&part);
            text.extend(&known[std::mem::replace(&mut done, place.end)..place.start]);
            // SAFETY: `part` is one conversion, which gets a value of its kind. A string starts in the device's memory.
            text.extend(unsafe {
                printed(|out| match is_double {
                    true => asprintf(out, part.as_ptr(), f64::from_bits(value)),
                    false => asprintf(out, part.as_ptr(), value),
                })
            }?);
        }
        Some([&text, &known[done..]].concat())
    };
    // SAFETY: the program passes a C string.
    unsafe { block.printf(format, (line, 2), fill) }
}
