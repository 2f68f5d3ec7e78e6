//! Secrets that are known by their form. Most prefixes and lengths are those that gitleaks lists.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// The lengths are lower bounds, since issuers lengthen their tokens.
const TOKENS: &[&str] = &[
    // Models: OpenAI, Anthropic and their imitators; Google; Hugging Face; Perplexity, Groq and xAI; Bedrock.
    r"sk-[\w-]{16,}",
    r"AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{24,}",
    r"(?:hf|api_org)_[[:alnum:]]{30,}",
    r"(?:pplx-|gsk_|xai-)[[:alnum:]]{40,}",
    r"(?:ABSK|bedrock-api-key-)[[:alnum:]+/]{80,}=*",
    // Code: GitHub, GitLab, Sourcegraph and Atlassian.
    r"(?:gh[pousr]|github_pat)_\w{20,}",
    r"(?:gl(?:pat|cbt|dt|ffct|ft|imt|agent|oas|ptt|rt|soat)-|GR1348941)[\w-]{16,}(?:\.[0-9a-z]{9}\b)?",
    r"sgp_\w{40,}|ATATT3[\w=-]{100,}",
    // Packages: npm, PyPI, RubyGems, Clojars and Artifactory.
    r"(?:npm_|rubygems_|CLOJARS_|AKCp)[[:alnum:]]{30,}|pypi-[\w-]{40,}",
    // Clouds: AWS, Alibaba and Tencent, Azure, DigitalOcean, Heroku, OpenShift and PlanetScale.
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}",
    r"(?:LTAI|AKID)[[:alnum:]]{12,}",
    r"[\w.~]{3}[0-9]Q~[\w.~-]{31,}",
    r"do[opr]_v1_[[:xdigit:]]{64}",
    r"(?:HRKU-|sha256~|pscale_(?:tkn|oauth|pw)_)[\w=-]{32,}",
    // Vaults and deployment: HashiCorp, 1Password, age, Pulumi and Databricks.
    r"hv[sb]\.[\w-]{24,}|[[:alnum:]]{14}\.atlasv1\.[\w=-]{60,}",
    r"ops_eyJ[[:alnum:]+/]{100,}=*|AGE-SECRET-KEY-1[A-Z0-9]{58}",
    r"(?:pul-|dapi)[[:xdigit:]]{32,}",
    // Messages: Slack, SendGrid, Brevo, Twilio and Telegram.
    r"(?:xoxe\.)?(?:xox[a-z]|xapp)-[\w-]{10,}",
    r"SG\.[\w-]{20,}\.[\w-]{20,}|xkeysib-[\w-]{64,}",
    r"SK[[:xdigit:]]{32}\b|(?:bot)?[0-9]{8,12}:AA[\w-]{33}",
    // Payments: Stripe, Shopify and Square.
    r"[sr]k_(?:live|test|prod)_\w{10,}|shp(?:at|ca|pa|ss)_[[:xdigit:]]{32}|sq0(?:atp|csp)-[\w-]{22,}",
    // Monitoring and planning: Grafana, Sentry, New Relic, Linear, Notion and Postman.
    r"(?:glc|glsa|sntry[su])_[\w+/=]{32,}|NR(?:AK|II)-[[:alnum:]-]{27,}",
    r"(?:lin_api|ntn)_[[:alnum:]]{40,}|PMAK-[[:xdigit:]-]{59}",
    // A JSON Web Token.
    r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}",
];
/// A token does not start inside a word. These escapes end in a letter or a digit, and are no word.
const BEFORE_TOKEN: &str = r"\b|_|\\(?:0|x[[:xdigit:]]{2})|%[[:xdigit:]]{2}|\[[0-9;]*[mK]";
/// Secrets that are known by what surrounds them. The group is the part to mask.
const SURROUNDED: [&str; 5] = [
    // A key whose end is missing is masked as far as it goes.
    r"(-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----(?:[\w+/=:,.\s]|\\+[nr/]|\xEF\xBF\xBD|-[^-\x22\\])*(?:-----END [A-Z0-9 ]*-----)?)",
    // A port and a query are no password, though an `@` may follow them.
    r#"://[^\s:/?#@"\\]*:((?:[0-9]*[^\s/"\\0-9?#][^\s/"\\]*|[0-9]+))@"#,
    r#"(?i:bearer|authorization["']?: *["']?(?:basic|token)) +([\w.~+/=-]{16,})"#,
    r"(?:hooks\.slack\.com/[a-z]+|discord\.com/api/webhooks|open\.feishu\.cn/open-apis/bot/v2/hook)/([\w/+-]{30,})",
    r#"curl [^\n]{0,200}?(?:-u|--user) +["']?[\w.@-]+:([^\s"'\\$][^\s"'\\]{3,})"#,
];

static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let tokens = format!("(?:{BEFORE_TOKEN})({})", TOKENS.join("|"));
    let compile = |text| Regex::new(&format!("(?-u){text}")).expect("a valid pattern");
    [tokens.as_str()].into_iter().chain(SURROUNDED).map(compile).collect()
});

pub(crate) fn find(text: &[u8], found: &mut Vec<Range<usize>>) {
    for pattern in PATTERNS.iter() {
        let secrets = pattern.captures_iter(text).filter_map(|captures| captures.get(1));
        // A URL in a template has `${PASSWORD}` or `{}` where the password will go.
        let is_template = |secret: &[u8]| matches!(secret, [b'$', b'{', .., b'}'] | [b'{', .., b'}'] | b"***");
        found.extend(secrets.filter(|secret| !is_template(secret.as_bytes())).map(|secret| secret.range()));
    }
}
