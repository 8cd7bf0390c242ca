//! Splits C++ into tokens, and finds the brackets that belong together.

use crate::Error;
use crate::markers::Marker;
use std::ops::Range;

/// Punctuation that must stay whole. `>>` is not, because it may close two templates.
const COMPOUND: &[&str] = &["<<<", "<<", "<=", ">=", "==", "!=", "::", "->"];

/// Words whose parentheses are neither a parameter list nor a declarator.
const ATTRIBUTES: &[&str] = &[
    "__attribute__",
    "alignas",
    "decltype",
    "__typeof__",
    "typeof",
    "__launch_bounds__",
    "__cluster_dims__",
    "__maxnreg__",
];

/// The text of a literal that is not UTF-8. The literal keeps its bytes where it stands. If the rewriter has to repeat
/// it elsewhere, this undeclared name stops the build, so that the literal cannot change unnoticed.
const NOT_UTF8: &str = "::cuda_sim::literal_is_not_utf8";

/// A source's tokens, without white space, comments and directives.
pub(super) struct Tokens<'a> {
    source: &'a [u8],
    spans: Vec<Range<usize>>,
    texts: Vec<&'a str>,
    partners: Vec<Option<usize>>,
    /// The preprocessor's lines.
    pub directives: Vec<Range<usize>>,
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// The line ends in `text`, which must stay when the rest is removed.
pub(super) fn line_ends(text: &[u8]) -> String {
    text.iter().filter(|byte| matches!(byte, b'\r' | b'\n')).map(|&byte| char::from(byte)).collect()
}

/// The position just after the first `end` in `text[from..]`.
fn past(text: &[u8], from: usize, end: &[u8]) -> Option<usize> {
    Some(from + text[from..].windows(end.len()).position(|window| window == end)? + end.len())
}

/// The length of the line that starts `text`, with the lines that backslashes join to it.
fn logical_line(text: &[u8]) -> usize {
    let is_end = |&at: &usize| text[at] == b'\n' && text[..at].iter().rfind(|&&byte| byte != b'\r') != Some(&b'\\');
    (0..text.len()).find(is_end).unwrap_or(text.len())
}

fn quoted(text: &[u8]) -> usize {
    let line = &text[..logical_line(text)];
    let mut at = 1;
    while at < line.len() && line[at] != line[0] {
        at += if line[at] == b'\\' { 2 } else { 1 };
    }
    line.len().min(at + 1)
}

fn raw_string(text: &[u8]) -> Option<usize> {
    let open = text.iter().take(18).position(|&byte| byte == b'(')?;
    past(text, open, &[b")", &text[1..open], b"\""].concat())
}

/// The length of the token that starts `bytes`.
fn token(bytes: &[u8]) -> usize {
    let run = |more: &dyn Fn(usize) -> bool| (1..bytes.len()).find(|&at| !more(at)).unwrap_or(bytes.len());
    match bytes[0] {
        b'"' | b'\'' => quoted(bytes),
        b'0'..=b'9' => run(&|at| match bytes[at] {
            b'\'' => bytes.get(at + 1).is_some_and(u8::is_ascii_alphanumeric),
            byte => byte == b'.' || is_word_byte(byte),
        }),
        first if is_word_byte(first) => {
            let (word, rest) = bytes.split_at(run(&|at| is_word_byte(bytes[at])));
            let raw = matches!(word, b"R" | b"LR" | b"uR" | b"UR" | b"u8R") && rest.starts_with(b"\"");
            word.len() + if raw { raw_string(rest).unwrap_or(0) } else { 0 }
        }
        b'<' | b'>' | b'=' | b'!' | b':' | b'-' => {
            COMPOUND.iter().find(|c| bytes.starts_with(c.as_bytes())).map_or(1, |c| c.len())
        }
        _ => 1,
    }
}

impl<'a> Tokens<'a> {
    pub fn new(source: &'a [u8]) -> Self {
        let mut tokens =
            Self { source, spans: Vec::new(), texts: Vec::new(), partners: Vec::new(), directives: Vec::new() };
        let mut open: Vec<usize> = Vec::new();
        let mut at = source.len() - source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(source).len();
        while at < source.len() {
            let rest = &source[at..];
            at += match rest {
                [b' ' | b'\t'..=b'\r' | b'\\', ..] => 1,
                [b'/', b'/', ..] => logical_line(rest),
                [b'/', b'*', ..] => past(rest, 2, b"*/").unwrap_or(rest.len()),
                [b'#', ..] => {
                    tokens.directives.push(at..at + logical_line(rest));
                    logical_line(rest)
                }
                [first, ..] => {
                    let (index, length) = (tokens.spans.len(), token(rest));
                    let partner = if b")]}".contains(first) { open.pop() } else { None };
                    if let Some(opener) = partner {
                        tokens.partners[opener] = Some(index);
                    } else if b"([{".contains(first) {
                        open.push(index);
                    }
                    tokens.spans.push(at..at + length);
                    tokens.texts.push(str::from_utf8(&rest[..length]).unwrap_or(NOT_UTF8));
                    tokens.partners.push(partner);
                    length
                }
                [] => break,
            };
        }
        tokens
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// The text of a token, or nothing past either end.
    pub fn text(&self, index: usize) -> &'a str {
        self.texts.get(index).copied().unwrap_or("")
    }

