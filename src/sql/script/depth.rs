//! Refuses SQL whose tree would be too deep. `a OR b OR …` and `… UNION …` are as deep as they are long, the parser's own
//! limit counts only brackets, and planning a very deep tree overflows the stack. So does dropping it, so the tokens are
//! checked before there is one.

use datafusion::common::{Result, plan_err};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan};

const LONGEST_CHAIN: usize = 1_000;
/// For the operators within the links of such a chain, as in `a = 1 OR a = 2`.
const SLACK: usize = 50;

// How tightly a token binds. All of the parser's own operators bind more tightly than these.
const BRACKET: u8 = 0;
const STATEMENT: u8 = 1;
const RELATION: u8 = 2;
const LIST: u8 = 3;

#[derive(Default)]
struct Tree {
    /// The operators and brackets that wait for their right side, each with the height of its left.
    open: Vec<(u8, usize)>,
    /// The height of what came after the last of them.
    height: usize,
}

impl Tree {
    /// Completes the operators that bind at least as tightly as `binding`.
    fn reduce(&mut self, binding: u8) -> Result<()> {
        while let Some((own, left)) = self.open.pop_if(|(own, _)| *own >= binding) {
            self.height = self.height.max(left) + usize::from(own == RELATION || own > LIST);
        }
        if self.height > LONGEST_CHAIN + SLACK {
            return plan_err!("the SQL chains over {LONGEST_CHAIN} operators; use IN, or join to a table of values");
        }
        Ok(())
    }

    fn push(&mut self, binding: u8) {
        self.open.push((binding, std::mem::take(&mut self.height)));
    }

    fn operator(&mut self, binding: u8) -> Result<()> {
        self.reduce(binding).map(|()| self.push(binding))
    }

    fn close_bracket(&mut self) -> Result<()> {
        self.reduce(STATEMENT)?;
        self.height = self.height.max(self.open.pop().map_or(0, |(_, left)| left));
        Ok(())
    }
}

/// Gives the tokens back if they pass.
pub fn checked(tokens: Vec<TokenWithSpan>) -> Result<Vec<TokenWithSpan>> {
    let (mut parser, mut tree) = (Parser::new(&GenericDialect).with_tokens_with_locations(tokens), Tree::default());
    loop {
        let (token, binding) = (&parser.peek_token_ref().token, parser.get_next_precedence()?);
        let keyword = if let Token::Word(word) = token { word.keyword } else { Keyword::NoKeyword };
        match (token, keyword) {
            (Token::EOF, _) => break,
            (Token::LParen | Token::LBrace, _) | (_, Keyword::CASE) => tree.push(BRACKET),
            (Token::LBracket, _) => tree.operator(binding).map(|()| tree.push(BRACKET))?,
            (Token::RParen | Token::RBrace | Token::RBracket, _) | (_, Keyword::END) => tree.close_bracket()?,
            (Token::SemiColon, _) => tree.operator(STATEMENT)?,
            (_, Keyword::UNION | Keyword::INTERSECT | Keyword::EXCEPT | Keyword::JOIN) => tree.operator(RELATION)?,
            (Token::Comma, _) | (_, Keyword::WHEN) => tree.operator(LIST)?,
            _ if binding > LIST => tree.operator(binding)?,
            _ => {}
        }
        parser.advance_token();
    }
    tree.reduce(BRACKET).map(|()| parser.into_tokens())
}
