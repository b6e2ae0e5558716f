package ops

import (
	"math"

	"github.com/tenon-ml/tenon"
)

// asComplex reads a last axis that holds a real part and perhaps an imaginary one. It widens them,
// since in F32 the smallest terms of a transform are mere rounding, and vocoders take their phases.
func asComplex(x tensor) tensor {
	x = x.Cast(tenon.F64)
	switch x.Size(-1) {
	case 1:
		return x.Index(-1, 0)
	case 2:
		return tenon.Complex(x.Index(-1, 0), x.Index(-1, 1))
	}
	fail("the last axis of %v must have size 1 or 2", x.Shape())
	return x
}

func asPairs(z tensor, dt tenon.DType) tensor { return tenon.Stack(-1, z.Real(), z.Imag()).Cast(dt) }

func spectrum(z tensor, a axis, oneSided bool) tensor {
	if oneSided {
		return z.RFFT(a)
	}
	return z.FFT(a)
}

func dft(a *attributes) function {
	inverse, oneSided, byDefault := a.flag("inverse"), a.flag("onesided"), -2
	if a.opset < 20 {
		byDefault = a.int("axis", 1)
	}
	return func(c *call) tensor {
		x := c.ofRank(0, 2, tenon.MaxRank)
		z, over := asComplex(x), axisOf(x, c.intOr(2, byDefault))
		if inverse && oneSided {
			length := c.intOr(1, 2*(z.Size(over)-1))
			return fitted(z, over, tenon.FixedSize(length/2+1)).IRFFT(length, over).Unsqueeze(-1).Cast(x.DType())
		}
		z = fitted(z, over, tenon.FixedSize(c.intOr(1, z.Size(over))))
		if inverse {
			return asPairs(z.IFFT(over), x.DType())
		}
		return asPairs(spectrum(z, over, oneSided), x.DType())
	}
}

func stft(a *attributes) function {
	oneSided := a.int("onesided", 1) != 0
	return func(c *call) tensor {
		x := c.ofRank(0, 2, 3)
		if x.Rank() == 2 {
			x = x.Unsqueeze(-1)
		}
		samples, step := x.SymbolicSize(1), c.int(1)
		length := samples
		if c.has(3) {
			length = c.size(3)
		} else if c.has(2) {
			length = c.in(2).SymbolicSize(0)
		}
		if step < 1 || length.Int() < 1 || samples.Less(length) {
			fail("cannot cut %d samples into frames of %d, %d apart", samples.Int(), length.Int(), step)
		}
		o := tenon.STFTOptions{Uncentered: true, TwoSided: !oneSided}
		if c.has(2) {
			o.Window = c.in(2)
			if o.Window.Size(0) != length.Int() {
				fail("the window %v does not fit frames of %d", o.Window.Shape(), length.Int())
			}
		}
		return asPairs(asComplex(x).STFT(1, length.Int(), step, o).SwapAxes(1, 2), x.DType())
	}
}

// cosineWindow is the sum over k of terms[k] × cos(2πkn/N).
func cosineWindow(terms ...float64) builder {
	return func(a *attributes) function {
		dt, periodic := a.dtype("output_datatype", tenon.F32), a.int("periodic", 1) != 0
		return func(c *call) tensor {
			size := c.int(0)
			period := size
			if !periodic {
				period--
			}
			angles := iota64(size).Cast(tenon.F64).MulScalar(2 * math.Pi / float64(period))
			sum := angles.Const(terms[0])
			for k := 1; k < len(terms); k++ {
				sum = sum.Add(angles.MulScalar(float64(k)).Cos().MulScalar(terms[k]))
			}
			return sum.Cast(dt)
		}
	}
}

func hammingWindow(a *attributes) function {
	if a.opset < 29 {
		return cosineWindow(25.0/46, -21.0/46)(a)
	}
	return cosineWindow(a.float("alpha", 0.54), -a.float("beta", 0.46))(a)
}

func melWeightMatrix(a *attributes) function {
	dt := a.dtype("output_datatype", tenon.F32)
	toMel := func(hertz float64) float64 { return 2595 * math.Log10(1+hertz/700) }
	return func(c *call) tensor {
		filters, length, rate, lo, hi := c.int(0), c.int(1), c.float(2), toMel(c.float(3)), toMel(c.float(4))
		mels := line(iota64(filters+2).Cast(tenon.F64), (hi-lo)/float64(filters+2), lo)
		hertz := line(mels.Const(10).Pow(mels.DivScalar(2595)), 700, -700)
		edges := hertz.MulScalar(float64(length + 1)).DivScalar(rate).Floor()
		left, centre, right := edges.Slice(0, 0, filters), edges.Slice(0, 1, filters+1), edges.Slice(0, 2, filters+2)
		bins := iota64(length/2 + 1).Cast(tenon.F64).Unsqueeze(1)
		rising := bins.Sub(left).Div(centre.Sub(left))
		falling := right.Sub(bins).Div(right.Sub(centre))
		slopes := tenon.Where(bins.Less(centre), rising, falling)
		return tenon.Where(bins.Equal(centre), bins.Const(1), slopes.MaximumScalar(0)).Cast(dt)
	}
}
