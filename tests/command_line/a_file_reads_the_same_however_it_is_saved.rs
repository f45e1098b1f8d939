//! Line ends and a byte-order mark change nothing. What is no pipeline file at all is refused, with the reason.

use super::*;

fn from_windows(text: &str) -> String {
    format!("\u{feff}{}", text.replace('\n', "\r\n"))
}

#[test]
fn with_crlf_and_a_byte_order_mark() {
    let clean = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/pipelines/one-way.yaml")).unwrap();
    let graph = |text: &str| json(on_file(&mut twinlog(&["graph", "--json"]), text));
    assert_eq!(graph(&from_windows(&clean)), graph(&clean));
}

#[test]
fn down_to_the_places_of_its_errors() {
    let wrong = "name: a b\n\nworkers: { threads: x }\n";
    let errors = |text: &str| String::from_utf8(on_file(&mut twinlog(&["validate"]), text).stderr).unwrap();
    assert!(errors(wrong).contains("p.yaml:1:7: ") && errors(wrong).contains("p.yaml:3:21: "));
    assert_eq!(errors(&from_windows(wrong)), errors(wrong));
}

#[test]
fn unless_it_is_not_utf8() {
    assert_refused(
        b"\xff\xfen\0a\0m\0e\0",
        "
p.yaml: cannot read the file: stream did not contain valid UTF-8
  help: give the path of a pipeline file, saved as UTF-8",
    );
}

#[test]
fn unless_it_is_not_yaml() {
    assert_refused(
        "replicate:\n\ttopics: a\n",
        "
p.yaml:2:2: not valid YAML: tabs disallowed within this context (block indentation)
  help: indent with spaces, not tabs",
    );
    assert_refused(
        "replicate:\n  topics: *\n",
        r#"
p.yaml:2:11: not valid YAML: while scanning an anchor or alias, did not find expected alphabetic or numeric character
  help: put a pattern in quotes; ".*" matches every name"#,
    );
    assert_refused(
        "clusters:\n  dc1: { bootstrap: ${DC1} }\n",
        r#"
p.yaml:2:22: not valid YAML: while parsing a flow mapping, did not find expected ',' or '}'
  help: within { } or [ ], put a variable in quotes: "${NAME}""#,
    );
    assert_refused(
        "replicate:\n  topics: \"a\\.b\"\n",
        r"
p.yaml:2:11: not valid YAML: while parsing a quoted scalar, found unknown escape character
  help: put a value that has a backslash in single quotes: 'orders\.eu'",
    );
    assert_refused(
        "clusters = dc1, dc2\n",
        "
p.yaml:1:1: expected a map, found a single value
  help: write `key: value` pairs, in { } or indented on the lines below",
    );
}

#[test]
fn unless_it_has_the_marks_of_a_web_page() {
    let help = |text: String| String::from_utf8(on_file(&mut twinlog(&["validate"]), text).stderr).unwrap();
    assert!(help(format!("```yaml\n{HEAD}```\n")).contains("help: remove the Markdown fence"));
    assert!(help(HEAD.replacen(' ', "\u{a0}", 1)).contains("help: replace the no-break spaces"));
}

#[test]
fn unless_it_holds_two_documents() {
    let one = format!("{HEAD}replicate: {{ from: dc1, to: dc2, topics: a }}\n---\n");
    stdout(on_file(&mut twinlog(&["validate"]), &one));
    assert_refused(
        format!("{one}name: other"),
        "
p.yaml:7:1: a second YAML document begins here
  help: keep one pipeline in each file",
    );
}

#[test]
fn unless_it_passes_a_limit() {
    assert_refused(
        "#".repeat((1 << 20) + 1),
        "
p.yaml:1:1: the file is larger than 1 MiB
  help: select names by pattern instead of listing them",
    );
    assert_refused(
        format!("name: {}{}", "[".repeat(40), "]".repeat(40)),
        "
p.yaml:1:39: values are nested more than 32 deep
  help: remove some levels",
    );
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
    assert_refused(
        format!("a0: &a0 x\n{}", (1..20).map(level).collect::<String>()),
        "
p.yaml:6:9: aliases expand to more than 8 MiB
  help: use fewer aliases within aliases",
    );
}
