//! The grammar, by recursive descent, with the type checks that need no message.

use std::collections::HashSet;

use super::error::{Cause, Fault};
use super::expression::{Comparison, Expression, List, Type};
use super::field::Field;
use super::lexer::{Lexer, Token};
use super::like::Pattern;
use super::number::Operator;
use super::{DEPTH_MAX, literal};

type Parsed<T = Expression> = Result<T, Fault>;

pub(super) fn parse(text: &str) -> Parsed {
    let mut lexer = Lexer::new(text);
    let (token, offset) = lexer.next()?;
    let mut parser = Parser {
        lexer,
        token,
        offset,
        depth: 0,
    };
    let whole = parser.disjunction()?;
    parser.expect(&Token::End, "an operator or the end")?;
    checked(whole, Type::Condition, offset)
}

struct Parser<'t> {
    lexer: Lexer<'t>,
    /// The first token that no rule has taken yet, and where it starts.
    token: Token<'t>,
    offset: usize,
    depth: usize,
}

impl<'t> Parser<'t> {
    fn disjunction(&mut self) -> Parsed {
        self.junction(&Token::Or, Self::conjunction, any)
    }

    fn conjunction(&mut self) -> Parsed {
        self.junction(&Token::And, Self::negation, Expression::All)
    }

    fn junction(
        &mut self,
        keyword: &Token<'_>,
        operand: fn(&mut Self) -> Parsed,
        join: fn(Vec<Expression>) -> Expression,
    ) -> Parsed {
        let start = self.offset;
        let first = operand(self)?;
        if self.token != *keyword {
            return Ok(first);
        }
        let mut conditions = vec![checked(first, Type::Condition, start)?];
        while self.accept(keyword)? {
            conditions.push(self.typed(Type::Condition, operand)?);
        }
        Ok(join(conditions))
    }

    fn negation(&mut self) -> Parsed {
        if !self.accept(&Token::Not)? {
            return self.predicate();
        }
        let condition = self.nested(|parser| parser.typed(Type::Condition, Self::negation))?;
        Ok(Expression::Not(condition.into()))
    }

    fn predicate(&mut self) -> Parsed {
        let start = self.offset;
        let left = self.sum()?;
        match self.token {
            Token::Comparison(comparison) => self.comparison(left, start, comparison),
            Token::Is => self.null_test(left, start),
            Token::Not | Token::Between | Token::In | Token::Like => self.membership(left, start),
            _ => Ok(left),
        }
    }

    fn comparison(&mut self, left: Expression, start: usize, comparison: Comparison) -> Parsed {
        self.advance()?;
        let operands = match comparison.orders() {
            true => [
                checked(left, Type::Number, start)?,
                self.typed(Type::Number, Self::sum)?,
            ],
            // JMS gives an equality of unlike types a value, false, so that is no error.
            false => [left, self.sum()?],
        };
        Ok(Expression::Compare(comparison, operands.into()))
    }

    fn null_test(&mut self, left: Expression, start: usize) -> Parsed {
        let test = Expression::IsNull(field(left, start)?);
        self.advance()?;
        let is_negated = self.accept(&Token::Not)?;
        self.expect(&Token::Null, "NULL")?;
        Ok(negated_if(is_negated, test))
    }

    fn membership(&mut self, left: Expression, start: usize) -> Parsed {
        let is_negated = self.accept(&Token::Not)?;
        let text_field = |left| field(checked(left, Type::Text, start)?, start).map(Box::new);
        let test = if self.accept(&Token::In)? {
            Expression::In(text_field(left)?, self.list()?.into())
        } else if self.accept(&Token::Like)? {
            Expression::Like(text_field(left)?, self.pattern()?.into())
        } else {
            self.expect(&Token::Between, "BETWEEN, IN or LIKE")?;
            return self.range(checked(left, Type::Number, start)?, is_negated);
        };
        Ok(negated_if(is_negated, test))
    }

    fn range(&mut self, value: Expression, is_negated: bool) -> Parsed {
        let low = self.typed(Type::Number, Self::sum)?;
        self.expect(&Token::And, "AND")?;
        let operands = Box::new([value, low, self.typed(Type::Number, Self::sum)?]);
        Ok(match is_negated {
            true => Expression::Outside(operands),
            false => Expression::Between(operands),
        })
    }

    fn list(&mut self) -> Parsed<List> {
        self.expect(&Token::Open, "a list in parentheses")?;
        let mut set = HashSet::from([self.text()?]);
        while self.accept(&Token::Comma)? {
            set.insert(self.text()?);
        }
        self.expect(&Token::Close, "a comma or a closing parenthesis")?;
        Ok(List(set))
    }

    fn pattern(&mut self) -> Parsed<Pattern> {
        let start = self.offset;
        let pattern = self.text()?;
        let escape = match self.accept(&Token::Escape)? {
            true => Some(self.character()?),
            false => None,
        };
        Pattern::new(&pattern, escape).map_err(|cause| cause.at(start))
    }

    fn character(&mut self) -> Parsed<char> {
        let fault = Cause::Expected("a string of one character").at(self.offset);
        self.text()?.parse().map_err(|_| fault)
    }

    fn text(&mut self) -> Parsed<Box<str>> {
        let fault = Cause::Expected("a string in single quotes").at(self.offset);
        match self.advance()? {
            Token::Text(text) => Ok(text),
            _ => Err(fault),
        }
    }

