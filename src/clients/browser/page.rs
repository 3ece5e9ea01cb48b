//! One tab: going places, running scripts and taking pictures.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::connection::{Fields, ROOT};
use super::state::Tab;
use super::{Browser, Element, logs};

/// The objects that we hold in a page, which are released together.
pub(super) const GROUP: &str = "omp";
/// A page is shown after this long, even if some picture of it is still missing.
const LOAD_PATIENCE: Duration = Duration::from_secs(10);
const REQUEST_PATIENCE: Duration = Duration::from_secs(2);
const QUIET: Duration = Duration::from_millis(100);
/// A taller picture would be shrunk past reading.
pub const TALLEST: f64 = 6000.0;

pub struct Page<'a> {
    pub(super) browser: &'a Browser,
    pub number: u32,
    pub(super) target: String,
    pub(super) session: String,
}

impl Page<'_> {
    pub(super) async fn call(&self, method: &str, params: Value) -> Result<Value> {
        self.call_in(&self.session, method, params).await
    }

    /// The browser does not answer for a tab or a frame that has gone meanwhile.
    pub(super) async fn call_in(&self, session: &str, method: &str, params: Value) -> Result<Value> {
        let has_session = |tab: &Tab| session == self.session || tab.children.values().any(|child| child == session);
        tokio::select! {
            biased;
            reply = self.browser.cdp.call(session, method, params) => reply,
            _ = self.until(|tab| !has_session(tab)) => bail!("The tab or frame has closed."),
        }
    }

    pub(super) fn change<T>(&self, change: impl FnOnce(&mut Tab) -> T) -> Result<T> {
        self.browser.change(|state| state.tabs.get_mut(&self.number).map(change)).context("The tab has closed.")
    }

    /// Also ends when the tab closes.
    pub(super) async fn until(&self, condition: impl Fn(&Tab) -> bool) -> Result<()> {
        self.browser.until(|state| state.tabs.get(&self.number).is_none_or(&condition)).await
    }

    pub async fn navigate(&self, url: &str) -> Result<()> {
        let result = self.call("Page.navigate", json!({"url": url})).await?;
        let problem = result.text("errorText");
        ensure!(problem.is_empty() || result["isDownload"] == true, "Cannot load {url}: {problem}");
        Ok(())
    }

    pub async fn reload(&self) -> Result<()> {
        self.call("Page.reload", json!({"ignoreCache": true})).await.map(drop)
    }

    pub async fn travel(&self, steps: isize) -> Result<()> {
        let history = self.call("Page.getNavigationHistory", json!({})).await?;
        let index = history["currentIndex"].as_u64().and_then(|index| (index as usize).checked_add_signed(steps));
        let entry = index.and_then(|index| history.list("entries").get(index));
        let entry = entry.context("This tab's history has no page in that direction.")?;
        self.call("Page.navigateToHistoryEntry", json!({"entryId": entry["id"]})).await.map(drop)
    }

    /// Gives the page the time to react to what was done to it.
    pub async fn settle(&self) -> Result<()> {
        sleep(QUIET).await;
        // On a busy machine, this round trip is what brings the page's own events in.
        let _ = self.call("Runtime.releaseObjectGroup", json!({"objectGroup": GROUP})).await;
        let _ = timeout(LOAD_PATIENCE, self.until(|tab| !tab.loading)).await;
        let is_busy = |tab: &Tab| tab.loading || tab.network.is_busy();
        let requests = async {
            while self.browser.about(self.number, is_busy).unwrap_or(false) {
                self.until(|tab| !is_busy(tab)).await?;
                sleep(QUIET).await;
            }
            Ok(())
        };
        timeout(REQUEST_PATIENCE, requests).await.unwrap_or_else(|_| self.change(|tab| tab.network.stop_awaiting()))
    }

    /// One line that says where the tab is.
    pub async fn heading(&self) -> Result<String> {
        // The event that announces a new title comes late.
        let info = self.browser.cdp.call(ROOT, "Target.getTargetInfo", json!({"targetId": self.target})).await?;
        self.browser.change(|state| state.handle(&self.browser.cdp, ROOT, "Target.targetInfoChanged", &info));
        self.browser.about(self.number, |tab| {
            format!("Tab {}: {:?} {}{}", self.number, tab.title, tab.url, if tab.loading { " (loading)" } else { "" })
        })
    }

    /// Remembers a snapshot, and returns the one before it if that was of the same document.
    pub fn remember(&self, snapshot: &str) -> Result<Option<String>> {
        self.change(|tab| tab.seen.replace(snapshot.into()))
    }

    pub fn take_console(&self) -> Result<String> {
        self.change(|tab| {
            tab.new_errors = 0;
            tab.console.take()
        })
    }

    pub fn take_network(&self) -> Result<String> {
        self.change(|tab| tab.network.take())
    }

    pub async fn resize(&self, width: u32, height: u32) -> Result<()> {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 0, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", metrics).await.map(drop)
    }

    /// The value of `script` as text. A function is called, with `element` if there is one.
    pub async fn evaluate(&self, script: &str, element: Option<&Element>) -> Result<String> {
        let mut params = json!({"awaitPromise": true, "userGesture": true, "objectGroup": GROUP});
        let session = element.map_or(&self.session, |element| &element.node.frame.session);
        let reply = if let Some(element) = element {
            let script = script.trim_end().trim_end_matches(';');
            params["objectId"] = element.object.clone().into();
            params["functionDeclaration"] = format!(
                "async function () {{ const value = ({script}\n); \
                 return typeof value === 'function' ? value.call(this, this) : value; }}"
            )
            .into();
            self.call_in(session, "Runtime.callFunctionOn", params).await?
        } else {
            // As in the console, `await` works at the top and `let` can be repeated.
            params["expression"] = script.into();
            params["replMode"] = true.into();
            self.call("Runtime.evaluate", params).await?
        };
        let result = returned(reply)?;
        match result["objectId"].as_str().filter(|_| result["type"] != "symbol") {
            Some(object) => {
                let text = self.apply(session, object, include_str!("scripts/show.js"), &[]).await?;
                Ok(text.as_str().unwrap_or("undefined").into())
            }
            None => Ok(logs::describe(&result)),
        }
    }

    /// Calls one of our scripts with `object` as `this`.
    pub(super) async fn apply(&self, session: &str, object: &str, script: &str, arguments: &[Value]) -> Result<Value> {
        let arguments: Vec<_> = arguments.iter().map(|value| json!({"value": value})).collect();
        // Each script declares one function, `run`.
        let function = format!("function (...values) {{ {script}\nreturn run(this, ...values); }}");
        let params = json!({
            "objectId": object, "functionDeclaration": function, "arguments": arguments,
            "returnByValue": true, "awaitPromise": true,
        });
        Ok(returned(self.call_in(session, "Runtime.callFunctionOn", params).await?)?["value"].take())
    }

    /// A PNG of the viewport, an element or the whole page, and whether it had to be cut short.
    pub async fn screenshot(&self, element: Option<&Element>, full_page: bool) -> Result<(Vec<u8>, bool)> {
        let area = match element {
            Some(element) => Some(self.bounds(element).await?),
            None => None,
        };
        let metrics = self.call("Page.getLayoutMetrics", json!({})).await?;
        let measure = |part: &str, name: &str| metrics[part][name].as_f64().unwrap_or_default();
        let left = measure("cssVisualViewport", "pageX");
        let top = measure("cssVisualViewport", "pageY");
        let whole = [0.0, 0.0, measure("cssContentSize", "width"), measure("cssContentSize", "height")];
        let area = area.map(|[x, y, width, height]| [x + left, y + top, width, height]).or(full_page.then_some(whole));
        let mut params = json!({"format": "png"});
        if let Some([x, y, width, height]) = area {
            let fits = |size: f64, name: &str| size <= measure("cssVisualViewport", name);
            params["captureBeyondViewport"] = (!fits(width, "clientWidth") || !fits(height, "clientHeight")).into();
            let width = width.min(TALLEST);
            let height = height.min(TALLEST);
            params["clip"] = json!({"x": x, "y": y, "width": width, "height": height, "scale": 1});
        }
        // A tab behind another draws nothing.
        self.call("Page.bringToFront", json!({})).await?;
        let picture = self.call("Page.captureScreenshot", params).await?;
        let is_cut = area.is_some_and(|[.., width, height]| width.max(height) > TALLEST);
        Ok((BASE64_STANDARD.decode(picture.text("data"))?, is_cut))
    }
}

/// The `RemoteObject` that a script returned.
pub(super) fn returned(mut reply: Value) -> Result<Value> {
    match reply.get("exceptionDetails") {
        Some(details) => bail!(logs::thrown(details)),
        None => Ok(reply["result"].take()),
    }
}
