//! What a call's command line asked of the CLI.

use crate::log::Header;
use crate::observe::Asked;
use crate::plan::{element_of, format};
use crate::spec::recipe::Recipe;

/// The CLI's own arguments, without its name or a wrapper's.
pub(crate) fn own_words(header: &Header) -> Vec<String> {
    let argv = header.argv_text();
    argv.get(element_of(&argv).1 + 1..).unwrap_or_default().to_vec()
}

pub(crate) fn asked(header: &Header, recipe: &Recipe) -> Asked {
    let words = own_words(header);
    let forks = format::has_any(&words, &recipe.forks);
    Asked {
        prompted: header.prompt.is_some(),
        continues: forks || header.resumed_session.is_some() || format::has_any(&words, &recipe.resumes),
        forks,
        session: header.resumed_session.clone(),
        model: format::value_of(&words, &recipe.model_flags).map(Into::into),
    }
}
