//! Laying out the graph of the calls.

use std::collections::HashMap;

use serde::Serialize;

use super::heading::Heading;
use crate::base::text::excerpt;
use crate::model::Verdict;
use crate::task::{Link, LinkKind, Task};

/// A graph of more calls than this cannot be read.
pub(crate) const MOST_CALLS: usize = 100;

const WIDTH: usize = 204;
/// How much text fits across a box.
const LETTERS: usize = 23;
const HEIGHT: usize = 52;
/// From one box to the next, across and down.
const COLUMN: usize = WIDTH + 44;
const ROW: usize = HEIGHT + 20;
/// How far an arrow goes across while it bends.
const BEND: usize = 24;

#[derive(Serialize)]
pub(crate) struct Diagram {
    width: usize,
    height: usize,
    box_width: usize,
    box_height: usize,
    arrows: Vec<Arrow>,
    boxes: Vec<CallBox>,
}

#[derive(Clone, Copy, Serialize)]
struct Point {
    x: usize,
    y: usize,
}

#[derive(Serialize)]
struct CallBox {
    number: usize,
    corner: Point,
    /// The name in full.
    title: String,
    name: String,
    tone: Verdict,
    label: String,
}

#[derive(Serialize)]
struct Arrow {
    /// In SVG's path language.
    path: String,
    tip: Point,
    is_bond: bool,
}

/// A link between two of the task's own calls, by their places.
struct Edge {
    source: usize,
    target: usize,
    kind: LinkKind,
}

impl Diagram {
    /// Each call stands one column to the right of the last one that it needs. A call without a link is left out,
    /// and it is `None` if none has one.
    pub(crate) fn new(task: &Task, calls: &[Heading]) -> Option<Self> {
        let numbers = task.numbers();
        let place = |id: &str| Some(numbers.get(id)? - 1);
        let edge =
            |link: &Link| Some(Edge { source: place(&link.source)?, target: place(&link.target)?, kind: link.kind });
        let edges: Vec<Edge> = task.links().iter().filter_map(edge).collect();
        if edges.is_empty() {
            return None;
        }
        let mut columns = vec![0; task.atoms.len()];
        // The stages of a pipeline start in any order, so one pass may not settle them.
        for _ in 0..task.atoms.len().min(64) {
            for edge in &edges {
                columns[edge.target] = columns[edge.target].max(columns[edge.source] + 1);
            }
        }

        let mut filled: HashMap<usize, usize> = HashMap::new();
        let (mut boxes, mut corners) = (Vec::new(), HashMap::new());
        for (place, (call, column)) in calls.iter().zip(columns).enumerate() {
            if edges.iter().any(|edge| edge.source == place || edge.target == place) {
                let row = *filled.entry(column).and_modify(|rows| *rows += 1).or_insert(0);
                let corner = Point { x: 2 + column * COLUMN, y: 2 + row * ROW };
                corners.insert(place, corner);
                boxes.push(CallBox::new(call, corner));
            }
        }
        let arrow = |edge: &Edge| Arrow::new(corners[&edge.source], corners[&edge.target], edge.kind);
        Some(Self {
            width: boxes.iter().map(|call| call.corner.x + WIDTH + 2).max().unwrap_or(0),
            height: boxes.iter().map(|call| call.corner.y + HEIGHT + 12).max().unwrap_or(0),
            box_width: WIDTH,
            box_height: HEIGHT,
            arrows: edges.iter().map(arrow).collect(),
            boxes,
        })
    }
}

impl CallBox {
    fn new(call: &Heading, corner: Point) -> Self {
        let title = match &call.step {
            Some(step) if call.kind == "step" => format!("{} {step}", call.number),
            Some(step) => format!("{} {step}, {}", call.number, call.kind),
            None => format!("{} {}", call.number, call.element),
        };
        let element = if call.step.is_some() { format!(" · {}", call.element) } else { String::new() };
        let (name, label) = (excerpt(&title, LETTERS), excerpt(&format!("{}{element}", call.label), LETTERS + 5));
        Self { number: call.number, corner, title, name, tone: call.tone, label }
    }
}

impl Arrow {
    /// Between the boxes that have these corners.
    fn new(source: Point, target: Point, kind: LinkKind) -> Self {
        let (x1, y1) = (source.x + WIDTH, source.y + HEIGHT / 2);
        let (x2, y2) = (target.x.saturating_sub(7), target.y + HEIGHT / 2);
        let (leaving, arriving) = (x1 + BEND, x2.saturating_sub(BEND));
        let path = if target.x > source.x + COLUMN {
            // A link that skips a column runs in the gap beneath its row, clear of the boxes.
            let gap = y1.max(y2) + ROW / 2 - 2;
            let (from, to) = (leaving + BEND, arriving - BEND);
            format!(
                "M{x1} {y1}C{leaving} {y1} {leaving} {gap} {from} {gap}H{to}C{arriving} {gap} {arriving} {y2} {x2} {y2}"
            )
        } else {
            format!("M{x1} {y1}C{leaving} {y1} {arriving} {y2} {x2} {y2}")
        };
        Self { path, tip: Point { x: x2, y: y2 }, is_bond: kind == LinkKind::Bond }
    }
}
