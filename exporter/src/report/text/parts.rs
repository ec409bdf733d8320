//! The text report's pieces, for the views and formats of the `stagelog` command.

use super::{Page, TextOptions, analysis, counters, energy, heading, remarks, sites, stages};
use crate::report::table::Table;
use crate::summary::Summary;

/// The pieces of one text report. Each text is safe for a terminal, and empty if it does not apply.
pub struct Parts<'a>(Page<'a>);

impl<'a> Parts<'a> {
    /// The pieces of the report that [`text`](super::text) gives.
    pub fn of(summary: &'a Summary, options: &TextOptions) -> Self {
        Self(Page { summary, all: options.all })
    }

    /// The title, the overview and the warnings.
    pub fn heading(&self) -> String {
        heading::heading(&self.0)
    }

    /// Which ranks are missing, and where the unfinished ones are.
    pub fn warnings(&self) -> String {
        heading::warnings(&self.0)
    }

    /// The numbered findings.
    pub fn findings(&self) -> String {
        analysis::findings(&self.0)
    }

    /// The table of the regions that caused waiting.
    pub fn delays(&self) -> Option<Table> {
        analysis::delays(&self.0)
    }

    /// The tables of how single calls, and a rank's threads, vary.
    pub fn variation(&self) -> [Table; 2] {
        [analysis::calls(&self.0), analysis::threads(&self.0)]
    }

    /// Why a run may have no spans.
    pub fn no_spans(&self) -> String {
        heading::no_spans(&self.0)
    }

    /// The table of stages, if there are several.
    pub fn stages(&self) -> Option<Table> {
        stages::table(&self.0)
    }

    /// The tables of counters, energy, call sites and values, and the counters' legend.
    pub fn measurements(&self) -> (Vec<Table>, String) {
        let (counters, legend) = counters::tables_and_legend(&self.0);
        let values = remarks::table_of_values(&self.0).0;
        let last = [sites::table(&self.0).0, values];
        (counters.into_iter().chain(energy::tables(&self.0)).chain(last).collect(), legend)
    }

    /// The notes, and what was not measured.
    pub fn notes(&self) -> String {
        remarks::notes(&self.0)
    }

    /// The same as lists with titles. Their sentences hold names as they are.
    pub fn lists_of_notes(&self) -> [(&'static str, Vec<String>); 2] {
        remarks::lists_of_notes(self.0.summary)
    }
}
