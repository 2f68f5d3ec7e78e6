//! The rules about tests, by table. A run is its status and its tests: `0 a -b ~c !d` has one that passes, one that
//! fails, one that is skipped and one that could not be loaded.

use std::collections::HashMap;

use proptest::prelude::*;

use super::FaultKind::{
    CheckFailed, HiddenFails, NoProof, OldTestChanged, ResultsMissing, TestBroken, TestFails, TestLost, TestSkipped,
};
use super::*;
use crate::spec::runner::CaseEnding;
use crate::workspace::Globs;

fn run(text: &str) -> Run {
    let (mut words, mut tests) = (text.split(' '), Tests::default());
    let ending = if words.next() == Some("0") { Ending::Passed } else { Ending::Failed };
    for word in words {
        let signs = [('-', CaseEnding::Failed), ('~', CaseEnding::Skipped), ('!', CaseEnding::NotLoaded)];
        let signed = signs.into_iter().find_map(|(sign, ending)| Some((word.strip_prefix(sign)?, ending)));
        let (id, ending) = signed.unwrap_or((word, CaseEnding::Passed));
        tests.add(id, ending, 1);
    }
    tests.sort();
    Run { checks: vec![Outcome { command: "check".into(), ending, tests, ..Outcome::default() }], ..Run::default() }
}

/// The runs are the baseline, the work, the old tests, the proof and the hidden tests on both sides.
fn faults(runs: &str, terms: &str) -> Vec<FaultKind> {
    let runs: Vec<Run> = runs.split(" | ").map(run).collect();
    let term =
        |name: &str| terms.split(' ').filter_map(|it| it.strip_prefix(name)).map(String::from).collect::<Vec<_>>();
    let flaky = term("flaky=").iter().map(|id| id.as_str().into()).collect();
    let evidence = Evidence {
        baseline: &runs[0],
        delivered: &runs[1],
        old_tests: runs.get(2).or(runs.get(1)),
        proof: runs.get(3),
        hidden: runs.get(4).zip(runs.get(5)),
        excuses: &Excuses { known_failures: Patterns::new(&term("known=")).unwrap(), flaky },
        unsteady: &term("unsteady=").iter().map(|id| id.as_str().into()).collect(),
        allow: &Globs::new(&term("allow=")).unwrap(),
        needs_proof: !terms.contains("green"),
        is_examined: terms.contains("examined"),
        test_files: &["one".into(), "two".into()],
        homes: &HashMap::from([("a".into(), vec!["one".into()])]),
        has_tests_in_new_code: false,
        rewritten: &term("rewritten=").iter().map(|path| path.as_str().into()).collect::<Vec<_>>(),
    };
    let kinds = |finding| match finding {
        Finding::Fails(faults) => faults.iter().map(|fault| fault.kind).collect(),
        _ => Vec::new(),
    };
    evidence.rule().findings.into_iter().flat_map(kinds).collect()
}

