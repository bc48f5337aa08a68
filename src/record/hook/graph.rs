//! CUDA graphs. Launching one calls nothing for its kernels, so the hook runs the nodes of a copy one by one, and
//! hands the driver a stand-in to launch.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use crate::Hook;
use crate::abi::{ATTRIBUTE_CLUSTER, ATTRIBUTE_COOPERATIVE};
use crate::calls::{Arguments, Pending};
use crate::driver::{self, Handle, KernelCall, cu, output};
use crate::wire::{Answer, Geometry, MemoryEvent, Tensor};

#[derive(Clone, Copy)]
pub enum Call {
    Instantiate,
    Update,
    SetKernel {
        is_v2: bool,
    },
    /// Any other change to an executable graph.
    Change,
    Launch,
    Destroy,
}

impl Call {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.trim_end_matches("_v2") {
            "cuGraphInstantiate" | "cuGraphInstantiateWithFlags" | "cuGraphInstantiateWithParams" => Self::Instantiate,
            "cuGraphExecUpdate" => Self::Update,
            "cuGraphExecKernelNodeSetParams" => Self::SetKernel { is_v2: name.ends_with("_v2") },
            "cuGraphNodeSetEnabled" => Self::Change,
            "cuGraphLaunch" => Self::Launch,
            "cuGraphExecDestroy" => Self::Destroy,
            _ if name.starts_with("cuGraphExec") && name.contains("NodeSet") => Self::Change,
            _ => return None,
        })
    }
}

/// Set by the stand-in, to prove that it ran in place of the program's graph.
static STAND_IN_RAN: AtomicBool = AtomicBool::new(false);

#[derive(Default)]
pub struct Graphs {
    /// For each executable graph, a graph equal to it, or why there is none.
    copies: HashMap<Handle, Answer<Handle>>,
    /// By context.
    stand_ins: HashMap<Handle, Handle>,
    /// What frameworks said of launches as they were captured, by function and params.
    pub arguments: HashMap<(Handle, Vec<Vec<u8>>), Vec<Tensor>>,
}

impl Graphs {
    pub fn after(&mut self, call: Call, arguments: Arguments) {
        let (first, second) = (arguments.word(0), || arguments.word(1));
        let copy = || {
            let copy = output(|copy| cu!(cuGraphClone(copy => &mut Handle, second() => Handle)));
            copy.map_err(|_| "it allocates memory or has conditional nodes".into())
        };
        let changed = || Some(Err("it was changed after it was instantiated".into()));
        match call {
            Call::Instantiate => self.replace(arguments.result(0), Some(copy())),
            Call::Update => self.replace(first, Some(copy())),
            Call::SetKernel { is_v2 } if self.set_kernel(first, second(), arguments.word(2), is_v2).is_ok() => {}
            Call::SetKernel { .. } | Call::Change => self.replace(first, changed()),
            Call::Destroy => self.replace(first, None),
            Call::Launch => {}
        }
    }

    fn replace(&mut self, executable: Handle, copy: Option<Answer<Handle>>) {
        if let Some(Ok(old)) = self.copies.remove(&executable) {
            let _ = cu!(cuGraphDestroy(old => Handle));
        }
        self.copies.extend(copy.map(|copy| (executable, copy)));
    }

    fn copy_of(&self, executable: Handle) -> Answer<Handle> {
        self.copies.get(&executable).cloned().unwrap_or_else(|| Err("its making was not seen".into()))
    }

    fn set_kernel(&self, executable: Handle, original: Handle, params: u64, is_v2: bool) -> Answer<()> {
        let copy = self.copy_of(executable)?;
        let node = output(|node| cu!(cuGraphNodeFindInClone(node => &mut Handle, original => Handle, copy => Handle)))?;
        if is_v2 {
            cu!(cuGraphKernelNodeSetParams_v2(node => Handle, params => u64))
        } else {
            cu!(cuGraphKernelNodeSetParams(node => Handle, params => u64))
        }
    }

    pub fn context_ended(&mut self, context: Handle) {
        self.stand_ins.remove(&context);
    }

