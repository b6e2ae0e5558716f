package nn

import (
	"cmp"

	"github.com/tenon-ml/tenon"
)

var headAxis, headFeature = tenon.Name("head"), tenon.Name("head.feature")

// Attention is multi-head attention: [tenon.Attention] between linear maps.
type Attention struct {
	Query Linear `safetensors:"q_proj"`
	Key   Linear `safetensors:"k_proj"`
	Value Linear `safetensors:"v_proj"`
	Out   Linear `safetensors:"out_proj"`
	Heads int

	// Dropout is the rate for the attention weights. It applies when the options have an RNG and no rate of their own.
	Dropout float64 `checkpoint:"omitzero"`
	// Packed has package safetensors save the layer as torch.nn.MultiheadAttention does, with in_proj_weight.
	// Loading sets it if the file has those names.
	Packed bool `checkpoint:"omitzero"`
}

// NewAttention returns a layer of four [NewLinear] maps from width to width, which heads must divide.
func NewAttention(rng *tenon.RNG, width tenon.Dim, heads int) Attention {
	linear := func() Linear { return NewLinear(rng, width, width) }
	a := Attention{Query: linear(), Key: linear(), Value: linear(), Out: linear(), Heads: heads}
	a.Query.Weight = attempt("NewAttention", func() tenon.Tensor {
		a.requireHeadsDivide(a.Query.Weight.Size(0))
		return a.Query.Weight
	})
	return a
}

// Apply lets each step of x, along the axis query, attend to the steps of memory along the axis key.
// For self-attention pass x twice. The result has the axes of x.
//
// The scores that o's Mask and Bias apply to are {others..., head, query, key}. If x is fully named,
// so are they: the heads are tenon.Name("head"), and memory's steps need a name of their own.
func (a Attention) Apply(x, memory tenon.Tensor, query, key tenon.Axis, o tenon.AttentionOptions) tenon.Tensor {
	return a.Attend(x, memory, memory, query, key, o)
}

// Attend is [Attention.Apply] with keys and values from two tensors. They differ at most in their features.
func (a Attention) Attend(x, keys, values tenon.Tensor, query, key tenon.Axis, o tenon.AttentionOptions) tenon.Tensor {
	return attempt("Attention", func() tenon.Tensor {
		q, query := a.split(a.Query, x, query)
		k, keyAt := a.split(a.Key, keys, key)
		v, valueAt := a.split(a.Value, values, key)
		if valueAt != keyAt {
			refuse(tenon.ErrShape, "the keys %v and the values %v must order their axes alike",
				keys.Shape(), values.Shape())
		}
		o.Dropout = cmp.Or(o.Dropout, a.Dropout)
		if present(o.Bias) {
			o.Bias = castLike(o.Bias, x)
		}
		name := a.Out.Weight.Shape().Name(1)
		if name == tenon.Unnamed {
			name = x.SymbolicShape().Name(a.Query.input(x))
		}
		y := a.Out.Apply(tenon.Attention(q, k, v, query, keyAt, -1, o).Merge(name, -2, -1))
		return moved(y, -1, locate(y, a.Query.input(x)-tenon.Axis(x.Rank())))
	})
}

// split projects x to {others..., head, feature}, and says where its steps are then.
func (a Attention) split(l Linear, x tenon.Tensor, steps tenon.Axis) (tenon.Tensor, tenon.Axis) {
	in, steps := l.input(x), locate(x, steps)
	requireApart(x, steps, in)
	if steps > in {
		steps--
	}
	head, feature := tenon.Unnamed, tenon.Unnamed
	if x.SymbolicShape().FullyNamed() {
		head, feature = headAxis, headFeature
	}
	width := l.Weight.Size(0)
	a.requireHeadsDivide(width)
	return l.Apply(x.MoveLast(in)).SplitAxis(-1, head.Of(a.Heads), feature.Of(width/a.Heads)), steps
}

func (a Attention) requireHeadsDivide(width int) {
	if a.Heads < 1 || width%a.Heads != 0 {
		refuse(tenon.ErrShape, "cannot cut a width of %d into %d heads", width, a.Heads)
	}
}
