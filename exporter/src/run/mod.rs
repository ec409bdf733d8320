//! The run directory: one file a rank, written as the program goes and read for reports.

/// The name of a rank's file in its run directory.
pub fn rank_file_name(rank: u32) -> String {
    format!("rank-{rank:05}.stagelog")
}
