//! A regression of this or an earlier night that has been neither undone nor accepted.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// One night's change was over a gate's limit.
    Regression,
    /// The changes of several nights add up to more than the limit.
    Drift,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Kind::Regression => "regression",
            Kind::Drift => "drift",
        }
    }
}

/// Under the names that `--json` gives it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct OpenRegression {
    /// The label of its first night, or `run N` if that had none.
    pub since: String,
    /// That night's number in the history.
    pub run: i64,
    pub kind: Kind,
    /// From the last good revision to the first bad one, as far as the labels tell.
    pub range: String,
    pub gates: Vec<&'static str>,
    /// What was measured, for each gate and target.
    pub findings: Vec<String>,
    /// Those that are still worse, worst first.
    pub methods: Vec<String>,
    /// By how much, for each of `methods`.
    pub parts: Vec<String>,
}
