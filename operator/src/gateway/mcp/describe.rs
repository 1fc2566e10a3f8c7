//! Results in words, for a model. No image goes without text, since some clients drop images.

use botscreen_protocol::{
    action::{BatchResult, Image},
    desktop::Page,
    shell::{Outcome, Script},
    status::{HandBackWait, HelpReceipt},
};
use rmcp::model::ContentBlock;
use std::fmt::Write;

pub fn batch(batch: BatchResult, scale: Option<f64>) -> Vec<ContentBlock> {
    let mut content = Vec::new();
    let mut done = Vec::new();
    for result in batch.results {
        match (result.image, result.coordinate) {
            (Some(shot), _) => {
                content.extend(image(&mut done, shot, result.action == "zoom", scale))
            }
            (None, Some([x, y])) => done.push(format!("The pointer is at [{x}, {y}].")),
            (None, None) => done.push(format!("Done: {}.", result.action)),
        }
    }
    match batch.screenshot {
        Some(shot) => content.extend(image(&mut done, shot, false, scale)),
        None if done.is_empty() => {}
        None => content.push(ContentBlock::text(done.join("\n"))),
    }
    content
}

/// The image, after a caption that also tells what was `done` since the last one.
fn image(
    done: &mut Vec<String>,
    image: Image,
    is_zoom: bool,
    scale: Option<f64>,
) -> [ContentBlock; 2] {
    let size = format!("{}x{}", image.width, image.height);
    done.push(match (is_zoom, scale) {
        (true, _) => {
            format!("The region, enlarged to {size}. Do not take coordinates from this image.")
        }
        (false, Some(scale)) => format!(
            "The screen, shrunk to {size}. Send scale {scale} with coordinates from this image."
        ),
        (false, None) => format!("The screen, {size}."),
    });
    done.extend(
        image
            .window
            .map(|title| format!("The focused window is {title:?}.")),
    );
    done.extend((!image.settled).then(|| "The screen was still changing.".to_owned()));
    [
        ContentBlock::text(std::mem::take(done).join("\n")),
        ContentBlock::image(image.data, "image/png"),
    ]
}

/// The page's words are quoted or come last, so that they cannot pass for a control's line.
pub fn page(page: &Page, scale: f64) -> String {
    let tab = &page.tab;
    let mut text = format!("Tab {}: {:?}\nURL: {}\n\n", tab.id, tab.title, tab.url);
    text.push_str("Controls (click the [x, y] with the computer tool):\n");
    for control in &page.controls {
        let value = control
            .value
            .as_ref()
            .map(|value| format!(" = {value:?}"))
            .unwrap_or_default();
        let place = match control
            .coordinate
            .map(|point| point.map(|pixel| (f64::from(pixel) * scale).round()))
        {
            Some([x, y]) => format!("at [{x}, {y}]"),
            None => "(not in view)".to_owned(),
        };
        writeln!(text, "- {} {:?}{value} {place}", control.role, control.name)
            .expect("a String takes any write");
    }
    let more = page
        .next_offset
        .map(|offset| format!(" (cut short: call again with offset {offset})"));
    format!("{text}\nText{}:\n{}", more.unwrap_or_default(), page.text)
}

pub fn help(receipt: &HelpReceipt) -> String {
    let until = receipt.help.expires.strftime("%H:%M UTC");
    format!(
        "Help is asked for, and the screen stays on until {until}. Leave it as it is and call wait_for_handback."
    )
}

pub fn handback(wait: &HandBackWait) -> String {
    let text = match wait {
        HandBackWait::HandedBack { by, note, .. } => {
            let note = note
                .as_ref()
                .map_or("They left no note.".to_owned(), |note| {
                    format!("Their note: {note}")
                });
            return format!(
                "handed_back: {by:?} has handed the screen back. Look at it before you go on. {note}"
            );
        }
        HandBackWait::StillHeld => {
            "still_held: a person is working on the screen. Call wait_for_handback again."
        }
        HandBackWait::NobodyCame => {
            "nobody_came: nobody has taken over yet. Call wait_for_handback again, or tell the user what you need."
        }
        HandBackWait::NothingToWaitFor => {
            "nothing_to_wait_for: nobody holds the screen and no help is asked for. It is yours."
        }
    };
    text.to_owned()
}

/// A command that failed is no failure of the tool: the model reads its output either way.
pub fn command(script: &Script, outcome: &Outcome) -> String {
    let mut text = match outcome.exit_code {
        Some(code) => format!("Exit code {code}."),
        None => format!(
            "Killed after {} s. Give a longer timeout_seconds, or run it in the background with its output in a file.",
            script.timeout().as_secs()
        ),
    };
    if outcome.omitted_bytes > 0 {
        text += " The middle of the output is left out; send it to a file to read that.";
    }
    for (name, output) in [("stdout", &outcome.stdout), ("stderr", &outcome.stderr)] {
        if !output.is_empty() {
            text += &format!("\n--- {name} ---\n{output}");
        }
    }
    text
}
