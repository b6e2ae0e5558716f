package kernel

import (
	"cmp"
	"math"
	"unsafe"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/linalg/internal/blas"
)

// The kernels of the secular equation work in F64, with a pole in each lane.

// PolesPerLine is the number of poles that one turn takes.
const PolesPerLine = lineBytes / 8

// The arguments of secularKernel.
const (
	secularPoles = iota
	secularLines
	secularRoot
	secularNumerators
	secularAddends // for Products, the number of roots
	secularOut
	secularArguments
)

// Poles are those of an equation, in any order, and padded to whole lines.
type Poles struct {
	At      []float64
	Squared bool // they are the squares of the numbers given, as for singular values
}

// Gap returns one pole less another.
func (p Poles) Gap(pole, other float64) float64 {
	if p.Squared {
		return (pole - other) * (pole + other)
	}
	return pole - other
}

func (p Poles) distance(pole float64, r *Root) float64 { return p.Gap(pole, r.Origin) - r.Offset }

// Root is the nearest pole and an offset from it, so that its distance from every pole is known to full precision.
// A distance is a pole less a root.
type Root struct {
	Origin, Offset float64
	Below          float64 // the pole
}

const rootBytes = int(unsafe.Sizeof(Root{}))

// Sums has the sums of weight/distance and their derivatives, for the poles below a point and for those above it.
type Sums struct{ Below, BelowSlope, Above, AboveSlope float64 }

// Sum evaluates an equation's terms.
func Sum(c *blas.Context, p Poles, r *Root, weights []float64) (s Sums) {
	if c.Machine != nil {
		mark := c.Mark()
		out := blas.Alloc[Sums](c, 1)
		p.call(c, sumsStep, unsafe.Slice(r, 1), weights, 0, blas.Address(out))
		c.Release(mark)
		return out[0]
	}
	for i, pole := range p.At {
		inverse := 1 / p.distance(pole, r)
		term := weights[i] * inverse
		if inverse < 0 {
			s.Below += term
			s.BelowSlope += term * inverse
		} else {
			s.Above += term
			s.AboveSlope += term * inverse
		}
	}
	return s
}

// Products gives each pole's product over the roots of distance/(pole - the pole below the root), where 0 counts as 1.
func Products(c *blas.Context, p Poles, roots []Root, out []float64) {
	if c.Machine != nil {
		p.call(c, productsStep, roots, nil, uint64(len(roots)), blas.Address(out))
		return
	}
	for i, pole := range p.At {
		out[i] = 1
		for j := range roots {
			out[i] *= p.distance(pole, &roots[j]) / cmp.Or(p.Gap(pole, roots[j].Below), 1)
		}
	}
}

// Vector gives numerator/distance + addend for each pole, normalised.
func Vector[T blas.Float](c *blas.Context, p Poles, r *Root, numerators, addends []float64, out []T) {
	if c.Machine != nil {
		step := vectorF64Step
		if blas.TypeOf[T]() == dtype.F32 {
			step = vectorF32Step
		}
		p.call(c, step, unsafe.Slice(r, 1), numerators, blas.Address(addends), blas.Address(out))
		return
	}
	element := func(i int) float64 { return numerators[i]/p.distance(p.At[i], r) + addends[i] }
	squares := 0.0
	for i := range out {
		squares += element(i) * element(i)
	}
	for i := range out {
		out[i] = T(element(i) / math.Sqrt(squares))
	}
}

// The variants of secularKernel are twice these, plus 1 for squared poles.
const (
	sumsStep = iota
	productsStep
	vectorF32Step
	vectorF64Step
	secularSteps
)

func (p Poles) call(c *blas.Context, step int, roots []Root, numerators []float64, addends, out uint64) {
	variant := 2 * step
	if p.Squared {
		variant++
	}
	blas.Call[float64](c, secularKernel, variant,
		blas.Address(p.At), uint64(len(p.At)/PolesPerLine), blas.Address(roots), blas.Address(numerators), addends, out)
}

