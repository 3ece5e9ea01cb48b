//! A SQLite database's tables, schema and rows. Nothing here can write to it.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::Url;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags, Statement};
use tokio_util::sync::CancellationToken;

use super::extractor;
use crate::base::text::{counted, head, inert};
use crate::tools::files::output::{OUTPUT_LIMIT, size};

const SECONDS: u64 = 10;
const MOST_TABLES: usize = 500;
/// Counting takes as long as the table is.
const MOST_COUNTED: i64 = 1_000_000;
const SAMPLE_ROWS: usize = 5;
const DEFAULT_ROWS: usize = 20;
const MOST_ROWS: usize = 500;
const MOST_QUERY_ROWS: usize = 1000;
/// The most of one value that is shown in a table of several rows.
const CELL_BYTES: usize = 200;

/// `part` is what follows the file's name: nothing, `:table`, `:table:key`, `:table?where=…` or `?q=SQL`.
pub fn text(path: &Path, part: &str, cancel: &CancellationToken) -> Result<String> {
    extractor::run(&["sqlite".as_ref(), path.as_ref(), part.as_ref()], Stdio::null(), SECONDS, cancel)
}

/// The extractor's side.
pub fn extract(path: &Path, part: &str, output: &mut impl Write) -> Result<()> {
    let path = &path.canonicalize()?;
    let changed_at = fs::metadata(path)?.modified()?;
    let is_idle = is_idle_wal(path)?;
    let url = Url::from_file_path(path).ok().context("the path is not absolute")?;
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    let database = Connection::open_with_flags(format!("{url}?immutable={}", u8::from(is_idle)), flags)?;
    database.busy_timeout(Duration::from_secs(3))?;
    database.execute_batch("PRAGMA query_only = ON; PRAGMA temp_store = MEMORY")?;
    // SQLite's message is whole; the causes below it only repeat it.
    let text = describe(&database, part).map_err(|error| anyhow!("{error}"))?;
    ensure!(!is_idle || fs::metadata(path)?.modified()? == changed_at, "it changed while it was read. Read it again.");
    Ok(writeln!(output, "{}", inert(&text))?)
}

/// Whether it is in WAL mode with no log. Even a read-only connection would leave `-wal` and `-shm` beside such a file.
fn is_idle_wal(path: &Path) -> Result<bool> {
    let mut header = [0; 20];
    let mut log = path.as_os_str().to_owned();
    File::open(path)?.read_exact(&mut header).context("it is damaged")?;
    log.push("-wal");
    Ok(header[19] == 2 && !PathBuf::from(log).exists())
}

fn describe(database: &Connection, part: &str) -> Result<String> {
    if let Some(sql) = part.strip_prefix("?q=") {
        return table(prepare(database, &unescaped(sql))?, MOST_QUERY_ROWS, |_| "Narrow the query.".into());
    }
    ensure!(!part.starts_with('?'), "after its name comes :TABLE, :TABLE:KEY, :TABLE?where=… or ?q=SQL.");
    let part = part.strip_prefix(':').unwrap_or(part);
    let (target, options) = part.split_once('?').map_or((part, None), |(target, options)| (target, Some(options)));
    let (name, key) = target.split_once(':').map_or((target, None), |(name, key)| (name, Some(key)));
    if part.is_empty() {
        return tables(database);
    }
    ensure!(!columns(database, name, "1")?.is_empty(), "it has no table {name}. It has:\n{}", tables(database)?);
    match (key, options) {
        (None, None) => schema(database, name),
        (None, Some(options)) => page(database, name, options),
        (Some(key), None) => record(database, name, key),
        (Some(_), Some(_)) => bail!("a key takes no options. Write :TABLE:KEY or :TABLE?where=…"),
    }
}

fn prepare<'a>(database: &'a Connection, sql: &str) -> Result<Statement<'a>> {
    let statement = database.prepare(sql)?;
    let only_reads = statement.column_count() > 0 && statement.readonly();
    ensure!(only_reads, "read takes one statement that returns rows and changes nothing.");
    Ok(statement)
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Text with no space was written for a URL. Any other is taken as it is, so that `LIKE '%20%'` and `a + b` survive.
fn unescaped(written: &str) -> String {
    let mut url = Url::parse("x:").expect("valid");
    url.set_query(Some(&format!("={}", written.replace('&', "%26"))));
    let is_escaped = !written.contains(char::is_whitespace) && (written.contains("%20") || written.contains('+'));
    url.query_pairs().next().filter(|_| is_escaped).map_or(written.into(), |(_, text)| text.into())
}

