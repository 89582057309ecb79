//! The hints of the commands for live clusters.
