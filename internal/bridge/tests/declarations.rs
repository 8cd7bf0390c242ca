//! What a `kernels!` may not say, and what makes two declarations differ.

use cuda_bridge::{Bridge, Fingerprint, Replay};

fn parse(items: &str) -> syn::Result<Bridge> {
    parse_whole(&format!("#[source = \"k.cu\"] unsafe extern \"CUDA\" {{ {items} }}"))
}

fn parse_whole(text: &str) -> syn::Result<Bridge> {
    Bridge::parse(text.parse()?, &mut Replay::new(""))
}

#[test]
fn a_declaration_that_cannot_be_sound_or_checked_is_refused_with_the_fix() {
    for (items, fix) in [
        ("fn k();", "Write `safe fn` to promise"),
        ("safe fn k(p: *const f32);", "parameter `p` of kernel `k` holds a raw pointer"),
        ("struct S { p: [*mut u8; 2] } safe fn k(s: S);", "parameter `s` of kernel `k` holds a raw pointer"),
        ("struct S { p: *mut u8 } unsafe fn k(s: &[S]);", "it holds a pointer"),
        ("safe fn k(x: &mut [[bool; 2]]);", "only a slice of `bool`"),
        ("static mut X: [bool; 2];", "only a slice of `bool`"),
        (
            "struct S { a: u8, b: f32 } safe fn k(s: &[S]);",
            "padding after `a`: add the field `#[padding] pub pad: [u8; 3]`",
        ),
        ("safe fn k(x: char);", "a kernel cannot take this type"),
        ("safe fn k(x: Option<f32>);", "a kernel cannot take this type"),
        ("safe fn k(x: &[&f32]);", "write `&[T]`"),
        ("safe fn k(x: ufloat2);", "cannot use `ufloat2`"),
        ("safe fn k(x: &f32);", "write `&[T]`"),
        ("safe fn k(x: [f32; 4]);", "use a slice"),
        ("safe fn k(x: &[[f32; size_of::<u8>()]]);", "write integers, named constants and arithmetic"),
        ("safe fn k(x: &[[[f64; 4000000000]; 4000000000]]);", "1 TiB"),
        ("safe fn k(x: &[c_void]);", "behind a raw pointer"),
        ("safe fn k(x: &[f32], #[len(y)] n: i32);", "no slice of that name"),
        ("safe fn k(x: &[f32], #[len(x)] n: f32);", "must be an integer"),
        ("safe fn k(#[cfg(test)] n: i32);", "only the attributes `len`"),
        ("safe fn k(n: i32, n: i32);", "declared twice"),
        ("static a: i32; #[name = \"::a\"] static mut B: i32;", "declared twice"),
        ("safe fn k() -> f32;", "returns nothing"),
        ("#[instances(T = [f32])] safe fn k<T, const N: usize>();", "`#[instances(T = [..], N = [..])]`"),
        ("#[instances(T = [f32])] safe fn k();", "give it generic parameters"),
        ("#[instances(T = [bool])] safe fn k<T>();", "declare that instance by itself"),
        ("#[host] #[launch(Launch::over(1))] safe fn k();", "has no `launch`"),
        ("safe fn k(#[stream] stream: Stream);", "only a `#[host]` launcher"),
        ("safe fn k(out: &mut [f32], #[in_place(out)] x: &[i32]);", "only if that is a `&mut [i32]`"),
        ("safe fn k(#[in_place(x)] out: &mut [f32], x: &[f32]);", "goes on an input"),
        ("safe fn k(x: &[f32], #[lens(x)] n: &[i32]);", "to be like `&[&[f32]]`"),
        ("safe fn k(x: Option<&[f32]>, #[pitch(x)] n: i32);", "for a `PitchedBuffer`"),
        ("safe fn k(x: &AtomicWord<f32>);", "`bool`, `i32`, `u32`, `i64` or `u64`"),
        ("struct S { x: &'a [f32] }", "`struct S<'a>`"),
        ("struct S<'a> { x: &'a [f32], p: *mut u8 } safe fn k(s: S);", "holds a raw pointer"),
        ("struct S<'a> { x: &'a [f32] } unsafe fn k(s: *const S);", "only be a parameter or a field"),
        ("struct S<'a> { x: &'a [&'a [f32]] }", "not a field"),
        ("enum E { A } safe fn k(x: &[E]);", "write `i32` for it here"),
        ("enum E { A(i32) }", "variants with no fields"),
        ("type Real = f32;", "put this outside"),
        ("#[name = \"k); evil(\"] safe fn k();", "not a C++ name"),
        ("#[repr(packed)] struct S { a: u8 }", "only `repr(C)`"),
        ("struct S { #[cfg(test)] a: u8 }", "cannot be conditional"),
        ("struct S(f32);", "name each field"),
    ] {
        let error = parse(items).err().unwrap_or_else(|| panic!("accepted {items}")).to_string();
        assert!(error.contains(fix), "{items}: {error}");
    }
}

