package bert

import (
	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/nn"
)

// The axes of a model's input and output.
var (
	Batch = tenon.Name("batch")
	Seq   = tenon.Name("seq")
	D     = tenon.Name("d")
)

var (
	key, head, channel = tenon.Name("key"), tenon.Name("head"), tenon.Name("chan")
	wide, place        = tenon.Name("wide"), tenon.Name("place")
	vocab, segment     = tenon.Name("vocab"), tenon.Name("segment")
)

// encoder is the network. Its tags say where each weight is in a checkpoint, and name its axes.
type encoder struct {
	Words     tenon.Tensor `safetensors:"embeddings.word_embeddings.weight" axes:"vocab,d"`
	Positions tenon.Tensor `safetensors:"embeddings.position_embeddings.weight" axes:"seq,d"`
	Segments  tenon.Tensor `safetensors:"embeddings.token_type_embeddings.weight" axes:"segment,d"`
	Norm      norm         `safetensors:"embeddings.LayerNorm"`
	Layers    []block      `safetensors:"encoder.layer"`
}

// pass is what one run of the network needs besides its weights.
type pass struct {
	*config
	rng *tenon.RNG // nil except in training
}

func (p pass) dropout(x tenon.Tensor) tenon.Tensor {
	if p.rng == nil {
		return x
	}
	return nn.Dropout{Rate: p.Dropout}.Apply(x, p.rng)
}

// apply turns ids {batch, seq} into states {batch, seq, d}.
func (e encoder) apply(p pass, in Input) tenon.Tensor {
	positions := e.Positions.SliceSized(Seq, tenon.FixedSize(0), in.IDs.SymbolicSize(Seq), 1)
	x := e.embed(in.IDs, in.TypeIDs).Add(positions)
	return e.transform(p, x, tenon.AttentionOptions{KeyLength: in.Lengths})
}

// applyPacked turns ids {seq} into states {seq, d}.
func (e encoder) applyPacked(p pass, in packedInput) tenon.Tensor {
	x := e.embed(in.IDs, in.TypeIDs).Add(e.Positions.Rename(Seq, place).Take(place, in.Positions))
	return e.transform(p, x, tenon.AttentionOptions{Lengths: in.Lengths})
}

func (e encoder) embed(ids, typeIDs tenon.Tensor) tenon.Tensor {
	return e.Words.Take(vocab, ids).Cast(tenon.F32).Add(e.Segments.Take(segment, typeIDs))
}

// transform takes embeddings through the layers. texts says which tokens see each other.
func (e encoder) transform(p pass, x tenon.Tensor, texts tenon.AttentionOptions) tenon.Tensor {
	x = p.dropout(e.Norm.apply(p, x))
	for _, l := range e.Layers {
		x = l.apply(p, x, texts)
	}
	return x
}

type block struct {
	Query     linear `safetensors:"attention.self.query" axes:"in=d,out=head*chan"`
	Key       linear `safetensors:"attention.self.key" axes:"in=d,out=head*chan"`
	Value     linear `safetensors:"attention.self.value" axes:"in=d,out=head*chan"`
	Mix       linear `safetensors:"attention.output.dense" axes:"in=head*chan,out=d"`
	MixNorm   norm   `safetensors:"attention.output.LayerNorm"`
	Up        linear `safetensors:"intermediate.dense" axes:"in=d,out=wide"`
	Down      linear `safetensors:"output.dense" axes:"in=wide,out=d"`
	FinalNorm norm   `safetensors:"output.LayerNorm"`
}

func (l block) apply(p pass, x tenon.Tensor, texts tenon.AttentionOptions) tenon.Tensor {
	q := l.Query.apply(x, D)
	k := l.Key.apply(x, D).Rename(Seq, key)
	v := l.Value.apply(x, D).Rename(Seq, key)
	seen := tenon.Attention(q, k, v, Seq, key, channel, texts)
	x = l.MixNorm.apply(p, x.Add(p.dropout(l.Mix.apply(seen, head, channel))))

	hidden := layer.Activations[p.Activation](l.Up.apply(x, D))
	return l.FinalNorm.apply(p, x.Add(p.dropout(l.Down.apply(hidden, wide))))
}

type linear struct {
	Weight tenon.Tensor `safetensors:"weight" axes:"out,in"`
	Bias   tenon.Tensor `safetensors:"bias" axes:"out"`
}

func (l linear) apply(x tenon.Tensor, over ...tenon.Axis) tenon.Tensor {
	return x.Dot(l.Weight, over...).Add(l.Bias)
}

type norm struct {
	Scale tenon.Tensor `safetensors:"weight" axes:"d"`
	Bias  tenon.Tensor `safetensors:"bias" axes:"d"`
}

func (n norm) apply(p pass, x tenon.Tensor) tenon.Tensor {
	return x.LayerNorm(D, p.Epsilon).Mul(n.Scale).Add(n.Bias)
}
