//! A `kernels!` that a `cfg` turns off, wherever that is written, has its file left alone.

use crate::{Package, passes};

/// Each file, and its text. `KERNELS` stands for a block with a source of its own.
const FILES: [(&str, &str); 12] = [
    (
        "src/lib.rs",
        r#"#[cfg(feature = "x")] cuda_safe::kernels! KERNELS
        #[cfg(feature = "x")] mod inline { kernels! KERNELS }
        #[cfg(all(unix, feature = "x"))] pub(crate) mod flat;
        #[cfg(feature = "x")] mod folder;
        #[cfg(feature = "x")] #[path = "far/away.rs"] mod renamed;
        mod outer { #[cfg(feature = "x")] mod nested; }
        mod inner;
        #[cfg(feature = "x")] mod twice;
        #[cfg(not(feature = "x"))] mod twice;
        #[cfg(test)] mod unknown;"#,
    ),
    ("src/flat.rs", "mod child; kernels! KERNELS"),
    ("src/flat/child.rs", "kernels! KERNELS"),
    ("src/folder/mod.rs", "mod deep;"),
    ("src/folder/deep.rs", "kernels! KERNELS"),
    ("src/far/away.rs", "kernels! KERNELS"),
    ("src/outer/nested.rs", "kernels! KERNELS"),
    ("src/inner.rs", "//! Text.\n#![cfg(feature = \"x\")] kernels! KERNELS"),
    ("src/bin/tool.rs", "#[cfg(feature = \"x\")] fn run() { kernels! KERNELS }"),
    // These three are on.
    ("src/twice.rs", "kernels! KERNELS"),
    ("src/unknown.rs", "kernels! KERNELS"),
    ("src/main.rs", "#[cfg(feature = \"x\")] use a::b; #[cfg(feature = \"x\")] fn f() {} kernels! KERNELS"),
];

#[test]
fn a_cfg_on_the_macro_or_on_any_module_around_it_counts() {
    let package = Package::new("", "");
    let mut count = 0;
    for (file, text) in FILES {
        let mut text = text.to_owned();
        while text.contains("KERNELS") {
            let block = format!("{{ #[source = \"{count}.cu\"] unsafe extern \"CUDA\" {{ safe fn k(); }} }}");
            text = text.replacen("KERNELS", &block, 1);
            package.write(&format!("{count}.cu"), "");
            count += 1;
        }
        package.write(file, &text);
    }
    // Documentation builds announce what they found and compile nothing.
    let run = |path: &str, features: &str| {
        passes(package.script().arg(format!("bridge={path}")).envs([("DOCS_RS", "1"), ("CARGO_CFG_FEATURE", features)]))
    };
    let found = |path, features| run(path, features).matches("CUDA_SAFE_CHECKED_").count();
    assert_eq!((found("src", "y"), found("src", "x,y")), (3, count));
    assert_eq!((found("src/flat/child.rs", ""), found("src/flat/child.rs", "x")), (0, 1));
    assert!(run("src/flat/child.rs", "").contains("rerun-if-changed=src/lib.rs\n"));
}
