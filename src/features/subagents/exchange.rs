//! Mailboxes of the live agents, and who among them could still send anything.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use tokio::sync::watch;

use crate::agent::History;
use crate::conversation::message::{Message, Reply};
use crate::interfaces::hook::Hook;

pub const MAIN: &str = "Main";
const LONGEST_MESSAGE: usize = 16_000;
const MOST_UNREAD: usize = 200;

pub struct Exchange(watch::Sender<BTreeMap<String, Peer>>);

#[derive(Default)]
struct Peer {
    mail: Vec<String>,
    presence: Presence,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Presence {
    #[default]
    Working,
    /// Waits for a message or for the user, and is woken by one.
    Listening,
    /// Waits for its children, and reads nothing meanwhile.
    Away,
}

impl Peer {
    fn may_speak(&self) -> bool {
        self.presence == Presence::Working || (self.presence == Presence::Listening && !self.mail.is_empty())
    }
}

impl Default for Exchange {
    fn default() -> Self {
        Self(watch::Sender::new([(MAIN.into(), Peer::default())].into()))
    }
}

impl Exchange {
    pub(super) fn join(&self, name: &str) {
        self.0.send_modify(|peers| _ = peers.insert(name.into(), Peer::default()));
    }

    pub(super) fn leave(&self, name: &str) {
        self.0.send_modify(|peers| _ = peers.remove(name));
    }

    pub(super) fn set(&self, name: &str, presence: Presence) {
        self.0.send_modify(|peers| {
            if let Some(peer) = peers.get_mut(name) {
                peer.presence = presence;
            }
        });
    }

    pub fn set_main_idle(&self, is_idle: bool) {
        self.set(MAIN, if is_idle { Presence::Listening } else { Presence::Working });
    }

    pub(super) fn list(&self, asker: &str) -> String {
        let line = |(name, peer): (&String, &Peer)| match peer.presence {
            _ if name == asker => format!("{name}: you"),
            Presence::Working => format!("{name}: working"),
            Presence::Listening => format!("{name}: waiting"),
            Presence::Away => format!("{name}: waiting for its agents, and reads nothing until they end"),
        };
        self.0.borrow().iter().map(line).collect::<Vec<_>>().join("\n")
    }

    /// To one agent, or to all the others.
    pub(super) fn send(&self, from: &str, to: Option<&str>, text: &str) -> Result<String> {
        ensure!(
            text.len() <= LONGEST_MESSAGE,
            "The message is over {LONGEST_MESSAGE} bytes. Write it to local://<name>.md and send that."
        );
        let mut receipts = Vec::new();
        self.0.send_modify(|peers| {
            let is_meant =
                |name: &str| name != from && to.is_none_or(|to| to.trim().to_lowercase() == name.to_lowercase());
            for (name, peer) in peers.iter_mut().filter(|(name, _)| is_meant(name)) {
                let is_full = peer.mail.len() >= MOST_UNREAD;
                peer.mail.extend((!is_full).then(|| format!("<irc from={from:?}>\n{text}\n</irc>")));
                receipts.push(match peer.presence {
                    _ if is_full => format!("{name} (not delivered: its inbox is full)"),
                    Presence::Away => format!("{name} (who reads it only once its agents have ended)"),
                    _ => name.clone(),
                });
            }
        });
        if receipts.is_empty() {
            bail!("Not sent: no other live agent has that name. Live now:\n{}", self.list(from));
        }
        Ok(format!("Sent to {}.", receipts.join(", ")))
    }

    pub(super) fn take(&self, name: &str) -> Option<String> {
        let mut mail = Vec::new();
        self.0.send_if_modified(|peers| {
            mail = peers.get_mut(name).map(|peer| std::mem::take(&mut peer.mail)).unwrap_or_default();
            false
        });
        (!mail.is_empty()).then(|| mail.join("\n"))
    }

    /// `None` once nobody is left who could send a message. Of several who wait, only one is told so.
    pub(super) async fn wait(&self, name: &str) -> Option<String> {
        let is_over = |peers: &BTreeMap<String, Peer>| {
            peers.get(name).is_none_or(|own| !own.mail.is_empty()) || !peers.values().any(Peer::may_speak)
        };
        self.0.subscribe().wait_for(is_over).await.ok();
        self.set(name, Presence::Working);
        self.take(name)
    }

    /// For the main agent while it is idle.
    pub async fn next_for_main(&self) -> Message {
        self.0.subscribe().wait_for(|peers| !peers[MAIN].mail.is_empty()).await.ok();
        note(self.take(MAIN).unwrap_or_default())
    }
}

fn note(mail: String) -> Message {
    Message::shown_note("omp.irc", mail)
}

/// Puts an agent's mail into its conversation.
pub struct Mailbox {
    pub exchange: Arc<Exchange>,
    pub name: String,
    pub history: Arc<dyn History>,
}

#[async_trait]
impl Hook for Mailbox {
    async fn before_request(&self) -> Result<()> {
        self.exchange.take(&self.name).map_or(Ok(()), |mail| self.history.record(Arc::new(note(mail))))
    }

    async fn before_stop(&self, _: &Reply) -> Option<Message> {
        self.exchange.take(&self.name).map(note)
    }
}
