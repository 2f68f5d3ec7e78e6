//! A bundle's patch, held against its logs and against the tree that was judged.

use std::collections::HashSet;
use std::io;

use crate::base::digest::Hasher;
use crate::base::text::excerpt;
use crate::call::net_change::NetChange;
use crate::model::{Context, Result};
use crate::share::bundle::{PATCH, Unpacked};
use crate::task::Task;
use crate::verify::Check;
use crate::work::order::TREE_SECTION;
use crate::workspace::TreeState;

pub(crate) fn check(bundle: &Unpacked, task: &Task) -> Result<Vec<Check>> {
    let net = bundle.store.net_change(task)?;
    let mut hasher = Hasher::default();
    net.write(&mut hasher).doing(|| "read the bundle's changes".into())?;
    let fault = match (net.is_recorded().then(|| hasher.finish().sha256), bundle.sums.get(PATCH)) {
        (None, None) => return Ok(Vec::new()),
        (None, Some(_)) => Some("they recorded no changes"),
        (Some(_), None) => Some("it was removed"),
        (Some(given), Some(packed)) => (given != *packed).then_some("they give another"),
    };
    let mut checks = vec![Check::new(format!("{PATCH} is the patch that the logs give"), fault.map(Into::into))];
    checks.extend(net.warnings().iter().map(|warning| Check::open(PATCH, warning)));
    checks.extend(check_tree(bundle, task, &net).doing(|| "read the order's list of files".into())?);
    Ok(checks)
}

/// Whether the patch holds all that was judged, and nothing else.
fn check_tree(bundle: &Unpacked, task: &Task, net: &NetChange) -> io::Result<Option<Check>> {
    let order = task.standing.order.as_ref().and_then(|order| bundle.store.open_listed(&order.record.as_ref()?.id));
    let (Some(listed), Some(acceptance)) =
        (order.and_then(|it| it.log.section(TREE_SECTION)), &task.standing.acceptance)
    else {
        return Ok(None);
    };
    let (mut tree, files) = (TreeState::read(listed)?, net.files());
    tree.apply(&files);
    if net.is_whole() && acceptance.tree == Some(tree.name()) {
        return Ok(Some(Check::new("it turns the tree of the order into the tree that was judged", None)));
    }
    let recorded: HashSet<String> =
        files.iter().flat_map(|file| file.from.iter().chain([&file.path])).map(ToString::to_string).collect();
    let unrecorded = acceptance.files.iter().filter(|file| file.status.is_some() && !recorded.contains(&file.path));
    let why = match unrecorded.map(|file| file.path.as_str()).collect::<Vec<_>>().join(", ") {
        none if none.is_empty() => "it is not whole, or files changed outside the calls or after the acceptance".into(),
        paths => format!("no call recorded the change to {}", excerpt(&paths, 400)),
    };
    Ok(Some(Check::open("it does not give exactly the tree that was judged", why)))
}
