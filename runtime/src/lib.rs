//! Berth's offload runtime.
//!
//! A call comes in through [`entry`], finds its [`device`] in the [`program`], changes the
//! [`mapping`] table, and has the [`copy`] and [`launch`] layers carry that out on a [`backend`]: at
//! once, or when [`coherence`] finds that it has to. A [`cuda`] program's calls come to the same layers.

#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod address;
mod arena;
#[allow(unsafe_code)]
mod backend;
mod blame;
mod check;
mod checked;
#[allow(unsafe_code)]
mod code;
mod coherence;
mod copy;
mod cuda;
mod default_device;
mod device;
mod directive;
#[allow(unsafe_code)]
mod entry;
mod environment;
mod extents;
mod fatal;
mod files;
mod foreign;
mod globals;
mod launch;
mod library;
mod lifted;
mod managed;
mod managed_chunks;
mod mapping;
mod memory;
mod module;
#[allow(unsafe_code)]
mod mpi;
mod nesting;
mod openacc;
#[allow(unsafe_code)]
mod os;
mod pending;
mod pinning;
mod program;
mod providers;
mod ranks;
mod reach;
mod recent_sweeps;
mod report;
mod settings;
mod short_lists;
mod signals;
mod source_text;
mod sweep;
mod threads;
#[allow(unsafe_code)]
mod throws;
mod transfer;
mod tuning;
mod unified;
mod uses;
mod virtual_tables;
