//! Operations on the paths of a tree, which need no file system.

/// `dir/relative` without `.` and `..`, or `None` if that climbs out of the root. A leading `/` starts at the root.
pub(crate) fn join(dir: &str, relative: &str) -> Option<String> {
    let mut joined = String::with_capacity(dir.len() + relative.len() + 1);
    if !relative.starts_with('/') {
        joined.push_str(dir);
    }
    for part in relative.split('/') {
        match part {
            "" | "." => {}
            ".." if joined.is_empty() => return None,
            ".." => joined.truncate(parent(&joined).len()),
            _ if joined.is_empty() => joined.push_str(part),
            _ => joined.extend(["/", part]),
        }
    }
    Some(joined)
}

pub(crate) fn child(dir: &str, name: &str) -> String {
    if dir.is_empty() { name.to_owned() } else { [dir, "/", name].concat() }
}

pub(crate) fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

pub(crate) fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// The path, and each folder above it but the root.
pub(crate) fn upwards(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(parent(path))).take_while(|path| !path.is_empty())
}

/// Whether `path` is `dir` or lies below it.
pub(crate) fn is_within(path: &str, dir: &str) -> bool {
    dir.is_empty() || path.strip_prefix(dir).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The deepest folder that holds both paths.
pub(super) fn common_dir<'a>(mut dir: &'a str, path: &str) -> &'a str {
    while !is_within(path, dir) {
        dir = parent(dir);
    }
    dir
}

/// The way from the folder `from` to `to`.
pub(crate) fn relative(from: &str, to: &str) -> String {
    let common = common_dir(from, to).len();
    let parts = |path: &'_ str| path[common..].split('/').filter(|part| !part.is_empty()).map(str::to_owned).collect();
    let (up, down): (Vec<String>, Vec<String>) = (parts(from), parts(to));
    let way: Vec<&str> = up.iter().map(|_| "..").chain(down.iter().map(String::as_str)).collect();
    if way.is_empty() { ".".to_owned() } else { way.join("/") }
}

pub(crate) fn is_yaml(path: &str) -> bool {
    path.ends_with(".yaml") || path.ends_with(".yml")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joining_never_leaves_the_root() {
        assert_eq!(join("a/b", "./../c//d/").as_deref(), Some("a/c/d"));
        assert_eq!(join("a", "/b").as_deref(), Some("b"));
        assert_eq!(join("a", "../../a"), None);
    }

    #[test]
    fn a_shared_prefix_is_not_a_shared_folder() {
        assert!(!is_within("apps-old/x", "apps"));
        assert_eq!(relative("apps/a", "apps-old/x"), "../../apps-old/x");
        assert_eq!(relative("a", "a"), ".");
    }
}
