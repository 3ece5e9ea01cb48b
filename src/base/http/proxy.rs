//! Which proxy a request goes through, by the variables of curl and of omp 18.

use std::fmt;
use std::net::IpAddr;

use anyhow::{Result, anyhow};
use ipnet::IpNet;
use reqwest::Url;

use super::environment;

const SOCKS_PORT: u16 = 1080;
/// omp 18's own, which come before the standard ones. It takes `OMP_` for `PI_`.
const OWN: [&str; 2] = ["OMP_PROXY", "PI_PROXY"];
const FOR_HTTPS: [&str; 2] = ["HTTPS_PROXY", "https_proxy"];
const FOR_HTTP: [&str; 2] = ["HTTP_PROXY", "http_proxy"];
const FOR_ALL: [&str; 2] = ["ALL_PROXY", "all_proxy"];

type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Clone, PartialEq)]
pub enum Route {
    Direct,
    /// No variable applies. macOS and Windows may have a proxy in their own settings.
    System,
    Through(Proxy),
}

impl Route {
    /// `provider` is given for a request to one of its models, which may have a proxy of their own.
    pub fn to(url: &Url, provider: Option<&str>) -> Result<Self> {
        Self::by(&environment::get, url, provider)
    }

    fn by(lookup: Lookup, url: &Url, provider: Option<&str>) -> Result<Self> {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']).trim_end_matches('.');
        let port = url.port_or_known_default();
        if means_this_machine(host) || exceptions_in(lookup).iter().any(|entry| covers(entry, host, port)) {
            return Ok(Self::Direct);
        }
        let mut names = Vec::new();
        if !is_private(host) {
            if let Some(provider) = provider {
                let suffix = provider.to_uppercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
                names.extend(OWN.map(|name| format!("{name}_{suffix}")));
            }
            names.extend(OWN.map(String::from));
        }
        names.extend(if url.scheme() == "https" { FOR_HTTPS } else { FOR_HTTP }.map(String::from));
        names.extend(FOR_ALL.map(String::from));
        Ok(Proxy::first_of(lookup, &names)?.map_or(Self::System, Self::Through))
    }

    pub fn proxy(&self) -> Option<&Proxy> {
        match self {
            Self::Through(proxy) => Some(proxy),
            Self::Direct | Self::System => None,
        }
    }
}

/// A proxy and the variable that names it. It is displayed without its user and password.
#[derive(Clone, PartialEq)]
pub struct Proxy {
    pub variable: String,
    url: Url,
}

impl Proxy {
    fn first_of(lookup: Lookup, names: &[impl AsRef<str>]) -> Result<Option<Self>> {
        let Some((variable, value)) = names.iter().find_map(|name| Some((name.as_ref(), lookup(name.as_ref())?)))
        else {
            return Ok(None);
        };
        // To go on without it would send requests where the user does not want them. The value may hold a password.
        let url = address(&value).ok_or_else(|| {
            anyhow!(
                "{variable} is not the address of a proxy. Write http://host:port or socks5h://host:port, with any \
                 user:password@ percent-encoded"
            )
        })?;
        Ok(Some(Self { variable: variable.into(), url }))
    }

    /// With the password.
    pub fn url(&self) -> &Url {
        &self.url
    }

    pub fn is_socks(&self) -> bool {
        self.url.scheme().starts_with("socks")
    }
}

impl fmt::Display for Proxy {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let host = self.url.host_str().unwrap_or_default();
        let port = self.url.port_or_known_default().unwrap_or_default();
        write!(formatter, "{}://{host}:{port} ({})", self.url.scheme(), self.variable)
    }
}

/// The proxy of each scheme that has one, for a public host that is no exception.
pub fn general() -> Result<Vec<(&'static str, Proxy)>> {
    let mut proxies = Vec::new();
    for (scheme, names) in [("https", FOR_HTTPS), ("http", FOR_HTTP)] {
        if let Some(proxy) = Proxy::first_of(&environment::get, [OWN, names, FOR_ALL].as_flattened())? {
            proxies.push((scheme, proxy));
        }
    }
    Ok(proxies)
}

/// The entries of `NO_PROXY`.
pub fn exceptions() -> Vec<String> {
    exceptions_in(&environment::get)
}

fn exceptions_in(lookup: Lookup) -> Vec<String> {
    let list = lookup("NO_PROXY").or_else(|| lookup("no_proxy")).unwrap_or_default().to_lowercase();
    list.split([',', ' ', '\t', '\n']).filter(|entry| !entry.is_empty()).map(String::from).collect()
}

