//! Cuts a selector's text into tokens.

use unicode_ident::{is_xid_continue, is_xid_start};

use super::error::{Cause, Fault};
use super::expression::Comparison;
use super::literal;
use super::number::Operator;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'t> {
    Name(Box<str>),
    Text(Box<str>),
    /// Not read yet, since its range depends on a sign before it.
    Number(&'t str),
    Bool(bool),
    Operator(Operator),
    Comparison(Comparison),
    Open,
    Close,
    Comma,
    And,
    Between,
    Escape,
    In,
    Is,
    Like,
    Not,
    Null,
    Or,
    /// A character that starts no token. The parser knows what should have been there.
    Stray,
    End,
}

const KEYWORDS: [(&str, Token<'static>); 11] = [
    ("AND", Token::And),
    ("BETWEEN", Token::Between),
    ("ESCAPE", Token::Escape),
    ("FALSE", Token::Bool(false)),
    ("IN", Token::In),
    ("IS", Token::Is),
    ("LIKE", Token::Like),
    ("NOT", Token::Not),
    ("NULL", Token::Null),
    ("OR", Token::Or),
    ("TRUE", Token::Bool(true)),
];

pub(super) struct Lexer<'t> {
    text: &'t str,
    offset: usize,
}

impl<'t> Lexer<'t> {
    pub(super) fn new(text: &'t str) -> Self {
        Self { text, offset: 0 }
    }

    /// The next token, and the offset that it starts at.
    pub(super) fn next(&mut self) -> Result<(Token<'t>, usize), Fault> {
        let rest = self.text[self.offset..].trim_ascii_start();
        let start = self.text.len() - rest.len();
        let (token, bytes) = first_token(rest).map_err(|cause| cause.at(start))?;
        self.offset = start + bytes;
        Ok((token, start))
    }
}

/// With its length in bytes.
fn first_token(text: &str) -> Result<(Token<'_>, usize), Cause> {
    Ok(match text.as_bytes() {
        [] => (Token::End, 0),
        [b'(', ..] => (Token::Open, 1),
        [b')', ..] => (Token::Close, 1),
        [b',', ..] => (Token::Comma, 1),
        [b'+', ..] => (Token::Operator(Operator::Add), 1),
        [b'-', ..] => (Token::Operator(Operator::Subtract), 1),
        [b'*', ..] => (Token::Operator(Operator::Multiply), 1),
        [b'/', ..] => (Token::Operator(Operator::Divide), 1),
        [b'<', b'>', ..] => (Token::Comparison(Comparison::NotEqual), 2),
        [b'<', b'=', ..] => (Token::Comparison(Comparison::LessOrEqual), 2),
        [b'>', b'=', ..] => (Token::Comparison(Comparison::GreaterOrEqual), 2),
        [b'<', ..] => (Token::Comparison(Comparison::Less), 1),
        [b'>', ..] => (Token::Comparison(Comparison::Greater), 1),
        [b'=', ..] => (Token::Comparison(Comparison::Equal), 1),
        [b'!', b'=', ..] => return Err(Cause::BangEquals),
        [b'\'', ..] => quoted(text, '\'').map(|(text, bytes)| (Token::Text(text), bytes))?,
        [b'"', ..] => quoted(text, '"').map(|(name, bytes)| (Token::Name(name), bytes))?,
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            let bytes = literal::length(text);
            (Token::Number(&text[..bytes]), bytes)
        }
        _ if text.starts_with(starts_name) => word(text),
        _ => (Token::Stray, 0),
    })
}

/// Inside, two quotes stand for one.
fn quoted(text: &str, quote: char) -> Result<(Box<str>, usize), Cause> {
    let mut content = String::new();
    let mut rest = &text[1..];
    loop {
        let (piece, after) = rest.split_once(quote).ok_or(Cause::OpenQuote)?;
        content.push_str(piece);
        match after.strip_prefix(quote) {
            Some(more) => rest = more,
            None => return Ok((content.into(), text.len() - after.len())),
        }
        content.push(quote);
    }
}

fn word(text: &str) -> (Token<'_>, usize) {
    let ends_name = |character| !starts_name(character) && !is_xid_continue(character);
    let word = &text[..text.find(ends_name).unwrap_or(text.len())];
    let keyword = (KEYWORDS.into_iter()).find(|(keyword, _)| word.eq_ignore_ascii_case(keyword));
    let token = keyword.map_or_else(|| Token::Name(word.into()), |(_, token)| token);
    (token, word.len())
}

/// Java adds the underscore and the currency signs to Unicode's letters.
fn starts_name(character: char) -> bool {
    is_xid_start(character) || matches!(character, '_' | '$' | '¢'..='¥' | '\u{20A0}'..='\u{20C0}')
}
