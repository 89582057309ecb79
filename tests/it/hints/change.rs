//! The hints of the commands that change a repository.
