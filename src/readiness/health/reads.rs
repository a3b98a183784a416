//! The part of an object that an expression can read. A receipt keeps that part, and nothing else of the object.

use std::collections::HashMap;

use cel::{
    IdedExpr,
    common::ast::{CallExpr, Expr, LiteralValue, operators},
};
use serde_json::Value;

use super::expression::{compile, items_of};

/// The way to a value. `None` stands for every key or item.
type Path = Vec<Option<String>>;

struct Need {
    path: Path,
    /// Otherwise it only matters that the value is there.
    whole: bool,
}

/// `object`, cut down to what these expressions can read.
pub fn read_by<'a>(expressions: impl Iterator<Item = &'a String>, object: &Value) -> Value {
    let mut reader = Reader::default();
    for program in expressions.filter_map(|text| compile(text).ok()) {
        reader.consume(program.expression());
    }
    cut(object, &reader.needs.iter().collect::<Vec<_>>(), 0)
}

fn cut(value: &Value, needs: &[&Need], depth: usize) -> Value {
    if needs
        .iter()
        .any(|need| need.whole && need.path.len() == depth)
    {
        return value.clone();
    }
    let below = |name: Option<&str>| -> Vec<&Need> {
        let leads_there = |need: &&Need| match need.path.get(depth) {
            Some(step) => step.is_none() || step.as_deref() == name,
            None => false,
        };
        needs.iter().copied().filter(leads_there).collect()
    };
    let child = |name: Option<&str>, value| {
        let needs = below(name);
        (!needs.is_empty()).then(|| cut(value, &needs, depth + 1))
    };
    match value {
        Value::Object(fields) => (fields.iter())
            .filter_map(|(name, value)| Some((name.clone(), child(Some(name), value)?)))
            .collect(),
        Value::Array(items) => items.iter().filter_map(|item| child(None, item)).collect(),
        scalar => scalar.clone(),
    }
}

#[derive(Default)]
struct Reader {
    needs: Vec<Need>,
    /// The places that each loop variable stands for.
    bound: HashMap<String, Vec<Path>>,
}

impl Reader {
    fn need(&mut self, paths: Vec<Path>, whole: bool) {
        self.needs
            .extend(paths.into_iter().map(|path| Need { path, whole }));
    }

    /// For a value that is used as a whole.
    fn consume(&mut self, node: &IdedExpr) {
        let paths = self.places(node);
        self.need(paths, true);
    }

    /// The places in the object that the value of `node` may be. A computed value has none.
    fn places(&mut self, node: &IdedExpr) -> Vec<Path> {
        match &node.expr {
            Expr::Ident(name) => match self.bound.get(name) {
                Some(paths) => paths.clone(),
                None => vec![vec![Some(name.clone())]],
            },
            Expr::Select(select) => {
                let paths = self.step(&select.operand, Some(&select.field));
                if select.test { Vec::new() } else { paths }
            }
            Expr::Call(call) => self.places_of_call(call),
            Expr::Comprehension(each) => {
                let items = self.step(&each.iter_range, None);
                let outer = self.bound.clone();
                self.bound.insert(each.iter_var.clone(), items);
                self.bound.insert(each.accu_var.clone(), Vec::new());
                self.consume(&each.loop_step);
                self.bound = outer;
                Vec::new()
            }
            _ => {
                items_of(node)
                    .into_iter()
                    .for_each(|item| self.consume(item));
                Vec::new()
            }
        }
    }

    fn places_of_call(&mut self, call: &CallExpr) -> Vec<Path> {
        match (call.func_name.as_str(), &call.target, &call.args[..]) {
            (
                operators::INDEX | operators::OPT_INDEX | operators::OPT_SELECT,
                None,
                [container, key],
            ) => {
                self.consume(key);
                match &key.expr {
                    Expr::Literal(LiteralValue::String(name)) => {
                        self.step(container, Some(name.inner()))
                    }
                    _ => self.step(container, None),
                }
            }
            ("orValue", Some(optional), [default]) => {
                [self.places(optional), self.places(default)].concat()
            }
            _ => {
                let operands = call.target.as_deref().into_iter().chain(&call.args);
                operands.for_each(|operand| self.consume(operand));
                Vec::new()
            }
        }
    }

    fn step(&mut self, container: &IdedExpr, key: Option<&str>) -> Vec<Path> {
        let mut paths = self.places(container);
        for path in &mut paths {
            path.push(key.map(Into::into));
        }
        self.need(paths.clone(), false);
        paths
    }
}
