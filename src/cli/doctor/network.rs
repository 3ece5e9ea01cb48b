//! The proxies and certificate authorities in force.

use crate::base::dirs::variable;
use crate::base::http::{authorities, environment, proxy};
use crate::base::text::counted;
use crate::interfaces::health::{Check, Health};

/// Variables that omp 18 or Node takes, each with what holds here.
const UNUSED: [(&str, &str); 6] = [
    ("CLAUDE_CODE_CLIENT_CERT", "omp sends no client certificate"),
    ("CLAUDE_CODE_CLIENT_KEY", "omp sends no client certificate"),
    ("NODE_TLS_REJECT_UNAUTHORIZED", "Certificates are always checked. Name your authority in NODE_EXTRA_CA_CERTS"),
    ("PUPPETEER_PROXY", "The browser takes the system's proxy"),
    ("PUPPETEER_PROXY_BYPASS_LOOPBACK", "The browser takes the system's proxy"),
    ("PUPPETEER_PROXY_IGNORE_CERT_ERRORS", "The browser checks certificates"),
];

pub fn examine() -> Vec<Check> {
    let mut checks = vec![Check::of("proxy", proxies(), Health::Error)];
    let trusted = authorities::extra().map(|extra| match extra.len() {
        0 => "the system's authorities".into(),
        count => {
            format!("the system's authorities, and {} in {}", counted(count, "certificate"), authorities::VARIABLE)
        }
    });
    checks.push(Check::of("certificates", trusted, Health::Error));
    for (name, instead) in UNUSED {
        if environment::get(name).is_some() {
            checks.push(Check::new("no effect", Health::Warning, format!("{name}. {instead}")));
        }
    }
    for name in ["SSL_CERT_FILE", "SSL_CERT_DIR", "OMP_LOG"] {
        if environment::get(name).is_some() && variable(name).is_none() {
            checks.push(Check::new("no effect", Health::Warning, format!("{name} in an .env file. Export it")));
        }
    }
    checks
}

fn proxies() -> anyhow::Result<String> {
    let mut parts: Vec<_> =
        proxy::general()?.iter().map(|(scheme, proxy)| format!("{scheme} through {proxy}")).collect();
    if parts.is_empty() {
        return Ok("no variable names one for all hosts".into());
    }
    let exceptions = proxy::exceptions();
    if !exceptions.is_empty() {
        parts.push(format!("except {}", exceptions.join(" ")));
    }
    Ok(parts.join(", "))
}
