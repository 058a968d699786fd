//! Goes through a text's documents, each of which is JSON or YAML.

use std::{cell::Cell, iter};

use crate::{
    json::{JsonError, read_json},
    lists::Lists,
    problem::Problem,
    text::Text,
    yaml::{AliasBudget, INVALID_YAML, Origin, parse_yaml_stream, parse_yaml_text},
};

/// Passes on each object of the text.
pub(crate) fn read_documents(
    text: &mut Text<'_>,
    lists: &mut Lists<'_>,
    aliases: &AliasBudget,
) -> Result<(), Problem> {
    while let Some((indent, first)) = next_content(text)? {
        if first != b'{' && first != b'[' {
            read_yaml(text, "", lists, aliases)?;
            continue;
        }
        text.consume(indent);
        let meant_as_json = opens_with_a_quoted_key(text)?;
        match read_json(text, lists) {
            Ok(()) => {}
            Err(JsonError::Other(problem)) => return Err(problem),
            // YAML in flow style starts as JSON does, and kubectl too then tries that.
            Err(JsonError::Syntax { problem, opening }) => {
                read_yaml(text, &opening, lists, aliases).map_err(|of_yaml| {
                    if meant_as_json && of_yaml.cause.starts_with(INVALID_YAML) {
                        problem
                    } else {
                        of_yaml
                    }
                })?;
            }
        }
    }
    Ok(())
}

/// Steps over blank lines, comments, directives and document markers. Returns how many blanks are
/// before the first byte of content, and that byte.
fn next_content(text: &mut Text<'_>) -> Result<Option<(usize, u8)>, Problem> {
    const LOGS: &str = "==== START logs";
    while let Some((indent, first)) = text.find(0, |byte| byte != b' ' && byte != b'\t')? {
        text.find(indent + LOGS.len(), |_| true)?;
        let (line, at_margin) = (&text.rest()[indent..], indent == 0 && text.at().column == 1);
        let length = match first {
            b'\n' | b'\r' => 1,
            b'#' | b'%' if first == b'#' || at_margin => {
                let end = text.find(indent, |byte| byte == b'\n' || byte == b'\r')?;
                end.map_or(text.rest().len(), |(end, _)| end) - indent
            }
            // Files that were joined bring their byte order marks along.
            _ if line.starts_with('\u{feff}') => '\u{feff}'.len_utf8(),
            _ if indent == 0 && (is_marker(line, "---") || is_marker(line, "...")) => 3,
            _ if line.starts_with(LOGS) => {
                let cause = "this is a pod's log; run kubectl cluster-info dump with --output-directory, and name that folder";
                return Err(Problem::at(text.at(), cause));
            }
            _ => return Ok(Some((indent, first))),
        };
        text.consume(indent + length);
    }
    Ok(None)
}

fn is_marker(line: &str, marker: &str) -> bool {
    (line.strip_prefix(marker)).is_some_and(|rest| {
        rest.bytes()
            .next()
            .is_none_or(|byte| byte.is_ascii_whitespace())
    })
}

fn opens_with_a_quoted_key(text: &mut Text<'_>) -> Result<bool, Problem> {
    let first = text.find(0, |byte| {
        !byte.is_ascii_whitespace() && byte != b'{' && byte != b'['
    })?;
    Ok(first.is_some_and(|(_, byte)| byte == b'"'))
}

/// Takes as much of the current document as has been read, and says whether that is all of it.
fn next_part(text: &mut Text<'_>) -> Result<(String, bool), Problem> {
    let end_of = |rest: &str| {
        let mut starts = memchr::memmem::find_iter(rest.as_bytes(), b"\n---").map(|at| at + 1);
        starts.find(|start| rest.len() > start + 3 && is_marker(&rest[*start..], "---"))
    };
    let mut end = end_of(text.rest());
    if end.is_none() {
        text.grow()?;
        end = end_of(text.rest()).or(text.has_ended().then_some(text.rest().len()));
    }
    // The last few bytes may be the start of a marker.
    let length = end.unwrap_or_else(|| {
        text.rest()
            .floor_char_boundary(text.rest().len().saturating_sub(4))
    });
    let part = text.rest()[..length].to_owned();
    text.consume(length);
    Ok((part, end.is_some()))
}

/// Reads `opening`, and the text up to the next document, as YAML.
fn read_yaml(
    text: &mut Text<'_>,
    opening: &str,
    lists: &mut Lists<'_>,
    aliases: &AliasBudget,
) -> Result<(), Problem> {
    let origin = Origin {
        at: text.at(),
        skipped: opening.len(),
    };
    let (mut first, mut ended) = next_part(text)?;
    first.insert_str(0, opening);
    if ended {
        return parse_yaml_text(&first, origin, lists, aliases);
    }
    let failure = Cell::new(None);
    let later = iter::from_fn(|| {
        let part = (!ended).then(|| next_part(text))?;
        let (part, last) = part.map_err(|problem| failure.set(Some(problem))).ok()?;
        ended = last;
        Some(part)
    });
    let characters = iter::once(first)
        .chain(later)
        .fuse()
        .flat_map(|part| part.chars().collect::<Vec<_>>());
    let outcome = parse_yaml_stream(characters, origin, lists, aliases);
    failure.take().map_or(outcome, Err)
}
