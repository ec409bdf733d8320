//! What is timed, and beside what.

use super::fronts::Front::{self, *};
use super::workloads::Workload::{self, *};

#[derive(Clone, Copy)]
pub enum Program {
    Petsc,
    C,
    Fortran,
    Rust(Front),
}
use Program::{C, Fortran, Petsc, Rust};

pub struct Row {
    pub name: &'static str,
    pub program: Program,
    pub workload: Workload,
    /// The most that it may cost beside its peer.
    pub goal: Option<f64>,
}

const fn row(name: &'static str, program: Program, workload: Workload) -> Row {
    Row { name, program, workload, goal: None }
}

impl Row {
    const fn at_most(self, ratio: f64) -> Self {
        Self { goal: Some(ratio), ..self }
    }
}

const PETSC_EVENT: Row = row("PETSc event, -log_view", Petsc, Plain);

/// The rows of a group take turns with each other. Its first is the peer of the rest.
pub const GROUPS: &[&[Row]] = &[
    &[
        PETSC_EVENT,
        row("C API", C, Plain).at_most(0.3),
        row("Fortran API", Fortran, Plain),
        row("init(): plain span", Rust(Init), Plain).at_most(0.5),
    ],
    &[
        row("tracing-opentelemetry, batch exporter", Rust(OpenTelemetry), Plain),
        row("init(): plain span", Rust(Init), Plain).at_most(1.0 / 25.0),
        row("fastrace, LocalSpan", Rust(Front::Fastrace), Workload::Fastrace),
    ],
    &[
        row("empty layer", Rust(EmptyLayer), Plain),
        row("layer(): plain span", Rust(Layer), Plain).at_most(1.35),
    ],
    &[row("fmt alone", Rust(Fmt), Plain), row("layer() beside fmt", Rust(LayerAndFmt), Plain)],
    &[
        PETSC_EVENT,
        row("init(): 12 spans, 3 deep", Rust(Init), Nested),
        row("init(): recursion, 48 deep", Rust(Init), Recursion),
        row("init(): outside any stage", Rust(Bare), Plain),
        row("init(): two number fields", Rust(Init), Fields),
        row("init(): a text and a Debug field", Rust(Init), Texts),
        row("init(): a field recorded later", Rust(Init), Later),
        row("init(): wait = \"all\"", Rust(Init), Wait),
        row("init(): explicit parent", Rust(Init), Parent),
        row("init(): name at run time", Rust(Init), Named),
        row("init(): below the level", Rust(Init), Disabled),
        row("init(): value(), with no span", Rust(Init), Value),
        row("C API: value, with no event", C, Value),
    ],
    &[
        row("PETSc event with flops", Petsc, Flops),
        row("C API: with flops", C, Flops),
        row("init(): with flops()", Rust(Init), Flops),
    ],
    &[
        row("PETSc stage", Petsc, Stage),
        row("C API: a stage within a stage", C, Stage),
        row("init(): an outermost stage", Rust(Bare), Stage),
    ],
    &[
        row("PETSc, 1,200 events in turn", Petsc, Many),
        row("C API: 1,200 events in turn", C, Many),
        row("init(): 1,200 run-time names in turn", Rust(Init), Many),
    ],
    &[
        row("empty layer: poll of a task", Rust(EmptyLayer), Poll),
        row("init(): poll of a task", Rust(Init), Poll),
        row("init(): poll of a task kept in a trace", Rust(Init), KeptPoll),
        row("layer(): poll of a task", Rust(Layer), Poll),
        row("tracing-opentelemetry: poll of a task", Rust(OpenTelemetry), Poll),
    ],
    &[
        row("empty layer: two number fields", Rust(EmptyLayer), Fields),
        row("layer(): two number fields", Rust(Layer), Fields),
    ],
    &[
        row("empty layer: explicit parent", Rust(EmptyLayer), Parent),
        row("layer(): explicit parent", Rust(Layer), Parent),
    ],
    &[
        row("empty layer: name at run time", Rust(EmptyLayer), Named),
        row("layer(): name at run time", Rust(Layer), Named),
    ],
];
