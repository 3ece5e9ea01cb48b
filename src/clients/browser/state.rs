//! What the browser's events have told us: its tabs, and what goes on in those that we watch.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};

use super::connection::{Connection, Fields, ROOT};
use super::logs::{Log, Printed, Request};
use super::shorten;

const NEWS_KEPT: usize = 20;

#[derive(Default)]
pub struct State {
    pub tabs: BTreeMap<u32, Tab>,
    pub current: Option<u32>,
    /// Where a browser of ours saves files. `None` means that the browser is the user's.
    pub downloads: Option<PathBuf>,
    /// For the next result.
    pub news: Vec<String>,
    last_tab: u32,
    last_ref: u32,
}

#[derive(Default)]
pub struct Tab {
    /// Also the id of its main frame.
    pub target: String,
    pub session: Option<String>,
    /// The sessions of its workers and of its frames in other processes, by target.
    pub children: HashMap<String, String>,
    pub opener: Option<u32>,
    /// We opened it, or a tab of ours did.
    pub ours: bool,
    pub url: String,
    pub title: String,
    pub loading: bool,
    pub crashed: bool,
    /// How many documents it has shown.
    pub documents: u32,
    pub dialog: Option<Dialog>,
    /// The session and the input element that last asked for files.
    pub file_chooser: Option<(String, u64)>,
    pub console: Log<Printed>,
    pub new_errors: usize,
    pub network: Log<Request>,
    pub refs: HashMap<Arc<Node>, Ref>,
    /// The last snapshot of this document.
    pub seen: Option<String>,
}

pub struct Dialog {
    pub description: String,
    pub default_text: String,
}

/// A node of some document in a tab.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub frame: Arc<Frame>,
    pub id: u64,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    pub session: String,
    pub id: String,
    /// The `iframe` element that shows it.
    pub owner: Option<Node>,
}

pub struct Ref {
    pub number: u32,
    /// Its role and name.
    pub label: String,
}

impl State {
    pub fn tab(&self) -> Option<&Tab> {
        self.tabs.get(&self.current?)
    }

    pub fn number_of(&self, target: &str) -> Option<u32> {
        self.tabs.iter().find(|(_, tab)| tab.target == target).map(|(number, _)| *number)
    }

    /// The tab whose dialog holds up the current one. A popup may share a thread with its opener.
    pub fn blocker(&self) -> Option<(u32, &Tab, &Dialog)> {
        let current = self.current;
        let opener = self.tab()?.opener;
        let blocked = self.tabs.iter().filter_map(|(number, tab)| Some((*number, tab, tab.dialog.as_ref()?)));
        let related =
            blocked.filter(|(number, tab, _)| [current, opener].contains(&Some(*number)) || tab.opener == current);
        related.min_by_key(|(number, ..)| Some(*number) != current)
    }

    /// The node's ref, which is never given to another.
    pub fn name(&mut self, tab: u32, node: Node, label: String) -> Option<u32> {
        let known = self.tabs.get_mut(&tab)?.refs.entry(node.into()).or_insert_with(|| {
            self.last_ref += 1;
            Ref { number: self.last_ref, label: String::new() }
        });
        known.label = label;
        Some(known.number)
    }

    pub fn handle(&mut self, cdp: &Connection, session: &str, method: &str, event: &Value) {
        match method {
            "Target.targetCreated" | "Target.targetInfoChanged" => self.update(cdp, &event["targetInfo"]),
            "Target.targetDestroyed" => self.remove(event.text("targetId")),
            "Target.attachedToTarget" => self.attached(cdp, session, event),
            "Browser.downloadWillBegin" if let Some(folder) = &self.downloads => {
                let path = folder.join(event.text("suggestedFilename"));
                self.tell(format!("Downloading to {}, which lasts as long as the browser.", path.display()));
            }
            _ if let Some(tab) = self.tab_of(session) => tab.handle(session, method, event),
            _ => {}
        }
    }

    fn tell(&mut self, news: String) {
        if self.news.len() < NEWS_KEPT {
            self.news.push(news);
        }
    }

    fn tab_of(&mut self, session: &str) -> Option<&mut Tab> {
        self.tabs.values_mut().find(|tab| tab.session.iter().chain(tab.children.values()).any(|own| own == session))
    }

