//! `task ID --bundle`.

use std::path::PathBuf;

use crate::base::text::{count, printable};
use crate::cli::signals;
use crate::cli::ui::output::notice;
use crate::{BundleRequest, Error, Gateway, Result};

#[derive(clap::Args)]
pub(crate) struct Bundling {
    /// Write the task's logs, records, recipes, page and patch into this zip, for a reviewer
    #[arg(long, group = "view", requires = "id", value_name = "FILE")]
    bundle: Option<PathBuf>,
    /// With --bundle: sign it through ssh-keygen with this key
    #[arg(long, requires = "bundle", value_name = "KEY")]
    sign: Option<PathBuf>,
    /// With --bundle: write it although its logs hold secrets
    #[arg(long, requires = "bundle")]
    with_secrets: bool,
}

impl Bundling {
    /// `None` if no bundle was asked for.
    pub(crate) fn request(&self, task: &str) -> Result<Option<BundleRequest>> {
        match &self.bundle {
            // clap lets another view stand in for a required one.
            None if self.sign.is_some() || self.with_secrets => {
                Err(Error::usage("--sign and --with-secrets need --bundle"))
            }
            None => Ok(None),
            Some(file) if file == "-" => Err(Error::usage("a bundle cannot go to stdout; name a file")),
            Some(file) => {
                let request = BundleRequest::new(task, file).with_secrets(self.with_secrets);
                Ok(Some(self.sign.iter().fold(request, BundleRequest::sign)))
            }
        }
    }
}

pub(crate) fn write(gateway: &Gateway, request: &BundleRequest) -> Result<i32> {
    signals::tidy_up_first()?;
    let made = gateway.bundle(request)?;
    made.warnings.iter().for_each(|warning| notice(format!("warning: {}", printable(warning))));
    let (calls, records) = (count(made.calls, "call"), count(made.records, "record"));
    let signed = if made.signed { "signed" } else { "unsigned" };
    let file = made.file.display();
    notice(printable(&format!("bundled {calls} and {records} in {file}, {signed}; its seal is {:.16}", made.seal)));
    Ok(0)
}
