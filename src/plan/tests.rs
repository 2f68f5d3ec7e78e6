//! Planning and policy decide without a process, so they are tested without one.

use std::ffi::OsString;
use std::time::Duration;

use super::{Environment, Options, Piece, Plan, Planner, Stdin, Target};
use crate::registry::{CliSpec, Registry};

fn plan_in(caller: &Environment, spec: &str, line: &str, prompt: Option<&str>, options: &Options) -> Plan {
    let spec = Registry::built_in().spec(CliSpec::from_toml("tool", spec).unwrap()).get("tool").unwrap();
    let args: Vec<OsString> = shlex::split(line).unwrap().into_iter().map(Into::into).collect();
    Planner { prompt, ..Planner::new(caller, Target::Cli("tool", Ok(&spec)), &args, options) }.plan().unwrap()
}

fn at_a_pipe() -> Environment {
    Environment { shares_streams: true, ..Environment::default() }
}

fn plan(spec: &str, line: &str, options: &Options) -> Plan {
    plan_in(&at_a_pipe(), spec, line, None, options)
}

fn broken_rule(policy: &str, line: &str) -> Option<String> {
    plan(&format!("[policy]\n{policy}"), line, &Options::new()).refusal.and_then(|refusal| refusal.rule)
}

#[test]
fn the_request_wins_over_the_spec() {
    let options = Options::new().timeout(Duration::from_secs(1)).env("A", "mine");
    let plan = plan("default_timeout = 9\nidle_timeout = 7\nenv = { A = 'its', B = 2 }", "", &options);
    assert_eq!(plan.limits.timeout, Some(Duration::from_secs(1)));
    assert_eq!(plan.limits.idle_timeout, Some(Duration::from_secs(7)));
    assert_eq!(plan.env, [("B".into(), "2".into()), ("A".into(), "mine".into())]);
}

#[test]
fn a_callers_path_does_not_choose_a_registered_program() {
    assert_eq!(plan("", "", &Options::new().env("PATH", "elsewhere")).search_path, None);
    assert_eq!(plan("env.PATH = 'its'", "", &Options::new().env("PATH", "elsewhere")).search_path, Some("its".into()));
}

#[test]
fn the_task_comes_from_the_environment_that_is_handed_over() {
    let caller = Environment { variables: vec![("CLI_GATEWAY_TASK_ID".into(), "outer".into())], ..at_a_pipe() };
    assert_eq!(plan_in(&caller, "", "", None, &Options::new()).task.as_deref(), Some("outer"));
    assert_eq!(plan_in(&caller, "", "", None, &Options::new().task("own")).task.as_deref(), Some("own"));
}

#[test]
fn an_observed_call_records_a_pipe_but_inherits_a_terminal() {
    let (options, terminal) = (Options::new().observe(true), Environment { stdin_is_terminal: true, ..at_a_pipe() });
    assert!(matches!(plan("", "", &options).stdin, Stdin::Recorded(_)));
    assert!(matches!(plan_in(&terminal, "", "", None, &options).stdin, Stdin::Inherit));
}

#[test]
fn a_caller_that_keeps_its_streams_gives_no_stdin() {
    for spec in ["", "stdin = 'record'", "stdin = 'inherit'"] {
        assert!(matches!(plan_in(&Environment::default(), spec, "", None, &Options::new()).stdin, Stdin::Null));
    }
}

#[test]
fn format_flags_go_before_a_separator_and_only_once() {
    let (spec, options) = ("[observe]\nflags = ['--json']", Options::new().observe(true));
    assert_eq!(plan(spec, "exec -- x", &options).args, ["exec", "--json", "--", "x"]);
    assert_eq!(plan(spec, "exec --json x", &options).args, ["exec", "--json", "x"]);
    assert_eq!(plan(spec, "--version", &options).args, ["--version"]);
}

#[test]
fn a_prompt_travels_as_the_spec_says() {
    let ask = |spec: &str| plan_in(&at_a_pipe(), spec, "-v", Some("-hi"), &Options::new());
    assert_eq!(ask("[prompt]\nvia = 'arg'\nflag = '--say'").args, ["--say=-hi", "-v"]);
    assert_eq!(ask("[prompt]\nvia = 'arg'\nseparator = '--'").args, ["-v", "--", "-hi"]);
    assert!(ask("[prompt]\nvia = 'arg'").refusal.is_some());
    let Stdin::Recorded(pieces) = ask("[prompt]").stdin else { panic!("the prompt is not on stdin") };
    assert!(matches!(&pieces[..], [Piece::Bytes(bytes)] if bytes == b"-hi"));
}

#[test]
fn a_denied_flag_is_refused_however_it_is_spelled() {
    let policy = "deny_args = ['--force', '-y', '--mode all']";
    for line in ["--force", "--forc", "--force=1", "-py", "--mode all", "--mode=all"] {
        assert_eq!(broken_rule(policy, line).as_deref(), Some("policy.deny_args"), "{line}");
    }
    for line in ["--forced", "-p", "--mode one", "force"] {
        assert_eq!(broken_rule(policy, line), None, "{line}");
    }
}

#[test]
fn every_word_that_may_be_the_subcommand_must_be_allowed() {
    let policy = "allow_subcommands = ['log']";
    for line in ["push", "", "-C log push", "-C dir log"] {
        assert_eq!(broken_rule(policy, line).as_deref(), Some("policy.allow_subcommands"), "{line}");
    }
    for line in ["log push", "--version", "--pager=no log"] {
        assert_eq!(broken_rule(policy, line), None, "{line}");
    }
}

#[test]
fn each_letter_of_a_cluster_must_be_allowed() {
    let policy = "allow_flags = ['-a', '-b', '--long']";
    assert_eq!(broken_rule(policy, "-ab --long=1"), None);
    assert_eq!(broken_rule(policy, "-ac").as_deref(), Some("policy.allow_flags"));
}

#[test]
fn a_denied_variable_is_refused_in_any_case() {
    let refusal = plan("policy.deny_env = ['GIT_*']", "", &Options::new().env("git_dir", "x")).refusal.unwrap();
    assert_eq!(refusal.rule.as_deref(), Some("policy.deny_env"));
}
