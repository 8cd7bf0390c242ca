//! Points the sanitizer's calls in the compiler's assembly at the simulator's hooks.
//!
//! Every hook has the shape `hook(a, b, c, extra, file, line)`. The first three arguments are the original call's.
//! The other three are loaded here, into registers that the call was about to clobber anyway.

use crate::Error;
use crate::hooks::{Extra, Hook, hook};
use crate::kernel_table::KernelTable;
use crate::markers::Sources;
use cuda_ptx::unescape;
use std::collections::BTreeMap;
use std::io::Write;

#[derive(Clone, Copy)]
pub(crate) enum Arch {
    X86_64,
    AArch64,
}

impl Arch {
    /// Reads the target from a declaration that `cuda_runtime.h` leaves in the preprocessed text.
    pub fn of(preprocessed: &str) -> Result<Self, Error> {
        [("cuda_sim_built_for_x86_64", Self::X86_64), ("cuda_sim_built_for_aarch64", Self::AArch64)]
            .into_iter()
            .find_map(|(word, arch)| preprocessed.contains(word).then_some(arch))
            .ok_or(Error::Target)
    }

    fn call(self, out: &mut Vec<u8>, hook: &Hook, file: u32, line: u32) {
        let (name, file) = (hook.name, format!(".Lcuda_sim_file{file}"));
        let _ = match (self, &hook.extra) {
            (Self::X86_64, Extra::Untouched) => return out.extend(format!("\tcall {name}@PLT\n").bytes()),
            (Self::AArch64, Extra::Untouched) => return out.extend(format!("\tbl {name}\n").bytes()),
            (Self::X86_64, Extra::Number(number)) => writeln!(out, "\tmovl ${number}, %ecx"),
            (Self::AArch64, Extra::Number(number)) => writeln!(out, "\tmov w3, #{number}"),
            (Self::X86_64, Extra::Function(f)) => writeln!(out, "\tmovq {f}@GOTPCREL(%rip), %rcx"),
            (Self::AArch64, Extra::Function(f)) => writeln!(out, "\tadrp x3, :got:{f}\n\tldr x3, [x3, :got_lo12:{f}]"),
        };
        let (low, high) = (line & 0xffff, line >> 16);
        let _ = match self {
            Self::X86_64 => writeln!(out, "\tleaq {file}(%rip), %r8\n\tmovl ${line}, %r9d\n\tcall {name}@PLT"),
            Self::AArch64 => writeln!(
                out,
                "\tadrp x4, {file}\n\tadd x4, x4, :lo12:{file}\n\tmov w5, #{low}\n\tmovk w5, #{high}, lsl #16\n\tbl {name}"
            ),
        };
    }
}

/// An x86-64 division that never traps, as a GPU's does not: by 0 it gives all ones, and by -1 it negates.
fn division(instruction: &str, divisor: &str) -> String {
    let (size, quotient, remainder) = match instruction.as_bytes().last() {
        Some(b'b') => ('b', "%al", "%ah"),
        Some(b'w') => ('w', "%ax", "%dx"),
        Some(b'l') => ('l', "%eax", "%edx"),
        _ => ('q', "%rax", "%rdx"),
    };
    let unless = |value: i32, first: String, rest: i32| {
        format!(
            "\tcmp{size} ${value}, {divisor}; jne 8001f; {first}; mov{size} ${rest}, {remainder}; jmp 8002f\n8001:\n"
        )
    };
    let mut text = unless(0, format!("mov{size} $-1, {quotient}"), -1);
    if instruction.starts_with('i') {
        text += &unless(-1, format!("neg{size} {quotient}"), 0);
    }
    text + &format!("\t{instruction} {divisor}\n8002:\n")
}

/// The function that a call names, without the decorations of a local alias or the linkage table.
fn callee(operand: &str) -> &str {
    let name = operand.strip_prefix(".L").and_then(|local| local.strip_suffix("$local")).unwrap_or(operand);
    name.trim_end_matches("@PLT").trim_end_matches(".localalias")
}

