//! Executable graphs, and the nodes that act only when their turn comes: those that allocate, free or branch.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Call;
use crate::emulator::Policy;
use crate::emulator::enums::{BranchKind, NodeType};
use crate::emulator::failure::{Failure, Outcome, Status, require, valid};
use crate::emulator::gpu::{Gpu, Node, Work};
use crate::emulator::host::{Device, Ptr, Text};
use crate::emulator::memory::Kind;
use crate::emulator::reporter::Reporter;
use crate::emulator::task::Task;
use crate::trace::host::{Action, MemoryKind};
use crate::trace::little_endian;

/// A flag of an executable graph.
const FREES_ON_LAUNCH: u64 = 1;
/// Values of `cudaGraphExecUpdateResult`.
const TOPOLOGY_CHANGED: u64 = 2;
const NODE_TYPE_CHANGED: u64 = 3;

calls! { call:
    cudaGraphInstantiate | cudaGraphInstantiateWithFlags | cuGraphInstantiateWithFlags(out: Ptr<u64>, graph: u64, flags: u64) =>
        call.instantiate(&out, graph, flags);
    cuGraphInstantiate(out: Ptr<u64>, graph: u64, node_at_fault: Ptr<u64>, log: Text, room: i32) => {
        node_at_fault.set_if_given(0)?;
        if log.address != 0 && room > 0 {
            log.set_text("", room)?;
        }
        call.instantiate(&out, graph, 0)
    };
    // The flags and a stream go in. The node that is at fault and the result come out.
    cudaGraphInstantiateWithParams | cuGraphInstantiateWithParams(out: Ptr<u64>, graph: u64, params: Ptr<u64>) => {
        let outcome = call.instantiate(&out, graph, params.get()?);
        call.gpu.host.at(params.address + 16).set([0, 0, u32::from(outcome.is_err())])?;
        outcome
    };
    cudaGraphExecGetFlags | cuGraphExecGetFlags(executable: u64, out: Ptr<u64>) =>
        out.set(call.gpu.streams.executable(executable)?.flags);
    cudaGraphExecDestroy | cuGraphExecDestroy(executable: u64) =>
        valid(call.gpu.streams.executables.remove(&executable).is_some());
    cudaGraphUpload | cuGraphUpload(executable: u64) => call.gpu.streams.executable(executable).map(drop);
    cudaGraphLaunch | cuGraphLaunch(executable: u64, stream: u64) => {
        let executable = call.gpu.streams.executable(executable)?;
        let start = Start {
            conditions: executable.conditions.clone(),
            allocations: executable.nodes.iter().filter_map(|node| node.allocation.clone()).collect(),
            frees: executable.flags & FREES_ON_LAUNCH != 0,
        };
        let work = [vec![Work::Task(Arc::new(start))], work_of(&executable.nodes)].concat();
        call.submit(stream, work)
    };
    cudaGraphNodeSetEnabled | cuGraphNodeSetEnabled(executable: u64, node: u64, is_enabled: u32) => {
        let node = call.gpu.streams.executable(executable)?.node(node)?;
        valid(matches!(node.kind, NodeType::Kernel | NodeType::Copy | NodeType::Set))?;
        node.is_enabled = is_enabled != 0;
        Ok(())
    };
    cudaGraphNodeGetEnabled | cuGraphNodeGetEnabled(executable: u64, node: u64, out: Ptr<u32>) =>
        out.set(call.gpu.streams.executable(executable)?.node(node)?.is_enabled.into());
    cudaGraphExecUpdate | cuGraphExecUpdate_v2(executable: u64, graph: u64, result: Ptr<[u64; 3]>) => {
        let mut conditions = Vec::new();
        let new = call.compile(graph, &mut conditions)?;
        let old = call.gpu.streams.executable(executable)?;
        let problem = first_change(&old.nodes, &new);
        result.set(problem.map_or([0; 3], |(code, node)| [code, node, 0]))?;
        require(problem.is_none(), Status::GraphExecUpdateFailure)?;
        old.conditions = conditions;
        old.nodes.iter_mut().zip(new).for_each(|(old, new)| (old.work, old.allocation) = (new.work, new.allocation));
        Ok(())
    };

    cudaGraphMemAllocNodeGetParams | cuGraphMemAllocNodeGetParams(node: u64, out: Ptr<[u64; 15]>) => {
        const PINNED_ON_DEVICE: [u64; 2] = [1, 1];
        let range = call.node(node)?.allocation.clone().ok_or(Status::InvalidValue)?;
        let mut params = [0; 15];
        params[..2].copy_from_slice(&PINNED_ON_DEVICE);
        params[13..].copy_from_slice(&[range.end - range.start, range.start]);
        out.set(params)
    };
    cudaGraphMemFreeNodeGetParams | cuGraphMemFreeNodeGetParams(node: u64, out: Ptr<u64>) => match call.node(node)?.work[..] {
        [Work::Log(Action::Free { address }), _] => out.set(address),
        _ => valid(false),
    };
    // Graphs keep nothing in reserve, so only whether the most or the present amount is asked for matters.
    cudaDeviceGetGraphMemAttribute | cuDeviceGetGraphMemAttribute(_: Device, id: u32, out: Ptr<u64>) => {
        valid(id < 4)?;
        out.set(if id.is_multiple_of(2) { call.gpu.memory.used_by_graphs() } else { call.gpu.memory.most_used_by_graphs })
    };
    cudaDeviceSetGraphMemAttribute | cuDeviceSetGraphMemAttribute(_: Device) => {
        call.gpu.memory.most_used_by_graphs = call.gpu.memory.used_by_graphs();
        Ok(())
    };
    cudaDeviceGraphMemTrim | cuDeviceGraphMemTrim(_: Device) => Ok(());
}

