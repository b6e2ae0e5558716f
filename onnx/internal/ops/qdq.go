package ops

import (
	"maps"
	"math"
	"slices"

	"github.com/tenon-ml/tenon"
)

// A QDQ graph has its operators in floats, between DequantizeLinear and QuantizeLinear. Each float value here also
// remembers the integers that it came from, and an operator that can work on those does. The floats are lazy,
// so they cost nothing unless something else reads them.

// dequantization says that a value is (steps - zero) * scale.
type dequantization struct {
	steps       tensor // of U8, I8 or I32
	scale, zero *value // the zero may be nil
	axis        int    // along which they vary, or perTensor
	isSums      bool   // of a product; the scale then broadcasts as it is, and there is no zero
}

const perTensor = -1

// concatenation says that a value is parts, each with a dequantization, joined along an axis.
type concatenation struct {
	parts []*value
	axis  axis
}

// integerForm reads a node's attributes again, and returns what it does given what it does in floats.
type integerForm func(a *attributes, inFloats function) function

// addIntegerForms has the operators of a table use the integers behind their inputs.
func addIntegerForms(table map[string]operator) {
	forms := map[string]integerForm{
		"DequantizeLinear": dequantizeKeepingSteps, "com.microsoft.DequantizeLinear": dequantizeKeepingSteps,
		"QuantizeLinear": quantizeSteps, "com.microsoft.QuantizeLinear": quantizeSteps,
		"Conv": convOfSteps, "MatMul": matMulOfSteps, "Gemm": gemmOfSteps,
		"MaxPool": maxPoolOfSteps, "Concat": concatOfSteps, "Transpose": transposeOfSteps,
		"Flatten": moveSteps, "Gather": moveSteps, "Reshape": moveSteps, "Slice": moveSteps,
		"Squeeze": moveSteps, "Unsqueeze": moveSteps,
	}
	for name, form := range forms {
		row := table[name]
		build := row.build
		row.build = func(a *attributes) function {
			again := *a
			again.unread = maps.Clone(a.unread)
			return form(&again, build(a))
		}
		table[name] = row
	}
}

// bytesBehind returns what an input was dequantised from, if that is bytes, or else nil.
func (c *call) bytesBehind(i int) *dequantization {
	if d := c.value(i).dequantized; d != nil && isByte(d.steps.DType()) {
		return d
	}
	return nil
}

// evenBytesBehind is bytesBehind for bytes that all have one scale.
func (c *call) evenBytesBehind(i int) *dequantization {
	if d := c.bytesBehind(i); d != nil && d.axis == perTensor {
		return d
	}
	return nil
}

// remember makes the first output, which an operator has returned as t or has set, say where it came from.
func (c *call) remember(t tensor, d *dequantization) tensor {
	switch {
	case !c.wants(0):
		return t
	case present(t):
		check(t.Err())
		return c.setValue(0, &value{tensor: t, dequantized: d})
	}
	v := *c.outputs[0]
	v.dequantized = d
	return c.setValue(0, &v)
}

// withSteps returns the same dequantization of other steps.
func (d dequantization) withSteps(steps tensor) *dequantization {
	d.steps = steps
	return &d
}

// hasOrdinaryScale reports whether the one scale is known to be positive, and to take no byte out of F32's range.
func (d *dequantization) hasOrdinaryScale() bool {
	const least, most = 0x1p-126, math.MaxFloat32 / 256
	scale := d.scale.known()
	return len(scale) == 1 && least <= scale[0] && scale[0] <= most
}

func isSingle(v *value) bool { return v == nil || countOf(sizesIn(v.shape())).Equal(sizeOne) }

func dequantizeKeepingSteps(a *attributes, inFloats function) function {
	at, hasBlocks := a.int("axis", 1), a.int("block_size", 0) > 0
	return func(c *call) tensor {
		y, x := inFloats(c), c.operand(0, 2)
		check(y.Err())
		holdsSteps := isByte(x.bytes.DType()) || x.bytes.DType() == tenon.I32
		if !holdsSteps || hasBlocks || y.DType() != tenon.F32 || c.in(1).DType() != tenon.F32 {
			return y
		}
		d := &dequantization{steps: x.bytes, scale: c.value(1), zero: x.zero, axis: perTensor}
		if !isSingle(d.scale) || !isSingle(d.zero) {
			d.axis = position(at, x.bytes.Rank())
		}
		return c.remember(y, d)
	}
}

