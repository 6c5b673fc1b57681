//! JavaScript and TypeScript, lowered to the common tree.

use super::tree::{binary, number, unescape};
use super::{Kind, Lowering, Node, Parsed, at, child_of_kind, children};

pub fn lower(l: &mut Lowering<'_>, p: Parsed<'_>) -> Kind {
    let named = |l: &Lowering<'_>| at(p, Kind::Name(l.written_field(p, "name").into()));
    let unknown = || at(p, Kind::Other(Vec::new()));
    match p.kind() {
        "program" | "class_body" => statements(l, p),
        "statement_block" => Kind::Scoped(at(p, statements(l, p))),
        "expression_statement"
        | "parenthesized_expression"
        | "sequence_expression"
        | "await_expression"
        | "else_clause"
        | "finally_clause"
        | "lexical_declaration"
        | "variable_declaration"
        | "template_substitution"
        | "computed_property_name"
        | "non_null_expression" => Kind::Block(l.all(p)),
        "as_expression" | "satisfies_expression" => Kind::Block(vec![l.first(p)]),
        "identifier" | "this" => Kind::Name(l.written(p).into()),
        "meta_property" | "import" => Kind::Library(l.written(p).into()),
        "null" | "undefined" | "empty_statement" => Kind::Null,
        "true" | "false" => Kind::Bool(p.kind() == "true"),
        "number" => number(l.written(p)),
        "property_identifier" | "string_fragment" => Kind::Text(l.written(p).into()),
        "escape_sequence" => Kind::Text(unescape(l.written(p), false).into()),
        "string" | "template_string" => Kind::Template(l.all(p)),
        "regex" => {
            let flags = if l.written_field(p, "flags").contains('i') { "(?i)" } else { "" };
            Kind::Regex(format!("{flags}{}", l.written_field(p, "pattern")).into())
        }
        "array" | "array_pattern" => Kind::List(elements(l, p)),
        "object" | "object_pattern" => Kind::Map(children(p).into_iter().map(|entry| property(l, entry)).collect()),
        "spread_element" | "rest_pattern" => Kind::Spread(l.first(p)),
        "assignment_pattern" => Kind::Otherwise(l.field(p, "left"), l.field(p, "right")),
        "required_parameter" | "optional_parameter" => match p.child_by_field_name("value") {
            Some(value) => Kind::Otherwise(l.field(p, "pattern"), l.node(value)),
            None => p.child_by_field_name("pattern").map_or(Kind::Null, |pattern| lower(l, pattern)),
        },
        "member_expression" => Kind::Member(l.field(p, "object"), l.written_field(p, "property").into()),
        "subscript_expression" => Kind::Index(l.field(p, "object"), l.field(p, "index")),
        "call_expression" => match p.child_by_field_name("arguments").filter(|it| it.kind() == "template_string") {
            Some(template) => Kind::Call(l.field(p, "function"), vec![l.node(template)]),
            None => Kind::Call(l.field(p, "function"), l.all_in(p, "arguments")),
        },
        "new_expression" => Kind::Call(l.field(p, "constructor"), l.all_in(p, "arguments")),
        "binary_expression" => l.binary(p),
        "unary_expression" => match l.written_field(p, "operator") {
            "!" => Kind::Not(l.first(p)),
            "-" => number(l.written(p)),
            "delete" => Kind::Assign(l.first(p), at(p, Kind::Null)),
            _ => Kind::Other(l.all(p)),
        },
        "update_expression" => {
            let (target, operator) = (l.first(p), l.written_field(p, "operator").get(1..).unwrap_or_default());
            let step = |operator: &str, from: Node| at(p, binary(operator, from, at(p, Kind::Number(1))));
            let updated = at(p, Kind::Assign(target.clone(), step(operator, target)));
            let undo = if operator == "+" { "-" } else { "+" };
            Kind::Block(vec![if l.written(p).starts_with(operator) { updated } else { step(undo, updated) }])
        }
        "assignment_expression" => Kind::Assign(l.field(p, "left"), l.field(p, "right")),
        "augmented_assignment_expression" => l.augmented(p),
        "variable_declarator" => Kind::Declare(l.field(p, "name"), l.field(p, "value")),
        "if_statement" | "ternary_expression" => {
            Kind::If(l.field(p, "condition"), l.field(p, "consequence"), l.field(p, "alternative"))
        }
        "switch_statement" => switch(l, p),
        "for_in_statement" => {
            let items = l.field(p, "right");
            let over_keys = l.written_field(p, "operator") == "in";
            let items = if over_keys { at(p, items.library_call("Object.keys", vec![items.clone()])) } else { items };
            Kind::Scoped(at(p, Kind::For(l.field(p, "left"), items, l.field(p, "body"))))
        }
        "for_statement" => {
            let repeat = Kind::While(l.field(p, "condition"), l.field(p, "body"), l.field(p, "increment"));
            Kind::Scoped(at(p, Kind::Block(vec![l.field(p, "initializer"), at(p, repeat)])))
        }
        "while_statement" | "do_statement" => {
            Kind::While(l.field(p, "condition"), l.field(p, "body"), at(p, Kind::Null))
        }
        "try_statement" => {
            let handler = p.child_by_field_name("handler").map(|handler| l.field(handler, "body"));
            Kind::Try(l.field(p, "body"), handler.unwrap_or_else(|| at(p, Kind::Throw)), l.field(p, "finalizer"))
        }
        "function_declaration" | "generator_function_declaration" | "method_definition" => {
            Kind::Declare(named(l), at(p, function(l, p)))
        }
        "function_expression" | "generator_function" | "arrow_function" => function(l, p),
        "class_declaration" => {
            let base = child_of_kind(p, "class_heritage").map(|heritage| l.first(heritage));
            Kind::Declare(named(l), at(p, Kind::Class(base.unwrap_or_else(|| at(p, Kind::Null)), l.field(p, "body"))))
        }
        "field_definition" => {
            Kind::Declare(at(p, Kind::Name(l.written_field(p, "property").into())), l.field(p, "value"))
        }
        "public_field_definition" => Kind::Declare(named(l), l.field(p, "value")),
        "return_statement" => Kind::Return(l.first(p)),
        "yield_expression" => {
            l.yields = true;
            let is_many = p.child(1).is_some_and(|word| word.kind() == "*");
            Kind::Yield(if is_many { at(p, Kind::Spread(l.first(p))) } else { l.first(p) })
        }
        "break_statement" => Kind::Break,
        "continue_statement" => Kind::Continue,
        "throw_statement" => Kind::Throw,
        "import_statement" => import(l, p),
        "export_statement" => match p.child_by_field_name("value") {
            Some(value) => Kind::Declare(unknown().name("default"), l.node(value)),
            None => Kind::Block(vec![l.field(p, "declaration")]),
        },
        "class" | "interface_declaration" | "type_alias_declaration" => Kind::Other(Vec::new()),
        _ => Kind::Other(l.all(p)),
    }
}

