//! Python, lowered to the common tree.

use super::tree::{binary, number, unescape};
use super::{Kind, Lowering, MAX_DEPTH, Node, Parsed, at, child_of_kind, children};

/// Decorators after which calling the name still calls the function as it is written.
const PLAIN_DECORATORS: [&str; 5] = ["staticmethod", "classmethod", "dataclass", "cache", "wraps"];

pub fn lower(l: &mut Lowering<'_>, p: Parsed<'_>) -> Kind {
    let named = |l: &Lowering<'_>| at(p, Kind::Name(l.written_field(p, "name").into()));
    match p.kind() {
        "module"
        | "block"
        | "expression_statement"
        | "parenthesized_expression"
        | "await"
        | "else_clause"
        | "finally_clause"
        | "with_clause"
        | "with_item"
        | "with_statement"
        | "as_pattern_target" => Kind::Block(l.all(p)),
        "identifier" => Kind::Name(l.written(p).into()),
        "none" | "pass_statement" => Kind::Null,
        "true" | "false" => Kind::Bool(p.kind() == "true"),
        "integer" => number(l.written(p)),
        "unary_operator" => number(l.written(p)),
        "string" => string(l, p),
        "concatenated_string" => Kind::Template(l.all(p)),
        "list" | "tuple" | "set" | "expression_list" | "pattern_list" | "tuple_pattern" | "list_pattern" => {
            Kind::List(l.all(p))
        }
        "dictionary" => Kind::Map(l.all(p)),
        "pair" => Kind::Pair(l.field(p, "key"), l.field(p, "value")),
        "keyword_argument" => Kind::Pair(at(p, Kind::Text(l.written_field(p, "name").into())), l.field(p, "value")),
        "dictionary_splat" => Kind::Spread(at(p, Kind::Map(vec![at(p, Kind::Spread(l.first(p)))]))),
        "list_splat" | "list_splat_pattern" => Kind::Spread(l.first(p)),
        "dictionary_splat_pattern" => Kind::Pair(at(p, Kind::Null), l.first(p)),
        "attribute" => Kind::Member(l.field(p, "object"), l.written_field(p, "attribute").into()),
        "subscript" => subscript(l, p),
        "call" => match p.child_by_field_name("arguments").filter(|list| list.kind() != "argument_list") {
            Some(generator) => Kind::Call(l.field(p, "function"), vec![l.node(generator)]),
            None => Kind::Call(l.field(p, "function"), l.all_in(p, "arguments")),
        },
        "binary_operator" | "boolean_operator" => l.binary(p),
        "comparison_operator" => match l.all(p).as_slice() {
            [left, right] => binary(l.written_field(p, "operators"), left.clone(), right.clone()),
            operands => Kind::Other(operands.to_vec()),
        },
        "not_operator" => Kind::Not(l.first(p)),
        "conditional_expression" => match l.all(p).as_slice() {
            [then, condition, otherwise] => Kind::If(condition.clone(), then.clone(), otherwise.clone()),
            _ => Kind::Other(Vec::new()),
        },
        "assignment" if p.child_by_field_name("right").is_none() => Kind::Null,
        "assignment" if l.globals.contains(&l.written_field(p, "left")) => {
            Kind::Assign(l.field(p, "left"), l.field(p, "right"))
        }
        "assignment" => Kind::Declare(l.field(p, "left"), l.field(p, "right")),
        "augmented_assignment" => l.augmented(p),
        "named_expression" => Kind::Declare(named(l), l.field(p, "value")),
        "as_pattern" => {
            let alias = p.child_by_field_name("alias").and_then(|alias| alias.named_child(0));
            Kind::Declare(l.optional(p, alias), l.first(p))
        }
        "global_statement" | "nonlocal_statement" => {
            let names: Vec<_> = children(p).into_iter().take(MAX_DEPTH).map(|name| l.written(name)).collect();
            l.globals.extend(names);
            Kind::Null
        }
        "delete_statement" => Kind::Assign(l.first(p), at(p, Kind::Other(Vec::new()))),
        "if_statement" => {
            let clauses = children(p).into_iter().filter(|child| child.kind().ends_with("_clause"));
            let arms = std::iter::once(p).chain(clauses).map(|arm| match arm.kind() {
                "else_clause" => (at(arm, Kind::Bool(true)), l.node(arm)),
                _ => (l.field(arm, "condition"), l.field(arm, "consequence")),
            });
            let arms = arms.collect();
            l.chain(p, arms)
        }
        "match_statement" => cases(l, p),
        "for_statement" => Kind::For(l.field(p, "left"), l.field(p, "right"), l.field(p, "body")),
        "while_statement" => Kind::While(l.field(p, "condition"), l.field(p, "body"), at(p, Kind::Null)),
        "try_statement" => {
            let body = vec![l.field(p, "body"), l.optional(p, child_of_kind(p, "else_clause"))];
            let handler = child_of_kind(p, "except_clause").and_then(|clause| child_of_kind(clause, "block"));
            let handler = handler.map_or_else(|| at(p, Kind::Throw), |handler| l.node(handler));
            Kind::Try(at(p, Kind::Block(body)), handler, l.optional(p, child_of_kind(p, "finally_clause")))
        }
        "list_comprehension" | "set_comprehension" | "generator_expression" => comprehension(l, p),
        "function_definition" => {
            let parameters = parameters(l, p);
            Kind::Declare(named(l), at(p, l.function(p, parameters)))
        }
        "lambda" => {
            let parameters = parameters(l, p);
            l.function(p, parameters)
        }
        "default_parameter" | "typed_default_parameter" => Kind::Otherwise(named(l), l.field(p, "value")),
        "class_definition" => {
            let base = p.child_by_field_name("superclasses").and_then(|bases| bases.named_child(0));
            Kind::Declare(named(l), at(p, Kind::Class(l.optional(p, base), l.field(p, "body"))))
        }
        "decorated_definition" => {
            let is_plain = |child: &Parsed<'_>| {
                child.kind() != "decorator" || PLAIN_DECORATORS.iter().any(|name| l.written(*child).contains(name))
            };
            match p.child_by_field_name("definition") {
                Some(definition) if children(p).iter().all(is_plain) => lower(l, definition),
                Some(definition) => {
                    let unknown = Kind::Library(format!("decorated.{}", l.written_field(definition, "name")).into());
                    Kind::Declare(l.field(definition, "name"), at(p, unknown))
                }
                None => Kind::Null,
            }
        }
        "return_statement" => Kind::Return(l.first(p)),
        "yield" => {
            l.yields = true;
            let is_from = p.child(1).is_some_and(|word| word.kind() == "from");
            Kind::Yield(if is_from { at(p, Kind::Spread(l.first(p))) } else { l.first(p) })
        }
        "break_statement" => Kind::Break,
        "continue_statement" => Kind::Continue,
        "raise_statement" => Kind::Block(vec![l.first(p), at(p, Kind::Throw)]),
        "assert_statement" => Kind::If(l.first(p), at(p, Kind::Null), at(p, Kind::Throw)),
        "import_statement" | "import_from_statement" => import(l, p),
        "dictionary_comprehension" | "future_import_statement" | "type_alias_statement" => Kind::Other(Vec::new()),
        _ => Kind::Other(l.all(p)),
    }
}

