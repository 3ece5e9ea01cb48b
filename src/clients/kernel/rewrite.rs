//! A JavaScript cell as the body of an async function whose top-level names are globals.
//!
//! That is what lets a cell await, and lets a later cell use its names or declare them again. Every line keeps its
//! number, so that errors point into the cell as it was written.

use ast_grep_core::tree_sitter::{LanguageExt, StrDoc};
use ast_grep_language::SupportLang;
use serde::Serialize;

type Node<'a> = ast_grep_core::Node<'a, StrDoc<SupportLang>>;

#[derive(Default, Serialize)]
pub struct Rewritten {
    /// The globals that `body` assigns to.
    names: Vec<String>,
    /// A script of the function declarations, which runs first, as hoisting would have it.
    functions: String,
    body: String,
}

pub fn rewrite(code: &str) -> Rewritten {
    let tree = SupportLang::JavaScript.ast_grep(code);
    let root = tree.root();
    if root.dfs().any(|node| node.is_error() || node.is_missing()) {
        // The engine has the better words for what is wrong.
        return Rewritten { body: code.into(), ..Rewritten::default() };
    }
    let statements: Vec<_> = parts(&root).into_iter().filter(|node| node.kind() != "empty_statement").collect();
    let mut cell = Rewritten::default();
    let mut done = 0;
    for (index, statement) in statements.iter().enumerate() {
        let exported = statement.field("declaration").filter(|_| statement.kind() == "export_statement");
        let node = exported.as_ref().unwrap_or(statement);
        let gap = &code[done..statement.range().start];
        let gap = [gap, &line_ends(&code[statement.range().start..node.range().start])].concat();
        cell.body += &gap;
        cell.functions += &line_ends(&gap);
        let text = node.text();
        let (body, function) = match &*node.kind() {
            "function_declaration" | "generator_function_declaration" => (";".into(), &*text),
            "lexical_declaration" | "variable_declaration" => (cell.assignments(node, code), ""),
            "class_declaration" if let Some(name) = node.field("name") => {
                cell.bind(&name);
                (format!("{} = {text};", name.text()), "")
            }
            "import_statement" => (cell.import(node), ""),
            "hash_bang_line" => (String::new(), ""),
            "expression_statement" if index + 1 == statements.len() => match parts(node).first() {
                Some(value) if !value.kind().ends_with("assignment_expression") => {
                    (format!(";return ({});", value.text()), "")
                }
                _ => (text.to_string(), ""),
            },
            _ => (text.to_string(), ""),
        };
        let lines = text.matches('\n').count();
        for (script, piece) in [(&mut cell.body, &*body), (&mut cell.functions, function)] {
            script.push_str(piece);
            script.push_str(&"\n".repeat(lines.saturating_sub(piece.matches('\n').count())));
        }
        done = statement.range().end;
    }
    cell
}

impl Rewritten {
    /// `const a = 1, {b} = c` becomes `void (a = 1, {b} = c);`.
    fn assignments(&mut self, declaration: &Node, code: &str) -> String {
        let keyword = declaration.child(0).map_or(declaration.range(), |keyword| keyword.range());
        let mut text = "void (".to_owned();
        let mut done = keyword.end;
        for declarator in parts(declaration) {
            if let Some(pattern) = declarator.field("name") {
                self.bind(&pattern);
            }
            text += &code[done..declarator.range().end];
            if declarator.field("value").is_none() && declaration.kind() == "lexical_declaration" {
                text += " = undefined";
            }
            done = declarator.range().end;
        }
        text + ");"
    }

    fn import(&mut self, statement: &Node) -> String {
        let text = |node: Option<Node>| node.map(|node| node.text().into_owned()).unwrap_or_default();
        let part = |kind: &str| parts(statement).into_iter().find(|part| part.kind() == kind);
        let options = part("import_attribute").map(|with| format!(", {{with: {}}}", text(parts(&with).pop())));
        let mut value = format!("await import({}{})", text(statement.field("source")), options.unwrap_or_default());
        // Each export as a string literal, with its name here.
        let mut wanted = Vec::new();
        for clause in part("import_clause").iter().flat_map(parts) {
            match &*clause.kind() {
                "identifier" => wanted.push(("'default'".to_owned(), clause.text().into_owned())),
                "namespace_import" => {
                    let name = text(parts(&clause).pop());
                    value = format!("{name} = {value}");
                    self.names.push(name);
                }
                _ => wanted.extend(parts(&clause).iter().map(|specifier| {
                    let export = text(specifier.child(0));
                    let local = text(parts(specifier).pop());
                    (if export.starts_with(['"', '\'']) { export } else { format!("'{export}'") }, local)
                })),
            }
        }
        let pattern: String = wanted.iter().map(|(export, local)| format!("{export}: {local}, ")).collect();
        let exports: String = wanted.iter().map(|(export, _)| format!(", {export}")).collect();
        self.names.extend(wanted.into_iter().map(|(_, local)| local));
        format!("void ({{{pattern}}} = __exporting({value}{exports}));")
    }

    fn bind(&mut self, pattern: &Node) {
        let mut patterns = vec![pattern.clone()];
        while let Some(pattern) = patterns.pop() {
            match &*pattern.kind() {
                "identifier" | "shorthand_property_identifier_pattern" => self.names.push(pattern.text().into()),
                "pair_pattern" => patterns.extend(pattern.field("value")),
                "assignment_pattern" | "object_assignment_pattern" => patterns.extend(pattern.field("left")),
                _ => patterns.extend(parts(&pattern)),
            }
        }
    }
}

fn parts<'a>(node: &Node<'a>) -> Vec<Node<'a>> {
    node.children().filter(|child| child.is_named() && child.kind() != "comment").collect()
}

fn line_ends(text: &str) -> String {
    text.matches('\n').collect()
}
