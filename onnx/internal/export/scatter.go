package export

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

var scatterReductions = map[ir.Op]string{ir.Add: "add", ir.Mul: "mul", ir.Max: "max", ir.Min: "min"}

// scatter works on rows: x becomes [addressed, whole], and the updates a row for each index.
func (b *builder) scatter(combine *ir.Func, s selection, updates *value) *value {
	if slices.ContainsFunc(updates.sizes, isZero) {
		return s.x
	}
	a := b.address(s)
	picks := ir.OtherAxes(updates.rank(), a.walkers...)
	x, rows := b.grouped(s.x, a.addressed, a.whole), b.grouped(updates, picks, a.walkers)
	indices := b.grouped(a.index, picks)
	if combine.Rounds() {
		combine = combine.Widened()
	}
	op, _ := combine.Known()
	var y *tensor
	switch {
	case combine.Overwrites():
		if slices.ContainsFunc(s.indices, func(index *value) bool { return len(index.moving()) > 0 }) {
			rows = b.take(rows, 0, b.lastUpdates(indices, x.sizes[0]))
		}
		y = b.like("ScatterND", list(x, b.reshape(indices, []size{indices.sizes[0], one}), rows))
	case x.dt == dtype.Bool && (op == ir.Or || op == ir.Max):
		y = b.convert(b.combineRows("max", b.convert(x, dtype.I32), indices, b.convert(rows, dtype.I32)), x.dt)
	case x.dt == dtype.Bool && (op == ir.And || op == ir.Min):
		y = b.convert(b.combineRows("min", b.convert(x, dtype.I32), indices, b.convert(rows, dtype.I32)), x.dt)
	case scatterReductions[op] != "":
		y = b.combineRows(scatterReductions[op], x, indices, rows)
		if x.dt.Is(dtype.Float) && (op == ir.Max || op == ir.Min) { // runtimes may lose a NaN
			y = b.apply("Add", y, b.combineRows("add", b.onlyNaN(x), indices, b.onlyNaN(rows)))
		}
	default:
		y = b.combineInTurn(combine, x, indices, rows)
	}
	if !combine.Overwrites() {
		y = b.rounded(y, s.x.dt)
	}
	return b.ungrouped(y, s.x.sizes, nil, a.addressed, a.whole).as(s.x.dt)
}

func isZero(s size) bool { return s == size{} }

// onlyNaN returns 0 in place of every other number.
func (b *builder) onlyNaN(x *tensor) *tensor {
	return b.apply("Where", b.apply("IsNaN", x), b.number(x.dt, math.NaN()), b.number(x.dt, 0))
}

// combineRows uses ScatterElements, because ONNX Runtime's ScatterND lets threads race on equal indices.
func (b *builder) combineRows(reduction string, x, indices, rows *tensor) *tensor {
	if rows.rank() > 1 {
		indices = b.expand(b.reshape(indices, []size{indices.sizes[0], one}), rows.sizes)
	}
	return b.like("ScatterElements", list(x, indices, rows), attribute{"axis", 0}, attribute{"reduction", reduction})
}

// lastUpdates returns, for each index, the place of the last that equals it. ONNX does not say which one wins.
func (b *builder) lastUpdates(indices *tensor, rows size) *tensor {
	zeros := b.expand(b.number(dtype.I64, 0), []size{rows})
	return b.take(b.combineRows("max", zeros, indices, b.positions(indices.sizes[0])), 0, indices)
}

// combineInTurn applies any combining function, to one row after another.
func (b *builder) combineInTurn(combine *ir.Func, x, indices, rows *tensor) *tensor {
	return b.loop(b.count(indices.sizes[0]), nil, list(x), func(turn *tensor, state []*tensor) (_, _ []*tensor) {
		turn = b.reshape(turn, []size{one})
		index := b.take(indices, 0, turn)
		old := b.take(state[0], 0, index)
		row := b.evaluate(combine.Outputs[0], map[*ir.Node]*tensor{
			combine.Params[0]: old,
			combine.Params[1]: b.take(rows, 0, turn),
		})
		inputs := list(state[0], b.reshape(index, []size{one, one}), b.expand(row, old.sizes))
		return list(b.like("ScatterND", inputs)), nil
	})[0]
}
