//! The table of sites, and the code with which a thread fills the record and exits.
//!
//! A site is a place where a kernel can fault. The table is text, so that a build can embed it as it is. Each site has a
//! line, with tabs between its action, size, alignment, target, target's name, permission, source line and file.

use crate::allowed::AddressUse;
use crate::code::Code;
use crate::lines::{Files, Line};
use crate::output::{Text, emit};
use crate::record::{COMPLETE, Record};
use crate::regions::Region;
use crate::{Action, Target};
use cuda_ptx::Type;
use std::collections::HashMap;
use std::mem::offset_of;

/// The parameter that a guarded kernel gains.
pub(crate) const PARAMETER: &str = "launch$guard";
/// A thread that has strayed sets the three registers below, and jumps here. The simulator knows this name.
pub(crate) const LABEL: &str = "report$guard";
pub(crate) const SITE: &str = "%site$guard";
pub(crate) const OFFSET: &str = "%offset$guard";
pub(crate) const LENGTH: &str = "%length$guard";

/// The place of a slice's length in [`PARAMETER`].
pub(crate) fn length(slice: usize) -> String {
    format!("[{PARAMETER}+{}]", 16 + 8 * slice)
}

pub(crate) struct Sites<'a> {
    files: &'a Files,
    table: &'a mut String,
    rows: usize,
    /// An unrolled loop has many accesses with the same row.
    numbers: HashMap<String, usize>,
    /// Whether this kernel has any site.
    pub is_used: bool,
}

impl<'a> Sites<'a> {
    pub fn new(files: &'a Files, table: &'a mut String) -> Self {
        let numbers = table.lines().map(String::from).zip(0..).collect();
        Self { files, rows: table.lines().count(), table, numbers, is_used: false }
    }

    /// The number of the site of an access.
    pub fn access(&mut self, used: &AddressUse, region: Option<&Region>, line: &Line) -> usize {
        let target = match region.map_or(&Target::Unknown, |it| &it.target) {
            Target::Slice(index) => format!("slice\t{index}"),
            Target::Variable(symbol) => format!("variable\t{symbol}"),
            Target::Shared(symbol) => format!("shared\t{symbol}"),
            Target::Local => "local\t".into(),
            Target::Parameter => "parameter\t".into(),
            Target::Unknown => "unknown\t".into(),
        };
        let (AddressUse { action, size, alignment, .. }, is_permitted) =
            (used, region.is_none_or(|it| it.permits(used)));
        self.add(&format!("{action:?}\t{size}\t{alignment}\t{target}\t{is_permitted}"), line)
    }

    /// The number of the site of any other fault.
    pub fn other(&mut self, action: Action, line: &Line) -> usize {
        self.add(&format!("{action:?}\t0\t0\tunknown\t\ttrue"), line)
    }

    fn add(&mut self, fields: &str, line: &Line) -> usize {
        let (file, line) = self.files.place(line);
        self.is_used = true;
        *self.numbers.entry(format!("{fields}\t{line}\t{}", file.replace(['\n', '\r'], " "))).or_insert_with_key(
            |row| {
                self.table.extend([row, "\n"]);
                self.rows += 1;
                self.rows - 1
            },
        )
    }
}

/// Turns each `atom` whose result is unused into a `red`, which is a third faster.
///
/// ptxas does that itself, but only in a kernel with no fence, and [`write`] adds one.
pub(crate) fn drop_unused_results(code: &mut Code) {
    if code.steps().any(|step| matches!(&*step.instruction.opcode, "fence" | "membar")) {
        return;
    }
    let read = code.names_read();
    for step in code.blocks.iter_mut().flat_map(|block| &mut block.steps) {
        let has_red = ["cas", "exch", "acquire", "acq_rel"].iter().all(|it| !step.instruction.has(it));
        if step.instruction.opcode == "atom" && has_red && step.writes().iter().all(|&it| !read.contains(it)) {
            step.instruction.opcode = "red".into();
            step.instruction.operands.remove(0);
            (step.effect.has_result, step.effect.uses[0].operand) = (false, 0);
        }
    }
}

/// Writes the code at [`LABEL`].
///
/// Millions of threads may come here, and an atomic on the host's memory takes about a microsecond. So only one lane of a
/// warp goes on, and it tries the atomic only if the record looks empty.
pub(crate) fn write(code: &mut Code, out: &mut Text) {
    code.registers
        .extend([(SITE, Type::B32), (OFFSET, Type::B64), (LENGTH, Type::B64)].map(|(it, ty)| (it.into(), ty)));
    let ([record, tag], [lanes, lower, state]) = (code.registers(Type::B64), code.registers(Type::B32));
    let [is_late] = code.registers(Type::Pred);
    let field = |offset: usize| format!("[{record}+{offset}]");
    let state_field = field(offset_of!(Record, state));
    emit!(out, "{LABEL}:");
    emit!(out, "activemask.b32 {lanes}; mov.u32 {lower}, %lanemask_lt; and.b32 {lanes}, {lanes}, {lower};");
    emit!(out, "setp.ne.u32 {is_late}, {lanes}, 0; @{is_late} ret;");
    emit!(out, "ld.param.u64 {record}, [{PARAMETER}]; cvta.to.global.u64 {record}, {record};");
    emit!(out, "ld.volatile.global.u32 {state}, {state_field}; setp.ne.u32 {is_late}, {state}, 0; @{is_late} ret;");
    emit!(out, "atom.global.cas.b32 {state}, {state_field}, 0, 1; setp.ne.u32 {is_late}, {state}, 0; @{is_late} ret;");
    emit!(
        out,
        "ld.param.u64 {tag}, [{PARAMETER}+8]; st.volatile.global.u64 {}, {tag};",
        field(offset_of!(Record, tag))
    );
    emit!(out, "st.volatile.global.u32 {}, {SITE};", field(offset_of!(Record, site)));
    emit!(out, "st.volatile.global.u64 {}, {OFFSET};", field(offset_of!(Record, offset)));
    emit!(out, "st.volatile.global.u64 {}, {LENGTH};", field(offset_of!(Record, length)));
    emit!(out, "membar.sys; st.volatile.global.u32 {state_field}, {COMPLETE}; ret;");
}
