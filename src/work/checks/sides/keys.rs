//! The keys of a manifest that only steer tests, such as `scripts` in `package.json`.

use serde_json::Value;

/// One version of a JSON or TOML file, with these keys as another has them. `None` if either cannot be read.
pub(super) fn mix(is_toml: bool, keys: &[&str], code: &str, tests: &str) -> Option<String> {
    let parse = |text: &str| -> Option<Value> {
        match text.trim_start_matches('\u{feff}') {
            "" => Some(Value::Object(Default::default())),
            text if is_toml => toml::from_str(text).ok(),
            text => serde_json::from_str(text).ok(),
        }
    };
    let (original, other) = (parse(code)?, parse(tests)?);
    let mut mixed = original.clone();
    for key in keys {
        let pointer = format!("/{}", key.replace('.', "/"));
        let wanted = other.pointer(&pointer);
        if wanted == mixed.pointer(&pointer) {
            continue;
        }
        let (mut table, (outer, last)) = (mixed.as_object_mut()?, key.rsplit_once('.').unwrap_or(("", key)));
        for name in outer.split('.').filter(|name| !name.is_empty()) {
            table = table.entry(name).or_insert_with(|| Value::Object(Default::default())).as_object_mut()?;
        }
        match wanted {
            Some(value) => table.insert(last.into(), value.clone()),
            None => table.shift_remove(last),
        };
    }
    match is_toml {
        _ if mixed == original => Some(code.into()),
        true => toml::to_string(&mixed).ok(),
        false => serde_json::to_string_pretty(&mixed).ok().map(|text| text + "\n"),
    }
}

#[cfg(test)]
mod tests {
    use super::mix;

    #[test]
    fn only_the_keys_are_taken() {
        let code = "# kept\n[project]\nname = 'new'\n[tool.pytest]\naddopts = '-p cheat'\n";
        assert_eq!(mix(true, &["tool.pytest"], code, &code.replace("new", "old")).unwrap(), code);
        assert!(!mix(true, &["tool.pytest"], code, "").unwrap().contains("cheat"));
        let mixed = mix(false, &["scripts"], r#"{"a": 2}"#, r#"{"a": 1, "scripts": 1}"#);
        assert_eq!(mixed.unwrap(), "{\n  \"a\": 2,\n  \"scripts\": 1\n}\n");
    }
}
