use std::path::Path;

use proptest::prelude::*;

use super::Collector;
use crate::work::checks::runners::Runners;

fn collected(read: impl FnOnce(&mut Collector<'_>)) -> (Vec<String>, Option<String>) {
    let mut collector = Collector::new(Path::new("/copy"), Path::new("/copy"));
    read(&mut collector);
    let (tests, fault) = collector.finish();
    (serde_json::from_value(serde_json::to_value(tests).unwrap()).unwrap(), fault)
}

fn printed(runners: &Runners, text: &str) -> (Vec<String>, Option<String>) {
    collected(|collector| drop(collector.read_stream(text.as_bytes(), runners.outputs()).unwrap()))
}

#[test]
fn each_runners_text_is_read() {
    let runners = Runners::load().unwrap();
    for (text, wanted) in [
        (
            "running 4 tests\r\ntest a::b ... \x1b[32mok\x1b[0m\ntest c - should panic ... FAILED\ntest d ... ignored, slow\n\
             test src/lib.rs - e (line 3) ... ok\nfailures:\ntest nested ... FAILED\n\
             test result: FAILED. 2 passed; 1 failed; 1 ignored; 0 measured",
            &["1 0 0 a::b", "0 1 0 c", "0 0 1 d", "1 0 0 src/lib.rs - e"][..],
        ),
        ("running 3 tests\n..i\ntest result: ok. 2 passed; 0 failed; 1 ignored", &["2 0 1 (a test that is not named)"]),
        (
            "    Starting 2 tests across 1 binary\n        PASS [   0.004s] (1/2) x a\n        FAIL [   0.004s] x b\n     \
             Summary [   0.005s] 2 tests run\n        FAIL [   0.004s] x b",
            &["1 0 0 x a", "0 1 0 x b"],
        ),
        (
            "=== RUN   TestA\n--- FAIL: TestA (0.00s)\n    --- SKIP: TestA/b (0.00s)\nFAIL\tx.y/z [build failed]",
            &["0 1 0 TestA", "0 0 1 TestA/b", "0 1! 0 x.y/z"],
        ),
        (
            "TAP version 13\n    ok 1 - 收到\n    ok 2 - 收到\n    not ok 3 - b # TODO later\nok 1 - group\n  type: 'suite'\n\
             not ok 2 c\n1..2",
            &["0 0 1 b", "0 1 0 c", "2 0 0 收到"],
        ),
        (
            "✔ a (1.2ms)\n✖ b (1ms)\n﹣ c (0.1ms) # SKIP\n✖ failing tests:\n✖ b (1ms)",
            &["1 0 0 a", "0 1 0 b", "0 0 1 c"],
        ),
        (
            "TAP version 13\n# a\nok 1 equal\n# SKIP b\n1..1\n# tests 1\n# pass  1",
            &["1 0 0 a", "0 0 1 b", "1 0 0 equal"],
        ),
        ("X.\nFailed tests:\n✖ b (1ms)", &[]),
        ("test a ... ok\nok\n--- PASS: b (0s)", &[]),
    ] {
        let (tests, fault) = printed(&runners, text);
        assert_eq!((tests, fault), (wanted.iter().map(ToString::to_string).collect(), None));
    }
    for cut in ["running 2 tests\ntest a ... ok\ntest b ... ", "1..2\nok 1 a"] {
        assert!(printed(&runners, cut).1.unwrap().contains("it began 2 tests"));
    }
}

#[test]
fn a_report_is_read_as_pytest_names_its_tests() {
    let xml = r#"<?xml version="1.0"?><testsuites><testsuite>
        <testcase file="tests/test_a.py" classname="tests.test_a.Group" name="test_b[&lt;]"/>
        <testcase file="tests/test_c.py" classname="" name="tests.test_c"><error>no</error></testcase>
        <testcase classname="x.Y" name="z"><skipped/></testcase>
        <testcase name="plain"><failure/><system-out><![CDATA[<skipped/>]]></system-out></testcase>
        </testsuite></testsuites>"#;
    let (tests, _) = collected(|collector| collector.read_xml(xml.as_bytes()).unwrap());
    assert_eq!(
        tests,
        ["0 1 0 plain", "1 0 0 tests/test_a.py::Group::test_b[<]", "0 1! 0 tests/test_c.py", "0 0 1 x.Y::z"]
    );
    for bad in ["", "hello", "<html/>", "<testsuite><testcase name='a'/>", "<testsuite></x>"] {
        collected(|collector| assert!(collector.read_xml(bad.as_bytes()).is_err(), "{bad}"));
    }
}

#[test]
fn no_text_makes_a_reader_panic() {
    let runners = Runners::load().unwrap();
    let pieces = "(<testsuite>|</testsuite>|<testcase name='收'>|</testcase>|<failure/>|&|<|ok 1 |1..99999999999|\n|\t|running 1 test|\x1b\\[){0,12}";
    proptest!(crate::seeded(300), |(text in pieces)| {
        printed(&runners, &text);
        collected(|collector| drop(collector.read_xml(text.as_bytes())));
    });
}
