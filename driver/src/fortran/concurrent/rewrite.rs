//! Writes a `do concurrent` loop as a nest of `do` loops, in a block that declares their indices.

use super::super::source::{Changes, Source, is_end_do};
use super::data::{Form, Item};
use super::locality::Plan;
use super::loops::{self, Loop};

/// The variables that a probe assigns to: first and last in an iteration, and after the loop.
pub fn marks(number: usize) -> [String; 3] {
    ["begin", "end", "exit"].map(|place| format!("berth_{place}_{number}"))
}

#[derive(Default)]
struct Additions {
    declarations: Vec<String>,
    before: Vec<String>,
    first: Vec<String>,
    last: Vec<String>,
    after: Vec<String>,
}

/// With no directive, and with marks around an iteration.
pub fn as_probe(source: &Source, of: &Loop, number: usize, changes: &mut Changes) {
    let declarations = vec![format!("integer {}", marks(number).join(", "))];
    let [first, last, after] = marks(number).map(|mark| vec![format!("{mark} = 0")]);
    let additions = Additions { declarations, before: Vec::new(), first, last, after };
    write(source, of, additions, changes);
}

pub fn as_kernel(source: &Source, of: &Loop, plan: &Plan, changes: &mut Changes) {
    let (header, mut additions) = (&of.header, Additions::default());
    let Additions { before, first, last, after, .. } = &mut additions;
    let initialised: Vec<_> = header.local_init.iter().chain(&plan.initialised).cloned().collect();
    for (number, name) in initialised.iter().enumerate() {
        before.push(format!("associate (berth_value_{number} => ({name}))"));
        // Without the brackets, Flang would call its library in case the two overlap.
        first.push(format!("{name} = (berth_value_{number})"));
        after.push("end associate".to_owned());
    }
    for (number, (name, kind)) in plan.kept.iter().enumerate() {
        let is_last = header.ranges.iter().enumerate().map(|(level, range)| {
            format!("(berth_last_{level} - {}) / ({}) == 0", range.index, range.step)
        });
        let is_last = is_last.collect::<Vec<_>>().join(" .and. ");
        let own = format!("berth_own_{number}");
        first.extend([
            "block".into(),
            format!("{kind} {own}"),
            "block".into(),
            format!("{kind} {name}"),
        ]);
        last.splice(
            0..0,
            [
                format!("{own} = {name}"),
                "end block".into(),
                format!("if ({is_last}) {name} = {own}"),
                "end block".into(),
            ],
        );
    }
    let clause = |start: &str, names: &[String]| {
        (!names.is_empty()).then(|| format!(" {start}{})", names.join(", ")))
    };
    let mapped: Vec<_> =
        plan.mapped.iter().chain(plan.kept.iter().map(|(name, _)| name)).cloned().collect();
    let reductions = header.reduce.iter().chain(&plan.reductions);
    let mut directive =
        format!("!$omp target teams distribute parallel do collapse({})", header.ranges.len());
    directive
        .extend(clause("private(", &[&header.local[..], &plan.private, &initialised].concat()));
    directive.extend(clause("map(tofrom: ", &mapped));
    directive.extend(reductions.map(|(operator, name)| format!(" reduction({operator}: {name})")));
    // An empty loop's components need not exist.
    if mapped.iter().any(|item| item.matches('%').count() > 1) {
        let ranges = header.ranges.iter().enumerate();
        let runs = ranges.map(|(level, range)| {
            format!("(berth_last_{level} - berth_first_{level} + ({0})) / ({0}) > 0", range.step)
        });
        before.push(format!("if ({}) then", runs.collect::<Vec<_>>().join(" .and. ")));
        after.insert(0, "end if".to_owned());
    }
    before.push(directive);
    // Flang gives a kernel no variable that it names only in a locality specification.
    for (statement, names) in &of.inner {
        changes.insert_before(
            *statement,
            names.iter().map(|name| format!("if (.false.) {name} = {name}")),
        );
    }
    write(source, of, additions, changes);
}

/// A `block` that came first in an OpenMP construct would end it. The program may use the intrinsics' names for something else.
const UPDATES_START: &[&str] = &[
    "continue",
    "block",
    "intrinsic allocated, associated, is_contiguous, loc, present",
    "interface",
    "pure integer(4) function berth_device() bind(c, name='omp_get_default_device')",
    "end function",
    "pure integer(4) function berth_is_mapped(address, device) bind(c, name='omp_target_is_present')",
    "integer(8), value :: address",
    "integer(4), value :: device",
    "end function",
    "end interface",
];