#[test]
fn each_set_of_runs_has_its_faults() {
    for (runs, terms, wanted) in [
        ("1 a -b | 0 a b", "", &[][..]),
        ("0 a | 0 a b | 0 a | 1 a -b", "", &[]),
        ("0 a | 0 a b | 0 a | 0 a b", "", &[NoProof]),
        ("0 a | 0 a ~b | 0 a | 0 a ~b", "", &[NoProof]),
        ("0 a | 0 a b", "", &[NoProof]),
        ("0 a | 0 a", "green", &[]),
        ("0 a | 0 a b | 0 a | 1 !file", "", &[]),
        ("0 a | 0 a b | 0 a | 1", "", &[]),
        ("0 a | 0 a | 0 a | 1 !file", "", &[NoProof]),
        ("1 a !file | 0 a b c", "", &[]),
        ("1 -a | 0 a", "rewritten=one", &[OldTestChanged]),
        ("1 -a | 0 a", "rewritten=one allow=one", &[]),
        ("0 t[row0-x] t[row1-y] | 0 t[row0-x] t[row1-z] t[row2-y]", "green", &[]),
        ("0 t[row0-x] t[row1-y] | 0 t[row0-x] t[row1-z]", "green", &[TestLost]),
        ("0 t[row0] t[row1] | 0 t[row0]", "green", &[TestLost]),
        ("0 t[1] | 0 t[2]", "green", &[TestLost]),
        ("1 a !file | 1 a b !file", "known=file", &[NoProof]),
        ("0 a b | 1 -a b", "", &[TestBroken]),
        ("0 a b | 0 -a b", "green", &[TestBroken]),
        ("0 a b | 1 -a", "", &[TestBroken]),
        ("1 -a | 1 -a", "", &[TestFails]),
        ("1 -a -b | 1 -a b", "known=a", &[]),
        ("0 a | 1 -a", "green known=*", &[TestBroken]),
        ("0 a | 1 a -b", "green known=*", &[TestFails]),
        ("1 a -b | 0 a ~b", "", &[TestSkipped, NoProof]),
        ("1 a -b | 0 a", "known=b green", &[TestLost]),
        ("0 a a | 0 a", "green", &[TestLost]),
        ("0 a b | 0 b", "green allow=one", &[]),
        ("0 a b | 0 b", "green allow=two", &[TestLost]),
        ("0 a b | 0 a", "green allow=one", &[TestLost]),
        ("0 a b | 0 a", "green allow=one allow=two", &[]),
        ("0 a | 0", "green", &[ResultsMissing]),
        ("0 a | 1 a", "green", &[CheckFailed]),
        ("1 -a | 0 a | 1 -a", "", &[OldTestChanged]),
        ("1 -a | 0 a | 1 -a", "known=*", &[OldTestChanged]),
        ("1 -a -b | 1 -a b | 1 -a b", "known=*", &[]),
        ("1 | 0", "", &[]),
        ("1 | 0 | 1", "", &[OldTestChanged]),
        ("1 | 0", "flaky=check", &[NoProof]),
        ("0 | 0 | 0 | 1", "", &[]),
        ("0 a | 0 a | 0 a | 1 a", "", &[NoProof]),
        ("1 | 1", "green known=check", &[]),
        ("0 a b | 1 -a b", "green flaky=a", &[]),
        ("0 a b c d | 1 -a -b -c -d", "green flaky=a flaky=b flaky=c flaky=d", &[TestBroken; 4]),
        ("0 | 1", "green flaky=check", &[CheckFailed]),
        ("0 a | 0 a | 1 -a | 1 -a", "unsteady=a", &[OldTestChanged, NoProof]),
        ("1 -a | 0 a", "flaky=a", &[NoProof]),
        ("0 a | 0 a | 0 a | 0 a | 1 a -h | 0 a h", "", &[]),
        ("0 a | 0 a | 0 a | 0 a | 1 a -h | 1 a -h", "green known=*", &[HiddenFails]),
        ("0 a | 0 a | 0 a | 0 a | 1 a -h | 1 a -h", "green known=h", &[]),
        ("0 a | 0 a | 0 a | 0 a | 1 a -h i | 1 a h -i", "examined", &[]),
        ("0 a | 0 a | 0 a | 0 a | 1 a !file | 0 a ~h", "green", &[HiddenFails]),
        ("0 a | 0 a | 0 a | 0 a | 1 a -h | 0 a", "green", &[HiddenFails]),
    ] {
        assert_eq!(faults(runs, terms), wanted, "{runs} with {terms}");
    }
}

#[test]
fn a_test_is_flaky_if_two_runs_differ_in_it() {
    let differences = |one, other| run(one).differences(&run(other)).join(" ");
    assert_eq!(differences("0 a b", "1 a -b"), "b");
    assert_eq!(differences("0 a random-1", "0 a random-2"), "random-1");
    assert_eq!(differences("0 a b", "1 -a"), "a");
    assert_eq!(differences("1", "0"), "check");
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn results_are_read_back_as_they_were_written(text in "1( [-~!]?[a 收\n1!]{0,3}){0,6}") {
        let tests = &run(&text).checks[0].tests;
        prop_assert_eq!(&serde_json::from_str::<Tests>(&serde_json::to_string(tests)?)?, tests);
    }
}
