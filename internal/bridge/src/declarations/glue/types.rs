//! The checks of structs and enums.

use super::Writer;
use crate::diagnose::FOUND;
use crate::{Enum, Item, Kind, Struct, Type};

impl Writer<'_> {
    /// Checks the structs and enums inside `ty`, and includes the headers that its other parts need.
    pub(super) fn types(&mut self, ty: &Type) {
        for part in ty.parts().into_iter().rev() {
            match &part.kind {
                Kind::Leaf(leaf) if leaf.cpp.contains("half") => self.glue.code("#include <cuda_fp16.h>"),
                Kind::Leaf(leaf) if leaf.cpp.contains("bfloat") => self.glue.code("#include <cuda_bf16.h>"),
                Kind::Struct(layout) if self.types.insert(part.layout()) => self.layout(layout),
                Kind::Enum(declared) if self.types.insert(part.layout()) => self.enumeration(declared),
                _ => {}
            }
        }
    }

    /// Checks that the type exists, and returns its subject and an alias of it.
    fn alias(&mut self, kind: &str, Item { name, ident, .. }: &Item) -> (String, String) {
        let (subject, alias) = (self.subject(kind, ident), format!("cuda_safe_type_{}", self.types.len()));
        let missing = format!(
            "{} has no {kind} `{name}`.\nCheck the spelling, or give its C++ name with `#[name = \"...\"]`.",
            self.block.source()
        );
        self.line(&format!("using {alias} = {name};"), &subject, missing, true);
        (subject, alias)
    }

    fn enumeration(&mut self, Enum { item, repr, variants }: &Enum) {
        let (name, source, (subject, alias)) = (&item.name, self.block.source(), self.alias("enum", item));
        let problem =
            format!("it is an `{repr}` in Rust, but has {FOUND} bytes in {source}.\nGive it a `#[repr]` of that size.");
        self.assert("equal", &format!("{}, sizeof({alias})", repr.size()), &subject, problem);
        for (index, variant) in variants.iter().enumerate() {
            let (ident, value, member) = (&variant.ident, variant.value, &variant.name);
            let missing = format!(
                "`{name}` in {source} has no `{member}`.\nGive the variant's C++ name with `#[name = \"...\"]`."
            );
            self.line(
                &format!("using {alias}_variant_{index} = decltype({alias}::{member});"),
                &subject,
                missing,
                true,
            );
            let problem = format!("`{ident}` is {value} in Rust, but {FOUND} in {source}.");
            self.assert(
                "equal",
                &format!("{}, (long long)({}){alias}::{member}", value as i64, repr.cpp()),
                &subject,
                problem,
            );
        }
    }

    fn layout(&mut self, layout: &Struct) {
        let Struct { item: item @ Item { name, .. }, size, align, .. } = layout;
        let (source, (subject, alias)) = (self.block.source(), self.alias("struct", item));

        let mut bindings = Vec::new();
        for (field, member) in layout.fields.iter().filter_map(|field| Some((field, field.name.as_ref()?))) {
            let (ident, ty, offset) = (&field.parameter.ident, &field.parameter.ty, field.offset);
            // nvcc reports a type by the alias that it was given as, so the checks use none.
            let (actual, local) = (format!("decltype({alias}::{member})"), format!("{alias}_field_{}", bindings.len()));
            let missing = format!("`{name}` in {source} has no public field `{member}`.");
            self.line(&format!("using {local} = {actual};"), &subject, missing, true);
            let problem =
                format!("field `{ident}` is `{}` in Rust, but `{FOUND}` in {source}.", field.parameter.spelling());
            self.assert("same_value", &format!("{}, {actual}", ty.cpp()), &subject, problem);
            let problem = format!("field `{ident}` is at byte {offset} in Rust, but at byte {FOUND} in {source}.");
            // NVRTC 12.0 cannot take an offset inside a template's arguments.
            let found = format!("cuda_safe_offset_{}", self.glue.lines);
            self.glue.code(&format!("constexpr long long {found} = CUDA_SAFE_OFFSET({alias}, {member});"));
            self.assert("equal", &format!("{offset}, {found}"), &subject, problem);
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
