//! Text to compile, with its headers and options.

use std::path::{Component, Path};

use super::MacroValue;
use crate::base::{Attempt, ErrorKind, refuse};

/// CUDA C++ text to compile at run time. It has only device code.
///
/// A name, a macro or an option that cannot be passed to the compiler is an error when the text is compiled.
#[derive(Clone, Debug)]
#[doc(alias = "nvrtcProgram")]
#[must_use]
pub struct Source {
    /// Names and texts: the source itself, and then its headers.
    pub(super) files: Vec<(String, String)>,
    pub(super) options: Vec<String>,
    /// Names and values. They are defined in the text, since on the command line `T` would break NVRTC's own header.
    pub(super) macros: Vec<(String, String)>,
}

impl Source {
    /// The text of a `.cu` file.
    pub fn new(text: impl Into<String>) -> Self {
        Self { files: vec![("source.cu".into(), without_mark(text.into()))], options: Vec::new(), macros: Vec::new() }
    }

    /// Sets the file name that messages show, in place of `source.cu`.
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.files[0].0 = name.into();
        self
    }

    /// Supplies the text for `#include "name"`.
    pub fn header(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.files.push((name.into(), without_mark(text.into())));
        self
    }

    /// Defines a macro as a number, a `bool`, or text in C++. A declaration's `#[name]` can use it, to pick a template's instance at run time.
    pub fn define(mut self, name: &str, value: impl MacroValue) -> Self {
        self.macros.push((name.into(), value.to_cpp()));
        self
    }

    /// Passes one option to NVRTC, such as `--use_fast_math` or `-std=c++20`. The simulator takes `-D`, `-U`, `-I` and
    /// `-std=`, and ignores the rest.
    pub fn option(mut self, option: impl Into<String>) -> Self {
        self.options.push(option.into());
        self
    }

    pub(super) fn name(&self) -> &str {
        &self.files[0].0
    }

    pub(super) fn check(&self) -> Attempt<()> {
        let wrong = |text: String| refuse(ErrorKind::InvalidInput, text);
        for (index, (name, text)) in self.files.iter().enumerate() {
            let is_plain = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
            if !is_plain
                || name.is_empty()
                || name.starts_with("cuda_safe")
                || name.contains(|c: char| c.is_control() || "\"\\".contains(c))
            {
                return wrong(format!(
                    "{name:?} cannot name a file. Use a relative path like `math/fft.cuh`, which does not start with `cuda_safe`"
                ));
            } else if self.files[..index].iter().any(|(other, _)| other == name) {
                return wrong(format!("two files are named {name:?}. Give each once"));
            } else if text.contains('\0') {
                return wrong(format!("{name} holds a zero byte, as text in UTF-16 does. Save it as UTF-8"));
            }
        }
        for (name, value) in &self.macros {
            let is_name = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
                && name.chars().all(|c| c.is_alphanumeric() || "_(),.".contains(c));
            if !is_name || value.contains(['\0', '\n', '\r']) || value.trim_end().ends_with('\\') {
                return wrong(format!(
                    "cannot define {name:?} as {value:?}. A macro needs a name, and a value on one line"
                ));
            }
        }
        match self.options.iter().find(|option| !option.starts_with('-') || option.contains(['\0', '\n', '\r'])) {
            Some(option) => wrong(format!(
                "{option:?} is no option. Write each on one line, like `-Iinclude` or `--maxrregcount=32`"
            )),
            None => Ok(()),
        }
    }

    /// Whether it may include a file from disk, whose changes a cache would miss. The toolkit's headers do not count.
    pub(super) fn may_read_files(&self) -> bool {
        let names_path = |text: &str| ["\"/", "</", "../"].iter().any(|start| text.contains(start));
        self.files.iter().any(|(_, text)| names_path(text))
            || self.macros.iter().any(|(_, value)| names_path(value))
            || self
                .options
                .iter()
                .any(|option| option.starts_with("-I") || option.contains("include") || names_path(option))
    }
}

/// Drops the byte-order mark that some editors save.
fn without_mark(text: String) -> String {
    text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text)
}
