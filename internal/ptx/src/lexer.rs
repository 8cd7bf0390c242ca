//! Cuts text into tokens, and gives the parser its ways to take them.

use crate::Error;

/// Deeper brackets are refused, so that no text can overflow the stack.
const MAX_DEPTH: u32 = 100;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Name,
    /// A directive or a modifier, with its dot.
    Dotted,
    Number,
    /// With its quotes.
    String,
    Punctuation,
    End,
}

#[derive(Clone, Copy)]
pub(crate) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub line: u32,
    pub offset: usize,
}

pub(crate) struct Tokens<'a> {
    pub source: &'a str,
    /// The last is the only [`Kind::End`].
    tokens: Vec<Token<'a>>,
    next: usize,
    depth: u32,
    /// Whether parentheses make a list, and do not group.
    pub is_in_call: bool,
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$')
}

/// The kind and the length of what `rest` starts with. Spaces and comments have no kind.
fn scan(rest: &str) -> Result<(Option<Kind>, usize), String> {
    let bytes = rest.as_bytes();
    let run = |from: usize, test: fn(u8) -> bool| from + bytes[from..].iter().take_while(|&&byte| test(byte)).count();
    Ok(match *bytes {
        [b' ' | b'\t' | b'\r' | b'\n' | 0x0c | 0, ..] => (None, 1),
        [b'/', b'/', ..] => (None, rest.find('\n').unwrap_or(rest.len())),
        [b'/', b'*', ..] => (None, rest[2..].find("*/").ok_or("this comment has no end")? + 4),
        [b'"', ..] => {
            let mut end = 1;
            while *bytes.get(end).filter(|&&byte| byte != b'\n').ok_or("this string has no end")? != b'"' {
                end += 1 + usize::from(bytes[end] == b'\\');
            }
            (Some(Kind::String), end + 1)
        }
        [b'0'..=b'9', ..] => {
            let end = run(0, |byte| is_word(byte) || byte == b'.');
            let mantissa = rest[..end].strip_suffix(['e', 'E']).filter(|digits| digits.parse::<f64>().is_ok());
            let has_sign = mantissa.is_some() && matches!(bytes.get(end), Some(b'+' | b'-'));
            (Some(Kind::Number), if has_sign { run(end + 1, is_word) } else { end })
        }
        [b'.', next, ..] if is_word(next) => {
            let mut end = run(1, is_word);
            while rest[end..].starts_with("::") {
                end = run(end + 2, is_word);
            }
            (Some(Kind::Dotted), end)
        }
        [b'%', next, ..] if is_word(next) => (Some(Kind::Name), run(1, is_word)),
        [first, ..] if is_word(first) => (Some(Kind::Name), run(1, is_word)),
        [b'<', b'<', ..] | [b'>', b'>', ..] => (Some(Kind::Punctuation), 2),
        [first, ..] if b"{}()[]<>,;:=+-*/%&|^~!@".contains(&first) => (Some(Kind::Punctuation), 1),
        _ => return Err(format!("PTX has no character {:?}", rest.chars().next().unwrap_or_default())),
    })
}

impl<'a> Tokens<'a> {
    pub fn of(source: &'a str) -> Result<Self, Error> {
        let source = source.trim_start_matches('\u{feff}');
        let (mut tokens, mut offset, mut line) = (Vec::new(), 0, 1u32);
        while offset < source.len() {
            let (kind, length) = scan(&source[offset..]).map_err(|message| Error { line, message })?;
            let text = &source[offset..offset + length];
            tokens.extend(kind.map(|kind| Token { kind, text, line, offset }));
            line = line.saturating_add(text.bytes().filter(|&byte| byte == b'\n').count() as u32);
            offset += length;
        }
        let line = tokens.last().map_or(1, |last| last.line);
        tokens.push(Token { kind: Kind::End, text: "", line, offset });
        Ok(Self { source, tokens, next: 0, depth: 0, is_in_call: false })
    }

    pub fn ahead(&self, count: usize) -> Token<'a> {
        self.tokens[(self.next + count).min(self.tokens.len() - 1)]
    }

    pub fn peek(&self) -> Token<'a> {
        self.ahead(0)
    }

    pub fn advance(&mut self) -> Token<'a> {
        self.next += 1;
        self.tokens[(self.next - 1).min(self.tokens.len() - 1)]
    }

    pub fn error(&self, message: String) -> Error {
        Error { line: self.peek().line, message }
    }

    pub fn expected(&self, what: &str) -> Error {
        self.error(match self.peek() {
            Token { kind: Kind::End, .. } => format!("expected {what}, but the text ends"),
            Token { text, .. } => format!("expected {what}, but found `{text}`"),
        })
    }

    /// Takes the next token if it is `text`.
    pub fn eat(&mut self, text: &str) -> bool {
        let is_next = self.peek().text == text;
        self.next += usize::from(is_next);
        is_next
    }

    pub fn require(&mut self, text: &str) -> Result<(), Error> {
        if self.eat(text) { Ok(()) } else { Err(self.expected(&format!("`{text}`"))) }
    }

    /// Takes the next token if it has a dot, and `read` knows the rest.
    pub fn keyword<T>(&mut self, read: impl FnOnce(&'a str) -> Option<T>) -> Option<T> {
        let value = read(self.peek().text.strip_prefix('.')?)?;
        self.next += 1;
        Some(value)
    }

    pub fn name(&mut self) -> Result<String, Error> {
        if self.peek().kind == Kind::Name { Ok(self.advance().text.into()) } else { Err(self.expected("a name")) }
    }

    pub fn string(&mut self) -> Result<String, Error> {
        if self.peek().kind != Kind::String {
            return Err(self.expected("a string"));
        }
        let text = self.advance().text;
        Ok(text[1..text.len() - 1].into())
    }

    /// One or more of something, with commas between.
    pub fn several<T>(&mut self, mut one: impl FnMut(&mut Self) -> Result<T, Error>) -> Result<Vec<T>, Error> {
        let mut all = vec![one(self)?];
        while self.eat(",") {
            all.push(one(self)?);
        }
        Ok(all)
    }

    /// Any number of something, up to and including `close`.
    pub fn until<T>(&mut self, close: &str, one: impl FnMut(&mut Self) -> Result<T, Error>) -> Result<Vec<T>, Error> {
        if self.eat(close) {
            return Ok(Vec::new());
        }
        let all = self.several(one)?;
        self.require(close).map(|()| all)
    }

    /// Every recursion of the parser goes through this.
    pub fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<T, Error> {
        if self.depth == MAX_DEPTH {
            return Err(self.error(format!("brackets or operators are nested more than {MAX_DEPTH} deep")));
        }
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        result
    }
}

/// Undoes the escapes with which compilers write a file's name.
pub fn unescape(quoted: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), quoted.as_bytes());
    loop {
        let (byte, used) = match *rest {
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => ((a & 7) << 6 | (b & 7) << 3 | c & 7, 4),
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', byte, ..] => (byte, 2),
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[used..];
    }
}
