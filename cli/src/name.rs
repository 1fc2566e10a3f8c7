//! Names from the command line. They go into URLs, so only what Kubernetes allows gets through.

/// The argument of every verb that acts on one screen.
#[derive(clap::Args)]
pub struct ScreenName {
    /// The screen
    #[arg(value_name = "NAME", value_parser = screen)]
    pub name: String,
}

/// Also takes what `-o name` prints.
pub fn screen(text: &str) -> Result<String, String> {
    let name = match text.split_once('/') {
        None => text,
        Some(("botscreen" | "botscreens" | "botscreen.botscreen.dev", name)) => name,
        Some(_) => return Err("give the screen's name alone, and its namespace with -n".into()),
    };
    if name.len() <= 253 && name.split('.').all(is_label) {
        return Ok(name.into());
    }
    Err("a screen's name has up to 253 lower-case letters, digits, '-' and '.', and starts and ends with a letter or a digit".into())
}

/// The argument of every verb that acts on one package server.
#[derive(clap::Args)]
pub struct ServerName {
    /// The server
    #[arg(id = "server_name", value_name = "NAME", value_parser = server)]
    pub name: String,
}

/// Also takes what `-o name` prints.
pub fn server(text: &str) -> Result<String, String> {
    let kinds = [
        "packageserver/",
        "packageservers/",
        "packageserver.botscreen.dev/",
    ];
    let bare = kinds.iter().find_map(|kind| text.strip_prefix(kind));
    screen(bare.unwrap_or(text)).map_err(|rule| rule.replace("screen", "server"))
}

/// May be empty, which stands for the default, as it does for kubectl.
pub fn namespace(text: &str) -> Result<String, String> {
    if text.is_empty() || text.len() <= 63 && is_label(text) {
        return Ok(text.into());
    }
    Err("a namespace's name has up to 63 lower-case letters, digits and '-', and starts and ends with a letter or a digit".into())
}

fn is_label(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    !text.is_empty() && text.bytes().all(allowed) && text.trim_matches('-') == text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_dash_o_name_prints_is_a_name() {
        assert_eq!(screen("botscreen.botscreen.dev/1.ada").unwrap(), "1.ada");
    }

    #[test]
    fn a_name_that_would_change_a_url_is_refused() {
        for text in ["", "..", "a?force=true", "a#", "Ada", "-a", "botscreen/a/b"] {
            assert!(screen(text).unwrap_err().contains("lower-case"), "{text}");
        }
        assert!(screen("agents/ada").unwrap_err().contains("with -n"));
        assert!(namespace("a/..").unwrap_err().contains("lower-case"));
    }
}
