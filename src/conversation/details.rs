//! The keys that omp gives a meaning to in the `details` of a result or a note.
//!
//! Details stay JSON, since omp 18 and extensions store what they like there. The names are part of the journal's
//! format and of the protocols.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::checks::StageRun;
use super::message::{Note, ToolResult};
use super::todo::{Phase, phases_in};

/// The kind of the note that stands for a compacted history.
pub const SUMMARY_KIND: &str = "compactionSummary";

/// A typed view of some details, which borrows from them. Each key is read by itself, and one that is missing or of
/// the wrong type counts as absent.
#[derive(Clone, Copy)]
pub struct Details<'a>(pub &'a Value);

impl<'a> Details<'a> {
    /// A few words on the outcome, for the title of a call.
    pub fn summary(self) -> Option<&'a str> {
        self.0["summary"].as_str()
    }

    /// Whether a search found nothing, so that its result is not worth keeping in the context.
    pub fn is_useless(self) -> bool {
        self.0["useless"] == true
    }

    /// The file or URL that the call read, or the first file that it changed.
    pub fn path(self) -> Option<&'a str> {
        self.0["path"].as_str()
    }

    /// Where omp 18 read a web page from.
    pub fn url(self) -> Option<&'a str> {
        self.0["url"].as_str()
    }

    /// The first run of lines that `read` showed, counted from 1.
    pub fn lines(self) -> Option<RangeInclusive<u64>> {
        let lines = &self.0["lines"];
        Some(lines[0].as_u64()?..=lines[1].as_u64()?)
    }

    pub fn is_diff_truncated(self) -> bool {
        self.0["diffTruncated"] == true
    }

    pub fn diagnostics(self) -> Option<Diagnostics<&'a str>> {
        Some(match self.0["diagnostics"].as_str()? {
            CLEAN => Diagnostics::Clean,
            report => Diagnostics::Report(report),
        })
    }

    /// `None` for a command that still runs or was stopped.
    pub fn exit_code(self) -> Option<i64> {
        self.0["exitCode"].as_i64()
    }

    /// How each check of a command came out.
    pub fn stages(self) -> Vec<StageRun> {
        Vec::deserialize(&self.0["stages"]).unwrap_or_default()
    }

    pub fn wall_time(self) -> Option<Duration> {
        self.0["wallTimeMs"].as_u64().map(Duration::from_millis)
    }

    pub fn job_id(self) -> Option<u64> {
        self.0["jobId"].as_u64()
    }

    /// Whether a list of jobs holds one that has not ended.
    pub fn has_running_jobs(self) -> bool {
        self.0["hasRunningJobs"] == true
    }

    /// The whole todo list.
    pub fn phases(self) -> Option<Vec<Phase>> {
        phases_in(self.0)
    }

    /// The questions that `ask` put, each with its answer. For a single question, omp 18 writes no list.
    pub fn questions(self) -> &'a [Value] {
        self.0["results"].as_array().map_or(std::slice::from_ref(self.0), Vec::as_slice)
    }

    /// What the file tools believed the model to know once it had this result, by path.
    pub fn seen_files(self) -> &'a Value {
        &self.0["seen"]
    }

    /// The names of the stream rules that a note reminds the model of.
    pub fn rules(self) -> impl Iterator<Item = &'a str> {
        self.0["rules"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    /// The text that a `/keep` note pins. `None` if it unpins the earlier ones.
    pub fn pinned(self) -> Option<&'a str> {
        self.0["pinned"].as_str()
    }

    /// What a note on plan mode says of the mode from there on.
    pub fn plan_state(self) -> Option<PlanState> {
        PlanState::deserialize(self.0).ok()
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "lowercase")]
pub enum PlanState {
    Planning,
    Off,
    Approved,
}

impl ToolResult {
    /// Whether the call failed before it did anything. A tool that has run gives details, even when it fails.
    pub fn was_refused(&self) -> bool {
        self.is_error && self.details.is_null()
    }

