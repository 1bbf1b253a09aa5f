//! What a listing can say about each instruction: its statement, its block, its time, and the
//! field or method that it stands for.

use jit_ee::CorInfoType;
use jit_il::Il;

use super::analysis::{Analysis, Statement};
use super::inlined::Position;
use super::kind::{Finding, Kind};
use super::origins::{is_instance_field, token_of};
use crate::isa::effects::FieldAccess;
use crate::score;
use crate::text::plain_method;

/// Where an array or a string keeps its length.
const LENGTH: FieldAccess = FieldAccess {
    offset: 8,
    bytes: 4,
};

/// Everything that the analysis of one compile tells.
#[derive(Clone, Debug, Default)]
pub struct Insight {
    pub findings: Vec<Finding>,
    /// One for each instruction.
    pub notes: Vec<Note>,
}

#[derive(Clone, Debug, Default)]
pub struct Note {
    /// Set where it is not that of the instruction before.
    pub statement: Option<Statement>,
    pub remark: Option<String>,
    /// How often its block runs in one call.
    pub weight: f64,
    pub loop_depth: usize,
    pub starts_loop: bool,
    pub millis: u64,
}

impl Statement {
    /// `Cart.cs:40, in List<int>.Add`
    pub fn describe(&self) -> String {
        let place = match &self.source {
            Some(source) => source.brief(),
            None => format!("IL_{:04x}", self.il_offset),
        };
        match &self.inlined_from {
            Some(method) => format!("{place}, in {}", plain_method(method)),
            None => place,
        }
    }
}

impl Note {
    /// `loop, depth 2, weight 64`, for the label before the instruction.
    pub fn block(&self) -> String {
        let weight = match self.weight {
            ..0.005 => "rarely run".to_owned(),
            ..9.95 => format!("weight {}", (self.weight * 100.0).round() / 100.0),
            _ => format!("weight {:.0}", self.weight),
        };
        match (self.starts_loop, self.loop_depth) {
            (true, 1) => format!("loop, {weight}"),
            (true, depth) => format!("loop, depth {depth}, {weight}"),
            (false, 0) => weight,
            (false, _) => format!("in a loop, {weight}"),
        }
    }
}

impl Analysis<'_> {
    pub fn insight(&self) -> Insight {
        Insight {
            findings: self.findings(),
            notes: self.notes(),
        }
    }

    fn notes(&self) -> Vec<Note> {
        let weights = score::block_weights(&self.graph, self.setting.counts);
        let mut positions = self.inlined.statement_of.clone();
        let mut notes = Vec::with_capacity(self.millis.len());
        for (number, block) in self.graph.blocks.iter().enumerate() {
            let loop_depth = self.graph.loops_of(number).count();
            notes.extend(block.instructions.clone().map(|index| Note {
                statement: None,
                remark: self.field_name(index),
                weight: weights[number],
                loop_depth,
                starts_loop: block.is_header,
                millis: self.millis[index],
            }));
        }
        for (site, origin) in &self.sites {
            let finding = self.finding(site, *origin);
            notes[site.index].remark = finding.and_then(|finding| match finding.kind {
                // The instruction names the callee already.
                Kind::NotInlined => finding
                    .remark
                    .map(|reason| format!("not inlined: {reason}")),
                kind => Some(kind.describe(&finding.subject)),
            });
            if let Some(origin) = origin {
                positions[site.index..self.end_of_run(site.index, origin.position)]
                    .fill(Some(origin.position));
            }
        }

        let mut last_position = None;
        let mut last_text = String::new();
        for (note, position) in notes.iter_mut().zip(positions) {
            let Some(position) = position.filter(|_| position != last_position) else {
                continue;
            };
            last_position = Some(position);
            let statement = self.statement(position);
            let text = statement.describe();
            if text != last_text {
                note.statement = Some(statement);
                last_text = text;
            }
        }
        notes
    }

    /// Where the code that goes with a site's origin ends. An origin further on in the site's own
    /// stretch shows that the code has got that far, until the next statement or label.
    fn end_of_run(&self, site: usize, origin: Position) -> usize {
        let statements = &self.inlined.statement_of;
        let is_ahead =
            statements[site].is_some_and(|it| self.inlined.stretch(it).contains(&origin));
        let continues = |&index: &usize| {
            let number = self.graph.block_of(index);
            let block = &self.graph.blocks[number];
            let falls_in =
                block.instructions.start != index || block.predecessors[..] == [number - 1];
            is_ahead && falls_in && statements[index] == statements[site]
        };
        site + 1 + (site + 1..statements.len()).take_while(continues).count()
    }

    /// The code does not say which class a register points to. So a field is named only if no other
    /// access of the statement has the same offset and size.
    fn field_name(&self, index: usize) -> Option<String> {
        let access = self.steps[index].access?;
        let start = self.inlined.statement_of[index]?;
        let mut found: Option<&str> = None;
        for position in self.inlined.whole_statement(start) {
            let il = self.inlined.operations[position].il;
            let is_call = matches!(il, Il::Call(_) | Il::CallVirt(_) | Il::NewObj(_));
            if is_call && !self.inlined.is_whole || access == LENGTH && self.reads_length(position)
            {
                return None;
            }
            for name in self.fields_at(position, access) {
                if found.replace(name).is_some_and(|other| other != name) {
                    return None;
                }
            }
        }
        let name = found.filter(|name| !name.is_empty())?;
        // C# keeps a property, or a captured parameter, in `<Name>` and a suffix.
        let generated = name.strip_prefix('<').and_then(|rest| rest.split_once('>'));
        let written = generated
            .map(|(inner, _)| inner)
            .filter(|it| !it.is_empty());
        Some(format!("field {}", written.unwrap_or(name)))
    }

    fn reads_length(&self, position: Position) -> bool {
        match self.inlined.operations[position].il {
            Il::LdLen | Il::LdElem(_) | Il::StElem(_) => true,
            Il::LdElemA(_) | Il::LdElemAny(_) | Il::StElemAny(_) => true,
            Il::Call(token) | Il::CallVirt(token) => {
                let mut meanings = self.inlined.resolve(position, token).iter();
                meanings.any(|it| {
                    self.setting
                        .facts
                        .name(it.method.0)
                        .starts_with("System.String:")
                })
            }
            _ => false,
        }
    }

    /// The names of the fields that an IL instruction may reach by this access.
    fn fields_at(&self, position: Position, access: FieldAccess) -> impl Iterator<Item = &str> {
        let facts = self.setting.facts;
        let il = self.inlined.operations[position].il;
        let token = token_of(il).filter(|_| is_instance_field(il));
        let meanings = token.map_or(&[][..], |token| self.inlined.resolve(position, token));
        meanings.iter().filter_map(move |token| {
            let field = facts.fields.get(&token.field)?;
            let is_it =
                field.offset == access.offset && size_of_type(field.ty) == Some(access.bytes);
            is_it.then(|| {
                self.setting
                    .sources
                    .field_name(token.field)
                    .unwrap_or_default()
            })
        })
    }
}

fn size_of_type(ty: CorInfoType) -> Option<u32> {
    match ty {
        CorInfoType::BOOL | CorInfoType::BYTE | CorInfoType::UBYTE => Some(1),
        CorInfoType::CHAR | CorInfoType::SHORT | CorInfoType::USHORT => Some(2),
        CorInfoType::INT | CorInfoType::UINT | CorInfoType::FLOAT => Some(4),
        CorInfoType::VALUECLASS => None,
        _ => Some(8),
    }
}
