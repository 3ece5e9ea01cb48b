//! How long a provider asks us to wait.

use std::time::Duration;

use jiff::Timestamp;
use reqwest::header::HeaderMap;

use super::report::Report;

pub fn in_headers(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    const HTTP_DATES: [&str; 3] = ["%a, %d %b %Y %T GMT", "%A, %d-%b-%y %T GMT", "%a %b %e %T %Y"];
    let header = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    if let Some(pause) = header("retry-after-ms").and_then(seconds) {
        return Some(pause / 1000);
    }
    let value = header("retry-after")?;
    seconds(value).or_else(|| {
        let date = HTTP_DATES.iter().find_map(|format| jiff::civil::DateTime::strptime(format, value).ok())?;
        now.duration_until(jiff::tz::Offset::UTC.to_timestamp(date).ok()?).try_into().ok()
    })
}

/// Gemini's `"retryDelay": "37s"`, or Azure's "retry after 37 seconds".
pub fn in_body(report: &Report) -> Option<Duration> {
    let mut details = report.error["details"].as_array().into_iter().flatten();
    let stated = details.find_map(|detail| detail["retryDelay"].as_str()?.strip_suffix('s'));
    let worded = || Some(report.text.split_once("retry after ")?.1.split_once(" second")?.0);
    seconds(stated.or_else(worded)?)
}

fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.parse().ok()?).ok()
}
