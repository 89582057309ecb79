//! The hints about gen.yaml, and those of findings and gaps.
