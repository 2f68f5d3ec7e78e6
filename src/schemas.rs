//! Keeps `schema/` in step with the types. `UPDATE_SCHEMAS=1 cargo test --lib schemas` rewrites it.

use std::fs;
use std::path::Path;

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

use crate::spec::chain::ChainFile;
use crate::spec::cli::Spec;
use crate::{
    ChainResult, Diagnosis, Event, FolderVerification, GatewayResult, PlannedStep, ReportVerification, Verification,
};

/// Draft 7, which editors know best. TOML has no null, so a default of null would only mislead.
fn for_editors<T: JsonSchema>() -> Schema {
    let without_null = RecursiveTransform(|schema: &mut Schema| {
        if schema.get("default").is_some_and(|default| default.is_null() || default.is_object()) {
            schema.remove("default");
        }
    });
    SchemaSettings::draft07().with_transform(without_null).into_generator().into_root_schema_for::<T>()
}

fn for_readers<T: JsonSchema>() -> Schema {
    SchemaSettings::draft07().for_serialize().into_generator().into_root_schema_for::<T>()
}

#[test]
fn the_schema_files_match_the_types() {
    let schemas = [
        ("spec", for_editors::<Spec>()),
        ("project", for_editors::<crate::spec::project::ProjectFile>()),
        ("runner", for_editors::<crate::spec::runner::RunnerFile>()),
        ("chain", for_editors::<ChainFile>()),
        #[cfg(feature = "cli")]
        ("error", for_readers::<crate::cli::Failure>()),
        ("result", for_readers::<GatewayResult>()),
        ("logs", for_readers::<Vec<crate::gateway::logs::ListedCall>>()),
        ("doctor", for_readers::<Vec<Diagnosis>>()),
        ("verify", for_readers::<Vec<Verification>>()),
        ("verify-report", for_readers::<ReportVerification>()),
        ("verify-bundle", for_readers::<crate::BundleVerification>()),
        ("verify-all", for_readers::<FolderVerification>()),
        ("chain-plan", for_readers::<Vec<PlannedStep>>()),
        ("event", for_readers::<Event>()),
        ("chain-result", for_readers::<ChainResult>()),
        ("do", for_readers::<crate::Done>()),
        ("order", for_readers::<crate::Order>()),
        ("acceptance", for_readers::<crate::Acceptance>()),
        ("operator-report", for_readers::<crate::OperatorReport>()),
        ("chain-detached", for_readers::<crate::gateway::detached_chain::DetachedChain>()),
        ("task-status", for_readers::<crate::gateway::TaskStatus>()),
        ("task", for_readers::<crate::Task>()),
        ("tasks", for_readers::<Vec<crate::ListedTask>>()),
        ("usage", for_readers::<Vec<crate::gateway::UsageGroup>>()),
        ("task-graph", for_readers::<crate::share::graph::TaskGraph>()),
    ];
    for (name, schema) in schemas {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("schema/{name}.schema.json"));
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            fs::write(&path, serde_json::to_string_pretty(&schema).unwrap() + "\n").unwrap();
        }
        let stored: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        assert!(
            stored == *schema.as_value(),
            "{} has drifted; run UPDATE_SCHEMAS=1 cargo test --lib schemas",
            path.display()
        );
    }
}