func quantizeSteps(a *attributes, inFloats function) function {
	isPlain := !a.has("precision") && !a.has("output_dtype")
	return func(c *call) tensor {
		if !isPlain || !c.has(2) || !isByte(c.in(2).DType()) || c.in(1).DType() != tenon.F32 ||
			!isSingle(c.value(1)) || !isSingle(c.value(2)) {
			return inFloats(c)
		}
		quantize := func(v *value) tensor {
			switch d := v.dequantized; {
			case d == nil:
			case d.isSums:
				factor := d.scale.tensor.Div(c.single(1))
				return quantized(d.steps.Cast(tenon.F32).Mul(factor), c.single(2), true)
			case c.undoes(d):
				return d.steps
			}
			return c.applied(inFloats, v, c.value(1), c.value(2))
		}
		if joined := c.value(0).concatenated; joined != nil {
			return tenon.Concat(joined.axis, mapped(joined.parts, quantize)...)
		}
		return quantize(c.value(0))
	}
}

// undoes reports whether a QuantizeLinear is known to give back the steps that its input was made of.
func (c *call) undoes(d *dequantization) bool {
	zero := c.value(2).known()
	return d.steps.DType() == c.in(2).DType() && d.hasOrdinaryScale() &&
		slices.Equal(d.scale.known(), c.value(1).known()) && zero != nil && isEverywhere(d.zero, zero[0])
}

// moveSteps is for operators that only pick and arrange the elements of their first input.
func moveSteps(_ *attributes, inFloats function) function {
	return func(c *call) tensor {
		d := c.evenBytesBehind(0)
		if d == nil {
			return inFloats(c)
		}
		moved := d.withSteps(c.onSteps(inFloats, d))
		return c.remember(inFloats(c), moved)
	}
}

// onSteps returns the first output of an operator whose first input is replaced by the steps behind it.
func (c *call) onSteps(f function, d *dequantization) tensor {
	other := *c
	other.inputs = append([]*value{valueOf(d.steps)}, c.inputs[1:]...)
	other.outputs = make([]*value, len(c.outputs))
	if t := f(&other); present(t) {
		return t
	}
	return other.outputs[0].orAbsent()
}

func transposeOfSteps(a *attributes, inFloats function) function {
	order := a.ints("perm")
	return func(c *call) tensor {
		d := c.bytesBehind(0)
		if d == nil {
			return inFloats(c)
		}
		moved := d.withSteps(c.onSteps(inFloats, d))
		switch rank := d.steps.Rank(); {
		case d.axis == perTensor:
		case len(order) == 0:
			moved.axis = rank - 1 - d.axis
		default:
			moved.axis = slices.Index(axesOf(order, rank), axis(d.axis))
		}
		return c.remember(inFloats(c), moved)
	}
}

func maxPoolOfSteps(_ *attributes, inFloats function) function {
	return func(c *call) tensor {
		d := c.evenBytesBehind(0)
		if d == nil || c.wants(1) || !d.hasOrdinaryScale() {
			return inFloats(c)
		}
		steps := c.onSteps(inFloats, d)
		floats := steps.Cast(tenon.F32)
		if d.zero != nil {
			floats = floats.Sub(d.zero.asTensor().Reshape().Cast(tenon.F32))
		}
		return c.remember(floats.Mul(d.scale.asTensor().Reshape()), d.withSteps(steps))
	}
}

func concatOfSteps(a *attributes, inFloats function) function {
	at := a.int("axis", 0)
	return func(c *call) tensor {
		y, parts := inFloats(c), c.values(0)
		if !present(y) || slices.ContainsFunc(parts, func(v *value) bool { return v.dequantized == nil }) {
			return y
		}
		return c.setValue(0, &value{tensor: y, concatenated: &concatenation{parts, axisOf(y, at)}})
	}
}