    pub fn bytes(&self, index: usize) -> &'a [u8] {
        &self.source[self.span(index)]
    }

    pub fn before(&self, index: usize) -> &'a str {
        self.text(index.wrapping_sub(1))
    }

    pub fn span(&self, index: usize) -> Range<usize> {
        self.spans[index].clone()
    }

    /// Whether nothing stands between a token and the next.
    fn touches_next(&self, index: usize) -> bool {
        self.spans.get(index + 1).is_some_and(|next| next.start == self.spans[index].end)
    }

    pub fn is_name(&self, index: usize) -> bool {
        let text = self.text(index);
        text.bytes().all(is_word_byte) && text.starts_with(|first: char| !first.is_ascii_digit())
    }

    /// The other bracket of a pair.
    pub fn partner(&self, index: usize) -> Option<usize> {
        *self.partners.get(index)?
    }

    /// The token after this one, or after the brackets that it opens.
    pub fn skip(&self, index: usize) -> usize {
        self.partner(index).map_or(index, |partner| partner.max(index)) + 1
    }

    /// Whether a token is directly in the file, a namespace or an `extern "C"` block.
    pub fn is_outside_functions(&self, index: usize) -> bool {
        let mut at = index;
        while at > 0 && self.before(at) != "{" {
            at = self.partner(at - 1).map_or(at - 1, |partner| partner.min(at - 1));
        }
        let head = (0..at.saturating_sub(1)).rev().take_while(|&at| self.is_name(at) || self.text(at) == "::");
        at == 0 || self.before(at - 1) == "\"C\"" || head.into_iter().any(|at| self.text(at) == "namespace")
    }

    pub fn is_attribute(&self, index: usize) -> bool {
        ATTRIBUTES.contains(&self.text(index)) || self.text(index) == "[" && self.text(index + 1) == "["
    }

    /// As [`skip`](Self::skip), within a declaration: an attribute or a template's arguments count as one token.
    pub fn skip_specifier(&self, index: usize) -> usize {
        match self.text(index) {
            word if ATTRIBUTES.contains(&word) => self.skip(index + 1),
            "<" => self.angle_partner(index).unwrap_or(index) + 1,
            _ => self.skip(index),
        }
    }

    /// The other end of a template's argument list, from either end.
    pub fn angle_partner(&self, from: usize) -> Option<usize> {
        let forward = self.text(from) == "<";
        let (mut index, mut depth) = (from, 0);
        loop {
            match self.text(index) {
                "" | ";" => return None,
                angle @ ("<" | ">") => depth += if (angle == "<") == forward { 1 } else { -1 },
                _ => match self.partner(index) {
                    Some(partner) if (partner > index) == forward => index = partner,
                    Some(_) => return None,
                    None => {}
                },
            }
            if depth == 0 {
                return Some(index);
            }
            index = if forward { index + 1 } else { index.wrapping_sub(1) };
        }
    }

    /// The tokens of `range` on one line, with a space wherever anything stood between two.
    pub fn joined(&self, range: Range<usize>) -> String {
        let mut text = String::new();
        for index in range.clone() {
            text += &self.text(index).replace(['\r', '\n'], " ");
            if index + 1 < range.end && !self.touches_next(index) {
                text.push(' ');
            }
        }
        text
    }

    /// An error at a token, placed by the line markers if there are any.
    pub fn error(&self, index: usize, message: &str) -> Error {
        let (mut file, mut line) = (String::from("<source>"), 1);
        let before = String::from_utf8_lossy(&self.source[..self.spans[index].start]);
        for text in before.split_inclusive('\n').filter(|text| text.ends_with('\n')) {
            match Marker::parse(text) {
                Some(marker) => (file, line) = (marker.file, marker.line),
                None => line += 1,
            }
        }
        Error::Source(format!("{file}:{line}: error: {message}"))
    }
}
