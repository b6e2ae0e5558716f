package stablehlo

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/base/lists"
	"github.com/tenon-ml/tenon/internal/compile/lowering"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// StableHLO cannot fail, so a checked module carries a status through its work and returns it last.
// The status is two I64 values: the number of the first check that failed, from 1, and the value at fault.

// Status is the type of a checked module's last result.
var Status = ir.Type{DType: dtype.I64, Dims: []int{2}}

// Check is an operation that refuses some values.
type Check struct {
	Op       ir.Op
	Unsigned bool // the value at fault
	Length   int  // of the window that an index starts
	Refusal  string
	Source   *fault.Source
}

// Fault returns what the CPU reports for the same value.
func (c Check) Fault(value int64) error {
	var f *fault.Fault
	switch {
	case c.Refusal != "" || c.Op == ir.Callback:
		f = fault.New(fault.ErrValue, "%s", c.Refusal)
	case c.Op == ir.CheckIndex && c.Unsigned && value < 0:
		f = fault.New(fault.ErrIndex, "index %d is out of range", uint64(value))
	case c.Op == ir.CheckIndex && c.Length > 1:
		f = fault.New(fault.ErrIndex, "%d elements from index %d are out of range", c.Length, value)
	case c.Op == ir.CheckIndex:
		f = fault.New(fault.ErrIndex, "index %d is out of range", value)
	case c.Op == ir.Cholesky:
		f = fault.New(fault.ErrValue, "a matrix is not positive definite")
	case c.Op == ir.Pow:
		f = fault.New(fault.ErrValue, "an integer cannot be raised to the negative power %d; use Cast", value)
	default:
		f = fault.New(fault.ErrValue, "integer division by zero")
	}
	return fault.Blame(f, c.Source)
}

// MayFail reports whether a graph has anything to check.
func MayFail(g *ir.Graph) bool {
	return slices.ContainsFunc(g.Nodes, func(n *ir.Node) bool { return refuses(n) || bodiesMayFail(n) })
}

func bodiesMayFail(n *ir.Node) bool {
	return slices.ContainsFunc(n.Bodies, func(body *ir.Func) bool { return MayFail(&body.Graph) })
}

func refuses(n *ir.Node) bool {
	if !n.MayFail() {
		return n.Op == ir.CheckIndex || n.Op == ir.Cholesky || n.Decomposes() || n.Effect() != nil && n.Effect().Asserts
	}
	operand := n.Arg(1)
	switch {
	case operand.Op != ir.Const:
		return true
	case n.Op == ir.Pow:
		return operand.Value.Int() < 0
	}
	return operand.Value.Int() == 0
}

// unchecked stops checking until its result is called.
func (w *writer) unchecked() (resume func()) {
	status := w.status
	w.status = nil
	return func() { w.status = status }
}

func (w *writer) succeeded(status []value) value { return w.compare("EQ", status[0], w.index(0)) }

// keepFirst takes a later status, unless something has failed already.
func (w *writer) keepFirst(later []value) {
	fine := w.succeeded(w.status)
	w.status = []value{w.apply("select", fine, later[0], w.status[0]), w.apply("select", fine, later[1], w.status[1])}
}

// check fails n where bad holds of an element of x.
func (w *writer) check(n *ir.Node, x value, bad func(x *ir.Node) *ir.Node) {
	if w.status == nil || !refuses(n) {
		return
	}
	check := Check{Op: n.Op, Unsigned: x.dt.Is(dtype.Unsigned), Source: n.Source}
	if n.Op == ir.CheckIndex {
		check.Length = n.IndexRange().Size - n.IndexRange().Starts + 1
		check.Refusal = n.IndexRange().Refusal
		// XLA would fuse the check with what makes the indices, and cannot always compile that for a GPU.
		x = w.apply("optimization_barrier", x)
	}
	if effect := n.Effect(); effect != nil {
		check.Refusal = effect.Message
	}
	w.checks = append(w.checks, check)
	w.keepFirst(w.formula(func(args []*ir.Node) []*ir.Node {
		isBad := bad(args[0])
		numbers := ir.NewSelect(isBad, ir.IndexLike(isBad, len(w.checks)), ir.IndexLike(isBad, 0))
		culprits := ir.IndexLike(isBad, 0)
		if x.dt.Is(dtype.Integer) {
			culprits = ir.NewSelect(isBad, ir.NewCast(args[0], dtype.I64), ir.IndexLike(isBad, math.MinInt))
		}
		return []*ir.Node{greatest(numbers), greatest(culprits)}
	}, x))
}

