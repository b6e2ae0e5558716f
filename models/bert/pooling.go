package bert

import (
	"math"

	"github.com/tenon-ml/tenon"
)

// states is the encoder's output {batch, seq, d}, and the tokens in each row {batch}.
type states struct{ X, Lengths tenon.Tensor }

// poolings reduce states to {batch, d}.
var poolings = map[string]func(states) tenon.Tensor{
	"cls":       func(s states) tenon.Tensor { return s.X.Index(Seq, 0) },
	"lasttoken": func(s states) tenon.Tensor { return s.X.Take(Seq, s.Lengths.SubScalar(1)) },
	"max":       func(s states) tenon.Tensor { return s.paddedWith(math.Inf(-1)).Max(Seq) },
	"mean":      func(s states) tenon.Tensor { return s.paddedWith(0).Sum(Seq).Div(s.count()) },
	"mean_sqrt_len_tokens": func(s states) tenon.Tensor {
		return s.paddedWith(0).Sum(Seq).Div(s.count().Sqrt())
	},
	"weightedmean": func(s states) tenon.Tensor {
		n := s.count()
		return s.paddedWith(0).Mul(s.ordinals()).Sum(Seq).Div(n.Mul(n.AddScalar(1)).MulScalar(0.5))
	},
}

func (s states) count() tenon.Tensor { return s.Lengths.Cast(tenon.F32) }

// ordinals numbers the tokens of each row from 1.
func (s states) ordinals() tenon.Tensor {
	return tenon.Iota(s.X.SymbolicShape().Remove(D), Seq).AddScalar(1)
}

func (s states) paddedWith(v float64) tenon.Tensor {
	return tenon.Where(s.ordinals().LessEqual(s.count()), s.X, s.X.Const(v))
}

// pooler makes one vector of each text's states.
type pooler struct {
	modes []string     // their results are joined
	steps []activation // then come these, each from {batch, d} to {batch, d}
	width int          // of which so many numbers are kept

	normalized bool // whether the last step is normalize
}

// apply returns whole vectors, which may be longer than p.width.
func (p *pooler) apply(s states) tenon.Tensor {
	var parts []tenon.Tensor
	for _, mode := range p.modes {
		parts = append(parts, poolings[mode](s))
	}
	x := tenon.Concat(D, parts...).Permute(Batch, D)
	for _, step := range p.steps {
		x = step(x)
	}
	return x
}

// leastNorm keeps a vector of zeros finite, as in PyTorch.
const leastNorm = 1e-12

func normalize(x tenon.Tensor) tenon.Tensor {
	// The floor comes before the root, whose slope at 0 would make a NaN of the gradient.
	return x.Div(x.Mul(x).Sum(D).MaximumScalar(leastNorm * leastNorm).Sqrt())
}

type dense struct {
	Weight tenon.Tensor `safetensors:"linear.weight" axes:"wide,d"`
	Bias   tenon.Tensor `safetensors:"linear.bias,optional" axes:"wide"`
}

func (l dense) apply(x tenon.Tensor) tenon.Tensor {
	return linear(l).apply(x, D).Rename(wide, D)
}
