package bert

import (
	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/nn"
)

// An encoder gives a state {d} for each token of a pass. Its tags say where each weight is in a checkpoint.
type encoder interface {
	apply(p pass) tenon.Tensor
}

func bertDefaults(prefix string) config {
	return config{
		PositionType: "absolute", Vocab: 30522, Positions: 512, Segments: 2,
		Layers: 12, Heads: 12, Width: 768, Wide: 3072, Activation: "gelu", Epsilon: 1e-12, Dropout: 0.1,
		prefix: prefix,
	}
}

// bertEncoder is BERT. The other architectures use its parts.
type bertEncoder struct {
	Embeddings embeddings `safetensors:"embeddings"`
	Layers     []block    `safetensors:"encoder.layer"`
}

func (c *config) newEncoder() encoder {
	return &bertEncoder{c.newEmbeddings(c.Width), layer.Stack(c.Layers, c.newBlock)}
}

func (e *bertEncoder) apply(p pass) tenon.Tensor {
	return transform(p, e.Embeddings.apply(p), e.Layers)
}

type embeddings struct {
	Words     layer.Table  `safetensors:"word_embeddings"`
	Positions layer.Table  `safetensors:"position_embeddings"`
	Segments  layer.Table  `safetensors:"token_type_embeddings"`
	Norm      nn.LayerNorm `safetensors:"LayerNorm"`
}

func (c *config) newEmbeddings(width int) embeddings {
	return embeddings{
		Words: table(c.Vocab, width), Positions: table(c.Positions, width), Segments: table(c.Segments, width),
		Norm: layer.LayerNorm(D.Of(width), c.Epsilon, true),
	}
}

func (e embeddings) apply(p pass) tenon.Tensor { return p.dropout(e.Norm.Apply(e.sum(p))) }

// sum adds the rows of the tables that the architecture has.
func (e embeddings) sum(p pass) tenon.Tensor {
	x := layer.Lookup(e.Words, p.ids)
	if !absent(e.Segments.Weight) {
		x = x.Add(layer.Lookup(e.Segments, p.types))
	}
	switch {
	case absent(e.Positions.Weight):
		return x
	case p.firstPosition > 0:
		return x.Add(layer.Lookup(e.Positions, robertaPositions(p)))
	}
	return x.Add(p.atPositions(e.Positions))
}

// block is a layer that normalises after each residual. A struct that differs only in its tags converts to it.
type block struct {
	Query     layer.Dense  `safetensors:"attention.self.query"`
	Key       layer.Dense  `safetensors:"attention.self.key"`
	Value     layer.Dense  `safetensors:"attention.self.value"`
	Mix       layer.Dense  `safetensors:"attention.output.dense"`
	MixNorm   nn.LayerNorm `safetensors:"attention.output.LayerNorm"`
	Up        layer.Dense  `safetensors:"intermediate.dense"`
	Down      layer.Dense  `safetensors:"output.dense"`
	FinalNorm nn.LayerNorm `safetensors:"output.LayerNorm"`
}

func (c *config) newBlock(int) block {
	return block{
		Query: c.square(true), Key: c.square(true), Value: c.square(true), Mix: c.square(true), MixNorm: c.norm(),
		Up: c.up(true), Down: c.down(true), FinalNorm: c.norm(),
	}
}

func transform(p pass, x tenon.Tensor, layers []block) tenon.Tensor {
	for i, l := range layers {
		x = l.apply(p.inLayer(i), x)
	}
	return x
}

func (l block) apply(p pass, x tenon.Tensor) tenon.Tensor {
	k, v := p.splitHeads(l.Key.Apply(x)), p.splitHeads(l.Value.Apply(x))
	x = p.needed(x)
	return l.finish(p, x, p.attend(p.splitHeads(l.Query.Apply(x)), k, v, 0))
}

// inRows returns the queries, keys and values for [pass.attendInRows].
func (l block) inRows(p pass, x tenon.Tensor) (q, k, v tenon.Tensor) {
	project := func(by layer.Dense) tenon.Tensor { return p.splitHeads(p.toRows(by.Apply(x))) }
	return project(l.Query), project(l.Key), project(l.Value)
}

// finish is the part of the layer after attention, whose result is seen.
func (l block) finish(p pass, x, seen tenon.Tensor) tenon.Tensor {
	x = l.MixNorm.Apply(x.Add(p.dropout(l.Mix.Apply(seen))))
	return l.FinalNorm.Apply(x.Add(p.dropout(l.Down.Apply(p.activate(l.Up.Apply(x))))))
}
