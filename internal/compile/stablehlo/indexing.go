package stablehlo

import (
	"slices"
	"strconv"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// access is what a Gather reads or a Scatter writes, in StableHLO's terms: one window of
// the operand for each of some starts. The selection is the result, or the updates.
type access struct {
	dims    []int // of the selection
	walks   []int
	indexed []int
	indices []*ir.Node

	listed []int // the selection's axes along which the start changes
	inner  []int // those that are the window's, in the operand's order
}

// newAccess lists the axes along which an index varies, and any others for which also holds.
func newAccess(dims, walks, indexed []int, indices []*ir.Node, also func(axis int) bool) *access {
	a := &access{dims: dims, walks: walks, indexed: indexed, indices: indices}
	for axis, size := range dims {
		varies := slices.ContainsFunc(indices, func(index *ir.Node) bool { return index.VariesAlong(axis) })
		repeated := walks[axis] >= 0 && slices.Contains(walks[:axis], walks[axis])
		switch {
		case size == 1:
		case varies || repeated || also(axis):
			a.listed = append(a.listed, axis)
		case walks[axis] >= 0:
			a.inner = append(a.inner, axis)
		}
	}
	lists.SortStableFunc(a.inner, func(i, j int) int { return walks[i] - walks[j] })
	return a
}

// window returns the window's size along each of the operand's axes.
func (a *access) window(rank int) []int {
	sizes := ones(rank)
	for _, axis := range a.inner {
		sizes[a.walks[axis]] = a.dims[axis]
	}
	return sizes
}

// starts returns the operand's axes along which a window may start past 0, and each start's coordinate on them.
func (w *writer) starts(a *access, rank int) (moved []int, coordinates []value) {
	t := tensor{dtype.I64, ir.Pick(a.dims, a.listed)}
	terms := make([][]value, rank)
	for i, index := range a.indices {
		terms[a.indexed[i]] = append(terms[a.indexed[i]], w.alongListed(a, index, t))
	}
	for i, axis := range a.listed {
		if walked := a.walks[axis]; walked >= 0 {
			terms[walked] = append(terms[walked], w.iota(t, i))
		}
	}
	for axis := range rank {
		if len(terms[axis]) > 0 {
			sum := terms[axis][0]
			for _, term := range terms[axis][1:] {
				sum = w.apply("add", sum, term)
			}
			moved, coordinates = append(moved, axis), append(coordinates, sum)
		}
	}
	return moved, coordinates
}

// alongListed returns an index without the axes along which it only repeats.
func (w *writer) alongListed(a *access, index *ir.Node, t tensor) value {
	switch index.Op {
	case ir.Const:
		return w.splat(t, index.Value)
	case ir.Broadcast:
		var dims, to []int
		for from, size := range index.Arg(0).Dims {
			if size > 1 {
				dims, to = append(dims, size), append(to, slices.Index(a.listed, index.BroadcastTo()[from]))
			}
		}
		return w.broadcast(w.reshape(w.known[index.Arg(0).ID], dims), t.dims, to)
	}
	return w.reshape(w.known[index.ID], t.dims)
}

// vectors stacks coordinates along a new last axis.
func (w *writer) vectors(coordinates []value) value {
	var columns []value
	for _, c := range coordinates {
		columns = append(columns, w.reshape(c, append(lists.Clone(c.dims), 1)))
	}
	return w.concat(len(coordinates[0].dims), columns...)
}

// placement is the windows of an access, as a gather or a scatter takes them. Their
// values have the axes of starts but for its last, and then the spanned ones.
type placement struct {
	starts  value
	moved   []int
	spanned []int // the operand's axes that a window keeps
	window  []int
}

func (p placement) listed() int { return len(p.starts.dims) - 1 }

// numbers writes the attribute that a gather and a scatter have under different names.
func (p placement) numbers(kind, spanned, collapsed, moved string) string {
	return "#stablehlo." + kind + "<" + fields(
		axes(spanned, ir.Span(p.listed(), p.listed()+len(p.spanned))),
		axes(collapsed, ir.OtherAxes(len(p.window), p.spanned...)),
		axes(moved, p.moved),
		"index_vector_dim = "+strconv.Itoa(p.listed())) + ">"
}

func (w *writer) read(x value, p placement) value {
	dims := lists.Concat(p.starts.dims[:p.listed()], ir.Pick(p.window, p.spanned))
	numbers := "dimension_numbers = " + p.numbers("gather", "offset_dims", "collapsed_slice_dims", "start_index_map")
	return w.op("gather", tensor{x.dt, dims}, fields(numbers, array("slice_sizes", p.window)), x, p.starts)
}

func (p placement) scatterNumbers() string {
	numbers := p.numbers("scatter", "update_window_dims", "inserted_window_dims", "scatter_dims_to_operand_dims")
	return "scatter_dimension_numbers = " + numbers
}

func (w *writer) write(x, updates value, p placement, combine region) value {
	return w.emit("scatter", []tensor{x.tensor}, p.scatterNumbers(), []value{x, p.starts, updates}, combine)[0]
}

func (w *writer) gather(n *ir.Node, args []value) value {
	x, rank := args[0], len(args[0].dims)
	walks, indexed := n.GatherAxes()
	a := newAccess(n.Dims, walks, indexed, n.Args()[1:], func(int) bool { return false })
	moved, coordinates := w.starts(a, rank)
	picked := w.read(x, placement{w.vectors(coordinates), moved, ir.Pick(walks, a.inner), a.window(rank)})
	return w.broadcast(picked, n.Dims, lists.Concat(a.listed, a.inner))
}

func (w *writer) scatter(n *ir.Node, args []value) value {
	x, updates := args[0], args[1]
	combine := n.Bodies[0]
	rank := n.Rank()
	walks, indexed := n.ScatterAxes()
	_, commutes := combine.Known()
	a := newAccess(updates.dims, walks, indexed, n.Args()[2:], func(axis int) bool { return walks[axis] < 0 })
	if len(a.listed) > 0 && !commutes {
		// Windows that overlap in part have no order, so they become single elements along those axes.
		a = newAccess(updates.dims, walks, indexed, n.Args()[2:], func(axis int) bool {
			return walks[axis] < 0 || slices.Contains(indexed, walks[axis])
		})
	}
	order := lists.Concat(a.listed, a.inner)
	updates = w.permute(updates, lists.Concat(order, ir.OtherAxes(len(walks), order...)))
	updates = w.reshape(updates, ir.Pick(a.dims, order))
	moved, coordinates := w.starts(a, rank)
	if combine.Overwrites() && len(a.listed) == 0 {
		corner := slices.Repeat([]value{w.index(0)}, rank)
		for i, axis := range moved {
			corner[axis] = coordinates[i]
		}
		return w.dynamicUpdate(x, w.reshape(updates, a.window(rank)), corner)
	}
	p := placement{w.vectors(coordinates), moved, ir.Pick(walks, a.inner), a.window(rank)}
	if combine.Overwrites() {
		p.starts = w.lastOfEach(p, x.dims)
	}
	if w.status != nil && bodiesMayFail(n) {
		return w.checkedWrite(n, x, updates, p)
	}
	defer w.unchecked()()
	pair := []tensor{{dt: x.dt}, {dt: x.dt}}
	return w.write(x, updates, p, region{pair, func(params []value) []value { return w.graph(&combine.Graph, params) }})
}

// lastOfEach moves every start that comes again later out of range, where a scatter
// ignores it. XLA gives duplicates no order, and the last is the one that must win.
func (w *writer) lastOfEach(p placement, dims []int) value {
	listed := tensor{dtype.I64, p.starts.dims[:p.listed()]}
	count, outside := ir.Product(listed.dims), w.whole(p.starts.tensor, slices.Max(dims))
	if count > 0 && count/pairsPerPlace <= ir.Product(ir.Pick(dims, p.moved))/count {
		again := w.formula(comesAgain, w.reshape(p.starts, []int{count, len(p.moved)}))[0]
		again = w.broadcast(w.reshape(again, listed.dims), p.starts.dims, ir.Span(0, p.listed()))
		return w.apply("select", again, outside, p.starts)
	}
	numbers := w.reshape(w.iota(tensor{dtype.I64, []int{count}}, 0), listed.dims)
	points := placement{starts: p.starts, moved: ir.Span(0, len(p.moved)), window: ones(len(p.moved))}
	zeros := w.whole(tensor{dtype.I64, ir.Pick(dims, p.moved)}, 0)
	latest := w.write(zeros, numbers, points, w.combiner(ir.Max, dtype.I64))
	wins := w.broadcast(w.compare("EQ", w.read(latest, points), numbers), p.starts.dims, ir.Span(0, p.listed()))
	return w.apply("select", wins, p.starts, outside)
}

// pairsPerPlace is how many pairs of starts can be compared for the cost of one place in a table of the latest.
// A step of a language model writes a few rows of a large cache, and would spend its time clearing such tables.
const pairsPerPlace = 8

// comesAgain marks the rows of a matrix that equal a later one.
func comesAgain(args []*ir.Node) []*ir.Node {
	rows, count := args[0], args[0].Dims[0]
	pairs := []int{count, count}
	equal := ir.Apply(ir.Less, ir.NewIota(dtype.I64, pairs, 0), ir.NewIota(dtype.I64, pairs, 1))
	for i := range rows.Dims[1] {
		column := ir.NewReshape(ir.SliceAt(rows, 1, i, 1, 1), []int{count})
		equal = ir.Apply(ir.And, equal, ir.Apply(ir.Equal, ir.Restore(column, pairs, 1), ir.Restore(column, pairs, 0)))
	}
	return []*ir.Node{ir.NewReduce(ir.Max, equal, 1)}
}
