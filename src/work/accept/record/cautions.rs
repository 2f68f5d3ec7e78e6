//! What the order allows, but makes a yes worth less than its foreman may think.

use std::path::Path;

use super::Case;
use crate::model::Result;
use crate::workspace::{Globs, TreePath};

pub(crate) fn about(case: &Case<'_>, work: &[TreePath]) -> Result<Vec<String>> {
    let (order, mut warnings) = (case.order, Vec::new());
    for glob in Globs::unmatched(&order.protect, case.at_order)? {
        warnings.push(format!("the protected glob `{glob}` matched no file at the order"));
    }
    for check in &order.checks {
        // The first argument is the script in `sh check.sh`.
        let script = check.argv.get(1).map(|word| Path::new(&order.folder).join(word));
        for file in script.into_iter().chain([check.program.path.clone().into()]) {
            if let Some(path) = TreePath::relative(case.root(), &file).filter(|path| work.contains(path)) {
                warnings.push(format!("the work changed {path}, which the check `{}` runs", check.command));
            }
        }
    }
    for path in work.iter().filter(|path| path.is_ignore_file()) {
        warnings.push(format!("the work changed {path}; a new file that it ignores is not seen, even if protected"));
    }
    Ok(warnings)
}
