//! Compiling and evaluating CEL, within limits on size and cost.

use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex},
    time::Duration,
};

use cel::{
    Context, Deadline, Env, ExecutionError, IdedExpr, Program, RuntimeOptions,
    common::ast::{EntryExpr, Expr, operators},
    extractors::This,
};
use serde_json::Value;

use crate::model::locked;

const MOST_BYTES: usize = 4096;
const MOST_DEPTH: usize = 48;
/// Of all the loops in one evaluation together.
const MOST_ITERATIONS: u64 = 10_000;
/// Each `+`, and each computed item of a literal, can double a value. A few loops of that would fill the memory.
const MOST_COPIES: usize = 8;
/// Only for iterations that are each very costly. No honest rule comes near it.
const MOST_TIME: Duration = Duration::from_secs(1);

const VARIABLES: [&str; 6] = ["apiVersion", "kind", "metadata", "spec", "status", "data"];
const TYPES: [&str; 8] = [
    "bool",
    "double",
    "int",
    "list",
    "map",
    "null_type",
    "string",
    "uint",
];
/// None of these returns much more than it was given.
const FUNCTIONS: [&str; 23] = [
    "bool",
    "charAt",
    "contains",
    "double",
    "dyn",
    "endsWith",
    "hasValue",
    "indexOf",
    "int",
    "lastIndexOf",
    "lowerAscii",
    "or",
    "orValue",
    "size",
    "split",
    "startsWith",
    "string",
    "substring",
    "sum",
    "trim",
    "type",
    "upperAscii",
    "value",
];

static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib().with_optional_support(true);
    // This fails only for a name that is declared twice, which the tests would show.
    environment.add_extension(cel::extensions::strings).ok();
    environment.set_options(RuntimeOptions::default().with_max_iterations(MOST_ITERATIONS));
    Arc::new(environment)
});

/// A rule is evaluated at every change of every object of its kind.
static COMPILED: LazyLock<Mutex<HashMap<String, Arc<Program>>>> = LazyLock::new(Mutex::default);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BadExpression {
    /// Within the expression, from 1.
    pub line: usize,
    pub message: String,
    pub hint: String,
}

impl BadExpression {
    fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            line: 1,
            message: message.into(),
            hint: hint.into(),
        }
    }
}

pub enum Failure {
    /// It may go away as the object changes, like a field that is not there yet.
    Error(String),
    TooCostly,
}

pub fn check_expression(text: &str) -> Result<(), BadExpression> {
    compile(text).map(drop)
}

pub(super) fn compile(text: &str) -> Result<Arc<Program>, BadExpression> {
    if let Some(program) = locked(&COMPILED).get(text) {
        return Ok(program.clone());
    }
    if text.len() > MOST_BYTES {
        return Err(BadExpression::new(
            format!("the expression is longer than {MOST_BYTES} bytes"),
            "shorten it",
        ));
    }
    let program = ENVIRONMENT.compile(text).map_err(|errors| {
        let first = errors.errors.first();
        BadExpression {
            line: first.map_or(1, |error| error.pos.0.max(1).unsigned_abs()),
            ..BadExpression::new(
                format!("not CEL: {}", first.map_or("", |error| &error.msg)),
                "write it like status.phase == 'Ready' && status.replicas > 0",
            )
        }
    })?;
    Checker::default().check(program.expression(), 0)?;
    if !may_be_boolean(program.expression()) {
        return Err(BadExpression::new(
            "the expression is neither true nor false",
            "compare something, as in status.phase == 'Ready', and put no quotes inside those of YAML",
        ));
    }
    let program = Arc::new(program);
    locked(&COMPILED).insert(text.into(), program.clone());
    Ok(program)
}

/// The crate checks no types, so this finds only what is plain from the last operation.
fn may_be_boolean(root: &IdedExpr) -> bool {
    const NEVER: [&str; 7] = [
        operators::ADD,
        operators::SUBSTRACT,
        operators::MULTIPLY,
        operators::DIVIDE,
        "int",
        "size",
        "string",
    ];
    match &root.expr {
        Expr::Literal(literal) => matches!(literal, cel::common::ast::LiteralValue::Boolean(_)),
        Expr::Call(call) => !NEVER.contains(&call.func_name.as_str()),
        // `filter` and `map` start from a list.
        Expr::Comprehension(each) => !matches!(each.accu_init.expr, Expr::List(_)),
        Expr::Select(_) => true,
        _ => false,
    }
}

/// Finds the mistakes that would otherwise show only when a deploy has timed out.
#[derive(Default)]
struct Checker<'a> {
    bound: Vec<&'a str>,
    copies: usize,
}

