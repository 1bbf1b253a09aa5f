//! The methods of a page, as `page/data.js` reads them.
//!
//! They are stored by column, and each label lists its methods. That is a fraction of the size of an
//! object for each method, and it is the form that filtering needs.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::render::view::{Facet, order};
use crate::subject::Subject;

/// A page never shows more digits than this keeps.
const PRECISION: f64 = 1e6;

#[derive(Default, Serialize)]
pub struct MethodList {
    pub names: Vec<String>,
    ids: Vec<String>,
    columns: Vec<Column>,
    facets: Vec<FacetData>,
    /// The order of a page whose address names none.
    sort: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Count,
    /// A percentage of the whole.
    Share,
    /// These two have a sign, and are bad if it is positive.
    Change,
    Percent,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Column {
    Numbers {
        key: &'static str,
        title: &'static str,
        format: Format,
        values: Vec<Option<f64>>,
    },
    Texts {
        key: &'static str,
        title: &'static str,
        texts: Vec<String>,
        /// Indexes into `texts`.
        values: Vec<usize>,
    },
}

#[derive(Serialize)]
struct FacetData {
    #[serde(skip)]
    facet: Facet,
    key: &'static str,
    title: &'static str,
    offered: bool,
    /// Each label, with its methods.
    labels: Vec<(String, Vec<usize>)>,
}

/// What is shown of a method once it is open.
#[derive(Default, Serialize)]
pub struct Details {
    pub notes: Vec<String>,
    /// Both listings, deflated: a [`crate::patch::Patch`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<String>,
    /// Or one listing, with its source.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stretches: Vec<StretchData>,
}

#[derive(Serialize)]
pub struct StretchData {
    pub place: String,
    pub source: String,
    /// Each with its share of the time, or nothing.
    pub lines: Vec<[String; 2]>,
}

/// Makes a list a column at a time, from one `T` for each method.
pub struct Builder<'a, T> {
    rows: &'a [T],
    list: MethodList,
}

impl<'a, T> Builder<'a, T> {
    /// The script sorts by name through the order of `rows`, so they must be in that order.
    pub fn new(rows: &'a [T], subject: impl Fn(&T) -> &Subject) -> Self {
        let subjects = || rows.iter().map(&subject);
        debug_assert!(subjects().is_sorted_by_key(|it| &it.method));
        let list = MethodList {
            names: subjects().map(|it| it.method.clone()).collect(),
            ids: subjects().map(|it| it.id.clone()).collect(),
            ..MethodList::default()
        };
        let mut builder = Builder { rows, list };
        builder.facet_with_column(Facet::Tier, |row| &subject(row).tier);
        builder.facet_with_column(Facet::Target, |row| subject(row).target.name());
        builder.facet_with_column(Facet::Collection, |row| &subject(row).collection);
        builder
    }

    /// A column in which no method has a value is left out.
    pub fn numbers(
        &mut self,
        key: &'static str,
        title: &'static str,
        format: Format,
        value: impl Fn(&T) -> Option<f64>,
    ) {
        let rounded = |row| Some((value(row)? * PRECISION).round() / PRECISION);
        let values: Vec<Option<f64>> = self.rows.iter().map(rounded).collect();
        if values.iter().any(Option::is_some) {
            self.list.columns.push(Column::Numbers {
                key,
                title,
                format,
                values,
            });
        }
    }

    pub fn texts(&mut self, key: &'static str, title: &'static str, text: impl Fn(&T) -> String) {
        let mut texts = Vec::new();
        let mut indexes: FxHashMap<String, usize> = FxHashMap::default();
        let index_of = |row| {
            *indexes.entry(text(row)).or_insert_with_key(|text| {
                texts.push(text.clone());
                texts.len() - 1
            })
        };
        let values = self.rows.iter().map(index_of).collect();
        self.list.columns.push(Column::Texts {
            key,
            title,
            texts,
            values,
        });
    }

    pub fn facet<L>(&mut self, facet: Facet, labels_of: impl Fn(&'a T) -> L)
    where
        L: IntoIterator<Item: Into<String>>,
    {
        let mut labels: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (index, row) in self.rows.iter().enumerate() {
            for label in labels_of(row) {
                let members = labels.entry(label.into()).or_default();
                if members.last() != Some(&index) {
                    members.push(index);
                }
            }
        }
        let (key, title) = facet.names();
        self.list.facets.push(FacetData {
            facet,
            key,
            title,
            offered: facet.is_offered(),
            labels: labels.into_iter().collect(),
        });
    }

    pub fn facet_with_column(&mut self, facet: Facet, label: impl Fn(&T) -> &str) {
        let (key, title) = facet.names();
        self.texts(key, title, |row| label(row).to_owned());
        self.facet(facet, |row| [label(row)]);
    }

    /// The list is first in the [`order`] of this column.
    pub fn finish(mut self, column: &str, total: f64) -> MethodList {
        self.list.facets.sort_by_key(|it| it.facet);
        self.list.sort = order(column, total);
        self.list
    }
}
