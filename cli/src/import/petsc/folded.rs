//! `ascii_flamegraph`: lines of `a;b;c N`, where N is self time in microseconds.

use anyhow::Result;

use super::MAIN_STAGE;
use super::graph::{Graph, Stack};
use crate::import::choice::Chooser;
use crate::import::table::{Line, LineList, Reader, Step};
use crate::import::wrapping::Prefix;
use crate::import::{cactus, limits};

/// So many lines that name no caller are a solver's chatter.
const MAX_DOUBTFUL_LINES: usize = 1000;
/// The last line at which stacks may start that do not name the main stage.
const LATEST_START: u64 = 2000;

/// Takes off line numbers, time stamps and `host rank: `, which no heading may be there to show.
fn without_stamps(text: &str) -> &str {
    let stamps = pattern!(
        r"^(\s*(\d+\t|\[?\d{4}-\d\d-\d\d[^ \t;]*\s|\[?([A-Z][a-z]{2}\s+\d+\s)?\d\d:\d\d:\d\d[^ \t;]*\s|[a-z][a-z.-]*\d[a-z0-9.-]*\s\d+:\s))*"
    );
    let text = Prefix::default().off(text);
    Prefix::default().off(&text[stamps.find(text).map_or(0, |stamps| stamps.end())..])
}

fn stack<'a>(text: &'a str, prefix: &Prefix) -> Option<(&'a str, i64)> {
    let (frames, micros) =
        text.rsplit_once([' ', '\t']).filter(|_| text.len() < 16 * limits::ROW_LENGTH)?;
    let micros = micros.parse().ok()?;
    let frames = without_stamps(prefix.off(frames)).trim_end();
    let is_name = frames.contains(char::is_alphabetic) && !frames.ends_with(['=', ':', ';', ',']);
    is_name.then_some((frames, micros))
}

/// Such a line is no proof of a flame graph, so the reader hands over nothing without more.
pub fn start(line: Line) -> Option<Box<dyn Reader>> {
    let may_start = line.number <= LATEST_START || line.text.contains(MAIN_STAGE);
    let (frames, _) = may_start.then(|| stack(line.text, &Prefix::default()))??;
    let shown = before_main_stage(frames).and_then(|_| Some(line.text.split_once(MAIN_STAGE)?.0));
    let prefix = shown.map(Prefix::shown).unwrap_or_default();
    let (frames, _) = stack(line.text, &prefix)?;
    let graph = Graph::new(is_in_main_stage(frames), line.number > 1);
    let passed = LineList::default();
    Some(Box::new(Folded { graph, has_own_prefix: shown.is_some(), prefix, passed }))
}

/// Any other prefix shows itself before the main stage. Mere words are part of a name.
fn before_main_stage(frames: &str) -> Option<&str> {
    let prefix = frames.split(';').next()?.strip_suffix(MAIN_STAGE)?;
    prefix.contains(|c: char| !c.is_alphabetic() && c != ' ').then_some(prefix)
}

fn is_in_main_stage(frames: &str) -> bool {
    frames.split(';').next() == Some(MAIN_STAGE)
}

struct Folded {
    graph: Graph,
    prefix: Prefix,
    has_own_prefix: bool,
    /// The other lines since the last stack.
    passed: LineList,
}

impl Reader for Folded {
    fn feed(&mut self, line: Line, tables: &mut Chooser) -> Result<Step> {
        // Lines of other tables end in numbers too.
        if super::start(line).is_some() || cactus::is_news(line) {
            return Ok(Step::Over);
        }
        let graph = &mut self.graph;
        let admits = |frames: &str| match graph.is_rooted {
            true => is_in_main_stage(frames),
            false => !frames.contains("; "),
        };
        let Some((frames, micros)) = stack(line.text, &self.prefix).filter(|it| admits(it.0))
        else {
            graph.is_among_other_output = true;
            if !line.is_whole && self.passed.is_empty() {
                graph.unended_line = Some(line.number);
            }
            if graph.has_callers && line.text.contains(';') && !line.text.contains("; ") {
                graph.damaged.push(line.number);
                return Ok(Step::Taken);
            }
            self.passed.push(line.number);
            return Ok(Step::Foreign);
        };
        let is_another = match graph.is_rooted {
            true => frames == MAIN_STAGE && graph.has_callers,
            false => {
                let is_chatter = graph.len() > MAX_DOUBTFUL_LINES && !graph.has_callers;
                is_in_main_stage(frames) || before_main_stage(frames).is_some() || is_chatter
            }
        };
        if is_another {
            return Ok(Step::Over);
        }
        if let Some(next) = graph.split_if_repeated(frames, !self.passed.is_empty()) {
            if next.len() == 0 && !self.is_credible() {
                return Ok(Step::Over);
            }
            self.hand_over(next, tables);
        }
        let passed = std::mem::take(&mut self.passed);
        self.graph.add(frames, Stack { line: line.number, micros, passed });
        self.graph.unended_line = (!line.is_whole).then_some(line.number);
        // The graph refuses the stack that is one too many.
        Ok(if self.graph.len() > limits::ROWS { Step::Last } else { Step::Taken })
    }

    fn finish(mut self: Box<Self>, tables: &mut Chooser) -> Result<()> {
        self.hand_over(Graph::default(), tables);
        Ok(())
    }

    fn patience(&self) -> u64 {
        if self.graph.has_callers { 100 } else { 0 }
    }
}

impl Folded {
    fn is_credible(&self) -> bool {
        match self.graph.is_rooted {
            true => self.graph.has_callers || !self.has_own_prefix,
            false => self.graph.has_nesting() || self.graph.is_flat_graph(),
        }
    }

    fn hand_over(&mut self, next: Graph, tables: &mut Chooser) {
        let is_credible = self.is_credible();
        let graph = std::mem::replace(&mut self.graph, next);
        if is_credible {
            tables.add(graph.into_table());
        }
    }
}
