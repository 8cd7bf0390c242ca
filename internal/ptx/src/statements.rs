//! Parses a function's body.

use crate::lexer::{Kind, Tokens};
use crate::{Error, Instruction, Location, Operand, Position, Statement};

impl Tokens<'_> {
    /// The statements up to and including a closing brace.
    pub fn block(&mut self) -> Result<Vec<Statement>, Error> {
        let mut body = Vec::new();
        while !self.eat("}") {
            if self.eat("{") {
                body.push(Statement::Block(self.nested(Self::block)?));
            } else if self.eat(".loc") {
                body.push(Statement::Location(self.location()?));
            } else if self.eat(".pragma") {
                body.push(Statement::Pragma(self.until(";", Self::string)?));
            } else if self.peek().kind == Kind::Dotted {
                body.extend(self.variables(None)?.into_iter().map(Statement::Variable));
            } else if self.ahead(1).text == ":" {
                body.push(self.labelled()?);
            } else if !self.eat(";") {
                body.push(Statement::Instruction(self.instruction()?));
            }
        }
        Ok(body)
    }

    fn labelled(&mut self) -> Result<Statement, Error> {
        let label = self.name()?;
        self.advance();
        Ok(if self.eat(".callprototype") {
            let signature = self.signature()?;
            self.require(";").map(|()| Statement::Prototype(label, Box::new(signature)))?
        } else if self.eat(".branchtargets") {
            Statement::BranchTargets(label, self.until(";", Self::name)?)
        } else if self.eat(".calltargets") {
            Statement::CallTargets(label, self.until(";", Self::name)?)
        } else {
            Statement::Label(label)
        })
    }

    fn position(&mut self) -> Result<Position, Error> {
        Ok(Position { file: self.number()?, line: self.number()?, column: self.number()? })
    }

    fn location(&mut self) -> Result<Location, Error> {
        let position = self.position()?;
        if !self.eat(",") {
            return Ok(Location { position, inlined: None });
        }
        self.require("function_name")?;
        let function = self.operand()?;
        self.require(",")?;
        self.require("inlined_at")?;
        Ok(Location { position, inlined: Some((function, self.position()?)) })
    }

    fn instruction(&mut self) -> Result<Instruction, Error> {
        let line = self.peek().line;
        let guard = match self.eat("@") {
            true if self.eat("!") => Some(Operand::Not(self.name()?)),
            true => Some(Operand::Name(self.name()?)),
            false => None,
        };
        let opcode = self.name().map_err(|_| self.expected("an instruction or `}`"))?;
        let modifiers = std::iter::from_fn(|| self.keyword(|name| Some(name.into()))).collect();
        self.is_in_call = opcode == "call";
        let operands = self.until(";", Self::operand)?;
        self.is_in_call = false;
        Ok(Instruction { line, guard, opcode, modifiers, operands })
    }
}
