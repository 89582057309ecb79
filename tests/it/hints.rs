//! A hint is followed as it is printed, and the fault is then gone.

mod analysis;
mod change;
mod engine;
mod formats;
mod live;
mod secrets;
