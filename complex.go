package tenon

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/formula"
	"github.com/tenon-ml/tenon/internal/graph/ir"
)

// Complex returns re + im·i. The parts are floats of one type and broadcast
// together. F64 gives C128, and every other type C64.
func Complex(re, im Tensor) Tensor {
	return recordSymbolic("Complex", func() Tensor {
		requireSameDType(re, im)
		re.requireKind(dtype.Float)
		s, parts := broadcast(re, im)
		return newTensor(ir.Apply(ir.Complex, ir.Widen(parts[0]), ir.Widen(parts[1])), s)
	}, re, im)
}

// Real returns the real part, which is t itself unless t is complex.
func (t Tensor) Real() Tensor {
	return recordSymbolic("Real", func() Tensor { return t.with(ir.NewCast(t.node, t.node.DType.Part())) }, t)
}

// Imag returns the imaginary part, which is 0 unless t is complex.
func (t Tensor) Imag() Tensor {
	return recordSymbolic("Imag", func() Tensor {
		if !t.node.DType.Is(dtype.Complex) {
			return t.with(ir.Like(t.node, 0))
		}
		return t.with(ir.Apply(ir.Imag, t.node))
	}, t)
}

// Conj returns the complex conjugate, which is t itself unless t is complex.
func (t Tensor) Conj() Tensor {
	return recordSymbolic("Conj", func() Tensor {
		if !t.node.DType.Is(dtype.Complex) {
			return t
		}
		return t.with(formula.Conj(t.node))
	}, t)
}
