//! Acting on a page as a person does: with the mouse and the keyboard, on what can be seen and reached.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use super::connection::Fields;
use super::keys::Chord;
use super::page::{GROUP, Page, returned};
use super::state::{Frame, Node};

/// How long an element may take to stop moving, to be uncovered or to be enabled.
const PATIENCE: Duration = Duration::from_millis(1500);
const FRAME: Duration = Duration::from_millis(40);
/// Longer text is entered at once, as if pasted.
const TYPED_BY_KEY: usize = 200;
const AIM: &str = include_str!("scripts/aim.js");

pub struct Element {
    pub(super) node: Arc<Node>,
    pub(super) object: String,
    /// What the model called it.
    name: String,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Button {
    #[default]
    Left,
    Right,
    Middle,
}

pub(super) fn ref_number(reference: &str) -> Option<u32> {
    reference.trim().trim_matches(['[', ']', '@']).trim_start_matches('e').parse().ok()
}

impl Page<'_> {
    pub async fn by_ref(&self, reference: &str) -> Result<Element> {
        let stale = || format!("{reference} is not on the current page. Take a `snapshot` and use its refs.");
        let number = ref_number(reference);
        let node = self.browser.about(self.number, |tab| {
            tab.refs.iter().find(|(_, known)| Some(known.number) == number).map(|(node, _)| node.clone())
        })?;
        let node = node.with_context(stale)?;
        let object = self.resolve(&node).await.ok().with_context(stale)?;
        let element = Element { node, object, name: reference.into() };
        ensure!(self.ask(&element, "const run = (node) => node.isConnected;", &[]).await? == true, stale());
        Ok(element)
    }

    pub async fn by_selector(&self, selector: &str) -> Result<Element> {
        let count = self.count(selector).await?;
        ensure!(count == 1, "{count} elements match `{selector}`, and exactly one must.");
        let query = json!({"expression": format!("document.querySelector({})", json!(selector)), "objectGroup": GROUP});
        let object = returned(self.call("Runtime.evaluate", query).await?)?.text("objectId").to_owned();
        let described = self.call("DOM.describeNode", json!({"objectId": object})).await?;
        let node = Node { frame: self.main_frame(), id: described["node"]["backendNodeId"].as_u64().unwrap_or(0) };
        Ok(Element { node: node.into(), object, name: format!("`{selector}`") })
    }

    pub async fn count(&self, selector: &str) -> Result<u64> {
        let query = json!({"expression": format!("document.querySelectorAll({}).length", json!(selector))});
        let count = returned(self.call("Runtime.evaluate", query).await?).ok();
        count.and_then(|count| count["value"].as_u64()).with_context(|| format!("`{selector}` is not a CSS selector."))
    }

    pub(super) fn main_frame(&self) -> Arc<Frame> {
        Arc::new(Frame { session: self.session.clone(), id: self.target.clone(), owner: None })
    }

    async fn resolve(&self, node: &Node) -> Result<String> {
        let params = json!({"backendNodeId": node.id, "objectGroup": GROUP});
        Ok(self.call_in(&node.frame.session, "DOM.resolveNode", params).await?["object"].text("objectId").into())
    }

    /// Runs a script on the element. One that returns `{problem}` has refused.
    async fn ask(&self, element: &Element, script: &str, arguments: &[Value]) -> Result<Value> {
        let answer = self.apply(&element.node.frame.session, &element.object, script, arguments).await?;
        match answer["problem"].as_str() {
            Some(problem) => bail!("Nothing was done: {} {problem}.", element.name),
            None => Ok(answer),
        }
    }

    /// Where the element is in the tab's viewport, or the problem that makes it unfit for `purpose`.
    async fn locate(&self, element: &Element, purpose: &str) -> Result<Value> {
        let mut place = self.ask(element, AIM, &[purpose.into()]).await?;
        let mut frame = &element.node.frame;
        while let Some(owner) = &frame.owner {
            let node = Node { frame: owner.frame.clone(), id: owner.id }.into();
            let iframe = Element { object: self.resolve(owner).await?, node, name: element.name.clone() };
            place = self.ask(&iframe, AIM, &[purpose.into(), place]).await?;
            frame = &owner.frame;
        }
        Ok(place)
    }

