//! The content that a command line would destroy: what it removes, replaces or overwrites.

use std::path::PathBuf;

use glob::Pattern;

use super::options::{has_option, operands};
use super::{Command, Line, Word, outputs};

/// Of the names that one pattern is expanded to.
const MOST_MATCHES: usize = 100_000;
const REFUSE_LINKS: &str = "bunzip2 bzip2 compress gunzip gzip lzip lzma pigz unlzma unxz xz";
const IGNORE_LINKS: &str = "cd cp echo find git mkdir mv printf rimraf rm rmdir touch unlink xargs";

/// Paths are absolute, and need not exist.
#[derive(Clone, Default)]
pub struct Targets {
    pub paths: Vec<Target>,
    /// Only git knows which files these are.
    pub git: Vec<GitTarget>,
    pub linking: Linking,
}

/// What it would do to the line if a file that it destroys were given a second name beforehand.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Linking {
    #[default]
    Harmless,
    /// A program that is not known here may meet the file first.
    Doubtful,
    /// A program that refuses a file with two names may.
    Harmful,
}

#[derive(Clone)]
pub struct Target {
    pub path: PathBuf,
    pub fate: Fate,
    /// False if the command chooses among the files there by tests that are not followed here.
    pub is_certain: bool,
}

#[derive(Clone, PartialEq)]
pub enum Fate {
    /// A file loses its name. A folder is not touched.
    Unlinked,
    /// With all that is in it.
    Removed,
    /// Whatever has one of these names is removed, at any depth.
    Swept(Vec<Pattern>),
    /// Another file takes its place, or it is added to.
    Rewritten,
    /// The file itself is emptied and written again.
    Overwritten,
}

#[derive(Clone)]
pub enum GitTarget {
    /// What `git clean` with these arguments removes. They hold no option but those that choose files.
    Untracked { folder: PathBuf, arguments: Vec<String> },
    /// The uncommitted changes of the repository that this folder lies in: at these paths, or with none, everywhere.
    Uncommitted { folder: PathBuf, paths: Vec<PathBuf> },
}

impl Targets {
    pub fn is_empty(&self) -> bool {
        self.paths.is_empty() && self.git.is_empty()
    }

    /// Without those that the line may well leave alone.
    pub fn certain(mut self) -> Self {
        self.paths.retain(|target| target.is_certain);
        self.git.retain(|target| matches!(target, GitTarget::Untracked { .. }));
        self
    }

    fn add(&mut self, paths: Vec<PathBuf>, fate: &Fate, is_certain: bool) {
        self.paths.extend(paths.into_iter().map(|path| Target { path, fate: fate.clone(), is_certain }));
    }
}

impl Line {
    pub fn targets(&self, is_exempt: impl Fn(&Command) -> bool) -> Targets {
        let mut found = Targets::default();
        let mut moves: Vec<(PathBuf, PathBuf)> = Vec::new();
        let mut last_to_destroy = 0;
        for (index, command) in self.commands.iter().enumerate().filter(|(_, command)| !is_exempt(command)) {
            found.add(command.every_path(&command.overwritten()), &Fate::Overwritten, true);
            found.add(command.every_path(command.rewritten()), &Fate::Rewritten, false);
            let count_before = found.paths.len() + found.git.len();
            let arguments = command.arguments();
            match command.program().unwrap_or_default() {
                "rm" if let Some(find) = self.find_that_feeds(index) => find.add_found(&mut found),
                "find" if arguments.iter().any(|word| word.text == "-delete") => command.add_found(&mut found),
                program @ ("rm" | "rimraf" | "unlink") => {
                    let is_recursive = program == "rimraf" || has_option(arguments, "rR", &["recursive"]);
                    let fate = if is_recursive { Fate::Removed } else { Fate::Unlinked };
                    let mut paths = command.every_path(operands(arguments));
                    // What the line has just moved there goes with it.
                    let is_doomed = |place: &PathBuf| paths.iter().any(|path| place.starts_with(path));
                    let sources = moves.iter().filter(|(_, place)| is_doomed(place)).map(|(source, _)| source.clone());
                    paths.extend(sources.collect::<Vec<_>>());
                    found.add(paths, &fate, true);
                }
                "rsync" if arguments.iter().any(|word| word.text.starts_with("--del")) => {
                    found.add(command.every_path(operands(arguments).last()), &Fate::Removed, false);
                }
                program @ ("cp" | "install" | "mv") => {
                    let places = command.places_of_sources();
                    let replaced = places.iter().map(|(_, place)| place.clone()).collect();
                    let is_certain = !has_option(arguments, "inu", &["interactive", "no-clobber", "update"]);
                    found.add(replaced, if program == "cp" { &Fate::Overwritten } else { &Fate::Unlinked }, is_certain);
                    if program == "mv" {
                        moves.extend(places);
                    }
                }
                "git" => command.add_gits_targets(&mut found),
                _ => {}
            }
            if found.paths.len() + found.git.len() > count_before {
                last_to_destroy = index;
            }
        }
        // What is spared is still there for the commands that follow.
        let may_spare = found.paths.iter().any(|target| !target.is_certain);
        let meeting = if may_spare { &self.commands[..] } else { &self.commands[..last_to_destroy] };
        found.linking = meeting.iter().map(Command::linking).max().unwrap_or_default();
        found
    }

