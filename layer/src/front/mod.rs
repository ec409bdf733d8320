//! The ways in from `tracing`: a subscriber and a layer, on one notion of a span.

mod fields;
mod layer;
mod message;
mod span;
mod subscriber;

pub use layer::StageLayer;
pub use subscriber::StageSubscriber;
