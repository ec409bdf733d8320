//! The variables in which `stagelog run` speaks to the library that it preloads.

/// The id of the process that the command became.
pub const FIRST_PID: &str = "STAGELOG_FIRST_PID";
/// A file that exists until some process of the command has taken the run.
pub const TICKET: &str = "STAGELOG_TICKET";
/// Set if the command has already said why there may be no run.
pub const EXPLAINED: &str = "STAGELOG_EXPLAINED";
/// Put before a setting's name, it has Open MPI pass the setting to other hosts.
pub const CARRIED: &str = "OMPI_CARRIED_";
