//! The hints about files, keys, git and downloads.
