//! Gathering the accessibility trees of a tab's frames, and giving their controls refs.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::connection::Fields;
use super::outline::{self, Document};
use super::page::Page;
use super::state::{Frame, Node};

const MOST_FRAMES: usize = 50;

impl Page<'_> {
    /// The page as indented text.
    pub async fn snapshot(&self) -> Result<String> {
        loop {
            let (count, url) = self.browser.about(self.number, |tab| (tab.documents, tab.url.clone()))?;
            let gathered = async {
                let (frames, documents, is_whole) = self.gather().await?;
                let mut lines = tokio::task::spawn_blocking(move || outline::lines(&documents, &url)).await?;
                if !is_whole {
                    let text = format!("(only the first {MOST_FRAMES} frames are shown)");
                    lines.push(outline::Line { depth: 0, text, node: None });
                }
                anyhow::Ok((frames, lines))
            };
            let gathered = gathered.await;
            if self.browser.about(self.number, |tab| tab.documents)? != count {
                continue;
            }
            let (frames, lines) = gathered?;
            return Ok(self.browser.change(|state| {
                let write = |line: outline::Line| {
                    let node = line.node.map(|(document, id)| Node { frame: frames[document].clone(), id });
                    let number = node.and_then(|node| state.name(self.number, node, line.text.clone()));
                    let reference = number.map(|number| format!("[e{number}] ")).unwrap_or_default();
                    format!("{}{reference}{}", " ".repeat(line.depth), line.text)
                };
                lines.into_iter().map(write).collect::<Vec<_>>().join("\n")
            }));
        }
    }

    /// The frames, their documents, and whether those are all.
    async fn gather(&self) -> Result<(Vec<Arc<Frame>>, Vec<Document>, bool)> {
        let mut frames = vec![self.main_frame()];
        let mut documents = Vec::new();
        let mut is_whole = true;
        let mut clickable_by_session: HashMap<String, Arc<HashSet<u64>>> = HashMap::new();
        while let Some(frame) = frames.get(documents.len()).cloned() {
            let session = &frame.session;
            let tree = match self.call_in(session, "Accessibility.getFullAXTree", json!({"frameId": frame.id})).await {
                Err(error) if frame.owner.is_none() => return Err(error),
                // Frames come and go.
                tree => tree.unwrap_or_default(),
            };
            if !clickable_by_session.contains_key(session) {
                let dom = self.call_in(session, "DOMSnapshot.captureSnapshot", json!({"computedStyles": ["cursor"]}));
                let dom = dom.await.unwrap_or_default();
                let found = tokio::task::spawn_blocking(move || clickable(&dom)).await?;
                clickable_by_session.insert(session.clone(), found.into());
            }
            let iframes = tree.list("nodes").iter().filter(|node| node["role"].text("value").starts_with("Iframe"));
            let iframes: Vec<_> = iframes.filter_map(|node| node["backendDOMNodeId"].as_u64()).collect();
            let mut inner = HashMap::new();
            let room = MOST_FRAMES.saturating_sub(frames.len());
            is_whole &= iframes.len() <= room;
            for id in iframes.into_iter().take(room) {
                let described = self.call_in(session, "DOM.describeNode", json!({"backendNodeId": id})).await;
                let described = described.unwrap_or_default();
                let Some(child) = described["node"]["frameId"].as_str() else { continue };
                let own_session = self.browser.about(self.number, |tab| tab.children.get(child).cloned())?;
                let session = own_session.unwrap_or(session.clone());
                let owner = Node { frame: frame.clone(), id };
                inner.insert(id, frames.len());
                frames.push(Arc::new(Frame { session, id: child.into(), owner: Some(owner) }));
            }
            documents.push(Document { tree, inner, clickable: clickable_by_session[session].clone() });
        }
        Ok((frames, documents, is_whole))
    }
}

/// Nodes that invite a click whatever their role: where the pointer becomes a hand, and text with a listener.
fn clickable(dom: &Value) -> HashSet<u64> {
    let hand = dom.list("strings").iter().position(|string| string == "pointer");
    let index = |value: &Value| value.as_u64().map(|index| index as usize);
    let mut found = HashSet::new();
    for document in dom.list("documents") {
        let nodes = &document["nodes"];
        let layout = &document["layout"];
        let styled = layout.list("nodeIndex").iter().zip(layout.list("styles"));
        let with_hand = styled.filter(|(_, styles)| hand.is_some() && index(&styles[0]) == hand);
        let hands: HashSet<_> = with_hand.filter_map(|(node, _)| index(node)).collect();
        let listening: HashSet<_> = nodes["isClickable"].list("index").iter().filter_map(index).collect();
        for (node, id) in nodes.list("backendNodeId").iter().enumerate() {
            let in_parent =
                |set: &HashSet<usize>| index(&nodes["parentIndex"][node]).is_some_and(|up| set.contains(&up));
            let invites = match nodes["nodeType"][node] == 3 {
                true => in_parent(&hands) || in_parent(&listening),
                false => hands.contains(&node) && !in_parent(&hands),
            };
            found.extend(id.as_u64().filter(|_| invites));
        }
    }
    found
}
