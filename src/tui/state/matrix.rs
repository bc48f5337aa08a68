//! What the panes that show a matrix have in common: how it looks, and moving about in it.

use std::cell::Cell;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Look {
    #[default]
    Values,
    Hex,
    Heat,
    /// A map of the elements that came out wrong.
    Wrong,
}

#[derive(Default)]
pub struct MatrixView {
    pub look: Look,
    /// The user's width for the matrix. Without one, it has the tensor's own, or else as many columns as fit.
    pub columns: Option<u64>,
    /// How it was last drawn.
    pub grid: Cell<Grid>,
}

/// How a matrix lies on the screen. In a map, one cell stands for a block of elements.
#[derive(Clone, Copy, Default)]
pub struct Grid {
    /// The index of the matrix's first element. A tensor of more than two axes is shown one matrix at a time.
    pub start: u64,
    pub rows: u64,
    pub columns: u64,
    pub rows_per_cell: u64,
    pub columns_per_cell: u64,
    /// The cells of each row that are in view.
    pub first_cell: u64,
    pub cells: u64,
    pub label_width: usize,
    pub cell_width: usize,
}

/// The index of an element in row-major order.
pub fn row_major_index(coordinates: &[u64], shape: &[u64]) -> u64 {
    coordinates.iter().zip(shape).fold(0, |index, (coordinate, extent)| index * extent + coordinate)
}

impl MatrixView {
    /// Goes round the looks that are on offer.
    pub fn next_look(&mut self, looks: &[Look]) {
        let next = looks.iter().position(|&look| look == self.look).map_or(0, |index| index + 1);
        self.look = looks[next % looks.len()];
    }

    pub fn widen(&mut self, by: isize) {
        self.columns = Some(self.grid.get().columns.saturating_add_signed(by as i64).max(1));
    }

    /// The index that is so many cells from another, among `length` elements.
    pub fn shifted(&self, index: u64, rows: isize, columns: isize, length: u64) -> u64 {
        let grid = self.grid.get();
        let down = (rows as i64).saturating_mul((grid.rows_per_cell * grid.columns) as i64);
        let by = down.saturating_add(columns as i64 * grid.columns_per_cell as i64);
        index.saturating_add_signed(by).min(length.saturating_sub(1))
    }

    /// The index of the element that is drawn in a row of cells, `x` characters from the left.
    pub fn clicked(&self, row: usize, x: usize, length: u64) -> u64 {
        let grid = self.grid.get();
        let cell = (x.saturating_sub(grid.label_width) / grid.cell_width.max(1)) as u64;
        let cell = grid.first_cell + cell.min(grid.cells.saturating_sub(1));
        let column = (cell * grid.columns_per_cell).min(grid.columns.saturating_sub(1));
        let row = (row as u64 * grid.rows_per_cell).min(grid.rows.saturating_sub(1));
        (grid.start + row * grid.columns + column).min(length.saturating_sub(1))
    }
}
