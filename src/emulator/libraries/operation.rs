//! The few operations that all the libraries' calls come down to.

use std::sync::Arc;

use super::dense::{Dense, Number};
use super::epilogue::Epilogue;
use super::matrix::{FillMode, Matrix, Scalar, Structure};
use crate::emulator::failure::Outcome;
use crate::emulator::memory::DeviceMemory;

#[derive(Clone, Debug)]
pub enum Operation {
    Product(Box<Product>),
    /// Each output becomes a sum of scaled matrices. All are read before any is written.
    Sums(Vec<(Matrix, Vec<(Scalar, Matrix)>)>),
    Reduce {
        reduction: Reduction,
        x: Matrix,
        result: Matrix,
    },
    /// `b` becomes the `x` for which `triangle * x = alpha * b`.
    Solve {
        alpha: Scalar,
        triangle: Matrix,
        b: Matrix,
    },
    /// Numbers that were made elsewhere.
    Store {
        to: Matrix,
        bytes: Arc<[u8]>,
    },
}

/// `d = epilogue(alpha * a * b + beta * c)`, where `alpha` and `beta` are products of scalars.
#[derive(Clone, Debug)]
pub struct Product {
    pub alpha: Vec<Scalar>,
    pub a: Matrix,
    pub b: Matrix,
    pub beta: Vec<Scalar>,
    /// Dropped once `beta` is known to be zero.
    pub c: Option<Matrix>,
    pub d: Matrix,
    pub epilogue: Epilogue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Norm,
    SumOfMagnitudes,
    /// The first such element's index, counted from 1.
    IndexOfLargest,
    IndexOfSmallest,
}

/// An operation's operands. One that is both read and written is in both lists.
#[derive(Default)]
pub struct Operands<'o> {
    pub reads: Vec<&'o mut Matrix>,
    pub writes: Vec<&'o mut Matrix>,
}

impl Operation {
    /// `c = alpha * a * b + beta * c`
    pub fn product(alpha: Scalar, a: Matrix, b: Matrix, beta: Scalar, c: Matrix) -> Self {
        let (alpha, beta) = (vec![alpha], vec![beta]);
        Self::Product(Product { alpha, a, b, beta, c: Some(c), d: c, epilogue: Epilogue::default() }.into())
    }

    pub fn sum(out: Matrix, terms: impl Into<Vec<(Scalar, Matrix)>>) -> Self {
        Self::Sums(vec![(out, terms.into())])
    }

