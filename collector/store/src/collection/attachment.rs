//! What belongs to a process and not to one of its contexts: attachments, and the survey, which is
//! stored as attachments of one kind.

use super::frame;
use super::packing::{Packed, Packer, Unpacked};
use crate::encoding::{decode, encode};
use crate::{Attachment, Surveyed};
use anyhow::{Result, ensure};
use jit_ee::record::Entry;
use serde::{Deserialize, Serialize};

pub const SURVEY_KIND: &str = "survey";

/// The process is repeated here so that a damaged row cannot give it to another.
#[derive(Serialize, Deserialize)]
struct StoredAttachment {
    process: u64,
    attachment: Attachment,
}

pub(super) fn compress(process: u64, attachment: Attachment) -> Result<Vec<u8>> {
    frame::compress(&StoredAttachment {
        process,
        attachment,
    })
}

pub(super) fn decompress(process: u64, kind: &str, bytes: &[u8]) -> Result<Attachment> {
    let stored: StoredAttachment = frame::decompress(bytes)?;
    ensure!(
        stored.process == process && stored.attachment.kind == kind,
        "it is not what its row says"
    );
    Ok(stored.attachment)
}

#[derive(Serialize, Deserialize)]
struct StoredSurvey {
    moments: Vec<u32>,
    records: Packed,
}

/// One stretch of a process's survey.
pub struct SurveyPart {
    moments: Vec<u32>,
    records: Unpacked,
}

impl SurveyPart {
    pub(super) fn pack(surveyed: &[Surveyed]) -> Attachment {
        let mut packer = Packer::new(surveyed.iter().map(|step| step.record.0.len()).sum());
        for step in surveyed {
            packer.add(&step.record);
        }
        let stored = StoredSurvey {
            moments: surveyed.iter().map(|step| step.moment).collect(),
            records: packer.finish(),
        };
        Attachment {
            kind: SURVEY_KIND.into(),
            bytes: encode(&stored),
        }
    }

    pub fn unpack(attachment: &Attachment) -> Result<SurveyPart> {
        let stored: StoredSurvey = decode(&attachment.bytes)?;
        let records = stored.records.unpack()?;
        ensure!(
            records.len() == stored.moments.len(),
            "its parts do not fit together"
        );
        Ok(SurveyPart {
            moments: stored.moments,
            records,
        })
    }

    /// Each entry, with the moment at which the runtime gave that answer.
    pub fn entries(&self) -> impl Iterator<Item = (u32, Entry<'_>)> {
        let steps = self.moments.iter().enumerate();
        steps.flat_map(|(step, &moment)| {
            self.records.entries(step).map(move |entry| (moment, entry))
        })
    }
}
