//! Reads the intermediate files that nvcc leaves under `--keep`.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use crate::parameters::Names;
use crate::parameters::listing::{self, identifiers};
use crate::{Error, Result};

/// The body that nvcc gives, on the host's side, to a function that only a GPU has.
const STUB_BODY: &str = "{int volatile ___ = 1;";

/// The kernels' parameter names, and the symbols of kernels and of device-only functions. `None` if `folder` has no
/// files of the source `stem`.
pub(super) fn read(folder: &Path, stem: &str) -> Result<Option<(Names, Vec<String>)>> {
    let (Some(device), Some(host)) = (text(folder, stem, ".cudafe1.gpu")?, text(folder, stem, ".cudafe1.cpp")?) else {
        return Ok(None);
    };
    let names = listing::read(&device);
    // The device's file has each function's symbol, but does not say whether it is `__host__` too. The host's file shows
    // that, by giving a stub to those that are not.
    let heads = host.match_indices(STUB_BODY).filter_map(|(at, _)| host[..at].rsplit([';', '}']).next());
    let stubs: BTreeSet<_> = heads.flat_map(identifiers).collect();
    let functions = device.lines().filter(|line| line.contains("___device__(")).flat_map(|line| line.split('('));
    let device_only = functions.filter_map(|head| identifiers(head).last()).filter(|name| stubs.contains(name));
    let symbols: BTreeSet<_> = device_only.map(String::from).chain(names.keys().cloned()).collect();
    Ok(Some((names, symbols.into_iter().collect())))
}

/// The text of the newest such file. With several architectures there is one for each, and any will do.
fn text(folder: &Path, stem: &str, ending: &str) -> Result<Option<String>> {
    let files = fs::read_dir(folder).map_err(Error::file(folder))?.flatten();
    let named = |name: &str| name.starts_with(stem) && name.ends_with(ending);
    let files = files.filter(|file| named(&file.file_name().to_string_lossy()));
    let newest = files.max_by_key(|file| file.metadata().and_then(|metadata| metadata.modified()).ok());
    let Some(file) = newest.map(|file| file.path()) else { return Ok(None) };
    Ok(Some(String::from_utf8_lossy(&fs::read(&file).map_err(Error::file(&file))?).into_owned()))
}