    /// The `find` of `find … -exec COMMAND` or `find … | xargs COMMAND`.
    fn find_that_feeds(&self, index: usize) -> Option<&Command> {
        let runner = self.commands[index].wrapper?;
        let find = match self.commands[runner].program()? {
            "xargs" if self.commands[runner].is_piped => &self.commands[runner.checked_sub(1)?],
            _ => &self.commands[runner],
        };
        (find.program() == Some("find")).then_some(find)
    }
}

impl Command {
    fn linking(&self) -> Linking {
        let is_among = |names: &str| self.program().is_some_and(|program| names.split(' ').any(|name| name == program));
        if is_among(REFUSE_LINKS) {
            Linking::Harmful
        } else if is_among(IGNORE_LINKS) || self.only_reads() {
            Linking::Harmless
        } else {
            Linking::Doubtful
        }
    }

    fn every_path<'a>(&self, words: impl IntoIterator<Item = &'a Word>) -> Vec<PathBuf> {
        words.into_iter().filter_map(|word| self.paths_up_to(word, MOST_MATCHES)).flatten().collect()
    }

    fn overwritten(&self) -> Vec<Word> {
        let mut words = match self.program() {
            Some("tee") if has_option(self.arguments(), "a", &["append"]) => self.writes.clone(),
            // Not `shred`, whose whole purpose a copy would defeat.
            Some("dd" | "tee" | "truncate") => self.words_changed(),
            _ => self.writes.clone(),
        };
        words.retain(|word| !self.appends.contains(word));
        words
    }

    fn rewritten(&self) -> Vec<&Word> {
        let mut words: Vec<_> = self.appends.iter().chain(self.edited_in_place()).collect();
        if self.program() == Some("tee") {
            words.extend(operands(self.arguments()));
        }
        words
    }

    /// Each source of a copy or a move, with the path that it gets.
    fn places_of_sources(&self) -> Vec<(PathBuf, PathBuf)> {
        let words: Vec<_> = operands(self.arguments()).collect();
        let names_folder_first = has_option(self.arguments(), "t", &["target-directory"]);
        let split = if names_folder_first { words.split_first() } else { words.split_last() };
        let Some((destination, sources)) = split else { return Vec::new() };
        let sources = self.every_path(sources.iter().copied());
        let mut places = Vec::new();
        for destination in self.every_path([*destination]) {
            let is_folder = destination.is_dir();
            for source in &sources {
                let name = source.file_name().filter(|_| is_folder);
                places.push((source.clone(), name.map_or(destination.clone(), |name| destination.join(name))));
            }
        }
        places
    }

    /// For a `find` whose results are removed.
    fn add_found(&self, found: &mut Targets) {
        const FOLLOWED: &[&str] = &["-P", "-depth", "-mindepth", "-name", "-o", "-print", "-print0", "-type"];
        let is_action = |word: &&Word| ["-delete", "-exec", "-execdir"].contains(&&*word.text);
        let words: Vec<_> = self.arguments().iter().take_while(|word| !is_action(word)).collect();
        let has = |test: &str| words.iter().any(|word| word.text == test);
        let values_of = |test: &str| {
            let pairs = words.array_windows().filter(|[name, _]| name.text == test);
            pairs.map(|[_, value]| &*value.text).collect::<Vec<_>>()
        };
        if has("-empty") && !has("-o") {
            return;
        }
        let is_negated = has("!") || has("-not") || has("-prune");
        let is_followed =
            !is_negated && words.iter().all(|it| !it.text.starts_with('-') || FOLLOWED.contains(&&*it.text));
        let names: Vec<_> = values_of("-name").into_iter().filter_map(|name| Pattern::new(name).ok()).collect();
        let goes_by_names = !names.is_empty() && !is_negated && (is_followed || !has("-o"));
        let is_certain = is_followed && (goes_by_names || values_of("-type").iter().all(|kind| *kind == "f"));
        let Some(starts) = outputs::starting_points(self.arguments()) else { return };
        let starts: Vec<_> = starts.iter().map(|start| Word::plain(start)).collect();
        let fate = if goes_by_names { Fate::Swept(names) } else { Fate::Removed };
        found.add(self.every_path(&starts), &fate, is_certain);
    }

    fn add_gits_targets(&self, found: &mut Targets) {
        let Some((subcommand, rest)) = self.own_arguments().split_first() else { return };
        let general = &self.arguments()[..self.arguments().len() - self.own_arguments().len()];
        let chosen = general.array_windows().rfind(|[option, _]| option.text == "-C").map(|[_, folder]| folder.clone());
        let folders = self.every_path([&chosen.unwrap_or_else(|| Word::plain("."))]).into_iter();
        let discards_changes = match &*subcommand.text {
            "clean" if !has_option(rest, "n", &["dry-run"]) => {
                let arguments = choices_of_clean(rest);
                found.git.extend(folders.map(|folder| GitTarget::Untracked { folder, arguments: arguments.clone() }));
                return;
            }
            "rm" if !has_option(rest, "n", &["cached", "dry-run"]) => true,
            "reset" => has_option(rest, "", &["hard", "merge"]),
            "checkout" => has_option(rest, "f", &["force"]) || !has_option(rest, "bB", &[]),
            "switch" => has_option(rest, "f", &["force", "discard-changes"]),
            "restore" => true,
            "stash" => rest.first().is_none_or(|word| !["list", "show", "drop", "clear"].contains(&&*word.text)),
            _ => false,
        };
        if discards_changes {
            let named: Vec<_> = rest.iter().skip_while(|word| word.text != "--").skip(1).collect();
            // Any other pathspec, such as `:/` or `'*.rs'`, is git's to read.
            let is_plain =
                |word: &&Word| !word.text.starts_with(':') && !word.text.contains(['*', '?', '[', '$', '`', '~']);
            let named = if named.iter().all(is_plain) { named } else { Vec::new() };
            found.git.extend(folders.map(|folder| {
                let paths = named.iter().map(|word| folder.join(&word.text)).collect();
                GitTarget::Uncommitted { folder, paths }
            }));
        }
    }
}

/// They are put together anew, so that no word of the line can turn a trial run into a real one.
fn choices_of_clean(words: &[Word]) -> Vec<String> {
    let mut options = Vec::new();
    let mut paths = vec!["--".to_owned()];
    let mut words = words.iter();
    while let Some(word) = words.next() {
        let (letters, pattern) = match word.text.strip_prefix('-') {
            None => {
                paths.extend_from_slice(word.guesses().unwrap_or_default());
                continue;
            }
            Some("-force") => ("f", None),
            Some(long) if long.starts_with('-') => {
                ("", long.strip_prefix("-exclude").map(|it| it.trim_start_matches('=')))
            }
            Some(short) => short.split_once('e').map_or((short, None), |(letters, pattern)| (letters, Some(pattern))),
        };
        options.extend(letters.chars().filter(|letter| "dfxX".contains(*letter)).map(|letter| format!("-{letter}")));
        let pattern =
            pattern.and_then(|it| if it.is_empty() { words.next().map(|next| &*next.text) } else { Some(it) });
        options.extend(pattern.map(|pattern| format!("--exclude={pattern}")));
    }
    [options, paths].concat()
}
