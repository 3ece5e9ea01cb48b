//! A window's controls, as accessibility tells them, and the short refs by which the model names them.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use super::connection::DesktopConnection;
use super::platform::{Element, Handle, Window};
use crate::base::text::head;

const MOST_VISITED: usize = 5000;
/// A spreadsheet claims a billion cells.
const MOST_CHILDREN: usize = 300;
const LONGEST_WALK: Duration = Duration::from_secs(10);
const MOST_ROWS: usize = 400;
const LONGEST_NAME: usize = 200;
const LONGEST_VALUE: usize = 500;
/// Programs apply a change a moment after they accept it.
const SETTLE: Duration = Duration::from_secs(1);

/// `e1` is the first.
#[derive(Default)]
pub(super) struct Refs(Vec<(Node, String)>);

#[derive(Clone)]
pub(super) struct Node {
    pub handle: Handle,
    pub element: Element,
    /// Among the elements that are worth showing.
    depth: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Query {
    pub role: Option<String>,
    /// A part of the name or the value.
    pub text: Option<String>,
}

impl Query {
    pub fn is_empty(&self) -> bool {
        self.role.is_none() && self.text.is_none()
    }

    fn matches(&self, element: &Element) -> bool {
        let has = |whole: &str, part: &str| whole.to_lowercase().contains(&part.to_lowercase());
        let says =
            |text: &String| has(&element.name, text) || element.value.as_ref().is_some_and(|value| has(value, text));
        self.role.as_ref().is_none_or(|role| has(&element.role, role)) && self.text.as_ref().is_none_or(says)
    }
}

impl DesktopConnection {
    /// Of what is under a ref, else of a window, else of the focused window.
    pub fn tree(&mut self, window: Option<&str>, under: Option<&str>) -> Result<String> {
        let (window, root) = match under {
            Some(name) => self.resolve(name).map(|(node, window)| (window, node.handle))?,
            None => self.root(window)?,
        };
        let (nodes, is_whole) = self.walk(root)?;
        Ok(self.rows(&window, &nodes, is_whole))
    }

    pub fn find(&mut self, window: Option<&str>, query: &Query) -> Result<Option<String>> {
        let (window, root) = self.root(window)?;
        let (mut nodes, is_whole) = self.walk(root)?;
        nodes.retain(|node| query.matches(&node.element));
        for node in &mut nodes {
            node.depth = 0;
        }
        Ok((!nodes.is_empty()).then(|| self.rows(&window, &nodes, is_whole)))
    }

    /// Waits for a window, or for a control in one.
    pub fn wait_for(&mut self, window: Option<&str>, query: &Query, time: Duration) -> Result<String> {
        let found = self.retry(time, |connection| match window {
            Some(wanted) if query.is_empty() => Ok(format!("The {} is open.", connection.window(wanted)?.label())),
            _ => connection.find(window, query)?.context("No control matches"),
        });
        self.check_cancel()?;
        found.with_context(|| format!("Gave up after {} s", time.as_secs_f64()))
    }

    pub fn press(&mut self, name: &str) -> Result<String> {
        let (node, _) = self.resolve(name)?;
        self.press_node(&node)
    }

    pub(super) fn press_node(&mut self, Node { handle, element, .. }: &Node) -> Result<String> {
        ensure!(!element.is_disabled, "{} is disabled. Nothing was sent.", title(element));
        ensure!(element.can_press, "{} has no action. Use `click`.", title(element));
        self.accessibility()?.press(*handle)?;
        Ok(format!("Pressed {}.", title(element)))
    }

    pub fn set_value(&mut self, name: &str, value: &str) -> Result<String> {
        let (Node { handle, element, .. }, _) = self.resolve(name)?;
        ensure!(!element.is_disabled, "{} is disabled. Nothing was sent.", title(&element));
        self.accessibility()?.set_value(handle, value)?;
        let is_same = |now: &str| {
            now == value || (!element.is_editable && now.parse::<f64>().is_ok_and(|now| value.parse() == Ok(now)))
        };
        self.read_back(handle, is_same)
    }

    pub(super) fn insert(&mut self, Node { handle, element, .. }: &Node, text: &str) -> Result<String> {
        ensure!(!element.is_disabled, "{} is disabled. Nothing was sent.", title(element));
        self.accessibility()?.insert(*handle, text)?;
        self.read_back(*handle, |now| now.contains(text))
    }

    fn read_back(&mut self, handle: Handle, is_right: impl Fn(&str) -> bool) -> Result<String> {
        self.retry(SETTLE, |connection| {
            let element = connection.accessibility()?.describe(handle)?;
            match &element.value {
                Some(now) if is_right(now) => {
                    Ok(format!("{} now holds {}.", title(&element), quoted(now, LONGEST_VALUE)))
                }
                Some(now) => {
                    bail!("{} did not take it as given, and holds {}.", title(&element), quoted(now, LONGEST_VALUE))
                }
                None => Ok(format!("{} accepted it. Its value cannot be read back.", title(&element))),
            }
        })
    }

