//! `history.db`, which omp 18 may have open too. A thread of its own does all the reading and writing.

use std::fs;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::Result;
use rusqlite::{Connection, ErrorCode, TransactionBehavior, params, params_from_iter};

use super::{News, Reporter, history};
use crate::base::dirs::Dirs;
use crate::base::private;
use crate::config::Settings;
use crate::protocol::escape::Escape;
use crate::secrets;

/// omp 18's, in which a row's text never changes. No trigger takes a deleted row out of the index.
const SCHEMA: &str = "
    CREATE TABLE history (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        prompt TEXT NOT NULL UNIQUE,
        created_at INTEGER NOT NULL DEFAULT (CAST(strftime('%s','now') AS INTEGER)),
        cwd TEXT,
        session_id TEXT
    );
    CREATE INDEX idx_history_created_at ON history(created_at DESC);
    CREATE VIRTUAL TABLE history_fts USING fts5(prompt, content='history', content_rowid='id');
    CREATE TRIGGER history_ai AFTER INSERT ON history BEGIN
        INSERT INTO history_fts(rowid, prompt) VALUES (new.id, new.prompt);
    END;
    PRAGMA user_version = 1;";
const BUSY_WAIT: Duration = Duration::from_secs(2);
/// How long another program may keep the file locked before that is worth a warning.
const LOCK_PATIENCE: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_millis(20);
/// How long our exit waits for another program's lock, and how much longer for a slow disk.
const EXIT_WAIT: Duration = Duration::from_secs(3);
const DISK_WAIT: Duration = Duration::from_secs(30);
const PROMPT_BYTES: usize = 64 << 10;
const RESULTS: usize = 100;
const QUERY_WORDS: usize = 32;

enum Request {
    Load,
    Store {
        prompt: String,
        session_id: Option<String>,
        masks_secrets: bool,
    },
    Search(String),
    /// The sender is dropped once all that came before is done.
    Finish(mpsc::Sender<()>),
}

pub struct Database {
    requests: mpsc::Sender<Request>,
    /// Until it is first needed.
    unstarted: Option<(File, mpsc::Receiver<Request>, Reporter)>,
    stores: bool,
    /// Whether the thread is waiting for another program's lock.
    is_locked_out: Arc<AtomicBool>,
    pub masks_secrets: bool,
}

impl Database {
    pub fn new(dirs: &Dirs, stores: bool, reporter: Reporter) -> Self {
        let (requests, receiver) = mpsc::channel();
        let file =
            File { path: dirs.agent.join("history.db"), dirs: dirs.clone(), knows_secrets: false, connection: None };
        Self {
            requests,
            unstarted: Some((file, receiver, reporter)),
            stores,
            masks_secrets: false,
            is_locked_out: Arc::default(),
        }
    }

    /// The first call is answered with [`News::History`].
    pub fn start(&mut self) {
        if let Some((file, requests, reporter)) = self.unstarted.take() {
            let _ = self.requests.send(Request::Load);
            let is_locked_out = self.is_locked_out.clone();
            std::thread::spawn(move || file.serve(&requests, &reporter, &is_locked_out));
        }
    }

    /// Leaves out what is private, and commands that are quicker typed than found.
    pub fn store(&mut self, prompt: &str, session_id: Option<String>) {
        let prompt = prompt.trim();
        let is_bare_command = prompt.starts_with('/') && !prompt.contains(char::is_whitespace);
        let is_private = Escape::parse(prompt).is_some_and(|escape| escape.is_private);
        if self.stores && (1..=PROMPT_BYTES).contains(&prompt.len()) && !is_private && !is_bare_command {
            self.send(Request::Store { prompt: prompt.into(), session_id, masks_secrets: self.masks_secrets });
        }
    }

    /// Answered with [`News::Prompts`], unless another search overtakes it.
    pub fn search(&mut self, query: &str) {
        self.send(Request::Search(query.into()));
    }

