//! Finds the source line of host code that nvcc compiled. Only a report needs one, so this can be slow.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The `FILE:LINE` of the call that returns to `address`, as binutils' addr2line reads it.
pub fn line_of_call(address: usize) -> Option<String> {
    let (object, offset) = object_of(address - 1)?;
    // The file may be known only by a descriptor of this process.
    let mut command = Command::new("addr2line");
    command.args(["--inlines", "--exe=/dev/stdin", &format!("{offset:#x}")]).stdin(File::open(object).ok()?);
    let text = String::from_utf8(command.output().ok()?.stdout).ok()?;
    // Inlined functions come first, and those of headers are seldom the user's.
    let places =
        || text.lines().filter_map(|line| line.split(" (discriminator").next()).filter(|it| !it.starts_with('?'));
    let place = Path::new(places().find(|place| !place.contains("/include/")).or(places().next_back())?);
    Some(place.strip_prefix(std::env::current_dir().unwrap_or_default()).unwrap_or(place).display().to_string())
}

/// The program or library that holds `address`, and the address as that file has it.
fn object_of(address: usize) -> Option<(PathBuf, usize)> {
    type Search = (usize, Option<(PathBuf, usize)>);
    unsafe extern "C" fn visit(object: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid object with a name and `dlpi_phnum` headers, and `search` is a `Search`.
        let (base, name, headers, (address, found)) = unsafe {
            let headers = std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into());
            ((*object).dlpi_addr, CStr::from_ptr((*object).dlpi_name), headers, &mut *search.cast::<Search>())
        };
        let offset = (*address as u64).wrapping_sub(base);
        if headers.iter().any(|it| it.p_type == libc::PT_LOAD && offset.wrapping_sub(it.p_vaddr) < it.p_memsz) {
            let name = if name.is_empty() { c"/proc/self/exe" } else { name };
            *found = Some((OsStr::from_bytes(name.to_bytes()).into(), offset as usize));
        }
        found.is_some().into()
    }
    let mut search: Search = (address, None);
    // SAFETY: `visit` expects exactly this pair, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}
