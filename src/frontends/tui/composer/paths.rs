//! The names of the project's files, gathered and matched on a thread of their own.

use std::path::Path;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use nucleo_matcher::Config;

use super::completion::rank;
use super::{News, Reporter};
use crate::base::dirs::Dirs;
use crate::base::walk::walker;

const MOST_PATHS: usize = 500_000;
/// Paths walked between looks at the query.
const STRIDE: usize = 5000;
/// A query that finds the index older than this has it rebuilt, while the old one answers.
const FRESH_FOR: Duration = Duration::from_secs(5);

/// Each query is answered with [`News::Paths`], unless another overtakes it, and again as the index grows.
pub fn start(dirs: Dirs, reporter: Reporter) -> mpsc::Sender<String> {
    let (sender, queries) = mpsc::channel();
    std::thread::spawn(move || serve(&dirs, &queries, &reporter));
    sender
}

fn serve(dirs: &Dirs, queries: &mpsc::Receiver<String>, reporter: &Reporter) -> Option<()> {
    let answer = |query: &str, paths: &[String]| {
        let found = outside(query, dirs).unwrap_or_else(|| best(query, paths));
        reporter.send(News::Paths { query: query.into(), found }).ok()
    };
    let mut index = Vec::new();
    let mut built = None::<Instant>;
    loop {
        let mut query = [queries.recv().ok()?].into_iter().chain(queries.try_iter()).last()?;
        if let Some(built) = built {
            answer(&query, &index)?;
            if built.elapsed() < FRESH_FOR {
                continue;
            }
        }
        let mut walk = walk(&dirs.cwd).take(MOST_PATHS).peekable();
        let mut fresh = Vec::new();
        let mut stride = STRIDE;
        while walk.peek().is_some() {
            fresh.extend(walk.by_ref().take(STRIDE));
            let newer = queries.try_iter().last();
            // Unasked answers come at doubling sizes, so that they add up to two passes.
            let has_grown = built.is_none() && fresh.len() >= stride;
            if newer.is_some() || has_grown {
                query = newer.unwrap_or(query);
                answer(&query, if built.is_some() { &index } else { &fresh })?;
                stride = fresh.len() * 2;
            }
        }
        index = fresh;
        built = Some(Instant::now());
        answer(&query, &index)?;
    }
}

fn walk(root: &Path) -> impl Iterator<Item = String> {
    walker(root, true).build().flatten().skip(1).filter_map(move |entry| {
        written(entry.path().strip_prefix(root).ok()?, entry.file_type().is_some_and(|kind| kind.is_dir()))
    })
}

/// `None` for a name that no mention can spell.
fn written(path: &Path, is_folder: bool) -> Option<String> {
    let name = path.to_str().filter(|name| !name.contains(|c: char| c == '"' || c.is_control()))?;
    Some(name.replace(std::path::MAIN_SEPARATOR, "/") + if is_folder { "/" } else { "" })
}

fn best(query: &str, paths: &[String]) -> Vec<String> {
    // A folder that has been completed is not offered again.
    let others = paths.iter().filter(|path| !(query.ends_with('/') && *path == query));
    let mut found: Vec<String> = if query.is_empty() {
        let is_top = |path: &&String| !path.trim_end_matches('/').contains('/');
        let mut top: Vec<_> = others.filter(is_top).cloned().collect();
        top.sort_by(|a, b| (a.starts_with('.'), a).cmp(&(b.starts_with('.'), b)));
        top
    } else {
        rank(query, others, |path| path, Config::DEFAULT.match_paths()).into_iter().cloned().collect()
    };
    found.truncate(super::completion::MOST_MATCHES);
    found
}

/// A query that says where it starts is matched against that one folder.
fn outside(query: &str, dirs: &Dirs) -> Option<Vec<String>> {
    ["/", "~/", "./", "../"].iter().find(|start| query.starts_with(**start))?;
    let (folder, name) = query.rsplit_once('/')?;
    let entries = dirs.resolve(format!("{folder}/")).read_dir().into_iter().flatten().flatten().take(MOST_PATHS);
    let names: Vec<_> =
        entries.filter_map(|entry| written(entry.file_name().as_ref(), entry.path().is_dir())).collect();
    Some(best(name, &names).into_iter().map(|name| format!("{folder}/{name}")).collect())
}