    fn stand_in(&mut self, context: Handle) -> Answer<Handle> {
        extern "C" fn report(_: u64) {
            STAND_IN_RAN.store(true, SeqCst);
        }
        if let Some(&known) = self.stand_ins.get(&context) {
            return Ok(known);
        }
        let graph = output(|graph| cu!(cuGraphCreate(graph => &mut Handle, 0 => u32)))?;
        let host = [report as *const () as u64, 0];
        cu!(cuGraphAddHostNode(&mut 0 => &mut Handle, graph => Handle, 0 => u64, 0 => u64, &host => &[u64; 2]))?;
        let made = output(|made| cu!(cuGraphInstantiateWithFlags(made => &mut Handle, graph => Handle, 0 => u64)))?;
        Ok(*self.stand_ins.entry(context).or_insert(made))
    }
}

/// `CUDA_KERNEL_NODE_PARAMS_v2`
#[repr(C)]
#[derive(Default)]
struct KernelNode {
    function: Handle,
    grid: [u32; 3],
    block: [u32; 3],
    shared: u32,
    params: u64,
    extra: u64,
    kernel: Handle,
    context: Handle,
}

/// `CUDA_MEMSET_NODE_PARAMS`
#[repr(C)]
#[derive(Default)]
struct SetNode {
    address: u64,
    pitch: u64,
    value: u32,
    element_size: u32,
    width: u64,
    height: u64,
}

/// `CUDA_MEMCPY3D`, which is only passed on.
type CopyNode = [u64; 25];

enum Step {
    Kernel(KernelCall),
    Copy(Box<CopyNode>),
    Set(SetNode),
    /// A function and its argument.
    Host([u64; 2]),
    RecordEvent(Handle),
}

/// A graph's nodes, each after those that it depends on.
fn ordered_nodes(graph: Handle) -> Answer<Vec<Handle>> {
    let mut count = output(|count| cu!(cuGraphGetNodes(graph => Handle, 0 => u64, count => &mut usize)))?;
    let mut nodes = vec![0; count];
    if count > 0 {
        cu!(cuGraphGetNodes(graph => Handle, nodes.as_mut_ptr() => *mut Handle, &mut count => &mut usize))?;
    }
    let edges = |[from, to, data]: [*mut u64; 3], count: &mut usize| cu!(cuGraphGetEdges_v2(graph => Handle, from => *mut u64, to => *mut u64, data => *mut u64, count => &mut usize));
    let mut count = output(|count| edges([std::ptr::null_mut(); 3], count))?;
    let mut columns = [(); 3].map(|()| vec![0; count]);
    if count > 0 {
        edges(columns.each_mut().map(|column| column.as_mut_ptr()), &mut count)?;
    }
    let index: HashMap<_, _> = nodes.iter().zip(0..).collect();
    let (mut waiting_for, mut followers) = (vec![0; nodes.len()], vec![Vec::new(); nodes.len()]);
    for (from, to) in columns[0].iter().zip(&columns[1]) {
        waiting_for[index[to]] += 1;
        followers[index[from]].push(index[to]);
    }
    let mut ready: BTreeSet<usize> = (0..nodes.len()).filter(|&node| waiting_for[node] == 0).collect();
    let mut order = Vec::new();
    while let Some(node) = ready.pop_first() {
        order.push(nodes[node]);
        for &follower in &followers[node] {
            waiting_for[follower] -= 1;
            ready.extend((waiting_for[follower] == 0).then_some(follower));
        }
    }
    Ok(order)
}

fn kernel_step(node: Handle) -> Answer<Step> {
    let found = output(|found| cu!(cuGraphKernelNodeGetParams_v2(node => Handle, found => &mut KernelNode)))?;
    let KernelNode { grid, block, shared, params, extra, .. } = found;
    let mut geometry = Geometry { grid, block, shared, ..Geometry::default() };
    for id in [ATTRIBUTE_CLUSTER, ATTRIBUTE_COOPERATIVE] {
        geometry.set(
            id,
            output(|value| cu!(cuGraphKernelNodeGetAttribute(node => Handle, id => u32, value => &mut [u32; 16])))?,
        );
    }
    let kernel = if found.kernel != 0 { found.kernel } else { found.function };
    Ok(Step::Kernel(KernelCall { kernel, geometry, stream: 0, params, extra }))
}

