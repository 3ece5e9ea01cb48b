//! Accessibility trees as few lines: what says nothing, or says a thing again, is left out.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use reqwest::Url;
use serde_json::Value;

use super::connection::Fields;
use super::shorten;

const DEEPEST: usize = 300;
const OPTIONS_SHOWN: usize = 25;
#[rustfmt::skip]
const CONTROLS: &[&str] = &[
    "button", "checkbox", "ColorWell", "combobox", "Date", "DateTime", "DisclosureTriangle", "InputTime", "link",
    "listbox", "menuitem", "menuitemcheckbox", "menuitemradio", "option", "radio", "searchbox", "slider", "spinbutton",
    "switch", "tab", "textbox", "treeitem",
];
/// Their children are parts of the browser's own widget.
const OPAQUE: &[&str] = &["ColorWell", "Date", "DateTime", "InputTime", "slider"];
const INLINE: &[&str] = &["Abbr", "code", "emphasis", "mark", "strong", "subscript", "superscript", "time"];
#[rustfmt::skip]
const WRAPPERS: &[&str] = &[
    "generic", "group", "image", "LabelText", "Legend", "LineBreak", "list", "listitem", "MenuListPopup", "none",
    "paragraph", "rowgroup", "Section", "sectionfooter", "sectionheader", "separator",
];
const CELLS: &[&str] = &["cell", "columnheader", "gridcell", "rowheader"];

pub struct Document {
    /// The reply to `Accessibility.getFullAXTree`.
    pub tree: Value,
    /// The document that each `iframe` node shows.
    pub inner: HashMap<u64, usize>,
    pub clickable: Arc<HashSet<u64>>,
}

pub struct Line {
    pub depth: usize,
    pub text: String,
    /// The document and the node, if it deserves a ref.
    pub node: Option<(usize, u64)>,
}

#[derive(Default)]
struct Item {
    /// Empty for text.
    role: String,
    name: String,
    details: String,
    node: Option<(usize, u64)>,
    children: Vec<Item>,
}

impl Item {
    fn text(text: &str) -> Self {
        Self { name: text.into(), ..Self::default() }
    }

    fn is_text(&self) -> bool {
        self.role.is_empty()
    }
}

/// The first document is the page, whose address is `url`.
pub fn lines(documents: &[Document], url: &str) -> Vec<Line> {
    fn by_id(document: &Document) -> HashMap<&str, &Value> {
        document.tree.list("nodes").iter().map(|node| (node.text("nodeId"), node)).collect()
    }
    let origin = Url::parse(url).map(|url| url.origin().ascii_serialization()).unwrap_or_default();
    let walk = Walk { documents, nodes: documents.iter().map(by_id).collect(), origin };
    let mut lines = Vec::new();
    flatten(tidy(walk.document(0, 0)), 0, &mut lines);
    lines
}

struct Walk<'a> {
    documents: &'a [Document],
    nodes: Vec<HashMap<&'a str, &'a Value>>,
    origin: String,
}