fn update(Item { name, tests, form, .. }: &Item, direction: &str) -> Vec<String> {
    let directive = format!("!$omp target update {direction}({name})");
    let refusal = format!(
        "if (berth_is_mapped(loc({name}), berth_device()) /= 0) error stop \"'{name}' is mapped, and a do concurrent that stays on the host cannot update it; -Rpass-missed=berth says why the loop stays\""
    );
    let own = match form {
        Form::Scalar => vec![directive],
        Form::Array => vec![
            format!("if (is_contiguous({name})) then"),
            directive,
            "else".into(),
            refusal,
            "end if".into(),
        ],
        Form::Unknown => vec![refusal],
    };
    let opening = tests.iter().map(|test| format!("if ({test}) then"));
    opening.chain(own).chain(tests.iter().map(|_| "end if".to_owned())).collect()
}

/// Leaves the loop on the host, with the values that it would find on the device, and leave there.
pub fn with_updates(source: &Source, of: &Loop, items: &[Item], changes: &mut Changes) {
    let updates = |direction: &str, is_wanted: fn(&Item) -> bool| -> Vec<String> {
        let all =
            items.iter().filter(|item| is_wanted(item)).flat_map(|item| update(item, direction));
        UPDATES_START
            .iter()
            .map(|&statement| statement.to_owned())
            .chain(all)
            .chain(["end block".to_owned()])
            .collect()
    };
    let (start, end) = of.statements().into_inner();
    // A jump to the loop must not pass them by.
    if let Some(label) = source.statements[start].label {
        changes.insert_before(start, [format!("{label} continue")]);
        changes.replace(start, [source.statements[start].text.clone()]);
    }
    changes.insert_before(start, updates("from", |_| true));
    changes.insert_after(end, updates("to", |item| item.is_written));
}

/// Flang's symbols for a locality specification clash with those for OpenMP's clauses. A loop with a `select case` gets none.
pub fn avoid_clashes(source: &Source, rewritten: &[&Loop], changes: &mut Changes) {
    for statement in loops::with_locality(source) {
        if !rewritten.iter().flat_map(|each| &each.levels).any(|level| *level.start() == statement)
        {
            changes.insert_after(
                statement,
                ["select case (0)", "case default", "end select"].map(str::to_owned),
            );
        }
    }
}

fn write(source: &Source, of: &Loop, additions: Additions, changes: &mut Changes) {
    let header = &of.header;
    let mut opening = Vec::new();
    let ranges = || header.ranges.iter().enumerate();
    // An index has the type that its name has outside the loop, where it may not be declared.
    let models = ranges()
        .filter(|(_, range)| range.kind.is_none())
        .map(|(level, range)| format!("berth_model_{level} => {}", range.index));
    let models: Vec<_> = models.chain(["berth_none => 0".to_owned()]).collect();
    opening.extend([format!("associate ({})", models.join(", ")), "block".into()]);
    for (level, range) in ranges() {
        let kind =
            range.kind.clone().unwrap_or_else(|| format!("integer(berth_model_{level}%kind)"));
        opening.push(format!("{kind} berth_first_{level}, berth_last_{level}"));
    }
    for (level, range) in ranges() {
        opening.extend([
            format!("berth_first_{level} = {}", range.first),
            format!("berth_last_{level} = {}", range.last),
        ]);
    }
    opening.push("block".into());
    opening.extend(
        ranges().map(|(level, range)| format!("integer(berth_first_{level}%kind) {}", range.index)),
    );
    opening.extend(additions.declarations);
    opening.extend(additions.before);
    for (level, range) in ranges() {
        // The compiler knows more of a loop that starts at a constant.
        let is_number =
            range.first.trim_start_matches('-').chars().all(|letter| letter.is_ascii_digit());
        let first = if is_number { range.first.clone() } else { format!("berth_first_{level}") };
        let name = header
            .name
            .iter()
            .filter(|_| level + 1 == header.ranges.len())
            .map(|name| format!("{name}: "));
        let step = &range.step;
        opening.push(format!(
            "{}do {} = {first}, berth_last_{level}, {step}",
            String::from_iter(name),
            range.index
        ));
    }
    opening.extend(additions.first);
    opening.extend(header.masks.iter().map(|mask| format!("if (.not. ({mask})) cycle")));

    let mut closing = additions.last;
    closing.push(format!("end do {}", header.name.as_deref().unwrap_or_default()));
    closing.extend(header.ranges[1..].iter().map(|_| "end do".to_owned()));
    closing.extend(
        additions
            .after
            .into_iter()
            .chain(["end block", "end block", "end associate"].map(str::to_owned)),
    );

    let (innermost, outer) = of.levels.split_last().expect("it has one");
    let (start, end) = (*innermost.start(), *innermost.end());
    let own = outer.iter().flat_map(|level| [*level.start(), *level.end()]).chain([start]);
    for index in own.chain(is_end_do(&source.statements[end].text).then_some(end)) {
        let label = source.statements[index].label.map(|label| label.to_string());
        changes.replace(index, [format!("{} continue", label.unwrap_or_default())]);
    }
    changes.insert_after(*of.statements().start(), opening);
    changes.insert_after(end, closing);
}