    fn send(&mut self, request: Request) {
        self.start();
        let _ = self.requests.send(request);
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if self.unstarted.is_none() {
            let (sender, finished) = mpsc::channel();
            self.send(Request::Finish(sender));
            let _ = finished.recv_timeout(EXIT_WAIT);
            if !self.is_locked_out.load(Ordering::Relaxed) {
                let _ = finished.recv_timeout(DISK_WAIT);
            }
        }
    }
}

struct File {
    path: PathBuf,
    dirs: Dirs,
    knows_secrets: bool,
    connection: Option<Connection>,
}

impl File {
    fn serve(mut self, requests: &mpsc::Receiver<Request>, reporter: &Reporter, is_locked_out: &AtomicBool) {
        let path = self.path.clone();
        let mut has_warned = false;
        let mut warn = |error: anyhow::Error| {
            if !std::mem::replace(&mut has_warned, true) {
                let path = path.display();
                let cause = error.to_string();
                let advice = "Prompts are not kept while that lasts. If the file is damaged, move it away";
                let _ = reporter.send(News::Trouble(format!("Cannot use the history in {path}: {cause}. {advice}.")));
            }
        };
        while let Ok(first) = requests.recv() {
            let mut batch = [first].into_iter().chain(requests.try_iter()).peekable();
            while let Some(request) = batch.next() {
                match request {
                    Request::Load => {
                        let latest = patiently(is_locked_out, || self.search("", history::LIMIT))
                            .map_err(&mut warn)
                            .unwrap_or_default();
                        let _ = reporter.send(News::History(latest.into_iter().rev().collect()));
                    }
                    Request::Store { prompt, session_id, masks_secrets } => {
                        let kept = if masks_secrets { self.without_secrets(prompt) } else { Some(prompt) };
                        if let Some(prompt) = kept {
                            patiently(is_locked_out, || self.store(&prompt, session_id.clone()))
                                .unwrap_or_else(&mut warn);
                        }
                    }
                    Request::Search(_) if matches!(batch.peek(), Some(Request::Search(_))) => {}
                    Request::Search(query) => {
                        let found = patiently(is_locked_out, || self.search(&query, RESULTS))
                            .map_err(&mut warn)
                            .unwrap_or_default();
                        let _ = reporter.send(News::Prompts { query, found });
                    }
                    Request::Finish(sender) => {
                        self.connection = None;
                        return drop(sender);
                    }
                }
            }
        }
    }

    /// The prompt as the journal has it. `None` for a command with a secret, which would not work with a placeholder.
    fn without_secrets(&mut self, mut prompt: String) -> Option<String> {
        // The session has learned them in a process of its own. It also reports a `secrets.yml` that cannot be read.
        if !self.knows_secrets {
            secrets::gather(&self.dirs, &Settings::default()).ok()?;
            secrets::learn_project(&self.dirs);
            self.knows_secrets = true;
        }
        let is_command = prompt.starts_with('/') || Escape::parse(&prompt).is_some();
        let had_secret = secrets::mask(&mut prompt);
        (!(had_secret && is_command)).then_some(prompt)
    }

    fn connection(&mut self) -> Result<&mut Connection> {
        let connection = self.connection.take().map_or_else(|| self.open(), Ok)?;
        Ok(self.connection.insert(connection))
    }

    fn open(&self) -> Result<Connection> {
        if !self.path.exists() {
            self.path.parent().map(fs::create_dir_all).transpose()?;
            private::file_options().append(true).create(true).open(&self.path)?;
        }
        let mut connection = Connection::open(&self.path)?;
        connection.busy_timeout(BUSY_WAIT)?;
        if !has_table(&connection, "history")? {
            connection.pragma_update(None, "journal_mode", "WAL")?;
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            // Another program may have been quicker.
            if !has_table(&transaction, "history")? {
                transaction.execute_batch(SCHEMA)?;
            }
            transaction.commit()?;
        }
        Ok(connection)
    }

