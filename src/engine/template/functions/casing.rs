//! sprig's functions on the case of letters and on words, with the oddities of the libraries behind them.

use super::unicode::{is_digit, is_letter, is_lower, is_punctuation, is_upper, lower, upper};
use super::{Call, Function, Outcome, Value, reads};

pub(super) static TABLE: &[Function] = &[
    reads("upper", 1..=1, |call| mapped(call, |_, c| upper(c))),
    reads("lower", 1..=1, |call| mapped(call, |_, c| lower(c))),
    reads("title", 1..=1, |call| mapped(call, |before, c| if parts_words(before) { upper(c) } else { c })),
    reads("untitle", 1..=1, |call| mapped(call, |before, c| if before.is_whitespace() { lower(c) } else { c })),
    reads("swapcase", 1..=1, |call| mapped(call, |_, c| if is_lower(c) { upper(c) } else { lower(c) })),
    reads("camelcase", 1..=1, |call| Ok(pascal_case(&paid(call)?).into())),
    reads("snakecase", 1..=1, |call| Ok(lower_case(&paid(call)?, '_').into())),
    reads("kebabcase", 1..=1, |call| Ok(lower_case(&paid(call)?, '-').into())),
    // These two take each byte for a character.
    reads("nospace", 1..=1, |call| {
        let text = call.text(0)?;
        call.spend(text.len())?;
        let kept = || text.iter().map(|&byte| char::from(byte)).filter(|c| !c.is_whitespace());
        Ok(if kept().count() == text.len() { text.clone().into() } else { kept().collect::<String>().into() })
    }),
    reads("initials", 1..=1, |call| {
        let text = call.text(0)?;
        call.spend(text.len())?;
        let words = text.split(|&byte| char::from(byte).is_whitespace());
        Ok(words.filter_map(|word| word.first().copied().map(char::from)).collect::<String>().into())
    }),
];

fn paid(call: &mut Call<'_>) -> Outcome<Vec<char>> {
    let text = call.text(0)?;
    call.spend(8 * text.len()).map(|()| text.to_str().chars().collect())
}

/// `change` gets the character before, and the one to change.
fn mapped(call: &mut Call<'_>, change: fn(char, char) -> char) -> Outcome<Value> {
    let text = call.text(0)?;
    call.spend(2 * text.len())?;
    let mut before = ' ';
    Ok(text.to_str().chars().map(|c| change(std::mem::replace(&mut before, c), c)).collect::<String>().into())
}

fn parts_words(c: char) -> bool {
    !(is_letter(c) || is_digit(c) || c == '_') && (c.is_ascii() || c.is_whitespace())
}

fn is_connector(c: char) -> bool {
    c == '-' || c == '_' || c.is_whitespace()
}

fn pascal_case(text: &[char]) -> String {
    let (lead, rest) = text.split_at(text.iter().take_while(|&&c| is_connector(c)).count());
    let mut out = String::from_iter(lead);
    if rest.is_empty() {
        out.extend(lead.last());
    }
    let (mut is_start, mut is_shouting) = (true, false);
    for (position, &c) in rest.iter().enumerate() {
        if is_connector(c) {
            // Only the last of a run is dropped, and none at the end.
            out.extend(rest.get(position + 1).is_none_or(|&next| is_connector(next)).then_some(c));
        } else {
            is_shouting = (is_start || is_shouting) && is_upper(c);
            out.push(match is_start {
                true => upper(c),
                false if is_shouting => lower(c),
                false => c,
            });
        }
        is_start = is_connector(c);
    }
    out
}

#[derive(Clone, Copy, PartialEq)]
enum Word {
    Capital,
    Small,
    Number,
    Connector,
    Punctuation,
    Other,
}

/// Chinese characters do not count.
fn is_alphabetic(c: char) -> bool {
    is_letter(c) && !matches!(c, '\u{3400}'..='\u{4d85}' | '\u{4e00}'..='\u{9fcc}' | '\u{20000}'..='\u{2b81d}')
}

/// The kind and the length of the word that `text` starts with.
fn first_word(text: &[char]) -> (Word, usize) {
    let run = |fits: &dyn Fn(char) -> bool| 1 + text[1..].iter().take_while(|&&c| fits(c)).count();
    let is_small = |c: char| is_alphabetic(c) && !is_upper(c);
    match text[0] {
        c if is_connector(c) => (Word::Connector, run(&is_connector)),
        c if is_punctuation(c) => (Word::Punctuation, run(&is_punctuation)),
        c if is_upper(c) => match run(&is_upper) {
            1 => (Word::Capital, run(&is_small)),
            // The last capital of `HTTPServer` starts the next word.
            length => (Word::Capital, length - usize::from(text.get(length).is_some_and(|&c| is_alphabetic(c)))),
        },
        c if is_alphabetic(c) => (Word::Small, run(&is_small)),
        c if c.is_numeric() => (Word::Number, run(&char::is_numeric)),
        _ => (Word::Other, run(&|c| !(is_connector(c) || is_alphabetic(c) || c.is_numeric() || is_punctuation(c)))),
    }
}

fn lower_case(mut text: &[char], connector: char) -> String {
    let mut out = String::new();
    let mut words = std::iter::from_fn(|| {
        let (kind, length) = (!text.is_empty()).then(|| first_word(text))?;
        Some((kind, text.split_off(..length)?))
    })
    .peekable();
    // Small letters and digits stick to a number before them.
    let (mut before, mut is_in_number) = (Word::Connector, false);
    while let Some((kind, word)) = words.next() {
        let is_apart = |kind: Word| matches!(kind, Word::Connector | Word::Punctuation);
        let sticks = is_in_number && matches!(kind, Word::Small | Word::Number);
        // A number belongs to the word before it, unless small letters follow.
        let is_suffix = kind == Word::Number
            && !(is_apart(before) || is_in_number)
            && words.peek().is_none_or(|(next, _)| *next != Word::Small);
        out.extend((!(is_apart(before) || is_apart(kind) || sticks || is_suffix)).then_some(connector));
        out.extend(word.iter().map(|&c| match kind {
            Word::Connector => connector,
            Word::Capital => lower(c),
            _ => c,
        }));
        (before, is_in_number) = (kind, sticks || kind == Word::Number);
    }
    out
}
