//! Writes the checks of a batch of accesses.
//!
//! An access is inside a region if `address - start < limit` with no sign, where the limit leaves room for its size.
//! Accesses that differ only by constants share one comparison. Every check is exact, so a batch that fails has a stray
//! access, and code that is off the usual path then finds which.

use crate::code::Code;
use crate::output::{Text, emit};
use crate::regions::{Extent, Region};
use crate::registers::bits;
use crate::report::{self, Sites};
use crate::schedule::Access;
use crate::trace::Trace;
use cuda_ptx::{Operand, Type};
use std::collections::{HashMap, HashSet};

/// What a comparison needs to know of a region.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Bounds {
    region: usize,
    is_generic: bool,
    /// Of an address, in bytes.
    width: u64,
    /// The bytes that must fit.
    span: u64,
    /// The limit is 0 unless the region's start is a multiple of this.
    alignment: u64,
}

/// Accesses that share a check: `first` has the lowest offset, and together they cover `span` bytes.
#[derive(Clone, Copy)]
struct Group<'a> {
    first: &'a Access,
    span: u64,
}

pub(crate) struct Checker<'a> {
    pub code: Code,
    pub trace: &'a Trace<'a>,
    pub sites: Sites<'a>,
    /// Runs once, before the kernel's own code.
    pub prologue: Text,
    /// Runs only after a check has failed.
    pub cold: Text,
    /// The start and the limit, as the prologue has computed them.
    known: HashMap<Bounds, [String; 2]>,
}

impl<'a> Checker<'a> {
    pub fn new(code: Code, trace: &'a Trace<'a>, sites: Sites<'a>) -> Self {
        Self { code, trace, sites, prologue: Text::default(), cold: Text::default(), known: HashMap::new() }
    }

    pub fn batch(&mut self, accesses: &[Access], hot: &mut Text) {
        let mut passed: Option<String> = None;
        for group in self.groups(accesses) {
            let next = self.check(group, hot, true);
            passed.iter().for_each(|earlier| emit!(hot, "and.pred {next}, {next}, {earlier};"));
            passed = Some(next);
        }
        let (Some(passed), label) = (passed, self.code.fresh("stray")) else { return };
        emit!(hot, "@!{passed} bra {label};");

        let mut cold = std::mem::take(&mut self.cold);
        emit!(cold, "{label}:");
        self.disguise(accesses, &mut cold);
        for (n, access) in accesses.iter().enumerate() {
            self.describe(access, &mut cold);
            if n + 1 < accesses.len() {
                let passed = self.check(Group { first: access, span: access.used.size }, &mut cold, false);
                emit!(cold, "@!{passed} bra {};", report::LABEL);
            }
        }
        emit!(cold, "bra {};", report::LABEL);
        self.cold = cold;
    }

    /// Mixes into each address a zero that ptxas does not know to be one. It would otherwise keep the batch's own
    /// differences in registers for the code that follows, which costs the usual path some occupancy.
    fn disguise(&mut self, accesses: &[Access], out: &mut Text) {
        let ([zero, lower], [wide]) = (self.code.registers(Type::B32), self.code.registers(Type::B64));
        emit!(out, "mov.u32 {zero}, %lanemask_eq; mov.u32 {lower}, %lanemask_lt; and.b32 {zero}, {zero}, {lower};");
        emit!(out, "cvt.u64.u32 {wide}, {zero};");
        let mut seen = HashSet::new();
        for access in accesses.iter().filter(|it| seen.insert(&it.register)) {
            let (register, width) = (&access.register, self.width(access));
            emit!(out, "xor.b{} {register}, {register}, {};", 8 * width, if width == 4 { &zero } else { &wide });
        }
    }

