use proptest::prelude::*;

use super::*;

fn render(text: &str, output: &str) -> Result<String, String> {
    let vars = [("my-var", Scalar::Text("v".into())), ("on", Scalar::Boolean(true)), ("名字", Scalar::Integer(2))];
    let mut templates = Templates::new(&vars.map(|(name, value)| (name.to_owned(), value)).into(), &BTreeMap::new());
    let template = templates.compile(text, &[("fix-it".to_owned(), 3), ("审查".to_owned(), 3)].into());
    let rendered = template.and_then(|template| {
        templates.render(&template, Scope { steps: &[((3, Field::Output), output.into())].into(), item: None })
    });
    rendered.map_err(|error| error.to_string())
}

#[test]
fn names_with_dashes_or_in_chinese_work_and_plain_text_is_left_alone() {
    for (text, rendered) in [
        ("{{ steps.fix-it.output }} steps.fix-it\n", "out steps.fix-it\n"),
        ("{{steps['审查'].output}}{{ steps.审查.output|upper }}", "outOUT"),
        ("{{ vars.my-var-}} {{ vars.on }} {{ vars.名字 + 1 }}", "vtrue 3"),
        ("${#x} {{ 'steps.none' }} {% raw %}{{ steps.none }}{% endraw %}", "${#x} steps.none {{ steps.none }}"),
    ] {
        assert_eq!(render(text, "out").as_deref(), Ok(rendered));
    }
}

#[test]
fn a_step_is_found_wherever_it_is_named_and_nowhere_else() {
    for (text, rendered) in [
        ("{{ steps.fix-it.output[:2] }}", "ou"),
        ("{{ steps['fix-it']['output'][1:]|upper }}", "UT"),
        ("{{ '}}' ~ steps.fix-it.output }}", "}}out"),
        ("{{ {'a': {'b': steps.fix-it.output}}.a.b ~ steps.fix-it.output }}", "outout"),
        ("{% set p = {'steps': {'n': 2}, 'vars': {'m': 3}} %}{{ p.steps.n + p.vars.m }}", "5"),
        ("{% for c in steps.fix-it.output %}{{ loop.cycle('a', 'b') }}{% endfor %}", "aba"),
        ("{% set a, b = 1, [2] %}{% set n = namespace(v=[]) %}{% set n.v = n.v + b -%} {{ a }}{{ n.v }}", "1[2]"),
        ("{{ steps.fix-it.output is not none }} {{ ['a']|map('upper')|select('string')|join }}", "true A"),
    ] {
        assert_eq!(render(text, "out").as_deref(), Ok(rendered), "{text}");
    }
}

#[test]
fn an_unknown_name_is_refused_before_the_step_that_it_awaits_has_run() {
    for (tag, words) in [
        ("{{ steps.a.output | trimm }}", "no filter `trimm`"),
        ("{{ steps.a.output | lines | map('trimm') }}", "no filter `trimm`"),
        ("{% filter loud %}{{ steps.a.output }}{% endfilter %}", "no filter `loud`"),
        ("{{ steps.a.output is not blank }}", "no test `blank`"),
        ("{{ steps.a.output.strip() }}", "`.strip()`"),
        ("{{ steps.a.output }}{{ vars.v.strip() }}", "`.strip()`"),
        ("{{ steps.a.output }}{{ typo[:3] }}", "unknown variable `typo`"),
        ("{{ len(steps.a.output) }}", "unknown variable `len`"),
        ("{{ steps.a.outptu[:3] }}", "did you mean `output`"),
        ("{{ steps['a' ~ ''].output }}", "a step is used as"),
    ] {
        let mut templates = Templates::new(&[("v".to_owned(), Scalar::Integer(1))].into(), &BTreeMap::new());
        let error = templates.compile(tag, &[("a".to_owned(), 0)].into()).unwrap_err().to_string();
        assert!(error.contains(words), "{tag}: {error}");
    }
}

#[test]
fn a_value_that_grows_without_end_is_refused() {
    let looped = |value| {
        format!("{{% set n = namespace(v='x') %}}{{% for _ in range(100000) %}}{{% set n.v = {value} %}}{{% endfor %}}")
    };
    let unrolled = "{% set v = 0 %}".to_owned() + &"{% set v = [v] %}".repeat(100);
    for text in ["[n.v]", "{'k': n.v}", "n", "namespace(k=n.v)", "n.v ~ n.v"].map(looped).into_iter().chain([unrolled])
    {
        assert!(render(&text, "").unwrap_err().contains("a value that it sets"), "{text}");
    }
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn an_output_is_inserted_as_it_is(output in "[{}%#<&\"' 7*\n收]{0,12}") {
        prop_assert_eq!(render("{{ steps.fix-it.output }}", &output), Ok(output));
    }

    #[test]
    fn any_template_renders_or_is_refused_with_a_reason(pieces in prop::collection::vec(prop::sample::select(vec![
        "{{", "}}", "{%", "%}", " steps", ".fix-it", ".output", " vars", ".on", "[", "]", "'", "-", " raw ", "收",
    ]), 0..9)) {
        prop_assert!(render(&pieces.concat(), "x").err().is_none_or(|reason| reason.len() > 10));
    }
}