fn parameters(l: &mut Lowering<'_>, p: Parsed<'_>) -> Vec<Node> {
    let all = p.child_by_field_name("parameters").map(children).unwrap_or_default();
    let real = all.into_iter().filter(|parameter| !parameter.kind().ends_with("separator"));
    real.map(|it| if it.kind() == "typed_parameter" { l.first(it) } else { l.node(it) }).collect()
}

fn string(l: &mut Lowering<'_>, p: Parsed<'_>) -> Kind {
    let prefix = p.child(0).map_or("", |start| l.written(start));
    let parts = children(p).into_iter().filter_map(|part| match part.kind() {
        "string_content" => {
            let written = l.written(part);
            let text = if prefix.contains(['r', 'R']) { written.to_owned() } else { unescape(written, true) };
            let text = if prefix.contains(['f', 'F']) { text.replace("{{", "{").replace("}}", "}") } else { text };
            Some(at(part, Kind::Text(text.into())))
        }
        "interpolation" if part.child_by_field_name("format_specifier").is_some() => {
            Some(at(part, Kind::Other(vec![l.first(part)])))
        }
        "interpolation" => Some(l.first(part)),
        _ => None,
    });
    Kind::Template(parts.collect())
}

fn subscript(l: &mut Lowering<'_>, p: Parsed<'_>) -> Kind {
    let value = l.field(p, "value");
    let Some(slice) = child_of_kind(p, "slice") else { return Kind::Index(value, l.field(p, "subscript")) };
    let colons: Vec<_> = slice.children(&mut slice.walk()).filter(|child| child.kind() == ":").collect();
    let [colon] = colons.as_slice() else { return Kind::Other(vec![value]) };
    Kind::Slice(value, l.optional(p, colon.prev_named_sibling()), l.optional(p, colon.next_named_sibling()))
}

