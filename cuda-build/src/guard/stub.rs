//! The host code of rewritten kernels. It registers them with the runtime as nvcc's own host code would, and has their
//! getters. Kernels that the guard refused or never saw are not registered, so nothing can launch them.

use std::collections::BTreeSet;
use std::fmt::Write;

use super::Rewritten;

/// The entry points of `crt/host_runtime.h`, which every object from nvcc or clang calls.
const RUNTIME: &str = r#"#include <cstdlib>
extern "C" {
void** __cudaRegisterFatBinary(const void*);
void __cudaRegisterFatBinaryEnd(void**);
void __cudaUnregisterFatBinary(void**);
void __cudaRegisterFunction(void**, const void*, const char*, const char*, int, void*, void*, void*, void*, int*);
void __cudaRegisterVar(void**, void*, const char*, const char*, int, size_t, int, int);
}
static void** module;
"#;

/// `fatbin` names the C file in which `fatbinary` embedded the code. The simulator has none.
pub(crate) fn write(rewritten: &Rewritten, prefix: &str, fatbin: Option<&str>) -> String {
    let (mut text, mut calls) = (String::from(RUNTIME), String::new());
    let mut registered = BTreeSet::new();
    let getter = |name: String, address: String| format!("extern \"C\" const void* {name}() {{ return {address}; }}\n");
    let mut getters = String::new();
    // The runtime knows a kernel or a variable by the address of its stand-in on the host.
    let stand_in = |symbol: &str| format!("stand_in_{:016x}", cuda_bridge::digest(symbol));
    let address = |symbol: &Option<String>| symbol.as_deref().map_or("nullptr".into(), stand_in);
    for (fingerprint, (symbol, sites)) in &rewritten.kernels {
        if let Some(symbol) = symbol.as_ref().filter(|&symbol| registered.insert(symbol)) {
            let (own, name) = (stand_in(symbol), literal(symbol));
            let _ = writeln!(text, "static char {own}[1];");
            let _ = writeln!(calls, "    __cudaRegisterFunction(module, {own}, {name}, {name}, -1, 0, 0, 0, 0, 0);");
        }
        getters += &getter(fingerprint.getter(prefix), address(symbol));
        getters += &getter(fingerprint.sites_getter(prefix), literal(sites));
    }
    for (fingerprint, (symbol, bytes)) in &rewritten.variables {
        if let Some(symbol) = symbol.as_ref().filter(|&symbol| registered.insert(symbol)) {
            let (own, name) = (stand_in(symbol), literal(symbol));
            let _ = writeln!(text, "static char {own}[{bytes}];");
            let _ = writeln!(calls, "    __cudaRegisterVar(module, {own}, {name}, {name}, 0, {bytes}, 0, 0);");
        }
        getters += &getter(fingerprint.getter(prefix), address(symbol));
    }
    text.extend(fatbin.map(|file| format!("#include \"{file}\"\n")));
    let code = if fatbin.is_some() { "&__fatDeviceText" } else { "nullptr" };
    format!(
        "{text}{getters}__attribute__((constructor)) static void enrol() {{\n    module = __cudaRegisterFatBinary({code});\n{calls}    \
         __cudaRegisterFatBinaryEnd(module);\n    std::atexit([] {{ __cudaUnregisterFatBinary(module); }});\n}}\n"
    )
}

/// A C string with these bytes, whatever they are.
fn literal(text: &str) -> String {
    let spell = |byte: u8| if byte.is_ascii_alphanumeric() { char::from(byte).into() } else { format!("\\{byte:03o}") };
    format!("\"{}\"", text.bytes().map(spell).collect::<String>())
}
