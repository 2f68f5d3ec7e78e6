//! `do --detach`: handing the work to a process that outlives its caller.

use std::path::Path;
use std::process::Stdio;

use super::Gateway;
use super::call::confinement_warning;
use super::detached_chain::DetachedChain;
use crate::base::clock::Moment;
use crate::chain::Announcement;
use crate::engine::live;
use crate::exec::recorders;
use crate::log::new_id;
use crate::model::{Context, Error, Result};
use crate::registry::PackedRegistry;
use crate::ticket::DoRequest;

impl Gateway {
    /// It returns once the order is sealed, so that what would refuse it is seen.
    pub(crate) fn detach_work(&self, request: &DoRequest) -> Result<DetachedChain> {
        let recorder = self.recorder.as_ref().ok_or_else(|| Error::usage("there is no recorder"))?;
        let file = live::write_plan(
            &self.store()?,
            &new_id(Moment::now(), "do"),
            &(PackedRegistry::of(&self.registry), request),
        )?;
        let line = recorders::detach(recorder, "--work", &file.0, Stdio::null(), None);
        match line
            .and_then(|line| Ok(serde_json::from_str(&line)?))
            .doing(|| "start the work in the background".into())?
        {
            Announcement::Began { task } => {
                Ok(DetachedChain { task, warnings: confinement_warning("work").into_iter().collect() })
            }
            Announcement::Refused { why } => Err(Error::usage(why)),
        }
    }

    /// The other end of [`Self::detach_work`].
    pub(crate) fn take_over_work(file: &Path) -> Result<(Self, DoRequest)> {
        let (registry, request): (PackedRegistry, _) = live::take_over(file)?;
        Ok((Self::new().registry(registry.unpack()?).log_dir(file.parent().unwrap_or(file)), request))
    }
}
