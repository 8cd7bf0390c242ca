//! Parses operands, initializers and constant expressions.

use crate::lexer::{Kind, Tokens};
use crate::{Error, Operand};

/// The binary operators, from the loosest to the tightest.
const PRECEDENCE: &[&[&str]] = &[&["|"], &["^"], &["&"], &["<<", ">>"], &["+", "-"], &["*", "/", "%"]];

fn literal(text: &str) -> Option<Operand> {
    let integer = |digits: &str, radix| {
        u64::from_str_radix(digits.strip_suffix('U').unwrap_or(digits), radix).ok().map(|n| Operand::Integer(n as i64))
    };
    match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => integer(&text[2..], 16),
        [b'0', b'b' | b'B', ..] => integer(&text[2..], 2),
        [b'0', b'f' | b'F', ..] if text.len() == 10 => u32::from_str_radix(&text[2..], 16).ok().map(Operand::F32),
        [b'0', b'd' | b'D', ..] if text.len() == 18 => u64::from_str_radix(&text[2..], 16).ok().map(Operand::F64),
        _ if text.contains(['.', 'e', 'E']) => text.parse().ok().map(|value: f64| Operand::F64(value.to_bits())),
        [b'0', ..] => integer(text, 8),
        _ => integer(text, 10),
    }
}

fn apply(operator: &str, left: Operand, right: Operand) -> Option<Operand> {
    use Operand::{Generic, Integer, Name, Offset, Pair};
    Some(match (operator, left, right) {
        ("|", left @ (Name(_) | Operand::Vector(_)), right @ Name(_)) => Pair(Box::new([left, right])),
        ("-", left, Integer(b)) => return apply("+", left, Integer(b.wrapping_neg())),
        ("+", Name(name), Integer(b)) => Offset(name, b),
        ("+", Offset(name, a), Integer(b)) => Offset(name, a.wrapping_add(b)),
        ("+", Generic(name, a), Integer(b)) => Generic(name, a.wrapping_add(b)),
        (_, Integer(a), Integer(b)) => Integer(match operator {
            "|" => a | b,
            "^" => a ^ b,
            "&" => a & b,
            "<<" => a.checked_shl(b.try_into().ok()?)?,
            // Whether a negative operand was meant as unsigned is not kept, so it is refused.
            ">>" if a >= 0 => a.checked_shr(b.try_into().ok()?)?,
            "+" => a.wrapping_add(b),
            "*" => a.wrapping_mul(b),
            "/" if a >= 0 && b > 0 => a / b,
            "%" if a >= 0 && b > 0 => a % b,
            _ => return None,
        }),
        _ => return None,
    })
}

impl Tokens<'_> {
    pub fn operand(&mut self) -> Result<Operand, Error> {
        self.binary(0)
    }

    /// A number that is not negative, and fits a `T`.
    pub fn number<T: TryFrom<i64>>(&mut self) -> Result<T, Error> {
        let value = match (self.peek().kind, literal(self.peek().text)) {
            (Kind::Number, Some(Operand::Integer(value @ 0..))) => T::try_from(value).ok(),
            _ => None,
        };
        let value = value.ok_or_else(|| self.expected("a whole number in range"))?;
        self.advance();
        Ok(value)
    }

    /// An expression whose operators are at least as tight as `PRECEDENCE[level]`.
    fn binary(&mut self, level: usize) -> Result<Operand, Error> {
        let mut left = self.nested(Self::unary)?;
        while let Some(found) = (level..PRECEDENCE.len()).find(|&at| PRECEDENCE[at].contains(&self.peek().text)) {
            let operator = self.advance();
            left = apply(operator.text, left, self.binary(found + 1)?).ok_or_else(|| Error {
                line: operator.line,
                message: format!("`{}` cannot be applied to these operands", operator.text),
            })?;
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<Operand, Error> {
        let token = self.peek();
        if token.kind == Kind::Name {
            return self.named();
        }
        if token.kind == Kind::Number {
            let value = literal(token.text).ok_or_else(|| self.error(format!("`{}` is not a number", token.text)))?;
            self.advance();
            return match value {
                Operand::Integer(mask) if self.eat("(") => {
                    let address = self.operand()?;
                    self.require(")").map(|()| Operand::Masked(mask as u64, Box::new(address)))
                }
                _ => Ok(value),
            };
        }
        if !["[", "{", "(", "-", "+", "~", "!"].contains(&token.text) {
            return Err(self.expected("an operand"));
        }
        self.advance();
        match token.text {
            "[" => self.until("]", Self::operand).map(Operand::Address),
            "{" => self.until("}", Self::operand).map(Operand::Vector),
            "(" => self.until(")", Self::operand).map(Operand::List),
            sign => match (sign, self.nested(Self::unary).map(unwrapped)?) {
                ("+", value @ (Operand::Integer(_) | Operand::F32(_) | Operand::F64(_))) => Ok(value),
                ("-", Operand::Integer(value)) => Ok(Operand::Integer(value.wrapping_neg())),
                ("-", Operand::F32(bits)) => Ok(Operand::F32(bits ^ 1 << 31)),
                ("-", Operand::F64(bits)) => Ok(Operand::F64(bits ^ 1 << 63)),
                ("~", Operand::Integer(value)) => Ok(Operand::Integer(!value)),
                ("!", Operand::Integer(value)) => Ok(Operand::Integer((value == 0).into())),
                ("!", Operand::Name(name)) => Ok(Operand::Not(name)),
                _ => Err(Error { line: token.line, message: format!("`{sign}` cannot be applied to this operand") }),
            },
        }
        .map(|value| if self.is_in_call { value } else { unwrapped(value) })
    }

    fn named(&mut self) -> Result<Operand, Error> {
        let mut name = self.name()?;
        if name == "generic" && self.eat("(") {
            let variable = self.name()?;
            return self.require(")").map(|()| Operand::Generic(variable, 0));
        }
        // A component touches its name. A directive on the next line does not.
        while self.peek().kind == Kind::Dotted && !self.source[..self.peek().offset].ends_with(char::is_whitespace) {
            name += self.advance().text;
        }
        Ok(Operand::Name(name))
    }
}

/// Outside a call, parentheses only group.
fn unwrapped(operand: Operand) -> Operand {
    match operand {
        Operand::List(mut parts) if parts.len() == 1 => parts.remove(0),
        other => other,
    }
}