#[test]
fn a_declaration_that_would_defeat_the_guard_is_refused() {
    for (items, reason) in [
        ("fn k(x: *mut i32);", "`x` holds a raw pointer"),
        ("struct Hidden { x: *mut i32 } fn k(hidden: Hidden);", "`hidden` holds a raw pointer"),
        ("fn k(x: &[&mut [i32]]);", "`x` is part of a list of slices"),
        ("fn k(x: &mut [bool]);", "neither true nor false"),
        ("static mut FLAG: bool;", "neither true nor false"),
        ("#[host] fn k();", "it is a host launcher"),
        ("safe fn k();", "so each is a plain `fn`"),
    ] {
        let outcome = parse_whole(&format!("#[source = \"k.cu\"] extern \"CUDA\" {{ {items} }}"));
        let error = outcome.err().unwrap_or_else(|| panic!("accepted {items}")).to_string();
        assert!(error.contains(reason), "{items}: {error}");
    }
}

#[test]
fn each_fix_that_a_message_advises_is_accepted() {
    for (wrong, advice, fixed) in [
        ("fn k();", "`safe fn`", "safe fn k();"),
        ("safe fn k(p: *const f32);", "use a slice", "safe fn k(p: &[f32]);"),
        ("safe fn k(p: *const f32);", "`unsafe fn`", "unsafe fn k(p: *const f32);"),
        (
            "struct S { p: *mut u8 } unsafe fn k(s: &[S]);",
            "raw pointer",
            "struct S { p: *mut u8 } unsafe fn k(s: *const S);",
        ),
        ("struct S { b: bool } safe fn k(s: &[S]);", "raw pointer", "struct S { b: bool } unsafe fn k(s: *const S);"),
        ("struct S { b: bool } safe fn k(s: &[S]);", "`u8` here", "struct S { b: u8 } safe fn k(s: &[S]);"),
        ("static X: [bool; 2];", "`u8` here", "static X: [u8; 2];"),
        (
            "struct S { a: u8, b: f32 } safe fn k(s: &[S]);",
            "`#[padding] pub pad: [u8; 3]`",
            "struct S { a: u8, #[padding] pub pad: [u8; 3], b: f32 } safe fn k(s: &[S]);",
        ),
        (
            "struct S { a: u8, #[padding] pub pad: [u8; 3], b: f32, c: u16 } safe fn k(s: &[S]);",
            "`#[padding] pub pad_after_c: [u8; 2]`",
            "struct S { a: u8, #[padding] pub pad: [u8; 3], b: f32, c: u16, #[padding] pub pad_after_c: [u8; 2] } \
             safe fn k(s: &[S]);",
        ),
        ("safe fn k(x: &f32);", "`&[T]`", "safe fn k(x: &[f32]);"),
        ("safe fn k(x: char);", "`bool`", "safe fn k(x: bool, y: &[bool], z: &[[f16; 2]]);"),
        ("safe fn k(x: [f32; 4]);", "use a slice", "safe fn k(x: &[f32]);"),
        ("safe fn k(x: &[c_void]);", "raw pointer", "unsafe fn k(x: *const c_void);"),
        ("safe fn k() -> f32;", "`&mut [T]`", "safe fn k(result: &mut [f32]);"),
        ("safe fn k<T>(x: T);", "#[instances(T = [..])]", "#[instances(T = [f32])] safe fn k<T>(x: T);"),
        ("struct S<T> { a: T }", "#[name = \"Pair<float>\"]", "#[name = \"Pair<float>\"] struct S { a: f32 }"),
    ] {
        let error = parse(wrong).err().unwrap_or_else(|| panic!("accepted {wrong}")).to_string();
        assert!(error.contains(advice), "{wrong}: {error}");
        assert_eq!(parse(fixed).err().map(|error| error.to_string()), None, "{fixed}");
    }
}

#[test]
fn a_block_needs_its_source_and_its_abi() {
    for (text, fix) in [
        ("#[module(M)] unsafe extern \"CUDA\" { #[host] safe fn k(); }", "only device code"),
        ("unsafe extern \"CUDA\" {}", "#[source = "),
        ("#[source = \"k.cu\"] extern \"C\" {}", "`extern \"CUDA\"`"),
    ] {
        assert!(parse_whole(text).err().unwrap().to_string().contains(fix), "{text}");
    }
}

#[test]
fn a_fingerprint_follows_what_the_build_checks_or_guards_and_nothing_else() {
    let fingerprint = |items: &str| {
        let block = &parse(items).unwrap().blocks[0];
        Fingerprint::of_kernel(block, &block.kernels[0], &block.kernels[0].instances[0])
    };
    let original = "struct S { a: i32, b: f32 } safe fn k(x: &[f32], s: S);";
    let renamed = "struct S { a: i32, b: f32 } #[name = \"k\"] #[requires(true)] pub safe fn other(y: &[f32], t: S);";
    assert_eq!(fingerprint(original), fingerprint(renamed));
    for (from, to) in [
        ("&[f32]", "&mut [f32]"),
        ("&[f32]", "&[i32]"),
        ("fn k", "fn j"),
        ("a: i32", "a: u32"),
        ("a: i32", "c: i32"),
        ("struct", "#[repr(align(8))] struct"),
        ("s: S", "s: S, n: i32"),
        ("safe", "#[gpu_only] safe"),
        ("safe", "#[host] safe"),
        ("safe", "unsafe"),
    ] {
        assert_ne!(fingerprint(original), fingerprint(&original.replace(from, to)), "{to}");
    }
}
