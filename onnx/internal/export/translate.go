package export

import (
	"slices"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/compile/lowering"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

func sizesOf(n *ir.Node) []size {
	sizes := slices.Clone(ir.SizesOf(n))
	for axis, s := range sizes {
		sizes[axis] = s.Resolved()
	}
	return sizes
}

// call returns a body's results.
func (b *builder) call(body *ir.Func, args []*value) []*value {
	return b.translate(body.Params, args, body.Outputs)
}

// translate returns the values of outputs, given those of params.
func (b *builder) translate(params []*ir.Node, args []*value, outputs []*ir.Node) []*value {
	values, tuples := map[*ir.Node]*value{}, map[*ir.Node][]*value{}
	for i, param := range params {
		values[param] = args[i]
	}
	valuesOf := func(nodes []*ir.Node) []*value {
		found := make([]*value, len(nodes))
		for i, n := range nodes {
			found[i] = values[n]
		}
		return found
	}
	ir.Walk(outputs, func(n *ir.Node, args []*ir.Node) bool {
		if values[n] == nil && isWeight(n, args) {
			values[n] = b.weight(n)
		}
		return values[n] == nil
	}, func(n *ir.Node, args []*ir.Node) {
		if n.Source != nil {
			b.source = n.Source
		}
		switch {
		case n.IsTuple():
			tuples[n] = b.tuple(n, valuesOf(args))
		case n.Op == ir.Result:
			values[n] = tuples[args[0]][n.ResultNumber()]
		default:
			values[n] = b.node(n, valuesOf(args), values)
		}
	})
	return valuesOf(outputs)
}

func (b *builder) tuple(n *ir.Node, args []*value) []*value {
	switch n.Op {
	case ir.Cond:
		return b.cond(n, args)
	case ir.While:
		return b.while(n, args)
	case ir.Scan:
		return b.scan(n, args)
	case ir.Checkpoint, ir.CustomGradient:
		return b.call(n.Bodies[0], args)
	case ir.AttentionGrad:
		return b.attentionGrad(n, args)
	case ir.Callback:
		if n.Decomposes() {
			return b.translate(n.Args(), args, ir.DecomposeCallback(n))
		}
		refuse("its kernel is Go code")
	}
	refuse("ONNX has no operator for %v", n.Op)
	return nil
}

// node translates an operation with one result. It is given the values of the nodes before it too.
func (b *builder) node(n *ir.Node, args []*value, earlier map[*ir.Node]*value) *value {
	sizes := sizesOf(n)
	if slices.ContainsFunc(sizes, isZero) {
		return b.uniform(n.DType, sizes, dtype.Literal{})
	}
	switch n.Op {
	case ir.Const, ir.Scalar:
		return b.uniform(n.DType, sizes, n.Value)
	case ir.Param:
		fault.Raise(fault.ErrTraced, "the function uses an input of another trace")
	case ir.Copy, ir.StopGradient, ir.Transfer, ir.Barrier:
		return args[len(args)-1]
	case ir.FFT:
		return b.fft(n.Fourier(), args[0], sizes)
	case ir.Reduce:
		if p, ok := poolOf(n); ok {
			combine, _ := n.Reduction()
			return b.pool(combine, p, earlier[p.input], sizes)
		}
	}
	if n.DType.Is(dtype.Complex) || slices.ContainsFunc(args, isComplex) {
		return b.complexOperation(n, args, sizes)
	}
	return b.operation(n, args, sizes)
}

func (b *builder) uniform(dt dtype.DType, sizes []size, number dtype.Literal) *value {
	part := func(bits uint64) *value {
		return whole(b.literal(carrier(dt.Part()), dtype.Literal{Bits: bits})).spread(sizes).as(dt.Part())
	}
	if dt.Is(dtype.Complex) {
		return complexOf(part(number.Bits), part(number.ImagBits))
	}
	return part(number.Bits)
}

// operation translates an operation on real numbers.
func (b *builder) operation(n *ir.Node, args []*value, sizes []size) *value {
	switch n.Op {
	case ir.Iota:
		return b.converted(b.iota(sizes, 0), n.DType)
	case ir.Extent:
		return b.sized(sizes, n.Varying.Numbers[0].Resolved())
	case ir.Broadcast:
		return args[0].spread(sizes, n.BroadcastTo()...)
	case ir.Reshape:
		return b.reshaped(args[0], sizes)
	case ir.Slice:
		return b.slice(n, args[0], args[1], sizes)
	case ir.Window:
		return b.window(args[0], n.Attrs.(ir.WindowAttrs), sizes)
	case ir.Concat:
		return b.join(n.Axis(), args...)
	case ir.CheckIndex:
		return b.checkIndex(n, args[0])
	case ir.Gather:
		walks, indexed := n.GatherAxes()
		return b.gather(selection{args[0], walks, indexed, args[1:]})
	case ir.Scatter:
		walks, indexed := n.ScatterAxes()
		return b.scatter(n.Bodies[0], selection{args[0], walks, indexed, args[2:]}, args[1])
	case ir.Reduce:
		combine, axes := n.Reduction()
		return b.reduce(combine, args[0], axes...)
	case ir.Cumulative:
		combine, axis, reverse := n.Cumulation()
		return b.cumulate(combine, args[0], axis, reverse)
	case ir.ArgSort:
		axis, descending := n.Ordering()
		return b.argSort(args[0], axis, sizes[axis], descending)
	case ir.Sort:
		axis, descending := n.Ordering()
		return b.sort(args[0], axis, descending)
	case ir.Dot:
		return b.dot(args[0], args[1], n.BatchAxes())
	case ir.Conv:
		return b.conv(n.ConvAxes(), args[0], args[1], sizes)
	case ir.Softmax:
		return b.softmax("Softmax", args[0], n.Axis())
	case ir.LogSoftmax:
		return b.softmax("LogSoftmax", args[0], n.Axis())
	case ir.LayerNorm, ir.RMSNorm:
		return b.norm(n.Op, args[0], n.Axis(), args[1])
	case ir.Attention:
		return b.attention(n, args)
	case ir.Cholesky:
		return b.cholesky(args[0])
	case ir.TriangularSolve:
		return b.triangularSolve(n.Triangle(), args[0], args[1])
	case ir.Repack:
		return b.repack(args[0], n.DType, sizes)
	case ir.Quantize:
		return b.atFixedSizes(n, args, lowering.Quantize)
	case ir.Dequantize:
		if !n.Traced() {
			return b.quantizedWeight(n)
		}
		return b.atFixedSizes(n, args, lowering.Dequantize)
	}
	if n.Op.Class() != ir.Elementwise && n.Op != ir.ReducePrecision {
		refuse("ONNX has no operator for %v", n.Op)
	}
	return b.elementwise(n, args)
}

// atFixedSizes translates a lowering that takes sizes as numbers.
func (b *builder) atFixedSizes(n *ir.Node, args []*value, lower func(*ir.Node) *ir.Node) *value {
	if slices.ContainsFunc(args[0].sizes, varies) {
		refuse("only weights, and tensors whose sizes do not vary, can be quantised")
	}
	def := n.Def
	def.Varying = nil
	params := []*ir.Node{ir.NewParam(n.Arg(0).DType, n.Arg(0).Dims, 0)}
	return b.translate(params, args, []*ir.Node{lower(ir.New(def, params...))})[0]
}
