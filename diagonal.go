package tenon

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// Diag turns the last axis into a square matrix that holds it on a diagonal, and zeros elsewhere.
// A positive offset is above the main diagonal. The rows keep the axis's name.
func (t Tensor) Diag(offset int) Tensor {
	return record("Diag", func() Tensor {
		rows := t.shape.axis(-1)
		side := ir.Padded(t.node.Dims[rows], max(offset, -offset), 0)
		s := t.shape.resized(rows, symbolic.Of(side))
		s = s.spliced(rows+1, 0, Unnamed.Of(side))
		line, to := ir.Pad(t.node, zeroOf(t.node.DType), rows, 0, side-t.node.Dims[rows], 0), ir.Span(0, t.Rank())
		if offset < 0 {
			to[rows]++
		}
		return newTensor(keepDiagonals(ir.NewBroadcast(line, s.Sizes(), to), equal, offset), s)
	}, t)
}

// Diagonal drops two axes and appends one, with the name of rows, that runs along a
// diagonal of theirs. A positive offset is above the main diagonal.
func (t Tensor) Diagonal(rows, columns Axis, offset int) Tensor {
	return record("Diagonal", func() Tensor {
		axes := t.shape.positions(nil, []Axis{rows, columns})
		x, line := diagonalOf(t.node, axes[0], axes[1], offset), t.shape.axes[axes[0]]
		line = line.withSize(symbolic.Of(x.Dims[x.Rank()-1]))
		others := t.shape.without(axes...)
		return newTensor(x, others.spliced(others.Rank(), 0, line))
	}, t)
}

// diagonalOf drops two axes of x and appends their diagonal.
func diagonalOf(x *ir.Node, rows, columns, offset int) *ir.Node {
	ir.Fix(x, rows, columns)
	if offset < 0 {
		offset = -max(offset, -x.Dims[rows])
		rows, columns = columns, rows
	}
	others := ir.OtherAxes(x.Rank(), rows, columns)
	dims := append(ir.Pick(x.Dims, others), max(min(x.Dims[rows], x.Dims[columns]-offset), 0))
	column := ir.NewIota(dtype.I64, dims[len(others):], 0)
	if offset > 0 {
		column = ir.Apply(ir.Add, column, ir.NewConst(dtype.I64, column.Dims, dtype.Int(int64(offset))))
	}
	column = ir.NewBroadcast(column, dims, []int{len(others)})
	return ir.NewGather(x, append(lists.Clone(others), rows), []int{columns}, column)
}

// Triu keeps the elements of the last two axes that lie on or above a diagonal, and
// zeroes the rest. A positive offset is above the main diagonal.
func (t Tensor) Triu(offset int) Tensor { return t.triangle("Triu", above|equal, offset) }

// Tril is [Tensor.Triu] for the elements on or below the diagonal.
func (t Tensor) Tril(offset int) Tensor { return t.triangle("Tril", below|equal, offset) }

func (t Tensor) triangle(name string, r relation, offset int) Tensor {
	return recordSymbolic(name, func() Tensor {
		if t.Rank() < 2 {
			fault.Raise(ErrShape, "%v has no two axes to be a matrix", *t.shape)
		}
		return t.with(keepDiagonals(t.node, r, offset))
	}, t)
}

// keepDiagonals zeroes the elements of x's last two axes whose column less their row is not in relation r to offset.
func keepDiagonals(x *ir.Node, r relation, offset int) *ir.Node {
	rows, columns := x.Rank()-2, x.Rank()-1
	dt := positionsAlong([]int{max(x.Dims[rows], x.Dims[columns])}, 0).DType
	distance := ir.Apply(ir.Sub, ir.NewIota(dt, x.Dims, columns), ir.NewIota(dt, x.Dims, rows))
	within := symbolic.Min(symbolic.Max(symbolic.Of(offset), ir.SizeOf(x, rows).Times(-1)), ir.SizeOf(x, columns))
	limit := ir.NewScalar(dt, x.Dims, dtype.Int(int64(within.Int())))
	return ir.NewSelect(r.apply(distance, limit), x, ir.Like(x, 0))
}
