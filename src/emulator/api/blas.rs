//! cuBLAS: its handles, its copies, and the reading of the arguments that its routines share.

use std::sync::Arc;

use super::{Call, known};
use crate::emulator::enums::Direction::{self, DeviceToHost, HostToDevice};
use crate::emulator::failure::{Outcome, Status, valid};
use crate::emulator::gpu::Work;
use crate::emulator::host::Ptr;
use crate::emulator::libraries::{BlasHandle, Element, FillMode, Matrix, Operation, Routine, Scalar};
use crate::emulator::memory::Rows;

calls! { call:
    cublasCreate(out: Ptr<u64>) => {
        let handle = call.create(&out)?;
        call.gpu.libraries.blas_handles.insert(handle, BlasHandle::default());
        Ok(())
    };
    cublasDestroy(handle: u64) => {
        call.blas_handle(handle)?;
        call.gpu.libraries.blas_handles.remove(&handle);
        Ok(())
    };
    cublasSetStream(handle: u64, stream: u64) => call.blas_handle(handle).map(|found| found.stream = stream);
    cublasGetStream(handle: u64, out: Ptr<u64>) => out.set(call.blas_handle(handle)?.stream);
    cublasSetPointerMode(handle: u64, mode: u32) =>
        valid(mode <= 1).and(call.blas_handle(handle)).map(|found| found.has_scalars_on_device = mode == 1);
    cublasGetPointerMode(handle: u64, out: Ptr<u32>) => out.set(call.blas_handle(handle)?.has_scalars_on_device.into());
    cublasSetMathMode(handle: u64, mode: u32) => call.blas_handle(handle).map(|found| found.math_mode = mode);
    cublasGetMathMode(handle: u64, out: Ptr<u32>) => out.set(call.blas_handle(handle)?.math_mode);
    cublasSetAtomicsMode(handle: u64, mode: u32) => call.blas_handle(handle).map(|found| found.atomics_mode = mode);
    cublasGetAtomicsMode(handle: u64, out: Ptr<u32>) => out.set(call.blas_handle(handle)?.atomics_mode);
    cublasSetSmCountTarget(handle: u64, count: u32) => call.blas_handle(handle).map(|found| found.multiprocessors = count);
    cublasGetSmCountTarget(handle: u64, out: Ptr<u32>) => out.set(call.blas_handle(handle)?.multiprocessors);
    cublasSetWorkspace | cublasSetEmulationStrategy(handle: u64) => call.blas_handle(handle).map(drop);
    cublasLoggerConfigure | cublasSetLoggerCallback() => Ok(());

    cublasSetVector | cublasSetVectorAsync() => call.copy_vector(HostToDevice);
    cublasGetVector | cublasGetVectorAsync() => call.copy_vector(DeviceToHost);
    cublasSetMatrix | cublasSetMatrixAsync() => call.copy_matrix(HostToDevice);
    cublasGetMatrix | cublasGetMatrixAsync() => call.copy_matrix(DeviceToHost);

    // The shim for cuRAND has made these numbers.
    curandGenerate | curandGenerateLongLong | curandGenerateUniform | curandGenerateUniformDouble
    | curandGenerateNormal | curandGenerateNormalDouble | curandGenerateLogNormal | curandGenerateLogNormalDouble
    | curandGeneratePoisson(to: u64, numbers: Ptr<u8>, count: usize, element: u32, stream: u64) => {
        let element = known(Element::from_id(element))?;
        let bytes = numbers.get_many(count.saturating_mul(element.size() as usize))?.into();
        call.submit_routine(stream, vec![(Operation::Store { to: Matrix::vector("output", to, element, count, 1), bytes }, 1)])
    };
}

/// `cublasOperation_t`
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Transpose {
    No,
    Yes,
    WithConjugate,
}

impl Transpose {
    pub(super) fn from_id(id: u32) -> Outcome<Self> {
        known([Self::No, Self::Yes, Self::WithConjugate].get(id as usize).copied())
    }

    /// The shape in memory of a matrix that has this one once it is transposed, and the other way round.
    pub(super) fn shape(self, [rows, columns]: [usize; 2]) -> [usize; 2] {
        if self == Self::No { [rows, columns] } else { [columns, rows] }
    }

    pub(super) fn apply(self, matrix: Matrix) -> Matrix {
        match self {
            Self::No => matrix,
            Self::Yes => matrix.transposed(),
            Self::WithConjugate => Matrix { is_conjugated: true, ..matrix.transposed() },
        }
    }
}

