//! Reads the top-level keys of a file, and the nodes that they declare.

use std::any::Any;
use std::collections::{BTreeSet, HashMap};

use super::problem::{Finding, Position, Problem, Report};
use super::registry::TopLevel;
use super::value::{Entry, Shape, Value};
use super::workers::Name;
use super::{Node, Registry, Workers, repair};

pub(super) const OWN_KEYS: [&str; 3] = ["name", "workers", "operators"];
const MAX_NODES: usize = 2000;

/// Everything in a file but its nodes.
#[derive(Default)]
pub(super) struct Header {
    pub name: String,
    pub workers: Workers,
    pub sections: Vec<Box<dyn Any + Send + Sync>>,
    /// What a section declares but could not decode, such as a cluster with a wrong address.
    pub lost_names: BTreeSet<String>,
    pub notices: Vec<Finding>,
}

#[derive(Default)]
pub(super) struct Declared {
    pub header: Header,
    pub nodes: Vec<Node>,
    pub unusable: Unusable,
}

/// What is left out of the graph, for reasons that have been reported.
#[derive(Default)]
pub(super) struct Unusable {
    pub nodes: BTreeSet<String>,
    /// A key that declares nodes is wrong as a whole, so not even their names are known.
    pub unnamed: bool,
}

/// `None` only if something has been reported.
pub(super) fn read(root: Value, registry: &Registry, report: &mut Report) -> Option<Declared> {
    let mut entries = repair::into_entries(Entry { key: String::new(), at: root.at, value: root }, report)?;
    let known: Vec<&str> = OWN_KEYS.iter().chain(registry.keys.keys()).copied().collect();
    repair::keep_known(&mut entries, &known, "key", report);
    if entries.iter().all(|entry| entry.key != "name") {
        report.add(Position::START, "the pipeline has no `name`", "add a line such as `name: orders`");
    }

    let mut declared = Declared::default();
    let mut nodes = Vec::new();
    for entry in entries {
        let is_expanded = entry.key != "operators";
        nodes.extend(declared.read_key(entry, registry, report).into_iter().map(|node| (node, is_expanded)));
    }
    if nodes.is_empty() && !declared.unusable.unnamed {
        let help = "add `operators`, or a shorthand for them such as `replicate`";
        report.add(Position::START, "the pipeline has no operators", help);
    }
    if let Some((node, _)) = nodes.get(MAX_NODES) {
        report.add(node.at, format!("the pipeline has more than {MAX_NODES} operators"), "split it into several files");
        return None;
    }

    let mut seen = HashMap::new();
    for (entry, is_expanded) in nodes {
        let name = entry.key.clone();
        if let Some(earlier) = seen.insert(name.clone(), entry.at) {
            let help = format!("the other comes from line {}; rename one of them", earlier.line);
            report.add(entry.at, format!("two operators are called `{name}`"), help);
        } else if let Some(node) = read_node(entry, is_expanded, registry, report) {
            declared.nodes.push(node);
            continue;
        }
        declared.unusable.nodes.insert(name);
    }
    Some(declared)
}

impl Declared {
    /// Reads one top-level key, and gives the nodes that it declares.
    fn read_key(&mut self, mut entry: Entry, registry: &Registry, report: &mut Report) -> Vec<Entry> {
        let header = &mut self.header;
        let read = match entry.key.as_str() {
            "name" => {
                header.name = repair::decode(&mut entry, report).map(|Name(name)| name).unwrap_or_default();
                return Vec::new();
            }
            "workers" => {
                header.workers = repair::decode(&mut entry, report).unwrap_or_default();
                header.notices.extend(Workers::notice(&entry.value));
                return Vec::new();
            }
            "operators" => return self.nodes_or_none(repair::into_entries(entry, report)),
            key => &registry.keys[key].read,
        };
        let mut names: BTreeSet<String> = entry.value.entries().iter().map(|it| it.key.clone()).collect();
        match read(&mut entry, report) {
            Some(TopLevel::Nodes(nodes)) => return self.nodes_or_none(nodes),
            Some(TopLevel::Section(section, notices)) => {
                header.sections.push(section);
                let places: HashMap<_, _> = entry.value.entries().iter().map(|it| (&it.key, it.value.at)).collect();
                header.notices.extend(notices.into_iter().map(|Problem { key, message, help }| Finding {
                    at: places.get(&key).copied(),
                    message,
                    help,
                }));
            }
            None => {}
        }
        for sound in entry.value.entries().iter().filter(|it| !it.value.is_broken()) {
            names.remove(&sound.key);
        }
        header.lost_names.extend(names);
        Vec::new()
    }

    fn nodes_or_none(&mut self, nodes: Option<Vec<Entry>>) -> Vec<Entry> {
        self.unusable.unnamed |= nodes.is_none();
        nodes.unwrap_or_default()
    }
}

/// Reads `name: { inputs: [..], kind: { settings } }`.
fn read_node(entry: Entry, is_expanded: bool, registry: &Registry, report: &mut Report) -> Option<Node> {
    let (name, at) = (entry.key.clone(), entry.at);
    if name.is_empty() || name.contains(char::is_control) {
        report.add(at, format!("`{name}` cannot name an operator"), "use one or more printable characters");
    }
    let is_inputs = |entry: &mut Entry| entry.key == "inputs";
    let mut operators = repair::into_entries(entry, report)?;
    let mut inputs = operators.extract_if(.., is_inputs).next();
    let mut known: Vec<&str> = registry.operators.keys().copied().collect();
    if operators.is_empty() {
        report.add(at, format!("`{name}` names no operator"), format!("add one of `{}`", known.join("`, `")));
    }
    let noun = if operators.iter().any(|entry| known.contains(&entry.key.as_str())) { "key" } else { "operator" };
    known.extend(inputs.is_none().then_some("inputs"));
    repair::keep_known(&mut operators, &known, noun, report);
    // A slip in that key has now been corrected.
    inputs = inputs.or(operators.extract_if(.., is_inputs).next());

    let inputs = inputs.map_or(Value { at, shape: Shape::Null }, |mut inputs| {
        repair::decode::<Vec<String>>(&mut inputs, report);
        inputs.value
    });
    let mut operators = operators.into_iter();
    let mut settings = operators.next()?;
    for extra in operators {
        let message = format!("`{name}` has two operators, `{}` and `{}`", settings.key, extra.key);
        report.add(extra.at, message, "give each a node of its own, and join them with `inputs`");
    }
    let (role, reader) = &registry.operators[settings.key.as_str()];
    let config = (reader.read)(&mut settings, report);
    Some(Node { name, kind: settings.key.clone(), role: *role, at, is_expanded, inputs, settings, config })
}
