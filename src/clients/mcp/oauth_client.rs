//! The HTTP client of a sign-in. The SDK's own knows neither the user's authorities nor all of their proxies.

use anyhow::{Result, ensure};
use reqwest::Url;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use rmcp::transport::{AuthorizationManager, OAuthAddressPolicy};

use crate::base::http::{client_for_any_host, proxy};

/// A manager that has found the server's authorization server.
pub(super) async fn discover(server: &Url) -> Result<AuthorizationManager> {
    let mut manager = AuthorizationManager::new_allowing_private_addresses(server.clone()).await?;
    let policy = OAuthAddressPolicy::new(server).allowing_private_addresses();
    let first = server.clone();
    let build = move || {
        let proxies = proxy::general()?.into_iter().filter_map(|(_, proxy)| proxy.url().host_str().map(String::from));
        client_for_any_host(&first, Resolver { policy, proxies: proxies.collect() })
    };
    manager.with_client(tokio::task::spawn_blocking(build).await??)?;
    let metadata = manager.resolve_metadata().await?.metadata;
    // An address that is written as a number meets no resolver. The SDK has checked those that it has visited so far.
    for endpoint in [&metadata.token_endpoint].into_iter().chain(&metadata.registration_endpoint) {
        let is_allowed = Url::parse(endpoint).is_ok_and(|url| policy.allows_url(&url));
        ensure!(is_allowed, "it names {endpoint}, an address that its sign-in may not use");
    }
    manager.set_metadata(metadata);
    Ok(manager)
}

/// Holds names to the SDK's rule, as its own client does: a remote server may not send us to this machine or to a
/// reserved address.
struct Resolver {
    policy: OAuthAddressPolicy,
    /// The user has named these, so they may be anywhere.
    proxies: Vec<String>,
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let policy = self.policy;
        let is_proxy = self.proxies.iter().any(|proxy| proxy.eq_ignore_ascii_case(name.as_str()));
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let allowed: Vec<_> = found.filter(|address| is_proxy || policy.allows_resolved_ip(address.ip())).collect();
            if allowed.is_empty() {
                return Err(format!("{} has no address that this server's sign-in may use", name.as_str()).into());
            }
            Ok(Box::new(allowed.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_local_server_or_a_proxy_leads_to_this_machine() {
        let resolves = async |server: &str, proxies: Vec<String>| {
            let policy = OAuthAddressPolicy::new(&server.parse().unwrap()).allowing_private_addresses();
            Resolver { policy, proxies }.resolve("localhost".parse().unwrap()).await.is_ok()
        };
        assert!(!resolves("https://mcp.test", Vec::new()).await);
        assert!(resolves("https://mcp.test", vec!["localhost".into()]).await);
        assert!(resolves("http://127.0.0.1:1", Vec::new()).await);
    }
}
