//! The hints of builds, charts and schemas.