impl Walk<'_> {
    fn document(&self, document: usize, depth: usize) -> Vec<Item> {
        let root = self.documents[document].tree.list("nodes").first();
        root.map(|root| self.children(document, root, depth, false)).unwrap_or_default()
    }

    fn children(&self, document: usize, node: &Value, depth: usize, in_control: bool) -> Vec<Item> {
        if depth > DEEPEST {
            return vec![Item::text(&format!("(nested over {DEEPEST} deep, and not shown)"))];
        }
        let children = node.list("childIds").iter().filter_map(|id| self.nodes[document].get(id.as_str()?));
        children.flat_map(|child| self.visit(document, child, depth + 1, in_control)).collect()
    }

    fn visit(&self, document: usize, node: &Value, depth: usize, in_control: bool) -> Vec<Item> {
        let role = node["role"].text("value");
        let name = node["name"].text("value");
        let id = node["backendDOMNodeId"].as_u64().unwrap_or_default();
        let source = &self.documents[document];
        let is_field = property(node, "editable").is_string() && property(node, "focusable") == true;
        let invites = !in_control && role != "LabelText" && source.clickable.contains(&id);
        let is_control = CONTROLS.contains(&role) || is_field || invites;
        let inside = || self.children(document, node, depth, in_control || is_control || role == "LabelText");
        let apart = |items: Vec<Item>| [Item::text("\n")].into_iter().chain(items).chain([Item::text("\n")]).collect();
        match role {
            "InlineTextBox" | "ListMarker" => return Vec::new(),
            _ if node["ignored"] == true => return apart(self.children(document, node, depth, in_control)),
            "StaticText" if !invites || name.trim().is_empty() => return vec![Item::text(name)],
            _ if is_control => {}
            _ if INLINE.contains(&role) => return inside(),
            _ if role.starts_with("Layout") || WRAPPERS.contains(&role) && name.trim().is_empty() => {
                return apart(inside());
            }
            _ => {}
        }
        let mut item = Item {
            role: match role {
                "StaticText" | "generic" if is_field => "textbox".into(),
                "StaticText" | "generic" if is_control => "clickable".into(),
                _ => role.to_lowercase(),
            },
            name: squeeze(name),
            details: self.details(node),
            node: is_control.then_some((document, id)),
            children: match source.inner.get(&id) {
                Some(inner) => tidy(self.document(*inner, depth)),
                None if is_field || OPAQUE.contains(&role) => Vec::new(),
                None => tidy(inside()),
            },
        };
        condense(&mut item);
        let is_empty = item.node.is_none() && item.name.is_empty() && item.children.is_empty();
        if is_empty && !CELLS.contains(&role) && item.details.is_empty() { Vec::new() } else { vec![item] }
    }

    fn details(&self, node: &Value) -> String {
        let mut details = String::new();
        match &node["value"]["value"] {
            Value::String(value) if !value.is_empty() => details += &format!(" = {:?}", shorten(value, 500)),
            Value::Number(value) => details += &format!(" = {value}"),
            _ => {}
        }
        for state in
            ["checked", "pressed", "selected", "expanded", "disabled", "readonly", "required", "invalid", "modal"]
        {
            match property(node, state) {
                value if value == true || value == "true" => details += &format!(" {state}"),
                value if value == "mixed" => details += " mixed",
                _ => {}
            }
        }
        if let Some(url) = property(node, "url").as_str().filter(|_| node["role"]["value"] == "link") {
            let path = url.strip_prefix(&self.origin).filter(|path| path.starts_with('/'));
            details += &format!(" {}", shorten(path.unwrap_or(url), 80));
        }
        details
    }
}

fn property<'a>(node: &'a Value, name: &str) -> &'a Value {
    let found = node.list("properties").iter().find(|property| property["name"] == name);
    found.map_or(&Value::Null, |property| &property["value"]["value"])
}

fn squeeze(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Joins runs of text into lines, and drops a label that its neighbour has as its name.
fn tidy(items: Vec<Item>) -> Vec<Item> {
    let mut tidied = Vec::<Item>::new();
    let mut run = String::new();
    for item in items.into_iter().map(Some).chain([None]) {
        if let Some(text) = item.as_ref().filter(|item| item.is_text()) {
            run += &text.name;
            continue;
        }
        for line in std::mem::take(&mut run).lines().map(squeeze).filter(|line| !line.is_empty()) {
            if !tidied.last().is_some_and(|last| last.node.is_some() && last.name == line) {
                tidied.push(Item::text(&line));
            }
        }
        if let Some(item) = item {
            tidied.pop_if(|last| last.is_text() && item.node.is_some() && last.name == item.name);
            tidied.push(item);
        }
    }
    tidied
}

/// Folds children into their parent's line where nothing is lost by it.
fn condense(item: &mut Item) {
    let names = |items: &[Item], between| items.iter().map(|item| &*item.name).collect::<Vec<_>>().join(between);
    let is_plain = |item: &Item| item.node.is_none() && item.children.is_empty();
    let children = &item.children;
    let says_the_name = !children.is_empty() && names(children, "").replace(' ', "") == item.name.replace(' ', "");
    if item.role == "combobox" && !children.is_empty() && children.iter().all(|child| child.role == "option") {
        let shown = children.len().min(OPTIONS_SHOWN);
        let more = if children.len() > shown { format!(" and {} more", children.len() - shown) } else { String::new() };
        item.details += &format!(" of: {}{more}", names(&children[..shown], " | "));
    } else if item.role == "row" && children.iter().all(is_plain) {
        item.name = names(children, " | ");
    } else if item.name.is_empty() && matches!(&children[..], [only] if only.is_text()) {
        item.name = names(children, "");
    } else if !(says_the_name && children.iter().all(is_plain)) {
        if says_the_name && item.node.is_none() || item.role == "row" {
            item.name.clear();
        }
        return;
    }
    item.children.clear();
}

fn flatten(items: Vec<Item>, depth: usize, lines: &mut Vec<Line>) {
    for Item { role, name, details, node, children } in items {
        // Text is quoted too, so that a page cannot write lines that look like ours.
        let quoted = if name.is_empty() { name } else { format!(" \"{name}\"") };
        lines.push(Line { depth, text: format!("{role}{quoted}{details}").trim_start().into(), node });
        flatten(children, depth + 1, lines);
    }
}
