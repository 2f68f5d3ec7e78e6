use std::time::Duration;

use toml::{Table, Value};

use super::Layer;
use crate::model::Result;
use crate::spec::source::Source;

/// A spec made in code. It is one more layer, as a file of the same name would be.
///
/// The setters cover the common keys; [`CliSpec::from_toml`] takes them all.
///
/// ```
/// use std::time::Duration;
/// use cli_gateway::CliSpec;
///
/// let spec = CliSpec::from_toml("mytool", "[prompt]\nargs = ['exec']")?
///     .command("mytool-nightly")
///     .default_timeout(Duration::from_secs(600));
/// # Ok::<(), cli_gateway::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CliSpec {
    pub(super) name: String,
    keys: Table,
}

impl CliSpec {
    /// A spec that only registers its name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), keys: Table::new() }
    }

    /// A spec from the text of a spec file.
    ///
    /// # Errors
    /// [`Error::Invalid`](crate::Error::Invalid), with the line, if the text is no valid spec.
    pub fn from_toml(name: impl Into<String>, text: &str) -> Result<Self> {
        let spec = Self::new(name);
        let layer = Layer::in_code(Source::new(spec.origin(), text));
        layer.parse()?;
        Ok(Self { keys: layer.source.parse()?, ..spec })
    }

    /// The program to run. Default: the spec's name.
    #[must_use]
    pub fn command(self, command: impl Into<String>) -> Self {
        self.set(None, "command", command.into())
    }

    /// Ends a call after this long, unless the call has a timeout of its own.
    #[must_use]
    pub fn default_timeout(self, timeout: Duration) -> Self {
        self.set(None, "default_timeout", timeout.as_secs_f64())
    }

    /// Sets a variable for the child.
    #[must_use]
    pub fn env(self, name: &str, value: impl Into<String>) -> Self {
        self.set(Some("env"), name, value.into())
    }

    /// Refuses every other subcommand.
    #[must_use]
    pub fn allow_subcommands(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.policy("allow_subcommands", names)
    }

    /// Refuses every other flag.
    #[must_use]
    pub fn allow_flags(self, flags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.policy("allow_flags", flags)
    }

    /// Refuses these arguments.
    #[must_use]
    pub fn deny_args(self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.policy("deny_args", args)
    }

    fn policy(self, key: &str, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.set(Some("policy"), key, words.into_iter().map(Into::into).collect::<Vec<String>>())
    }

    fn set(mut self, table: Option<&str>, key: &str, value: impl Into<Value>) -> Self {
        let keys = match table {
            Some(table) => self.keys.entry(table).or_insert(Table::new().into()).as_table_mut(),
            None => Some(&mut self.keys),
        };
        keys.expect("`from_toml` checked that it is a table").insert(key.into(), value.into());
        self
    }

    fn origin(&self) -> String {
        format!("the spec `{}` added in code", self.name)
    }

    pub(super) fn layer(&self) -> Layer {
        Layer::in_code(Source::new(self.origin(), &self.keys.to_string()))
    }
}
