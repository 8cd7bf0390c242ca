//! A random kernel as PTX. No optimiser comes between the tree and the guard, so the reference knows every access.

use super::program::*;

/// The bytes of the slice `results`: each thread's sum, and then each phase's flag.
pub const RESULT_BYTES: usize = 8 * (THREADS + MAX_PHASES);

/// Two kernels: `guarded` is still to be guarded, and `plain` clears its own shared and local memory instead.
pub fn module(program: &Program) -> String {
    let mut writer = Writer::default();
    program.phases.iter().enumerate().for_each(|(number, (actors, body))| writer.phase(number, *actors, body));
    let Writer { body, functions, names } = writer;
    let (local_bytes, constants) = (program.local_bytes, format!("{:?}", program.constants).replace(['[', ']'], ""));
    let kernel = |name: &str, start: &str| {
        format!(
            ".visible .entry {name}(.param .u64 Input, .param .u64 Left, .param .u64 Right, .param .u64 knobs,
                .param .u64 results, .param .align 8 .b8 Parameter[{PARAMETER_BYTES}]) {{
            .shared .align 16 .b8 Shared[{SHARED_BYTES}]; .local .align 16 .b8 Local[{local_bytes}];
            .reg .b64 %d<{names}>, %knobs, %results, %sum, %reused, %wide; .reg .b32 %w<{names}>, %thread, %turn, %low, %high;
            .reg .pred %p<{names}>, %is;
            ld.param.u64 %knobs, [knobs]; ld.param.u64 %results, [results];
            mov.u32 %thread, %tid.x; cvt.u64.u32 %sum, %thread;
            {start}{body}
            mad.wide.u32 %wide, %thread, 8, %results; st.u64 [%wide], %sum; ret;
            }}\n"
        )
    };
    let clear = |memory: Memory, first: &str, step: usize, end: &str| {
        format!(
            "mov.u32 %low, {first}; mov.u32 %high, {end};
            clear{memory:?}: setp.ge.u32 %is, %low, %high; @%is bra cleared{memory:?};
            mov.u64 %reused, {memory:?}; cvt.u64.u32 %wide, %low; add.u64 %wide, %wide, %reused; st.{}.u8 [%wide], 0;
            add.u32 %low, %low, {step}; bra clear{memory:?}; cleared{memory:?}:\n",
            memory.space()
        )
    };
    let clearing = clear(Memory::Shared, "%thread", THREADS, &SHARED_BYTES.to_string())
        + &clear(Memory::Dynamic, "%thread", THREADS, "%dynamic_smem_size")
        + &clear(Memory::Local, "0", 1, &local_bytes.to_string())
        + "bar.sync 0;\n";
    format!(
        ".version 7.0\n.target sm_60\n.address_size 64\n.file 1 \"random.cu\"
        .const .align 16 .b8 Constant[{CONSTANT_BYTES}] = {{{constants}}};
        .extern .shared .align 16 .b8 Dynamic[];\n{functions}{}{}",
        kernel("guarded", ""),
        kernel("plain", &clearing)
    )
}

#[derive(Default)]
struct Writer {
    body: String,
    functions: String,
    /// How many numbers have been given to registers and labels.
    names: usize,
}

impl Writer {
    fn name(&mut self, stem: &str) -> String {
        self.names += 1;
        format!("{stem}{}", self.names - 1)
    }

    /// Computes a new register, whose kind is the stem `%d`, `%w` or `%p`.
    fn set(&mut self, stem: &str, opcode: &str, operands: &str) -> String {
        let register = self.name(stem);
        self.body += &format!("{opcode} {register}, {operands};\n");
        register
    }

    fn knob(&mut self, knob: usize) -> String {
        self.set("%d", "ld.u64", &format!("[%knobs+{}]", 8 * knob))
    }

    fn is_zero(&mut self, knob: usize) -> String {
        let value = self.knob(knob);
        self.set("%p", "setp.eq.u64", &format!("{value}, 0"))
    }

    fn phase(&mut self, number: usize, actors: Actors, body: &[Statement]) {
        let (end, flag) = (self.name("end"), format!("[%results+{}]", 8 * (THREADS + number)));
        if let Actors::Awaited(thread) = actors {
            let [spin, work] = ["spin", "work"].map(|stem| self.name(stem));
            self.body += &format!(
                "setp.ne.u32 %is, %thread, {}; @%is bra {work};
                {spin}: ld.volatile.u32 %low, {flag}; setp.eq.u32 %is, %low, 0; @%is bra {spin}; {work}:\n",
                thread ^ 32
            );
        }
        if let Actors::One(thread) | Actors::Awaited(thread) = actors {
            self.body += &format!("setp.ne.u32 %is, %thread, {thread}; @%is bra {end};\n");
        }
        for statement in body {
            self.body += "mov.u32 %turn, 0;\n";
            match statement {
                Statement::Access(access) => self.access(access),
                Statement::Loop(accesses, turns) => {
                    let (again, turns) = (self.name("again"), self.knob(*turns));
                    self.body += &format!("{again}:\n");
                    accesses.iter().for_each(|access| self.access(access));
                    self.body += &format!(
                        "add.u32 %turn, %turn, 1; cvt.u64.u32 %wide, %turn; setp.lt.u64 %is, %wide, {turns};
                        and.b64 %wide, %sum, 7; setp.ne.and.u64 %is, %wide, 7, %is; @%is bra {again};\n"
                    );
                }
            }
        }
        self.body += &match actors {
            Actors::All => "cvt.u32.u64 %low, %sum; shfl.sync.bfly.b32 %low, %low, 1, 31, -1;
                cvt.u64.u32 %wide, %low; add.u64 %sum, %sum, %wide;"
                .into(),
            Actors::One(_) => String::new(),
            Actors::Awaited(_) => format!("atom.exch.b32 %low, {flag}, 1;"),
        };
        self.body += &format!("\n{end}: barrier.sync 0;\n");
    }