/// The arguments of a routine, in their order.
impl Call<'_> {
    fn blas_handle(&mut self, handle: u64) -> Outcome<&mut BlasHandle> {
        Ok(self.gpu.libraries.blas_handles.get_mut(&handle).ok_or(Status::InitializationError)?)
    }

    pub(super) fn handle(&mut self) -> Outcome<BlasHandle> {
        let handle = self.argument()?;
        self.blas_handle(handle).copied()
    }

    /// An `int`, or an `int64_t` in the calls that end in `_64`.
    pub(super) fn integer(&mut self) -> Outcome<i64> {
        let word: u64 = self.argument()?;
        Ok(if self.name.ends_with("_64") { word as i64 } else { (word as i32).into() })
    }

    pub(super) fn extents<const N: usize>(&mut self) -> Outcome<[usize; N]> {
        let mut extents = [0; N];
        for extent in &mut extents {
            let given = self.integer()?;
            *extent = given.try_into().map_err(|_| self.invalid(format!("a size is {given}")))?;
        }
        Ok(extents)
    }

    pub(super) fn transpose(&mut self) -> Outcome<Transpose> {
        Transpose::from_id(self.argument()?)
    }

    pub(super) fn fill_mode(&mut self) -> Outcome<FillMode> {
        known([FillMode::Lower, FillMode::Upper].get(self.argument::<u32>()? as usize).copied())
    }

    pub(super) fn element_with_id(&self, id: u32) -> Outcome<Element> {
        Element::from_id(id).map_or_else(|| self.unserved(&format!("for data type {id}")), Ok)
    }

    pub(super) fn element(&mut self) -> Outcome<Element> {
        let id = self.argument()?;
        self.element_with_id(id)
    }

    /// The type that the routine's name gives by a letter, as in `cublasSgemm` and `cublasIdamax`.
    pub(super) fn named_element(&self) -> Element {
        match self.name.trim_start_matches("cublas").trim_start_matches('I').as_bytes()[0].to_ascii_uppercase() {
            b'H' => Element::F16,
            b'D' => Element::F64,
            b'C' => Element::Complex32,
            b'Z' => Element::Complex64,
            _ => Element::F32,
        }
    }

    pub(super) fn scalar_at(
        &self,
        name: &'static str,
        address: u64,
        element: Element,
        is_on_device: bool,
    ) -> Outcome<Scalar> {
        if is_on_device {
            return Ok(Scalar::InMemory(Matrix::single(name, address, element)));
        }
        let cannot =
            |_| self.invalid(format!("`{name}` is at {address:#x}, which the host cannot read; see the pointer mode"));
        Ok(Scalar::Given(element.decode(&self.gpu.host.read(address, element.size() as usize).map_err(cannot)?)))
    }

    pub(super) fn scalar(&mut self, name: &'static str, element: Element, handle: BlasHandle) -> Outcome<Scalar> {
        let address = self.argument()?;
        self.scalar_at(name, address, element, handle.has_scalars_on_device)
    }

    /// An address and a step. Without an `element`, the type stands between them.
    pub(super) fn vector(&mut self, name: &'static str, element: Option<Element>, length: usize) -> Outcome<Matrix> {
        let address = self.argument()?;
        let element = element.map_or_else(|| self.element(), Ok)?;
        Ok(Matrix::vector(name, address, element, length, self.integer()?))
    }

    /// An address and a leading dimension. Without an `element`, the type stands between them.
    pub(super) fn matrix(
        &mut self,
        name: &'static str,
        element: Option<Element>,
        shape: [usize; 2],
    ) -> Outcome<Matrix> {
        let address = self.argument()?;
        let element = element.map_or_else(|| self.element(), Ok)?;
        let leading = self.integer()?;
        self.checked_matrix(Matrix::column_major(name, address, element, shape, leading))
    }

    pub(super) fn checked_matrix(&self, matrix: Matrix) -> Outcome<Matrix> {
        let Matrix { name, shape: [rows, _], strides: [_, leading], .. } = matrix;
        match leading >= rows.max(1) as i64 {
            true => Ok(matrix),
            false => {
                Err(self
                    .invalid(format!("the leading dimension of `{name}` is {leading}, and must be at least {rows}")))
            }
        }
    }

    pub(super) fn submit_routine(&mut self, stream: u64, operations: Vec<(Operation, usize)>) -> Outcome {
        let name = self.name.replace("_v2", "");
        self.submit(stream, [Work::Name(name.clone()), Work::Task(Arc::new(Routine { name, operations }))])
    }

    pub(super) fn submit_operation(&mut self, handle: BlasHandle, operation: Operation) -> Outcome {
        self.submit_routine(handle.stream, vec![(operation, 1)])
    }

    fn copy_vector(&mut self, direction: Direction) -> Outcome {
        let [length, size] = self.extents()?;
        self.copy_columns([1, length], size as u64, direction)
    }

    fn copy_matrix(&mut self, direction: Direction) -> Outcome {
        let [rows, columns, size] = self.extents()?;
        self.copy_columns([rows, columns], size as u64, direction)
    }

    fn copy_columns(&mut self, [rows, columns]: [usize; 2], size: u64, direction: Direction) -> Outcome {
        let mut side = || -> Outcome<Rows> {
            let address = self.argument()?;
            let [leading] = self.extents()?;
            Ok(Rows { address, pitch: size.saturating_mul(leading as u64), plane: 0 })
        };
        let (from, to) = (side()?, side()?);
        let width = size.saturating_mul(rows as u64);
        let is_dense = from.pitch == width && to.pitch == width;
        let extent = if is_dense { [width.saturating_mul(columns as u64), 1, 1] } else { [width, columns as u64, 1] };
        self.copy(self.transfer(to, from, extent, direction)?)
    }
}