func greatest(x *ir.Node) *ir.Node {
	if x.Rank() == 0 {
		return x
	}
	return ir.NewReduce(ir.Max, x, ir.Span(0, x.Rank())...)
}

// checkIndex clamps, so that the work can go on to its end.
func (w *writer) checkIndex(n *ir.Node, args []value) value {
	size, starts := n.IndexRange().Size, n.IndexRange().Starts
	wrapped := func(x *ir.Node) *ir.Node {
		if x.DType == dtype.U64 {
			x = ir.ApplyBits(ir.Min, x, math.MaxInt64)
		}
		x = ir.NewCast(x, dtype.I64)
		return ir.NewSelect(lowering.IsNegative(x), ir.Apply(ir.Add, x, ir.IndexLike(x, size)), x)
	}
	w.check(n, args[0], func(x *ir.Node) *ir.Node {
		x = wrapped(x)
		return ir.Apply(ir.Or, lowering.IsNegative(x), ir.Apply(ir.LessEqual, ir.IndexLike(x, starts), x))
	})
	return w.formula(func(args []*ir.Node) []*ir.Node {
		x := wrapped(args[0])
		return []*ir.Node{ir.ApplyConst(ir.Max, ir.Apply(ir.Min, x, ir.IndexLike(x, starts-1)), 0)}
	}, args...)[0]
}

func (w *writer) divide(n *ir.Node, args []value) value {
	w.check(n, args[1], lowering.IsZero)
	if w.approximates(n) {
		return w.divideInF64(args[0], args[1])
	}
	return w.exactly(n, args)
}

func (w *writer) remainder(n *ir.Node, args []value) value {
	w.check(n, args[1], lowering.IsZero)
	return w.like(n, counterparts[n.Op], "", args...)
}

// power takes the integer powers that may fail. The others have been lowered.
func (w *writer) power(n *ir.Node, args []value) value {
	if !n.DType.Is(dtype.Integer) {
		return w.like(n, counterparts[n.Op], "", args...)
	}
	w.check(n, args[1], lowering.IsNegative)
	return w.formula(func(args []*ir.Node) []*ir.Node { return []*ir.Node{lowering.IntegerPower(args[0], args[1])} }, args...)[0]
}

// hasNoPivot marks the elements on the diagonal of a Cholesky factor that are not positive, or are NaN.
func hasNoPivot(factor *ir.Node) *ir.Node {
	last := factor.Rank() - 1
	diagonal := ir.Apply(ir.Equal, ir.NewIota(dtype.I64, factor.Dims, last-1), ir.NewIota(dtype.I64, factor.Dims, last))
	part := ir.NewCast(factor, factor.DType.Part())
	return ir.Apply(ir.And, diagonal, ir.Apply(ir.Not, ir.Apply(ir.Less, ir.Like(part, 0), part)))
}

// checkedWrite is a scatter whose combining function may fail. That can give
// a status only as it gives a value, so each element of x has one beside it.
func (w *writer) checkedWrite(n *ir.Node, x, updates value, p placement) value {
	outer, earlier := w.status, len(w.checks)
	ofX, ofUpdates := w.whole(x.as(dtype.I64), 0), w.whole(updates.as(dtype.I64), 0)
	triple := []tensor{{dt: x.dt}, {dt: dtype.I64}, {dt: dtype.I64}}
	body := region{lists.Concat(triple, triple), func(params []value) []value {
		old, update := params[:len(triple)], params[len(triple):]
		w.status = old[1:]
		result := w.graph(&n.Bodies[0].Graph, []value{old[0], update[0]})
		return append(result, w.status...)
	}}
	targets := []value{x, ofX, ofX}
	args := lists.Concat(targets, []value{p.starts, updates, ofUpdates, ofUpdates})
	results := w.emit("scatter", typesOf(targets), p.scatterNumbers(), args, body)
	for i := earlier; i < len(w.checks); i++ {
		w.checks[i].Source = n.Source // as on the CPU
	}
	w.status = outer
	w.keepFirst(w.formula(func(args []*ir.Node) []*ir.Node {
		numbers, number := args[0], greatest(args[0])
		same := ir.Apply(ir.Equal, numbers, ir.NewBroadcast(number, numbers.Dims, nil))
		return []*ir.Node{number, greatest(ir.NewSelect(same, args[1], ir.IndexLike(same, math.MinInt)))}
	}, results[1:]...))
	return results[0]
}
