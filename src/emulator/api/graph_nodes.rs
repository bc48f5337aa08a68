//! Adding nodes to graphs, and reading and changing what they do.
//!
//! CUDA has three calls for each kind of node: one adds it, one changes it, and one changes it in an executable graph.
//! Each starts with a [`Target`], and goes on with the same description.

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

use super::copy::{Volumes, plane};
use super::{Api, Call, known};
use crate::emulator::enums::{BranchKind, Direction, NodeType};
use crate::emulator::failure::{Outcome, Status, valid};
use crate::emulator::gpu::{KernelCall, KernelLaunch, Node, Work};
use crate::emulator::host::Ptr;
use crate::emulator::memory::{Fill, Kind, Rows, Transfer};
use crate::record::abi::{ATTRIBUTE_CLUSTER, ATTRIBUTE_COOPERATIVE};
use crate::record::wire::Geometry;
use crate::trace::host::Action;

/// `cudaKernelNodeParams`, and the start of `CUDA_KERNEL_NODE_PARAMS`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct KernelNode {
    function: u64,
    grid: [u32; 3],
    block: [u32; 3],
    shared: [u32; 2],
    params: u64,
    extra: u64,
}

/// `cudaMemsetParams`, and `CUDA_MEMSET_NODE_PARAMS`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct SetNode {
    to: [u64; 2],
    value: u32,
    size: u32,
    count: u64,
    height: u64,
}

/// Where the size is in a `cudaMemAllocNodeParams`. The address follows it.
const ALLOCATION_SIZE: u64 = 104;
/// Where the description starts in a `cudaGraphNodeParams`, and that of the copy in a `cudaMemcpyNodeParams`.
const DESCRIPTION: u64 = 16;

#[derive(Clone)]
enum Target {
    New { out: u64, graph: u64, after: Vec<u64>, edge_data: u64 },
    Node(u64),
    InExecutable { executable: u64, node: u64 },
}

