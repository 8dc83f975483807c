//! What to do about each finding, as docs/remarks.md and docs/auto.md have it. Backticks mark code.

pub const HOST_LINE: &str = "If the line reads the data, read less of it, or less often. If it is a \
    call, compile the function with Berth and with optimisation, or move it out of the loop, as also \
    inline assembly.";

pub const AT_ONCE: &str = "Put a data region around the loop, and copy back after it. Berth cannot \
    put off the copies of `cudaMemcpy`, of code built with `-O0`, or of a program with a signal \
    handler.";

pub const UPLOADED_AGAIN: &str = "If the host changes the data each time, make that change in a \
    kernel. If not, the device's copy was given up, as before a call of code that Berth did not \
    compile. A data region around the loop keeps the copy in any case.";

pub const STAGED: &str = "Get the array from `malloc` or `new`, or make it a local or a global, and \
    not from `mmap`. Raise `BERTH_PIN_LIMIT` if the run reaches it. Rows that lie apart are always \
    staged, so allocate them as one array.";

pub const SMALL_COPIES: &str =
    "Keep the pieces in one array, and map or copy that once, outside the loop.";

pub const SHORT_LAUNCHES: &str = "So short a launch is mostly overhead. Move the loop around it into \
    the kernel, or join neighbouring kernels.";

pub const ONE_BLOCK: &str = "Share the loop among teams, with a combined construct such as `target \
    teams distribute parallel for`, or launch more blocks. For OpenACC, `-Rpass-missed=berth` says \
    why a loop is sequential.";

/// For a download that no line of host code forced.
pub fn for_cause(cause: &str) -> &'static str {
    let known = [
        ("room", "Raise `BERTH_KEEP_LIMIT`, or map less at a time."),
        (
            "another device",
            "Work is put off for one device at a time. Put a data region around the loop.",
        ),
        (
            "parallel loop",
            "Offload that parallel region too, or put a data region around the loop.",
        ),
    ];
    find(&known, cause).unwrap_or(AT_ONCE)
}

/// `None` where the other variant was Berth's own choice, or nothing can be done.
pub fn for_fallback(reason: &str) -> Option<&'static str> {
    let known = [
        (
            "overlap",
            "Have the kernel write to arrays that it does not also reach by another pointer.",
        ),
        ("texture", "Build without `--berth-place=texture`, so that it takes the read-only path."),
        (
            "extent is unknown",
            "Map the array directly, or get it from `omp_target_alloc` or `cudaMalloc`.",
        ),
        ("too large for constant", "Make the table smaller, or leave it on the read-only path."),
        (
            "constant memory is full",
            "Make the tables smaller, or leave them on the read-only path.",
        ),
        (
            "whole warps",
            "Leave out `thread_limit` and `num_threads`, or make them multiples of 32.",
        ),
        ("team", "Leave out `num_teams`, so that Berth chooses the grid."),
        ("blocks are too large", "Launch it with fewer threads in a block."),
        (
            "which blocks it writes",
            "Have the first thread store under a condition that depends on the arguments alone.",
        ),
    ];
    find(&known, reason)
}

/// `None` where the host was chosen, by Berth or by the user, or nothing can be done.
pub fn for_region(reason: &str) -> Option<&'static str> {
    const CHOSEN: [&str; 9] = [
        "quicker",
        "BERTH_",
        "OMP_",
        "one thread",
        "another",
        "not fit",
        "unified",
        "driver",
        "starting",
    ];
    let known = [
        (
            "unknown extent",
            "Get the array from `malloc` or `new`. Set a table's unused and freed rows to null.",
        ),
        ("may change a", "Copy what the loop reads to a local variable."),
    ];
    let other =
        "`-Rpass-missed=berth` names the line, and docs/auto.md has the remedy for each cause.";
    find(&known, reason).or((!CHOSEN.iter().any(|words| reason.contains(words))).then_some(other))
}

fn find(known: &[(&str, &'static str)], reason: &str) -> Option<&'static str> {
    known.iter().find(|(words, _)| reason.contains(words)).map(|&(_, remedy)| remedy)
}
