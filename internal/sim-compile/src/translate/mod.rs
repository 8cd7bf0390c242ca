//! Translates PTX into C++ that runs on the simulator.
//!
//! Registers become local variables, labels stay, and each instruction becomes a statement that may call the helpers in
//! `include/cuda_sim/ptx/`. Every access calls the runtime first, with the line of the `.cu` file. An instruction that
//! is not known becomes a call that ends the kernel and names it, so the module's other kernels still run.

mod function;
#[cfg(test)]
mod fuzz;
mod instructions;
mod lines;
mod names;
mod operation;
mod speculation;
mod variables;

pub(crate) use lines::Files;

use crate::Error;
use crate::kernel_table::{MAX_CONSTANT, MAX_SHARED};
use cuda_ptx::{Function, Item, Linkage, Module, Space, Variable};
use function::Translated;
use names::{identifier, literal, readable};
use std::collections::{BTreeSet, HashMap};

const HEADERS: [&str; 7] = ["thread", "integers", "formats", "floats", "memory", "warps", "host"];

/// The name of the `Module` that a translation defines, which `ptx/thread.h` describes.
pub(crate) const MODULE: &str = "ptx::module";

/// What all functions of a module see.
struct Globals<'a> {
    files: Files,
    /// Whether other files may use this one's public names, and define its `extern` ones, as with `nvcc -rdc=true`.
    is_relocatable: bool,
    /// The definition of each, or else its declaration.
    functions: HashMap<&'a str, &'a Function>,
    variables: HashMap<&'a str, &'a Variable>,
}

impl Globals<'_> {
    /// What goes before a definition in C++.
    fn linkage(&self, linkage: Option<Linkage>) -> &'static str {
        match linkage.filter(|_| self.is_relocatable) {
            None => "static",
            Some(Linkage::Extern | Linkage::Visible) => "extern",
            Some(Linkage::Weak | Linkage::Common) => "extern __attribute__((weak))",
        }
    }

    /// Whether a function has code here, or may have in another of the program's files.
    fn is_defined(&self, function: &Function) -> bool {
        function.body.is_some() || self.is_relocatable && !names::is_from_nvidia(&function.name)
    }
}

/// The C++ that comes before a translation.
pub(crate) fn preamble(is_relocatable: bool) -> String {
    let sharing = if is_relocatable { "__attribute__((weak))" } else { "static" };
    let includes = HEADERS.map(|name| format!("#include <cuda_sim/ptx/{name}.h>\n")).concat();
    format!("#define PTX_SHARED_BY_FILES {sharing}\n{includes}")
}

/// The C++ for `module`.
pub(crate) fn translate(module: &Module, files: Files, is_relocatable: bool) -> Result<String, Error> {
    if module.address_size != Some(64) {
        return Err(Error::Source("the simulator runs only PTX that has `.address_size 64`".into()));
    }
    let mut functions: HashMap<_, _> = module.functions().map(|it| (&*it.name, it)).collect();
    functions.extend(module.functions().filter(|it| it.body.is_some()).map(|it| (&*it.name, it)));
    for item in &module.items {
        if let Item::Alias(name, target) = item {
            functions.extend(functions.get(&**target).map(|&function| (&**name, function)));
        }
    }
    let mut variables: HashMap<_, _> = module.variables().map(|it| (&*it.name, it)).collect();
    variables.extend(module.variables().filter(|it| it.linkage != Some(Linkage::Extern)).map(|it| (&*it.name, it)));
    let globals = Globals { files, is_relocatable, functions, variables };

    let mut out = format!("namespace ptx {{\n{}", globals.files.definitions());
    let chosen = || module.functions().filter(|it| std::ptr::eq(*it, globals.functions[&*it.name]));
    for function in chosen().filter(|function| globals.is_defined(function)) {
        out += &format!("{} Function {};\n", globals.linkage(function.linkage), identifier(&function.name));
    }
    out += &variables::define(module, &globals)?;
    let mut translated = HashMap::new();
    for function in chosen().filter(|function| function.body.is_some()) {
        let translation = function::translate(function, &globals);
        out += &translation.text;
        translated.insert(&*function.name, translation);
    }
    let mut table = String::new();
    for kernel in chosen().filter(|function| function.is_kernel && function.body.is_some()) {
        out += &describe(kernel, &translated)?;
        table += &format!("&kernel_{}, ", identifier(&kernel.name));
    }
    out += &format!("static const Kernel* const kernels[] = {{{table}nullptr}};\n");
    Ok(out + "static const Module module = {indices, kernels, variables};\n}\n")
}

/// A kernel's row in the module's table.
fn describe(kernel: &Function, translated: &HashMap<&str, Translated>) -> Result<String, Error> {
    let (mut seen, mut pending, mut variables) = (BTreeSet::new(), vec![&*kernel.name], BTreeSet::new());
    while let Some(name) = pending.pop() {
        if let (true, Some(function)) = (seen.insert(name), translated.get(name)) {
            pending.extend(function.callees.iter().map(String::as_str));
            variables.extend(&function.shared);
        }
    }
    let shared = variables.iter().fold(0u64, |sum, (_, size)| sum.saturating_add(*size));
    let (id, name) = (identifier(&kernel.name), readable(&kernel.name));
    if shared > MAX_SHARED {
        return Err(Error::Source(format!(
            "error: the kernel `{name}` has {shared} bytes of static shared memory, and a GPU allows {MAX_SHARED}: \
             for more, use `extern __shared__` and raise the kernel's limit"
        )));
    }
    let parameter = |it: &Variable| format!("{{{}, {}}}, ", it.size().unwrap_or(0), it.alignment());
    let threads = kernel.attribute("maxntid").or(kernel.attribute("reqntid"));
    let threads = threads.map_or(0, |sizes| sizes.iter().fold(1u64, |all, &size| all.saturating_mul(size)).min(1024));
    let cluster = kernel.attribute("reqnctapercluster").unwrap_or_default();
    Ok(format!(
        "static const Parameter parameters_{id}[] = {{{}{{}}}};\n\
         static const Kernel kernel_{id} = {{{}, {}, {id}, parameters_{id}, {}, {shared}, {threads}, {{{}}}}};\n",
        kernel.parameters.iter().map(parameter).collect::<String>(),
        literal(&kernel.name),
        literal(&name),
        kernel.parameters.len(),
        cluster.iter().take(3).map(|size| format!("u32({size}), ")).collect::<String>(),
    ))
}

/// Refuses a module with more constant memory than a GPU has.
fn check_constants(module: &Module) -> Result<(), Error> {
    let constants = || module.variables().filter(|it| it.space == Space::Const && it.linkage != Some(Linkage::Extern));
    let bytes = constants().fold(0u64, |sum, it| sum.saturating_add(it.size().unwrap_or(0)));
    match constants().max_by_key(|it| it.size()).filter(|_| bytes > MAX_CONSTANT) {
        None => Ok(()),
        Some(largest) => Err(Error::Source(format!(
            "error: this file has {bytes} bytes of constant memory, and a GPU has {MAX_CONSTANT}: make `{}` `__device__`",
            readable(&largest.name)
        ))),
    }
}