fn columns(database: &Connection, table: &str, condition: &str) -> Result<Vec<String>> {
    let mut statement = database.prepare(&format!("SELECT name FROM pragma_table_xinfo(?) WHERE {condition}"))?;
    Ok(statement.query_map([table], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

fn tables(database: &Connection) -> Result<String> {
    let mut statement = database.prepare(
        "SELECT name, type FROM sqlite_schema WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*' ORDER BY name",
    )?;
    let all: Vec<(String, String)> =
        statement.query_map([], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?;
    let extent = |name| {
        let sql = format!("SELECT count(*) FROM (SELECT 1 FROM {} LIMIT {MOST_COUNTED} + 1)", quoted(name));
        match database.query_row(&sql, [], |row| row.get::<_, i64>(0)) {
            Ok(count) if count > MOST_COUNTED => format!("over {MOST_COUNTED} rows"),
            Ok(count) => counted(count as usize, "row"),
            Err(error) => error.to_string(),
        }
    };
    let shown = all.iter().take(MOST_TABLES);
    let mut rows: Vec<_> = shown
        .map(|(name, kind)| format!("{name} ({})", if kind == "view" { kind.clone() } else { extent(name) }))
        .collect();
    rows.push(match all.len() {
        0 => "[No tables.]".into(),
        1..=MOST_TABLES => "[Add :TABLE, :TABLE:KEY, :TABLE?where=…&order=…&limit=…&offset=… or ?q=SQL]".into(),
        count => format!("[{MOST_TABLES} of {count} tables. Add ?q=SELECT name FROM sqlite_schema for the rest.]"),
    });
    Ok(rows.join("\n"))
}

fn schema(database: &Connection, name: &str) -> Result<String> {
    let mut statement =
        database.prepare("SELECT sql || ';' FROM sqlite_schema WHERE tbl_name = ? COLLATE NOCASE AND sql NOT NULL")?;
    let definitions: Vec<String> = statement.query_map([name], |row| row.get(0))?.collect::<Result<_, _>>()?;
    Ok(format!("{}\n\n{}", definitions.join("\n"), page(database, name, &format!("limit={SAMPLE_ROWS}"))?))
}

fn page(database: &Connection, name: &str, options: &str) -> Result<String> {
    let mut limit = DEFAULT_ROWS;
    let mut offset = 0_usize;
    let mut filter = String::new();
    let mut order = String::new();
    for option in options.split('&').filter(|option| !option.is_empty()) {
        let (option, value) = option.split_once('=').unwrap_or((option, ""));
        let number = || value.parse::<u32>().map_err(|_| anyhow!("{option} must be a whole number."));
        match option {
            "limit" => limit = (number()? as usize).clamp(1, MOST_ROWS),
            "offset" => offset = number()? as usize,
            "where" => filter = format!("WHERE ({}\n)", unescaped(value)),
            "order" => order = ordering(database, name, value)?,
            _ => bail!("there is no option {option}. There are where, order, limit and offset."),
        }
    }
    let sql = format!("SELECT * FROM {} {filter} {order} LIMIT {limit} + 1 OFFSET {offset}", quoted(name));
    table(prepare(database, &sql)?, limit, |shown| format!("Continue with offset={}", offset + shown))
}

fn ordering(database: &Connection, table: &str, written: &str) -> Result<String> {
    let is_direction = |word: &str| word.eq_ignore_ascii_case("asc") || word.eq_ignore_ascii_case("desc");
    let split = written.rsplit_once([':', ' ']).filter(|(_, word)| is_direction(word));
    let (column, direction) = split.unwrap_or((written, ""));
    let known = columns(database, table, "1")?;
    let exists = known.iter().map(String::as_str).chain(["rowid"]).any(|name| name.eq_ignore_ascii_case(column));
    ensure!(exists, "{table} has no column {column}. It has {}.", known.join(", "));
    Ok(format!("ORDER BY {} {direction}", quoted(column)))
}

fn record(database: &Connection, name: &str, key: &str) -> Result<String> {
    let column = match &columns(database, name, "pk > 0")?[..] {
        [column] => quoted(column),
        _ => "rowid".into(),
    };
    // A column with no type does not turn text into a number to compare it.
    let sql = format!("SELECT * FROM {} WHERE {column} IN (?1, ?2)", quoted(name));
    let mut statement = prepare(database, &sql)?;
    let names: Vec<String> = statement.column_names().map(Into::into).collect();
    let mut rows = statement.query((key, key.parse::<i64>().ok()))?;
    let row = rows.next()?.with_context(|| format!("{name} has no row whose {column} is {key}."))?;
    let field = |(index, name)| Ok(format!("{name}: {}", shown(row.get_ref(index)?, OUTPUT_LIMIT / 2)));
    Ok(names.iter().enumerate().map(field).collect::<Result<Vec<_>>>()?.join("\n"))
}

/// `advice` is told how many rows were shown, if there are more.
fn table(mut statement: Statement, limit: usize, advice: impl Fn(usize) -> String) -> Result<String> {
    let width = statement.column_count();
    let mut text = Vec::from_iter(statement.column_names()).join(" | ");
    let mut rows = statement.query([])?;
    let mut count = 0;
    // A query for one column is how a long value is read.
    let cell_bytes = if width == 1 { OUTPUT_LIMIT / 2 } else { CELL_BYTES };
    while let Some(row) = rows.next()? {
        let cell = |index| Ok(shown(row.get_ref(index)?, cell_bytes).replace('\n', "\\n").replace('|', "\\|"));
        let line = (0..width).map(cell).collect::<Result<Vec<_>>>()?.join(" | ");
        if count == limit || (count > 0 && text.len() + line.len() > OUTPUT_LIMIT) {
            return Ok(format!("{text}\n[{}; there are more. {}]", counted(count, "row"), advice(count)));
        }
        text.extend(["\n", &line]);
        count += 1;
    }
    Ok(format!("{text}\n[{}]", counted(count, "row")))
}

fn shown(value: ValueRef, bytes: usize) -> String {
    match value {
        ValueRef::Null => "NULL".into(),
        ValueRef::Integer(number) => number.to_string(),
        ValueRef::Real(number) => format!("{number:?}"),
        ValueRef::Blob(blob) => format!("[blob of {}]", size(blob.len() as u64)),
        ValueRef::Text(text) if text.len() <= bytes => String::from_utf8_lossy(text).into(),
        ValueRef::Text(text) => {
            format!("{}… [{} in all]", head(&String::from_utf8_lossy(text), bytes), size(text.len() as u64))
        }
    }
}
