package ops

import (
	"math"

	"github.com/tenon-ml/tenon"
)

// mostByteDepth is the most products of bytes, less their zero points, whose sum is sure to fit in half of I32.
// The other half is for a bias.
const mostByteDepth = math.MaxInt32 / 2 / (math.MaxUint8 * math.MaxUint8)

// factors returns the bytes behind a product's first two inputs, or nils if it must be done in floats.
// Only the second's scale may vary, along the axis that the result has from it.
func (c *call) factors(outputAxis int) (x, w *dequantization) {
	x, w = c.evenBytesBehind(0), c.bytesBehind(1)
	if x == nil || w == nil || w.steps.Rank() < 2 || c.usesDevice() {
		return nil, nil
	}
	if w.axis != perTensor && w.axis != position(outputAxis, w.steps.Rank()) {
		return nil, nil
	}
	return x, w
}

// usesDevice reports whether a product may run on a device, where floats have the kernels.
func (c *call) usesDevice() bool {
	cpu := tenon.DefaultDevice()
	return c.in(0).Device() != cpu || c.in(1).Device() != cpu || c.program != nil && c.program.stage.Device() != cpu
}

func fitsSums(depth tenon.Size) bool { return depth.Less(tenon.FixedSize(mostByteDepth + 1)) }

func (d *dequantization) operand() operand { return operand{d.steps, d.zero} }

// scaleOfSums has one element, or one for each of w's outputs.
func scaleOfSums(x, w *dequantization) tensor {
	return x.scale.asTensor().Reshape().Mul(w.scale.asTensor().Flatten())
}

// integerBias returns the I32 behind a product's third input, if it is known to be in the scale of the sums.
func (c *call) integerBias(x, w *dequantization) tensor {
	const rounding = 0x1p-22 // of a scale that was worked out in F32
	if !c.has(2) {
		return tensor{}
	}
	bias := c.inputs[2].dequantized
	if bias == nil || bias.isSums || bias.steps.DType() != tenon.I32 || bias.steps.Rank() != 1 ||
		!isEverywhere(bias.zero, 0) || !isSmall(bias.steps) {
		return tensor{}
	}
	ofX, ofW, ofBias := x.scale.known(), w.scale.known(), bias.scale.known()
	if len(ofX) == 0 || len(ofW) == 0 || len(ofW) != len(ofBias) {
		return tensor{}
	}
	for i, scale := range ofBias {
		if matches := math.Abs(ofX[0]*ofW[i]-scale) <= rounding*math.Abs(scale); !matches {
			return tensor{}
		}
	}
	return bias.steps
}

// isSmall reports whether a bias is known to leave half of I32 for the sums. A quantiser may fill all of it.
func isSmall(bias tensor) bool {
	numbers, err := tenon.Data[int32](bias)
	for _, number := range numbers {
		if math.Abs(float64(number)) > math.MaxInt32/2 {
			return false
		}
	}
	return err == nil
}

// setSums makes the first output of sums and their scale.
func (c *call) setSums(sums, scale tensor) tensor {
	d := &dequantization{steps: sums, scale: valueOf(scale), axis: perTensor, isSums: true}
	return c.remember(sums.Cast(tenon.F32).Mul(scale), d)
}

func convOfSteps(a *attributes, inFloats function) function {
	convolve := byteConvolver(a)
	return func(c *call) tensor {
		x, w := c.factors(0)
		if x == nil || !fitsSums(countOf(symbolicSizes(w.steps)[1:])) {
			return inFloats(c)
		}
		bias := c.integerBias(x, w)
		sums := convolve(x.operand(), w.operand(), bias)
		scale := along(scaleOfSums(x, w), 1, sums.Rank())
		if c.has(2) && !present(bias) {
			return c.biased(sums.Cast(tenon.F32).Mul(scale), 2)
		}
		return c.setSums(sums, scale)
	}
}

// multiplied returns the sums of the product of two matrices of bytes.
func multiplied(x, w operand) tensor {
	xZero, wZero := x.zero.orAbsent(), w.zero.orAbsent()
	if present(xZero) {
		xZero = xZero.Reshape()
	}
	if isMiddle(w.zero, w.bytes.DType()) {
		signed, _ := asBytes(w.bytes, tensor{}, tenon.I8)
		return integerProduct(x.bytes, xZero, signed.Cast(tenon.I8), tensor{})
	}
	return integerProduct(x.bytes, xZero, w.bytes, wZero)
}

func matMulOfSteps(_ *attributes, inFloats function) function {
	return func(c *call) tensor {
		x, w := c.factors(-1)
		if x == nil || !fitsSums(w.steps.SymbolicSize(-2)) {
			return inFloats(c)
		}
		return c.setSums(multiplied(x.operand(), w.operand()), scaleOfSums(x, w))
	}
}

func gemmOfSteps(a *attributes, inFloats function) function {
	alpha, beta, left, right := a.float("alpha", 1), a.float("beta", 1), a.flag("transA"), a.flag("transB")
	depthAxis := int(intOf(right))
	return func(c *call) tensor {
		x, w := c.factors(1 - depthAxis)
		if x == nil || x.steps.Rank() != 2 || w.steps.Rank() != 2 || !fitsSums(w.steps.SymbolicSize(axis(depthAxis))) {
			return inFloats(c)
		}
		sums := multiplied(operand{transposedIf(left, x.steps), x.zero}, operand{transposedIf(right, w.steps), w.zero})
		check(sums.Err())
		scale := scaled(scaleOfSums(x, w), alpha)
		if !c.has(2) || beta == 0 {
			return c.setSums(sums, scale)
		}
		if bias := c.integerBias(x, w); present(bias) && alpha == beta {
			return c.setSums(sums.Add(bias.BroadcastTo(sums.SymbolicShape())), scale)
		}
		return sums.Cast(tenon.F32).Mul(scale).Add(scaled(c.in(2), beta).BroadcastTo(sums.SymbolicShape()))
	}
}
