//! The files that `/prove` runs on.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::Timeline;
use crate::base::files;
use crate::checks::{Language, Outline, Role, is_test_support, names_test, with_inline_tests_of};
use crate::workspace::past::{Scene, Wanted};

/// The code from before the session, with the tests of today.
#[derive(Default)]
pub(super) struct Setting {
    pub scene: Scene,
    /// The names of the tests that are new or changed, and of their files.
    pub tests: BTreeSet<String>,
    pub test_files: BTreeSet<String>,
    /// The build files that differ from today's.
    pub manifests: Vec<PathBuf>,
    pub has_changed_code: bool,
    /// Whether the tests must depend on the changed code, though perhaps only through a build or an install.
    pub is_used_by_tests: bool,
    /// Those cannot be told from the code that they document.
    pub has_new_doctests: bool,
    /// The tests that fail with none of the session's changes, once that has been tried.
    pub old_failures: Option<Vec<String>>,
}

impl Setting {
    /// Those of `scripts` that the session has made are tests too. This blocks.
    pub fn of(timeline: &Timeline, scripts: &[PathBuf]) -> Self {
        let mut setting = Self { scene: timeline.scene_before(0), ..Self::default() };
        let mut sources = Vec::new();
        let mut text_of_tests = String::new();
        for (path, wanted) in &mut setting.scene.0 {
            let inside = path.strip_prefix(&timeline.repository.root).unwrap_or(path);
            let old = timeline.content(path, wanted);
            let new = timeline.content(path, &Wanted::Present);
            let tests_of =
                |content: &Option<Vec<u8>>| Outline::of(inside, content.as_deref().unwrap_or_default()).tests;
            let old_tests: HashSet<_> = tests_of(&old).into_iter().collect();
            let changed: Vec<_> = tests_of(&new).into_iter().filter(|test| !old_tests.contains(test)).collect();
            if !changed.is_empty() {
                text_of_tests += &files::decode(new.as_deref().unwrap_or_default());
                setting.test_files.insert(inside.file_name().unwrap_or_default().to_string_lossy().into());
            }
            setting.tests.extend(changed.into_iter().map(|test| test.name));
            if is_test_support(inside) || (old.is_none() && scripts.contains(path)) || (old.is_some() && old == new) {
                *wanted = Wanted::Present;
                continue;
            }
            if let (Some(Language::Rust), Some(old), Some(new)) = (Language::of(path), &old, &new) {
                let grafted = with_inline_tests_of(&files::decode(old), &files::decode(new));
                let is_only_tests = is_same_but_for_spacing(&grafted, &files::decode(new));
                *wanted = if is_only_tests { Wanted::Present } else { Wanted::Text(grafted) };
            }
            let role = Role::of(inside, false);
            setting.manifests.extend((role == Role::Manifest).then(|| path.clone()));
            if role == Role::Source && *wanted != Wanted::Present && old != new {
                let examples =
                    |text: &Option<Vec<u8>>| files::decode(text.as_deref().unwrap_or_default()).matches(">>> ").count();
                setting.has_new_doctests |= examples(&new) > examples(&old);
                sources.push(inside.to_owned());
            }
        }
        let is_named =
            |part: &Path| part.file_stem().is_some_and(|name| names_test(&text_of_tests, &name.to_string_lossy()));
        let is_used =
            |path: &PathBuf| Language::of(path).is_some_and(Language::is_compiled) || path.ancestors().any(is_named);
        let has_build = ["dist", "build", "out"].iter().any(|name| timeline.repository.root.join(name).is_dir());
        setting.is_used_by_tests = has_build || sources.iter().any(is_used);
        setting.has_changed_code = !sources.is_empty();
        // A test must not fail only for want of the sample that came with it.
        for (path, wanted) in setting.scene.0.iter_mut().filter(|_| setting.has_changed_code) {
            let is_named = path.file_name().is_some_and(|name| names_test(&text_of_tests, &name.to_string_lossy()));
            if *wanted == Wanted::Absent && Role::of(path, true) == Role::Other && is_named {
                *wanted = Wanted::Present;
            }
        }
        setting
    }
}

fn is_same_but_for_spacing(one: &str, other: &str) -> bool {
    one.split_whitespace().eq(other.split_whitespace())
}
