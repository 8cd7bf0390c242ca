//! Writes the C++ that checks each declaration against a user's file, and hands out addresses.
//!
//! It is a header that is included twice: before the user's file for the prelude, and after it for the checks. As a
//! system header, it is exempt from the user's warning flags.

use std::collections::{BTreeMap, BTreeSet};

use cuda_bridge::{Fingerprint, Item, Kernel, Struct, Type, Variable};
use syn::Ident;
use syn::ext::IdentExt;

use crate::parameters::{Declaration, PROBE};
use crate::scan::Declared;

const NS: &str = "::cuda_safe_bridge";
/// Stands, in a check's message, for what the C++ compiler found.
pub(crate) const FOUND: &str = "{found}";

/// What it means when a generated line does not compile.
pub(crate) struct Check {
    /// The Rust file and line, and the item's name.
    pub subject: String,
    pub problem: String,
    /// Whether the item's later lines depend on this one, and so fail with it.
    pub fundamental: bool,
}

/// A C++ file. Its text holds no Rust line numbers, so that editing the Rust around a declaration compiles nothing.
pub(crate) struct Glue {
    pub text: String,
    /// By line.
    pub checks: BTreeMap<usize, Check>,
    /// The declarations that it checks and has getters for.
    pub fingerprints: BTreeSet<Fingerprint>,
    /// Each declaration of a kernel, for the check of its parameters' names.
    pub declarations: Vec<Declaration>,
    library: String,
    simulated: bool,
    structs: BTreeSet<String>,
    lines: usize,
}

