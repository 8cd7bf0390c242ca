//! Writes the C++ that checks each declaration against a user's file, and hands out addresses.
//!
//! It is a header that is included twice: before the user's file for the prelude, and after it for the checks. As a
//! system header, it is exempt from the user's warning flags.

mod functions;
mod types;

use std::collections::{BTreeMap, BTreeSet};

use syn::Ident;

use crate::diagnose::{Check, FOUND};
use crate::{Block, Fingerprint, Item, Variable};

const NS: &str = "::cuda_safe_bridge";
/// How the name of each *probe* starts: a small definition that shows which overload or instance was picked.
pub const PROBE: &str = "cuda_safe_probe_";
/// With this macro defined, each variable has a probe too, which shows its symbol.
pub const PROBES_VARIABLES: &str = "CUDA_SAFE_PROBES_VARIABLES";

/// What compiles the glue.
#[derive(Clone, Copy, PartialEq)]
pub enum Compiler {
    /// nvcc.
    Nvcc,
    /// nvcc, for the simulator's PTX front end.
    NvccForSimulator,
    /// NVRTC, which has no host code.
    Nvrtc,
    /// The host's compiler, for the simulator.
    Simulator,
}

/// A function as Rust declares it, for the checks that need the compiler's output.
pub struct Declaration {
    /// The name of its probe.
    pub probe: String,
    /// The Rust file and line, and the function's name.
    pub subject: String,
    /// Each parameter's name, and its type in C++.
    pub parameters: Vec<(String, String)>,
    /// Whether it is a host launcher.
    pub is_host: bool,
}

/// A C++ file. Its text holds no Rust line numbers, so that editing the Rust around a declaration compiles nothing.
#[derive(Default)]
pub struct Glue {
    /// The text.
    pub text: String,
    /// What each line's failure means.
    pub checks: BTreeMap<usize, Check>,
    /// The declarations that it checks and has getters for, each with the C++ expression for its address.
    pub addresses: BTreeMap<Fingerprint, String>,
    /// Each declaration of a function.
    pub declarations: Vec<Declaration>,
    lines: usize,
}

/// A block, and a function that says where in the Rust source one of its names is, as `FILE:LINE: `.
type Placed<'a> = (&'a Block, &'a dyn Fn(&Ident) -> String);

/// Adds one block to the glue.
struct Writer<'a> {
    glue: &'a mut Glue,
    block: &'a Block,
    place: &'a dyn Fn(&Ident) -> String,
    library: &'a str,
    compiler: Compiler,
    /// The layouts of the structs and enums that are checked already.
    types: &'a mut BTreeSet<String>,
}

impl Glue {
    /// The glue of `blocks`, whose getters are named after `library`.
    pub fn write(blocks: &[Placed<'_>], library: &str, compiler: Compiler) -> Self {
        let (mut glue, mut types) = (Self::default(), BTreeSet::new());
        if compiler != Compiler::Nvrtc {
            glue.code("#pragma GCC system_header");
        }
        glue.code("#ifndef CUDA_SAFE_PRELUDE\n#define CUDA_SAFE_PRELUDE");
        // A build may define macros such as `T`, and these are the short names of template parameters here. NVRTC cannot
        // hide a macro, so a text's own are defined after the prelude.
        let names: &[_] = if compiler == Compiler::Nvrtc { &[] } else { &["I", "P", "R", "T"] };
        names.iter().for_each(|name| glue.code(&format!("#pragma push_macro(\"{name}\")\n#undef {name}")));
        if !blocks.is_empty() {
            glue.code(include_str!("prelude.hpp"));
        }
        if blocks.iter().flat_map(|(block, _)| &block.kernels).any(|kernel| kernel.is_host) {
            glue.code(include_str!("launchers.hpp"));
        }
        names.iter().for_each(|name| glue.code(&format!("#pragma pop_macro(\"{name}\")")));
        glue.code("#else");
        for &(block, place) in blocks {
            let mut writer = Writer { glue: &mut glue, block, place, library, compiler, types: &mut types };
            for kernel in &block.kernels {
                kernel.instances.iter().for_each(|instance| writer.function(kernel, instance));
            }
            block.variables.iter().for_each(|variable| writer.variable(variable));
        }
        glue.code("#endif");
        glue
    }

    fn code(&mut self, code: &str) {
        for line in code.lines() {
            self.text.extend([line, "\n"]);
            self.lines += 1;
        }
    }
}

impl Writer<'_> {
    fn subject(&self, kind: &str, ident: &Ident) -> String {
        format!("{}{kind} `{ident}`", (self.place)(ident))
    }

