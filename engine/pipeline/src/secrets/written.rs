//! Passwords that are written out, found by their looks, since a statement that does not parse tells of none.

use std::borrow::Cow;
use std::ops::Range;

const QUOTES: [char; 2] = ['\'', '"'];

/// `text` with a star for each byte of the quoted values that follow a name ending in `password` or `secret`.
pub(super) fn starred(text: &str) -> Cow<'_, str> {
    let (lowered, mut shown) = (text.to_ascii_lowercase(), Cow::from(text));
    for (start, name) in ["password", "secret"].into_iter().flat_map(|name| lowered.match_indices(name)) {
        if let Some(value) = value_of(text, start..start + name.len()) {
            shown.to_mut().replace_range(value.clone(), &"*".repeat(value.len()));
        }
    }
    shown
}

fn value_of(text: &str, name: Range<usize>) -> Option<Range<usize>> {
    let rest = &text[name.end..];
    let rest = rest.strip_prefix(['`', '\'', '"']).unwrap_or(rest).trim_start();
    // A comma or a colon counts only after an option's dotted name: `'password', 'email'` is a list of columns.
    let is_option = text[..name.start].ends_with('.');
    let rest = rest.trim_start_matches(|c| matches!(c, '=' | '>') || is_option && matches!(c, ',' | ':'));
    let rest = rest.trim_start().trim_start_matches('\\');
    let rest = rest.strip_prefix(['r', 'R']).unwrap_or(rest);
    let quote = rest.chars().next().filter(|c| QUOTES.contains(c))?;
    let value = rest.trim_start_matches(quote);
    // The value is empty, or the string ends here to be joined to a secret.
    let after_quotes = rest.trim_start_matches(QUOTES);
    if rest.len() - after_quotes.len() > 1 && after_quotes.starts_with([' ', '\n', ',', ')', ';', '|', '+']) {
        return None;
    }
    // A quote within the password may be the very mistake.
    let line = value.lines().next()?;
    let closes = |at: &usize| line[at + 1..].chars().next().is_none_or(|next| " ,);'\"".contains(next));
    let start = text.len() - value.len();
    Some(start..start + line.match_indices(quote).map(|(at, _)| at).find(closes).unwrap_or(line.len()))
}

#[cfg(test)]
mod tests {
    use super::starred;

    #[test]
    fn a_value_is_starred_however_it_is_spelt() {
        for (text, shown) in [
            ("f(`kafka.ssl.key.PASSWORD` => 'é b' x)", "f(`kafka.ssl.key.PASSWORD` => '****' x)"),
            ("f(password 'it's', a => 'b')", "f(password '****', a => 'b')"),
            (r#"'M required clientSecret="ab" user="c";'"#, r#"'M required clientSecret="**" user="c";'"#),
            (r#""M password=\"ab\";""#, r#""M password=\"***";""#),
            ("'M password=''ab'';'", "'M password=''**'';'"),
            ("password => r'a\\b', x", "password => r'***', x"),
            ("password = 'ab\ncd", "password = '**\ncd"),
            (r#".option("kafka.ssl.key.password", "ab")"#, r#".option("kafka.ssl.key.password", "**")"#),
        ] {
            assert_eq!(starred(text), shown);
        }
    }

    #[test]
    fn what_is_no_password_stays() {
        for text in [
            r#"concat('M password="', secret('kafka', 'password'), '";')"#,
            r#"'M password="' || secret('a', 'b')"#,
            "password => '', a => 'b'",
            "drop('password', 'email')",
            "password = '",
        ] {
            assert_eq!(starred(text), text);
        }
    }
}