    /// What input would go to, for the user who approves it.
    pub fn name_target(&mut self, window: Option<&str>, element: Option<&str>) -> Result<String> {
        Ok(match (element, window) {
            (Some(name), _) => {
                self.resolve(name).map(|(node, it)| format!("On {} in {}", title(&node.element), it.label()))?
            }
            (None, Some(wanted)) => format!("In {}", self.window(wanted)?.label()),
            (None, None) => "On the desktop, with your pointer, keyboard or clipboard".into(),
        })
    }

    /// The element as it is now, and its window.
    pub(super) fn resolve(&mut self, name: &str) -> Result<(Node, Window)> {
        let number = name.trim_matches(['[', ']']).strip_prefix('e').and_then(|number| number.parse::<usize>().ok());
        let shown = number.and_then(|number| self.refs.0.get(number.checked_sub(1)?)).cloned();
        let (shown, window) =
            shown.with_context(|| format!("There is no ref `{name}`. Get one from `tree` or `find`"))?;
        let now = self.accessibility()?.describe(shown.handle).ok().filter(|now| !now.is_hidden);
        // A list reuses its rows for other items.
        let now = now.filter(|now| (&now.role, &now.name) == (&shown.element.role, &shown.element.name));
        let stale =
            || format!("The ref {name} is stale: {} has gone or changed. Use `tree` again", title(&shown.element));
        let (element, window) = now.zip(self.window(&window).ok()).with_context(stale)?;
        Ok((Node { element, ..shown }, window))
    }

    pub(super) fn root(&mut self, window: Option<&str>) -> Result<(Window, Handle)> {
        let window = match window {
            Some(wanted) => self.window(wanted)?,
            None => self.focused_window().context("No window has the focus. Name one from `windows`")?,
        };
        let root = self.accessibility().and_then(|accessibility| accessibility.root(&window));
        let root =
            root.with_context(|| format!("The controls of {} cannot be read; use a screenshot", window.label()))?;
        Ok((window, root))
    }

    /// The shown elements in reading order, without mere containers, and whether those are all.
    pub(super) fn walk(&mut self, root: Handle) -> Result<(Vec<Node>, bool)> {
        let mut waiting = vec![Node { handle: root, element: self.accessibility()?.describe(root)?, depth: 0 }];
        let mut nodes = Vec::new();
        let mut visited = 0;
        let mut is_whole = true;
        let end = Instant::now() + LONGEST_WALK;
        while visited < MOST_VISITED
            && Instant::now() < end
            && let Some(node) = waiting.pop()
        {
            self.check_cancel()?;
            let accessibility = self.accessibility()?;
            let Element { name, value, can_press, is_editable, .. } = &node.element;
            let says_something = !name.is_empty() || value.as_ref().is_some_and(|value| !value.is_empty());
            let is_telling = node.handle == root || says_something || *can_press || *is_editable;
            let handles = accessibility.children(node.handle, MOST_CHILDREN).unwrap_or_default();
            is_whole &= handles.len() < MOST_CHILDREN;
            visited += handles.len();
            let depth = node.depth + usize::from(is_telling);
            let child = |handle| Some(Node { handle, element: accessibility.describe(handle).ok()?, depth });
            let in_time = handles.into_iter().take_while(|_| Instant::now() < end);
            let mut children: Vec<_> = in_time.filter_map(child).filter(|child| !child.element.is_hidden).collect();
            // GTK lists a grid backwards, which would part each field from its label.
            if children.iter().all(|child| child.element.bounds.is_some()) {
                children.sort_by_key(|child| child.element.bounds.map(|bounds| (bounds.y, bounds.x)));
            }
            waiting.extend(children.into_iter().rev());
            nodes.extend(is_telling.then_some(node));
        }
        Ok((nodes, is_whole && waiting.is_empty() && Instant::now() < end))
    }

    fn rows(&mut self, window: &Window, nodes: &[Node], is_whole: bool) -> String {
        let mut text = format!("In {}:", window.label());
        for node in nodes.iter().take(MOST_ROWS) {
            let refs = &mut self.refs.0;
            let element = &node.element;
            let is_same = |(old, _): &(Node, _)| old.handle == node.handle && old.element.name == element.name;
            let index = refs.iter().rposition(is_same).unwrap_or_else(|| {
                refs.push((node.clone(), window.id.clone()));
                refs.len() - 1
            });
            text += &format!("\n{}e{} {}", " ".repeat(node.depth), index + 1, title(element));
            if let Some(value) = element
                .value
                .as_ref()
                .filter(|value| element.is_editable || (!value.is_empty() && **value != element.name))
            {
                text += &format!(" = {}", quoted(value, LONGEST_VALUE));
            }
            let states =
                [(element.is_focused, " (focused)"), (element.is_on, " (on)"), (element.is_disabled, " (disabled)")];
            text.extend(states.into_iter().filter_map(|(holds, word)| holds.then_some(word)));
        }
        if !is_whole || nodes.len() > MOST_ROWS {
            text += "\n[There is more. Use `find`, or `tree` with a ref.]";
        }
        text
    }
}

fn title(element: &Element) -> String {
    match &*element.name {
        "" => element.role.clone(),
        name => format!("{} {}", element.role, quoted(name, LONGEST_NAME)),
    }
}

/// Quoted, so that no text on the screen can pass for a row of ours.
fn quoted(text: &str, limit: usize) -> String {
    format!("{}{}", serde_json::Value::from(head(text, limit)), if text.len() > limit { "…" } else { "" })
}