    fn groups<'b>(&self, accesses: &'b [Access]) -> Vec<Group<'b>> {
        let mut groups: Vec<Group> = Vec::new();
        for access in accesses {
            let (Access { register, offset, used, guard, .. }, size) = (access, access.used.size);
            // Untraced accesses from one register may each be in a different region.
            let is_traced = self.trace.pointee(register, used).is_some();
            let is_alike = |Group { first, .. }: &&mut Group| {
                (&first.register, &first.used, &first.guard) == (register, used, guard)
                    && (first.offset - offset) % used.alignment as i64 == 0
            };
            match groups.iter_mut().find(is_alike).filter(|_| is_traced) {
                Some(group) => {
                    let end = (group.first.offset + group.span as i64).max(offset + size as i64);
                    group.first = if *offset < group.first.offset { access } else { group.first };
                    group.span = (end - group.first.offset) as u64;
                }
                None => groups.push(Group { first: access, span: size }),
            }
        }
        groups
    }

    /// Returns the predicate that says whether all of `group` may happen.
    fn check(&mut self, Group { first, span }: Group, out: &mut Text, is_hot: bool) -> String {
        let (Access { register, offset, used, guard, .. }, all) = (first, &self.trace.regions.all);
        let (traced, width) = (self.trace.pointee(register, used), self.width(first));
        let is_offset_aligned =
            traced.is_some_and(|(_, zeros)| used.alignment <= 1 << zeros) && offset % used.alignment as i64 == 0;
        // A slice's start is tested once for all accesses, in its limit.
        let is_aligned = is_offset_aligned
            && traced.is_some_and(|(it, _)| is_slice(&all[it]) || all[it].alignment % used.alignment == 0);

        let ([address], [passed], n) = (self.code.registers(bits(width)), self.code.registers(Type::Pred), 8 * width);
        emit!(out, "add.s{n} {address}, {register}, {offset}; mov.pred {passed}, 0;");
        let candidates = traced.map_or(0..all.len(), |(region, _)| region..region + 1);
        for (tried, region) in candidates.filter(|&it| all[it].permits(used) && all[it].is_exposed).enumerate() {
            let alignment = if is_aligned && is_slice(&all[region]) { used.alignment } else { 1 };
            let bounds = Bounds { region, is_generic: used.space.is_none(), width, span, alignment };
            let [start, limit] = if is_hot { self.known_bounds(bounds) } else { self.bounds(bounds, out) };
            let [inside] = self.code.registers(bits(width));
            emit!(out, "sub.s{n} {inside}, {address}, {start};");
            // ptxas joins a plain comparison with the batch's `and`, and does not see that an `or` with false is one.
            match tried {
                0 => emit!(out, "setp.lt.u{n} {passed}, {inside}, {limit};"),
                _ => emit!(out, "setp.lt.or.u{n} {passed}, {inside}, {limit}, {passed};"),
            }
        }
        if !is_aligned && used.alignment > 1 {
            let [low] = self.code.registers(bits(width));
            emit!(
                out,
                "and.b{n} {low}, {address}, {}; setp.eq.and.u{n} {passed}, {low}, 0, {passed};",
                used.alignment - 1
            );
        }
        match guard {
            Some(Operand::Not(skips)) => emit!(out, "or.pred {passed}, {passed}, {skips};"),
            Some(runs) => emit!(out, "@!{runs} mov.pred {passed}, 1;"),
            None => {}
        }
        passed
    }

    fn width(&self, access: &Access) -> u64 {
        self.code.registers.get(&access.register).map_or(8, |ty| ty.size())
    }

    fn known_bounds(&mut self, bounds: Bounds) -> [String; 2] {
        if let Some(known) = self.known.get(&bounds) {
            return known.clone();
        }
        let mut prologue = std::mem::take(&mut self.prologue);
        let computed = self.bounds(bounds, &mut prologue);
        self.prologue = prologue;
        self.known.entry(bounds).or_insert(computed).clone()
    }

    /// Returns the start and the limit.
    fn bounds(&mut self, Bounds { region, is_generic, width, span, alignment }: Bounds, out: &mut Text) -> [String; 2] {
        let ([start, length], n) = (self.place(region, is_generic, width, out), 8 * width);
        if let Extent::Fixed(size) = self.trace.regions.all[region].extent {
            return [start, (size + 1).saturating_sub(span).to_string()];
        }
        let [limit] = self.code.registers(bits(width));
        if span == alignment {
            // The offset is a multiple of the span too, so this shorter form means the same.
            emit!(out, "and.b{n} {limit}, {length}, -{span};");
        } else {
            emit!(out, "sub.s{n} {limit}, {length}, {}; max.s{n} {limit}, {limit}, 0;", span - 1);
        }
        if alignment > 1 {
            let ([low], [is_aligned]) = (self.code.registers(bits(width)), self.code.registers(Type::Pred));
            emit!(out, "and.b{n} {low}, {start}, {}; setp.eq.u{n} {is_aligned}, {low}, 0;", alignment - 1);
            emit!(out, "selp.b{n} {limit}, {limit}, 0, {is_aligned};");
        }
        [start, limit]
    }

    /// Returns a region's start and its length.
    fn place(&mut self, region: usize, is_generic: bool, width: u64, out: &mut Text) -> [String; 2] {
        let Region { name, space, extent, .. } = &self.trace.regions.all[region];
        let ([start, length], n) = (self.code.registers(bits(width)), 8 * width);
        match *extent {
            Extent::Slice(index, offset) => {
                emit!(
                    out,
                    "ld.param.u64 {start}, [{name}+{offset}]; ld.param.u64 {length}, {};",
                    report::length(index)
                );
                if !is_generic {
                    emit!(out, "cvta.to.global.u64 {start}, {start};");
                }
                return [start, length];
            }
            Extent::Fixed(size) => emit!(out, "mov.u{n} {length}, {size};"),
            Extent::DynamicShared => {
                let [size] = self.code.registers(Type::B32);
                emit!(out, "mov.u32 {size}, %dynamic_smem_size; cvt.u{n}.u32 {length}, {size};");
            }
        }
        emit!(out, "mov.u{n} {start}, {name};");
        if is_generic {
            emit!(out, "cvta{space}.u64 {start}, {start};");
        }
        [start, length]
    }

    /// Sets the registers from which the record is filled.
    fn describe(&mut self, access: &Access, out: &mut Text) {
        let (Access { register, offset, used, line, .. }, width) = (access, self.width(access));
        let traced = self.trace.pointee(register, used).map(|found| found.0);
        let [start, length] = match traced {
            Some(region) => self.place(region, used.space.is_none(), width, out),
            None => ["0".into(), "0".into()],
        };
        let site = self.sites.access(used, traced.map(|it| &self.trace.regions.all[it]), line);
        let ([inside], n) = (self.code.registers(bits(width)), 8 * width);
        emit!(out, "add.s{n} {inside}, {register}, {offset}; sub.s{n} {inside}, {inside}, {start};");
        emit!(out, "cvt.s64.s{n} {}, {inside}; cvt.u64.u{n} {}, {length};", report::OFFSET, report::LENGTH);
        emit!(out, "mov.u32 {}, {site};", report::SITE);
    }
}

fn is_slice(region: &Region) -> bool {
    matches!(region.extent, Extent::Slice(..))
}