    fn line(&mut self, code: &str, subject: &str, problem: String, fundamental: bool) {
        self.glue.code(code);
        self.glue.checks.insert(self.glue.lines, Check { subject: subject.to_owned(), problem, fundamental });
    }

    /// Asserts one of the prelude's tests.
    fn assert(&mut self, test: &str, arguments: &str, subject: &str, problem: String) {
        let code = format!("static_assert({NS}::{test}<{}, {arguments}>);", self.glue.lines + 1);
        self.line(&code, subject, problem, false);
    }

    /// Whether the item has still to be checked.
    fn begin(&mut self, item: &Item, fingerprint: Fingerprint, address: &str) -> bool {
        if self.glue.addresses.insert(fingerprint, address.into()).is_some() {
            return false;
        }
        let is_left_out = item.gpu_only && matches!(self.compiler, Compiler::Simulator | Compiler::NvccForSimulator);
        if is_left_out {
            self.getter(fingerprint, "return nullptr;");
        }
        !is_left_out
    }

    fn getter(&mut self, fingerprint: Fingerprint, body: &str) {
        if self.compiler != Compiler::Nvrtc {
            self.glue.code(&format!("extern \"C\" const void* {}() {{ {body} }}", fingerprint.getter(self.library)));
        }
    }

    /// Advice for a name that nvcc cannot find because only its device pass sees it.
    fn arch_hint(&self) -> &'static str {
        match self.compiler {
            Compiler::Nvcc | Compiler::NvccForSimulator => {
                "\nIf it is inside an `#if` on `__CUDA_ARCH__`, the host's side of the file lacks it. Define it for every \
                 target, and move the `#if` into the kernel's body."
            }
            _ => "",
        }
    }

    fn variable(&mut self, Variable { item, ty, .. }: &Variable) {
        let (name, source, fingerprint) =
            (&item.name, self.block.source(), Fingerprint::of_variable(self.block, item, ty));
        if !self.begin(item, fingerprint, &format!("&{name}")) {
            return;
        }
        let subject = self.subject("variable", &item.ident);
        self.types(ty);

        let actual = format!("{NS}::Target<decltype(&{name})>");
        let missing = format!(
            "{source} has no variable `{name}`.\nCheck the spelling, or give its C++ name with `#[name = \"...\"]`.{}",
            self.arch_hint()
        );
        self.line(&format!("using cuda_safe_variable_{fingerprint} = {actual};"), &subject, missing, true);
        let problem = format!("it is `{ty}` in Rust, but `{FOUND}` in {source}.");
        self.assert("same_value", &format!("{}, {actual}", ty.cpp()), &subject, problem);
        let problem = format!("it is `const` in {source}, so kernels would not see a new value.");
        self.assert("writable", &actual, &subject, problem);
        let body = match self.compiler {
            Compiler::Simulator => format!("return ::cuda_sim::symbol({name}, \"{name}\");"),
            _ => format!("return (const void*)&{name};"),
        };
        self.getter(fingerprint, &body);
        let probe = format!("extern \"C\" __device__ void {PROBE}{fingerprint}() {{ (void)&{name}; }}");
        self.glue.code(&format!("#if defined(__CUDA_ARCH__) && defined({PROBES_VARIABLES})\n{probe}\n#endif"));
    }
}
