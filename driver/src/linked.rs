//! Which kinds of device code a link has. Build systems often leave a language's flags out of the link,
//! so this reads the objects. One that cannot be read is the linker's to report.

use crate::arguments::Request;
use memchr::memmem;

/// An object that names one of these has kernels, launches or directives.
const CUDA_SIGNS: [&str; 4] = [
    "__cudaRegisterFatBinary",
    "__cudaPushCallConfiguration",
    "__cudaPopCallConfiguration",
    "__berth_memcuda_",
];
/// The section in which Clang leaves a device's code for the link.
const OFFLOAD_SIGN: &str = ".llvm.offloading";
/// That code is OpenMP's, and not only CUDA's, if the object also names one of these.
const OPENMP_SIGNS: [&str; 2] = ["__tgt_target_", "__kmpc_"];

#[derive(Default)]
pub struct Linked {
    pub cuda: bool,
    pub openmp: bool,
}

impl Linked {
    pub fn by(request: &Request) -> Linked {
        if request.stops_before_link || request.links_partly {
            return Linked::default();
        }
        let cuda = request.cuda || request.names_cudart;
        let mut linked = Linked { cuda, openmp: request.names_omptarget };
        for bytes in request.objects.iter().flat_map(std::fs::read) {
            let has = |sign: &str| memmem::find(&bytes, sign.as_bytes()).is_some();
            linked.cuda |= CUDA_SIGNS.into_iter().any(has);
            linked.openmp |= has(OFFLOAD_SIGN) && OPENMP_SIGNS.into_iter().any(has);
        }
        linked
    }
}
