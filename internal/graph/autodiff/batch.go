package autodiff

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// batching is one operation that is getting a new first axis.
type batching struct {
	*ir.Node // the original
	size     int
	args     []*ir.Node
	batched  []bool // for each argument, whether it has the new axis
}

// A batcher returns each of an operation's results with the new axis, except that
// one of a tuple's may go without if it is the same for the whole batch.
type batcher func(b *batching) []*ir.Node

// Batch rebuilds the graph from params, which were made after start, to results, for
// args that have one more axis than params do, at the front. So does each node that it returns.
func Batch(start ir.Moment, params, args, results []*ir.Node) []*ir.Node {
	built := batchGraph(start, params, args, results)
	for i, result := range results {
		built[i] = stretch(built[i], result, args[0].Dims[0])
	}
	return built
}

// batchGraph is Batch, but leaves alone the results that depend on no param.
func batchGraph(start ir.Moment, params, args, results []*ir.Node) []*ir.Node {
	built := make(map[*ir.Node][]*ir.Node, len(params)) // one for each of a node's results
	for i, param := range params {
		built[param] = args[i : i+1]
	}
	standIns := func(nodes []*ir.Node) (found []*ir.Node, batched []bool) {
		found, batched = lists.Clone(nodes), make([]bool, len(nodes))
		for i, n := range nodes {
			if own := built[n]; own != nil {
				found[i], batched[i] = own[0], own[0].Rank() > n.Rank()
			}
		}
		return found, batched
	}
	ir.Walk(results, func(n *ir.Node, _ []*ir.Node) bool {
		return n.Since(start) && built[n] == nil
	}, func(n *ir.Node, originals []*ir.Node) {
		if !slices.ContainsFunc(originals, func(arg *ir.Node) bool { return built[arg] != nil }) {
			return
		}
		if n.Varying != nil {
			n.Varying.Table.FixAll() // the rules let only the new axis vary
		}
		b := batching{Node: n, size: args[0].Dims[0]}
		b.args, b.batched = standIns(originals)
		switch {
		case rules[n.Op].picks:
			built[n] = built[originals[0]][n.ResultNumber():]
			return
		case slices.Contains(b.batched, true):
			built[n] = rules[n.Op].batch(&b)
		default:
			built[n] = ir.NewResults(n.Def, b.args...)
		}
		for _, result := range built[n] {
			if n.Source != nil {
				ir.StampDerived(result, n.Source, n.Precision)
			}
		}
	})
	found, _ := standIns(results)
	return found
}

// stretch returns x, which stands for original, with the new axis.
func stretch(x, original *ir.Node, size int) *ir.Node {
	if x.Rank() > original.Rank() {
		return x
	}
	return repeated(x, size)
}

func repeated(x *ir.Node, size int) *ir.Node { return ir.Restore(x, prepend(size, x.Dims), 0) }

//go:noinline
func prepend(first int, rest []int) []int { return append([]int{first}, rest...) }

// shifted returns axes as they are after the new one. A negative one stands for none.
func shifted(axes []int) []int {
	axes = lists.Clone(axes)
	for i, axis := range axes {
		if axis >= 0 {
			axes[i]++
		}
	}
	return axes
}

// all returns the arguments, each with the new axis.
func (b *batching) all() []*ir.Node { return b.marked(every(len(b.args))) }

// marked returns the arguments, with the new axis for those that are marked as well.
func (b *batching) marked(marks []bool) []*ir.Node {
	args := lists.Clone(b.args)
	for i, arg := range args {
		if marks[i] && !b.batched[i] {
			args[i] = repeated(arg, b.size)
		}
	}
	return args
}

func (b *batching) dims() []int { return prepend(b.size, b.Dims) }

// on returns the operation on args, with the new axis before those that its attributes name.
func (b *batching) on(args []*ir.Node) []*ir.Node {
	def := b.MapAxes(func(axis int) int { return axis + 1 })
	if !def.IsTuple() {
		def.Dims = b.dims()
		ir.RequireAddressable(def.Dims)
		return one(ir.New(def, args...))
	}
	def.Results = lists.Clone(def.Results)
	for i, result := range def.Results {
		def.Results[i].Dims = prepend(b.size, result.Dims)
	}
	return ir.NewResults(def, args...)
}

// batchAll serves an operation that treats leading axes alike.
func batchAll(b *batching) []*ir.Node { return b.on(b.all()) }

func batchBarrier(b *batching) []*ir.Node {
	last := len(b.args) - 1
	return one(ir.NewBarrier(b.args[last], b.args[:last]...))
}

func batchBroadcast(b *batching) []*ir.Node {
	return one(ir.NewBroadcast(b.args[0], b.dims(), prepend(0, shifted(b.BroadcastTo()))))
}

func batchSlice(b *batching) []*ir.Node {
	if !b.batched[1] {
		return b.on(b.args)
	}
	axis, starts := b.Slicing().Axis+1, ir.NewBroadcast(b.args[1], b.dims(), []int{0})
	return one(ir.AtPositions(b.all()[0], axis, slicePositions(starts, axis, b.Slicing().Step)))
}

func batchGather(b *batching) []*ir.Node {
	walks, indexed := b.GatherAxes()
	if !b.batched[0] {
		return one(ir.NewGather(b.args[0], prepend(-1, walks), indexed, b.all()[1:]...))
	}
	return one(ir.NewGather(b.args[0], prepend(0, shifted(walks)), shifted(indexed), b.all()[1:]...))
}

func batchScatter(b *batching) []*ir.Node {
	walks, indexed := b.ScatterAxes()
	args := b.all()
	return one(ir.NewScatter(b.Bodies[0], args[0], args[1], prepend(0, shifted(walks)), shifted(indexed), args[2:]...))
}

// batchDot makes the new axis a free one if only one argument has it, so that the other is read once.
func batchDot(b *batching) []*ir.Node {
	x, y, batch := b.args[0], b.args[1], b.BatchAxes()
	switch {
	case !b.batched[1]:
		return one(moveAxis(ir.NewDot(moveAxis(x, 0, batch), y, batch), batch, 0))
	case !b.batched[0]:
		return one(moveAxis(ir.NewDot(x, moveAxis(y, 0, batch), batch), x.Rank()-1, 0))
	}
	return one(ir.NewDot(x, y, batch+1))
}

// batchConv merges the new axis with the batch, or with the groups if the kernel has it.
func batchConv(b *batching) []*ir.Node {
	at, w := 0, b.args[1]
	if b.batched[1] {
		at, w = b.Rank()-2, mergeWithNext(w, 0)
	}
	y := ir.NewConv(mergeWithNext(moveAxis(b.all()[0], 0, at), at), w, b.ConvAxes())
	return one(moveAxis(ir.NewReshape(y, lists.Insert(lists.Clone(b.Dims), at, b.size)), at, 0))
}

func mergeWithNext(x *ir.Node, axis int) *ir.Node {
	return ir.NewReshape(x, lists.Replace(lists.Clone(x.Dims), axis, axis+2, x.Dims[axis]*x.Dims[axis+1]))
}

// sharing is all, but for argument i: a number that the public API never lets vary.
func (b *batching) sharing(i int) []*ir.Node {
	if b.batched[i] {
		refuse(b.Node, "a number that it takes cannot vary over a batch")
	}
	return lists.Replace(b.all(), i, i+1, b.args[i])
}

func batchNorm(b *batching) []*ir.Node { return b.on(b.sharing(1)) }

func batchAttention(b *batching) []*ir.Node {
	const scale = 3
	return b.on(b.sharing(scale))
}