impl Glue {
    pub fn write(blocks: &[Declared], library: &str, simulated: bool) -> Self {
        let mut glue = Self {
            text: String::new(),
            checks: BTreeMap::new(),
            fingerprints: BTreeSet::new(),
            declarations: Vec::new(),
            library: library.to_owned(),
            simulated,
            structs: BTreeSet::new(),
            lines: 0,
        };
        glue.code("#pragma GCC system_header\n#ifndef CUDA_SAFE_PRELUDE\n#define CUDA_SAFE_PRELUDE");
        if !blocks.is_empty() {
            glue.code(include_str!("prelude.hpp"));
        }
        glue.code("#else");
        for declared @ Declared { block, .. } in blocks {
            block.kernels.iter().for_each(|kernel| glue.kernel(declared, kernel));
            block.variables.iter().for_each(|variable| glue.variable(declared, variable));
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

    fn line(&mut self, code: &str, subject: &str, problem: String, fundamental: bool) {
        self.code(code);
        self.checks.insert(self.lines, Check { subject: subject.to_owned(), problem, fundamental });
    }

    /// Asserts one of the prelude's tests.
    fn assert(&mut self, test: &str, arguments: &str, subject: &str, problem: String) {
        self.line(&format!("static_assert({NS}::{test}<{}, {arguments}>);", self.lines + 1), subject, problem, false);
    }

    /// Returns the head of the item's getter, unless the item needs nothing more.
    fn begin(&mut self, item: &Item, fingerprint: Fingerprint) -> Option<String> {
        if !self.fingerprints.insert(fingerprint) {
            return None;
        }
        let head = format!("extern \"C\" const void* {}()", fingerprint.getter(&self.library));
        if item.gpu_only && self.simulated {
            self.code(&format!("{head} {{ return nullptr; }}"));
            return None;
        }
        Some(head)
    }

    /// Advice for a name that nvcc cannot find because only its device pass sees it.
    fn arch_hint(&self) -> &'static str {
        match self.simulated {
            true => "",
            false => {
                "\nIf it is inside an `#if` on `__CUDA_ARCH__`, the host's side of the file lacks it. Define it for every \
                 target, and move the `#if` into the kernel's body."
            }
        }
    }

    fn kernel(&mut self, declared: &Declared, kernel: &Kernel) {
        let fingerprint = Fingerprint::of_kernel(&declared.block, kernel);
        let (subject, probe) = (subject(declared, "kernel", &kernel.item.ident), format!("{PROBE}{fingerprint}"));
        let parameters =
            kernel.parameters.iter().map(|parameter| (parameter.ident.unraw().to_string(), parameter.ty.cpp()));
        self.declarations.push(Declaration {
            probe: probe.clone(),
            subject: subject.clone(),
            parameters: parameters.collect(),
        });
        let Some(getter) = self.begin(&kernel.item, fingerprint) else { return };
        let (name, source, count) = (&kernel.item.name, declared.block.source.value(), kernel.parameters.len());
        kernel.parameters.iter().for_each(|parameter| self.types(declared, &parameter.ty));

        let types: Vec<_> = kernel.parameters.iter().map(|parameter| parameter.ty.cpp()).collect();
        let exact = format!("void (*)({})", types.join(", "));
        let respelled = exact.replace("::std::int64_t", "long long").replace("::std::uint64_t", "unsigned long long");
        let pointer = format!("cuda_safe_kernel_{fingerprint}");
        let pick = format!("{NS}::Overload<{exact}, {respelled}>::pick(&{name}, {NS}::Rank<2>())");
        let missing = format!(
            "{source} has no kernel `{name}`, or no overload of it with these parameters.\n\
             Check the spelling. Name a kernel in a namespace, or a template's instance, like `#[name = \"ns::scale<float>\"]`.{}",
            self.arch_hint()
        );
        self.line(&format!("using {pointer} = decltype({pick});"), &subject, missing, true);
        let problem = format!(
            "it has {count} parameters in Rust, but {FOUND} in {source}.\nDeclare each one, in the same order."
        );
        self.assert("equal", &format!("{count}, {NS}::count_of<{pointer}, {count}>"), &subject, problem);

        let actual = |index: usize| format!("{NS}::Parameter<{pointer}, {count}, {index}>");
        for (index, (parameter, rust)) in kernel.parameters.iter().zip(&types).enumerate() {
            let (ident, spelling) = (&parameter.ident, parameter.spelling());
            let differs =
                format!("parameter {}, `{ident}`, is `{spelling}` in Rust, but `{FOUND}` in {source}.", index + 1);
            let arguments = format!("{rust}, {}", actual(index));
            let fix = "Make the types agree, and check the order of the parameters.";
            self.assert("same_type", &arguments, &subject, format!("{differs}\n{fix}"));
            if let Type::Pointer(_, mutable) = parameter.ty {
                let fix = match mutable {
                    true => "The kernel only reads through a `const` pointer: drop the `mut` in Rust.",
                    false => "Without `const` the kernel may write through it: add `const` in C++, or `mut` in Rust.",
                };
                self.assert("same_const", &arguments, &subject, format!("{differs}\n{fix}"));
            }
        }

        let address = format!("static_cast<{pointer}>(&{name})");
        let body = match self.simulated {
            true => format!(
                "static const void* const cuda_safe_address = ::cuda_sim::kernel({address}, \"{name}\"); return cuda_safe_address;"
            ),
            false => format!("return reinterpret_cast<const void*>({address});"),
        };
        self.code(&format!("{getter} {{ {body} }}"));
        // Never evaluated: both compilers refuse to configure anything but a kernel.
        let values: Vec<_> = (0..count).map(|index| format!("{NS}::value_of<{}>()", actual(index))).collect();
        let launch = format!("inline void {pointer}_launch() {{ {name}<<<1, 1>>>({}); }}", values.join(", "));
        self.line(&launch, &subject, format!("`{name}` in {source} is not a `__global__` function."), false);

        // The probe shows which overload or instance was picked: see `parameters`.
        self.code(&match self.simulated {
            true => format!(
                "__attribute__((used, section(\".data.rel.ro.{probe}\"))) static const {pointer} {probe} = &{name};"
            ),
            false => {
                format!("#ifdef __CUDA_ARCH__\nextern \"C\" __device__ void {probe}() {{ (void){address}; }}\n#endif")
            }
        });
    }

    fn variable(&mut self, declared: &Declared, Variable { item, ty, .. }: &Variable) {
        let fingerprint = Fingerprint::of_variable(&declared.block, item, ty);
        let Some(getter) = self.begin(item, fingerprint) else { return };
        let (name, source) = (&item.name, declared.block.source.value());
        let subject = subject(declared, "variable", &item.ident);
        self.types(declared, ty);

        let actual = format!("{NS}::Target<decltype(&{name})>");
        let missing = format!(
            "{source} has no variable `{name}`.\nCheck the spelling, or give its C++ name with `#[name = \"...\"]`.{}",
            self.arch_hint()
        );
        self.line(&format!("using cuda_safe_variable_{fingerprint} = {actual};"), &subject, missing, true);
        let problem = format!("it is `{ty}` in Rust, but `{FOUND}` in {source}.");
        self.assert("same_value", &format!("{}, {actual}", ty.cpp()), &subject, problem);
        self.assert(
            "writable",
            &actual,
            &subject,
            format!("it is `const` in {source}, so kernels would not see a new value."),
        );
        let address = match self.simulated {
            true => format!("::cuda_sim::symbol({name}, \"{name}\")"),
            false => format!("(const void*)&{name}"),
        };
        self.code(&format!("{getter} {{ return {address}; }}"));
    }

    /// Checks the structs inside `ty`, and includes the headers that its other parts need.
    fn types(&mut self, declared: &Declared, ty: &Type) {
        for part in ty.parts().into_iter().rev() {
            match part {
                Type::Leaf(leaf) if leaf.cpp.contains("half") => self.code("#include <cuda_fp16.h>"),
                Type::Leaf(leaf) if leaf.cpp.contains("bfloat") => self.code("#include <cuda_bf16.h>"),
                Type::Struct(layout) if self.structs.insert(part.layout()) => self.layout(declared, layout),
                _ => {}
            }
        }
    }

    fn layout(&mut self, declared: &Declared, layout: &Struct) {
        let Struct { name, size, align, .. } = layout;
        let (source, subject) = (declared.block.source.value(), subject(declared, "struct", &layout.ident));
        let alias = format!("cuda_safe_struct_{}", self.structs.len());
        let missing = format!(
            "{source} has no struct `{name}`.\nCheck the spelling, or give its C++ name with `#[name = \"...\"]`."
        );
        self.line(&format!("using {alias} = {name};"), &subject, missing, true);

        let mut bindings = Vec::new();
        for (field, member) in layout.fields.iter().filter_map(|field| Some((field, field.name.as_ref()?))) {
            let (ident, ty, offset) = (&field.ident, &field.ty, field.offset);
            // nvcc reports a type by the alias that it was given as, so the checks use none.
            let (actual, local) = (format!("decltype({alias}::{member})"), format!("{alias}_field_{}", bindings.len()));
            let missing = format!("`{name}` in {source} has no public field `{member}`.");
            self.line(&format!("using {local} = {actual};"), &subject, missing, true);
            let problem = format!("field `{ident}` is `{ty}` in Rust, but `{FOUND}` in {source}.");
            self.assert("same_value", &format!("{}, {actual}", ty.cpp()), &subject, problem);
            let problem = format!("field `{ident}` is at byte {offset} in Rust, but at byte {FOUND} in {source}.");
            self.assert("equal", &format!("{offset}, offsetof({alias}, {member})"), &subject, problem);
            bindings.push(format!("{local}_value"));
        }
        let problem = format!(
            "its size is {size} bytes in Rust, but {FOUND} in {source}.\nDeclare every field, in the same order."
        );
        self.assert("equal", &format!("{size}, sizeof({alias})"), &subject, problem);
        let problem =
            format!("its alignment is {align} in Rust, but {FOUND} in {source}.\n`#[repr(align(N))]` raises Rust's.");
        self.assert("equal", &format!("{align}, alignof({alias})"), &subject, problem);
        if layout.gap().is_some() {
            // A field that sits in Rust's padding changes no size or offset, so the fields are counted.
            let unpack = format!("[[maybe_unused]] auto& [{}] = cuda_safe_value;", bindings.join(", "));
            let problem = format!(
                "`{name}` in {source} has a field that Rust does not declare.\nDeclare every field, and any gap as a `#[padding]` field."
            );
            self.line(
                &format!("inline void {alias}_fields({alias}& cuda_safe_value) {{ {unpack} }}"),
                &subject,
                problem,
                false,
            );
        }
    }
}

fn subject(declared: &Declared, kind: &str, ident: &Ident) -> String {
    format!("{}:{}: {kind} `{ident}`", declared.file, ident.span().start().line)
}