/// What an update may not change, and the new node that changes it, if there is one.
fn first_change(old: &[Node], new: &[Node]) -> Option<(u64, u64)> {
    if old.len() != new.len() {
        return Some((TOPOLOGY_CHANGED, 0));
    }
    let places = |nodes: &[Node]| -> FxHashMap<u64, usize> { nodes.iter().map(|node| node.handle).zip(0..).collect() };
    let (old_places, new_places) = (places(old), places(new));
    old.iter().zip(new).find_map(|(old, new)| {
        let has_same_edges =
            old.after.iter().map(|node| old_places[node]).eq(new.after.iter().map(|node| new_places[node]));
        let code = [(TOPOLOGY_CHANGED, !has_same_edges), (NODE_TYPE_CHANGED, old.kind != new.kind)];
        code.into_iter().find(|&(_, applies)| applies).map(|(code, _)| (code, new.handle))
    })
}

/// The nodes' work in one order that they may run in, with their edges for the host log.
fn work_of(nodes: &[Node]) -> Vec<Work> {
    let mut work = vec![Work::Log(Action::BeginGraph)];
    for node in nodes {
        work.push(Work::Log(Action::Node { id: node.handle, after: node.after.clone() }));
        work.extend(node.work.iter().filter(|_| node.is_enabled).cloned());
    }
    work.push(Work::Log(Action::EndGraph));
    work
}

