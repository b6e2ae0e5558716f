package stablehlo

import (
	"math"
	"slices"
	"sync"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/compile/passes"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// A line writes one node, given its arguments.
type line func(w *writer, n *ir.Node, args []value) value

// counterparts has the elementwise operations that StableHLO has too.
var counterparts = [ir.OpCount]string{
	ir.Neg: "negate", ir.Abs: "abs", ir.Sign: "sign",
	ir.Floor: "floor", ir.Ceil: "ceil", ir.Round: "round_nearest_even",
	ir.Sqrt: "sqrt", ir.Exp: "exponential", ir.ExpNonPositive: "exponential", ir.Expm1: "exponential_minus_one",
	ir.Log: "log", ir.Log1p: "log_plus_one", ir.Tanh: "tanh", ir.Sigmoid: "logistic",
	ir.Sin: "sine", ir.Cos: "cosine", ir.Tan: "tan", ir.Atan2: "atan2", ir.Imag: "imag", ir.Complex: "complex",
	ir.Add: "add", ir.Sub: "subtract", ir.Mul: "multiply", ir.Div: "divide", ir.Rem: "remainder", ir.Pow: "power",
	ir.Max: "maximum", ir.MaxLoose: "maximum", ir.Min: "minimum", ir.Select: "select",
	ir.Not: "not", ir.And: "and", ir.Or: "or", ir.Xor: "xor",
	ir.LeadingZeros: "count_leading_zeros", ir.OnesCount: "popcnt",
	ir.ShiftLeft: "shift_left", ir.ShiftRightLogical: "shift_right_logical",
	ir.ShiftRightArithmetic: "shift_right_arithmetic",
}

var (
	lines [ir.OpCount]line
	// tuples is lines for the operations that have several results.
	tuples [ir.OpCount]func(w *writer, n *ir.Node, args []value) []value

	linesFilled sync.Once
)

// fillLines is no init function, or every program would link the writer.
func fillLines() {
	comparison := func(direction string) line {
		return func(w *writer, _ *ir.Node, args []value) value { return w.compare(direction, args[0], args[1]) }
	}
	lines = [ir.OpCount]line{
		ir.Const: func(w *writer, n *ir.Node, _ []value) value { return w.splat(typeOf(n.Type()), n.Value) },
		ir.Iota:  func(w *writer, n *ir.Node, _ []value) value { return w.iota(typeOf(n.Type()), 0) },

		ir.Equal:     comparison("EQ"),
		ir.NotEqual:  comparison("NE"),
		ir.Less:      comparison("LT"),
		ir.LessEqual: comparison("LE"),

		ir.Cast:    func(w *writer, n *ir.Node, args []value) value { return w.cast(args[0], n.DType) },
		ir.BitCast: (*writer).bitCast,
		ir.Repack:  (*writer).bitCast,

		ir.Reshape: func(w *writer, n *ir.Node, args []value) value { return w.reshape(args[0], n.Dims) },
		ir.Broadcast: func(w *writer, n *ir.Node, args []value) value {
			return w.broadcast(args[0], n.Dims, n.BroadcastTo())
		},
		ir.Slice:   (*writer).slice,
		ir.Concat:  func(w *writer, n *ir.Node, args []value) value { return w.concat(n.Axis(), args...) },
		ir.Gather:  (*writer).gather,
		ir.Scatter: (*writer).scatter,

		ir.CheckIndex: (*writer).checkIndex,

		ir.Reduce:     (*writer).reduce,
		ir.Cumulative: (*writer).cumulative,
		ir.ArgSort:    (*writer).argSort,

		ir.Dot:             (*writer).dot,
		ir.Conv:            (*writer).conv,
		ir.FFT:             (*writer).fft,
		ir.Cholesky:        (*writer).cholesky,
		ir.TriangularSolve: (*writer).triangularSolve,

		ir.Copy:     func(_ *writer, _ *ir.Node, args []value) value { return args[0] },
		ir.Barrier:  (*writer).barrier,
		ir.Transfer: (*writer).transfer,
	}
	for op, name := range counterparts {
		if name != "" {
			lines[op] = func(w *writer, n *ir.Node, args []value) value { return w.like(n, name, "", args...) }
		}
	}
	lines[ir.Add], lines[ir.Sub] = (*writer).exactly, (*writer).exactly
	lines[ir.Div], lines[ir.Rem], lines[ir.Pow] = (*writer).divide, (*writer).remainder, (*writer).power
	lines[ir.Sqrt] = (*writer).sqrt
	tuples = [ir.OpCount]func(*writer, *ir.Node, []value) []value{
		ir.Cond: (*writer).cond, ir.While: (*writer).while, ir.Scan: (*writer).scan, ir.Callback: refuseCallback,
	}
}

func refuseCallback(_ *writer, n *ir.Node, _ []value) []value {
	panic(fault.Blame(fault.New(fault.ErrBackend, "it is a Go function, which only the CPU can run"), n.Source))
}

// graph writes g's nodes and returns its outputs.
func (w *writer) graph(g *ir.Graph, params []value) (outputs []value) {
	g = passes.ForExport(passes.ForDevice(g), w.lower)
	defer func(source *fault.Source, known []value) { w.source, w.known = source, known }(w.source, w.known)
	w.known = make([]value, len(g.Nodes))
	results := map[*ir.Node][]value{}
	for _, n := range g.Nodes {
		if n.Source != nil && n.Source.Op != "" { // a body in a lazy plan has no names, and takes its node's
			w.source = n.Source
		}
		switch {
		case n.Op == ir.Param:
			w.known[n.ID] = params[n.ParamIndex()]
		case n.Op == ir.Result:
			w.known[n.ID] = results[n.Arg(0)][n.ResultNumber()]
		case tuples[n.Op] != nil:
			results[n] = w.tuple(n, w.valuesOf(n.Args()))
		case lines[n.Op] == nil:
			panic(fault.Blame(fault.New(fault.ErrBackend, "%v has no StableHLO", n.Op), n.Source))
		default:
			w.known[n.ID] = lines[n.Op](w, n, w.valuesOf(n.Args()))
		}
	}
	return w.valuesOf(g.Outputs)
}

// formula writes what f makes of nodes that stand for args. It checks nothing.
func (w *writer) formula(f func(args []*ir.Node) []*ir.Node, args ...value) []value {
	defer w.unchecked()()
	params := make([]*ir.Node, len(args))
	for i, arg := range args {
		params[i] = ir.NewParam(arg.dt, arg.dims, i)
	}
	return w.graph(&ir.NewFunc(params, f(params)).Graph, args)
}

func (w *writer) valuesOf(nodes []*ir.Node) []value {
	values := make([]value, len(nodes))
	for i, n := range nodes {
		values[i] = w.known[n.ID]
	}
	return values
}

// exactly hides the constants with which XLA would change a float: it
// multiplies by a divisor's rounded reciprocal, and takes -0 + 0 for -0.
func (w *writer) exactly(n *ir.Node, args []value) value {
	for i, arg := range n.Args() {
		if arg.Op != ir.Const || !n.DType.Is(dtype.Float) {
			continue
		}
		divisor := n.Op == ir.Div && i == 1
		zero := n.Op != ir.Div && arg.Value.Float() == 0
		if divisor || zero {
			args[i] = w.broadcast(w.apply("optimization_barrier", w.splat(tensor{dt: n.DType}, arg.Value)), n.Dims, nil)
		}
	}
	return w.like(n, counterparts[n.Op], "", args...)
}

// barrier keeps a recomputation apart only where it is to wait for something. Otherwise XLA chooses better.
func (w *writer) barrier(_ *ir.Node, args []value) value {
	if len(args) > 1 {
		args = w.emit("optimization_barrier", typesOf(args), "", args)
	}
	return args[len(args)-1]
}

func typesOf(values []value) (types []tensor) {
	for _, v := range values {
		types = append(types, v.tensor)
	}
	return types
}

// combiner is the region of a reduction.
func (w *writer) combiner(combine ir.Op, dt dtype.DType) region {
	return region{[]tensor{{dt: dt}, {dt: dt}}, func(pair []value) []value {
		return []value{w.apply(counterparts[combine], pair...)}
	}}
}

func (w *writer) reduce(n *ir.Node, args []value) value {
	combine, reduced := n.Reduction()
	args = append(args, w.splat(tensor{dt: n.DType}, ir.Identity(combine, n.DType)))
	types := []tensor{typeOf(n.Type())}
	return w.emit("reduce", types, array("dimensions", reduced), args, w.combiner(combine, n.DType))[0]
}

// cumulative reduces a window as long as the axis, which XLA knows for a scan.
func (w *writer) cumulative(n *ir.Node, args []value) value {
	combine, axis, reverse := n.Cumulation()
	pairs := slices.Repeat([][]int{{0, 0}}, n.Rank())
	pairs[axis] = []int{n.Dims[axis] - 1, 0}
	if reverse {
		slices.Reverse(pairs[axis])
	}
	window := fields(array("window_dimensions", ir.Resized(ones(n.Rank()), axis, n.Dims[axis])), padding(pairs))
	start := ir.Identity(combine, n.DType)
	if combine == ir.Add && n.DType.Is(dtype.Float) {
		start = n.DType.Literal(math.Copysign(0, -1)) // which changes no first element
	}
	args = append(args, w.splat(tensor{dt: n.DType}, start))
	return w.emit("reduce_window", []tensor{typeOf(n.Type())}, window, args, w.combiner(combine, n.DType))[0]
}

func ones(count int) []int { return slices.Repeat([]int{1}, count) }

// argSort takes integers: see sortKeys.
func (w *writer) argSort(n *ir.Node, args []value) value {
	axis, descending := n.Ordering()
	keys := args[0]
	direction := "LT"
	if descending {
		direction = "GT"
	}
	args = append(args, w.iota(keys.as(dtype.I64), axis))
	compared := []tensor{{dt: keys.dt}, {dt: keys.dt}, {dt: dtype.I64}, {dt: dtype.I64}}
	precedes := region{compared, func(pairs []value) []value {
		return []value{w.compare(direction, pairs[0], pairs[1])}
	}}
	sorted := w.emit("sort", typesOf(args), fields(integer("dimension", axis), "is_stable = true"), args, precedes)
	return w.sliceAt(sorted[1], axis, 0, n.Dims[axis], 1)
}
