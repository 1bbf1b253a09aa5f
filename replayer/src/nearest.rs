//! Suggestions for a name that matched nothing.

use std::collections::BTreeSet;

const SUGGESTIONS: usize = 4;

/// `List:Add` for ``System.Collections.Generic.List`1[int]:Add(int):this``.
pub fn short_method_name(method: &str) -> String {
    let name = method.split('(').next().unwrap_or_default();
    let (class, method) = name.split_once(':').unwrap_or(("", name));
    let [class, method] = [class, method].map(|name| name.split(['`', '[']).next().unwrap_or(name));
    let class = class.rsplit(['.', '+']).next().unwrap_or(class);
    format!("{class}:{method}")
}

/// The few names that are most like `wanted`, with commas between.
pub fn nearest_names(wanted: &str, names: impl IntoIterator<Item = String>) -> String {
    let wanted = wanted.to_lowercase();
    let distance = |name: &str| strsim::levenshtein(&name.to_lowercase(), &wanted);
    let mut names = Vec::from_iter(BTreeSet::from_iter(names));
    names.sort_by_cached_key(|name| name.split(':').chain([name.as_str()]).map(distance).min());
    names.truncate(SUGGESTIONS);
    names.join(", ")
}
