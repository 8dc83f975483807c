//! Berth's offload runtime.
//!
//! A call comes in through [`entry`], finds its [`device`] in the [`program`], changes the
//! [`mapping`] table, and has the [`copy`] and [`launch`] layers carry that out on a [`backend`]: at
//! once, or when [`coherence`] finds that it has to. A [`cuda`] program's calls come to the same layers.

#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod address;
#[allow(unsafe_code)]
mod backend;
mod check;
mod checked;
mod coherence;
mod copy;
mod cuda;
mod default_device;
mod device;
#[allow(unsafe_code)]
mod entry;
mod extents;
mod files;
mod foreign;
mod globals;
mod launch;
mod lifted;
mod managed;
mod mapping;
mod memory;
mod module;
#[allow(unsafe_code)]
mod mpi;
mod openacc;
#[allow(unsafe_code)]
mod os;
mod pinning;
mod program;
mod providers;
mod ranks;
mod reach;
mod report;
mod settings;
mod signals;
mod sweep;
mod tuning;
mod unified;
mod virtual_tables;