fn comprehension(l: &mut Lowering<'_>, p: Parsed<'_>) -> Kind {
    if p.named_child_count() > MAX_DEPTH {
        return Kind::Other(Vec::new());
    }
    let mut body = at(p, Kind::Yield(l.field(p, "body")));
    for clause in children(p).into_iter().skip(1).rev() {
        let kind = match clause.kind() {
            "for_in_clause" => Kind::For(l.field(clause, "left"), l.field(clause, "right"), body),
            _ => Kind::If(l.first(clause), body, at(p, Kind::Null)),
        };
        body = at(p, kind);
    }
    Kind::Scoped(at(p, Kind::Collect(body)))
}

/// `match`, where the patterns are plain strings. From the first that is not, nothing is followed.
fn cases(l: &mut Lowering<'_>, p: Parsed<'_>) -> Kind {
    let subject = l.field(p, "subject");
    let clauses = p.child_by_field_name("body").map(children).unwrap_or_default();
    let arms = clauses.into_iter().map_while(|clause| {
        let pattern =
            child_of_kind(clause, "case_pattern").filter(|_| clause.child_by_field_name("guard").is_none())?;
        let condition = match child_of_kind(pattern, "string") {
            Some(string) => binary("==", subject.clone(), l.node(string)),
            None => (l.written(pattern) == "_").then_some(Kind::Bool(true))?,
        };
        Some((at(clause, condition), l.field(clause, "consequence")))
    });
    let arms = arms.collect();
    l.chain(p, arms)
}

fn import(l: &mut Lowering<'_>, p: Parsed<'_>) -> Kind {
    let from = l.written_field(p, "module_name");
    if child_of_kind(p, "wildcard_import").is_some() {
        return Kind::ImportAll(from.into());
    }
    let module = |name: &str| at(p, Kind::Import(name.into()));
    let bind = |item: Parsed<'_>| {
        let (name, alias) = match item.kind() {
            "aliased_import" => (l.written_field(item, "name"), l.written_field(item, "alias")),
            _ => (l.written(item), l.written(item).split('.').next().unwrap_or_default()),
        };
        let value = match (from, item.kind()) {
            ("", "aliased_import") => module(name),
            ("", _) => module(alias),
            _ => at(p, Kind::Member(module(from), name.into())),
        };
        at(p, Kind::Declare(at(p, Kind::Name(alias.into())), value))
    };
    Kind::Block(p.children_by_field_name("name", &mut p.walk()).map(bind).collect())
}
