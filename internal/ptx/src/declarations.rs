//! Parses a module, and its declarations of variables and functions.

use crate::lexer::{Kind, Tokens};
use crate::{Error, Function, Item, Linkage, Module, Space, Type, Variable};

const FUNCTION_ATTRIBUTES: &[&str] = &[
    "abi_preserve",
    "abi_preserve_control",
    "blocksareclusters",
    "explicitcluster",
    "maxclusterrank",
    "maxnctapersm",
    "maxnreg",
    "maxntid",
    "minnctapersm",
    "noreturn",
    "reqnctapercluster",
    "reqntid",
];

impl Tokens<'_> {
    pub fn module(&mut self) -> Result<Module, Error> {
        self.require(".version")?;
        let parts = self.peek().text.split_once('.');
        let version = parts.and_then(|(major, minor)| Some((major.parse().ok()?, minor.parse().ok()?)));
        let version = version.ok_or_else(|| self.expected("a version, such as 8.0"))?;
        self.advance();
        self.require(".target")?;
        let target = self.several(Self::name)?;
        let address_size = self.eat(".address_size").then(|| self.number()).transpose()?;
        let mut items = Vec::new();
        while self.peek().kind != Kind::End {
            self.item(&mut items)?;
        }
        Ok(Module { version, target, address_size, items })
    }

    fn item(&mut self, items: &mut Vec<Item>) -> Result<(), Error> {
        let linkage = self.keyword(Linkage::named);
        if self.peek().text.strip_prefix('.').and_then(Space::named).is_some() {
            items.extend(self.variables(linkage)?.into_iter().map(Item::Variable));
            return Ok(());
        }
        let is_kernel = self.eat(".entry");
        items.push(if is_kernel || self.eat(".func") {
            let mut function = Function { linkage, is_kernel, ..self.signature()? };
            if !self.eat(";") {
                self.require("{")?;
                function.body = Some(self.block()?);
            }
            Item::Function(function)
        } else if linkage.is_some() {
            return Err(self.expected("a variable or a function"));
        } else if self.eat(".file") {
            let file = Item::File(self.number()?, self.string()?);
            // A time and a size may follow, which only a debugger reads.
            while self.eat(",") {
                self.number::<u64>()?;
            }
            file
        } else if self.eat(".alias") {
            let name = self.name()?;
            self.require(",")?;
            let alias = Item::Alias(name, self.name()?);
            self.require(";").map(|()| alias)?
        } else if self.eat(".pragma") {
            Item::Pragma(self.until(";", Self::string)?)
        } else if self.eat(".section") {
            self.section()?
        } else {
            return Err(self.expected("a variable, a function or a directive"));
        });
        Ok(())
    }

    fn section(&mut self) -> Result<Item, Error> {
        let name = self.keyword(Some).ok_or_else(|| self.expected("a section's name"))?;
        let start = self.peek().offset + 1;
        self.require("{")?;
        while !matches!(self.peek().text, "}" | "") {
            self.advance();
        }
        let end = self.peek().offset;
        self.require("}").map(|()| Item::Section(name.into(), self.source[start..end].into()))
    }

    /// What follows `.func`, `.entry` or `.callprototype`, up to the body.
    pub fn signature(&mut self) -> Result<Function, Error> {
        let list = |tokens: &mut Self| match tokens.eat("(") {
            true => tokens.until(")", |tokens| tokens.specifiers(None).and_then(|shape| tokens.declarator(shape))),
            false => Ok(Vec::new()),
        };
        let (results, name, parameters) = (list(self)?, self.name()?, list(self)?);
        let mut attributes = Vec::new();
        while let Some(name) = self.keyword(|name| FUNCTION_ATTRIBUTES.contains(&name).then_some(name)) {
            let numbers = if self.peek().kind == Kind::Number { self.several(Self::number)? } else { Vec::new() };
            attributes.push((name.into(), numbers));
        }
        Ok(Function { linkage: None, is_kernel: false, name, results, parameters, attributes, body: None })
    }

    /// A declaration, such as `.reg .b32 a, b;`.
    pub fn variables(&mut self, linkage: Option<Linkage>) -> Result<Vec<Variable>, Error> {
        let shape = self.specifiers(linkage)?;
        let variables = self.several(|tokens| tokens.declarator(shape.clone()))?;
        self.require(";").map(|()| variables)
    }

    fn alignment(&mut self) -> Result<Option<u64>, Error> {
        match self.eat(".align").then(|| self.number::<u64>()).transpose()? {
            Some(bytes) if !bytes.is_power_of_two() => Err(self.error(format!("{bytes} is not an alignment"))),
            alignment => Ok(alignment),
        }
    }

    /// A variable with no name yet.
    fn specifiers(&mut self, linkage: Option<Linkage>) -> Result<Variable, Error> {
        let space = self.keyword(Space::named).ok_or_else(|| self.expected("a state space"))?;
        let (mut is_managed, mut align, mut vector, mut ty, mut pointee) = (false, None, None, None, None);
        loop {
            if self.eat(".attribute") {
                ["(", ".managed", ")"].iter().try_for_each(|text| self.require(text))?;
                is_managed = true;
            } else if self.eat(".ptr") {
                pointee = Some((self.keyword(Space::named), self.alignment()?));
            } else if let Some(bytes) = self.alignment()? {
                align = Some(bytes);
            } else if let Some(length) = self.keyword(|name| name.strip_prefix('v')?.parse().ok()) {
                vector = Some(length);
            } else if let Some(found) = self.keyword(|name| Type::named(name).filter(|_| ty.is_none())) {
                ty = Some(found);
            } else {
                break;
            }
        }
        let ty = ty.ok_or_else(|| self.expected("a type"))?;
        let (name, count, dimensions, initializer) = Default::default();
        Ok(Variable { linkage, space, is_managed, align, vector, ty, pointee, name, count, dimensions, initializer })
    }

    fn declarator(&mut self, mut variable: Variable) -> Result<Variable, Error> {
        variable.name = self.name()?;
        if self.eat("<") {
            variable.count = Some(self.number()?);
            self.require(">")?;
        }
        while self.eat("[") {
            variable.dimensions.push((self.peek().text != "]").then(|| self.number()).transpose()?);
            self.require("]")?;
        }
        variable.initializer = self.eat("=").then(|| self.operand()).transpose()?;
        Ok(variable)
    }
}
