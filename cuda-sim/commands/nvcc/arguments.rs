//! Reads nvcc's command line, as far as it takes to tell files from options, and to drop those that choose a GPU.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

/// Options whose value may be the next word, and that nvcc gets as they are.
const WITH_VALUE: &str = "-I --include-path -isystem --system-include -include --pre-include -D --define-macro -U \
    --undefine-macro -L --library-path -l --library -Xcompiler --compiler-options -Xlinker --linker-options -Xarchive \
    --archive-options -Xptxas --ptxas-options -Xnvlink --nvlink-options -Xcudafe -Xcicc -Xfatbin -std --std -O --optimize \
    -MF --dependency-output -MT --dependency-target-name -t --threads -Werror --Werror \
    -default-stream --default-stream -ftz --ftz -prec-div --prec-div -prec-sqrt --prec-sqrt -fmad --fmad -m --machine \
    -rdc --relocatable-device-code -diag-suppress --diag-suppress -diag-error --diag-error -diag-warn --diag-warn \
    -run-args --run-args -split-compile --split-compile -ftemplate-depth --ftemplate-depth -target-dir --target-directory \
    -ldir --libdevice-directory -arbin --archiver-binary -compress-mode --compress-mode -e --entries -dopt --dopt \
    -static-global-template-stub --static-global-template-stub -time --time";

/// Options with a value that the simulator chooses itself.
const REPLACED: &str = "-arch --gpu-architecture -code --gpu-code -gencode --generate-code -cudart --cudart -cudadevrt \
    --cudadevrt -keep-dir --keep-dir -maxrregcount --maxrregcount";

/// Flags that would leave an object without PTX, or take its lines away.
const DROPPED: &str = "-dlto --dlink-time-opt -lto --lto -G --device-debug -lineinfo --generate-line-info -keep --keep \
    -save-temps --save-temps";

/// What nvcc is asked to make.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Phase {
    /// A program, or a shared library.
    #[default]
    Link,
    Archive,
    Compile,
    DeviceLink,
    /// Preprocessed text, or a list of dependencies.
    Preprocess,
    /// Something that does not run on the simulator, such as a cubin or the version.
    Other,
}

pub enum Word {
    Option(OsString),
    Source(PathBuf),
    /// An object or a library.
    Compiled(PathBuf),
}

#[derive(Default)]
pub struct Arguments {
    pub phase: Phase,
    /// In their order, which matters to the linker.
    pub words: Vec<Word>,
    pub output: Option<PathBuf>,
    pub output_folder: Option<PathBuf>,
    /// The value of `-x`.
    pub language: Option<OsString>,
    /// The value of `-ccbin`.
    pub host_compiler: Option<PathBuf>,
    pub is_verbose: bool,
}

/// The words of an options file, where quotes and backslashes keep spaces.
fn split(text: &str) -> Vec<OsString> {
    let (mut words, mut word, mut is_quoted) = (Vec::new(), None::<String>, false);
    let mut characters = text.trim_start_matches('\u{feff}').chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => (is_quoted, word) = (!is_quoted, word.or(Some(String::new()))),
            '\\' => word.get_or_insert_default().extend(characters.next()),
            _ if character.is_whitespace() && !is_quoted => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.into_iter().chain(word).map(OsString::from).collect()
}

impl Arguments {
    pub fn parse(words: Vec<OsString>) -> Result<Self, String> {
        let mut arguments = Self::default();
        arguments.read(words, 0).map(|()| arguments)
    }

    fn read(&mut self, words: Vec<OsString>, depth: u32) -> Result<(), String> {
        let mut words = words.into_iter();
        while let Some(word) = words.next() {
            let text = word.to_string_lossy().into_owned();
            let (name, attached) = text.split_once('=').map_or((&*text, None), |(name, value)| (name, Some(value)));
            let mut value =
                || attached.map(OsString::from).or_else(|| words.next()).ok_or(format!("{name} needs a value"));
            let is_in = |list: &str| list.split(' ').any(|known| known == name);
            match name {
                "-o" | "--output-file" => self.output = Some(value()?.into()),
                "-odir" | "--output-directory" => self.output_folder = Some(value()?.into()),
                "-x" | "--x" => self.language = Some(value()?),
                "-ccbin" | "--compiler-bindir" => self.host_compiler = Some(value()?.into()),
                "-optf" | "--options-file" => {
                    for file in value()?.to_string_lossy().split(',') {
                        if depth == 16 {
                            return Err(format!("the options file {file} includes itself"));
                        }
                        let text = fs::read_to_string(file).map_err(|error| format!("cannot read {file}: {error}"))?;
                        self.read(split(&text), depth + 1)?;
                    }
                }
                "-c" | "--compile" => self.ask_for(Phase::Compile),
                "-dc" | "--device-c" | "-dw" | "--device-w" => {
                    self.ask_for(Phase::Compile);
                    self.words.push(Word::Option(format!("-rdc={}", name.ends_with('c')).into()));
                }
                "-dlink" | "--device-link" => self.ask_for(Phase::DeviceLink),
                _ if is_in(REPLACED) => drop(value()?),
                _ if is_in(DROPPED) => {}
                _ if is_in(WITH_VALUE) && attached.is_none() => self.words.extend([word, value()?].map(Word::Option)),
                _ if text.starts_with('-') => {
                    self.ask_for(phase_of(name));
                    self.is_verbose |= matches!(name, "-v" | "--verbose");
                    self.words.push(Word::Option(word));
                }
                _ if is_compiled(&text) => self.words.push(Word::Compiled(word.into())),
                _ => self.words.push(Word::Source(word.into())),
            }
        }
        Ok(())
    }

    /// Of several phases, nvcc stops after the earliest.
    fn ask_for(&mut self, phase: Phase) {
        if phase as u8 > self.phase as u8 {
            self.phase = phase;
        }
    }

    pub fn options(&self) -> impl Iterator<Item = &OsString> {
        self.words.iter().filter_map(|word| if let Word::Option(option) = word { Some(option) } else { None })
    }

    pub fn sources(&self) -> impl Iterator<Item = &Path> {
        self.words.iter().filter_map(|word| if let Word::Source(source) = word { Some(&**source) } else { None })
    }
}

fn phase_of(flag: &str) -> Phase {
    match flag.trim_start_matches('-') {
        "lib" => Phase::Archive,
        "E" | "preprocess" | "M" | "generate-dependencies" | "MM" | "generate-nonsystem-dependencies" => {
            Phase::Preprocess
        }
        "ptx" | "cubin" | "fatbin" | "cuda" | "optix-ir" | "ltoir" | "V" | "version" | "h" | "help" | "dryrun"
        | "list-gpu-arch" | "arch-ls" | "list-gpu-code" | "code-ls" => Phase::Other,
        _ => Phase::Link,
    }
}

fn is_compiled(file: &str) -> bool {
    [".o", ".obj", ".a", ".so"].iter().any(|ending| file.ends_with(ending)) || file.contains(".so.")
}
