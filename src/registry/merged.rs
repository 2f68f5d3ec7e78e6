//! One CLI's layers, merged.

use std::path::{Path, PathBuf};

use figment::Figment;
use figment::providers::Format;
use serde::de::DeserializeOwned;
use toml::{Table, Value};

use crate::base::files::expand_home;
use crate::base::text::printable;
use crate::model::{Error, Result};
use crate::spec::cli::{MAX_FILE, Policy, Spec};
use crate::spec::recipe::Recipe;
use crate::spec::source::Source;

/// How many recipes may extend one another in a row. It also ends a circle.
const MAX_EXTENDS: usize = 8;

/// figment's own TOML support is a second, older parser.
struct Toml;

impl Format for Toml {
    type Error = toml::de::Error;
    const NAME: &'static str = "TOML";

    fn from_str<T: DeserializeOwned>(text: &str) -> Result<T, Self::Error> {
        toml::from_str(text)
    }
}

/// One spec file, or one spec added in code.
#[derive(Clone, Debug)]
pub(crate) struct Layer {
    pub(crate) source: Source,
    pub(crate) built_in: bool,
    /// What its relative paths start from.
    folder: Option<PathBuf>,
}

impl Layer {
    pub(super) fn built_in(name: &str, text: &str) -> Self {
        let source = Source::new(format!("built-in registry.d/{name}.toml"), text);
        Self { source, built_in: true, folder: None }
    }

    pub(super) fn in_code(source: Source) -> Self {
        Self { source, built_in: false, folder: None }
    }

    pub(super) fn read(path: &Path) -> Result<Self> {
        let folder = std::path::absolute(path).ok().and_then(|path| Some(path.parent()?.to_owned()));
        Ok(Self { source: Source::read(path, MAX_FILE)?, built_in: false, folder })
    }

    pub(crate) fn parse(&self) -> Result<Spec> {
        let spec: Spec = self.source.parse()?;
        if spec.command.as_ref().is_some_and(|commands| commands.is_empty()) {
            return Err(self.source.error_at("/command", "`command` needs at least one program"));
        }
        if let Some((key, fault)) = spec.observe.as_ref().and_then(|recipe| recipe.fault()) {
            return Err(self.source.error_at(&key, fault));
        }
        Ok(spec)
    }

    fn anchor(&self, path: &str) -> PathBuf {
        let path = expand_home(Path::new(path));
        self.folder.as_ref().map_or_else(|| path.clone(), |folder| folder.join(&path))
    }
}

/// Everything that is known about one CLI.
#[derive(Clone, Debug)]
pub(crate) struct MergedSpec {
    pub(crate) name: String,
    pub(crate) spec: Spec,
    pub(crate) layers: Vec<Layer>,
    /// Each layer's policy and file. They are never merged: all must hold.
    pub(crate) policies: Vec<(Policy, String)>,
    /// The programs to try, in order.
    pub(crate) commands: Vec<PathBuf>,
    pub(crate) cwd: Option<PathBuf>,
}

impl MergedSpec {
    /// `layers_of` finds the spec that a recipe extends.
    pub(super) fn merge(
        name: &str,
        layers: Vec<Layer>,
        layers_of: impl Fn(&str) -> Result<Vec<Layer>>,
    ) -> Result<Self> {
        let (mut policies, mut commands, mut cwd) = (Vec::new(), vec![name.into()], None);
        let mut spec = Spec::default();
        // Each file is parsed alone first, because figment's errors have no line.
        for layer in &layers {
            spec = layer.parse()?;
            policies.extend(spec.policy.take().map(|policy| (policy, layer.source.name.clone())));
            if let Some(listed) = &spec.command {
                let locate = |text: &String| match text.contains(std::path::is_separator) {
                    true => layer.anchor(text),
                    false => text.into(),
                };
                commands = listed.iter().map(|command| locate(&command.0)).collect();
            }
            cwd = spec.cwd.as_ref().map(|folder| layer.anchor(&folder.0)).or(cwd);
        }
        if layers.len() > 1 || spec.observe.as_ref().is_some_and(|recipe| recipe.extends.is_some()) {
            let failed = |error| Error::invalid(format!("the specs of `{name}` cannot be merged: {error}"));
            // By way of text, since a second deserializer for every type of a spec would be compiled too.
            spec = toml::from_str(&flatten(&layers, &layers_of, 0)?.to_string()).map_err(failed)?;
        }
        Ok(Self { name: name.to_owned(), spec, layers, policies, commands, cwd })
    }

    /// The rest of a spec is left out, since it may hold paths and the values of variables.
    pub(super) fn recipe_text(&self, layers_of: impl Fn(&str) -> Result<Vec<Layer>>) -> Result<Option<String>> {
        let Some(Value::Table(mut recipe)) = flatten(&self.layers, &layers_of, 0)?.remove("observe") else {
            return Ok(None);
        };
        recipe.remove("sample");
        Ok(Some(Table::from_iter([("observe".into(), recipe.into())]).to_string()))
    }