    fn start(&mut self, memory: Memory, is_generic: bool) -> String {
        let start = match memory.is_slice() {
            true => self.set("%d", "ld.param.u64", &format!("[{memory:?}]")),
            false => self.set("%d", "mov.u64", &format!("{memory:?}")),
        };
        match (memory.is_slice(), is_generic) {
            (true, false) => self.set("%d", "cvta.to.global.u64", &start),
            (false, true) => self.set("%d", &format!("cvta.{}.u64", memory.space()), &start),
            _ => start,
        }
    }

    fn pointer(&mut self, access: &Access) -> String {
        let start = self.start(access.memory, access.is_generic);
        match access.route {
            Route::Direct => start,
            Route::Reused => {
                self.body += &format!("mov.u64 %reused, {start};\n");
                "%reused".into()
            }
            Route::Halves => {
                self.body += &format!("mov.b64 {{%low, %high}}, {start};\n");
                self.set("%d", "mov.b64", "{%low, %high}")
            }
            Route::Chosen(other, knob) => {
                let (other, is_other) = (self.start(other, access.is_generic), self.is_zero(knob));
                self.set("%d", "selp.b64", &format!("{other}, {start}, {is_other}"))
            }
            Route::Loaded(knob) => self.knob(knob),
            Route::Distance(other, knob) => {
                let (other, distance) = (self.start(other, access.is_generic), self.knob(knob));
                self.set("%d", "add.s64", &format!("{other}, {distance}"))
            }
        }
    }

    fn address(&mut self, access: &Access) -> String {
        let (pointer, knob, size) = (self.pointer(access), self.knob(access.index.1), access.size);
        let offset = match access.index.0 {
            Index::Long => self.set("%d", "shl.b64", &format!("{knob}, {}", size.ilog2())),
            index => {
                let int = self.set("%w", "cvt.u32.u64", &knob);
                self.set("%d", "mul.wide.s32", &format!("{int}, {}", if index == Index::Int { size } else { 1 }))
            }
        };
        let odd = self.set("%w", "and.b32", "%thread, 1");
        let mut extra = self.set("%w", "add.u32", &format!("{odd}, %turn"));
        if access.is_dependent {
            let sum = self.set("%w", "cvt.u32.u64", "%sum");
            let odd = self.set("%w", "and.b32", &format!("{sum}, 1"));
            extra = self.set("%w", "add.u32", &format!("{extra}, {odd}"));
        }
        let moved = self.set("%d", "mad.wide.u32", &format!("{extra}, {size}, {pointer}"));
        let address = self.set("%d", "add.s64", &format!("{moved}, {offset}"));
        if access.is_narrow { self.set("%w", "cvt.u32.u64", &address) } else { address }
    }

    fn access(&mut self, access: &Access) {
        let address = self.address(access);
        let guard = access.condition.map_or_else(String::new, |knob| format!("@!{} ", self.is_zero(knob)));
        if !access.is_in_function {
            self.body += &accesses(access, &address, &guard);
            return;
        }
        let function = self.name("function");
        self.functions += &format!(
            ".func (.param .b64 result) {function}(.param .b64 address, .param .b64 sum) {{
            .reg .b64 %address, %sum; ld.param.u64 %address, [address]; ld.param.u64 %sum, [sum];
            {}st.param.u64 [result], %sum; ret; }}\n",
            accesses(access, "%address", "")
        );
        self.body += &format!(
            "{{ .param .b64 result, address, sum; st.param.b64 [address], {address}; st.param.b64 [sum], %sum;
            {guard}call (result), {function}, (address, sum); ld.param.b64 %wide, [result]; {guard}mov.b64 %sum, %wide; }}\n"
        );
    }
}

/// The accesses themselves, each of which leaves a value to fold into the sum.
fn accesses(access: &Access, address: &str, guard: &str) -> String {
    let space = if access.is_generic { String::new() } else { format!(".{}", access.memory.space()) };
    let one = |&(offset, line): &(i64, u32)| {
        let (at, bits) = (format!("[{address}+{offset}]"), 8 * access.size);
        let code = match (access.operation, bits) {
            (Operation::Load, 128) => {
                format!("ld{space}.v2.u64 {{%value, %other}}, {at}; xor.b64 %value, %value, %other;")
            }
            (Operation::Load, _) => format!("ld{space}.u{bits} %value, {at};"),
            (Operation::Store, 128) => format!("st{space}.v2.u64 {at}, {{%sum, %sum}}; mov.u64 %value, 1;"),
            (Operation::Store, _) => format!("st{space}.u{bits} {at}, %sum; mov.u64 %value, 1;"),
            (Operation::Atomic, 64) => format!("atom{space}.add.u64 %value, {at}, %sum;"),
            (Operation::Atomic, _) => {
                format!("cvt.u32.u64 %term, %sum; atom{space}.add.u32 %term, {at}, %term; cvt.u64.u32 %value, %term;")
            }
        };
        let code = code + " mad.lo.u64 %sum, %sum, 31, %value;";
        let code: String = code.split_inclusive(';').map(|instruction| format!("{guard}{instruction}")).collect();
        format!(".loc 1 {line} 0\n{{ .reg .b64 %value, %other; .reg .b32 %term; {code} }}\n")
    };
    access.offsets.iter().map(one).collect()
}
