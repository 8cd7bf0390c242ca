//! PTX's names, as C++ and reports spell them.

/// The C++ identifier for a name outside functions.
pub(super) fn identifier(name: &str) -> String {
    format!("p_{}", name.replace('$', "$$").replace('%', "$p"))
}

/// A C++ string literal that holds exactly these bytes.
pub(super) fn literal(text: impl AsRef<[u8]>) -> String {
    let escape = |&byte: &u8| match byte {
        b' '..=b'~' if !b"\"\\?".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.as_ref().iter().map(escape).collect::<String>())
}

/// The functions that the driver gives to every module, and that `ptx/thread.h` has.
pub(super) const BUILT_IN: [&str; 4] = ["vprintf", "malloc", "free", "__assertfail"];

/// Whether a function that a module only declares is the driver's, or the device-side runtime's.
pub(super) fn is_from_nvidia(name: &str) -> bool {
    let rest = name.strip_prefix("cuda").filter(|rest| rest.starts_with(char::is_uppercase));
    BUILT_IN.contains(&name) || name.starts_with("__cuda") || rest.is_some()
}

/// The name in a C++ symbol, with its namespaces and without its types: `_ZN2ns4fillIfEEvPT_` gives `ns::fill`.
pub(super) fn readable(symbol: &str) -> String {
    // The guard adds this mark and a number to the names that it moves.
    let symbol = symbol.split("$guard").next().unwrap_or(symbol);
    // With `-rdc=true`, nvcc puts its file's name before a private symbol.
    let start = if symbol.starts_with("__nv_static_") { symbol.find("__Z").map_or(0, |at| at + 1) } else { 0 };
    let Some(mut rest) = symbol[start..].strip_prefix("_Z") else { return symbol.into() };
    if rest.starts_with('Z') {
        // A function's own variable: its name is the last thing, but for a number that tells it from its namesakes.
        let last = rest.match_indices('E').filter_map(|(at, _)| word(&rest[at + 1..]));
        let mut last = last.filter(|(_, after)| after.bytes().all(|byte| byte == b'_' || byte.is_ascii_digit()));
        return last.next_back().map_or(symbol, |(name, _)| name).into();
    }
    let (is_nested, mut words) = (rest.starts_with('N'), Vec::new());
    while let Some((name, after)) = word(rest.trim_start_matches(['N', 'L'])) {
        words.extend(Some(name).filter(|name| !name.starts_with("_GLOBAL__N") && !name.starts_with("_INTERNAL_")));
        rest = if is_nested { after } else { "" };
    }
    if words.is_empty() { symbol.into() } else { words.join("::") }
}

/// A length and that many characters, and what follows them.
fn word(text: &str) -> Option<(&str, &str)> {
    let (length, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    rest.split_at_checked(length.parse().ok()?)
}

#[test]
fn symbols_are_read_as_their_source_names() {
    for (symbol, name) in [
        ("saxpy", "saxpy"),
        ("_Z4fill5Shapei", "fill"),
        ("_ZL8wait_forPVi", "wait_for"),
        ("_ZN2ns12_GLOBAL__N_14fillIfEEvPT_", "ns::fill"),
        ("_ZZ4haloILi3EEvPiE4tile_0", "tile"),
        ("_ZZ4haloPiE4tile$guard_7", "tile"),
        ("_Z99", "_Z99"),
    ] {
        assert_eq!(readable(symbol), name);
    }
}

/// C++ for a device function's address, as a kernel sees it.
pub(super) fn function_address(function: &cuda_ptx::Function) -> String {
    format!("(u64({}) + device_code)", identifier(&function.name))
}
