//! The process that the runtime is in: the operating system, the loaded files and what their code can do, the
//! settings, and the flags that every layer reads. It knows no device.

#![deny(unsafe_code)]

#[allow(unsafe_code)]
pub mod address;
pub mod checked;
#[allow(unsafe_code)]
pub mod code;
pub mod environment;
pub mod fatal;
pub mod files;
pub mod foreign;
pub mod isolation;
pub mod lock;
#[allow(unsafe_code)]
pub mod mpi;
pub mod nesting;
#[allow(unsafe_code)]
pub mod os;
pub mod pending;
pub mod providers;
pub mod ranks;
pub mod settings;
pub mod signals;
pub mod strided;
pub mod threads;
#[allow(unsafe_code)]
pub mod throws;
