package ir

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tenon-ml/tenon/internal/base/fault"
)

// Verify returns the first way in which g is not a valid graph. Passes copy
// nodes with New, which checks nothing, so this builds each again by its shape rule.
func (g *Graph) Verify() error {
	for id, n := range g.Nodes {
		if err := g.verifyNode(id, n); err != nil {
			return fmt.Errorf("%%%d = %v: %w", id, n.Op, err)
		}
	}
	for _, n := range g.Outputs {
		if !g.Has(n) || n.IsTuple() {
			return fmt.Errorf("an output, %v, is not a value of the graph", n.Op)
		}
	}
	return nil
}

func (g *Graph) verifyNode(id int, n *Node) error {
	if n.ID != id {
		return fmt.Errorf("its ID is %d", n.ID)
	}
	for _, arg := range n.Args() {
		if !g.Has(arg) || arg.ID >= id {
			return errors.New("an argument does not come before it")
		}
		if arg.IsTuple() != (n.Op == Result) {
			return errors.New("a tuple must be the argument of a result, and of nothing else")
		}
	}
	for _, body := range n.Bodies {
		if err := body.Verify(); err != nil {
			return fmt.Errorf("in a body, %w", err)
		}
	}
	want, err := typesByRule(n)
	if err == nil && !slices.EqualFunc(n.ResultTypes(), want, Type.Equal) {
		return fmt.Errorf("it gives %v, but its arguments give %v", n.ResultTypes(), want)
	}
	return err
}

func typesByRule(n *Node) (types []Type, err error) {
	defer func() {
		if raised := recover(); raised != nil {
			err = fmt.Errorf("%v", raised) // a rule's fault, or attributes of the wrong type
		}
	}()
	if n.Op.IsControl() {
		return controlTypes(n), nil
	}
	return TypesOf(rebuild(n, n.Args())...), nil
}

// rebuild applies n's operation to args by way of its shape rule.
func rebuild(n *Node, args []*Node) []*Node {
	switch n.Op {
	case AttentionGrad:
		own := len(args) - 2
		attention := NewAttention(UnpackAttention(&n.Def, args), n.AttentionForm())
		return NewAttentionGrad(&attention.Def, args[:own], args[own], args[own+1])
	case Checkpoint, CustomGradient:
		return NewCall(n.Op, n.Bodies, args...)
	case Callback:
		return NewResults(n.Def, args...) // its types are whatever was declared
	}
	return []*Node{rebuildOne(n, args)}
}

func rebuildOne(n *Node, args []*Node) *Node {
	switch n.Op {
	case Param, Derived, Const, Iota:
		require(len(args) == 0, n.Op, "a leaf has arguments")
		return n
	case Select:
		return NewSelect(args[0], args[1], args[2])
	case Cast:
		return NewCast(args[0], n.DType)
	case BitCast, Repack:
		require(args[0].DType == n.BitsFrom(), n.Op, "wrong type")
		return NewBitCast(args[0], n.DType)
	case ReducePrecision:
		format := n.Attrs.(FloatFormat)
		return NewReducePrecision(args[0], format.ExponentBits, format.MantissaBits)
	case Threefry:
		return NewThreefry(n.DType, args...)
	case Reshape:
		return NewReshape(args[0], n.Dims)
	case Broadcast:
		return NewBroadcast(args[0], n.Dims, n.BroadcastTo())
	case Slice:
		s := n.Slicing()
		return NewSlice(args[0], s.Axis, args[1], n.Dims[s.Axis], s.Step)
	case Gather:
		walks, indexed := n.GatherAxes()
		return NewGather(args[0], walks, indexed, args[1:]...)
	case Window:
		axis, size, step, dilation := n.Windowing()
		return NewWindow(args[0], axis, size, step, dilation)
	case CheckIndex:
		return NewCheckIndex(args[0], n.IndexRange().Size, 1)
	case Concat:
		return NewConcat(n.Axis(), args...)
	case Copy, Barrier, Transfer:
		return args[len(args)-1]
	case Scatter:
		walks, indexed := n.ScatterAxes()
		return NewScatter(n.Bodies[0], args[0], args[1], walks, indexed, args[2:]...)
	case Reduce:
		combine, axes := n.Reduction()
		return NewReduce(combine, args[0], axes...)
	case Dot:
		return NewDot(args[0], args[1], n.BatchAxes())
	case Conv:
		if n.IsLongConv() {
			return NewLongConv(args[0], args[1], n.ConvAxes())
		}
		return NewTiledConv(args[0], args[1], n.ConvAxes(), n.ConvTile())
	case Softmax, LogSoftmax, LayerNorm, RMSNorm:
		return AlongAxis(n.Op, args[0], n.Axis(), args[1:]...)
	case Attention:
		return NewAttention(UnpackAttention(&n.Def, args), n.AttentionForm())
	case Cumulative:
		combine, axis, reverse := n.Cumulation()
		return NewCumulative(combine, args[0], axis, reverse)
	case ArgSort:
		axis, descending := n.Ordering()
		return NewArgSort(args[0], axis, n.Dims[axis], descending)
	case Sort:
		axis, descending := n.Ordering()
		return NewSort(args[0], axis, descending)
	case FFT:
		return NewFFT(args[0], n.Fourier())
	case Cholesky:
		return NewCholesky(args[0])
	case TriangularSolve:
		return NewTriangularSolve(args[0], args[1], n.Triangle())
	case Quantize:
		return NewQuantize(args[0], n.BlockFormat())
	case Dequantize:
		return NewDequantize(args[0], n.BlockFormat(), n.Dims[n.Rank()-1])
	case Result:
		return NewResult(args[0], n.ResultNumber())
	}
	if n.Op.Class() != Elementwise {
		fault.Raise(fault.ErrBackend, "the operation has no shape rule in rebuild, or belongs in no graph")
	}
	return Apply(n.Op, args...)
}

// controlTypes checks that the bodies of a branch or a loop take its operands, and returns what they give.
func controlTypes(n *Node) []Type {
	params, results := TypesOf(n.Operands()...), TypesOf(n.Bodies[len(n.Bodies)-1].Outputs...)
	carried := n.FirstCapture()
	switch n.Op {
	case Cond:
		require(isPredicate(n.Arg(0)) && alike(n.Bodies[0].Outputs, n.Bodies[1].Outputs), Cond, "bad branches")
	case While:
		require(isPredicate(n.Bodies[0].Outputs[0]), While, "bad test")
	case Scan:
		s := n.Scanning()
		carried = s.Carried
		for i := carried; i < n.FirstCapture(); i++ {
			require(params[i].Dims[0] == s.Length, Scan, "lengths differ")
			params[i].Dims = params[i].Dims[1:]
		}
		for i := carried; i < len(results); i++ {
			results[i].Dims = append([]int{s.Length}, results[i].Dims...)
		}
	}
	require(slices.EqualFunc(params[:carried], results[:carried], Type.Equal), n.Op, "the carry changes its type")
	for _, body := range n.Bodies {
		require(slices.EqualFunc(TypesOf(body.Params...), params, Type.Equal), n.Op, "a body takes other arguments")
	}
	return results
}
