package bert

import (
	"math"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/nn"
)

// debertaEncoder is BERT with disentangled attention: a query and a key each also meet an embedding of their distance.
type debertaEncoder struct {
	Embeddings   embeddings     `safetensors:"embeddings"`
	Widen        *layer.Dense   `safetensors:"embeddings.embed_proj"`
	Distances    layer.Table    `safetensors:"encoder.rel_embeddings"`
	DistanceNorm *nn.LayerNorm  `safetensors:"encoder.LayerNorm"`
	Conv         *debertaConv   `safetensors:"encoder.conv"`
	Layers       []debertaLayer `safetensors:"encoder.layer"`

	config *debertaConfig
}

type debertaLayer struct {
	Block debertaBlock
	// These are nil if Block's serve the distances too.
	DistanceQuery *layer.Dense `safetensors:"attention.self.pos_query_proj"`
	DistanceKey   *layer.Dense `safetensors:"attention.self.pos_key_proj"`
}

type debertaBlock struct {
	Query     layer.Dense  `safetensors:"attention.self.query_proj"`
	Key       layer.Dense  `safetensors:"attention.self.key_proj"`
	Value     layer.Dense  `safetensors:"attention.self.value_proj"`
	Mix       layer.Dense  `safetensors:"attention.output.dense"`
	MixNorm   nn.LayerNorm `safetensors:"attention.output.LayerNorm"`
	Up        layer.Dense  `safetensors:"intermediate.dense"`
	Down      layer.Dense  `safetensors:"output.dense"`
	FinalNorm nn.LayerNorm `safetensors:"output.LayerNorm"`
}

// debertaConv runs beside the first layer, in v2.
type debertaConv struct {
	Conv nn.Conv      `safetensors:"conv"`
	Norm nn.LayerNorm `safetensors:"LayerNorm"`
}

func (c *debertaConfig) newEncoder() encoder {
	e := &debertaEncoder{
		Embeddings: c.newEmbeddings(c.EmbeddingWidth), Layers: layer.Stack(c.Layers, c.newLayer), config: c,
	}
	e.Embeddings.Norm = c.norm()
	if !c.Absolute {
		e.Embeddings.Positions = layer.Table{}
	}
	if c.EmbeddingWidth != c.Width {
		e.Widen = new(layer.Linear(D.Of(c.EmbeddingWidth), D.Of(c.Width), false))
	}
	if c.Relative {
		e.Distances = table(2*c.span(), c.Width)
	}
	if c.Relative && c.DistanceNorm.has("layer_norm") {
		e.DistanceNorm = new(c.norm())
	}
	if c.ConvSize > 0 {
		o := tenon.ConvOptions{Input: []tenon.Axis{D, Seq}, Padding: []int{c.ConvSize / 2}, Groups: c.ConvGroups}
		conv := layer.Conv(D.Of(c.Width/c.ConvGroups), D.Of(c.Width), []int{c.ConvSize}, true, o)
		e.Conv = &debertaConv{conv, c.norm()}
	}
	return e
}

func (c *debertaConfig) newLayer(i int) debertaLayer {
	l := debertaLayer{Block: debertaBlock(c.newBlock(i))}
	if c.Relative && !c.SharesWeights && c.Terms.has("p2c") {
		l.DistanceQuery = new(c.square(true))
	}
	if c.Relative && !c.SharesWeights && c.Terms.has("c2p") {
		l.DistanceKey = new(c.square(true))
	}
	return l
}

func (e *debertaEncoder) apply(p pass) tenon.Tensor {
	c, x := e.config, e.Embeddings.sum(p)
	if e.Widen != nil {
		x = e.Widen.Apply(x)
	}
	x = p.dropout(e.Embeddings.Norm.Apply(x))

	var distances, buckets tenon.Tensor
	if c.Relative {
		distances = e.Distances.Weight.Cast(tenon.F32)
		buckets = bucketsOf(p.toRows(p.ids), c.Reach+1, c.bucket)
	}
	if e.DistanceNorm != nil {
		distances = e.DistanceNorm.Apply(distances)
	}
	for i, l := range e.Layers {
		p, b := p.inLayer(i), block(l.Block)
		q, k, v := b.inRows(p, x)
		var bias tenon.Tensor
		if c.Relative {
			bias = l.bias(c, p, q, k, p.dropout(distances), buckets)
		}
		y := b.finish(p, p.needed(x), p.attendInRows(q, k, v, bias, c.scale()))
		if i == 0 && e.Conv != nil {
			y = e.Conv.apply(c, p, x, y)
		}
		x = y
	}
	return x
}

// bias returns the scores of content to position and of position to content, or nothing if the model has neither.
func (l debertaLayer) bias(c *debertaConfig, p pass, q, k, distances, buckets tenon.Tensor) (sum tenon.Tensor) {
	add := func(tokens tenon.Tensor, own *layer.Dense, shared layer.Dense) {
		if own != nil {
			shared = *own
		}
		scores := tokens.Dot(p.splitHeads(shared.Apply(distances)).MulScalar(c.scale()), channel)
		term := scores.Take(entry, buckets).Permute(Batch, heads, Seq, key)
		if !absent(sum) {
			term = term.Add(sum)
		}
		sum = term
	}
	if c.Terms.has("c2p") {
		add(q, l.DistanceKey, l.Block.Key)
	}
	if c.Terms.has("p2c") {
		add(k.Rename(Seq, key), l.DistanceQuery, l.Block.Query)
	}
	return sum
}

// apply adds a convolution of the first layer's input x to its result y.
func (l *debertaConv) apply(c *debertaConfig, p pass, x, y tenon.Tensor) tenon.Tensor {
	rows := states{X: p.toRows(x), Lengths: p.rowLengths()}.completed()
	near := p.fromRows(l.Conv.Apply(rows.paddedWith(0)))
	return l.Norm.Apply(y.Add(layer.Activations[c.ConvActivation](p.dropout(near))))
}

// scale allows for each term of the scores.
func (c *debertaConfig) scale() float64 {
	terms := 1
	for _, term := range []string{"c2p", "p2c"} {
		if c.Terms.has(term) {
			terms++
		}
	}
	return 1 / math.Sqrt(float64(terms*c.Width/c.Heads))
}

// bucket gives near distances an embedding each, and the others one by their logarithm. It rounds as PyTorch does.
func (c *debertaConfig) bucket(distance int) int {
	near, size := c.Buckets/2, max(distance, -distance)
	if c.Buckets > 0 && size > near {
		log := func(n int) float32 { return float32(math.Log(float64(float32(n) / float32(near)))) }
		steps := float32(log(size) / log(c.Reach-1) * float32(near-1))
		distance = distance / size * (near + int(math.Ceil(float64(steps))))
	}
	return min(max(distance+c.span(), 0), 2*c.span()-1)
}