    /// Brings the element into view, and waits for it to hold still.
    async fn aim(&self, element: &Element, purpose: &str) -> Result<Value> {
        let limit = Instant::now() + PATIENCE;
        let mut last = None;
        self.reveal(element, "nearest").await?;
        for attempt in 0.. {
            match self.locate(element, purpose).await {
                Ok(place) if last.as_ref() == Some(&place) || Instant::now() > limit => return Ok(place),
                Ok(place) => last = Some(place),
                Err(problem) if attempt > 3 && Instant::now() > limit => return Err(problem),
                // It may be under a bar that sticks to an edge.
                Err(_) => self.reveal(element, "center").await?,
            }
            sleep(FRAME).await;
        }
        unreachable!("the attempts have no end")
    }

    pub async fn reveal(&self, element: &Element, position: &str) -> Result<()> {
        let script = "const run = (node, block) => (node.scrollIntoView ? node : node.parentElement)\
                      .scrollIntoView({block, inline: block, behavior: 'instant'});";
        self.ask(element, script, &[position.into()]).await.map(drop)
    }

    pub(super) async fn bounds(&self, element: &Element) -> Result<[f64; 4]> {
        let place = self.aim(element, "look").await?;
        Ok(["x", "y", "width", "height"].map(|name| place[name].as_f64().unwrap_or_default()))
    }

    /// Sends events back to back, so that neither a dialog nor Esc can leave a button or a key held.
    async fn dispatch(&self, method: &str, events: Vec<Value>) -> Result<()> {
        let replies = futures::future::join_all(events.into_iter().map(|event| self.call(method, event))).await;
        // A button may well close its own tab.
        let is_gone = self.browser.about(self.number, |_| ()).is_err();
        replies.into_iter().try_for_each(|reply| if is_gone { Ok(()) } else { reply.map(drop) })
    }

    async fn point_at(&self, element: &Element, purpose: &str) -> Result<Value> {
        self.call("Page.bringToFront", json!({})).await?;
        let place = self.aim(element, purpose).await?;
        if element.node.frame.session != self.session {
            // The browser routes the mouse by what was last drawn, which lags behind a scroll.
            sleep(FRAME * 3).await;
        }
        let event = json!({"type": "mouseMoved", "x": place["x"], "y": place["y"]});
        self.call("Input.dispatchMouseEvent", event).await.map(|_| place)
    }

    pub async fn hover(&self, element: &Element) -> Result<()> {
        self.point_at(element, "hover").await.map(drop)
    }

    pub async fn click(&self, element: &Element, button: Button, times: u32) -> Result<()> {
        let at = self.point_at(element, "click").await?;
        let event =
            |kind, count| json!({"type": kind, "x": at["x"], "y": at["y"], "button": button, "clickCount": count});
        let events = (1..=times).flat_map(|count| [event("mousePressed", count), event("mouseReleased", count)]);
        self.dispatch("Input.dispatchMouseEvent", events.collect()).await
    }

    /// Turns the wheel over the element, or else over the middle of the viewport.
    pub async fn wheel(&self, element: Option<&Element>, right: f64, down: f64) -> Result<()> {
        let at = match element {
            Some(element) => self.point_at(element, "hover").await?,
            None => {
                let metrics = self.call("Page.getLayoutMetrics", json!({})).await?;
                let half = |name: &str| metrics["cssVisualViewport"][name].as_f64().unwrap_or_default() / 2.0;
                json!({"x": half("clientWidth"), "y": half("clientHeight")})
            }
        };
        let event = json!({"type": "mouseWheel", "x": at["x"], "y": at["y"], "deltaX": right, "deltaY": down});
        self.dispatch("Input.dispatchMouseEvent", vec![event]).await
    }

