//! Anthropic, and the variables by which a company's gateway stands in for it.

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;

use super::{Machine, Service, SignIn, Standing};
use crate::provider::Model;
use crate::provider::account::{Credential, Issuer};

/// They hold a bearer token, where `ANTHROPIC_API_KEY` holds a key.
pub const TOKEN_VARIABLES: [&str; 2] = ["ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_AUTH_TOKEN"];
const PLAN_TOKEN: &str = "sk-ant-oat";
pub const NO_PLANS: &str = "A Claude plan's sign-in is for Anthropic's own apps, and omp does not pose as one";

pub struct Anthropic;

fn uses_foundry(machine: &Machine) -> bool {
    machine.is_on("CLAUDE_CODE_USE_FOUNDRY")
}

pub fn gateway(machine: &Machine) -> Option<String> {
    let names = ["FOUNDRY_BASE_URL", "ANTHROPIC_BASE_URL"];
    machine.first_of(&names[usize::from(!uses_foundry(machine))..]).filter(|url| !is_anthropics(url))
}

fn token(machine: &Machine) -> Option<String> {
    machine.first_of(&TOKEN_VARIABLES[usize::from(!uses_foundry(machine))..])
}

/// What is meant for the variables' gateway goes to no other address that `models.yml` names.
fn is_from_variables(base_url: &str, machine: &Machine) -> bool {
    let addresses = [machine.first_of(&["ANTHROPIC_BASE_URL"]), gateway(machine)];
    addresses.iter().flatten().any(|address| address == base_url.trim())
        || (uses_foundry(machine) && is_anthropics(base_url))
}

fn is_anthropics(url: &str) -> bool {
    reqwest::Url::parse(url).is_ok_and(|url| url.host_str() == Some("api.anthropic.com"))
}

#[async_trait]
impl Service for Anthropic {
    /// Without a gateway's address, the token was probably exported for another program.
    fn standing(&self, base_url: &str, machine: &Machine) -> Standing {
        match (token(machine), gateway(machine)) {
            (Some(_), Some(_)) if is_from_variables(base_url, machine) => Standing::Ready,
            (Some(_), None) => Standing::Ambient,
            _ => Standing::Absent,
        }
    }

    fn replaces_key(&self, machine: &Machine) -> bool {
        uses_foundry(machine) && machine.first_of(&TOKEN_VARIABLES[..1]).is_some()
    }

    fn issuer(&self, machine: &Machine) -> Option<Box<dyn Issuer>> {
        Some(Box::new(Token(machine.clone())))
    }

    fn sign_in(&self) -> SignIn {
        SignIn { name: None, address: None, advice: "Set ANTHROPIC_API_KEY, use /login, or pass --api-key" }
    }

    async fn route(&self, model: &mut Model, has_key: bool, machine: &Machine) -> Result<()> {
        let Some(gateway) = gateway(machine).filter(|_| is_from_variables(&model.base_url, machine)) else {
            return Ok(());
        };
        model.base_url = gateway;
        let mut headers = custom_headers(&machine.first_of(&["ANTHROPIC_CUSTOM_HEADERS"]).unwrap_or_default())?;
        // With both, Anthropic's own clients send both.
        if let Some(token) = token(machine).filter(|_| has_key) {
            headers.push(("authorization".into(), format!("Bearer {token}")));
        }
        for (name, value) in headers {
            if !model.headers.keys().any(|own| own.eq_ignore_ascii_case(&name)) {
                model.headers.insert(name, value);
            }
        }
        Ok(())
    }
}

/// `Name: value`, one to a line or with commas between. A comma that no name follows is part of a value.
fn custom_headers(text: &str) -> Result<Vec<(String, String)>> {
    let is_name = |name: &str| reqwest::header::HeaderName::try_from(name.trim()).is_ok();
    let mut headers: Vec<(String, String)> = Vec::new();
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        for (position, piece) in line.split(',').enumerate() {
            match piece.split_once(':').filter(|(name, value)| is_name(name) && !value.starts_with("//")) {
                Some((name, value)) => headers.push((name.trim().into(), value.trim().into())),
                None => {
                    let last = headers.last_mut().filter(|_| position > 0);
                    let (_, value) = last.context("ANTHROPIC_CUSTOM_HEADERS has a line that is not `Name: value`")?;
                    value.push(',');
                    value.push_str(piece.trim_end());
                }
            }
        }
    }
    Ok(headers)
}

struct Token(Machine);

#[async_trait]
impl Issuer for Token {
    async fn issue(&self, _refused: Option<&Credential>) -> Result<Credential> {
        let token = token(&self.0).context("ANTHROPIC_AUTH_TOKEN is not set")?;
        let is_for_plan = token.starts_with(PLAN_TOKEN) && gateway(&self.0).is_none();
        ensure!(!is_for_plan, "ANTHROPIC_AUTH_TOKEN belongs to a Claude plan. {NO_PLANS}. Set ANTHROPIC_API_KEY");
        Ok(Credential::new(token, None))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn custom_headers_are_parted_by_lines_or_commas() {
        let headers = custom_headers("X-Team: a, X-Tags: b,c\r\n\nX-Links: https://a,https://b").unwrap();
        let expected = [("X-Team", "a"), ("X-Tags", "b,c"), ("X-Links", "https://a,https://b")];
        assert_eq!(headers, expected.map(|(name, value)| (name.to_owned(), value.to_owned())));
        assert!(custom_headers("X-Team: a\njust words").is_err());
    }
}
