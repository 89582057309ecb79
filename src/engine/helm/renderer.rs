//! What turns a chart and its values into text.

use serde_json::Value as Json;

use super::Chart;
use crate::base::diag::Result;

/// What helm printed, or what it said when it failed.
pub(crate) type Printed = Result<String, String>;

pub(crate) struct Call<'a> {
    pub(crate) chart: &'a Chart,
    pub(crate) args: &'a [String],
    pub(crate) values: &'a Json,
    /// What it prints must not reach the disk.
    pub(crate) is_secret: bool,
    /// Tells apart calls that are otherwise the same.
    pub(crate) round: u8,
}

pub(crate) trait Renderer: Sync {
    /// Does what `helm template` does with the call's arguments.
    fn template(&self, call: &Call<'_>) -> Result<Printed>;
}