    /// Replaces what the element holds. Without one, types where the focus is.
    pub async fn type_text(&self, element: Option<&Element>, text: &str) -> Result<()> {
        if let Some(element) = element {
            if self.ask(element, include_str!("scripts/fill.js"), &[text.into()]).await?["done"] == true {
                return Ok(());
            }
            if text.is_empty() {
                return self.press(None, "Delete").await;
            }
        }
        // A key for a line break or a tab would submit the form or leave the field.
        if text.len() > TYPED_BY_KEY || text.contains(char::is_control) {
            return self.call("Input.insertText", json!({"text": text})).await.map(drop);
        }
        for character in text.chars() {
            if character.is_ascii() {
                self.dispatch("Input.dispatchKeyEvent", Chord::typing(character).events()).await?;
            } else {
                self.call("Input.insertText", json!({"text": character})).await?;
            }
        }
        Ok(())
    }

    /// `keys` are chords such as `Control+a`, with spaces between them.
    pub async fn press(&self, element: Option<&Element>, keys: &str) -> Result<()> {
        let keys = if keys == " " { "Space" } else { keys };
        let chords = keys.split_whitespace().map(Chord::parse).collect::<Result<Vec<_>>>()?;
        ensure!(!chords.is_empty(), "`key` is empty.");
        if let Some(Element { node, object, name }) = element {
            let focused = self.call_in(&node.frame.session, "DOM.focus", json!({"objectId": object})).await;
            focused.ok().with_context(|| format!("Nothing was done: {name} cannot take the focus."))?;
        }
        for chord in chords {
            self.dispatch("Input.dispatchKeyEvent", chord.events()).await?;
        }
        Ok(())
    }

    pub async fn select(&self, element: &Element, values: &[String]) -> Result<()> {
        self.ask(element, include_str!("scripts/select.js"), &[values.into()]).await.map(drop)
    }

    /// `element` is a file input, or something that opens the file chooser when it is clicked.
    pub async fn upload(&self, element: &Element, files: &[PathBuf]) -> Result<()> {
        let is_input = self.ask(element, "const run = (node) => node.type === 'file';", &[]).await? == true;
        let (session, id) = match is_input {
            true => (element.node.frame.session.clone(), element.node.id),
            false => self.open_file_chooser(element).await?,
        };
        let node = Node { frame: Arc::new(Frame { session, id: String::new(), owner: None }), id };
        let input = Element { object: self.resolve(&node).await?, node: node.into(), name: element.name.clone() };
        let check = "const run = (input, count) => ({problem: input.matches(':disabled') ? 'is disabled' \
                     : count > 1 && !input.multiple ? 'takes only one file' : null});";
        self.ask(&input, check, &[files.len().into()]).await?;
        let params = json!({"files": files, "objectId": input.object});
        self.call_in(&input.node.frame.session, "DOM.setFileInputFiles", params).await.map(drop)
    }

    async fn open_file_chooser(&self, element: &Element) -> Result<(String, u64)> {
        const INTERCEPT: &str = "Page.setInterceptFileChooserDialog";
        /// Gives the user their file chooser back, however the call ends.
        struct Interception<'a>(&'a Page<'a>, &'a str);
        impl Drop for Interception<'_> {
            fn drop(&mut self) {
                self.0.browser.cdp.send(self.1, INTERCEPT, json!({"enabled": false}));
            }
        }

        let interception = Interception(self, &element.node.frame.session);
        self.change(|tab| tab.file_chooser = None)?;
        self.call_in(interception.1, INTERCEPT, json!({"enabled": true})).await?;
        self.click(element, Button::Left, 1).await?;
        let _ = timeout(PATIENCE * 2, self.until(|tab| tab.file_chooser.is_some())).await;
        let chooser = self.change(|tab| tab.file_chooser.take())?;
        chooser.with_context(|| format!("{} was clicked, but it opened no file chooser.", element.name))
    }
}
