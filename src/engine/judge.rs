//! Judging an observed call as its log is closed.

use super::live_events::LiveEvents;
use super::open_call::OpenCall;
use crate::base::digest::Digest;
use crate::call::{Conclusion, asked, own_words};
use crate::log::{Log, Trailer};
use crate::model::Usage;
use crate::observe::{Answer, Asked, Findings, NoEvents, Observer};

impl OpenCall<'_> {
    /// Puts what the stream showed into the trailer, and ends the events.
    pub(super) fn judge(&mut self, mut observer: Observer<'_>, trailer: &mut Trailer) -> Findings {
        let (asked, asides) = (asked(self.header, observer.recipe()), self.keep_asides(&mut observer, trailer));
        let found = match &mut self.events {
            Some(framed) => observer.finish(&asked, asides, &mut framed.events),
            None => observer.finish(&asked, asides, &mut NoEvents),
        };
        if self.header.playback.is_none() {
            trailer.session_id = found.session_id.clone();
            trailer.session_totals = found.session_totals.filter(|totals| *totals != Usage::default());
        }
        if (self.plan.resumes || asked.forks) && trailer.session_totals.is_some() {
            trailer.totals_before = self.totals_before(&asked, &found);
            if trailer.totals_before.is_none() {
                let warning = "the usage may cover the whole session, whose earlier calls are not in this log folder";
                trailer.warnings.push(warning.into());
            }
        }
        if let Answer::Said { text: Some(text), .. } = &found.answer {
            trailer.answer = Some(Digest::of(text.as_bytes()));
        }
        let conclusion = Conclusion::new(self.header, trailer.state, Some(trailer), Some(&found));
        if let Some(framed) = &mut self.events {
            framed.close(&found, &conclusion);
        }
        self.send_events();
        let finished = self.events.take().and_then(|framed| framed.events.finish().ok());
        trailer.warnings.extend(finished.and_then(LiveEvents::finish));
        trailer.failure = conclusion.failure;
        (trailer.verdict, trailer.reasons) = (Some(conclusion.verdict), conclusion.reasons);
        found
    }

    /// What the CLI last reported for this session, which it has now reported again.
    fn totals_before(&self, asked: &Asked, found: &Findings) -> Option<Usage> {
        // A fork has an id of its own, and starts from the totals of the session that an argument names.
        let words = own_words(self.header);
        let is_ours = |session: &str| match asked.forks {
            true => words.iter().any(|word| word.rsplit('=').next() == Some(session)),
            false => found.session_id.as_deref() == Some(session),
        };
        let has_totals = |log: &Log| {
            let totals = log.trailer.as_ref().filter(|trailer| trailer.session_totals.is_some());
            log.header.element == self.header.element
                && totals.and_then(|trailer| trailer.session_id.as_deref()).is_some_and(is_ours)
        };
        self.store.newest_call(has_totals).ok()??.trailer?.session_totals
    }
}
