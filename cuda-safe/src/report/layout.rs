//! One list of values, shown as text or as JSON.

use std::fmt;

use super::{Reading, Unavailable};
use crate::text::{Json, Printable};

/// Facts about the machine, ready to show. It displays as aligned `label - value` lines.
#[derive(Clone, Debug)]
pub struct Report {
    /// What comes before the devices.
    pub(super) general: Vec<Line>,
    pub(super) devices: Vec<(usize, Vec<Line>)>,
    /// What comes after them.
    pub(super) closing: Vec<Line>,
}

/// A value, with its key for JSON and its label for text.
#[derive(Clone, Debug)]
pub(super) struct Line {
    key: &'static str,
    label: &'static str,
    json: String,
    /// With several, each is a line of text.
    texts: Vec<String>,
    unavailable: Option<Unavailable>,
}

/// A value's two forms.
pub(super) trait Value {
    fn json(&self) -> String;

    fn text(&self) -> String {
        self.json()
    }
}

impl Line {
    pub(super) fn new(key: &'static str, label: &'static str, value: impl Value) -> Self {
        Self { key, label, json: value.json(), texts: vec![value.text()], unavailable: None }
    }

    /// One line of text for each item, or `if_empty`.
    pub(super) fn list(key: &'static str, label: &'static str, items: &[impl Value], if_empty: &str) -> Self {
        let texts = if items.is_empty() { vec![if_empty.into()] } else { items.iter().map(Value::text).collect() };
        Self { key, label, json: array(items.iter().map(Value::json)), texts, unavailable: None }
    }

    pub(super) fn reading<V: Value>(key: &'static str, label: &'static str, reading: Reading<V>) -> Self {
        reading.map_or_else(|why| Self::unavailable(key, label, why), |value| Self::new(key, label, value))
    }

    pub(super) fn unavailable(key: &'static str, label: &'static str, why: Unavailable) -> Self {
        Self { key, label, json: "null".into(), texts: vec![format!("unavailable ({why})")], unavailable: Some(why) }
    }
}

impl Report {
    /// The same facts as a JSON object, with sizes in bytes. What is unavailable is `null`, and the object that holds it
    /// gives the reason under `"unavailable"`.
    pub fn to_json(&self) -> String {
        let devices = self.devices.iter().map(|(ordinal, lines)| {
            let ordinal = (r#""ordinal""#.to_owned(), ordinal.to_string());
            object([ordinal].into_iter().chain(members(lines.iter())), "    ")
        });
        let devices = (r#""devices""#.to_owned(), array(devices));
        let simulated = (r#""simulated""#.to_owned(), crate::SIMULATED.to_string());
        object([simulated].into_iter().chain(members(self.general.iter().chain(&self.closing))).chain([devices]), "  ")
    }
}

fn members<'a>(lines: impl Iterator<Item = &'a Line> + Clone) -> impl Iterator<Item = (String, String)> {
    let reason = |line: &Line| Some(format!("{}: {}", Json(line.key), Json(&line.unavailable.as_ref()?.to_string())));
    let reasons: Vec<_> = lines.clone().filter_map(reason).collect();
    let reasons = (!reasons.is_empty()).then(|| (r#""unavailable""#.to_owned(), format!("{{{}}}", reasons.join(", "))));
    lines.map(|line| (Json(line.key).to_string(), line.json.clone())).chain(reasons)
}

/// With a member on each line, after `indent`.
fn object(members: impl Iterator<Item = (String, String)>, indent: &str) -> String {
    let members: Vec<_> = members.map(|(key, value)| format!("\n{indent}{key}: {value}")).collect();
    format!("{{{}\n{}}}", members.join(","), &indent[2..])
}

pub(super) fn array(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(", "))
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut blocks = vec![block(&self.general)];
        for (ordinal, lines) in &self.devices {
            blocks.push(format!("CUDA Device #{ordinal}\n{}", block(lines)));
        }
        blocks.extend((!self.closing.is_empty()).then(|| block(&self.closing)));
        f.write_str(&blocks.join("\n\n"))
    }
}

fn block(lines: &[Line]) -> String {
    let width = lines.iter().map(|line| line.label.len()).max().unwrap_or(0);
    let rows = lines.iter().flat_map(|line| line.texts.iter().map(move |text| (line.label, Printable(text))));
    rows.map(|(label, text)| format!("{label:<width$} - {text}")).collect::<Vec<_>>().join("\n")
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl Value for $number {
            fn json(&self) -> String {
                self.to_string()
            }
        }
    )*};
}

numbers!(i32, u32, u64, usize);

impl Value for bool {
    fn json(&self) -> String {
        self.to_string()
    }

    fn text(&self) -> String {
        if *self { "yes" } else { "no" }.into()
    }
}

impl Value for String {
    fn json(&self) -> String {
        Json(self).to_string()
    }

    fn text(&self) -> String {
        self.clone()
    }
}

impl<const N: usize> Value for [u32; N] {
    fn json(&self) -> String {
        array(self.iter().map(Value::json))
    }

    fn text(&self) -> String {
        self.map(|size| size.to_string()).join(" x ")
    }
}

/// A value whose text is not the usual one, such as bytes that are shown in a larger unit.
pub(super) struct Shown<V>(pub(super) V, pub(super) String);

impl<V: Value> Value for Shown<V> {
    fn json(&self) -> String {
        self.0.json()
    }

    fn text(&self) -> String {
        self.1.clone()
    }
}

/// JSON that has already been written.
pub(super) struct Raw(pub(super) String);

impl Value for Raw {
    fn json(&self) -> String {
        self.0.clone()
    }
}