    /// Each key that is set, with its value and the file it came from.
    pub(crate) fn origins(&self) -> Result<Vec<(String, Value, &str)>> {
        let mut origins: Vec<(String, Value, &str)> = Vec::new();
        for layer in &self.layers {
            let mut leaves = Vec::new();
            collect_leaves("", layer.source.parse()?, &mut leaves);
            for (key, value) in leaves {
                let origin = (key, value, layer.source.name.as_str());
                match origins.iter_mut().find(|(key, ..)| *key == origin.0 && !key.starts_with("policy.")) {
                    Some(earlier) => *earlier = origin,
                    None => origins.push(origin),
                }
            }
        }
        Ok(origins)
    }

    /// Why the CLI may not run at all.
    pub(crate) fn disabled(&self) -> Option<String> {
        if self.spec.enabled != Some(false) {
            return None;
        }
        let (.., file) = self.origins().ok()?.into_iter().find(|(key, ..)| key == "enabled")?;
        Some(format!("`{}` is turned off by `enabled = false` in {file}", self.name))
    }
}

/// Reads a recipe that already holds all that it extends.
pub(crate) fn parse_recipe(name: &str, text: &str) -> Result<Recipe> {
    let layer = Layer::in_code(Source::new(name, text));
    layer.parse()?.observe.ok_or_else(|| Error::invalid("it has no [observe]"))
}

fn collect_leaves(prefix: &str, table: Table, leaves: &mut Vec<(String, Value)>) {
    for (key, value) in table {
        match value {
            Value::Table(inner) => collect_leaves(&format!("{prefix}{key}."), inner, leaves),
            leaf => leaves.push((printable(&format!("{prefix}{key}")), leaf)),
        }
    }
}

fn merged(texts: &[&str]) -> Result<Table> {
    let figment = texts.iter().fold(Figment::new(), |figment, text| figment.merge(Toml::string(text)));
    figment.extract().map_err(|error| Error::invalid(format!("specs cannot be merged: {error}")))
}

/// The layers as one table, with the recipe that theirs extends beneath it.
fn flatten(layers: &[Layer], layers_of: &impl Fn(&str) -> Result<Vec<Layer>>, depth: usize) -> Result<Table> {
    let mut keys = merged(&layers.iter().map(|layer| layer.source.text.as_str()).collect::<Vec<_>>())?;
    let Some(Value::Table(own)) = keys.get_mut("observe") else {
        return Ok(keys);
    };
    let Some(Value::String(base_name)) = own.get("extends").cloned() else {
        return Ok(keys);
    };
    let base_layers = layers_of(&base_name)?;
    let fault = |message: String| {
        let layer = layers.iter().rfind(|layer| layer.source.text.contains("extends"));
        layer.unwrap_or(&layers[0]).source.error_at("/observe/extends", &message)
    };
    if depth == MAX_EXTENDS {
        return Err(fault(format!("recipes extend one another in a circle, or more than {MAX_EXTENDS} deep")));
    }
    base_layers.iter().try_for_each(|layer| layer.parse().map(drop))?;
    let Some(Value::Table(mut base)) = flatten(&base_layers, layers_of, depth + 1)?.remove("observe") else {
        return Err(fault(format!("no spec `{base_name}` has a recipe to extend")));
    };
    let rules = overlay_rules(base.remove("rule"), own.remove("rule"));
    // These two are facts about the other CLI.
    base.remove("tested_with");
    base.remove("sample");
    *own = merged(&[&base.to_string(), &own.to_string()])?;
    own.insert("rule".into(), rules.into());
    Ok(keys)
}

/// The base's rules, then the new ones; one with a known `name` takes that rule's place.
fn overlay_rules(base: Option<Value>, own: Option<Value>) -> Vec<Value> {
    let list = |rules| if let Some(Value::Array(rules)) = rules { rules } else { Vec::new() };
    let mut rules = list(base);
    for rule in list(own) {
        let name = rule.get("name");
        match rules.iter_mut().find(|known| name.is_some() && known.get("name") == name) {
            Some(known) => *known = rule,
            None => rules.push(rule),
        }
    }
    rules
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::registry::Registry;

    #[test]
    fn every_recipe_is_the_same_when_it_stands_alone() {
        let registry = Registry::built_in();
        for name in registry.names() {
            let alone = registry.recipe_text(&name).unwrap().map(|text| parse_recipe(&name, &text).unwrap().digest());
            assert_eq!(alone, registry.get(&name).unwrap().spec.observe.map(|recipe| recipe.digest()), "{name}");
        }
    }
}
