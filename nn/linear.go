package nn

import "github.com/tenon-ml/tenon"

// Linear maps one axis of features to another. By position that is the last axis.
type Linear struct {
	Weight tenon.Tensor `safetensors:"weight"`        // {out, in}
	Bias   tenon.Tensor `safetensors:"bias,optional"` // {out}, or absent
}

// NewLinear returns a layer whose parameters are uniform within 1/√in. The sizes may have the same name.
func NewLinear(rng *tenon.RNG, in, out tenon.Dim) (l Linear) {
	l.Weight, l.Bias = usualParameters("NewLinear", rng, weightShape(in, out), out)
	return l
}

// Apply returns x · Weightᵀ + Bias.
func (l Linear) Apply(x tenon.Tensor) tenon.Tensor {
	return attempt("Linear", func() tenon.Tensor {
		in := l.input(x)
		name := l.Weight.Shape().Name(0)
		if name == tenon.Unnamed {
			name = x.SymbolicShape().Name(in)
		}
		y := x.DotGeneral(castLike(l.Weight, x).Rename(0, tenon.Unnamed), [][2]tenon.Axis{{in, 1}}, nil)
		return moved(affine(y, tenon.Tensor{}, l.Bias, -1).Rename(-1, name), -1, in)
	})
}

// input returns the position of the features in x.
func (l Linear) input(x tenon.Tensor) tenon.Axis {
	requireRank("weight", l.Weight, 2)
	return meeting(x, l.Weight, 1, -1)
}

// Embedding is a table with a vector for each index.
type Embedding struct {
	Weight tenon.Tensor `safetensors:"weight"` // {entries, width}
}

// NewEmbedding returns a table drawn from the standard normal distribution.
func NewEmbedding(rng *tenon.RNG, entries, width tenon.Dim) Embedding {
	return Embedding{Normal(rng, shapeOf(entries, width), 1)}
}

// Apply looks up integers. The result has their axes and then the width, and the type of Weight.
func (e Embedding) Apply(indices tenon.Tensor) tenon.Tensor {
	return attempt("Embedding", func() tenon.Tensor {
		requireRank("weight", e.Weight, 2)
		return e.Weight.Take(0, indices)
	})
}
