//! What is done to a GPU's code before it gets variants, for OpenMP and CUDA alike.

use super::{callees, local_tables, mathematics, private_arrays};
use crate::device_code::{cuda_kernels, is_cuda_device_code, kernels};
use crate::llvm::Module;
use crate::options::Options;
use anyhow::Result;

pub fn run(module: &Module, options: &Options) -> Result<()> {
    if !module.is_nvptx() {
        return Ok(());
    }
    let all = if is_cuda_device_code(module) { cuda_kernels(module) } else { kernels(module) };
    // A kernel with a nest seldom runs as it was written.
    for kernel in all.iter().filter(|kernel| kernel.nest(module).is_none()) {
        callees::inline(module, options, kernel)?;
    }
    mathematics::inline(module, options)?;
    private_arrays::run(module, options)?;
    local_tables::run(module, options);
    Ok(())
}
