//! What a page shows: its filters, its order and the method that is open. A link is a view written
//! as an address, which `page/address.js` reads.

use crate::subject::Subject;

/// A way to narrow the list of methods. A method has any number of labels in each. They stand
/// beside the list in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Facet {
    Gate,
    Target,
    Tier,
    Collection,
    Cause,
    Finding,
    Loop,
    Size,
    Score,
    Assembly,
    Outcome,
    Reason,
    Runs,
    SizeRange,
    ScoreRange,
}

impl Facet {
    /// Its name in an address, and on the page.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Facet::Gate => ("gate", "Gate"),
            Facet::Cause => ("cause", "Cause"),
            Facet::Finding => ("finding", "Finding"),
            Facet::Loop => ("loop", "Loops"),
            Facet::Size => ("size", "Code size"),
            Facet::Score => ("score", "Perf score"),
            Facet::Target => ("target", "Target"),
            Facet::Tier => ("tier", "Tier"),
            Facet::Collection => ("collection", "Collection"),
            Facet::Assembly => ("assembly", "Assembly"),
            Facet::Outcome => ("outcome", "Outcome"),
            Facet::Reason => ("reason", "Reason"),
            Facet::Runs => ("runs", "Runs"),
            Facet::SizeRange => ("size-range", "Change in size"),
            Facet::ScoreRange => ("score-range", "Change in score"),
        }
    }

    /// Whether it stands beside the list. The others are reached by links only.
    pub fn is_offered(self) -> bool {
        !matches!(self, Facet::SizeRange | Facet::ScoreRange)
    }
}

/// The labels that both the list of methods and the links to it use.
pub mod label {
    pub const DIFFERENT: &str = "different";
    pub const NOT_COMPARED: &str = "not compared";
    pub const SMALLER: &str = "smaller";
    pub const LARGER: &str = "larger";
    pub const BRIEFLY: &str = "briefly";
    pub const TO_THE_END: &str = "to the end";
    pub const COST_MOVED: &str = "other compile cost";
    pub const NEWLY_MISMATCHED: &str = "newly mismatched";
    pub const IN_A_LOOP: &str = "has a finding in a loop";
}

/// The keys of the columns that links sort by.
pub mod column {
    pub const BYTES: &str = "bytes";
    pub const SCORE: &str = "score";
    pub const TIME: &str = "time";
    pub const COST: &str = "cost";
}

/// With the greatest first; or the least, if `total` is negative. So a sum leads to the methods that
/// make most of it.
pub fn order(column: &str, total: f64) -> String {
    let direction = if total < 0.0 { "" } else { "-" };
    format!("{direction}{column}")
}

/// The default is every method, in the page's own order.
#[derive(Clone, Debug, Default)]
pub struct View(Vec<(&'static str, String)>);

impl View {
    pub fn of(facet: Facet, label: &str) -> View {
        View::default().with(facet, label)
    }

    /// One context's listing.
    pub fn opening(subject: &Subject) -> View {
        let key = format!("{} {} {}", subject.id, subject.target, subject.collection);
        View(vec![("open", key)])
    }

    /// Labels of one facet widen the view, and those of another narrow it.
    pub fn with(&self, facet: Facet, label: &str) -> View {
        self.and(facet.names().0, label.to_owned())
    }

    pub fn sorted_by(&self, column: &str, total: f64) -> View {
        self.and("sort", order(column, total))
    }

    fn and(&self, key: &'static str, value: String) -> View {
        let mut view = self.clone();
        view.0.push((key, value));
        view
    }

    pub fn href(&self) -> String {
        let mut address = form_urlencoded::Serializer::new(String::new());
        format!("#{}", address.extend_pairs(&self.0).finish())
    }
}
