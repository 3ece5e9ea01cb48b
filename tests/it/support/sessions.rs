//! The sessions that run in a home, as `omp sessions` shows them.

use serde_json::Value;

use super::home::{Home, wait_until};

/// Dropping it kills those that still run, so that a test that fails leaves no process behind.
pub struct Sessions<'a>(pub &'a Home);

impl Sessions<'_> {
    pub fn list(&self) -> Vec<Value> {
        serde_json::from_str(&self.0.run(&["sessions", "--json"]).succeeds().stdout).unwrap()
    }

    /// Starts one with `--background`, and returns its id.
    #[track_caller]
    pub fn start(&self, args: &[&str]) -> String {
        self.0.run(&[&["--background"], args].concat()).succeeds().stdout.trim().into()
    }

    /// The id of the only one, once it has started.
    pub fn only(&self) -> String {
        wait_until("there is one session", || self.list().len() == 1);
        self.list()[0]["id"].as_str().unwrap().into()
    }

    pub fn row(&self, id: &str) -> Value {
        self.list().into_iter().find(|row| row["id"] == id).unwrap_or_default()
    }

    #[track_caller]
    pub fn reaches(&self, id: &str, state: &str) {
        wait_until(&format!("the session is {state}"), || self.row(id)["state"] == state);
    }

    /// What `omp sessions wait` prints.
    #[track_caller]
    pub fn answer(&self, id: &str) -> String {
        self.0.run(&["sessions", "wait", id]).succeeds().stdout.trim_end().into()
    }

    #[track_caller]
    pub fn send(&self, id: &str, text: &str) {
        self.0.run(&["sessions", "send", id, text]).succeeds();
    }

    #[track_caller]
    pub fn stop(&self, id: &str) {
        self.0.run(&["sessions", "stop", id]).succeeds();
    }

    /// Sends a signal to the session's own process.
    #[cfg(unix)]
    #[track_caller]
    pub fn signal(&self, id: &str, signal: i32) {
        assert!(signal_row(&self.row(id), signal), "{id} does not run");
    }
}

#[cfg(unix)]
fn signal_row(row: &Value, signal: i32) -> bool {
    // SAFETY: the process holds the lock of a record in the test's own home.
    row["pid"].as_i64().is_some_and(|pid| unsafe { libc::kill(pid as i32, signal) } == 0)
}

impl Drop for Sessions<'_> {
    fn drop(&mut self) {
        let listed = self.0.run(&["sessions", "--json"]).stdout;
        for row in serde_json::from_str::<Vec<Value>>(&listed).unwrap_or_default() {
            #[cfg(unix)]
            signal_row(&row, libc::SIGKILL);
            #[cfg(windows)]
            let _ = std::process::Command::new("taskkill").args(["/F", "/PID", &row["pid"].to_string()]).output();
        }
    }
}
