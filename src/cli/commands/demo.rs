use std::io;
use std::path::{Path, PathBuf};

use crate::base::files::{expand_home, temporary_folder};
use crate::cli::ui::output::print_text;
use crate::demo::{SCENES, StandIn, Step, make_project};
use crate::exec::LINEAGE;
use crate::model::{Context, Result};

const LABEL: &str = "The agents here are stand-ins: scripts that make one fixed edit. All else is real.";
const PROJECT: &str = "The project's one test is `git diff --no-index tests src`. It fails, since `src` has a typo.";

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cli-gateway demo\n  cli-gateway demo --project practice")]
pub(crate) struct Args {
    /// Only make the demo's project in this new folder, to practise on
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    #[arg(long, hide = true, conflicts_with = "project")]
    play: Option<StandIn>,
}

impl Args {
    pub(crate) fn execute(&self, program: &Path) -> Result<i32> {
        match (&self.project, self.play) {
            (Some(folder), _) => {
                make_project(&expand_home(folder), program)?;
                print_text(format!("{PROJECT}\n"))
            }
            (_, Some(agent)) => print_text(format!("{}\n", agent.act()?)),
            (None, None) => show(program),
        }
        .map(|()| 0)
    }
}

fn show(program: &Path) -> Result<()> {
    let home = temporary_folder().doing(|| "make a temporary folder".into())?;
    print_text(format!("# {LABEL}\n# {PROJECT}\n"))?;
    for (number, scene) in SCENES.iter().enumerate() {
        let project = home.path().join(format!("project-{number}"));
        make_project(&project, program)?;
        print_text(format!("\n# {}\n", scene.title))?;
        for step in &scene.steps {
            let redirection = if step.shows_stdout { "" } else { " > /dev/null" };
            print_text(format!("$ cli-gateway {}{redirection}\n", step.line))?;
            run(step, program, &project, home.path()).doing(|| format!("run `cli-gateway {}`", step.line))?;
        }
    }
    print_text("\n# Nothing was kept. `cli-gateway demo --project DIR` makes this project for you to practise on.\n")
}

/// Runs the command apart from the user's own logs and specs, and from any call that the demo is inside.
fn run(step: &Step, program: &Path, project: &Path, home: &Path) -> io::Result<()> {
    let words = shlex::split(&step.line.replace("\\\n", "")).unwrap_or_default();
    let command = duct::cmd(program, ["--registry=specs".into()].into_iter().chain(words))
        .dir(project)
        .env("CLI_GATEWAY_LOG_DIR", home.join("logs"))
        .env("XDG_CONFIG_HOME", home)
        .env_remove(LINEAGE)
        .env_remove("CLI_GATEWAY_OUTPUT")
        .stdin_null()
        .unchecked();
    let ended = if step.shows_stdout { command } else { command.stdout_null() }.run()?.status;
    match ended.code() == Some(step.status) {
        true => Ok(()),
        false => Err(io::Error::other(format!("it should have exited {}, but ended with {ended}", step.status))),
    }
}
