//! A Jupyter notebook as its cells and their outputs.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::base::text::{head, tail};

/// How much of each end of a long output is shown.
const OUTPUT_END_BYTES: usize = 1000;

#[derive(Deserialize)]
struct Notebook<'a> {
    #[serde(borrow)]
    cells: Vec<&'a RawValue>,
}

pub fn is_notebook(name: &str) -> bool {
    name.to_lowercase().ends_with(".ipynb")
}

/// Whether changing a notebook's text from `old` to `new` would put cells or other plain text in the place of its JSON.
pub fn is_broken_by(old: &str, new: &str) -> bool {
    let is_json = |text: &str| text.trim_start().starts_with('{');
    let has_cells = |text: &str| text.lines().any(|line| line.starts_with("# %%"));
    (is_json(old) && !is_json(new)) || (has_cells(new) && !has_cells(old))
}

/// Each cell is marked with the lines that it has in `json`. `None` if this is no notebook with cells.
pub fn cells(json: &str) -> Option<String> {
    let notebook: Notebook = serde_json::from_str(json).ok()?;
    let breaks = |text: &str| memchr::memchr_iter(b'\n', text.as_bytes()).count();
    let mut rows = Vec::new();
    let mut passed = 0;
    let mut first = 1;
    for (index, raw) in notebook.cells.iter().map(|cell| cell.get()).enumerate() {
        let start = raw.as_ptr().addr() - json.as_ptr().addr();
        first += breaks(&json[passed..start]);
        passed = start;
        let cell: Value = serde_json::from_str(raw).ok()?;
        rows.push(format!("# %% [{}] cell:{index} lines {first}-{}", cell["cell_type"].as_str()?, first + breaks(raw)));
        rows.push(joined(&cell["source"]).trim_end().into());
        let outputs: Vec<_> = cell["outputs"].as_array().into_iter().flatten().map(output).collect();
        if !outputs.is_empty() {
            rows.push(format!("# %% [output]\n{}", shortened(&outputs.join("\n"))));
        }
    }
    (!rows.is_empty()).then(|| rows.join("\n"))
}

/// The format lets any text be one string or a list of them.
fn joined(text: &Value) -> String {
    text.as_array().map_or(std::slice::from_ref(text), Vec::as_slice).iter().filter_map(Value::as_str).collect()
}

fn output(output: &Value) -> String {
    static COLOURS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;]*[A-Za-z]").expect("valid"));
    let text = match output["output_type"].as_str() {
        Some("stream") => joined(&output["text"]),
        Some("error") => {
            let frames: Vec<_> = output["traceback"].as_array().into_iter().flatten().map(joined).collect();
            format!("{}: {}\n{}", joined(&output["ename"]), joined(&output["evalue"]), frames.join("\n"))
        }
        _ => {
            let kinds = output["data"].as_object().into_iter().flat_map(|data| data.keys());
            let others: String = kinds.filter(|kind| *kind != "text/plain").map(|kind| format!(" [{kind}]")).collect();
            joined(&output["data"]["text/plain"]) + &others
        }
    };
    COLOURS.replace_all(text.trim_end(), "").into()
}

fn shortened(text: &str) -> String {
    match text.len().saturating_sub(2 * OUTPUT_END_BYTES) {
        0 => text.into(),
        cut => format!("{}\n[{cut} bytes left out]\n{}", head(text, OUTPUT_END_BYTES), tail(text, OUTPUT_END_BYTES)),
    }
}