calls! { call:
    cudaGraphAddNode | cuGraphAddNode | cudaGraphNodeSetParams | cuGraphNodeSetParams
    | cudaGraphExecNodeSetParams | cuGraphExecNodeSetParams() => {
        let (target, params): (_, Ptr<u32>) = (call.target()?, call.argument()?);
        let kind = NodeType::from_id(params.get()?).map_or_else(|| call.unserved("for this type of node"), Ok)?;
        let at = params.address + DESCRIPTION;
        match kind {
            NodeType::Copy => call.put_described(target, kind, at + DESCRIPTION),
            NodeType::Child | NodeType::WaitForEvent | NodeType::RecordEvent | NodeType::Free =>
                call.put_described(target, kind, call.gpu.host.word(at)),
            _ => call.put_described(target, kind, at),
        }
    };
    cudaGraphAddEmptyNode | cuGraphAddEmptyNode() => call.put_typed(NodeType::Empty);
    cudaGraphAddKernelNode | cuGraphAddKernelNode | cudaGraphKernelNodeSetParams | cuGraphKernelNodeSetParams
    | cudaGraphExecKernelNodeSetParams | cuGraphExecKernelNodeSetParams() => call.put_typed(NodeType::Kernel);
    cudaGraphAddMemcpyNode | cuGraphAddMemcpyNode | cudaGraphMemcpyNodeSetParams | cuGraphMemcpyNodeSetParams
    | cudaGraphExecMemcpyNodeSetParams | cuGraphExecMemcpyNodeSetParams() => call.put_typed(NodeType::Copy);
    cudaGraphAddMemsetNode | cuGraphAddMemsetNode | cudaGraphMemsetNodeSetParams | cuGraphMemsetNodeSetParams
    | cudaGraphExecMemsetNodeSetParams | cuGraphExecMemsetNodeSetParams() => call.put_typed(NodeType::Set);
    cudaGraphAddHostNode | cuGraphAddHostNode | cudaGraphHostNodeSetParams | cuGraphHostNodeSetParams
    | cudaGraphExecHostNodeSetParams | cuGraphExecHostNodeSetParams() => call.put_typed(NodeType::Host);
    cudaGraphAddChildGraphNode | cuGraphAddChildGraphNode
    | cudaGraphExecChildGraphNodeSetParams | cuGraphExecChildGraphNodeSetParams() => call.put_typed(NodeType::Child);
    cudaGraphAddEventRecordNode | cuGraphAddEventRecordNode | cudaGraphEventRecordNodeSetEvent | cuGraphEventRecordNodeSetEvent
    | cudaGraphExecEventRecordNodeSetEvent | cuGraphExecEventRecordNodeSetEvent() => call.put_typed(NodeType::RecordEvent);
    cudaGraphAddEventWaitNode | cuGraphAddEventWaitNode | cudaGraphEventWaitNodeSetEvent | cuGraphEventWaitNodeSetEvent
    | cudaGraphExecEventWaitNodeSetEvent | cuGraphExecEventWaitNodeSetEvent() => call.put_typed(NodeType::WaitForEvent);
    cudaGraphAddMemAllocNode | cuGraphAddMemAllocNode() => call.put_typed(NodeType::Allocate);
    cudaGraphAddMemFreeNode | cuGraphAddMemFreeNode() => call.put_typed(NodeType::Free);
    cudaGraphAddMemcpyNode1D | cudaGraphMemcpyNodeSetParams1D | cudaGraphExecMemcpyNodeSetParams1D() => {
        let (target, [to, from, size], kind) = (call.target()?, call.argument::<[u64; 3]>()?, call.argument()?);
        call.put_copy(target, [to, from, size], kind)
    };
    cudaGraphAddMemcpyNodeToSymbol | cudaGraphMemcpyNodeSetParamsToSymbol | cudaGraphExecMemcpyNodeSetParamsToSymbol() => {
        let (target, [symbol, from, size, offset], kind) = (call.target()?, call.argument::<[u64; 4]>()?, call.argument()?);
        let to = call.in_variable(symbol, offset, size)?;
        call.put_copy(target, [to, from, size], kind)
    };
    cudaGraphAddMemcpyNodeFromSymbol | cudaGraphMemcpyNodeSetParamsFromSymbol
    | cudaGraphExecMemcpyNodeSetParamsFromSymbol() => {
        let (target, [to, symbol, size, offset], kind) = (call.target()?, call.argument::<[u64; 4]>()?, call.argument()?);
        let from = call.in_variable(symbol, offset, size)?;
        call.put_copy(target, [to, from, size], kind)
    };

    cudaGraphConditionalHandleCreate(out: Ptr<u64>, graph: u64, first: u32) => call.create_condition(&out, graph, first);
    cuGraphConditionalHandleCreate(out: Ptr<u64>, graph: u64, _: u64, first: u32) => call.create_condition(&out, graph, first);

    cudaGraphNodeGetType | cuGraphNodeGetType(node: u64, out: Ptr<u32>) => out.set(call.node(node)?.kind as u32);
    cudaGraphChildGraphNodeGetGraph | cuGraphChildGraphNodeGetGraph(node: u64, out: Ptr<u64>) =>
        out.set(*known(call.node(node)?.graphs.first())?);
    cudaGraphKernelNodeGetParams | cuGraphKernelNodeGetParams(node: u64, out: Ptr<KernelNode>) => {
        let KernelCall { function, geometry: Geometry { grid, block, shared, .. }, params, extra } = call.kernel_call(node)?;
        if call.name.ends_with("_v2") {
            // The later struct ends with a kernel and a context, which stand in for a null function.
            call.gpu.host.at(out.address + size_of::<KernelNode>() as u64).set([0u64; 2])?;
        }
        out.set(KernelNode { function, grid, block, shared: [shared, 0], params, extra })
    };
    cudaGraphMemsetNodeGetParams | cuGraphMemsetNodeGetParams(node: u64, out: Ptr<SetNode>) => {
        let [Work::Fill(Fill { to, extent, element })] = &call.node(node)?.work[..] else { return valid(false) };
        let (value, size) = (crate::trace::little_endian(element) as u32, element.len() as u32);
        out.set(SetNode { to: [to.address, to.pitch], value, size, count: extent[0] / u64::from(size), height: extent[1] })
    };
    cudaGraphMemcpyNodeGetParams(node: u64, out: Ptr<u64>) => {
        let [Work::Copy(Transfer { to, from, extent })] = call.node(node)?.work[..] else { return valid(false) };
        let side = |rows: Rows| [0, 0, 0, 0, rows.address, rows.pitch, extent[0], rows.plane.checked_div(rows.pitch).unwrap_or(0)];
        out.set_many(&[&side(from)[..], &side(to), &extent, &[Direction::Inferred as u64]].concat())
    };
    cudaGraphHostNodeGetParams | cuGraphHostNodeGetParams(node: u64, out: Ptr<[u64; 2]>) => match call.node(node)?.work[..] {
        [Work::Host { function, data, .. }] => out.set([function, data]),
        _ => valid(false),
    };
    cudaGraphEventRecordNodeGetEvent | cuGraphEventRecordNodeGetEvent
    | cudaGraphEventWaitNodeGetEvent | cuGraphEventWaitNodeGetEvent(node: u64, out: Ptr<u64>) => match call.node(node)?.work[..] {
        [Work::Record(event) | Work::Log(Action::WaitForEvent { event })] => out.set(event),
        _ => valid(false),
    };

    // Other attributes only tune caches and scheduling.
    cudaGraphKernelNodeSetAttribute | cuGraphKernelNodeSetAttribute(node: u64, id: u32, value: Ptr<[u32; 16]>) => {
        let value = value.get()?;
        call.change_geometry(node, |geometry| geometry.set(id, value))
    };
    cudaGraphKernelNodeGetAttribute | cuGraphKernelNodeGetAttribute(node: u64, id: u32, out: Ptr<u32>) => {
        let geometry = launch_of(call.node(node)?)?.event.geometry;
        match id {
            ATTRIBUTE_CLUSTER => out.set_many(&geometry.cluster.unwrap_or_default()),
            ATTRIBUTE_COOPERATIVE => out.set(geometry.cooperative.into()),
            _ => call.unserved(&format!("for attribute {id}")),
        }
    };
    cudaGraphKernelNodeCopyAttributes | cuGraphKernelNodeCopyAttributes(to: u64, from: u64) => {
        let Geometry { cluster, cooperative, .. } = launch_of(call.node(from)?)?.event.geometry;
        call.change_geometry(to, |geometry| (geometry.cluster, geometry.cooperative) = (cluster, cooperative))
    };
}

