//! Limits of an account that waiting does not lift. Most come as a 429, just as those that it does.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::report::Report;
use super::{Fault, Outlook};

const NO_CREDIT: &[&str] = &[
    "insufficient_quota",
    "exceeded_current_quota",
    "billing_hard_limit",
    "billing_not_active",
    "billing to be enabled",
    "credit balance",
    "credit_balance",
    "insufficient balance",
    "insufficient_balance",
    "insufficient credits",
    "available credits",
    "out of credits",
    "credits are depleted",
    "credits are required",
    "spend_limit",
    "spend limit",
    "spending limit",
    "spending cap",
    "budget_exceeded",
    "budget has been exceeded",
    "out of budget",
    "余额不足",
];
const ALLOWANCE_USED: &[&str] = &[
    "usage_limit",
    "usage limit",
    "usagelimit",
    "monthly limit",
    "weekly limit",
    "monthly quota",
    "per month",
    "quota will reset",
    "out of call volume quota",
    "servicequotaexceeded",
    "key limit exceeded",
];
const NOT_IN_PLAN: &[&str] = &["usage_not_included", "subscription_sharing_user_not_eligible"];
const DAILY: &[&str] = &["per day", "per-day", "per_day", "perday", "daily limit", "daily quota"];

/// `pause` is the wait that the response's headers ask for.
pub fn spent(report: &Report, pause: Option<Duration>) -> Option<Fault> {
    // Alibaba sends its limit on tokens a minute under OpenAI's billing code. Only the link tells them apart.
    if report.mentions(&["#token-limit"]) {
        return None;
    }
    let advice = if report.status == 402 || report.mentions(NO_CREDIT) {
        "Add credit to the account, or use another model"
    } else if report.mentions(NOT_IN_PLAN) || is_zero(report) {
        "The account's plan does not include this model. Change the plan, or use another model"
    } else if report.mentions(&["subscription_sharing_usage_limit"]) {
        "See your plan's limits at https://chatgpt.com/settings/usage, or use another model"
    } else if report.mentions(ALLOWANCE_USED) || is_daily(report, pause) {
        "The account's allowance is used up until it resets or is raised. Use another model"
    } else if is_over_rate_alone(report) {
        "One request is over the account's rate limit. Shorten it with /compact, or use another model"
    } else {
        return None;
    };
    let message = match reset_in(report.error) {
        Some(wait) => format!("{}. It resets in {wait:#}", report.message.trim_end_matches('.')),
        None => report.message.clone(),
    };
    Some(Fault::new(Outlook::OutOfQuota, message).advise(advice))
}

/// Google's structured account of the quotas that were exceeded.
fn violations<'a>(report: &Report<'a>) -> impl Iterator<Item = &'a Value> {
    let details = report.error["details"].as_array().into_iter().flatten();
    details.flat_map(|detail| detail["violations"].as_array().into_iter().flatten().chain([&detail["metadata"]]))
}

fn is_zero(report: &Report) -> bool {
    let is_worded = report.text.split("limit: 0").skip(1).any(|rest| !rest.starts_with(|c: char| c.is_ascii_digit()));
    let is_stated = violations(report).any(|quota| quota["quotaValue"] == "0" || quota["quota_limit_value"] == "0");
    report.is_about_rate() && (is_worded || is_stated)
}

fn is_daily(report: &Report, pause: Option<Duration>) -> bool {
    // Groq's and OpenAI's days roll, so the wait that they name is enough. Gemini names one that is not.
    let is_rolling = pause.is_some() && report.mentions(&["try again in"]);
    let mut names = violations(report).filter_map(|quota| quota["quotaId"].as_str().or(quota["quota_limit"].as_str()));
    report.is_about_rate() && !is_rolling && (report.mentions(DAILY) || names.any(|name| name.contains("PerDay")))
}

fn is_over_rate_alone(report: &Report) -> bool {
    report.is_about_rate() && (report.status == 413 || report.mentions(&["request too large"]))
}

/// When a ChatGPT plan's allowance returns, in whole minutes.
fn reset_in(error: &Value) -> Option<SignedDuration> {
    let from_date = || error["resets_at"].as_i64()?.checked_sub(Timestamp::now().as_second());
    let seconds = u32::try_from(error["resets_in_seconds"].as_i64().or_else(from_date)?).ok()?;
    Some(SignedDuration::from_mins(seconds.div_ceil(60).into()))
}
