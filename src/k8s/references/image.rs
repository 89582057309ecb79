//! The form of an image reference, `[HOST[:PORT]/]PATH[:TAG][@DIGEST]`, as the kubelet reads it.

/// What is wrong with one, as the rest of a sentence.
pub(crate) fn image_fault(image: &str) -> Option<&'static str> {
    let (rest, digest) = image.split_once('@').map_or((image, None), |(rest, digest)| (rest, Some(digest)));
    let tagged = rest.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
    let (name, tag) = tagged.map_or((rest, None), |(name, tag)| (name, Some(tag)));
    let is_host = |first: &str| first.contains(['.', ':']) || first.contains(|c: char| c.is_ascii_uppercase());
    let hosted = name.split_once('/').filter(|(first, _)| is_host(first));
    let (host, path) = hosted.map_or((None, name), |(host, path)| (Some(host), path));
    let faults = [
        (image.contains("://"), "starts with a scheme, such as `https://`"),
        (tag == Some(""), "has nothing after its `:`"),
        (path.contains(':'), "has more than one tag"),
        (path.contains(|c: char| c.is_ascii_uppercase()) && !path.contains('$'), "has a capital letter in its path"),
        (!host.is_none_or(is_address) || !path.split('/').all(is_component), "has a name that no registry can have"),
        (path.len() > 255, "has a name of more than 255 characters"),
        (!tag.is_none_or(is_tag), "has a tag that is not up to 128 letters, digits, `_`, `.` and `-`"),
        (!digest.is_none_or(is_digest), "has a digest that is not `sha256:` and 64 lower-case hex digits"),
    ];
    faults.into_iter().find(|(holds, _)| *holds).map(|(_, fault)| fault)
}

fn is_address(text: &str) -> bool {
    let (host, port) = text.rsplit_once(':').filter(|_| !text.ends_with(']')).unwrap_or((text, "0"));
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    let is_ipv6 = |inner: &str| inner.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b':');
    let bracketed = host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    (!port.is_empty() && port.bytes().all(|byte| byte.is_ascii_digit()))
        && bracketed.map_or_else(|| host.split('.').all(is_label), is_ipv6)
}

/// Lower-case words, joined by `.`, `_`, `__` or any number of `-`.
fn is_component(text: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_joint = |joint: &str| matches!(joint, "." | "_" | "__") || joint.bytes().all(|byte| byte == b'-');
    text.starts_with(is_letter) && text.ends_with(is_letter) && text.split(is_letter).all(is_joint)
}

fn is_tag(text: &str) -> bool {
    (1..=128).contains(&text.len())
        && !text.starts_with(['.', '-'])
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}

fn is_digest(text: &str) -> bool {
    let (algorithm, hex) = text.split_once(':').unwrap_or_default();
    [("sha256", 64), ("sha384", 96), ("sha512", 128)].contains(&(algorithm, hex.len()))
        && hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_has_a_host_a_path_a_tag_and_a_digest() {
        let pinned = format!("a.example/b:1@sha256:{}", "0f".repeat(32));
        for image in ["nginx", "localhost:5000/a/b__c--d.e:V1_2.3-x", "Host.example/a", "[::1]:80/a", "a:5000", &pinned]
        {
            assert_eq!(image_fault(image), None, "{image}");
        }
        let wrong =
            ["Acme/Web", "a:", "a::1", "a:1:2", "https://a.example/b", "a//b", "/a", "a b", "a:1+2", "a@sha256:0f"];
        for image in wrong.into_iter().chain(["a.example:x/b", "a..b", "a:-1", "${IMAGE}", "a@1", ":1", "é"]) {
            assert!(image_fault(image).is_some(), "{image}");
        }
    }
}
