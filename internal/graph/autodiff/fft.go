package autodiff

import (
	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/graph/symbolic"
)

// pullFFT applies the transform's adjoint, which is the opposite transform but for a scale.
func pullFFT(s *step, g *ir.Node, _ int) *ir.Node {
	t, last := s.Fourier(), g.Rank()-1
	length := float64(t.Length)
	if !t.Inverse {
		whole := ir.NewFFT(padTo(g, last, 0, symbolic.Of(t.Length)), ir.Fourier{Length: t.Length, Inverse: true})
		return times(ir.NewCast(whole, s.args[0].DType), length)
	}
	g = ir.NewFFT(times(g, 1/length), ir.Fourier{Length: t.Length, Real: t.Real})
	if !t.Real {
		return g
	}
	// All but the first and the middle term also stand for their mirror images.
	term := ir.NewIota(dtype.I64, g.Dims, last)
	alone := ir.Apply(ir.Or, is(term, 0), is(times(term, 2), length))
	return ir.NewSelect(alone, g, add(g, g))
}
