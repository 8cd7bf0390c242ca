//! The checks of kernels and host launchers.

use syn::ext::IdentExt;

use super::{Compiler, Declaration, NS, PROBE, Writer};
use crate::diagnose::FOUND;
use crate::{Fingerprint, Instance, Kernel, Kind, Meaning, Type};

impl Writer<'_> {
    pub(super) fn function(&mut self, kernel: &Kernel, instance: &Instance) {
        let Instance { name, parameters, arguments, output } = instance;
        let fingerprint = Fingerprint::of_kernel(self.block, kernel, instance);
        let kind = if kernel.is_host { "launcher" } else { "kernel" };
        let (mut subject, probe) = (self.subject(kind, &kernel.item.ident), format!("{PROBE}{fingerprint}"));
        self.glue.declarations.push(Declaration {
            probe: probe.clone(),
            subject: subject.clone(),
            parameters: parameters.iter().map(|it| (it.ident.unraw().to_string(), it.ty.cpp())).collect(),
            is_host: kernel.is_host,
        });
        let pointer = format!("cuda_safe_kernel_{fingerprint}");
        let address = format!("static_cast<{pointer}>(&{name})");
        if !self.begin(&kernel.item, fingerprint, &address) {
            return;
        }
        if !arguments.is_empty() {
            subject += &format!(", as `{name}`");
        }
        let generic = arguments.iter().filter_map(|it| if let Meaning::Type(ty) = it { Some(ty) } else { None });
        generic.chain(parameters.iter().map(|parameter| &parameter.ty)).chain(output).for_each(|ty| self.types(ty));

        let (source, count) = (self.block.source(), parameters.len());
        let pick =
            format!("{NS}::Overload<{}>::pick(&{name}, {NS}::Rank<16>())", candidates(kernel, instance).join(", "));
        let missing = format!(
            "{source} has no {kind} `{name}`, or no overload of it with these parameters.\n\
             Check the spelling. Name a {kind} in a namespace, or a template's instance, like `#[name = \"ns::scale<float>\"]`.{}",
            self.arch_hint()
        );
        self.line(&format!("using {pointer} = decltype({pick});"), &subject, missing, true);
        let problem = format!(
            "it has {count} parameters in Rust, but {FOUND} in {source}.\nDeclare each one, in the same order."
        );
        self.assert("equal", &format!("{count}, {NS}::count_of<{pointer}, {count}>"), &subject, problem);

        let actual = |index: usize| format!("{NS}::Parameter<{pointer}, {count}, {index}>");
        for (index, parameter) in parameters.iter().enumerate() {
            let (ident, spelling) = (&parameter.ident, parameter.spelling());
            let differs =
                format!("parameter {}, `{ident}`, is `{spelling}` in Rust, but `{FOUND}` in {source}.", index + 1);
            let arguments = format!("{}, {}", parameter.ty.cpp(), actual(index));
            let fix = "Make the types agree, and check the order of the parameters.";
            self.assert("same_type", &arguments, &subject, format!("{differs}\n{fix}"));
            if let Kind::Pointer(_, Some(mutable)) = parameter.ty.kind {
                let fix = match mutable {
                    true => "The kernel only reads through a `const` pointer: drop the `mut` in Rust.",
                    false => "Without `const` the kernel may write through it: add `const` in C++, or `mut` in Rust.",
                };
                self.assert("same_const", &arguments, &subject, format!("{differs}\n{fix}"));
            }
        }

        // The trial call is never evaluated. Compilers refuse to configure anything but a kernel, and nvcc to call one.
        let values =
            (0..count).map(|index| format!("{NS}::value_of<{}>()", actual(index))).collect::<Vec<_>>().join(", ");
        let trial = |shape: &str| format!("inline void {pointer}_trial() {{ (void){name}{shape}({values}); }}");
        let on_host = format!(
            "__attribute__((used, section(\".data.rel.ro.{probe}\"))) static const {pointer} {probe} = &{name};"
        );
        if kernel.is_host {
            let declared = output.as_ref().map_or("nothing".into(), |ty| format!("`{ty}`"));
            let problem = format!(
                "it returns {declared} in Rust, but `{FOUND}` in {source}.\nDeclare nothing for `void` and `cudaError_t`, \
                 and any other type like `-> i32`."
            );
            self.assert(
                "returns",
                &format!("{}, {pointer}", output.as_ref().map_or("void".into(), Type::cpp)),
                &subject,
                problem,
            );
            self.line(
                &trial(""),
                &subject,
                format!("`{name}` in {source} is not a host function: drop `#[host]`."),
                false,
            );
            self.getter(
                fingerprint,
                &format!("return reinterpret_cast<const void*>(&{NS}::launcher<{pointer}, &{name}>);"),
            );
            return self.glue.code(&match self.compiler {
                Compiler::Simulator => on_host,
                _ => format!("#ifndef __CUDA_ARCH__\n{on_host}\n#endif"),
            });
        }
        if self.compiler == Compiler::Nvrtc {
            return; // It refuses to name the symbol of anything but a kernel.
        }
        let problem = format!("`{name}` in {source} is not a `__global__` function. A host launcher needs `#[host]`.");
        self.line(&trial("<<<1, 1>>>"), &subject, problem, false);
        if self.compiler == Compiler::Simulator {
            let enrolled = format!("::cuda_sim::kernel({address}, \"{name}\")");
            self.getter(
                fingerprint,
                &format!("static const void* const cuda_safe_address = {enrolled}; return cuda_safe_address;"),
            );
            self.glue.code(&on_host);
        } else {
            self.getter(fingerprint, &format!("return reinterpret_cast<const void*>({address});"));
            self.glue.code(&format!(
                "#ifdef __CUDA_ARCH__\nextern \"C\" __device__ void {probe}() {{ (void){address}; }}\n#endif"
            ));
        }
    }
}

/// The types that the function may have, if it is overloaded. Rust does not tell these spellings apart.
fn candidates(kernel: &Kernel, instance: &Instance) -> Vec<String> {
    let mut all = Vec::new();
    let outputs = match &instance.output {
        Some(ty) => vec![ty.cpp()],
        None => ["void".into()].into_iter().chain(kernel.is_host.then(|| "::cudaError_t".into())).collect(),
    };
    for (output, by_reference) in outputs.iter().flat_map(|output| [(output, false), (output, kernel.is_host)]) {
        let spell = |ty: &Type| match ty.kind {
            Kind::Struct(_) if by_reference => format!("{} const&", ty.cpp()),
            _ => ty.cpp(),
        };
        let list: Vec<_> = instance.parameters.iter().map(|parameter| spell(&parameter.ty)).collect();
        for pointer in ["::ToConst<", "::ToMutable<"] {
            let exact = format!("{output} (*)({})", list.join(", ")).replace("::ToEither<", pointer);
            let respelled =
                exact.replace("::std::int64_t", "long long").replace("::std::uint64_t", "unsigned long long");
            for candidate in [exact, respelled] {
                if !all.contains(&candidate) {
                    all.push(candidate);
                }
            }
        }
    }
    all
}
