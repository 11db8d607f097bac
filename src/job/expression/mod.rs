//! The expressions of `#{ … }#`: the part of C# that Xtract's scripts use for dates and text.
//!
//! There are no loops, and nothing reaches a file, a process or the environment. Names ignore case.

mod date_format;
mod dates;
mod parse;
mod statics;
mod text;
mod value;

use chrono::{DateTime, FixedOffset};

use crate::config::{ConfigError, guess};
use parse::Node;
pub use value::Value;

/// The roots of the job's own variables.
const VARIABLES: [&str; 4] = ["Extraction", "Source", "Odp", "TableExtraction"];
/// In bytes, for every text on the way to the result.
const LONGEST_TEXT: usize = 65_536;

type Result<T> = std::result::Result<T, Fault>;

#[derive(Debug)]
pub enum Fault {
    Expression(String),
    /// In another setting, which the expression refers to.
    Setting(ConfigError),
}

impl From<String> for Fault {
    fn from(problem: String) -> Self {
        Self::Expression(problem)
    }
}

impl From<&str> for Fault {
    fn from(problem: &str) -> Self {
        Self::Expression(problem.into())
    }
}

impl From<ConfigError> for Fault {
    fn from(error: ConfigError) -> Self {
        Self::Setting(error)
    }
}

/// All that an expression can see.
pub trait Context {
    /// The same at every call.
    fn now(&self) -> Result<DateTime<FixedOffset>>;
    fn parameter(&self, name: &str) -> Result<Value>;
    /// `Extraction.Fields["F"].Selections[0].Value` has six parts.
    fn variable(&self, path: &[String]) -> Result<String>;
}

pub fn evaluate(code: &str, context: &dyn Context) -> Result<String> {
    Evaluator(context).value(&parse::parse(code)?)?.printed()
}

struct Evaluator<'a>(&'a dyn Context);

impl Evaluator<'_> {
    fn value(&self, node: &Node) -> Result<Value> {
        let value = match self.path(node)? {
            Some(path) => Value::Text(self.0.variable(&path)?),
            None => self.computed(node)?,
        };
        if let Value::Text(text) = &value {
            check_length(text.len())?;
        }
        Ok(value)
    }

    fn computed(&self, node: &Node) -> Result<Value> {
        match node {
            Node::Literal(value) => Ok(value.clone()),
            Node::Parameter(name) => self.0.parameter(name),
            Node::Name(name) => Err(unknown_name(name)),
            Node::Not(inner) => Ok(Value::Flag(!self.value(inner)?.flag()?)),
            Node::Negative(inner) => self.value(inner)?.negated(),
            Node::Cast(to, inner) => statics::cast(to, self.value(inner)?),
            Node::Binary(operator @ ("&&" | "||"), left, right) => {
                let left = self.value(left)?.flag()?;
                Ok(Value::Flag(if left == (*operator == "||") { left } else { self.value(right)?.flag()? }))
            }
            Node::Binary(operator, left, right) => self.value(left)?.combined(operator, self.value(right)?),
            Node::Choice(test, yes, no) => self.value(if self.value(test)?.flag()? { yes } else { no }),
            Node::Index(inner, place) => self.value(inner)?.item(self.value(place)?.whole()?),
            Node::Member(owner, name, arguments) => {
                let arguments = arguments.iter().flatten().map(|node| self.value(node)).collect::<Result<Vec<_>>>()?;
                match &**owner {
                    Node::Name(class) => statics::member(class, &Call::new(name, &arguments), self.0),
                    owner => self.value(owner)?.member(&Call::new(name, &arguments)),
                }
            }
        }
    }

    /// The parts of `node`, if it names one of the job's variables.
    fn path(&self, node: &Node) -> Result<Option<Vec<String>>> {
        let is_selection = |path: &[String]| path.len() < 6 && path[1].eq_ignore_ascii_case("Fields");
        let (Node::Member(owner, _, None) | Node::Index(owner, _)) = node else { return Ok(None) };
        let mut path = match &**owner {
            Node::Name(root) if VARIABLES.iter().any(|known| known.eq_ignore_ascii_case(root)) => vec![root.clone()],
            owner => match self.path(owner)? {
                Some(path) if is_selection(&path) => path,
                _ => return Ok(None),
            },
        };
        match node {
            Node::Member(_, name, _) => path.push(name.clone()),
            Node::Index(_, place) if path.len() > 1 => match &**place {
                Node::Literal(place) => path.push(place.printed()?),
                _ => return Err("a field or selection is picked by a plain name or number".into()),
            },
            _ => return Ok(None),
        }
        Ok(Some(path))
    }
}

/// The use of a property or method.
struct Call<'a> {
    written: &'a str,
    /// In lower case.
    name: String,
    arguments: &'a [Value],
}

impl<'a> Call<'a> {
    fn new(written: &'a str, arguments: &'a [Value]) -> Self {
        Self { written, name: written.to_ascii_lowercase(), arguments }
    }

    fn parts(&self) -> (&str, &'a [Value]) {
        (&self.name, self.arguments)
    }

    /// For a call that `owner`, whose `members` are parted by blanks, does not answer.
    fn refused(&self, owner: &str, members: &str) -> Fault {
        match members.split_whitespace().find(|member| member.eq_ignore_ascii_case(&self.name)) {
            Some(member) => format!("{owner}.{member} does not take these {} arguments", self.arguments.len()).into(),
            None => format!("{owner} has no {}{}", self.written, guess(&self.name, members.split_whitespace())).into(),
        }
    }
}

fn unknown_name(name: &str) -> Fault {
    let known = || statics::CLASSES.into_iter().chain(VARIABLES);
    match known().find(|known| known.eq_ignore_ascii_case(name)) {
        Some(known) => format!("{known} is no value; name one of its members, as in DateTime.Now").into(),
        None => format!("there is no {name}{}", guess(name, known())).into(),
    }
}

fn check_length(bytes: usize) -> Result<()> {
    if bytes > LONGEST_TEXT { Err(format!("a text grows past {LONGEST_TEXT} bytes").into()) } else { Ok(()) }
}
