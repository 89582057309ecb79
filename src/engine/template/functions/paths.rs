//! Paths with `/`, as Go reads them.

use bstr::ByteSlice;

use super::{Call, Function, Outcome, Value, reads};

pub(super) static TABLE: &[Function] = &[
    reads("base osBase", 1..=1, |call| {
        let path = call.text(0)?;
        call.spend(path.len())?;
        let last = path.rsplit(|byte| *byte == b'/').find(|part| !part.is_empty());
        Ok(last.unwrap_or(if path.is_empty() { b"." } else { b"/" }).into())
    }),
    reads("dir osDir", 1..=1, |call| {
        let path = call.text(0)?;
        clean(call, &path[..path.rfind_byte(b'/').map_or(0, |at| at + 1)])
    }),
    reads("clean osClean", 1..=1, |call| clean(call, call.text(0)?)),
    reads("ext osExt", 1..=1, |call| {
        let path = call.text(0)?;
        Ok(path[path.rfind_byteset(b"./").filter(|&at| path[at] == b'.').unwrap_or(path.len())..].into())
    }),
    reads("isAbs osIsAbs", 1..=1, |call| Ok(call.text(0)?.starts_with(b"/").into())),
];

fn clean(call: &mut Call<'_>, path: &[u8]) -> Outcome<Value> {
    call.spend(8 * path.len())?;
    let (is_rooted, mut kept) = (path.starts_with(b"/"), Vec::<&[u8]>::new());
    for part in path.split(|byte| *byte == b'/') {
        match part {
            b"" | b"." => {}
            b".." if is_rooted || kept.last().is_some_and(|last| *last != b"..") => drop(kept.pop()),
            _ => kept.push(part),
        }
    }
    let start: &[u8] = if is_rooted { b"/" } else { &b"."[..usize::from(kept.is_empty())] };
    Ok([start, &kept.join(&b'/')].concat().into())
}
