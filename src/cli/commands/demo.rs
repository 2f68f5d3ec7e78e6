use std::io;
use std::path::{Path, PathBuf};

use crate::base::files::expand_home;
use crate::base::temporary::Temporary;
use crate::cli::signals;
use crate::cli::ui::output::print_text;
use crate::demo::{SCENES, StandIn, make_project, run_tests};
use crate::exec::LINEAGE;
use crate::model::{Context, Result};

const LABEL: &str = "The agents here are stand-ins: scripts that make fixed edits. All else is real.";
const PROJECT: &str = "The project's one test is `git diff --no-index tests src`. It fails, since `src` has a typo.";

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway demo\n  cli-gateway demo --project practice")]
pub(crate) struct Args {
    /// Only make the demo's project in this new folder, to practise on
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    #[arg(long, hide = true, conflicts_with = "project")]
    play: Option<StandIn>,
    #[arg(long, hide = true, conflicts_with_all = ["project", "play"])]
    run_tests: bool,
}

impl Args {
    pub(crate) fn execute(&self, program: &Path) -> Result<i32> {
        if self.run_tests {
            return run_tests().and_then(|(text, all_pass)| print_text(text).map(|()| (!all_pass).into()));
        }
        match (&self.project, self.play) {
            (Some(folder), _) => {
                make_project(&expand_home(folder), program, false)?;
                print_text(format!("{PROJECT}\n"))
            }
            (_, Some(agent)) => print_text(format!("{}\n", agent.act()?)),
            (None, None) => show(program),
        }
        .map(|()| 0)
    }
}

fn show(program: &Path) -> Result<()> {
    signals::tidy_up_first()?;
    let home = Temporary::folder().doing(|| "make a temporary folder".into())?;
    print_text(format!("# {LABEL}\n# The project greets with a typo, so its one test fails.\n"))?;
    for (number, scene) in SCENES.iter().enumerate() {
        let project = home.path().join(format!("project-{number}"));
        make_project(&project, program, true)?;
        print_text(format!("\n# {}\n$ cli-gateway {}\n", scene.title, scene.line))?;
        run(scene.line, program, &project, home.path()).doing(|| format!("run `cli-gateway {}`", scene.line))?;
    }
    print_text("\n# Nothing was kept. `cli-gateway demo --project DIR` makes a project for you to practise on.\n")
}

/// Runs the command apart from the user's own logs and specs, and from any call that the demo is inside.
fn run(line: &str, program: &Path, project: &Path, home: &Path) -> io::Result<()> {
    let command = duct::cmd(program, ["--registry=specs".into()].into_iter().chain(shlex::Shlex::new(line)))
        .dir(project)
        .env("HOME", home.join("home"))
        .env("CLI_GATEWAY_LOG_DIR", home.join(format!("logs-{}", project.file_name().unwrap_or_default().display())))
        .env("XDG_CONFIG_HOME", home)
        .env_remove(LINEAGE)
        .env_remove("CLI_GATEWAY_OUTPUT");
    // Its receipt names a log that is about to go.
    let ended = command.stdin_null().stderr_capture().unchecked().run()?;
    match ended.status.success() {
        true => Ok(()),
        false => {
            Err(io::Error::other(format!("it ended with {}: {}", ended.status, String::from_utf8_lossy(&ended.stderr))))
        }
    }
}
