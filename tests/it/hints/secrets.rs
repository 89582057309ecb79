//! The hints of `gen secret` and `gen app`.
