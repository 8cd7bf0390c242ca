//! One list of values, shown as text or as JSON.

use std::fmt;

use serde_json::{Value, json};

use super::{Reading, Unavailable};
use crate::base::Printable;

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
    json: Value,
    /// With several, each is a line of text.
    texts: Vec<String>,
    unavailable: Option<Unavailable>,
}

/// A value as JSON and as text.
pub(super) struct Shown(pub(super) Value, pub(super) String);

/// Numbers and strings read the same in both forms.
impl<V: Into<Value>> From<V> for Shown {
    fn from(value: V) -> Self {
        let json = value.into();
        let text = match &json {
            Value::Bool(is) => if *is { "yes" } else { "no" }.into(),
            Value::String(text) => text.clone(),
            Value::Array(sizes) => sizes.iter().map(Value::to_string).collect::<Vec<_>>().join(" x "),
            other => other.to_string(),
        };
        Self(json, text)
    }
}

impl Line {
    pub(super) fn new(key: &'static str, label: &'static str, value: impl Into<Shown>) -> Self {
        let Shown(json, text) = value.into();
        Self { key, label, json, texts: vec![text], unavailable: None }
    }

    /// One line of text for each item, or `if_empty`.
    pub(super) fn list(
        key: &'static str,
        label: &'static str,
        items: impl IntoIterator<Item: Into<Shown>>,
        if_empty: &str,
    ) -> Self {
        let (json, texts): (Vec<_>, Vec<_>) =
            items.into_iter().map(Into::into).map(|Shown(json, text)| (json, text)).unzip();
        let texts = if texts.is_empty() { vec![if_empty.into()] } else { texts };
        Self { key, label, json: json.into(), texts, unavailable: None }
    }

    pub(super) fn reading(key: &'static str, label: &'static str, reading: Reading<impl Into<Shown>>) -> Self {
        reading.map_or_else(|why| Self::unavailable(key, label, why), |value| Self::new(key, label, value))
    }

    pub(super) fn unavailable(key: &'static str, label: &'static str, why: Unavailable) -> Self {
        Self { key, label, json: Value::Null, texts: vec![format!("unavailable ({why})")], unavailable: Some(why) }
    }
}

impl Report {
    /// The same facts as a JSON object, with sizes in bytes. What is unavailable is `null`, and the object that holds it
    /// gives the reason under `"unavailable"`.
    pub fn to_json(&self) -> String {
        let devices: Value =
            self.devices.iter().map(|(ordinal, lines)| object(json!({"ordinal": ordinal}), lines)).collect();
        let lines = self.general.iter().chain(&self.closing);
        format!("{:#}", object(json!({"simulated": cuda_sys::SIMULATED, "devices": devices}), lines))
    }
}

/// Adds `lines` to `object`.
fn object<'a>(mut object: Value, lines: impl IntoIterator<Item = &'a Line>) -> Value {
    for line in lines {
        object[line.key] = line.json.clone();
        if let Some(why) = &line.unavailable {
            object["unavailable"][line.key] = why.to_string().into();
        }
    }
    object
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
