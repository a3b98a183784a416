//! `--set`, in Helm's syntax: `a.b=1,list={x,y},items[0].name=web,dotted\.key=2`. It is read here, so that its values
//! reach helm through a pipe and not on a command line.

use std::{iter::Peekable, str::Chars};

use serde_json::{Value, json};

/// Helm's own limits.
const LARGEST_INDEX: usize = 65_536;
const DEEPEST: usize = 30;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    Key(String),
    Index(usize),
}

pub struct Assignment {
    pub path: Vec<Step>,
    pub value: Value,
}

struct Parser<'a>(Peekable<Chars<'a>>);

/// With `typed`, booleans, `null` and whole numbers are not text. An error never quotes `text`, since a comma that was
/// not escaped makes a key of the rest of a password.
pub fn parse(text: &str, typed: bool) -> Result<Vec<Assignment>, String> {
    let (mut parser, mut assignments) = (Parser(text.chars().peekable()), Vec::new());
    while parser.0.peek().is_some() {
        let number = assignments.len() + 1;
        let assignment = parser
            .assignment(typed)
            .map_err(|why| format!("its assignment number {number} {why}"))?;
        assignments.push(assignment);
    }
    Ok(assignments)
}

impl Parser<'_> {
    /// The text up to one of `stops`, and which it was. A backslash makes the next character plain.
    fn until(&mut self, stops: &[char]) -> (String, Option<char>) {
        let mut text = String::new();
        while let Some(letter) = self.0.next() {
            match letter {
                '\\' => text.extend(self.0.next()),
                _ if stops.contains(&letter) => return (text, Some(letter)),
                _ => text.push(letter),
            }
        }
        (text, None)
    }

    fn assignment(&mut self, typed: bool) -> Result<Assignment, &'static str> {
        let path = self.path()?;
        if self.0.next_if_eq(&'{').is_none() {
            return Ok(Assignment {
                path,
                value: scalar(self.until(&[',']).0, typed),
            });
        }
        let mut items = Vec::new();
        loop {
            let (item, stop) = self.until(&[',', '}']);
            items.push(scalar(item, typed));
            if stop.ok_or("has a list that does not end with `}`")? == '}' {
                self.0.next_if_eq(&',');
                return Ok(Assignment {
                    path,
                    value: items.into(),
                });
            }
        }
    }

    /// Up to and with the `=`.
    fn path(&mut self) -> Result<Vec<Step>, &'static str> {
        let mut path = Vec::new();
        while path.len() < DEEPEST {
            let (key, mut stop) = self.until(&['=', '[', ',', '.']);
            if key.is_empty() {
                return Err("has an empty key");
            }
            path.push(Step::Key(key));
            while stop == Some('[') && path.len() < DEEPEST {
                let index = self
                    .until(&[']'])
                    .0
                    .parse()
                    .ok()
                    .filter(|index| *index <= LARGEST_INDEX);
                path.push(Step::Index(
                    index.ok_or("has an index that is not a number from 0 to 65536")?,
                ));
                stop = self.0.next();
            }
            match stop {
                Some('=') => return Ok(path),
                Some('.' | '[') => {}
                _ => return Err("has no value"),
            }
        }
        Err("is nested more than 30 deep")
    }
}

fn scalar(text: String, typed: bool) -> Value {
    match text.to_lowercase().as_str() {
        _ if !typed => text.into(),
        "true" => true.into(),
        "false" => false.into(),
        "null" => Value::Null,
        "0" => 0.into(),
        _ if text.starts_with('0') => text.into(),
        digits => digits
            .parse::<i64>()
            .map_or_else(|_| text.into(), Value::from),
    }
}

impl Assignment {
    /// `None` if the path goes through something that is not the map or the list that it expects.
    pub fn apply(&self, values: &mut Value) -> Option<()> {
        let mut place = values;
        for step in &self.path {
            if place.is_null() {
                *place = if matches!(step, Step::Key(_)) {
                    json!({})
                } else {
                    json!([])
                };
            }
            place = match step {
                Step::Key(key) => place.as_object_mut()?.entry(key).or_insert(Value::Null),
                Step::Index(index) => {
                    let items = place.as_array_mut()?;
                    items.resize(items.len().max(index + 1), Value::Null);
                    &mut items[*index]
                }
            };
        }
        place.clone_from(&self.value);
        Some(())
    }
}
