//! Patterns over method and process names.

use serde::{Deserialize, Serialize};

/// A substring, or a glob in which `*` is any text and `?` any character. `Foo:Frob` also finds
/// every instantiation of a generic `Foo`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pattern(pub String);

impl From<String> for Pattern {
    fn from(text: String) -> Self {
        Pattern(text)
    }
}

impl Pattern {
    pub fn matches(&self, name: &str) -> bool {
        let matches = |name: &str| {
            if !self.0.contains(['*', '?']) {
                return name.contains(&self.0);
            }
            // A glob may leave out the namespace and the signature.
            let pattern: Vec<char> = self.0.chars().collect();
            [name, name.split('(').next().unwrap_or(name)]
                .into_iter()
                .any(|name| {
                    let name: Vec<char> = name.chars().collect();
                    let starts = (0..name.len())
                        .filter(|&i| i == 0 || matches!(name[i - 1], '.' | '+' | ':'));
                    starts
                        .into_iter()
                        .any(|start| glob(&pattern, &name[start..]))
                })
        };
        matches(name)
            || name.contains('[')
                && [false, true]
                    .iter()
                    .any(|&arity| matches(&uninstantiated(name, arity)))
    }
}

fn glob(pattern: &[char], name: &[char]) -> bool {
    let mut p = 0;
    let mut n = 0;
    let mut retry = None;
    while n < name.len() {
        match (pattern.get(p), retry) {
            (Some('*'), _) => (p, retry) = (p + 1, Some((p + 1, n))),
            (Some(&c), _) if c == '?' || c == name[n] => (p, n) = (p + 1, n + 1),
            (_, Some((after_star, start))) => {
                (p, n, retry) = (after_star, start + 1, Some((after_star, start + 1)))
            }
            _ => return false,
        }
    }
    pattern[p..].iter().all(|&c| c == '*')
}

/// ``List`1[int]:Add(int)`` as `List:Add(int)`, or with its arity kept.
fn uninstantiated(name: &str, keep_arity: bool) -> String {
    let (head, signature) = name.split_at(name.find('(').unwrap_or(name.len()));
    let mut depth = 0;
    let mut in_arity = false;
    let kept = head.chars().filter(|&c| {
        in_arity = !keep_arity && (c == '`' || in_arity && c.is_ascii_digit());
        depth += i32::from(c == '[') - i32::from(c == ']');
        depth == 0 && c != ']' && !in_arity
    });
    kept.chain(signature.chars()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn substrings_and_globs_see_through_instantiations() {
        let name = "System.Collections.Generic.List`1[System.Int32[]]:Add[long](int):this";
        for found in [
            "List:Add",
            "List`1:Add",
            "Int32[]]:Add",
            "List:A?d",
            "*:Add",
            "List*Add*",
            "List:Add(int)",
            "Ad*",
        ] {
            assert!(Pattern(found.into()).matches(name), "{found}");
        }
        for missed in ["List:Remove", "*:Ad", "ist:A*", "list:add"] {
            assert!(!Pattern(missed.into()).matches(name), "{missed}");
        }
    }
}
