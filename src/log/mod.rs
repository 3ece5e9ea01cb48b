//! The log: what one needs after a failure, without secrets.
//!
//! Any part of omp writes to it with the macros of `tracing`. An event of level `info` or above holds no text of the
//! conversation; one of level `debug` may. Nothing is opened or built until the first event.

mod file;
mod line;

use std::env::consts::{ARCH, OS};
use std::path::PathBuf;
use std::sync::{Once, OnceLock};

use anyhow::{Result, bail};
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id, Record};
use tracing::{Event, Level, Metadata, Subscriber};

use self::file::LogFile;
pub use self::line::{conceal, scrubbed};
use crate::base::dirs::{Dirs, variable};

const FILE_LIMIT: u64 = 4 << 20;
const DEBUG_FILE_LIMIT: u64 = 16 << 20;

static LOG: OnceLock<Log> = OnceLock::new();

struct Log {
    file: LogFile,
    /// With `OMP_LOG=debug`. It is a file of its own, so that the other can be shown to anybody and is not crowded out.
    debug_file: Option<LogFile>,
    introduced: Once,
}

/// Starts the log for this process. The error is for a warning: the log then runs at its usual level.
pub fn start(dirs: &Dirs) -> Result<()> {
    let asked = variable("OMP_LOG").unwrap_or_else(|| "info".into());
    let level = asked.to_lowercase();
    if level == "off" {
        return Ok(());
    }
    // omp 18 writes there too, and prunes the files that are named `omp.<date>.<pid>.log`.
    let folder = dirs.logs();
    let log = LOG.get_or_init(|| Log {
        file: LogFile::new(folder.join("omp.log"), FILE_LIMIT),
        debug_file: (level == "debug").then(|| LogFile::new(folder.join("omp-debug.log"), DEBUG_FILE_LIMIT)),
        introduced: Once::new(),
    });
    tracing::subscriber::set_global_default(log)?;
    record_panics(log);
    if level != "info" && level != "debug" {
        bail!("OMP_LOG={asked} is ignored. Use off, info or debug");
    }
    Ok(())
}

/// The files that this process writes to, each with whether it can.
pub fn files() -> Vec<(PathBuf, std::io::Result<()>)> {
    let files = LOG.get().into_iter().flat_map(|log| [&log.file].into_iter().chain(&log.debug_file));
    files.map(|file| (file.path().to_owned(), file.check())).collect()
}

fn record_panics(log: &'static Log) {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        // A message that was put together may quote any text, and the code that masks may be what has panicked.
        let message = panic.payload().downcast_ref::<&'static str>().unwrap_or(&"");
        let place = panic.location().map(ToString::to_string).unwrap_or_default();
        log.write(Level::ERROR, &format!("panic at={place} reason={message:?}"));
        report(panic);
    }));
}

impl Log {
    fn level(&self) -> LevelFilter {
        if self.debug_file.is_some() { LevelFilter::DEBUG } else { LevelFilter::INFO }
    }

    fn write(&self, level: Level, text: &str) {
        self.introduced.call_once_force(|_| {
            self.append(Level::INFO, &format!("omp/{} os={OS} arch={ARCH}", env!("CARGO_PKG_VERSION")));
        });
        self.append(level, text);
    }

    fn append(&self, level: Level, text: &str) {
        let line = format!("{:.3} [{}] {level:5} {text}\n", jiff::Timestamp::now(), std::process::id());
        let usual = (level <= Level::INFO).then_some(&self.file);
        for file in usual.into_iter().chain(&self.debug_file) {
            // A full or read-only disk must not break a session. `omp doctor` reports it.
            let _ = file.append(&line);
        }
    }
}

/// It takes only our own events, since those of libraries can hold credentials. We make no spans.
impl Subscriber for &'static Log {
    fn enabled(&self, metadata: &Metadata) -> bool {
        !metadata.is_span() && metadata.target().starts_with("omp::") && *metadata.level() <= self.level()
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.level())
    }

    fn event(&self, event: &Event) {
        self.write(*event.metadata().level(), &line::of(event));
    }

    fn new_span(&self, _: &Attributes) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_events_of_libraries_stay_out() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("omp.log");
        let log = Log { file: LogFile::new(path.clone(), FILE_LIMIT), debug_file: None, introduced: Once::new() };
        tracing::subscriber::with_default(&*Box::leak(Box::new(log)), || {
            tracing::error!(target: "rmcp::transport::auth", "theirs");
            tracing::info!(count = 2, "ours");
        });
        let text = std::fs::read_to_string(path).unwrap();
        assert!(text.ends_with("INFO  ours count=2\n") && !text.contains("theirs"), "{text}");
    }
}