fn plan(graph: Handle, steps: &mut Vec<Step>) -> Answer<()> {
    const KERNEL: u32 = 0;
    const COPY: u32 = 1;
    const SET: u32 = 2;
    const HOST: u32 = 3;
    const CHILD: u32 = 4;
    const EMPTY: u32 = 5;
    const WAIT_FOR_EVENT: u32 = 6;
    const RECORD_EVENT: u32 = 7;
    for node in ordered_nodes(graph)? {
        let step = match output(|kind| cu!(cuGraphNodeGetType(node => Handle, kind => &mut u32)))? {
            KERNEL => kernel_step(node)?,
            COPY => Step::Copy(
                output(|copy| cu!(cuGraphMemcpyNodeGetParams(node => Handle, copy => &mut CopyNode)))?.into(),
            ),
            SET => Step::Set(output(|set| cu!(cuGraphMemsetNodeGetParams(node => Handle, set => &mut SetNode)))?),
            HOST => Step::Host(output(|host| cu!(cuGraphHostNodeGetParams(node => Handle, host => &mut [u64; 2])))?),
            RECORD_EVENT => {
                Step::RecordEvent(output(|e| cu!(cuGraphEventRecordNodeGetEvent(node => Handle, e => &mut Handle)))?)
            }
            CHILD => {
                plan(output(|child| cu!(cuGraphChildGraphNodeGetGraph(node => Handle, child => &mut Handle)))?, steps)?;
                continue;
            }
            // All earlier work is waited for anyway.
            EMPTY | WAIT_FOR_EVENT => continue,
            kind => return Err(format!("it has a node of type {kind}")),
        };
        steps.push(step);
    }
    Ok(())
}

impl SetNode {
    fn run(&self) -> Answer<()> {
        let &Self { value, width, .. } = self;
        (0..self.height).map(|row| self.address + row * self.pitch).try_for_each(|row| match self.element_size {
            1 => cu!(cuMemsetD8_v2(row => u64, value as u8 => u8, width => u64)),
            2 => cu!(cuMemsetD16_v2(row => u64, value as u16 => u16, width => u64)),
            _ => cu!(cuMemsetD32_v2(row => u64, value => u32, width => u64)),
        })
    }
}

impl Hook {
    pub fn before_graph_call(&mut self, call: Call, arguments: Arguments, context: Handle) -> Option<Pending> {
        let Call::Launch = call else { return None };
        self.memory(MemoryEvent::WrittenSomewhere);
        let (steps, stand_in) = self.prepare_graph(arguments.word(0), context).unwrap_or_else(|cause| {
            self.note(format!("the kernels of a CUDA graph are left out, since {cause}"));
            None
        })?;
        if let Err(error) = steps.iter().try_for_each(|step| self.run_step(step, context)) {
            self.note(format!("a CUDA graph stopped part way, with {error}"));
        }
        STAND_IN_RAN.store(false, SeqCst);
        // SAFETY: the driver takes its arguments from here after the callback; `after_graph_launch` checks that it did.
        unsafe { arguments.0.write(stand_in) };
        Some(Pending::Graph)
    }

    /// The steps of a graph and its stand-in, if any of its launches is to be saved.
    fn prepare_graph(&mut self, executable: Handle, context: Handle) -> Answer<Option<(Vec<Step>, Handle)>> {
        if self.captures > 0 {
            return Err("another graph was being captured".into());
        }
        let mut steps = Vec::new();
        plan(self.graphs.copy_of(executable)?, &mut steps)?;
        let wanted =
            steps.iter().filter(|step| matches!(step, Step::Kernel(call) if self.is_wanted(call.kernel, context)));
        let wanted = wanted.count() as u64;
        if wanted == 0 || self.launches + wanted <= self.selection.launches.start {
            self.launches += wanted;
            return Ok(None);
        }
        driver::synchronize().map_err(|error| format!("the device had already failed, with {error}"))?;
        Ok(Some((steps, self.graphs.stand_in(context)?)))
    }

    fn run_step(&mut self, step: &Step, context: Handle) -> Answer<()> {
        match step {
            Step::Kernel(call) => {
                let (saving, status) = (self.before_launch(call, context), call.start());
                saving.into_iter().for_each(|saving| self.after_launch(saving, status.clone()));
                status
            }
            Step::Copy(copy) => cu!(cuMemcpy3D_v2(copy => &CopyNode)),
            Step::Set(set) => set.run(),
            Step::Host([function, argument]) => cu!(cuLaunchHostFunc(0 => Handle, *function => u64, *argument => u64)),
            Step::RecordEvent(event) => cu!(cuEventRecord(*event => Handle, 0 => Handle)),
        }?;
        driver::synchronize()
    }

    pub fn after_graph_launch(&mut self, status: Answer<()>) {
        if status.and_then(|()| driver::synchronize()).is_ok() && !STAND_IN_RAN.load(SeqCst) {
            self.note(
                "this driver ran a CUDA graph again after wys had, so the program's results are wrong from there on",
            );
        }
    }
}