    fn update(&mut self, cdp: &Connection, info: &Value) {
        let target = info.text("targetId");
        if info["type"] != "page" || info["subtype"] == "prerender" || info.text("url").starts_with("devtools:") {
            return;
        }
        let number = self.number_of(target).unwrap_or_else(|| {
            self.last_tab += 1;
            let number = self.last_tab;
            let opener = self.number_of(info.text("openerId"));
            let ours = self.downloads.is_some() || opener.is_some_and(|opener| self.tabs[&opener].ours);
            self.tabs.insert(number, Tab { target: target.into(), opener, ours, ..Tab::default() });
            if let Some(opener) = opener.filter(|_| opener == self.current) {
                self.tell(format!("Tab {opener} opened tab {number}, which is now the current one."));
                self.current = Some(number);
                if self.downloads.is_none() {
                    cdp.send(ROOT, "Target.attachToTarget", json!({"targetId": target, "flatten": true}));
                }
            }
            number
        });
        let tab = self.tabs.get_mut(&number).expect("just found or added");
        tab.url = shorten(info.text("url"), 300);
        tab.title = shorten(info.text("title"), 100);
    }

    fn remove(&mut self, target: &str) {
        let Some((number, tab)) = self.number_of(target).and_then(|number| self.tabs.remove_entry(&number)) else {
            return;
        };
        if self.current == Some(number) {
            let last_of_ours = self.tabs.iter().rev().find(|(_, tab)| tab.ours).map(|(number, _)| *number);
            self.current = tab.opener.filter(|opener| self.tabs.get(opener).is_some_and(|tab| tab.session.is_some()));
            self.current = self.current.or(last_of_ours);
            let next = self.current.map(|next| format!(" Tab {next} is now the current one.")).unwrap_or_default();
            self.tell(format!("Tab {number} has closed.{next}"));
        }
    }

    /// A new target waits for us, so that its first message and its first dialog are not missed.
    fn attached(&mut self, cdp: &Connection, parent: &str, event: &Value) {
        let session = event.text("sessionId");
        let info = &event["targetInfo"];
        let send = |method: &str, params: Value| _ = cdp.send(session, method, params);
        let kind = info.text("type");
        let target = info.text("targetId");
        self.update(cdp, info);
        if let Some(tab) = self.tabs.values_mut().find(|tab| tab.target == target) {
            tab.session = Some(session.into());
            send("Emulation.setFocusEmulationEnabled", json!({"enabled": true}));
        } else if let Some(tab) = self.tab_of(parent) {
            tab.children.insert(target.into(), session.into());
        }
        if matches!(kind, "page" | "iframe" | "worker") {
            for method in ["Page.enable", "Runtime.enable", "Log.enable"] {
                send(method, json!({}));
            }
            send("Network.enable", json!({"maxTotalBufferSize": 0, "maxPostDataSize": 1}));
            send("Target.setAutoAttach", auto_attach());
        }
        send("Runtime.runIfWaitingForDebugger", json!({}));
    }
}

pub fn auto_attach() -> Value {
    json!({"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true})
}

impl Tab {
    fn handle(&mut self, session: &str, method: &str, event: &Value) {
        let is_main = self.session.as_deref() == Some(session);
        let in_main_frame = event["frameId"] == *self.target;
        match method {
            "Page.frameStartedLoading" if in_main_frame => self.loading = true,
            "Page.frameStoppedLoading" if in_main_frame => self.loading = false,
            // Another process numbers its nodes anew, so an old ref could come to mean a new node.
            "Page.frameNavigated" if event["frame"]["id"] == *self.target => {
                self.refs.clear();
                self.network.stop_awaiting();
                self.seen = None;
                self.documents += 1;
            }
            "Page.frameNavigated" => self.refs.retain(|node, _| event["frame"]["id"] != *node.frame.id),
            "Target.detachedFromTarget" => self.children.retain(|_, child| child != event.text("sessionId")),
            "Page.javascriptDialogOpening" => {
                let description = format!("{} {:?}", event.text("type"), shorten(event.text("message"), 1000));
                self.dialog = Some(Dialog { description, default_text: event.text("defaultPrompt").into() });
            }
            "Page.javascriptDialogClosed" => self.dialog = None,
            "Page.fileChooserOpened" => {
                self.file_chooser = event["backendNodeId"].as_u64().map(|input| (session.into(), input));
            }
            "Inspector.targetCrashed" if is_main => (self.crashed, self.loading, self.dialog) = (true, false, None),
            "Inspector.targetReloadedAfterCrash" if is_main => self.crashed = false,
            "Runtime.consoleAPICalled" | "Runtime.exceptionThrown" | "Log.entryAdded" => {
                self.new_errors += usize::from(self.console.record(method, event));
            }
            "Network.requestWillBeSent"
            | "Network.responseReceived"
            | "Network.loadingFinished"
            | "Network.loadingFailed" => self.network.record(method, event),
            _ => {}
        }
    }
}
