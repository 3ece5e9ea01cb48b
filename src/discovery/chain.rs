//! The chain of context files, from the user's own to the working directory's, and how much of each the model gets.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::finder::{Candidate, Finder};
use super::found::{Listing, Scope, Status};
use super::imports::{self, Included};
use super::sources::{self, Kind, LOCAL, Place, STANDALONE};
use crate::base::text;
use crate::config::keys;

#[derive(Clone, Debug, PartialEq)]
pub struct Link {
    pub listing: Listing,
    /// On disk.
    pub bytes: u64,
    /// What the model gets of it, with its imports.
    pub text: String,
}

pub fn chain(finder: &Finder) -> Vec<Link> {
    let mut candidates = finder.candidates(Kind::ContextFile);
    candidates.extend(absent(finder));
    let sources = sources::of(Kind::ContextFile);
    // Broadest first, and within one folder as the table has them.
    let depth = |candidate: &Candidate| {
        (candidate.listing.scope == Scope::Project).then(|| candidate.base.components().count())
    };
    candidates.sort_by_key(|candidate| (depth(candidate), sources.element_offset(candidate.source)));
    let mut links = Vec::new();
    for group in candidates.chunk_by(|a, b| depth(a) == depth(b)) {
        links.extend(choose(finder, group));
    }
    fit(finder, links)
}

/// The standalone files of a folder below the working directory.
pub fn in_folder(finder: &Finder, folder: &Path, above: &[Link]) -> Vec<Link> {
    let standalone = sources::of(Kind::ContextFile).iter().filter(|source| source.provider == STANDALONE);
    let candidates = standalone.filter(|source| folder.join(source.path).is_file()).map(|source| {
        let mut candidate =
            finder.candidate(Kind::ContextFile, source, folder, source.path.into(), folder.join(source.path));
        if !finder.may_follow(folder, &candidate.listing.path) {
            candidate.listing.status = Status::Untrusted;
        }
        candidate
    });
    let mut links = choose(finder, &candidates.collect::<Vec<_>>());
    links.retain(|link| above.iter().all(|known| known.text.is_empty() || known.text != link.text));
    fit(finder, links)
}

/// The files that the user may create, and those that they seem to mean but that are not where we look.
fn absent(finder: &Finder) -> Vec<Candidate> {
    let mut absent = Vec::new();
    for source in sources::of(Kind::ContextFile) {
        let mut add = |base: &Path, path: PathBuf, status| {
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let mut candidate = finder.candidate(Kind::ContextFile, source, base, name, path);
            if candidate.listing.status == Status::Loaded {
                candidate.listing.status = status;
                absent.push(candidate);
            }
        };
        let bases = match source.place {
            Place::Ancestors => finder.bases(Place::Repository),
            Place::Agent => finder.bases(source.place),
            Place::Home if source.path == ".agents/AGENTS.md" => finder.bases(source.place),
            Place::NearestOmp => {
                let nearest = finder.bases(source.place);
                for base in finder
                    .project
                    .iter()
                    .filter(|base| !nearest.contains(&base.into()) && base.join(source.path).is_file())
                {
                    add(
                        base,
                        base.join(source.path),
                        Status::NotInjected("a nearer .omp folder takes its place".into()),
                    );
                }
                continue;
            }
            _ => continue,
        };
        for base in bases.iter().filter(|base| fs::symlink_metadata(base.join(source.path)).is_err()) {
            add(base, base.join(source.path), Status::NotCreated);
            let lower = source.path.to_lowercase();
            let misspelt = [source.path[..1].to_owned() + &lower[1..], lower].map(|name| base.join(name));
            if let Some(path) = misspelt.into_iter().find(|path| path.is_file()) {
                add(base, path, Status::NotInjected(format!("its name must be {}", source.path)));
            }
        }
    }
    absent
}

/// Reads one scope's files. Those of the first source that has any text stay `Loaded`, and so do the local ones.
fn choose(finder: &Finder, group: &[Candidate]) -> Vec<Link> {
    let mut winner: Option<(&Listing, String)> = None;
    let mut links = Vec::new();
    for Candidate { listing, source, .. } in group {
        let text = finder
            .switch(listing)
            .filter(|_| listing.status == Status::Loaded)
            .map_or_else(|| finder.read(listing), Err);
        let status = match (&text, &winner) {
            (Err(status), _) => status.clone(),
            (Ok(_), _) if LOCAL.contains(&source.path) => Status::Loaded,
            (Ok(text), Some((first, its_text))) if text.trim() == its_text => Status::Repeated(first.path.clone()),
            (Ok(_), Some((first, _))) if (first.provider, source.provider) != (STANDALONE, STANDALONE) => {
                Status::Shadowed(first.path.clone())
            }
            (Ok(text), _) => {
                winner.get_or_insert((listing, text.trim().into()));
                Status::Loaded
            }
        };
        let bytes = fs::metadata(&listing.path).map_or(0, |file| file.len());
        let text = text.ok().filter(|_| status == Status::Loaded).unwrap_or_default().trim().into();
        links.push(Link { listing: Listing { status, ..listing.clone() }, bytes, text });
    }
    links
}

/// Omits the broadest files until the rest fit the budget, and cuts only the most specific.
fn fit(finder: &Finder, mut chosen: Vec<Link>) -> Vec<Link> {
    let budget = usize::try_from(finder.settings.get(keys::INSTRUCTIONS_BUDGET)).unwrap_or(0);
    let is_loaded = |link: &Link| link.listing.status == Status::Loaded;
    loop {
        // Anew each time, since what an omitted file repeated or imported must now come from another.
        let mut links = expanded(finder, &chosen);
        let loaded: Vec<_> = (0..links.len()).filter(|&index| is_loaded(&links[index])).collect();
        match loaded[..] {
            _ if links.iter().map(|link| link.text.len()).sum::<usize>() <= budget => return links,
            [only] if budget > 0 => {
                links[only].text = text::head(&links[only].text, budget).into();
                links[only].listing.status = Status::Truncated;
                return links;
            }
            _ => {
                let broadest = &mut chosen[loaded[0]];
                broadest.listing.status =
                    if budget == 0 { Status::Disabled(keys::INSTRUCTIONS_BUDGET.name) } else { Status::OverBudget };
                broadest.text.clear();
            }
        }
    }
}

/// With imports in place, and with each text and each file only once.
fn expanded(finder: &Finder, chosen: &[Link]) -> Vec<Link> {
    let mut links = chosen.to_vec();
    let mut included = Included::new();
    let mut texts = HashMap::new();
    let holder = |included: &Included, path: &Path| included.get(&fs::canonicalize(path).ok()?).cloned();
    for Link { listing, text, .. } in links.iter_mut().filter(|link| link.listing.status == Status::Loaded) {
        let own = std::mem::take(text);
        // Imports are relative, so the same words in another folder are another text.
        let key = (own.contains('@').then(|| listing.path.parent().map(Path::to_owned)), own.clone());
        match holder(&included, &listing.path).or_else(|| texts.get(&key).cloned()) {
            Some(first) => listing.status = Status::Repeated(first),
            None => *text = imports::expand(finder, &listing.path, &own, &mut included),
        }
        texts.entry(key).or_insert_with(|| listing.path.clone());
    }
    // A shadowed file that another imports has not been lost.
    for Link { listing, .. } in links.iter_mut().filter(|link| matches!(link.listing.status, Status::Shadowed(_))) {
        listing.status = holder(&included, &listing.path).map_or(listing.status.clone(), Status::Repeated);
    }
    links
}
