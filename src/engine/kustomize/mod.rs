//! `kustomize build` 5.8.1, on a tree.
//!
//! A folder's kustomization file is compiled once into a [`recipe`]. Running a recipe gathers resources into a
//! [`layer`] and transforms them. What concerns the build as a whole, such as hash suffixes, is in [`finish`].

mod attempt;
mod builder;
mod config;
mod defaults;
mod edit;
mod fieldpath;
mod fieldspec;
mod file;
mod finish;
mod generate;
mod layer;
mod loader;
use crate::k8s::object::manifests;
mod origin;
mod output;
mod patch;
mod plugin;
mod recipe;
mod references;
mod remote;
mod resource;
mod schemas;
mod select;
mod set;
mod sort;
mod transform;
mod vars;

pub(crate) use attempt::{Attempt, AttemptKind};
pub(crate) use builder::{Builder, Built, Input, Opener, Options};
pub(crate) use loader::{FILE_NAMES, find_file};
pub(crate) use output::{print_all, print_files, require_printable};
pub(crate) use remote::{Downloads, is_remote};
pub(crate) use select::selects;
