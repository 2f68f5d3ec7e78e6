//! What templates and expressions see of the steps that have ended.

use std::collections::BTreeMap;

use minijinja::Value;
use minijinja::value::ValueKind;

use super::document;
use super::item::Item;
use super::progress::Progress;
use crate::base::digest::Digest;
use crate::base::locks::locked;
use crate::chain::template::{FIELDS, Field, Use};
use crate::log::{Input, Part};
use crate::model::{Context, Error, Result};
use crate::spec::chain::MAX_ITEMS;

pub(crate) fn value_of(json: &serde_json::Value) -> Value {
    minijinja::value::Serde(json).into()
}

/// The items of what a `for_each` gives. A text is refused, lest each of its letters become an item.
pub(crate) fn items_of(list: &Value) -> Result<Vec<Value>> {
    let items = list.try_iter().ok().filter(|_| matches!(list.kind(), ValueKind::Seq | ValueKind::Iterable));
    let no_list = || {
        Error::invalid(format!(
            "`for_each` needs a list, and got a {}; for an output's lines, write `steps.ID.lines`",
            list.kind()
        ))
    };
    let items: Vec<Value> = items.ok_or_else(no_list)?.take(MAX_ITEMS + 1).collect();
    match items.len() > MAX_ITEMS {
        true => Err(Error::invalid(format!("a list may have {MAX_ITEMS} items, and this one has more"))),
        false => Ok(items),
    }
}

impl Progress<'_> {
    /// With the outputs that went into them. Each is worked out once, however many items use it.
    pub(crate) fn values(&self, uses: impl Iterator<Item = Use>) -> Result<(BTreeMap<Use, Value>, Vec<Input>)> {
        let (mut values, mut all_inputs, mut known) = (BTreeMap::new(), Vec::new(), locked(&self.values));
        for wanted in uses {
            if let std::collections::btree_map::Entry::Vacant(entry) = known.entry(wanted) {
                let mut inputs = Vec::new();
                let items: Vec<&Item> = self.ended(wanted.0).chosen_items().collect();
                entry.insert((self.value(wanted, &items, self.ended(wanted.0).has_passed(), &mut inputs)?, inputs));
            }
            let (value, inputs) = &known[&wanted];
            values.insert(wanted, value.clone());
            all_inputs.extend(inputs.iter().cloned());
        }
        Ok((values, all_inputs))
    }

    fn value(&self, (place, field): Use, items: &[&Item], has_passed: bool, inputs: &mut Vec<Input>) -> Result<Value> {
        let node = &self.context.checked.nodes[place];
        // Of several items, the one that failed says most.
        let telling = items.iter().find(|item| !item.has_passed).or(items.last()).and_then(|item| item.last());
        Ok(match field {
            Field::Ok => has_passed.into(),
            Field::ExitCode => telling.and_then(|call| call.exit_code).into(),
            Field::LogPath => telling.map(|call| call.log_path.to_string_lossy()).unwrap_or_default().as_ref().into(),
            Field::Output => self.text(place, items, node.output(), inputs)?.into(),
            Field::Stderr => self.text(place, items, Part::Stderr, inputs)?.into(),
            Field::Lines => {
                let text = self.text(place, items, node.output(), inputs)?;
                text.trim_start_matches('\u{feff}')
                    .lines()
                    .filter(|line| !line.trim().is_empty())
                    .map(Value::from)
                    .collect()
            }
            Field::Json if items.len() > 1 => {
                return Err(Error::invalid(format!("`{0}` has several items; use `steps.{0}.items[N].json`", node.id)));
            }
            Field::Json => {
                let document = document::find(&self.text(place, items, node.output(), inputs)?);
                value_of(
                    &document.map_err(|why| Error::invalid(format!("cannot use `steps.{}.json`: {why}", node.id)))?,
                )
            }
            Field::Diff => self.context.edits().patch_text(place, items)?.into(),
            Field::Files => {
                let files: Vec<_> =
                    items.iter().map(|item| self.context.edits().changed_paths(place, item)).collect::<Result<_>>()?;
                let files: std::collections::BTreeSet<_> = files.into_iter().flatten().collect();
                files.iter().map(|path| Value::from(String::from_utf8_lossy(path.as_bytes()).as_ref())).collect()
            }
            Field::Items => self.ended(place).items.iter().map(|item| self.item_value(place, item, inputs)).collect(),
        })
    }

    /// A field that cannot be worked out, such as the `json` of prose, is left out, so only its use is an error.
    fn item_value(&self, place: usize, item: &Item, inputs: &mut Vec<Input>) -> Value {
        let mut fields = vec![("item", item.value.clone().unwrap_or_default())];
        for (name, field) in FIELDS.into_iter().filter(|(_, field)| *field != Field::Items) {
            let mut own = Vec::new();
            fields
                .extend(self.value((place, field), &[item], item.has_passed, &mut own).ok().map(|value| (name, value)));
            inputs.extend(own.into_iter().filter(|_| field == Field::Output));
        }
        Value::from_pairs(fields)
    }

    /// The items' outputs, in the list's order.
    fn text(&self, place: usize, items: &[&Item], part: Part, inputs: &mut Vec<Input>) -> Result<String> {
        let mut text = String::new();
        for call in items.iter().filter_map(|item| item.last()) {
            let bytes = self.context.store.recipes.open(&call.log_path)?.load(part);
            let bytes = bytes.doing(|| {
                format!(
                    "put the output of `{}` in a template (`from` passes any size)",
                    self.context.checked.nodes[place].id
                )
            })?;
            inputs.push(Input { atom: call.id.clone(), part, digest: Some(Digest::of(&bytes)), at: None });
            if !text.is_empty() && !text.ends_with('\n') {
                text.push('\n');
            }
            text += &String::from_utf8_lossy(&bytes);
        }
        Ok(text)
    }
}
