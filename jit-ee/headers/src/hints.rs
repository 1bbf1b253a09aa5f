//! What headers cannot say: the extent and the direction of a pointer, and the kind of a call.

use anyhow::{Context, Result, anyhow, ensure};
use jit_ee::description::{CallKind, Count, Description, Direction, Hint};
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// A file of hints. `docs/runtime-main.md` describes it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Hints {
    calls: BTreeMap<String, CallHints>,
    structs: BTreeMap<String, Pointers>,
    #[serde(skip)]
    path: PathBuf,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct CallHints {
    kind: Option<CallKind>,
    parameters: Pointers,
}

type Pointers = BTreeMap<String, Pointer>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Pointer {
    direction: Option<Direction>,
    count: Option<Counted>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a count is a number or a name")]
enum Counted {
    Fixed(u32),
    Named(String),
}

impl Pointer {
    /// A hint that is there already stays.
    fn add_to(&self, hint: &mut Hint) {
        if *hint == Hint::default() {
            hint.direction = self.direction;
            hint.count = self.count.as_ref().map(|count| match count {
                Counted::Fixed(count) => Count::Fixed(*count),
                Counted::Named(name) => Count::Named(name.clone()),
            });
        }
    }
}

/// Gives each pointer its hint. Returns the names of those that are not among `places`.
fn add_all<'a, 'b>(
    pointers: &'a Pointers,
    places: impl Iterator<Item = (&'b String, &'b mut Hint)>,
) -> Vec<&'a String> {
    let mut places: BTreeMap<_, _> = places.collect();
    let mut unplaced = Vec::new();
    for (name, pointer) in pointers {
        match places.get_mut(name) {
            Some(hint) => pointer.add_to(hint),
            None => unplaced.push(name),
        }
    }
    unplaced
}

impl Hints {
    pub fn read(path: &Path) -> Result<Hints> {
        let shown = path.display();
        let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {shown}"))?;
        let hints: Hints = toml::from_str(&text).map_err(|error| {
            let start = error.span().map_or(0, |span| span.start);
            let line = 1 + text[..start].matches('\n').count();
            anyhow!("{shown}, line {line}: {}", error.message())
        })?;
        let path = path.to_owned();
        Ok(Hints { path, ..hints })
    }

    /// Those of the interfaces that spmi has been read against.
    pub(crate) fn known() -> Hints {
        toml::from_str(include_str!("known.toml")).expect("the built-in hints are valid")
    }

    /// Fails if a hint is about something that a call or a struct of the interface lacks. A file
    /// may outlive a whole call or struct.
    pub(crate) fn apply(&self, description: &mut Description) -> Result<()> {
        let misfits = self.apply_where_they_fit(description);
        ensure!(
            misfits.is_empty(),
            "{}: {}",
            self.path.display(),
            misfits.join("; ")
        );
        Ok(())
    }

    /// Returns what is wrong with the others.
    pub(crate) fn apply_where_they_fit(&self, description: &mut Description) -> Vec<String> {
        let mut misfits = Vec::new();
        for call in &mut description.calls {
            let Some(hints) = self.calls.get(&call.name) else {
                continue;
            };
            call.kind = call.kind.or(hints.kind);
            let pointers = call.parameters.iter_mut().filter(|it| it.ty.pointers > 0);
            let places = pointers.map(|it| (&it.name, &mut it.hint));
            for name in add_all(&hints.parameters, places) {
                misfits.push(format!("{} has no pointer parameter `{name}`", call.name));
            }
        }
        for (owner, layout) in &mut description.structs {
            let Some(hints) = self.structs.get(owner) else {
                continue;
            };
            let pointers = layout.fields.iter_mut().filter(|it| it.ty.pointers > 0);
            for name in add_all(hints, pointers.map(|it| (&it.name, &mut it.hint))) {
                misfits.push(format!("{owner} has no pointer field `{name}`"));
            }
        }
        misfits
    }
}