var secularKernel = blas.NewKernel(secularArguments, 2*secularSteps, func(b blas.Writer, variant int) {
	w := secularWriter{b: b.Builder, squared: variant%2 == 1}
	switch variant / 2 {
	case sumsStep:
		w.sums()
	case productsStep:
		w.products()
	case vectorF32Step:
		w.vector(dtype.F32)
	case vectorF64Step:
		w.vector(dtype.F64)
	}
})

type secularWriter struct {
	squared bool
	b       *vm.Builder
}

func (w secularWriter) line(at vm.Scalar) vm.Value {
	return w.b.Load(dtype.F64, vm.At(at, 0), PolesPerLine)
}

func (w secularWriter) field(root vm.Scalar, number int) vm.Value {
	return w.b.Broadcast(dtype.F64, vm.At(root, 8*number))
}

func (w secularWriter) gap(pole, other vm.Value) vm.Value {
	if w.squared {
		return pole.Sub(other).Mul(pole.Add(other))
	}
	return pole.Sub(other)
}

// eachLine visits the distances from one root, with the numerators.
func (w secularWriter) eachLine(visit func(distance, numerator vm.Value)) {
	b := w.b
	origin, offset := w.field(b.Argument(secularRoot), 0), w.field(b.Argument(secularRoot), 1)
	poles, numerators := b.Copy(b.Argument(secularPoles)), b.Copy(b.Argument(secularNumerators))
	b.Repeat(b.Argument(secularLines), func() {
		visit(w.gap(w.line(poles), origin).Sub(offset), w.line(numerators))
		advance(b, lineBytes, poles, numerators)
	})
}

func (w secularWriter) sums() {
	zero := w.b.Const(dtype.F64, 0)
	var sums [4]vm.Value
	for i := range sums {
		sums[i] = zero.Variable(1)
	}
	w.eachLine(func(distance, numerator vm.Value) {
		for part := range distance.Parts {
			inverse := zero.Const(1).Div(distance.Part(part))
			for side, own := range []vm.Value{inverse.Min(zero), inverse.Max(zero)} {
				term := numerator.Part(part).Mul(own)
				sums[2*side].Update(vm.Add, sums[2*side], term)
				sums[2*side+1].Update(vm.MulAdd, term, own, sums[2*side+1])
			}
		}
	})
	for i, sum := range sums {
		w.b.Store(dtype.F64, vm.At(w.b.Argument(secularOut), 8*i), 1, sum.Fold(vm.Value.Add))
	}
}

func (w secularWriter) products() {
	b, one := w.b, w.b.Const(dtype.F64, 1)
	poles, out := b.Copy(b.Argument(secularPoles)), b.Copy(b.Argument(secularOut))
	b.Repeat(b.Argument(secularLines), func() {
		pole, root := w.line(poles), b.Copy(b.Argument(secularRoot))
		product := one.Variable(pole.Parts)
		b.Repeat(b.Argument(secularAddends), func() {
			distance := w.gap(pole, w.field(root, 0)).Sub(w.field(root, 1))
			gap := w.gap(pole, w.field(root, 2))
			product.Update(vm.Mul, product, distance.Div(gap.Equal(one.Const(0)).Select(one, gap)))
			b.Advance(root, rootBytes)
		})
		b.Store(dtype.F64, vm.At(out, 0), PolesPerLine, product)
		advance(b, lineBytes, poles, out)
	})
}

func (w secularWriter) vector(t dtype.DType) {
	b := w.b
	eachElement := func(visit func(element vm.Value)) {
		addends := b.Copy(b.Argument(secularAddends))
		w.eachLine(func(distance, numerator vm.Value) {
			visit(numerator.Div(distance).Add(w.line(addends)))
			b.Advance(addends, lineBytes)
		})
	}
	squares := b.Const(dtype.F64, 0).Variable(PolesPerLine / b.Lanes)
	eachElement(func(element vm.Value) { squares.Update(vm.MulAdd, element, element, squares) })
	scale, out := squares.Const(1).Div(squares.Fold(vm.Value.Add).Apply(vm.Sqrt)), b.Copy(b.Argument(secularOut))
	eachElement(func(element vm.Value) {
		b.Store(t, vm.At(out, 0), PolesPerLine, element.Mul(scale).Convert(t))
		b.Advance(out, PolesPerLine*t.Size())
	})
}