    fn sum(&mut self) -> Parsed {
        self.arithmetic([Operator::Add, Operator::Subtract], Self::product)
    }

    fn product(&mut self) -> Parsed {
        self.arithmetic([Operator::Multiply, Operator::Divide], Self::signed)
    }

    fn arithmetic(&mut self, operators: [Operator; 2], operand: fn(&mut Self) -> Parsed) -> Parsed {
        let start = self.offset;
        let first = operand(self)?;
        let mut steps = Vec::new();
        while let Token::Operator(operator) = self.token
            && operators.contains(&operator)
        {
            self.advance()?;
            steps.push((operator, self.typed(Type::Number, operand)?));
        }
        if steps.is_empty() {
            return Ok(first);
        }
        let first = checked(first, Type::Number, start)?;
        Ok(Expression::Arithmetic(first.into(), steps.into()))
    }

    fn signed(&mut self) -> Parsed {
        let Token::Operator(sign @ (Operator::Add | Operator::Subtract)) = self.token else {
            return self.primary();
        };
        self.advance()?;
        let is_negative = sign == Operator::Subtract;
        if let Token::Number(text) = self.token {
            let start = self.offset;
            self.advance()?;
            return number(text, is_negative, start);
        }
        let operand = self.nested(|parser| parser.typed(Type::Number, Self::signed))?;
        Ok(match is_negative {
            true => Expression::Minus(operand.into()),
            false => Expression::Plus(operand.into()),
        })
    }

    fn primary(&mut self) -> Parsed {
        let start = self.offset;
        match self.advance()? {
            Token::Name(name) => Ok(Expression::Field(Field::named(name))),
            Token::Text(text) => Ok(Expression::Text(text)),
            Token::Number(text) => number(text, false, start),
            Token::Bool(value) => Ok(Expression::Bool(value)),
            Token::Open => {
                let inner = self.nested(Self::disjunction)?;
                self.expect(&Token::Close, "an operator or a closing parenthesis")?;
                Ok(inner)
            }
            Token::Null => Err(Cause::NullAsValue.at(start)),
            _ => Err(Cause::Expected("a name or a value").at(start)),
        }
    }

    fn typed(&mut self, wanted: Type, rule: fn(&mut Self) -> Parsed) -> Parsed {
        let start = self.offset;
        checked(rule(self)?, wanted, start)
    }

    fn nested(&mut self, rule: fn(&mut Self) -> Parsed) -> Parsed {
        if self.depth == DEPTH_MAX {
            return Err(Cause::TooDeep.at(self.offset));
        }
        self.depth += 1;
        let parsed = rule(self);
        self.depth -= 1;
        parsed
    }

    fn advance(&mut self) -> Parsed<Token<'t>> {
        let (next, offset) = self.lexer.next()?;
        self.offset = offset;
        Ok(std::mem::replace(&mut self.token, next))
    }

    fn accept(&mut self, token: &Token<'_>) -> Parsed<bool> {
        let is_next = self.token == *token;
        if is_next {
            self.advance()?;
        }
        Ok(is_next)
    }

    fn expect(&mut self, token: &Token<'_>, description: &'static str) -> Parsed<()> {
        match self.accept(token)? {
            true => Ok(()),
            false => Err(Cause::Expected(description).at(self.offset)),
        }
    }
}

fn checked(expression: Expression, wanted: Type, start: usize) -> Parsed {
    match expression.fixed_type() {
        Some(found) if found != wanted => Err(Cause::WrongType { wanted, found }.at(start)),
        _ => Ok(expression),
    }
}

fn field(expression: Expression, start: usize) -> Parsed<Field> {
    match expression {
        Expression::Field(field) => Ok(field),
        _ => Err(Cause::Expected("a name before IN, LIKE or IS").at(start)),
    }
}

fn number(text: &str, is_negative: bool, start: usize) -> Parsed {
    let number = literal::parse(text, is_negative).map_err(|cause| cause.at(start))?;
    Ok(Expression::Number(number))
}

fn negated_if(is_negated: bool, test: Expression) -> Expression {
    match is_negated {
        true => Expression::Not(test.into()),
        false => test,
    }
}

/// Programs write watch lists as `A = 'x' OR A = 'y' OR ...`. Such a run means what `IN` does, and
/// is compiled to one look-up.
fn any(conditions: Vec<Expression>) -> Expression {
    let mut merged: Vec<Expression> = Vec::new();
    for condition in conditions {
        match (merged.last_mut(), text_equality(&condition)) {
            (Some(Expression::In(listed, list)), Some((field, text))) if **listed == *field => {
                list.0.insert(text.into());
            }
            (Some(last), Some((field, text))) => match text_equality(last) {
                Some((earlier, first)) if earlier == field => {
                    let set = HashSet::from([first.into(), text.into()]);
                    *last = Expression::In(field.clone().into(), List(set).into());
                }
                _ => merged.push(condition),
            },
            _ => merged.push(condition),
        }
    }
    Expression::Any(merged)
}

fn text_equality(condition: &Expression) -> Option<(&Field, &str)> {
    match condition {
        Expression::Compare(Comparison::Equal, operands) => match &**operands {
            [Expression::Field(field), Expression::Text(text)] => Some((field, text)),
            _ => None,
        },
        _ => None,
    }
}