/// The strings of a `.file` directive.
fn strings(line: &str) -> Vec<String> {
    let (mut found, mut start, mut escaped) = (Vec::new(), None, false);
    for (at, byte) in line.bytes().enumerate() {
        if byte == b'"' && !escaped {
            match start.take() {
                Some(start) => found.push(unescape(&line[start..at])),
                None => start = Some(at + 1),
            }
        }
        escaped = byte == b'\\' && !escaped;
    }
    found
}

/// Rewrites the calls in `assembly`, and appends the file names and the table of kernels that they need. Also
/// returns the kernels' symbols.
pub(crate) fn instrument(
    assembly: &[u8],
    arch: Arch,
    is_clang: bool,
    sources: &Sources,
) -> Result<(Vec<u8>, Vec<String>), Error> {
    let mut out = Vec::with_capacity(assembly.len() * 2);
    let mut files = BTreeMap::from([(0, String::from("?"))]);
    let mut kernels = KernelTable::default();
    // Code inlined from a system header is blamed on the user's last line in the same function.
    let (mut file, mut line, mut in_user_code) = (0, 0, false);
    let mut is_inline = false;
    for bytes in assembly.split(|&byte| byte == b'\n') {
        // Only the program's inline assembly can be other than UTF-8. Such a line is copied unread.
        let text = str::from_utf8(bytes).unwrap_or("");
        let mut words = text.split_whitespace();
        let (first, second) = (words.next().unwrap_or(""), words.next().unwrap_or(""));
        match first {
            "call" | "callq" | "bl" => match hook(callee(second)) {
                Some(hook) => {
                    arch.call(&mut out, &hook, file, line);
                    continue;
                }
                None => kernels.call(callee(second)),
            },
            // With `-ftrap-function`, clang++ leaves a trap only where its check of an object's bounds has failed.
            "ud2" | "brk" if is_clang && !is_inline => {
                if first == "ud2" {
                    out.extend(b"\tandq $-16, %rsp\n");
                }
                arch.call(&mut out, &Hook { name: "cudaSimOverrun", extra: Extra::Number(0) }, file, line);
            }
            "#APP" | "//APP" => is_inline = true,
            "#NO_APP" | "//NO_APP" => is_inline = false,
            "divb" | "divw" | "divl" | "divq" | "idivb" | "idivw" | "idivl" | "idivq" if !is_inline => {
                out.extend(division(first, second).bytes());
                continue;
            }
            ".loc" => {
                if let (Ok(number), Some(Ok(at @ 1..))) = (second.parse(), words.next().map(str::parse))
                    && let Some(is_user_file) = files.get(&number).map(|name| !sources.is_system(name))
                    && (is_user_file || !in_user_code)
                {
                    (file, line, in_user_code) = (number, at, is_user_file);
                }
            }
            ".file" => {
                let mut names = strings(text);
                if let (Ok(number), Some(name)) = (second.parse(), names.pop()) {
                    files.insert(number, sources.spelling(names.first().map(String::as_str), name));
                }
            }
            ".type" if text.contains("function") => {
                kernels.enter(second.split(',').next().unwrap_or(second));
                in_user_code = false;
            }
            "/*" | "#" | "//" if second == "cuda-sim" => kernels.note(words, format!("{}:{line}", files[&file])),
            _ => {}
        }
        out.extend_from_slice(bytes);
        out.push(b'\n');
    }
    out.extend(b"\t.section .rodata\n");
    for (number, name) in files {
        let bytes: String = name.bytes().map(|byte| format!("{byte},")).collect();
        let _ = writeln!(out, ".Lcuda_sim_file{number}:\n\t.byte {bytes}0");
    }
    out.extend(kernels.assembly()?.bytes());
    Ok((out, kernels.kernels().collect()))
}
