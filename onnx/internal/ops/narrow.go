package ops

import (
	"math"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/onnx/internal/weights"
)

// A tensor of a type that Tenon lacks is held in a wider one. Only an operator that rounds to such
// a type needs to know it, so it is followed from slot to slot at load, in graph.narrow.

// target reads the type that a node converts to, if the attribute is there, and otherwise takes that of an input.
func (a *attributes) target(name string, like int) (holder tenon.DType, narrow *weights.Narrow) {
	if number := int64(a.int(name, 0)); number != 0 {
		holder, narrow = must(weights.DType(number)), weights.NarrowType(number)
	} else {
		narrow = a.narrowInput(like)
	}
	a.node.narrow = narrow
	return holder, narrow
}

func (a *attributes) narrowInput(i int) *weights.Narrow {
	if i >= len(a.node.inputs) {
		return nil
	}
	return a.scope.graph.narrow[a.node.inputs[i]]
}

// movesElements holds the operators that take narrow types, and whose outputs have the type of their first input.
var movesElements = []string{
	"Concat", "Expand", "Flatten", "Gather", "Identity", "Pad", "Reshape", "Slice", "Split", "Squeeze", "Tile",
	"Transpose", "Unsqueeze",
}

// followNarrow notes which of a node's outputs have a narrow type.
func (a *attributes) followNarrow() {
	n := a.node
	if slices.Contains(movesElements, n.op) {
		n.narrow = a.narrowInput(0)
	}
	for _, slot := range n.outputs {
		a.scope.graph.noteNarrow(slot, n.narrow)
	}
}

// followNarrowOutOf gives a node's outputs the types of its body's last ones.
func (a *attributes) followNarrowOutOf(body *graph) {
	skipped := len(body.outputs) - len(a.node.outputs)
	if skipped < 0 {
		return
	}
	for i, slot := range a.node.outputs {
		a.scope.graph.noteNarrow(slot, body.narrow[body.outputs[skipped+i]])
	}
}

func (g *graph) noteNarrow(slot int, narrow *weights.Narrow) {
	if slot == absent || narrow == nil {
		return
	}
	if g.narrow == nil {
		g.narrow = map[int]*weights.Narrow{}
	}
	g.narrow[slot] = narrow
}

// wrappedTo is Cast to a narrow integer.
func wrappedTo(x tensor, to *weights.Narrow) tensor {
	x = x.Cast(tenon.I32).SubScalar(to.Least)
	return x.And(x.Const(to.Most - to.Least)).AddScalar(to.Least).Cast(to.Holder)
}

// roundedTo is Cast to a float of under 8 bits. It saturates, and a NaN gives 0.
func roundedTo(x tensor, to *weights.Narrow) tensor {
	const ampleExponent = 8
	if x.DType() != tenon.F64 {
		x = x.Cast(tenon.F32)
	}
	x = tenon.Where(x.IsNaN(), x.Const(0), x).ClampScalar(to.Least, to.Most)
	step := math.Ldexp(to.LeastNormal(), -to.MantissaBits)
	subnormal, normal := x.DivScalar(step).Round().MulScalar(step), x.ReducePrecision(ampleExponent, to.MantissaBits)
	return tenon.Where(x.Abs().LessScalar(to.LeastNormal()), subnormal, normal).Cast(to.Holder)
}

// roundsUpFrom is the fraction of an F64, as bits, from which each round_mode takes the next power of two.
var roundsUpFrom = map[string]uint64{"up": 1, "nearest": 1 << (fractionBits - 1), "down": 1 << fractionBits}

const fractionBits = 52

// powerOfTwo is Cast to float8e8m0, which ignores the sign.
func powerOfTwo(x tensor, mode string, saturate bool) tensor {
	const fraction = uint64(1)<<fractionBits - 1
	to := weights.PowersOfTwo
	x = x.Cast(tenon.F64).Abs()
	bits := x.BitCast(tenon.U64).Add(tenon.Scalar(fraction + 1 - roundsUpFrom[mode]))
	power := bits.And(tenon.Scalar(^fraction)).BitCast(tenon.F64)
	clamped, isLost := power.ClampScalar(to.Least, to.Most), x.IsNaN()
	if !saturate {
		isLost = isLost.Or(clamped.NotEqual(power))
	}
	return tenon.Where(isLost, x.Const(math.NaN()), clamped).Cast(to.Holder)
}

// quantizedToNarrow is quantized for a narrow type.
func quantizedToNarrow(x, zero tensor, to *weights.Narrow) tensor {
	x = widened(x)
	switch {
	case to == weights.PowersOfTwo:
		fail("%s is a type for scales, not for quantised values", to.Name)
	case to.Holder.IsFloat():
		return roundedTo(x.Add(zero.Cast(x.DType())), to)
	}
	return x.Round().Add(zero.Cast(x.DType())).ClampScalar(to.Least, to.Most).Cast(to.Holder)
}