    pub fn details(&self) -> Details<'_> {
        Details(&self.details)
    }

    /// What the call changed, or would change, as a unified diff.
    pub fn diff(&self) -> Option<&str> {
        self.details["diff"].as_str()
    }

    /// Whether the command ran with the sandbox lifted.
    pub fn is_unsandboxed(&self) -> bool {
        self.details["unsandboxed"] == true
    }

    /// The files or URLs that the call read or changed.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let several = self.details["paths"].as_array();
        several.map_or(std::slice::from_ref(&self.details["path"]), Vec::as_slice).iter().filter_map(Value::as_str)
    }
}

impl Note {
    pub fn details(&self) -> Details<'_> {
        Details(&self.details)
    }

    /// What a front end shows in place of the note's text.
    pub fn label(&self) -> Option<&str> {
        self.details["label"].as_str()
    }

    /// Whether the note stands for a compacted history.
    pub fn is_summary(&self) -> bool {
        self.kind == SUMMARY_KIND
    }
}

/// What the language servers made of a change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Diagnostics<Text = String> {
    /// They have all answered, and found nothing new.
    Clean,
    /// New diagnostics, servers that failed, or servers that have yet to answer.
    Report(Text),
}

/// The stored form of [`Diagnostics::Clean`]. Journals hold it, so it cannot be reworded.
const CLEAN: &str = "No new diagnostics in the changed files.";

impl<Text: AsRef<str>> Diagnostics<Text> {
    pub fn text(&self) -> &str {
        match self {
            Self::Clean => CLEAN,
            Self::Report(text) => text.as_ref(),
        }
    }
}

/// The sentence that follows the output of a command that failed. A front end that shows the code leaves it out.
pub fn exit_remark(code: i64) -> String {
    format!("Command exited with code {code}.")
}

/// The details of a command that ended within its call.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CommandDetails {
    pub exit_code: Option<i32>,
    pub wall_time_ms: u64,
    pub summary: String,
}

/// The details of a call that left its command running as a job.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobStartDetails {
    pub job_id: u64,
    pub summary: String,
}

/// The details of a report on a job, which may still be running.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobDetails {
    pub job_id: u64,
    pub exit_code: Option<i32>,
    pub summary: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JobListDetails {
    pub has_running_jobs: bool,
}

#[derive(Serialize)]
pub struct SearchDetails {
    pub summary: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub useless: bool,
}

#[derive(Serialize)]
pub struct ReadDetails<'a> {
    pub summary: &'a str,
    pub path: &'a str,
    /// The first and last line of the first run of rows.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lines: Option<[usize; 2]>,
}

/// The details of a call that changed files.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangeDetails {
    pub summary: String,
    pub path: String,
    pub diff: String,
    /// Every file, if there are several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paths: Option<Vec<String>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub diff_truncated: bool,
}

// These add to details that are an object or null.

pub fn set_summary(details: &mut Value, summary: &str) {
    details["summary"] = summary.into();
}

pub fn set_stages(details: &mut Value, stages: &[StageRun]) {
    if !stages.is_empty() {
        details["stages"] = serde_json::json!(stages);
    }
}

pub fn set_unsandboxed(details: &mut Value) {
    details["unsandboxed"] = true.into();
}

pub fn set_diagnostics(details: &mut Value, text: &str) {
    details["diagnostics"] = text.into();
}

pub fn set_seen_file(details: &mut Value, path: &str, knowledge: Value) {
    details["seen"][path] = knowledge;
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_key_of_the_wrong_type_does_not_lose_the_others() {
        let details = json!({"summary": 3, "exitCode": 1, "lines": "all", "rules": ["a", 2], "diff": "+x"});
        let result = ToolResult { details, ..ToolResult::default() };
        assert_eq!(result.details().summary(), None);
        assert_eq!(result.details().lines(), None);
        assert_eq!(result.details().exit_code(), Some(1));
        assert!(result.details().rules().eq(["a"]));
        assert_eq!(result.diff(), Some("+x"));
        assert_eq!(Details(&json!("no object")).exit_code(), None);
    }

    #[test]
    fn a_clean_check_in_a_stored_result_is_told_from_a_report() {
        let clean = json!({"diagnostics": "No new diagnostics in the changed files."});
        assert_eq!(Details(&clean).diagnostics(), Some(Diagnostics::Clean));
        let report = json!({"diagnostics": "No newt: it did not check the change"});
        assert!(matches!(Details(&report).diagnostics(), Some(Diagnostics::Report(_))));
    }
}
