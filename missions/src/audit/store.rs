//! Puts audits on the record, and keeps them, signed, with their report. A later one never replaces an earlier one.

use std::fs;
use std::path::{Path, PathBuf};

use groundstop_evidence::{Audited, Key, Mask, Places, Purpose, printable_json};
use groundstop_shim::approve::record_audit;

use super::{Audit, Error};
use crate::verify::{Report, Reports, replace, sign};

pub struct Audits<'a> {
    places: &'a Places,
}

impl<'a> Audits<'a> {
    pub fn new(places: &'a Places) -> Self {
        Self { places }
    }

    /// `status` is what the command will exit with. The report must have been kept.
    pub fn keep(&self, audit: &mut Audit, report: &Report, cwd: &Path, status: u8) -> Result<(), Error> {
        let unkept = |cause: &dyn ToString| Error::Keep(cause.to_string());
        audit.detail = audit.detail.as_deref().map(|detail| Mask::new(&self.places.home).text(detail));
        let audited = Audited {
            report: audit.report.clone(),
            outcome: audit.outcome.to_string(),
            sent_sha256: audit.sent_sha256.clone(),
        };
        let recorded = record_audit(cwd, audited, status.into());
        audit.record = recorded.as_ref().ok().copied();
        audit.signature = Some(sign(&Key::open(self.places)?, Purpose::Audit, audit)?);
        let folder = Reports::new(self.places).make_annex(report)?;
        let path = folder.join(format!("audit-{}.json", audit.created.as_nanosecond()));
        replace(&path, &(printable_json(audit).map_err(|it| unkept(&it))? + "\n")).map_err(|it| unkept(&it))?;
        recorded.map(drop).map_err(|it| unkept(&it))
    }

    /// Those of this report, newest first. One that this machine's key did not sign as it is, is an error.
    pub fn of(&self, report: &Report) -> Vec<Result<Audit, Error>> {
        let reports = Reports::new(self.places);
        let files = fs::read_dir(reports.annex(report)).into_iter().flatten().flatten();
        let mut paths: Vec<_> =
            files.filter(|it| it.file_name().to_string_lossy().starts_with("audit-")).map(|it| it.path()).collect();
        paths.sort_by(|one, other| other.cmp(one));
        let load = |path: PathBuf| {
            let audit: Audit = reports.read_signed(&path)?;
            let misplaced = || crate::verify::Error::Report(format!("{} is of another report", path.display())).into();
            if audit.report == report.id { Ok(audit) } else { Err(misplaced()) }
        };
        paths.into_iter().map(load).collect()
    }

    /// What a person must be told along with the report: an audit raised a doubt, and nobody has decided since.
    pub fn warning(&self, report: &Report) -> Option<String> {
        self.of(report).into_iter().find_map(|audit| match audit {
            Ok(audit) if !audit.awaits_person(report) => None,
            Ok(audit) => Some(format!("{}, as of {:.0}", super::headline(&audit), audit.created)),
            Err(error) => Some(format!("an audit of this report is damaged: {error}")),
        })
    }
}
