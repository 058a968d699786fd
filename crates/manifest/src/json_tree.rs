//! JSON as a [`Tree`]. serde_json has checked the text, but does not tell where its values are.

use taintgate_model::Str;

use crate::{
    problem::Position,
    tree::{Tree, Value},
};

/// `text` is one valid value, within the limit on depth, that starts at `at`.
pub(crate) fn json_tree(text: &str, at: Position) -> Tree {
    Tokens { rest: text, at }.value()
}

struct Tokens<'a> {
    rest: &'a str,
    at: Position,
}

impl<'a> Tokens<'a> {
    /// Steps over white space, commas and colons, to the first byte of the next token.
    fn peek(&mut self) -> Option<u8> {
        let length = self
            .rest
            .bytes()
            .position(|byte| !b" \t\r\n\x0c,:".contains(&byte))?;
        self.take(length);
        self.rest.bytes().next()
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (token, rest) = self
            .rest
            .split_at_checked(length)
            .unwrap_or((self.rest, ""));
        (self.rest, self.at) = (rest, self.at.after(token));
        token
    }

    /// Steps over the brackets, and calls `member` for what is between them.
    fn members<T>(&mut self, member: impl Fn(&mut Self) -> T) -> Vec<T> {
        let mut members = Vec::new();
        self.take(1);
        while self.peek().is_some_and(|byte| byte != b']' && byte != b'}') {
            members.push(member(self));
        }
        self.take(1);
        members
    }

    fn value(&mut self) -> Tree {
        let (first, at) = (self.peek(), self.at);
        let value = match first {
            Some(b'[') => Value::List(self.members(Self::value)),
            Some(b'{') => Value::map(self.members(|tokens| {
                let (key_at, key) = (Some(tokens.at), tokens.string());
                (
                    key,
                    Tree {
                        key_at,
                        ..tokens.value()
                    },
                )
            })),
            Some(b'"') => Value::String(self.string()),
            _ => {
                let is_end = |c: char| c.is_ascii_whitespace() || ",]}".contains(c);
                match self.take(self.rest.find(is_end).unwrap_or(self.rest.len())) {
                    "null" => Value::Null,
                    word @ ("true" | "false") => Value::Bool(word == "true", word.into()),
                    number => Value::Number(number.into()),
                }
            }
        };
        Tree::new(value, at)
    }

    fn string(&mut self) -> Str {
        let mut escaped = false;
        let length = self.rest.bytes().skip(1).position(|byte| {
            let ends = byte == b'"' && !escaped;
            escaped = byte == b'\\' && !escaped;
            ends
        });
        let quoted = self.take(length.map_or(self.rest.len(), |length| length + 2));
        let bare = quoted
            .get(1..quoted.len().saturating_sub(1))
            .unwrap_or_default();
        // Half of a surrogate pair is valid JSON, and no text; it stays as it is written.
        let unescaped = bare
            .contains('\\')
            .then(|| serde_json::from_str(quoted).ok());
        unescaped.flatten().unwrap_or_else(|| bare.into())
    }
}