fn launch_of(node: &Node) -> Outcome<Arc<KernelLaunch>> {
    match &node.work[..] {
        [Work::Kernel(launch)] => Ok(launch.clone()),
        _ => Err(Status::InvalidValue.into()),
    }
}

impl Call<'_> {
    fn target(&mut self) -> Outcome<Target> {
        if self.name.contains("GraphExec") {
            return Ok(Target::InExecutable { executable: self.argument()?, node: self.argument()? });
        }
        if !self.name.contains("GraphAdd") {
            return Ok(Target::Node(self.argument()?));
        }
        let (out, graph, after): (u64, u64, Ptr<u64>) = (self.argument()?, self.argument()?, self.argument()?);
        let edge_data = if self.name.contains("AddNode") { self.edge_data()? } else { 0 };
        Ok(Target::New { out, graph, after: after.get_many(self.argument()?)?, edge_data })
    }

    fn existing(&mut self, target: &Target) -> Outcome<Option<&mut Node>> {
        match *target {
            Target::New { .. } => Ok(None),
            Target::Node(node) => self.node(node).map(Some),
            Target::InExecutable { executable, node } => self.gpu.streams.executable(executable)?.node(node).map(Some),
        }
    }

    fn put(&mut self, target: Target, mut new: Node) -> Outcome {
        if let Target::InExecutable { .. } = target {
            self.compile_inner_graphs(&mut new, &mut Vec::new())?;
        }
        if let Some(old) = self.existing(&target)? {
            valid(old.kind == new.kind)?;
            (old.work, old.graphs) = (new.work, new.graphs);
        } else if let Target::New { out, graph, after, edge_data } = target {
            let (handle, count) = (self.gpu.new_handle(), after.len());
            self.gpu.streams.graph(graph)?.add(Node { handle, after, ..new })?;
            self.apply_edge_data(handle, edge_data, count)?;
            self.gpu.host.at(out).set(handle)?;
        }
        Ok(())
    }

    fn put_copy(&mut self, target: Target, [to, from, size]: [u64; 3], kind: Direction) -> Outcome {
        let work = self.transfer(Rows::at(to), Rows::at(from), [size, 1, 1], kind)?;
        self.put(target, Node::new(NodeType::Copy, work))
    }

    fn put_typed(&mut self, kind: NodeType) -> Outcome {
        let (target, description) = (self.target()?, self.argument()?);
        self.put_described(target, kind, description)
    }

    /// `description` is the address of a struct, or the one handle or address that such a node has.
    fn put_described(&mut self, target: Target, kind: NodeType, description: u64) -> Outcome {
        let host = self.gpu.host.clone();
        let node = match kind {
            NodeType::Empty => Node::new(kind, []),
            NodeType::Kernel => Node::new(kind, [self.described_kernel(&target, description)?]),
            NodeType::Copy if self.api == Api::Driver => {
                Node::new(kind, self.driver_volumes(host.at(description).get()?)?)
            }
            NodeType::Copy => Node::new(kind, self.volumes(host.at::<Volumes>(description).get()?)?),
            NodeType::Set => {
                let SetNode { to, value, size, count, height } = host.at(description).get()?;
                Node::new(kind, self.fill(plane(to), value, size.into(), [count, height, 1])?)
            }
            NodeType::Host => {
                let [function, data] = host.at::<[u64; 2]>(description).get()?;
                valid(function != 0).map(|()| Node::new(kind, [Work::Host { function, data, stream: None }]))?
            }
            NodeType::Child => Node { graphs: vec![self.clone_graph(description)?], ..Node::new(kind, []) },
            NodeType::RecordEvent => Node::new(kind, [Work::Record(description)]),
            NodeType::WaitForEvent => Node::new(kind, [Work::Log(Action::WaitForEvent { event: description })]),
            NodeType::Allocate => {
                let size: u64 = host.at(description + ALLOCATION_SIZE).get()?;
                valid(size > 0)?;
                let address = self.gpu.memory.allocate(size, Kind::Device(0), 0)?;
                host.at(description + ALLOCATION_SIZE + 8).set(address)?;
                self.allocation_node(address)?
            }
            NodeType::Free => self.free_node(description)?,
            NodeType::Conditional => self.described_branch(description)?,
        };
        self.put(target, node)
    }

    /// New params leave a node's attributes as they are.
    fn described_kernel(&mut self, target: &Target, description: u64) -> Outcome<Work> {
        let KernelNode { function, grid, block, shared: [shared, _], params, extra } =
            self.gpu.host.at(description).get()?;
        let is_named_by_kernel = function == 0 && self.api == Api::Driver;
        let function = if is_named_by_kernel {
            self.gpu.host.word(description + size_of::<KernelNode>() as u64)
        } else {
            function
        };
        let old = self.existing(target)?.map(|node| launch_of(node)).transpose()?;
        let geometry = Geometry { grid, block, shared, ..old.map(|launch| launch.event.geometry).unwrap_or_default() };
        self.kernel_work(KernelCall { function, geometry, params, extra })
    }

    /// A `cudaConditionalNodeParams`, which gets the address of the handles of the bodies.
    fn described_branch(&mut self, description: u64) -> Outcome<Node> {
        let condition = self.gpu.host.word(description);
        let [kind, count] = self.gpu.host.at::<[u32; 2]>(description + 8).get()?;
        let kind = known(BranchKind::from_id(kind))?;
        let most = match kind {
            BranchKind::While => 1,
            BranchKind::If => 2,
            BranchKind::Switch => u16::MAX.into(),
        };
        valid((1..=most).contains(&count) && self.gpu.memory.at(condition).is_some())?;
        let graphs: Vec<_> = (0..count).map(|_| self.new_graph()).collect();
        self.gpu.host.at(description + 16).set(self.gpu.memory.constant(bytemuck::cast_slice(&graphs))?)?;
        Ok(Node { graphs, branch: Some((kind, condition)), ..Node::new(NodeType::Conditional, []) })
    }

    /// A condition's handle is the address of a word on the device, to which `cudaGraphSetConditional` stores.
    fn create_condition(&mut self, out: &Ptr<u64>, graph: u64, first: u32) -> Outcome {
        const ASSIGNS_DEFAULT: u32 = 1;
        let first = if self.argument::<u32>()? == ASSIGNS_DEFAULT { first } else { 0 };
        let context = self.context()?;
        let address = self.gpu.memory.allocate(4, Kind::Device(0), context)?;
        self.gpu.streams.graph(graph)?.conditions.push((address, first));
        out.set(address)
    }

    /// The call that would make a kernel node again. Its params are new copies in the program's memory.
    fn kernel_call(&mut self, node: u64) -> Outcome<KernelCall> {
        let launch = launch_of(self.node(node)?)?;
        let copies =
            launch.event.params.iter().map(|bytes| self.gpu.memory.give(bytes)).collect::<Outcome<Vec<_>>>()?;
        let params = self.gpu.memory.give(bytemuck::cast_slice(&copies))?;
        let namesakes = self.gpu.code.functions.iter().filter(|(_, function)| function.name == launch.event.kernel);
        let namesakes: Vec<_> = namesakes.map(|(&handle, _)| handle).collect();
        let is_same = |handle: &u64| self.gpu.kernel(*handle).is_ok_and(|kernel| Arc::ptr_eq(&kernel, &launch.kernel));
        let function = known(namesakes.into_iter().find(is_same))?;
        Ok(KernelCall { function, geometry: launch.event.geometry, params, extra: 0 })
    }

    pub(super) fn change_geometry(&mut self, node: u64, change: impl FnOnce(&mut Geometry)) -> Outcome {
        let mut call = self.kernel_call(node)?;
        change(&mut call.geometry);
        self.node(node)?.work = vec![self.kernel_work(call)?];
        Ok(())
    }
}
