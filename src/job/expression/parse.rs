//! An expression's text as a tree.

use super::{Fault, Result, Value, statics};

const LONGEST: usize = 4_096;
/// Brackets, and also the links of a chain such as `a + b + c`: each is a level of the tree.
const DEEPEST: usize = 64;
/// From the loosest binding to the tightest.
const OPERATORS: [&[&str]; 6] =
    [&["||"], &["&&"], &["==", "!="], &["<=", ">=", "<", ">"], &["+", "-"], &["*", "/", "%"]];

#[derive(Debug)]
pub(super) enum Node {
    Literal(Value),
    Parameter(String),
    Name(String),
    Not(Box<Node>),
    Negative(Box<Node>),
    Cast(String, Box<Node>),
    Binary(&'static str, Box<Node>, Box<Node>),
    /// `iif(…)` and `? :`
    Choice(Box<Node>, Box<Node>, Box<Node>),
    Index(Box<Node>, Box<Node>),
    /// A property has no list of arguments. A constructor is its class's member `new`.
    Member(Box<Node>, String, Option<Vec<Node>>),
}

pub(super) fn parse(code: &str) -> Result<Node> {
    if code.chars().count() > LONGEST {
        return Err(format!("it is longer than {LONGEST} characters").into());
    }
    let mut parser = Parser { rest: code.trim() };
    let node = parser.expression(0)?;
    if parser.rest.is_empty() { Ok(node) } else { Err(parser.unexpected("the end")) }
}

#[derive(Clone, Copy)]
struct Parser<'a> {
    rest: &'a str,
}

fn deeper(depth: usize) -> Result<usize> {
    if depth < DEEPEST {
        Ok(depth + 1)
    } else {
        Err(format!("it is nested or chained more than {DEEPEST} deep").into())
    }
}

impl Node {
    /// A chain grows upwards from its first link, so the parser's own depth does not tell its height.
    fn height(&self) -> usize {
        1 + match self {
            Self::Literal(_) | Self::Parameter(_) | Self::Name(_) => 0,
            Self::Not(inner) | Self::Negative(inner) | Self::Cast(_, inner) => inner.height(),
            Self::Binary(_, one, other) | Self::Index(one, other) => one.height().max(other.height()),
            Self::Choice(test, yes, no) => test.height().max(yes.height()).max(no.height()),
            Self::Member(owner, _, more) => more.iter().flatten().map(Self::height).fold(owner.height(), usize::max),
        }
    }

    fn checked(self) -> Result<Self> {
        deeper(self.height() - 1).map(|_| self)
    }
}

