package kernel

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/codegen/vm"
	"github.com/tenon-ml/tenon/internal/cpu/fft"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// The Fourier kernels work on a panel, in which each lane is a signal of its own and so no lane
// ever meets another. A term of a panel is a vector of real parts and then one of imaginary parts.

// The arguments of Butterflies and of a Rotation.
const (
	PanelFrom  = iota
	PanelTo    // for a Rotation, the number of terms: it works in place
	PanelTable // of complex numbers
	panelArguments
)

// Butterflies describes the kernel for one stage of a transform. Its table is the stage's twiddles.
type Butterflies struct {
	fft.Stage
	DType dtype.DType // of a real part
}

// AppendKey implements Description.
func (k Butterflies) AppendKey(key []byte) []byte {
	return ir.AppendInts(append(key, "fft"...), []int{int(k.DType), int(flags(k.Inverse)), k.Radix, k.Groups, k.Span})
}

// Write implements Description.
func (k Butterflies) Write(m *vm.Machine) *vm.Builder {
	b := vm.NewBuilder(m, k.DType.Size(), panelArguments)
	p, termBytes := panel{b, k.DType}, 2*m.VectorBytes
	from := b.Copy(b.Argument(PanelFrom))
	to := b.Copy(b.Argument(PanelTo))
	table := b.Copy(b.Argument(PanelTable))
	b.Times(k.Groups, func() {
		b.Times(k.Span, func() {
			inputs := make([]term, k.Radix)
			for j := range inputs {
				inputs[j] = p.load(vm.At(from, j*k.Groups*k.Span*termBytes))
			}
			for j, output := range butterfly(inputs, k.Inverse) {
				if j > 0 && k.Groups > 1 {
					output = output.times(p.broadcast(vm.At(table, (j-1)*2*k.DType.Size())))
				}
				p.store(vm.At(to, j*k.Span*termBytes), output)
			}
			b.Advance(from, termBytes)
			b.Advance(to, termBytes)
		})
		b.Advance(to, (k.Radix-1)*k.Span*termBytes)
		b.Advance(table, (k.Radix-1)*2*k.DType.Size())
	})
	return b
}

// Rotation describes the kernel that multiplies each term of a panel by a number from a table.
type Rotation struct {
	DType     dtype.DType
	PerLane   bool // the table is itself a panel
	Conjugate bool // of the table
}

// AppendKey implements Description.
func (k Rotation) AppendKey(key []byte) []byte {
	return append(append(key, "fft-rotation"...), byte(k.DType), flags(k.PerLane, k.Conjugate))
}

// Write implements Description.
func (k Rotation) Write(m *vm.Machine) *vm.Builder {
	b := vm.NewBuilder(m, k.DType.Size(), panelArguments)
	p, at, table := panel{b, k.DType}, b.Copy(b.Argument(PanelFrom)), b.Copy(b.Argument(PanelTable))
	read, step := p.broadcast, 2*k.DType.Size()
	if k.PerLane {
		read, step = p.load, 2*m.VectorBytes
	}
	b.Repeat(b.Argument(PanelTo), func() {
		factor := read(vm.At(table, 0))
		if k.Conjugate {
			factor.im = factor.im.Xor(factor.im.SignBit())
		}
		p.store(vm.At(at, 0), p.load(vm.At(at, 0)).times(factor))
		b.Advance(at, 2*m.VectorBytes)
		b.Advance(table, step)
	})
	return b
}

type panel struct {
	b    *vm.Builder
	part dtype.DType
}

func (p panel) load(at vm.Address) term {
	return term{p.b.Load(p.part, at, p.b.Lanes), p.b.Load(p.part, at.Plus(p.b.Machine.VectorBytes), p.b.Lanes)}
}

func (p panel) store(at vm.Address, t term) {
	p.b.Store(p.part, at, p.b.Lanes, t.re)
	p.b.Store(p.part, at.Plus(p.b.Machine.VectorBytes), p.b.Lanes, t.im)
}

func (p panel) broadcast(at vm.Address) term {
	return term{p.b.Broadcast(p.part, at), p.b.Broadcast(p.part, at.Plus(p.part.Size()))}
}

// term is a complex number in each lane.
type term struct{ re, im vm.Value }

func (t term) plus(u term) term  { return term{t.re.Add(u.re), t.im.Add(u.im)} }
func (t term) minus(u term) term { return term{t.re.Sub(u.re), t.im.Sub(u.im)} }

func (t term) times(u term) term {
	return term{t.im.Apply(vm.NegMulAdd, u.im, t.re.Mul(u.re)), t.re.MulAdd(u.im, t.im.Mul(u.re))}
}

func (t term) scaled(c float64) term { return term{t.re.Mul(t.re.Const(c)), t.im.Mul(t.im.Const(c))} }

func (t term) plusScaled(u term, c float64) term {
	return term{u.re.MulAdd(u.re.Const(c), t.re), u.im.MulAdd(u.im.Const(c), t.im)}
}

// withTurned returns t + iu and t - iu.
func (t term) withTurned(u term) (sum, difference term) {
	return term{t.re.Sub(u.im), t.im.Add(u.re)}, term{t.re.Add(u.im), t.im.Sub(u.re)}
}

// butterfly transforms a few terms, whose number is odd or a power of two.
func butterfly(x []term, inverse bool) []term {
	if len(x)%2 == 1 {
		return oddButterfly(x, inverse)
	}
	var halves [2][]term
	for j, t := range x {
		halves[j%2] = append(halves[j%2], t)
	}
	even, odd := butterfly(halves[0], inverse), butterfly(halves[1], inverse)
	y, half := make([]term, len(x)), len(x)/2
	for k := range half {
		switch root := fft.Root(k, len(x), inverse); root {
		case 1:
			y[k], y[k+half] = even[k].plus(odd[k]), even[k].minus(odd[k])
		case 1i:
			y[k], y[k+half] = even[k].withTurned(odd[k])
		case -1i:
			y[k+half], y[k] = even[k].withTurned(odd[k])
		default:
			turned := odd[k].times(term{x[0].re.Const(real(root)), x[0].re.Const(imag(root))})
			y[k], y[k+half] = even[k].plus(turned), even[k].minus(turned)
		}
	}
	return y
}

// oddButterfly pairs each term with its mirror image, whose roots are the conjugates of its own.
func oddButterfly(x []term, inverse bool) []term {
	n := len(x)
	y, sums, differences := make([]term, n), make([]term, n/2+1), make([]term, n/2+1)
	y[0] = x[0]
	for j := 1; j <= n/2; j++ {
		sums[j], differences[j] = x[j].plus(x[n-j]), x[j].minus(x[n-j])
		y[0] = y[0].plus(sums[j])
	}
	for k := 1; k <= n/2; k++ {
		root := fft.Root(k, n, inverse)
		cosines, sines := x[0].plusScaled(sums[1], real(root)), differences[1].scaled(imag(root))
		for j := 2; j <= n/2; j++ {
			root = fft.Root(j*k, n, inverse)
			cosines = cosines.plusScaled(sums[j], real(root))
			sines = sines.plusScaled(differences[j], imag(root))
		}
		y[k], y[n-k] = cosines.withTurned(sines)
	}
	return y
}
