//! The chain and the other findings as the user is shown them, by `omp context` and the inspectors alike.

use serde_json::{Value, json};

use super::{Kind, Knowledge, Link, Listing, Status};
use crate::base::dirs::Dirs;
use crate::config::keys;

impl Knowledge {
    pub fn budget(&self) -> usize {
        usize::try_from(self.settings.get(keys::INSTRUCTIONS_BUDGET)).unwrap_or(0)
    }

    fn used(&self) -> usize {
        self.chain.iter().map(|link| link.text.len()).sum()
    }

    /// As a percentage of the budget.
    fn share(&self, link: &Link) -> f64 {
        link.text.len() as f64 * 100.0 / self.budget().max(1) as f64
    }

    pub fn headline(&self) -> String {
        format!("Instructions: {} of {} bytes", self.used(), self.budget())
    }

    /// Scope, size, share of the budget and status.
    pub fn facts(&self, link: &Link, dirs: &Dirs) -> String {
        let scope = link.listing.scope.name();
        let status = link.listing.status.describe(dirs);
        format!("{scope:7} {:>7} B {:>5.1}%  {status}", link.bytes, self.share(link))
    }

    /// The files that exist, in the order in which they load.
    pub fn existing(&self) -> impl Iterator<Item = &Link> {
        self.chain.iter().filter(|link| link.listing.status != Status::NotCreated)
    }

    pub fn chain_as_text(&self, dirs: &Dirs) -> String {
        let mut rows: Vec<_> =
            self.existing().map(|link| (dirs.shorten(&link.listing.path), self.facts(link, dirs))).collect();
        if rows.is_empty() {
            rows.push(("AGENTS.md".into(), "Not created. /init drafts one.".into()));
        }
        format!("{}\n{}", self.headline(), aligned(&rows))
    }

    /// Everything but the chain, or all of it with `with_chain`.
    pub fn listings_as_text(&self, dirs: &Dirs, with_chain: bool) -> String {
        let listings = self.listings().into_iter().filter(|listing| with_chain || listing.kind != Kind::ContextFile);
        let row = |it: Listing| {
            (it.id(), format!("{} ({}): {}", dirs.shorten(&it.path), it.provider, it.status.describe(dirs)))
        };
        aligned(&listings.map(row).collect::<Vec<_>>())
    }

    pub fn as_json(&self, dirs: &Dirs) -> Value {
        let listing = |it: &Listing| {
            json!({
                "id": it.id(), "kind": it.kind.name(), "name": it.name, "path": it.path.to_string_lossy(), "provider": it.provider,
                "scope": it.scope.name(), "status": it.status.label(), "detail": it.status.detail(dirs),
            })
        };
        let file = |link: &Link| {
            let mut file = listing(&link.listing);
            file["bytes"] = link.bytes.into();
            file["injectedBytes"] = link.text.len().into();
            file["share"] = self.share(link).into();
            file
        };
        json!({
            "budget": self.budget(),
            "fileLimit": self.settings.get(keys::INSTRUCTIONS_FILE_LIMIT),
            "used": self.used(),
            "files": self.chain.iter().map(file).collect::<Vec<_>>(),
            "other": self.listings().iter().filter(|it| it.kind != Kind::ContextFile).map(listing).collect::<Vec<_>>(),
            "needsTrust": self.trust.withheld(&self.refused, dirs),
        })
    }
}

fn aligned(rows: &[(String, String)]) -> String {
    let width = rows.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
    rows.iter().map(|(name, facts)| format!("  {name:width$}  {facts}\n")).collect()
}