impl<'a> Parser<'a> {
    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        taken
    }

    fn accept(&mut self, symbol: &str) -> bool {
        self.rest.starts_with(symbol) && !self.take(symbol.len()).is_empty()
    }

    fn expect(&mut self, symbol: &str) -> Result<()> {
        if self.accept(symbol) { Ok(()) } else { Err(self.unexpected(symbol)) }
    }

    fn unexpected(&self, wanted: &str) -> Fault {
        let found: String = if self.rest.is_empty() { "the end".into() } else { self.rest.chars().take(20).collect() };
        format!("expected {wanted}, found {found}").into()
    }

    fn word(&mut self) -> Result<&'a str> {
        match self.rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(self.rest.len()) {
            0 => Err(self.unexpected("a value or a name")),
            length => Ok(self.take(length)),
        }
    }

    fn expression(&mut self, depth: usize) -> Result<Node> {
        let depth = deeper(depth)?;
        let test = self.binary(0, depth)?;
        if !self.accept("?") {
            return Ok(test);
        }
        let yes = self.expression(depth)?;
        self.expect(":")?;
        Node::Choice(test.into(), yes.into(), self.expression(depth)?.into()).checked()
    }

    /// Operands, joined by operators of the level `loosest` or tighter.
    fn binary(&mut self, loosest: usize, depth: usize) -> Result<Node> {
        let mut left = self.unary(depth)?;
        let operators =
            || (loosest..OPERATORS.len()).flat_map(|level| OPERATORS[level].iter().map(move |&o| (level, o)));
        while let Some((level, operator)) = operators().find(|(_, operator)| self.accept(operator)) {
            left = Node::Binary(operator, left.into(), self.binary(level + 1, deeper(depth)?)?.into()).checked()?;
        }
        Ok(left)
    }

    fn unary(&mut self, depth: usize) -> Result<Node> {
        if self.accept("-") {
            Ok(Node::Negative(self.unary(deeper(depth)?)?.into()))
        } else if self.accept("+") {
            self.unary(deeper(depth)?)
        } else if self.accept("!") {
            Ok(Node::Not(self.unary(deeper(depth)?)?.into()))
        } else if let Some(to) = self.cast() {
            Ok(Node::Cast(to.into(), self.unary(deeper(depth)?)?.into()))
        } else {
            let first = self.primary(depth)?;
            self.members(first, depth)
        }
    }

    fn cast(&mut self) -> Option<&'a str> {
        let mut ahead = *self;
        let name = ahead.accept("(").then(|| ahead.word().ok())??;
        (statics::is_type(name) && ahead.accept(")")).then(|| *self = ahead).map(|()| name)
    }

    fn members(&mut self, mut node: Node, depth: usize) -> Result<Node> {
        loop {
            node = if self.accept(".") {
                let name = self.word()?.into();
                let arguments = if self.rest.starts_with('(') { Some(self.arguments(depth)?) } else { None };
                Node::Member(node.into(), name, arguments).checked()?
            } else if self.accept("[") {
                let place = self.expression(depth)?;
                self.expect("]")?;
                Node::Index(node.into(), place.into()).checked()?
            } else {
                return Ok(node);
            };
        }
    }

    fn arguments(&mut self, depth: usize) -> Result<Vec<Node>> {
        self.expect("(")?;
        let mut arguments = Vec::new();
        while !self.accept(")") {
            if !arguments.is_empty() && !self.accept(",") {
                return Err(self.unexpected(", or )"));
            }
            arguments.push(self.expression(depth)?);
        }
        Ok(arguments)
    }

    fn primary(&mut self, depth: usize) -> Result<Node> {
        if self.accept("(") {
            let inner = self.expression(depth)?;
            return self.expect(")").map(|()| inner);
        } else if self.accept("@") {
            return Ok(Node::Parameter(self.word()?.into()));
        } else if self.rest.starts_with(['"', '\'']) {
            return self.quoted().map(Node::Literal);
        } else if self.rest.starts_with(|c: char| c.is_ascii_digit()) {
            return self.number().map(Node::Literal);
        }
        let word = self.word()?;
        Ok(match word.to_ascii_lowercase().as_str() {
            "true" => Node::Literal(Value::Flag(true)),
            "false" => Node::Literal(Value::Flag(false)),
            "null" => Node::Literal(Value::Null),
            "system" if self.accept(".") => Node::Name(self.word()?.into()),
            "new" => Node::Member(Node::Name(self.word()?.into()).into(), "new".into(), Some(self.arguments(depth)?)),
            "iif" => match <[Node; 3]>::try_from(self.arguments(depth)?) {
                Ok([test, yes, no]) => Node::Choice(test.into(), yes.into(), no.into()),
                Err(_) => return Err("iif takes a condition, a value if it is true, and a value if it is false".into()),
            },
            _ => Node::Name(word.into()),
        })
    }

    fn number(&mut self) -> Result<Value> {
        let digits = |text: &str| text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len());
        let whole = digits(self.rest);
        let fraction = self.rest[whole..].strip_prefix('.').map_or(0, digits);
        Value::Text(self.take(if fraction > 0 { whole + 1 + fraction } else { whole }).into()).number()
    }

    /// Single quotes hold a character. With more than one they hold text, which spares escapes in TOML.
    fn quoted(&mut self) -> Result<Value> {
        let (mut chars, mut text) = (self.rest.char_indices(), String::new());
        let quote = chars.next().map(|(_, quote)| quote);
        while let Some((at, c)) = chars.next() {
            if Some(c) == quote {
                self.take(at + 1);
                return Ok(text.parse().ok().filter(|_| c == '\'').map_or(Value::Text(text), Value::Char));
            }
            text.push(match (c == '\\').then(|| chars.next()).flatten().map(|(_, escaped)| escaped) {
                None => c,
                Some('n') => '\n',
                Some('r') => '\r',
                Some('t') => '\t',
                Some(plain @ ('\\' | '"' | '\'')) => plain,
                Some(other) => return Err(format!("\\{other} has no meaning; write \\\\ for a backslash").into()),
            });
        }
        Err("a quote is left open".into())
    }
}
