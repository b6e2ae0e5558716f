package bert

import (
	"math"

	"github.com/tenon-ml/tenon"
)

// states is the encoder's output, and what pooling needs to know of it.
type states struct {
	X       tenon.Tensor // {batch, seq, d}, or {seq, d} if there are Rows
	Rows    tenon.Tensor // {batch, seq}: where each token is among packed ones; may be absent
	Lengths tenon.Tensor // {batch}: the tokens in each row; may be absent
	Skipped tenon.Tensor // how many of those are a prompt that pooling leaves out; may be absent
}

func (s states) inRows() tenon.Tensor {
	if absent(s.Rows) {
		return s.X
	}
	return takeTokens(s.X, s.Rows)
}

// completed returns s in rows, with their lengths.
func (s states) completed() states {
	s.X, s.Rows = s.inRows(), tenon.Tensor{}
	if absent(s.Lengths) {
		s.Lengths = s.X.SymbolicSize(Seq).Tensor().Expand(Batch.Sized(s.X.SymbolicSize(Batch)))
	}
	return s
}

// poolings reduce completed states to {batch, d}.
var poolings = map[string]func(states) tenon.Tensor{
	"cls":       states.first,
	"lasttoken": func(s states) tenon.Tensor { return s.X.Take(Seq, s.Lengths.SubScalar(1)) },
	"max":       func(s states) tenon.Tensor { return s.paddedWith(math.Inf(-1)).Max(Seq) },
	"mean":      states.mean,
	"mean_sqrt_len_tokens": func(s states) tenon.Tensor {
		return s.paddedWith(0).Sum(Seq).Div(s.count().Sqrt())
	},
	"weightedmean": func(s states) tenon.Tensor {
		weights := s.ordinals().Mul(s.pooled().Cast(tenon.F32))
		return s.paddedWith(0).Mul(weights).Sum(Seq).Div(weights.Sum(Seq))
	},
}

func (s states) first() tenon.Tensor {
	if absent(s.Skipped) {
		return s.X.Index(Seq, 0)
	}
	return s.X.Take(Seq, s.start().Cast(tenon.I32))
}

func (s states) mean() tenon.Tensor { return s.paddedWith(0).Sum(Seq).Div(s.count()) }

// start is the first token of each row that is pooled. A prompt that fills a row leaves it its last.
func (s states) start() tenon.Tensor { return s.end().SubScalar(1).Minimum(s.Skipped) }

func (s states) end() tenon.Tensor { return s.Lengths.Cast(tenon.F32) }

func (s states) count() tenon.Tensor {
	if absent(s.Skipped) {
		return s.end()
	}
	return s.end().Sub(s.start())
}

// ordinals numbers the tokens of each row from 1.
func (s states) ordinals() tenon.Tensor {
	return tenon.Iota(s.X.SymbolicShape().Remove(D), Seq).AddScalar(1)
}

func (s states) pooled() tenon.Tensor {
	inText := s.ordinals().LessEqual(s.end())
	if absent(s.Skipped) {
		return inText
	}
	return inText.And(s.ordinals().Greater(s.start()))
}

func (s states) paddedWith(v float64) tenon.Tensor { return tenon.Where(s.pooled(), s.X, s.X.Const(v)) }

// pooler makes one vector of each text's states.
type pooler struct {
	modes []string     // their results are joined
	steps []activation // then come these, each from {batch, d} to {batch, d}
	width int          // of which so many numbers are kept

	normalized  bool // whether the last step is normalize
	skipsPrompt bool // whether the modes leave out the prompt's tokens
	scores      bool // whether the steps end in a CrossEncoder's logits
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
