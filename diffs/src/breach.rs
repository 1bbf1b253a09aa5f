//! A gate that did not pass, and the methods to blame.

use crate::subject::Subject;

pub struct Breach<'a> {
    /// Its key in `spmi.toml`, or its kind in `--fail-on`.
    pub name: &'static str,
    /// What was measured, and the limit.
    pub finding: String,
    /// The methods responsible, worst first, each with its part.
    pub methods: Vec<(&'a Subject, String)>,
}

/// A method's part in a breach: its weight, and that in words.
pub(crate) type Blame<'a> = (f64, &'a Subject, String);

impl<'a> Breach<'a> {
    pub(crate) fn new(name: &'static str, finding: String, mut blamed: Vec<Blame<'a>>) -> Self {
        blamed.retain(|(weight, ..)| *weight > 0.0);
        blamed.sort_by(|one, other| other.0.total_cmp(&one.0));
        let methods = blamed.into_iter().map(|(_, subject, part)| (subject, part));
        Breach {
            name,
            finding,
            methods: methods.collect(),
        }
    }
}
