//! What reading a call takes from its CLI's spec.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use super::{Recording, open_log};
use crate::base::locks::locked;
use crate::model::Result;
use crate::registry::Registry;
use crate::spec::recipe::Recipe;

/// Opens logs, and reads each element's spec at most once for them all.
#[derive(Clone, Debug)]
pub(crate) struct Recipes {
    registry: Arc<Registry>,
    known: Arc<Mutex<HashMap<String, Known>>>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Known {
    pub(super) recipe: Option<Arc<Recipe>>,
    /// Why the spec cannot be used.
    pub(super) fault: Option<String>,
    /// Whether its calls may cost something. A spec that cannot be used may be an agent's.
    pub(super) is_agent: bool,
}

impl Known {
    fn new(recipe: Option<Recipe>, takes_prompts: bool) -> Self {
        let is_agent = takes_prompts || recipe.as_ref().is_some_and(Recipe::reports_usage);
        Self { recipe: recipe.map(Arc::new), fault: None, is_agent }
    }
}

impl Recipes {
    pub(crate) fn new(registry: &Registry) -> Self {
        Self { registry: Arc::new(registry.clone()), known: Arc::default() }
    }

    /// Uses this recipe for the element, whatever the registry says.
    pub(crate) fn pin(&self, element: &str, recipe: &Recipe) {
        locked(&self.known).insert(element.to_owned(), Known::new(Some(recipe.clone()), false));
    }

    pub(crate) fn open(&self, path: &Path) -> Result<Recording> {
        Ok(Recording { log: open_log(path)?, alteration: None, recipes: self.clone(), findings: OnceLock::new() })
    }

    /// A number that changes whenever this element's logs may read differently: with its spec, or with this program.
    pub(crate) fn fingerprint(&self, element: &str) -> u64 {
        let (Known { recipe, fault, is_agent }, mut hasher) = (self.of(element), DefaultHasher::new());
        (env!("SOURCE_FINGERPRINT"), recipe.map(|recipe| recipe.digest()), fault, is_agent).hash(&mut hasher);
        hasher.finish()
    }

    pub(super) fn of(&self, element: &str) -> Known {
        let load = || match self.registry.find(element) {
            Ok(Some(entry)) => Known::new(entry.spec.observe, entry.spec.prompt.is_some()),
            Ok(None) => Known::default(),
            Err(error) => Known { recipe: None, fault: Some(error.to_string()), is_agent: true },
        };
        locked(&self.known).entry(element.to_owned()).or_insert_with(load).clone()
    }
}
