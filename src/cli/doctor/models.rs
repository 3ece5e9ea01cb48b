//! Whether each role has a model, and its provider takes the key.

use crate::base::dirs::Dirs;
use crate::config::{Settings, keys};
use crate::interfaces::health::{Check, Health};
use crate::provider::Model;
use crate::provider::registry::{Registry, Verdict};

pub async fn examine(dirs: &Dirs, settings: &Settings) -> Vec<Check> {
    let (registry, warnings) = match Registry::load(dirs, settings, None) {
        Ok(loaded) => loaded,
        Err(error) => return vec![Check::of("providers", Err(error), Health::Error)],
    };
    let mut checks: Vec<_> = warnings.into_iter().map(|it| Check::new("providers", Health::Warning, it)).collect();
    let others = settings.get(keys::MODEL_ROLES).into_keys().filter(|role| role != "default");
    let mut asked = Vec::new();
    for role in ["default".to_owned()].into_iter().chain(others) {
        let severity = if role == "default" { Health::Error } else { Health::Warning };
        match registry.select(Some(&format!("@{role}"))).await.map(|selection| selection.model) {
            Err(error) => checks.push(Check::of(role, Err(error), severity)),
            Ok(model) => {
                checks.push(Check::new(role, Health::Ok, model.selector()));
                if !asked.contains(&model.provider) {
                    checks.push(provider(&registry, &model, severity).await);
                    asked.push(model.provider);
                }
            }
        }
    }
    checks
}

async fn provider(registry: &Registry, model: &Model, severity: Health) -> Check {
    let name = &model.provider;
    let url = &model.base_url;
    if let Err(error) = model.account.key().await {
        return Check::of(name, Err(error), severity);
    }
    match registry.check(name, None).await {
        Verdict::Untried => Check::new(name, Health::Ok, format!("has credentials for {url}; --live tries them")),
        Verdict::Accepted => Check::new(name, Health::Ok, format!("{url} answers")),
        Verdict::Refused(status) => Check::new(
            name,
            severity,
            format!("{url} refuses the key ({status}). Replace it with /login, or where you set it"),
        ),
        Verdict::Unknown(reason) => Check::new(
            name,
            Health::Warning,
            format!("{url} did not list its models: {reason}. If requests fail too, check the server and its baseUrl"),
        ),
    }
}