fn address(value: &str) -> Option<Url> {
    let (scheme, rest) = value.split_once("://").unwrap_or(("http", value));
    // GNOME exports its setting as `socks://`.
    let scheme = if scheme == "socks" { "socks5" } else { scheme };
    let mut url = Url::parse(&format!("{scheme}://{rest}")).ok()?;
    match url.scheme() {
        "http" | "https" => {}
        "socks4" | "socks4a" | "socks5" | "socks5h" => url.set_port(url.port().or(Some(SOCKS_PORT))).ok()?,
        _ => return None,
    }
    // A bare `/`, `?` or `#` in a password ends the host early, and a part of the password would be taken for the port.
    let is_misread = [Some(url.path()), url.query(), url.fragment()].iter().flatten().any(|part| part.contains('@'));
    // The client ignores a proxy that it cannot parse.
    let is_usable = url.as_str().parse::<http::Uri>().is_ok();
    (is_usable && !is_misread).then_some(url)
}

/// To a proxy, such a host would mean the proxy's own machine, or its cloud's credentials.
fn means_this_machine(host: &str) -> bool {
    match host.parse::<IpAddr>().map(|address| address.to_canonical()) {
        Ok(IpAddr::V4(address)) => address.is_loopback() || address.is_unspecified() || address.is_link_local(),
        Ok(IpAddr::V6(address)) => address.is_loopback() || address.is_unspecified() || address.is_unicast_link_local(),
        Err(_) => host == "localhost" || host.ends_with(".localhost") || host == "metadata.google.internal",
    }
}

fn is_private(host: &str) -> bool {
    match host.parse() {
        Ok(IpAddr::V4(address)) => address.is_private(),
        Ok(IpAddr::V6(address)) => address.is_unique_local(),
        Err(_) => false,
    }
}

/// Whether an entry of `NO_PROXY` covers this host. The client's own matcher knows neither ports nor `*.`.
fn covers(entry: &str, host: &str, port: Option<u16>) -> bool {
    if entry == "*" {
        return true;
    }
    if let Ok(network) = entry.parse::<IpNet>().or_else(|_| entry.parse::<IpAddr>().map(IpNet::from)) {
        return host.parse().is_ok_and(|address: IpAddr| network.contains(&address));
    }
    let name = match entry.rsplit_once(':').filter(|_| !entry.ends_with(']')) {
        Some((name, only)) if only.parse().ok() == port => name,
        Some(_) => return false,
        None => entry,
    };
    let name = name.trim_matches(['*', '.', '[', ']']);
    host.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route(variables: &[(&str, &str)], url: &str) -> String {
        let lookup = |name: &str| variables.iter().find(|(own, _)| *own == name).map(|(_, value)| value.to_string());
        match Route::by(&lookup, &url.parse().unwrap(), Some("my-corp")) {
            Ok(Route::Direct) => "direct".into(),
            Ok(Route::System) => "system".into(),
            Ok(Route::Through(proxy)) => proxy.to_string(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn the_most_particular_variable_wins() {
        let names = ["PI_PROXY_MY_CORP", "PI_PROXY", "HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"];
        let variables = names.map(|name| (name, "me:hush@proxy.test:3128"));
        for (index, name) in names.iter().enumerate() {
            assert_eq!(route(&variables[index..], "https://api.test"), format!("http://proxy.test:3128 ({name})"));
        }
        assert_eq!(route(&variables[..3], "https://10.1.2.3"), "http://proxy.test:3128 (HTTPS_PROXY)");
        assert_eq!(route(&variables[2..4], "http://api.test"), "system");
        for own in ["http://localhost:1", "https://app.localhost", "http://[::1]", "http://0.0.0.0:11434"] {
            assert_eq!(route(&variables, own), "direct", "{own}");
        }
    }

    #[test]
    fn exceptions_are_read_as_people_write_them() {
        let is_direct = |list, url| route(&[("ALL_PROXY", "socks://p"), ("no_proxy", list)], url) == "direct";
        for list in ["*", "corp.test", ".corp.test", "*.corp.test", "a, API.corp.test", "a b corp.test:443"] {
            assert!(is_direct(list, "https://api.corp.test/v1"), "{list}");
        }
        for list in ["orp.test", "corp.test:8443", "x.api.corp.test", ",", ".", "10.0.0.0/8"] {
            assert!(!is_direct(list, "https://api.corp.test/v1"), "{list}");
        }
        for list in ["*", "10.0.0.0/8", "10.1.2.3", "10.1.2.3:80"] {
            assert!(is_direct(list, "http://10.1.2.3"), "{list}");
        }
        for list in ["fd00::1", "[fd00::1]", "[fd00::1]:80", "fd00::/8"] {
            assert!(is_direct(list, "http://[fd00::1]"), "{list}");
        }
    }

    #[test]
    fn a_bad_address_is_named_and_not_quoted() {
        assert_eq!(route(&[("ALL_PROXY", "socks://p/")], "https://api.test"), "socks5://p:1080 (ALL_PROXY)");
        for value in ["ftp://p", "http://me:123#hush@p:1", "http://me:hush/x@p", "http://", "two words"] {
            let said = route(&[("ALL_PROXY", value)], "https://api.test");
            assert!(said.starts_with("ALL_PROXY is not the address") && !said.contains("hush"), "{value}: {said}");
        }
    }
}
