//! Reads a kernel's signature, once for each of its instances.

use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Error, GenericParam, Generics, Ident, Result, Token};

use super::attributes;
use super::scope::{Meaning, Scope};
use crate::{Formula, Instance, Item, Kernel, Kind, Parameter, Passing, Type};

/// Each instance takes the C++ compiler a noticeable time, so more than this is surely a mistake.
const MAX_INSTANCES: usize = 1024;

impl Kernel {
    /// Reads what follows the kernel's name.
    pub(crate) fn parse(input: ParseStream<'_>, mut item: Item, safe: bool, scope: &mut Scope<'_>) -> Result<Self> {
        let mut generics: Generics = input.parse()?;
        let list;
        syn::parenthesized!(list in input);
        let list: proc_macro2::TokenStream = list.parse()?;
        let output = input.parse::<Option<Token![->]>>()?.map(|_| input.parse::<syn::Type>()).transpose()?;
        generics.where_clause = input.parse()?;

        let attrs = &mut item.attrs;
        let formula = |attr: &Attribute| {
            Ok(Formula { expression: attr.parse_args()?, span: attr.meta.require_list()?.delimiter.span().join() })
        };
        let requires = attributes::take_all(attrs, "requires").iter().map(formula).collect::<Result<_>>()?;
        let shape = attributes::take(attrs, "launch")?.as_ref().map(formula).transpose()?;
        let (handle, is_host) = (attributes::ident(attrs, "handle")?, attributes::flag(attrs, "host")?);
        let lists = attributes::take_all(attrs, "instances");
        let mut kernel = Self { item, safe, is_host, generics, instances: Vec::new(), requires, shape, handle };
        if is_host && (kernel.shape.is_some() || kernel.handle.is_some()) {
            return Err(kernel.error("is a host launcher, which has no `launch` and no `handle`"));
        }
        if let Some(output) = output.as_ref().filter(|_| !is_host) {
            return Err(Error::new_spanned(output, "a kernel returns nothing: give it a `&mut [T]` for its result"));
        }

        for arguments in kernel.combinations(&lists, scope)? {
            let outer = scope.own.len();
            scope.own.extend(kernel.generic_names().cloned().zip(arguments.clone()));
            let mut parameters = (|input: ParseStream<'_>| parse_list(input, scope)).parse2(list.clone())?;
            let output = output.as_ref().map(|output| Type::parse_element(output, scope)).transpose()?;
            scope.own.truncate(outer);
            Parameter::link(&mut parameters, "parameter", &format!("kernel `{}`", kernel.item.ident))?;
            parameters.iter().try_for_each(|parameter| kernel.check(parameter))?;
            kernel.instances.push(Instance { name: kernel.instance_name(&arguments), arguments, parameters, output });
        }
        Ok(kernel)
    }

    fn error(&self, why: &str) -> Error {
        Error::new(self.item.ident.span(), format!("`{}` {why}", self.item.ident))
    }

    /// The names of its generic parameters.
    pub fn generic_names(&self) -> impl Iterator<Item = &Ident> {
        self.generics.params.iter().filter_map(|parameter| match parameter {
            GenericParam::Type(ty) => Some(&ty.ident),
            GenericParam::Const(constant) => Some(&constant.ident),
            GenericParam::Lifetime(_) => None,
        })
    }

    /// The arguments of each instance. An attribute stands for every combination of its lists.
    fn combinations(&self, attrs: &[Attribute], scope: &mut Scope<'_>) -> Result<Vec<Vec<Meaning>>> {
        if self.generics.lifetimes().next().is_some() {
            return Err(self.error("needs no lifetimes: leave them out"));
        }
        let example: Vec<_> = self.generic_names().map(|name| format!("{name} = [..]")).collect();
        let usage =
            || self.error(&format!("is generic, so list its instances: `#[instances({})]`", example.join(", ")));
        match (attrs.is_empty(), example.is_empty()) {
            (true, true) => return Ok(vec![Vec::new()]),
            (true, false) => return Err(usage()),
            (false, true) => return Err(self.error("has instances, so give it generic parameters like `<T>`")),
            (false, false) => {}
        }
        let mut all = Vec::new();
        for attr in attrs {
            let mut lists = vec![Vec::new(); example.len()];
            attr.parse_nested_meta(|meta| {
                let at = self.generic_names().position(|name| meta.path.is_ident(name)).ok_or_else(usage)?;
                let (values, list);
                list = meta.value()?;
                syn::bracketed!(values in list);
                while !values.is_empty() {
                    lists[at].push(parse_argument(&values, &self.generics.params[at], scope)?);
                    if !values.is_empty() {
                        values.parse::<Token![,]>()?;
                    }
                }
                Ok(())
            })?;
            let count = lists.iter().fold(1, |count: usize, list| count.saturating_mul(list.len()));
            if count == 0 {
                return Err(usage());
            } else if count > MAX_INSTANCES - all.len() {
                return Err(self.error(&format!("has more than {MAX_INSTANCES} instances: list those that are used")));
            }
            all.extend(lists.iter().fold(vec![Vec::new()], |starts, list| {
                let extend =
                    |start: &Vec<Meaning>| list.iter().map(|next| [start, &[next.clone()][..]].concat()).collect();
                starts.iter().flat_map::<Vec<_>, _>(extend).collect()
            }));
        }
        Ok(all)
    }

    /// The C++ name with its template arguments: in their places if `#[name]` has a list, and otherwise in Rust's order.
    fn instance_name(&self, arguments: &[Meaning]) -> String {
        let spell = |(argument, parameter): (&Meaning, &GenericParam)| match (argument, parameter) {
            (Meaning::Type(ty), _) => ty.cpp(),
            (Meaning::Constant(value), GenericParam::Const(constant)) if is_bool(&constant.ty) => {
                (*value != 0).to_string()
            }
            (Meaning::Constant(value), _) => value.to_string(),
        };
        let arguments: Vec<_> = arguments.iter().zip(&self.generics.params).map(spell).collect();
        match &self.item.name {
            name if arguments.is_empty() => name.clone(),
            name if !name.contains('<') => format!("{name}<{}>", arguments.join(", ")),
            name => {
                let is_gap = |c: char| !c.is_alphanumeric() && c != '_';
                let substitute = |piece: &str| {
                    let word = piece.trim_end_matches(is_gap);
                    let at = self.generic_names().position(|name| name.unraw() == word);
                    at.map_or(piece.to_owned(), |at| piece.replacen(word, &arguments[at], 1))
                };
                name.split_inclusive(is_gap).map(substitute).collect()
            }
        }
    }

    fn check(&self, parameter @ Parameter { ident, ty, passing }: &Parameter) -> Result<()> {
        let why = match passing {
            Passing::Value if matches!(ty.kind, Kind::Array(..)) => {
                "is an array, which C++ passes as a pointer: use a slice"
            }
            Passing::Stream if !self.is_host => "is a stream, which only a `#[host]` launcher takes",
            _ if self.safe && parameter.has_raw_pointer() => {
                "holds a raw pointer, which cannot be checked: use a slice, or declare the kernel `unsafe fn`"
            }
            _ => return Ok(()),
        };
        Err(Error::new(ident.span(), format!("parameter `{ident}` of kernel `{}` {why}", self.item.ident)))
    }
}

fn is_bool(ty: &syn::Type) -> bool {
    matches!(ty, syn::Type::Path(path) if path.path.is_ident("bool"))
}

fn parse_argument(input: ParseStream<'_>, parameter: &GenericParam, scope: &mut Scope<'_>) -> Result<Meaning> {
    if let GenericParam::Const(_) = parameter {
        return scope.evaluate(&input.parse()?).map(Meaning::Constant);
    }
    let written = input.parse()?;
    match Type::parse_element(&written, scope)? {
        ty if ty.is("bool") => {
            Err(Error::new_spanned(written, "`bool` has buffers of its own: declare that instance by itself"))
        }
        ty => Ok(Meaning::Type(ty)),
    }
}

fn parse_list(input: ParseStream<'_>, scope: &mut Scope<'_>) -> Result<Vec<Parameter>> {
    let mut parameters = Vec::new();
    while !input.is_empty() {
        let mut attrs = input.call(Attribute::parse_outer)?;
        let (ident, _, ty) = (input.parse()?, input.parse::<Token![:]>()?, input.parse()?);
        parameters.push(Parameter::parse(&mut attrs, ident, &ty, scope)?);
        if let Some(other) = attrs.first() {
            let known = "`len`, `lens`, `width`, `height`, `pitch`, `pitch_bytes`, `in_place` and `stream`";
            return Err(Error::new_spanned(other, format!("a parameter takes only the attributes {known}")));
        }
        if !input.is_empty() {
            input.parse::<Token![,]>()?;
        }
    }
    Ok(parameters)
}
