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

/// Each of the lines, which `|` parts, is refused or passes.
#[track_caller]
fn assert_policy(policy: &str, refused: &str, passed: &str) {
    refused.split('|').for_each(|line| assert!(broken_rule(policy, line).is_some(), "`{line}` passed"));
    passed.split('|').for_each(|line| assert_eq!(broken_rule(policy, line), None, "{line}"));
}

#[test]
fn a_digit_or_a_sign_does_not_hide_the_rest_of_a_cluster() {
    assert_policy("deny_args = ['-y', '-0']", "-3y|-a3y|'-#y'|-a0|-é收y", "-3|-I/usr/yes|-a=y|--y3");
}

#[test]
fn the_value_of_a_short_option_is_no_cluster() {
    let policy = "deny_args = ['-O', 'root', '-m all']\nvalue_flags = ['-S', '-m']";
    assert_policy(policy, "-OS|-pOSx|-S -O|-Sroot|-pmall|-m all", "-STODO|-pSTODO|-Small");
    assert_policy("allow_flags = ['-p', '-m']\nvalue_flags = ['-m', '-c']", "-ymfast|-cp|-p.x", "-mfast|-pmfast=1");
}

#[test]
fn a_double_dash_ends_the_flags_unless_the_spec_denies_it() {
    assert_policy("deny_args = ['--out']", "-e -- --out", "x -- --out");
    assert_policy("deny_args = ['--out']\ndouble_dash_ends_flags = false", "x -- --out", "x -- y");
    assert_policy("allow_flags = []\ndouble_dash_ends_flags = false", "x -- --out", "x -- y");
}

#[test]
fn a_subcommands_denials_hold_wherever_it_may_be_meant_and_its_values_only_where_it_is() {
    let policy = "[[policy.subcommand]]\nnames = ['grep']\ndeny_args = ['-O']\nvalue_flags = ['-e']";
    assert_policy(policy, "grep -O|-C log grep -O|-C grep log -eO", "log -O|log grep -O|grep -eO");
}

#[test]
fn only_listed_flags_may_come_before_the_subcommand() {
    assert_policy("allow_leading_flags = ['-C', '--dir']", "-h log|-C a -h log", "log -h|-C a log -h|--dir=a log|-h");
}

#[test]
fn a_later_layer_tightens_how_arguments_are_read_but_cannot_loosen_it() {
    let is_refused = |policy: &str, line: &str| {
        let spec = Registry::built_in().spec(CliSpec::from_toml("git", policy).unwrap()).get("git").unwrap();
        let args: Vec<OsString> = line.split(' ').map(Into::into).collect();
        let (caller, options) = (at_a_pipe(), Options::new());
        Planner::new(&caller, Target::Cli("git", Ok(&spec)), &args, &options).plan().unwrap().refusal.is_some()
    };
    assert!(is_refused("policy.value_flags = ['-n']", "grep -nOx y"));
    assert!(is_refused("policy.double_dash_ends_flags = true", "blame -- f --output=x"));
    assert!(is_refused("policy.deny_args = ['--contents']", "blame -- f --contents=x"));
    assert!(!is_refused("policy.deny_args = ['--contents']", "blame -- f"));
}

#[test]
fn a_value_flag_that_is_no_short_option_is_a_fault_of_the_spec() {
    for flag in ["--model", "m", "-", "--", "-ab"] {
        let error = CliSpec::from_toml("tool", &format!("policy.value_flags = ['{flag}']")).unwrap_err();
        assert!(error.to_string().contains("is no short option"), "{error}");
    }
}

fn resumed(resume: &str, line: &str) -> String {
    let spec = format!("prompt = {{ args = ['exec'], resume = {resume} }}\nobserve.flags = ['--json']");
    let spec = Registry::built_in().spec(CliSpec::from_toml("tool", &spec).unwrap()).get("tool").unwrap();
    let args: Vec<OsString> = line.split_whitespace().map(Into::into).collect();
    let (caller, options) = (at_a_pipe(), Options::new());
    let planner = Planner::new(&caller, Target::Cli("tool", Ok(&spec)), &args, &options);
    let plan = Planner { prompt: Some("hi"), session: Some("s1"), ..planner }.plan().unwrap();
    plan.args.join(" ".as_ref()).into_string().unwrap()
}

#[test]
fn a_callers_list_cannot_swallow_the_subcommand_that_resumes() {
    for line in ["-i p.png", "--json -i p.png", "-i p.png --json"] {
        assert_eq!(resumed("['resume', '{session}']", line), "exec -i p.png --json resume s1");
    }
}

#[test]
fn the_flag_that_resumes_goes_before_a_callers_double_dash() {
    assert_eq!(resumed("['--resume', '{session}']", "-v -- x"), "exec -v --resume s1 --json -- x");
}
