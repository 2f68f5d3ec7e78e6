//! A task as one HTML file. It has no script and loads nothing, and its policy forbids both.
//!
//! The Rust files build views of the task, in which all that comes from a log is masked. The
//! templates hold all the markup, and escape every value that they show.

mod call;
mod diagram;
mod diff;
mod doubts;
mod heading;
mod order;
mod room;
mod templates;
mod top;

use std::io::{self, Write};

use serde::Serialize;

use self::call::CallView;
use self::room::Room;
use self::templates::Templates;
use self::top::TopView;
use super::evidence::open;
use super::mask::Redactor;
use super::review::Review;
use crate::base::text::count;
use crate::model::{Context, Result};
use crate::store::Store;
use crate::task::Task;

#[derive(Serialize)]
struct BottomView {
    /// How many secrets were masked, in words. `None` if masking is off.
    masked: Option<String>,
}

/// Writes the page call by call, so that only one call's texts are in memory at a time.
pub(crate) fn write(store: &Store, task: &Task, redactor: &mut Redactor, out: &mut dyn Write) -> Result<()> {
    let templates = Templates::new().map_err(io::Error::other).doing(|| "draw the page".into())?;
    let review = Review::new(store, task).doing(|| "check the task's logs".into())?;
    let headings = heading::of_task(&review, redactor);
    templates.write("top.html", &TopView::new(&review, &headings, redactor)?, out)?;
    let room = Room::among(task.atoms.len());
    for (atom, heading) in task.atoms.iter().zip(&headings) {
        let Some(call) = open(store, atom)? else {
            templates.write("removed.html", heading, out)?;
            continue;
        };
        let view = CallView::new(atom, &call, heading, room, redactor).at("read", call.path())?;
        templates.write("call.html", &view, out)?;
    }
    let masked = redactor.is_on().then(|| count(redactor.count(), "secret"));
    templates.write("bottom.html", &BottomView { masked }, out)
}
