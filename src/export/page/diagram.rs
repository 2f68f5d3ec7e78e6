//! The graph and the timeline at the top of the page.

use std::collections::HashMap;

use super::{Page, escape};
use crate::base::text::excerpt;
use crate::base::units::show_ms;
use crate::store::task::{LinkKind, Task};

const WIDTH: usize = 188;
const HEIGHT: usize = 52;
/// From one box to the next, across and down.
const COLUMN: usize = WIDTH + 52;
const ROW: usize = HEIGHT + 20;

impl Page {
    /// Each call stands one column to the right of the last one that it needs.
    pub(super) fn graph(&mut self, task: &Task) {
        let places: HashMap<&str, usize> =
            task.atoms.iter().enumerate().map(|(place, atom)| (atom.result.id.as_str(), place)).collect();
        let inside = |link: crate::store::task::Link<'_>| {
            Some((*places.get(link.source)?, *places.get(link.target)?, link.kind))
        };
        let links: Vec<(usize, usize, LinkKind)> = task.links().into_iter().filter_map(inside).collect();
        let mut columns = vec![0; task.atoms.len()];
        // The stages of a pipeline start in any order, so one pass may not settle them.
        for _ in 0..task.atoms.len().min(64) {
            links.iter().for_each(|&(source, target, _)| columns[target] = columns[target].max(columns[source] + 1));
        }
        let mut filled: HashMap<usize, usize> = HashMap::new();
        let corner = |&column: &usize| {
            let row = filled.entry(column).and_modify(|rows| *rows += 1).or_insert(0);
            (2 + column * COLUMN, 2 + *row * ROW)
        };
        let corners: Vec<(usize, usize)> = columns.iter().map(corner).collect();
        let (width, height) = corners
            .iter()
            .fold((0, 0), |(right, bottom), (x, y)| (right.max(x + WIDTH + 2), bottom.max(y + HEIGHT + 12)));

        self.add(format!("<div class=\"graph\"><svg width=\"{width}\" height=\"{height}\" role=\"img\" aria-label=\"The calls and their bonds\">"));
        for (source, target, kind) in links {
            let ((x1, y1), (x2, y2)) = (corners[source], corners[target]);
            let (x1, y1, x2, y2) = (x1 + WIDTH, y1 + HEIGHT / 2, x2.saturating_sub(7), y2 + HEIGHT / 2);
            // A link that skips a column runs in the gap beneath its row, clear of the boxes.
            let (lane, bend) = (y1.max(y2) + ROW / 2 - 2, 24);
            let path = match columns[target] > columns[source] + 1 {
                true => format!(
                    "C{0} {y1} {0} {lane} {1} {lane}H{2}C{3} {lane} {3} {y2} {x2} {y2}",
                    x1 + bend,
                    x1 + 2 * bend,
                    x2 - 2 * bend,
                    x2 - bend
                ),
                false => format!("C{} {y1} {} {y2} {x2} {y2}", x1 + bend, x2.saturating_sub(bend)),
            };
            let class = if kind == LinkKind::Bond { "link" } else { "link loose" };
            self.add(format!(
                "<path class=\"{class}\" d=\"M{x1} {y1}{path}\"/><path class=\"tip\" d=\"M{x2} {y2}m0 -4l7 4l-7 4z\"/>"
            ));
        }
        for (number, (atom, (x, y))) in (1..).zip(task.atoms.iter().zip(corners)) {
            let name = escape(&excerpt(&self.redactor.text(&format!("{number} {}", atom.name())), 21));
            let (verdict, took) = (atom.result.verdict, atom.result.duration_ms.map(show_ms).unwrap_or_default());
            self.add(format!(
                "<a href=\"#call-{number}\" class=\"{verdict}\"><g transform=\"translate({x} {y})\"><rect width=\"{WIDTH}\" height=\"{HEIGHT}\" rx=\"8\"/>\
                 <text x=\"12\" y=\"22\">{name}</text><text class=\"under\" x=\"12\" y=\"40\">{verdict} {took}</text></g></a>"
            ));
        }
        self.add("</svg></div>");
    }

    pub(super) fn timeline(&mut self, task: &Task) {
        let span = task.span_ms().max(1);
        let share = |ms: u64| ms as f64 * 100.0 / span as f64;
        self.add("<div class=\"timeline\">");
        for (number, atom) in (1..).zip(&task.atoms) {
            let (name, result) = (self.safe(&atom.name()), &atom.result);
            let (left, width) = (share(task.offset_ms(atom)).min(99.5), share(result.duration_ms.unwrap_or(0)));
            let took = result.duration_ms.map_or(result.state.to_string(), show_ms);
            self.add(format!(
                "<a href=\"#call-{number}\">{number} {name}</a><div><i class=\"{}\" style=\"left:{left:.2}%;width:{width:.2}%\"></i></div><span>{took}</span>",
                result.verdict
            ));
        }
        self.add("</div>");
    }
}
