//! The inverse's launch.

use super::plan::plan;
use super::{Inv, Operands};
use crate::cuda::{Queue, Reporter};
use crate::error::Result;

/// Mirrors `Arguments` in `inverse.cuh`.
#[repr(C)]
struct Arguments {
    operands: Operands,
    reporter: Reporter,
    n: usize,
    workspace: usize,
    workspace_pitch: usize,
}

pub fn enqueue(inv: &Inv, queue: &mut Queue) -> Result<()> {
    let Inv { float, n, operands, .. } = *inv;
    let plan = plan(float, n, operands.batch.count, queue.limits());
    let workspace = queue.carve(plan.blocks, plan.workspace_pitch)?;
    let arguments =
        Arguments { operands, reporter: queue.reporter, n, workspace, workspace_pitch: plan.workspace_pitch };
    queue.launch(&plan.kernel, plan.blocks, &arguments)
}