impl<'a> Checker<'a> {
    fn check(&mut self, node: &'a IdedExpr, depth: usize) -> Result<(), BadExpression> {
        if depth > MOST_DEPTH || self.copies > MOST_COPIES {
            return Err(BadExpression::new(
                "the expression is past the limit on cost",
                format!(
                    "nest at most {MOST_DEPTH} deep, with at most {MOST_COPIES} additions and computed list items"
                ),
            ));
        }
        let is_computed = |item: &&IdedExpr| !matches!(item.expr, Expr::Literal(_));
        let children: Vec<&IdedExpr> = match &node.expr {
            Expr::Ident(name) => return self.check_variable(name),
            Expr::Select(select) => vec![&select.operand],
            Expr::Call(call) => {
                check_function(&call.func_name)?;
                // The steps that `filter` and `map` expand to add one item to their result.
                if is_expanded_step(call) {
                    let items = call.args.iter().flat_map(items_of);
                    return items
                        .into_iter()
                        .try_for_each(|item| self.check(item, depth + 1));
                }
                self.copies += usize::from(call.func_name == operators::ADD);
                call.target
                    .as_deref()
                    .into_iter()
                    .chain(&call.args)
                    .collect()
            }
            Expr::List(_) | Expr::Map(_) => {
                self.copies += items_of(node).into_iter().filter(is_computed).count();
                items_of(node)
            }
            Expr::Comprehension(each) => {
                self.check(&each.iter_range, depth + 1)?;
                self.bound.extend([&*each.iter_var, &*each.accu_var]);
                self.check(&each.loop_step, depth + 1)?;
                self.bound.truncate(self.bound.len() - 2);
                return Ok(());
            }
            Expr::Struct(_) => {
                return Err(BadExpression::new(
                    "a health rule cannot build a message",
                    "compare the object's fields",
                ));
            }
            Expr::Literal(_) | Expr::Unspecified => Vec::new(),
        };
        children
            .into_iter()
            .try_for_each(|child| self.check(child, depth + 1))
    }

    fn check_variable(&self, name: &str) -> Result<(), BadExpression> {
        if self.bound.contains(&name) || VARIABLES.contains(&name) || TYPES.contains(&name) {
            return Ok(());
        }
        Err(BadExpression::new(
            format!("`{name}` is not known"),
            format!(
                "start a path with one of {}, and put text in single quotes",
                VARIABLES.join(", ")
            ),
        ))
    }
}

fn is_expanded_step(call: &cel::common::ast::CallExpr) -> bool {
    let first = call.args.first().map(|argument| &argument.expr);
    call.func_name == operators::ADD
        && matches!(first, Some(Expr::Ident(name)) if name.starts_with('@'))
}

/// The items of a list literal, or the keys and values of a map literal.
pub(super) fn items_of(node: &IdedExpr) -> Vec<&IdedExpr> {
    match &node.expr {
        Expr::List(list) => list.elements.iter().collect(),
        Expr::Map(map) => (map.entries.iter())
            .flat_map(|entry| match &entry.expr {
                EntryExpr::MapEntry(entry) => vec![&entry.key, &entry.value],
                EntryExpr::StructField(field) => vec![&field.value],
            })
            .collect(),
        _ => Vec::new(),
    }
}

fn check_function(name: &str) -> Result<(), BadExpression> {
    let is_operator = name.starts_with(['_', '!', '-', '@']);
    if is_operator || FUNCTIONS.contains(&name) {
        return Ok(());
    }
    Err(BadExpression::new(
        format!("there is no function `{name}` with such arguments"),
        format!(
            "a rule may use has, all, exists, exists_one, filter, map, {}",
            FUNCTIONS.join(", ")
        ),
    ))
}

/// Each top-level field of `object` is a variable.
pub(super) fn evaluate(text: &str, object: &Value) -> Result<bool, Failure> {
    let program = compile(text).map_err(|bad| Failure::Error(bad.message))?;
    let deadline = Deadline::after(MOST_TIME);
    let mut context = Context::with_env(ENVIRONMENT.clone());
    context.set_interrupt(&deadline);
    context
        .add_function("sum", sum)
        .map_err(|error| Failure::Error(error.to_string()))?;
    for (name, value) in object.as_object().into_iter().flatten() {
        context.add_variable_from_value(name, to_cel(value));
    }
    match program.execute(&context) {
        Ok(cel::Value::Bool(holds)) => Ok(holds),
        Ok(_) => Err(Failure::Error("it is neither true nor false".into())),
        Err(ExecutionError::IterationBudgetExceeded { .. } | ExecutionError::Interrupted) => {
            Err(Failure::TooCostly)
        }
        Err(ExecutionError::NoSuchKey(name) | ExecutionError::UndeclaredReference(name)) => {
            Err(Failure::Error(format!("the object has no `{name}` yet")))
        }
        Err(error) => Err(Failure::Error(error.to_string())),
    }
}

/// As in the API server's CEL, for whole numbers.
fn sum(This(items): This<Arc<Vec<cel::Value>>>) -> Result<i64, ExecutionError> {
    items.iter().try_fold(0_i64, |total, item| match item {
        cel::Value::Int(number) => Ok(total.saturating_add(*number)),
        _ => Err(ExecutionError::function_error(
            "sum",
            "an item is not a whole number",
        )),
    })
}

/// Not through serde, which would make every positive integer unsigned.
fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => cel::Value::Bool(*flag),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => cel::Value::Int(whole),
            None => cel::Value::Float(number.as_f64().unwrap_or_default()),
        },
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => items.iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => (fields.iter())
            .map(|(name, value)| (name.clone(), to_cel(value)))
            .collect::<HashMap<_, _>>()
            .into(),
    }
}
