//! Finds a GPU's cubin among a library's images, or has the driver make one from their PTX.

use crate::cuda_context::Context;
use crate::{MACHINE_CUDA, machine_of};
use anyhow::{Context as _, Result, bail};
use berth_abi::ptx;
use berth_libcuda::sys::{self, CUjit_option::*, CUjitInputType::CU_JIT_INPUT_PTX};
use bstr::ByteSlice;
use std::borrow::Cow;
use std::ffi::c_void;
use std::ptr::null_mut;

/// `gpu` is the `NN` of its `sm_NN`.
pub fn cubin_for<'a>(context: Context, images: &[&'a [u8]], gpu: u32) -> Result<Cow<'a, [u8]>> {
    if let Some(image) = best_cubin(images, gpu) {
        return Ok(image.into());
    }
    let built = images.iter().filter_map(|image| architecture_of(image));
    let built: Vec<_> = built.map(|code| format!("sm_{code}")).collect();
    let built = if built.is_empty() { "the CPU device".into() } else { built.join(" and ") };
    let name = context.name()?;
    let mismatch = format!(
        "the program was built for {built}, but the {name} is sm_{gpu}; compile with --offload-arch=sm_{gpu}"
    );
    let Some((code, image)) = best_ptx(images, gpu) else { bail!(mismatch) };
    let mut texts = ptx::texts(image)?;
    if code > gpu {
        texts.iter_mut().for_each(|text| *text = for_earlier(text, code, gpu));
    }
    let made = link(context, texts).context("the driver cannot compile the program's PTX");
    Ok(made.context(mismatch)?.into())
}

/// An instruction means the same on every GPU that has it, and the driver refuses one that this GPU lacks.
fn for_earlier(text: &[u8], code: u32, gpu: u32) -> Vec<u8> {
    // Clang sets that limit from `num_teams`, and Berth launches no clusters.
    let lines = text.lines_with_terminator().filter(|line| !line.starts_with(b".maxclusterrank"));
    let [named, own] = [code, gpu].map(|number| format!("\n.target sm_{number}"));
    bstr::concat(lines).replacen(named, own, 1)
}

/// The `NN` of a cubin's `sm_NN`, which moved within the ELF flags at version 8 of NVIDIA's ABI.
fn architecture_of(cubin: &[u8]) -> Option<u32> {
    let (abi_version, flags) = (*cubin.get(8)?, cubin.get(48..50)?);
    (machine_of(cubin) == Some(MACHINE_CUDA)).then(|| flags[usize::from(abi_version >= 8)].into())
}

/// The newest image that runs on a GPU: one of its major version, and no later minor one.
fn best_cubin<'a>(images: &[&'a [u8]], gpu: u32) -> Option<&'a [u8]> {
    let runs = |image: &&[u8]| {
        architecture_of(image).is_some_and(|code| code / 10 == gpu / 10 && code <= gpu)
    };
    images.iter().copied().filter(runs).max_by_key(|image| architecture_of(image))
}

/// Of the images with PTX, the nearest for an earlier GPU, or else the nearest for a later one.
fn best_ptx<'a>(images: &[&'a [u8]], gpu: u32) -> Option<(u32, &'a [u8])> {
    (images.iter().filter(|image| !ptx::split(image).1.is_empty()))
        .filter_map(|&image| Some((architecture_of(image)?, image)))
        .min_by_key(|&(code, _)| (code > gpu, code.abs_diff(gpu)))
}

/// The driver keeps what it compiles in a cache of its own, for later runs.
fn link(context: Context, texts: Vec<Vec<u8>>) -> Result<Vec<u8>> {
    let mut log = [0_u8; 4096];
    let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values = [log.as_mut_ptr().cast(), std::ptr::without_provenance_mut(log.len())];
    let mut state = null_mut();
    // SAFETY: the log and the values outlive the state.
    context.check(|| unsafe {
        sys::cuLinkCreate_v2(2, options.as_mut_ptr(), values.as_mut_ptr(), &mut state)
    })?;
    let add = |mut text: Vec<u8>| {
        text.push(0);
        let (start, name) = (text.as_mut_ptr().cast(), c"kernels".as_ptr());
        // SAFETY: the text ends in a zero, and the driver keeps no pointer to it.
        context.check(|| unsafe {
            let (kind, none) = (CU_JIT_INPUT_PTX, null_mut::<c_void>());
            sys::cuLinkAddData_v2(state, kind, start, text.len(), name, 0, none.cast(), none.cast())
        })
    };
    let cubin = texts.into_iter().try_for_each(add).and_then(|()| {
        let (mut start, mut bytes) = (null_mut(), 0);
        // SAFETY: the driver writes both.
        context.check(|| unsafe { sys::cuLinkComplete(state, &mut start, &mut bytes) })?;
        // SAFETY: the state owns so many bytes there.
        Ok(unsafe { std::slice::from_raw_parts(start.cast::<u8>(), bytes) }.to_vec())
    });
    // SAFETY: nothing uses the state again.
    context.status(|| unsafe { sys::cuLinkDestroy(state) });
    let complaint = log.split(|&byte| matches!(byte, 0 | b'\n')).next().unwrap_or_default();
    cubin.with_context(|| format!("it says '{}'", complaint.as_bstr()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cubin(abi_version: u8, flags: [u8; 2]) -> Vec<u8> {
        let mut header = vec![0; 64];
        header[..4].copy_from_slice(b"\x7fELF");
        header[8] = abi_version;
        header[18..20].copy_from_slice(&MACHINE_CUDA.to_le_bytes());
        header[48..50].copy_from_slice(&flags);
        header
    }

    #[test]
    fn a_gpu_takes_the_newest_code_of_its_family() {
        let (sm_80, sm_86, sm_90) = (cubin(7, [80, 5]), cubin(8, [4, 86]), cubin(8, [4, 90]));
        let images = [&sm_80[..], &sm_86, &sm_90, b"not ELF"];
        let chosen = |gpu| best_cubin(&images, gpu).and_then(architecture_of);
        assert_eq!([80, 89, 90, 75, 100].map(chosen), [Some(80), Some(86), Some(90), None, None]);
    }

    #[test]
    fn any_other_takes_the_nearest_ptx_and_prefers_an_earlier_gpus() {
        let with_ptx = |code| [cubin(8, [4, code]), ptx::piece(b"text")].concat();
        let (sm_80, sm_90, sm_100) = (with_ptx(80), with_ptx(90), cubin(8, [4, 100]));
        let chosen = |gpu| best_ptx(&[&sm_80, &sm_90, &sm_100], gpu).map(|(code, _)| code);
        assert_eq!([75, 89, 120].map(chosen), [Some(80), Some(80), Some(90)]);
    }
}