    fn store(&mut self, prompt: &str, session_id: Option<String>) -> Result<()> {
        let cwd = self.dirs.cwd.to_string_lossy().into_owned();
        let transaction = self.connection()?.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let values = params![prompt, cwd, session_id];
        let repeat = "UPDATE history SET created_at = unixepoch(), cwd = ?2, session_id = ?3 WHERE prompt = ?1";
        if transaction.execute(repeat, values)? == 0 {
            transaction.execute("INSERT INTO history (prompt, cwd, session_id) VALUES (?1, ?2, ?3)", values)?;
        }
        Ok(transaction.commit()?)
    }

    /// Newest first: prompts with words that begin as the query's do, then those that have them anywhere.
    fn search(&mut self, query: &str, limit: usize) -> Result<Vec<String>> {
        if !self.path.exists() {
            return Ok(Vec::new());
        }
        let connection = self.connection()?;
        let select = |condition: &str, values: &[&str]| -> rusqlite::Result<Vec<String>> {
            let sql =
                format!("SELECT prompt FROM history WHERE {condition} ORDER BY created_at DESC, id DESC LIMIT {limit}");
            connection.prepare(&sql)?.query_map(params_from_iter(values), |row| row.get(0))?.collect()
        };
        let words = query.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        let words: Vec<_> = words.take(QUERY_WORDS).collect();
        if words.is_empty() {
            return Ok(select("true", &[])?);
        }
        let phrases: Vec<_> = words.iter().map(|word| format!("\"{}\"*", word.replace('"', "\"\""))).collect();
        let mut found = Vec::new();
        // omp 18 may have created the table and not yet its index.
        if has_table(connection, "history_fts")? {
            found = select("id IN (SELECT rowid FROM history_fts WHERE history_fts MATCH ?)", &[&phrases.join(" ")])?;
        }
        if found.len() < limit {
            // The index knows no punctuation, and takes a sentence without spaces for one word.
            let mut more = select(&vec!["instr(lower(prompt), lower(?))"; words.len()].join(" AND "), &words)?;
            more.retain(|prompt| !found.contains(prompt));
            found.extend(more.into_iter().take(limit - found.len()));
        }
        Ok(found)
    }
}

/// Asks the file itself. `Connection::table_exists` answers from a cache, which misses another program's new table.
fn has_table(connection: &Connection, name: &str) -> rusqlite::Result<bool> {
    connection.prepare("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?")?.exists([name])
}

