//! The parts of a page, and the file that they make.

use std::collections::BTreeMap;

use anyhow::Result;
use askama::Template;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;

use super::histogram::Histogram;
use super::list::{Details, MethodList};
use crate::render::tables::{Cell, Table};

/// The most rows that a table holds. The list of methods has the rest.
pub const TABLE_ROWS: usize = 200;
/// How many rows a table shows until it is unfolded.
const FOLDED_ROWS: usize = 6;
/// How many methods' details are parsed at a time.
const DETAILS_PER_BLOCK: usize = 256;

/// The script's modules, by the names that they import each other by.
const MODULES: [(&str, &str); 8] = [
    ("#address", include_str!("../../../page/address.js")),
    ("#data", include_str!("../../../page/data.js")),
    ("#dom", include_str!("../../../page/dom.js")),
    ("#filters", include_str!("../../../page/filters.js")),
    ("#listing", include_str!("../../../page/listing.js")),
    ("#main", include_str!("../../../page/main.js")),
    ("#query", include_str!("../../../page/query.js")),
    ("#table", include_str!("../../../page/table.js")),
];

/// One of the numbers that a page opens with.
pub struct Figure {
    pub title: &'static str,
    pub value: Cell,
    pub remark: String,
}

#[derive(Template)]
#[template(path = "report.html")]
pub struct Page {
    /// A verdict, or the command's name.
    pub title: &'static str,
    pub headline: String,
    /// How much was not compared, and the cure.
    pub warnings: Vec<String>,
    pub figures: Vec<Figure>,
    /// What was compared, each with its role.
    pub inputs: Vec<(&'static str, String)>,
    pub notes: Vec<String>,
    pub above: Vec<Table>,
    pub histograms: Vec<Histogram>,
    pub list: MethodList,
    /// For each method of the list.
    pub details: Vec<Details>,
    pub below: Vec<Table>,
}

impl Page {
    pub fn into_html(self) -> Result<String> {
        Ok(self.render()?)
    }

    /// Modules keep their imports, with no bundler, because each has an address that holds it.
    fn import_map(&self) -> String {
        let address = |text| {
            format!(
                "data:text/javascript;base64,{}",
                BASE64_STANDARD.encode(text)
            )
        };
        let imports = BTreeMap::from(MODULES.map(|(name, text)| (name, address(text))));
        script_text(&BTreeMap::from([("imports", imports)]))
    }

    fn detail_blocks(&self) -> impl Iterator<Item = String> {
        let blocks = self.details.chunks(DETAILS_PER_BLOCK);
        blocks.map(|block| script_text(&block))
    }
}

/// JSON without a `<`, so that nothing in it can end its script element.
fn script_text(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("maps of the page have strings for keys");
    json.replace('<', "\\u003c")
}
