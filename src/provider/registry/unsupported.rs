//! The providers and sign-ins of omp 18 that omp lacks, and what to use instead.

use crate::provider::services::anthropic::NO_PLANS;

const POSING: &str = "it serves only clients that it knows, and omp does not pose as another";
const OWN_PROTOCOL: &str = "it speaks a private protocol of its maker's own apps";
const ANY_KEY: &str = "Use a ChatGPT plan (openai-codex), or a key for anthropic, openai or openrouter";

/// Providers, why, and what serves the same models.
const PROVIDERS: &[(&[&str], &str, &str)] = &[
    (&["github-copilot", "gitlab-duo", "cline-pass"], POSING, ANY_KEY),
    (&["cursor", "devin", "gitlab-duo-agent"], OWN_PROTOCOL, ANY_KEY),
    (&["google-gemini-cli", "google-antigravity"], POSING, "Use google with GEMINI_API_KEY, or google-vertex"),
    (&["kimi-code"], POSING, "Use moonshot with MOONSHOT_API_KEY"),
    (&["muse-code"], POSING, "Use meta with META_API_KEY"),
    (&["qwen-portal"], POSING, "Use alibaba-coding-plan with ALIBABA_CODING_PLAN_API_KEY"),
    (&["xai-oauth"], POSING, "Use xai with XAI_API_KEY"),
];

/// Why the provider cannot be used. `None` for a name that is not one of these.
pub fn explain(provider: &str) -> Option<String> {
    let (_, reason, instead) = PROVIDERS.iter().find(|(names, ..)| names.contains(&&*provider.to_lowercase()))?;
    Some(format!("The provider {provider} is not supported: {reason}. {instead}"))
}

/// A sign-in that omp 18 made under another client's name.
pub struct OldSignIn {
    /// Where omp 18 also takes its token from.
    pub variable: &'static str,
    pub reason: &'static str,
}

pub fn old_sign_in(provider: &str) -> Option<OldSignIn> {
    match provider {
        "anthropic" => Some(OldSignIn { variable: "ANTHROPIC_OAUTH_TOKEN", reason: NO_PLANS }),
        "openai-codex" => Some(OldSignIn {
            variable: "OPENAI_CODEX_OAUTH_TOKEN",
            reason: "The sign-in that omp 18 has was made as Codex, and omp signs in under its own name",
        }),
        _ => None,
    }
}
