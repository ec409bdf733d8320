//! Which backends the settings ask for, and whether this build has them.

use super::Backend;
use crate::settings::{SettingError, Settings};

pub const REMOTE_WRITE: &str = "STAGELOG_REMOTE_WRITE";
pub const PUSHGATEWAY: &str = "STAGELOG_PUSHGATEWAY";
pub const LISTEN: &str = "STAGELOG_LISTEN";
pub const TRACES_ENDPOINT: &str = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT";
const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const TRACES_EXPORTER: &str = "OTEL_TRACES_EXPORTER";

type Wanted = Result<Option<Box<dyn Backend>>, SettingError>;

pub fn metrics(settings: &Settings) -> Wanted {
    match first_set(settings, &[REMOTE_WRITE, PUSHGATEWAY, LISTEN]) {
        None => Ok(None),
        #[cfg(feature = "prometheus")]
        Some(_) => Ok(Some(Box::new(super::prometheus::Prometheus::from_settings(settings)?))),
        #[cfg(not(feature = "prometheus"))]
        Some(name) => Err(left_out(name, "prometheus")),
    }
}

pub fn traces(settings: &Settings) -> Wanted {
    match asks_for_traces(settings)? {
        None => Ok(None),
        #[cfg(feature = "otlp")]
        Some(_) => Ok(Some(Box::new(super::otlp::Otlp::from_settings(settings)?))),
        #[cfg(not(feature = "otlp"))]
        Some(name) => Err(left_out(name, "otlp")),
    }
}

/// The setting that asks for OTLP, unless another turns it off.
pub fn asks_for_traces(settings: &Settings) -> Result<Option<&'static str>, SettingError> {
    let lists = |name, word| settings.list(name).iter().any(|item| item.eq_ignore_ascii_case(word));
    let by_name = lists(TRACES_EXPORTER, "otlp").then_some(TRACES_EXPORTER);
    let asking = first_set(settings, &[TRACES_ENDPOINT, ENDPOINT]).or(by_name);
    if asking.is_none()
        || settings.switch("OTEL_SDK_DISABLED")? == Some(true)
        || lists(TRACES_EXPORTER, "none")
        || lists("OTEL_TRACES_SAMPLER", "always_off")
        || lists("OTEL_TRACES_SAMPLER", "parentbased_always_off")
    {
        return Ok(None);
    }
    settings.parse(TRACES_EXPORTER, "otlp or none", |_| by_name)?;
    Ok(asking)
}

fn first_set(settings: &Settings, names: &[&'static str]) -> Option<&'static str> {
    names.iter().copied().find(|name| settings.text(name).is_some())
}

#[cfg(not(all(feature = "otlp", feature = "prometheus", feature = "tls")))]
pub fn left_out(name: &str, feature: &str) -> SettingError {
    let problem = format!("needs stagelog's Cargo feature `{feature}`, which this build left out");
    SettingError::new(name, problem)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::export::Backends;

    #[test]
    fn a_setting_works_or_names_the_feature_that_was_left_out() {
        let (prometheus, otlp) = (cfg!(feature = "prometheus"), cfg!(feature = "otlp"));
        for (name, value, built) in [
            (LISTEN, "9464", prometheus),
            (ENDPOINT, "http://localhost", otlp),
            (ENDPOINT, "https://localhost", otlp && cfg!(feature = "tls")),
        ] {
            let error = Backends::from_settings(&[(name, value)].into_iter().collect()).err();
            assert_eq!(error.is_none(), built);
            assert!(error.is_none_or(|it| it.name == name && it.problem.contains("Cargo feature")));
        }
    }
}
