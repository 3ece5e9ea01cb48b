//! Whether the user has agreed to what a project asks for: to run its programs, to use its settings that need trust,
//! and to read outside itself. The answer is kept with the user, and holds for exactly what was asked.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::finder::{Candidate, Finder};
use super::found::{Listing, Scope, Status};
use super::sources::{Kind, Layout};
use super::{fingerprint, manifest, packages, servers};
use crate::base::dirs::Dirs;
use crate::base::files;
use crate::config::Settings;

const PROGRAMS_NAMED: usize = 20;

#[derive(Clone, Debug, Default)]
pub struct Trust {
    /// `--trust-project`.
    everything: bool,
    pub(super) programs: Vec<Listing>,
    /// Where its extensions, hooks and tools are.
    pub(super) code: Vec<PathBuf>,
    /// One line for each setting that needs trust.
    settings: Vec<String>,
    /// Of the programs and those settings.
    fingerprint: String,
    /// `None` unless the user has answered for this fingerprint.
    answer: Option<Answer>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Answer {
    folder: PathBuf,
    trusted: bool,
    fingerprint: String,
    /// The files and folders outside the project that the answer covers.
    outside: BTreeSet<PathBuf>,
}

impl Trust {
    /// The settings in force, warnings about them, and how far the project is trusted.
    pub fn load(dirs: &Dirs, overlays: &[PathBuf], everything: bool) -> Result<(Settings, Vec<String>, Self)> {
        let (settings, warnings) = Settings::load(dirs, overlays)?;
        // Whatever the settings say, so that switching a source on later cannot bring in a program unseen.
        let (defaults, all) = (Settings::default(), Self { everything: true, ..Self::default() });
        let finder = Finder::new(dirs, &defaults, &all);
        let (mut programs, mut code) = (Vec::new(), Vec::new());
        for Candidate { listing, source, base } in finder.candidates(Kind::Program) {
            let folder = base.join(source.path);
            code.extend((source.layout != Layout::File && !code.contains(&folder)).then_some(folder));
            programs.push(listing);
        }
        let named = packages::named_by_project(&finder, &settings);
        for path in servers::project_files(dirs).into_iter().chain(named.clone()) {
            if programs.iter().all(|known| known.path != path) {
                let (name, scope, status) = (dirs.shorten(&path), Scope::Project, Status::Untrusted);
                programs.push(Listing { kind: Kind::Program, name, provider: "native", scope, path, status });
            }
        }
        let lines: Vec<_> = settings.withheld().iter().map(|(name, value)| format!("{name} = {value}")).collect();

        let mut hash = Sha256::new_with_prefix(format!("{lines:?}"));
        let known: Vec<_> = programs.iter().map(|program| &*program.path).collect();
        known.iter().for_each(|path| fingerprint::add_file(&mut hash, path));
        if !code.is_empty() || !named.is_empty() {
            fingerprint::add_surroundings(&mut hash, &finder, surroundings(&finder, &code, &named), &known);
        }
        code.extend(named.into_iter().filter(|path| !dirs.cwd.starts_with(path)));
        let fingerprint = format!("{:x}", hash.finalize());
        // A damaged record is no answer, so the user is asked again.
        let stored = files::read_text(&record_path(dirs))
            .ok()
            .flatten()
            .and_then(|text| serde_json::from_str::<Answer>(&text).ok());
        let answer = stored.filter(|answer| answer.fingerprint == fingerprint);
        let trust = Self { everything, programs, code, settings: lines, fingerprint, answer };
        let (settings, warnings) = if trust.is_granted() && !trust.settings.is_empty() {
            Settings::load_trusting(dirs, overlays)?
        } else {
            (settings, warnings)
        };
        Ok((settings, warnings, trust))
    }

    pub fn is_granted(&self) -> bool {
        self.everything || self.answer.as_ref().is_some_and(|answer| answer.trusted)
    }

    /// Whether it holds whatever the files say.
    pub(super) fn is_unconditional(&self) -> bool {
        self.everything
    }

    /// `path` has its links resolved.
    pub(super) fn allows(&self, path: &Path) -> bool {
        self.everything
            || self
                .answer
                .as_ref()
                .is_some_and(|answer| answer.trusted && answer.outside.iter().any(|known| path.starts_with(known)))
    }

    /// What is being held back, a line each, given the paths outside the project that discovery was refused.
    pub fn withheld(&self, refused: &BTreeSet<PathBuf>, dirs: &Dirs) -> Vec<String> {
        let mut lines = Vec::new();
        if !self.is_granted() {
            lines.extend(
                self.programs.iter().take(PROGRAMS_NAMED).map(|program| format!("run {}", dirs.shorten(&program.path))),
            );
            let more = self.programs.len().saturating_sub(PROGRAMS_NAMED);
            lines.extend((more > 0).then(|| format!("run {more} more files; /extensions lists them")));
            lines.extend(self.settings.iter().map(|setting| format!("set {setting}")));
        }
        lines.extend(refused.iter().map(|path| format!("read {}", dirs.shorten(path))));
        lines
    }

    /// Whether the user has already said no to all of that.
    pub fn was_declined(&self, refused: &BTreeSet<PathBuf>) -> bool {
        self.answer.as_ref().is_some_and(|answer| !answer.trusted && refused.is_subset(&answer.outside))
    }

    pub fn record(&self, dirs: &Dirs, trusted: bool, refused: &BTreeSet<PathBuf>) -> Result<()> {
        let earlier = self.answer.iter().filter(|answer| answer.trusted == trusted).flat_map(|answer| &answer.outside);
        let outside = earlier.chain(refused).cloned().collect();
        let answer = Answer { folder: dirs.cwd.clone(), trusted, fingerprint: self.fingerprint.clone(), outside };
        files::replace(&record_path(dirs), &serde_json::to_vec_pretty(&answer).context("A path is not Unicode")?)
    }
}

/// The places from which the programs in the folders `code`, and those that are `named`, may load more.
fn surroundings(finder: &Finder, code: &[PathBuf], named: &[PathBuf]) -> Vec<PathBuf> {
    let found = [Kind::Extension, Kind::Hook, Kind::Tool].into_iter().flat_map(|kind| finder.candidates(kind));
    let found = found.map(|it| it.listing).filter(|it| it.scope == Scope::Project).map(|it| it.path);
    let modules = found.chain(named.iter().flat_map(|path| manifest::named(path))).filter(|it| manifest::is_module(it));
    // A link or a manifest may lead to a module anywhere.
    let homes = modules.filter_map(|module| Some(fs::canonicalize(module).ok()?.parent()?.to_owned()));
    let beside = named.iter().flat_map(|package| ["hooks", "tools"].map(|name| package.join(name)));
    let shared = code
        .iter()
        .flat_map(|it| ["node_modules", manifest::FILE, "tsconfig.json"].map(|name| it.with_file_name(name)));
    code.iter().chain(named).cloned().chain(homes).chain(beside).chain(shared).collect()
}

/// One file a folder, so that two processes never write the same one.
fn record_path(dirs: &Dirs) -> PathBuf {
    let folder = fs::canonicalize(&dirs.cwd).unwrap_or_else(|_| dirs.cwd.clone());
    dirs.agent.join("trust").join(format!("{:x}.json", Sha256::digest(folder.as_os_str().as_encoded_bytes())))
}