/// Functions are declared before anything else runs.
fn statements(l: &mut Lowering<'_>, p: Parsed<'_>) -> Kind {
    let mut all = children(p);
    all.sort_by_key(|it| {
        !it.child_by_field_name("declaration").unwrap_or(*it).kind().ends_with("function_declaration")
    });
    Kind::Block(all.into_iter().map(|statement| l.node(statement)).collect())
}

/// With a null for each gap, as in `[, , target]`.
fn elements(l: &mut Lowering<'_>, p: Parsed<'_>) -> Vec<Node> {
    let (mut elements, mut is_filled) = (Vec::new(), false);
    for child in p.children(&mut p.walk()).filter(|child| !child.is_extra()) {
        if child.is_named() {
            elements.push(l.node(child));
        } else if child.kind() == "," && !is_filled {
            elements.push(at(child, Kind::Null));
        }
        is_filled = child.is_named();
    }
    elements
}

fn function(l: &mut Lowering<'_>, p: Parsed<'_>) -> Kind {
    let only = p.child_by_field_name("parameter").map(|only| vec![l.node(only)]);
    let parameters = only.unwrap_or_else(|| l.all_in(p, "parameters"));
    l.function(p, parameters)
}

fn property(l: &mut Lowering<'_>, p: Parsed<'_>) -> Node {
    let here = at(p, Kind::Null);
    here.with(match p.kind() {
        "pair" | "pair_pattern" => Kind::Pair(l.field(p, "key"), l.field(p, "value")),
        "method_definition" => Kind::Pair(l.field(p, "name"), at(p, function(l, p))),
        "object_assignment_pattern" => {
            let name = l.written_field(p, "left");
            Kind::Pair(here.text(name), at(p, Kind::Otherwise(here.name(name), l.field(p, "right"))))
        }
        "spread_element" | "rest_pattern" => return l.node(p),
        _ => Kind::Pair(here.text(l.written(p)), here.name(l.written(p))),
    })
}

/// A loop of one turn, for `break` to leave. A case with no statements shares those of the next.
fn switch(l: &mut Lowering<'_>, p: Parsed<'_>) -> Kind {
    let subject = at(p, Kind::Name(".subject".into()));
    let (mut arms, mut values) = (Vec::new(), Vec::new());
    for case in p.child_by_field_name("body").map(children).unwrap_or_default() {
        values.push(l.field(case, "value"));
        let body: Vec<_> = case.children_by_field_name("body", &mut case.walk()).map(|it| l.node(it)).collect();
        if !body.is_empty() {
            let is_listed = binary("in", subject.clone(), at(case, Kind::List(std::mem::take(&mut values))));
            let condition = if case.kind() == "switch_default" { Kind::Bool(true) } else { is_listed };
            arms.push((at(case, condition), at(case, Kind::Block(body))));
        }
    }
    Kind::For(subject, at(p, Kind::List(vec![l.field(p, "value")])), at(p, l.chain(p, arms)))
}

fn import(l: &mut Lowering<'_>, p: Parsed<'_>) -> Kind {
    let module = at(p, Kind::Import(l.written_field(p, "source").trim_matches(['"', '\'']).into()));
    let member = |name: &str| at(p, Kind::Member(module.clone(), name.into()));
    let mut bindings = vec![module.clone()];
    for clause in child_of_kind(p, "import_clause").map(children).unwrap_or_default() {
        match clause.kind() {
            "identifier" => bindings.push(at(p, Kind::Declare(l.node(clause), member("default")))),
            "namespace_import" => bindings.push(at(p, Kind::Declare(l.first(clause), module.clone()))),
            _ => bindings.extend(children(clause).into_iter().map(|item| {
                let alias = item.child_by_field_name("alias").or(item.child_by_field_name("name"));
                at(p, Kind::Declare(l.optional(p, alias), member(l.written_field(item, "name"))))
            })),
        }
    }
    Kind::Block(bindings)
}