impl Call<'_> {
    fn instantiate(&mut self, out: &Ptr<u64>, graph: u64, flags: u64) -> Outcome {
        let mut conditions = Vec::new();
        let nodes = self.compile(graph, &mut conditions)?;
        let handle = self.create(out)?;
        self.gpu.streams.add_executable(handle, nodes, conditions, flags);
        Ok(())
    }

    /// A graph's nodes in order, which no longer depend on any graph. It adds the conditions that it finds.
    fn compile(&mut self, graph: u64, conditions: &mut Vec<(u64, u32)>) -> Outcome<Vec<Node>> {
        let graph = self.gpu.streams.graph(graph)?;
        conditions.extend(&graph.conditions);
        let mut nodes = graph.in_order()?;
        nodes.iter_mut().try_for_each(|node| self.compile_inner_graphs(node, conditions))?;
        Ok(nodes)
    }

    pub(super) fn compile_inner_graphs(&mut self, node: &mut Node, conditions: &mut Vec<(u64, u32)>) -> Outcome {
        let compile = |&graph: &u64| Ok(work_of(&self.compile(graph, conditions)?));
        let bodies = node.graphs.iter().map(compile).collect::<Outcome<Vec<_>>>()?;
        match node.branch {
            Some((kind, condition)) => {
                node.work = vec![Work::Task(Arc::new(Branch { kind, condition, bodies: bodies.into() }))]
            }
            None => node.work.extend(bodies.into_iter().flatten()),
        }
        Ok(())
    }

    /// Takes a new allocation away again, and gives the node that brings it back.
    pub(super) fn allocation_node(&mut self, address: u64) -> Outcome<Node> {
        let range = self.gpu.memory.leave_to_graph(address)?;
        let work = [Work::Task(Arc::new(Allocate(range.clone())))];
        Ok(Node { allocation: Some(range), ..Node::new(NodeType::Allocate, work) })
    }

    pub(super) fn free_node(&mut self, address: u64) -> Outcome<Node> {
        if !self.gpu.memory.belongs_to_graph(address) {
            return Err(self.invalid("a graph can free only what a graph allocates"));
        }
        Ok(Node::new(NodeType::Free, [Work::Log(Action::Free { address }), Work::Task(Arc::new(Free(address)))]))
    }
}

/// What a launch does before its first node.
struct Start {
    conditions: Vec<(u64, u32)>,
    allocations: Vec<Range<u64>>,
    /// Whether it frees what its last launch has left allocated. Otherwise it is then refused.
    frees: bool,
}

impl Task for Start {
    fn perform(&self, gpu: &mut Gpu, _: &Reporter, _: Policy) -> Outcome<Vec<Work>> {
        let mut freed = Vec::new();
        for address in self.allocations.iter().map(|range| range.start) {
            if gpu.memory.at(address).is_some() {
                let cause = "a graph's launch was refused: what its last launch allocated has not been freed";
                self.frees.then_some(()).ok_or(Failure::Explained(Status::InvalidValue, cause.into()))?;
                gpu.memory.free(address, |_| true)?;
                freed.push(Work::Log(Action::Free { address }));
            }
        }
        for &(address, first) in &self.conditions {
            gpu.memory.write(address, &first.to_le_bytes())?;
        }
        Ok(freed)
    }
}

struct Allocate(Range<u64>);

impl Task for Allocate {
    fn perform(&self, gpu: &mut Gpu, _: &Reporter, _: Policy) -> Outcome<Vec<Work>> {
        let Range { start, end } = self.0;
        gpu.memory.allocate_for_graph(start..end)?;
        Ok(vec![Work::Log(Action::allocate(start, end - start, MemoryKind::Device))])
    }
}

struct Free(u64);

impl Task for Free {
    fn perform(&self, gpu: &mut Gpu, _: &Reporter, _: Policy) -> Outcome<Vec<Work>> {
        let cause = format!("a graph's launch was refused: it frees {:#x}, which is not allocated", self.0);
        let freed = gpu.memory.free(self.0, |kind| matches!(kind, Kind::Device(_)));
        freed.map(|()| Vec::new()).map_err(|_| Failure::Explained(Status::InvalidValue, cause))
    }
}

#[derive(Clone)]
struct Branch {
    kind: BranchKind,
    condition: u64,
    bodies: Arc<[Vec<Work>]>,
}

impl Task for Branch {
    fn perform(&self, gpu: &mut Gpu, _: &Reporter, _: Policy) -> Outcome<Vec<Work>> {
        let value = little_endian(&gpu.memory.read(self.condition..self.condition + 4)?) as usize;
        let index = if self.kind == BranchKind::Switch { value } else { usize::from(value == 0) };
        let mut work = self.bodies.get(index).cloned().unwrap_or_default();
        if self.kind == BranchKind::While && value != 0 {
            work.push(Work::Task(Arc::new(self.clone())));
        }
        Ok(work)
    }
}
