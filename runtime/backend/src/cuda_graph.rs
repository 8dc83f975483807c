//! A CUDA graph of kernels, each of which follows the one before.

use crate::cuda_context::{Context, addresses_of};
use crate::{Graph, Launch, Queue};
use anyhow::Result;
use berth_libcuda::sys::{self, CUresult};
use std::ptr::null_mut;

pub struct Chain {
    context: Context,
    /// An update names a node of the graph that the executable one was made from.
    graph: usize,
    nodes: Vec<usize>,
    executable: usize,
}

impl Chain {
    pub fn new(context: Context, launches: &[Launch]) -> Result<Chain> {
        let mut chain = Chain { context, graph: 0, nodes: Vec::new(), executable: 0 };
        // SAFETY: the driver writes the handle.
        context.check(|| unsafe { sys::cuGraphCreate((&raw mut chain.graph).cast(), 0) })?;
        for launch in launches {
            let (mut node, before) =
                (null_mut(), &chain.nodes[chain.nodes.len().saturating_sub(1)..]);
            // SAFETY: the graph and its nodes are live, and the driver copies the parameters.
            chain.with_parameters(launch, |parameters| unsafe {
                let (graph, count) = (chain.graph as _, before.len());
                sys::cuGraphAddKernelNode_v2(
                    &mut node,
                    graph,
                    before.as_ptr().cast(),
                    count,
                    parameters,
                )
            })?;
            chain.nodes.push(node as usize);
        }
        let executable = (&raw mut chain.executable).cast();
        // SAFETY: the graph is live, and the driver writes the handle.
        context.check(|| unsafe {
            sys::cuGraphInstantiateWithFlags(executable, chain.graph as _, 0)
        })?;
        Ok(chain)
    }

    fn with_parameters(
        &self,
        Launch { function, grid, arguments }: &Launch,
        call: impl FnOnce(&sys::CUDA_KERNEL_NODE_PARAMS) -> CUresult,
    ) -> Result<()> {
        let ([blocks, threads], mut addresses) = (grid.dimensions(), addresses_of(arguments));
        let parameters = sys::CUDA_KERNEL_NODE_PARAMS {
            func: function.handle as _,
            gridDimX: blocks[0],
            gridDimY: blocks[1],
            gridDimZ: blocks[2],
            blockDimX: threads[0],
            blockDimY: threads[1],
            blockDimZ: threads[2],
            sharedMemBytes: grid.shared_bytes,
            kernelParams: addresses.as_mut_ptr(),
            extra: null_mut(),
            kern: null_mut(),
            ctx: null_mut(),
        };
        self.context.check(|| call(&parameters))
    }
}

impl Graph for Chain {
    fn update(&mut self, index: usize, launch: &Launch) -> Result<()> {
        // SAFETY: both are live, and the driver copies the parameters.
        self.with_parameters(launch, |parameters| unsafe {
            sys::cuGraphExecKernelNodeSetParams_v2(
                self.executable as _,
                self.nodes[index] as _,
                parameters,
            )
        })
    }

    fn launch(&self, queue: &mut dyn Queue) -> Result<()> {
        // SAFETY: both are live.
        self.context
            .check(|| unsafe { sys::cuGraphLaunch(self.executable as _, queue.handle() as _) })
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        // SAFETY: this owns both. The driver keeps a graph that is still running, and refuses a null one.
        self.context.status(|| unsafe { sys::cuGraphExecDestroy(self.executable as _) });
        // SAFETY: as above.
        self.context.status(|| unsafe { sys::cuGraphDestroy(self.graph as _) });
    }
}
