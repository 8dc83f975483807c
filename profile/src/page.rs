//! The page: one file, which loads nothing. Maud escapes all text, and `page/timeline.js` draws the
//! timeline from a block of JSON.

use crate::findings::Finding;
use crate::run::{MOST_EVENTS, Process, Run};
use crate::tables;
use crate::units::{bytes, count, time};
use anyhow::Result;
use berth_abi::record::{Kind, Subject};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde::Serialize;

const STYLE: &str = include_str!("../page/page.css");
const SCRIPT: &str = include_str!("../page/timeline.js");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
/// Of the timeline's JSON.
const VERSION: u32 = 1;
const FINDINGS_SHOWN: usize = 5;
const LEGEND: [(&str, &str); 7] = [
    ("kernel", "Kernel"),
    ("upload", "Upload"),
    ("download", "Download"),
    ("other_copy", "Other copy"),
    ("wait", "Host waits"),
    ("staging", "Host stages"),
    ("pinning", "Host pins"),
];

#[derive(Serialize)]
struct Timeline<'a> {
    version: u32,
    subjects: Vec<Titled<'a>>,
    rows: Vec<Row>,
}

#[derive(Serialize)]
struct Titled<'a> {
    title: String,
    #[serde(flatten)]
    subject: &'a Subject,
}

/// A track, or the heading of a process.
#[derive(Serialize)]
struct Row {
    title: String,
    /// Five numbers for each: its start, length, subject, bytes and batch.
    events: Option<Vec<u64>>,
}

pub fn render(run: &Run, findings: &[Finding]) -> Result<String> {
    let share = MOST_EVENTS as usize / run.processes.len();
    let mut notices = run.notices();
    if run.processes.iter().any(|process| process.events.len() > share) {
        let shown = count(share);
        notices.push(format!(
            "The timeline has the first {shown} events of each process. The trace has all."
        ));
    }
    let subjects = run.subjects.iter().map(|subject| Titled { title: subject.title(), subject });
    let rows = run.processes.iter().flat_map(|process| rows(process, share)).collect();
    let timeline = Timeline { version: VERSION, subjects: subjects.collect(), rows };
    // Only a `<` can end a script element, and in JSON that occurs only within strings.
    let timeline = serde_json::to_string(&timeline)?.replace('<', "\\u003c");
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { "Berth profile: " (run.command) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                header { h1 { "Berth profile" } code #command { (run.command) } }
                @for notice in &notices { p.notice { (notice) } }
                (figures(run))
                section #findings { h2 { "Things to fix" } (list(findings)) }
                section #timeline { h2 { "Timeline" } (chart()) }
                section #lines { h2 { "Bytes asked for, and bytes moved" } (tables::lines(run)) }
                section #kernels { h2 { "Kernels" } (tables::kernels(run)) }
                section #waits { h2 { "Where the host waits" } (tables::waits(run)) }
                section #processes { h2 { "Processes" } (tables::processes(run)) }
                script #data type="application/json" { (PreEscaped(timeline)) }
                script type="module" { (PreEscaped(SCRIPT)) }
            }
        }
    };
    Ok(page.into_string())
}

fn rows(process: &Process, most_events: usize) -> Vec<Row> {
    let mut events = vec![Vec::new(); process.tracks.len()];
    for one in process.events.iter().take(most_events) {
        let counts = [one.subject, one.bytes, one.batch].map(|number| number as u64);
        events[one.track].extend([one.start, one.end - one.start].into_iter().chain(counts));
    }
    let row = |(track, title): (usize, _)| Row {
        title,
        events: Some(std::mem::take(&mut events[track])),
    };
    let heading = Row { title: process.title(), events: None };
    [heading].into_iter().chain(process.used_tracks().into_iter().map(row)).collect()
}

fn figures(run: &Run) -> Markup {
    let time_in = |kinds: &[Kind]| {
        let events = run.events().filter(|(_, subject)| kinds.contains(&subject.kind));
        time(events.map(|(event, _)| event.end - event.start).sum())
    };
    let span = run.events().map(|(event, _)| event.end).max().unwrap_or(0);
    let moved = run.total("bytes_to_device") + run.total("bytes_to_host");
    let arrays = run.processes.iter().flat_map(|process| &process.state.report.arrays);
    let spared = arrays.map(|one| {
        (one.asked_to_device + one.asked_to_host)
            .saturating_sub(one.bytes_to_device + one.bytes_to_host)
    });
    let of = |name: &str| format!("{name}: {}", count(run.total(name)));
    let figures = [
        ("Span", time(span), "from the first event to the last".into()),
        ("In kernels", time_in(&[Kind::Kernel]), of("launches")),
        ("In copies", time_in(&[Kind::Upload, Kind::Download]), of("copies")),
        ("Host waits", time_in(&[Kind::Wait]), "for kernels and copies".into()),
        ("Moved", bytes(moved), format!("of {} asked for", bytes(moved + spared.sum::<usize>()))),
    ];
    html! {
        dl #figures { @for (name, value, note) in figures {
            div.figure { dt { (name) } dd.value { (value) } dd.quiet { (note) } }
        } }
    }
}

fn list(findings: &[Finding]) -> Markup {
    let item = |one: &Finding| {
        let subjects: Vec<_> = one.subjects.iter().map(usize::to_string).collect();
        html! { li {
            div.cost { (one.cost()) }
            div {
                h3 { code { (one.place) } ": " (one.title) }
                p.quiet { (one.evidence) }
                p { @for (index, part) in one.remedy.split('`').enumerate() {
                    @if index % 2 == 1 { code { (part) } } @else { (part) }
                } }
            }
            @if !subjects.is_empty() {
                button type="button" aria-pressed="false" data-subjects=(subjects.join(" ")) { "Show" }
            }
        } }
    };
    let (shown, rest) = findings.split_at(findings.len().min(FINDINGS_SHOWN));
    html! {
        @if shown.is_empty() {
            p.quiet { "None: no repeated or staged copies, missed variants or floods of small work." }
        } @else {
            p.quiet { "By the time that each took, which is the most that a fix can save." }
            ol { @for one in shown { (item(one)) } }
        }
        @if !rest.is_empty() {
            details { summary { (count(rest.len())) " more" } ol { @for one in rest { (item(one)) } } }
        }
    }
}

fn chart() -> Markup {
    html! {
        div.toolbar {
            ul.legend { @for (kind, name) in LEGEND { li { span.(kind) {} (name) } } }
            output #view {}
            button #zoom-in type="button" aria-label="Zoom in" { "+" }
            button #zoom-out type="button" aria-label="Zoom out" { "−" }
            button #reset type="button" { "Whole run" }
        }
        div #scroller { div #rows { canvas tabindex="0" aria-label="The timeline" {} } }
        div #tip role="tooltip" hidden {}
        p.quiet {
            "Scroll to zoom, drag to move, and double-click an event to fit it. "
            "The keys are +, −, ←, → and 0."
        }
    }
}
