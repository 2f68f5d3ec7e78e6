//! The events that frame a stream's own, the same for a live call and for a replay.

use std::io::Write;

use serde_json::json;

use super::Conclusion;
use crate::log::Header;
use crate::observe::{Emit, EventKind, EventWriter, Findings};

pub(crate) struct CallEvents<W> {
    pub(crate) events: EventWriter<W>,
}

impl<W: Write> CallEvents<W> {
    pub(crate) fn open(out: W, id: &str, header: &Header) -> Self {
        let mut events = EventWriter::new(out, id, header.task.as_deref(), &header.element, header.started);
        let mut question = json!({ "argv": header.asked_text() });
        if let Some(prompt) = &header.prompt {
            question["prompt"] = prompt.as_str().into();
        }
        events.value(EventKind::Question, &question);
        Self { events }
    }

    pub(crate) fn close(&mut self, found: &Findings, conclusion: &Conclusion) {
        self.events.set_time(conclusion.duration_ms.unwrap_or(0));
        self.events.value(EventKind::Answer, &found.answer_payload());
        self.events.value(EventKind::Exit, conclusion);
    }
}

pub(super) struct Payloads<F>(pub(super) F);

impl<F: FnMut(EventKind, &[u8])> Emit for Payloads<F> {
    fn wants_events(&self) -> bool {
        true
    }

    fn wants_raw(&self) -> bool {
        false
    }

    fn event(&mut self, kind: EventKind, payload: &[u8]) {
        self.0(kind, payload);
    }
}