    pub fn operands(&mut self) -> Operands<'_> {
        let Operands { mut reads, mut writes } = Operands::default();
        match self {
            Self::Product(product) => {
                let Product { alpha, a, b, beta, c, d, epilogue } = &mut **product;
                let is_backward = epilogue.is_backward();
                let Epilogue { bias, auxiliary, auxiliary_largest, auxiliary_scale, gradient, largest, scale, .. } =
                    epilogue;
                reads.extend([a, b].into_iter().chain([c, bias, auxiliary_scale, scale].into_iter().flatten()));
                reads.extend(alpha.iter_mut().chain(beta).filter_map(Scalar::matrix));
                writes.extend([d].into_iter().chain([auxiliary_largest, largest].into_iter().flatten()));
                writes.extend(gradient.as_mut().map(|(_, out)| out));
                (if is_backward { &mut reads } else { &mut writes }).extend(auxiliary);
            }
            Self::Sums(sums) => {
                for (out, terms) in sums {
                    writes.push(out);
                    reads.extend(terms.iter_mut().flat_map(|(factor, term)| factor.matrix().into_iter().chain([term])));
                }
            }
            Self::Reduce { x, result, .. } => (reads, writes) = (vec![x], vec![result]),
            // What is written counts as read in every check.
            Self::Solve { alpha, triangle, b } => {
                (reads, writes) = (alpha.matrix().into_iter().chain([triangle]).collect(), vec![b]);
            }
            Self::Store { to, .. } => writes.push(to),
        }
        Operands { reads, writes }
    }

    /// Drops what is multiplied by zero, which BLAS does not read.
    pub fn drop_unread(&mut self, memory: &DeviceMemory) -> Outcome {
        match self {
            Self::Product(product) => {
                if product.alpha[0].is_zero(memory)? && product.epilogue.gradient.is_none() {
                    (product.a.shape[1], product.b.shape[0]) = (0, 0);
                }
                if product.beta[0].is_zero(memory)? {
                    product.c = None;
                }
            }
            // `scal` is the exception: zero times a NaN is a NaN there.
            Self::Sums(sums) => {
                for (_, terms) in sums.iter_mut().filter(|(_, terms)| terms.len() > 1) {
                    for (factor, term) in std::mem::take(terms) {
                        terms.extend((!factor.is_zero(memory)?).then_some((factor, term)));
                    }
                }
            }
            Self::Reduce { .. } | Self::Solve { .. } | Self::Store { .. } => {}
        }
        Ok(())
    }

    /// About how many multiplications it takes, if those are what its time goes to.
    pub fn multiplications(&self) -> u64 {
        match self {
            Self::Product(product) => {
                let extents = [product.a.shape[0], product.a.shape[1], product.b.shape[1]];
                extents.into_iter().fold(1, |all: u64, extent| all.saturating_mul(extent as u64))
            }
            _ => 0,
        }
    }

    pub fn run(&self, memory: &mut DeviceMemory) -> Outcome {
        match self {
            Self::Product(product) => product.run(memory),
            Self::Sums(sums) => {
                let results = sums.iter().map(|(out, terms)| sum(out, terms, memory)).collect::<Outcome<Vec<_>>>()?;
                sums.iter().zip(results).try_for_each(|((out, _), result)| out.write(memory, &result))
            }
            Self::Reduce { reduction, x, result } => {
                let value = reduction.of(&x.read(memory)?);
                result.write(memory, &Dense::single(Number::real(value)))
            }
            Self::Solve { alpha, triangle, b } => {
                let mut x = sum(b, &[(*alpha, *b)], memory)?;
                let is_lower = matches!(triangle.structure, Structure::Triangular { fill: FillMode::Lower, .. });
                x.solve(&triangle.read(memory)?, is_lower);
                b.write(memory, &x)
            }
            Self::Store { to, bytes } => memory.change(to.span(), |old| old.copy_from_slice(bytes)),
        }
    }
}

fn sum(out: &Matrix, terms: &[(Scalar, Matrix)], memory: &DeviceMemory) -> Outcome<Dense> {
    let mut total = Dense::zeros(out.shape[0], out.shape[1], out.element.is_complex());
    for (index, (factor, term)) in terms.iter().enumerate() {
        let (factor, term) = (factor.read(memory)?, term.read(memory)?);
        total.update(|row, column, so_far| {
            let scaled = factor.at(row, column) * term.at(row, column);
            // Adding to zero would lose the sign of a negative zero.
            if index == 0 { scaled } else { so_far + scaled }
        });
    }
    Ok(total)
}

impl Product {
    fn run(&self, memory: &mut DeviceMemory) -> Outcome {
        let read_all =
            |scalars: &[Scalar]| scalars.iter().map(|scalar| scalar.read(memory)).collect::<Outcome<Vec<_>>>();
        let (alpha, beta) = (read_all(&self.alpha)?, read_all(&self.beta)?);
        let c = self.c.map(|c| c.read(memory)).transpose()?;
        let mut result = self.a.read(memory)?.times(&self.b.read(memory)?);
        result.update(|row, column, product| {
            let scaled =
                |value, factors: &[Dense]| factors.iter().fold(value, |all, factor| all * factor.at(row, column));
            let product = scaled(product, &alpha);
            c.as_ref().map_or(product, |c| product + scaled(c.at(row, column), &beta))
        });
        self.epilogue.apply(&mut result, &self.a, &self.b, memory)?;
        self.d.write(memory, &result)
    }
}

impl Reduction {
    fn of(self, x: &Dense) -> f64 {
        let first_index = |is_better: fn(&f64, &f64) -> bool| {
            let numbered = x.elements().map(Number::magnitude).zip(1u64..);
            let best = numbered.reduce(|best, next| if is_better(&next.0, &best.0) { next } else { best });
            best.map_or(0.0, |(_, index)| index as f64)
        };
        match self {
            Self::Norm => x.elements().fold(0.0, |norm: f64, number| norm.hypot(number.re).hypot(number.im)),
            Self::SumOfMagnitudes => x.elements().fold(0.0, |sum, number| sum + number.magnitude()),
            Self::IndexOfLargest => first_index(f64::gt),
            Self::IndexOfSmallest => first_index(f64::lt),
        }
    }
}
