//! Tensors, slices and Triton's tiles: reading them, and saving them to files.

use std::cmp::Reverse;
use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use super::memory::areas;
use crate::debugger::command::Export;
use crate::debugger::debuggee::Debuggee;
use crate::debugger::error::{Error, ExpressionError};
use crate::debugger::expression::{Expression, Tensor};
use crate::debugger::triton::{Held, NoTiles};
use crate::ptx::Type;
use crate::trace::{Array, Scalar, TraceError, View, limits, suggestion};

/// The tile, view, buffer or array that an expression is in the selected frame, or the slice of one.
pub fn tensor(debuggee: &Debuggee, expression: &Expression) -> Result<Tensor, ExpressionError> {
    debuggee.scope().tensor(expression)
}

/// `None` if there is no such element, or it has no value.
pub fn element(debuggee: &Debuggee, tensor: &Tensor, coordinates: &[u64]) -> Option<Scalar> {
    tensor.get(&debuggee.timeline.view(), debuggee.focus().lane, coordinates)
}

/// The first `limit` elements, in row-major order.
pub fn tensor_elements(debuggee: &Debuggee, tensor: &Tensor, limit: usize) -> Vec<Option<Scalar>> {
    tensor.all(&debuggee.timeline.view(), debuggee.focus().lane).take(limit).collect()
}

/// The Triton variables of the selected frame that have dimensions. The one that was assigned last comes first.
pub fn tiles(debuggee: &Debuggee) -> Result<Vec<Tensor>, NoTiles> {
    debuggee.why_no_tiles().map_or(Ok(()), Err)?;
    let mut variables: Vec<_> = debuggee.scope().triton_variables().rev().filter(|found| found.is_tile()).collect();
    variables.sort_by_key(|variable| Reverse(variable.since));
    let tensors = variables.into_iter().filter_map(|variable| match &variable.held {
        Held::Tile(tile) => Some(Tensor::of_tile(variable.name.clone(), tile)),
        Held::Other(_) | Held::NotKept => None,
    });
    Ok(tensors.collect())
}

/// An expression; or else the name of an area of memory, which need not be one.
fn exported(debuggee: &Debuggee, text: &str) -> Result<Tensor, Error> {
    let scope = debuggee.scope();
    if let Some(Held::Tile(tile)) = scope.triton_variable(text).map(|variable| &variable.held)
        && tile.pointee.is_none()
    {
        return Ok(Tensor::of_tile(text.into(), tile));
    }
    let error = match text.parse().map(|expression| scope.tensor(&expression)) {
        Ok(Ok(tensor)) => return Ok(tensor),
        Ok(Err(ExpressionError::UnknownName { .. })) | Err(_) => None,
        Ok(Err(error)) => Some(error.into()),
    };
    let areas = areas(debuggee);
    let area = areas.iter().find(|area| area.extent.name == text).ok_or_else(|| {
        let names = areas.iter().map(|area| area.extent.name.as_str());
        let names = names.chain(scope.triton_variables().map(|variable| variable.name.as_str()));
        error.unwrap_or_else(|| Error::NoSuchBuffer { name: text.into(), suggestion: suggestion(text, names) })
    })?;
    Ok(View::dense(text.into(), area.extent.start, area.ty, vec![area.length()]).into())
}

/// Writes a tensor to a `.npy` file, and returns that tensor.
pub fn export(debuggee: &Debuggee, Export { tensor: text, path, force }: &Export) -> Result<Tensor, Error> {
    let tensor = exported(debuggee, text)?;
    if path.extension().is_none_or(|extension| extension != "npy") {
        return Err(Error::NotNpy(path.clone()));
    }
    let ty = if tensor.ty == Type::Pred { Type::U8 } else { tensor.ty };
    let too_large = |cause| TraceError::file(path.display(), format!("`{text}` {cause}"));
    let size = tensor.length().saturating_mul(ty.size() as u64);
    limits::check_fits(size).map_err(too_large)?;
    let mut bytes = Vec::with_capacity(size as usize);
    tensor
        .for_each_run(&debuggee.timeline.view(), debuggee.focus().lane, |run| bytes.extend_from_slice(run))
        .ok_or_else(|| Error::Unreadable(text.clone()))?;

    // The file is written beside its place and then moved there, so a failure leaves neither a part nor a loss.
    let failed = |error: std::io::Error| match error.kind() {
        ErrorKind::AlreadyExists => Error::FileExists(path.clone()),
        _ => TraceError::file(path.display(), error).into(),
    };
    let folder = tempfile::tempdir_in(path.parent().unwrap_or(Path::new("."))).map_err(failed)?;
    let draft = folder.path().join(path.file_name().unwrap_or_default());
    Array::write_shaped(&draft, ty, &tensor.shape, &bytes)?;
    if !force {
        File::create_new(path).map_err(failed)?;
    }
    std::fs::rename(draft, path).map_err(failed)?;
    Ok(tensor)
}
