package export

import (
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// ONNX has no linear algebra, so these are Loops that eliminate one column in each turn.

// line returns one row or column of each matrix, which keeps its axis.
func (b *builder) line(matrices *tensor, axis int, index *tensor) *tensor {
	return b.take(matrices, axis, b.reshape(index, []size{one}))
}

func (b *builder) cholesky(a *value) *value {
	row, column, length := a.rank()-2, a.rank()-1, a.sizes[a.rank()-1]
	columns := b.positions(length)
	rows, zero := b.reshape(columns, []size{length, one}), b.number(a.dt, 0)
	return whole(b.loop(b.count(length), nil, list(b.dense(a)), func(i *tensor, state []*tensor) (_, _ []*tensor) {
		rest := state[0]
		factor := b.line(rest, column, i)
		pivot := b.line(factor, row, i)
		check := b.zeroUnless(b.apply("Not", b.apply("Less", zero, pivot)), "matrix is not positive definite")
		factor = b.apply("Div", factor, b.apply("Sqrt", b.apply("Add", pivot, b.convert(check, a.dt))))
		factor = b.apply("Where", b.apply("Less", rows, i), zero, factor)
		reduced := b.apply("Sub", rest, b.apply("Mul", factor, b.dense(whole(factor).swapLast())))
		rest = b.apply("Where", b.apply("Less", i, columns), reduced, rest)
		return list(b.apply("Where", b.apply("Equal", i, columns), factor, rest)), nil
	})[0])
}

func (b *builder) triangularSolve(t ir.Triangle, a, sides *value) *value {
	row, column, length := a.rank()-2, a.rank()-1, a.sizes[a.rank()-1]
	matrices, rows := b.dense(a), b.reshape(b.positions(length), []size{length, one})
	return whole(b.loop(b.count(length), nil, list(b.dense(sides)), func(i *tensor, state []*tensor) (_, _ []*tensor) {
		unsolved := b.apply("Less", i, rows)
		if t.Upper {
			i = b.apply("Sub", b.count(length.Plus(-1)), i)
			unsolved = b.apply("Less", rows, i)
		}
		x, factors := state[0], b.line(matrices, column, i)
		solved := b.line(x, row, i)
		if !t.Unit {
			solved = b.apply("Div", solved, b.line(factors, row, i))
		}
		x = b.apply("Where", unsolved, b.apply("Sub", x, b.apply("Mul", factors, solved)), x)
		return list(b.apply("Where", b.apply("Equal", rows, i), solved, x)), nil
	})[0])
}