/// Tries again while another program has the file locked. SQLite's own wait is not enough: it gives up at once where
/// two programs could wait for each other, as when both switch a new file to WAL.
fn patiently<T>(is_locked_out: &AtomicBool, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let is_locked = |error: &anyhow::Error| {
        let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code);
        matches!(code, Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked | ErrorCode::SchemaChanged))
    };
    let limit = Instant::now() + LOCK_PATIENCE;
    loop {
        let outcome = attempt();
        let tries_again = outcome.as_ref().is_err_and(is_locked) && Instant::now() < limit;
        is_locked_out.store(tries_again, Ordering::Relaxed);
        if !tries_again {
            return outcome;
        }
        std::thread::sleep(RETRY_PAUSE);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(folder: &tempfile::TempDir) -> File {
        let dirs = Dirs { cwd: "/work".into(), home: folder.path().into(), agent: folder.path().join("agent") };
        File { path: dirs.agent.join("history.db"), dirs, knows_secrets: false, connection: None }
    }

    #[test]
    fn a_query_is_words_and_never_syntax() {
        let folder = tempfile::tempdir().unwrap();
        let mut file = file(&folder);
        for prompt in ["fix the Café menu", "say \"NOT\" (a*b)", "100% -> done", "请修复这个错误", "fix the Café menu"]
        {
            file.store(prompt, None).unwrap();
        }
        let cases: [(&str, &[&str]); 8] = [
            ("men CAFE", &["fix the Café menu"]),
            ("\"NOT", &["say \"NOT\" (a*b)"]),
            ("(a*", &["say \"NOT\" (a*b)"]),
            ("->", &["100% -> done"]),
            ("%", &["100% -> done"]),
            ("修复", &["请修复这个错误"]),
            ("fix OR done", &[]),
            ("prompt:fix\0'", &[]),
        ];
        for (query, found) in cases {
            assert_eq!(file.search(query, RESULTS).unwrap(), found, "{query}");
        }
        assert_eq!(file.search("", RESULTS).unwrap().len(), 4);
        let check = "INSERT INTO history_fts(history_fts, rank) VALUES ('integrity-check', 1)";
        file.connection().unwrap().execute(check, []).unwrap();
    }

    #[test]
    fn a_lock_stops_writing_only_while_it_lasts() {
        let folder = tempfile::tempdir().unwrap();
        let mut ours = file(&folder);
        let mut theirs = file(&folder);
        theirs.store("first", None).unwrap();
        theirs.connection().unwrap().execute_batch("BEGIN IMMEDIATE").unwrap();
        assert_eq!(ours.search("", RESULTS).unwrap(), ["first"]);
        assert_eq!(ours.store("lost", None).unwrap_err().to_string(), "database is locked");
        drop(theirs);
        ours.store("second", None).unwrap();
        assert_eq!(ours.search("", RESULTS).unwrap(), ["second", "first"]);
    }

    #[test]
    fn an_exit_waits_for_a_slow_disk_but_not_for_a_lock() {
        for is_locked_out in [false, true] {
            let (requests, receiver) = mpsc::channel();
            let flag = Arc::new(AtomicBool::new(is_locked_out));
            let database =
                Database { requests, unstarted: None, stores: true, masks_secrets: false, is_locked_out: flag };
            let (has_exited, exit) = mpsc::channel();
            std::thread::spawn(move || {
                drop(database);
                has_exited.send(())
            });
            let _unfinished = receiver.recv().unwrap();
            let patience = if is_locked_out { DISK_WAIT } else { EXIT_WAIT + Duration::from_secs(1) };
            assert_eq!(exit.recv_timeout(patience).is_ok(), is_locked_out);
        }
    }

    #[test]
    fn many_first_runs_at_once_all_store_their_prompts() {
        const RUNS: usize = 6;
        for _ in 0..10 {
            let folder = tempfile::tempdir().unwrap();
            fs::create_dir(folder.path().join("agent")).unwrap();
            // Locks belong to a process, so a thread that closed the new file would release those of the others.
            fs::write(file(&folder).path, "").unwrap();
            let start = std::sync::Barrier::new(RUNS);
            std::thread::scope(|scope| {
                for run in 0..RUNS {
                    let mut file = file(&folder);
                    let start = &start;
                    scope.spawn(move || {
                        start.wait();
                        patiently(&AtomicBool::default(), || file.store(&format!("prompt {run}"), None)).unwrap();
                    });
                }
            });
            assert_eq!(file(&folder).search("prompt", RESULTS).unwrap().len(), RUNS);
        }
    }

    #[test]
    fn a_prompt_waits_for_a_program_that_is_creating_the_table() {
        let folder = tempfile::tempdir().unwrap();
        let mut ours = file(&folder);
        fs::create_dir(folder.path().join("agent")).unwrap();
        let theirs = Connection::open(&ours.path).unwrap();
        let table = &SCHEMA[..SCHEMA.find("CREATE INDEX").unwrap()];
        theirs.execute_batch(&format!("PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {table}")).unwrap();
        let store_and_let_them_finish = || {
            let stored = ours.store("trim the wick", None);
            if !theirs.is_autocommit() {
                assert!(stored.is_err());
                theirs.execute_batch("COMMIT").unwrap();
            }
            stored
        };
        patiently(&AtomicBool::default(), store_and_let_them_finish).unwrap();
        assert_eq!(ours.search("wick", RESULTS).unwrap(), ["trim the wick"]);
    }
}
