//! The order of all the runtime's locks. A thread may wait only for a lock that is listed after all that it holds,
//! so it never waits for two of one rank.
//!
//! The order leaves out the loader's lock, and the first use of a `LazyLock` or a `OnceLock`.

pub trait Rank {
    const LEVEL: usize;
}

macro_rules! ranks {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        enum Level { $($name),* }

        pub const NAMES: &[&str] = &[$(stringify!($name)),*];

        $(
            $(#[$doc])*
            #[derive(Default)]
            pub struct $name;

            impl Rank for $name {
                const LEVEL: usize = Level::$name as usize;
            }
        )*
    };
}

ranks! {
    /// The memory that foreign code has been given. No thread waits for it.
    Exposure,

    // Held around a whole construct.
    /// What a lifted loop's earlier runs have left. No thread waits for it.
    LiftedLoop,
    /// A CUDA kernel's stopwatch. No thread waits for it.
    CudaTiming,
    /// What decides whether the host hands a loop over.
    LiftedJudge,
    /// The accumulators of a lifted loop's threads.
    LiftedRecords,
    /// The idle memory for large private variables.
    LiftedPrivates,
    /// What one of a team's threads brings to a lifted loop.
    LiftedPost,
    /// What the first thread tells the others there.
    LiftedOrder,
    /// OpenACC's clauses on rows.
    OpenAccRows,

    // Finding and starting a device.
    /// The contexts of a CUDA program.
    CudaClients,
    /// The streams of OpenACC's queues.
    OpenAccQueues,
    /// The one device that may be starting.
    Opening,
    /// The device that has a number.
    DeviceSlot,

    // A device's data and code.
    /// The one step that may run under `berth tune`.
    TunedStep,
    /// Every device's directory and schedule.
    Coherence,
    /// The pins of a launch under unified shared memory.
    UnifiedPins,
    /// Whether a kernel has written a `memcuda` block.
    DirectiveWrites,
    /// The one kernel or copy that may run under `BERTH_CHECK`.
    CheckedWork,
    /// A device's loaded code.
    Modules,
    /// The image that a device is linking.
    Unlinked,
    /// The program's device code.
    Libraries,
    /// A device's mapping table.
    Table,
    /// The `memcuda` maps of no bytes.
    EmptyMaps,
    /// A device's associated pointers.
    Associated,
    /// A device's blocks from `omp_target_alloc`.
    Allocations,
    /// The mappings whose device addresses the program has.
    HandedOut,
    /// The CUDA stream that last used an image's constant memory.
    ArenaUser,
    /// The slots of an image's constant memory.
    Arena,
    /// A CUDA program's images.
    CudaImages,
    /// A CUDA program's kernels.
    CudaKernels,
    /// The blocks of a module's globals.
    ModuleGlobals,
    /// What `BERTH_CHECK` knows of each mapping.
    Shadows,
    /// The warnings that `BERTH_CHECK` has given.
    Warnings,
    /// The bytes that MPI's requests receive.
    Receiving,
    /// The bytes that forgotten requests receive.
    Unclaimed,
    /// The loaded files, as of the last time that work became pending.
    LatestFiles,

    // Small records of the core and the entry points.
    /// How long a lifted region takes.
    LiftedPace,
    /// What lifted loops have gained and forgone.
    Outlook,
    /// The device of threads that have chosen none.
    OpenAccChoice,
    /// The CUDA runtimes of the loaded files.
    CudaStarts,
    /// How long each CUDA kernel takes.
    CudaPaces,
    /// The CUDA allocations whose padding takes much memory.
    CostlyPadding,
    /// What earlier launches have worked out.
    Memos,
    /// The latest launch that the next may be fused with.
    LatestFusible,
    /// What a launch has found of fusing with the one before.
    Pairing,
    /// A module's fused kernels.
    FusedKernels,
    /// A kernel's latest footprints.
    RecentFootprints,
    /// The launches that `berth tune` has tried.
    TunedSizes,
    /// The record of a conditional `lastprivate` on the CPU device.
    LastAssignment,

    // Memory.
    /// The blocks of the managed heap.
    ManagedBlocks,
    /// What was read of a block.
    Shadow,
    /// A block's textures.
    Textures,
    /// A pool of device memory.
    Pool,
    /// A device's streams that no construct has.
    IdleStreams,
    /// The pinned buffers that no stream has.
    SpareBuffers,
    /// The extents of the program's globals.
    GlobalExtents,
    /// Those of what it has mapped.
    MappedExtents,

    // The report.
    /// The copies that a watched queue has yet to see.
    ExpectedCopies,
    /// The profile's timeline.
    Timeline,
    /// The counts of each kernel.
    KernelCounts,
    /// The counts of each parallel region.
    Regions,
    /// The row of each array.
    ArrayRows,
    /// The counts of each array.
    Arrays,
    /// The lines of source that events name.
    SourceLines,

    // The backend.
    /// A queue that replays, with its graphs.
    Submission,
    /// The launches that it has yet to submit.
    Backlog,
    /// The thread that runs a CPU queue's kernels.
    CpuRunner,
    /// The work in a CPU queue.
    CpuSteps,
    /// The addresses that simulated kernels may use.
    SimulatedMemory,
    /// The anchors of each GPU's clock.
    GpuClocks,
    /// The kernels' limits on shared memory.
    SharedMemoryLimit,

    // The hooks in front of the C library and the exit handlers take some of these, under any other lock.
    /// The thread that starts the device for lifted loops.
    Starter,
    /// The thread that starts it beside the program's set-up.
    StartAhead,
    /// The thread that pins blocks before their first copy.
    PinningAhead,
    /// The files whose checks are on.
    CheckedFiles,
    /// The CUDA driver's exit handlers.
    ExitHandlers,
    /// The freed blocks whose pins have yet to end.
    Unpinning,
    /// The optimisations that were disabled when compiling.
    CompiledOut,
    /// The loaded files, and who opened them.
    KnownFiles,
}
