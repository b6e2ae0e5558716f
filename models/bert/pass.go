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
	Class = tenon.Name("class")
)

var (
	key, heads, channel = tenon.Name("key"), tenon.Name("head"), tenon.Name("chan")
	wide, place, entry  = tenon.Name("wide"), tenon.Name("place"), tenon.Name("entry")
	coordinate          = tenon.Name("coordinate")
)

// A pass is one run of a network: all that it needs besides its weights. It hides from an architecture
// whether the tokens are padded rows {batch, seq}, or packed end to end {seq}.
type pass struct {
	*config
	ids, types tenon.Tensor
	lengths    tenon.Tensor // of padded rows; may be absent
	packed     *packedInput // nil for padded rows
	rng        *tenon.RNG   // nil except in training

	firstsOnly bool // whether this layer's result is needed only for each text's first token
}

func paddedPass(c *config, in Input, rng *tenon.RNG) pass {
	return pass{config: c, ids: in.IDs, types: in.TypeIDs, lengths: in.Lengths, rng: rng}
}

func packedPass(c *config, in *packedInput) pass {
	return pass{config: c, ids: in.IDs, types: in.TypeIDs, packed: in}
}

func absent(t tenon.Tensor) bool { return t == tenon.Tensor{} }

// inLayer returns the pass for one of the layers.
func (p pass) inLayer(i int) pass {
	p.firstsOnly = i == p.Layers-1 && p.packed != nil && !absent(p.packed.Firsts)
	return p
}

// needed leaves out the tokens whose results this layer need not give.
func (p pass) needed(x tenon.Tensor) tenon.Tensor {
	if !p.firstsOnly {
		return x
	}
	return takeTokens(x, p.packed.Firsts)
}

func takeTokens(x, indices tenon.Tensor) tenon.Tensor {
	return x.Rename(Seq, place).Take(place, indices)
}

func (p pass) dropout(x tenon.Tensor) tenon.Tensor { return p.dropoutAt(p.Dropout, x) }

func (p pass) dropoutAt(rate float64, x tenon.Tensor) tenon.Tensor {
	if p.rng == nil {
		return x
	}
	return nn.Dropout{Rate: rate}.Apply(x, p.rng)
}

func (p pass) activate(x tenon.Tensor) tenon.Tensor { return layer.Activations[p.Activation](x) }

// countAlong numbers the tokens of x from 0.
func countAlong(x tenon.Tensor) tenon.Tensor {
	return tenon.Iota(tenon.NewShape(tenon.I32).Insert(0, Seq.Sized(x.SymbolicSize(Seq))), Seq)
}

// positions returns each token's place in its text.
func (p pass) positions() tenon.Tensor {
	if p.packed != nil {
		return p.packed.Positions
	}
	return countAlong(p.ids)
}

// checkedPositions refuses a text that is longer than the model's limit, as a table of positions does.
func (p pass) checkedPositions() tenon.Tensor {
	return tenon.Iota(tenon.NewShape(tenon.I32, p.Positions), 0).Take(0, p.positions())
}

// atPositions returns a table's row for each token's place in its text.
func (p pass) atPositions(table layer.Table) tenon.Tensor {
	if p.packed != nil {
		return layer.Lookup(table, p.packed.Positions)
	}
	rows := table.Rows().Rename(entry, Seq)
	return rows.SliceSized(Seq, tenon.FixedSize(0), p.ids.SymbolicSize(Seq), 1)
}

// splitHeads turns d into heads and channels.
func (p pass) splitHeads(x tenon.Tensor) tenon.Tensor {
	return x.SplitAxis(D, heads.Of(p.Heads), channel.Of(p.Width/p.Heads))
}

// attendRotated is [pass.attend] with rotary positions, for one product that holds the queries, keys and values.
func (p pass) attendRotated(fused tenon.Tensor, rope tenon.RopeOptions, window int) tenon.Tensor {
	part := func(i int) tenon.Tensor { return p.splitHeads(fused.Slice(D, i*p.Width, (i+1)*p.Width)) }
	positions := p.checkedPositions()
	q, k := part(0).Rope(channel, positions, rope), part(1).Rope(channel, positions, rope)
	return p.attend(p.needed(q), k, part(2), window)
}

// attend lets each token see those of its own text. With a window, it sees only those that are nearer than that.
// The queries are those that are [pass.needed]. The result has d in place of heads and channels.
func (p pass) attend(q, k, v tenon.Tensor, window int) tenon.Tensor {
	return attention(q, k, v, p.attentionOptions(window))
}

func (p pass) attentionOptions(window int) tenon.AttentionOptions {
	o := tenon.AttentionOptions{Window: window, KeyLength: p.lengths}
	switch {
	case p.firstsOnly:
		o.Lengths, o.KeyLength = tenon.Full(p.packed.Firsts.SymbolicShape(), 1), p.packed.TextLengths.Rename(Batch, Seq)
	case p.packed != nil:
		o.Lengths = p.packed.Lengths
	}
	if window > 0 {
		o.QueryStart = tenon.Scalar[int32](0)
	}
	return o
}

func attention(q, k, v tenon.Tensor, o tenon.AttentionOptions) tenon.Tensor {
	return tenon.Attention(q, k.Rename(Seq, key), v.Rename(Seq, key), Seq, key, channel, o).Merge(D, heads, channel)
}

// toRows gives each text a row {batch, seq}. A bias for each pair of packed tokens would mostly be between
// different texts, so attention that has one works on rows. The products around it stay packed.
func (p pass) toRows(x tenon.Tensor) tenon.Tensor {
	if p.packed == nil {
		return x
	}
	return takeTokens(x, p.packed.Rows)
}

// fromRows undoes toRows, for the tokens that are [pass.needed].
func (p pass) fromRows(x tenon.Tensor) tenon.Tensor {
	switch {
	case p.packed == nil:
		return x
	case p.firstsOnly:
		return x.Index(Seq, 0).Rename(Batch, Seq)
	}
	return x.Rename(Seq, place).TakeCoords([]tenon.Axis{Batch, place}, p.packed.Coordinates)
}

// rowLengths returns the tokens in each row, or nothing if the rows are full.
func (p pass) rowLengths() tenon.Tensor {
	if p.packed != nil {
		return p.packed.TextLengths
	}
	return p.lengths
}

// attendInRows is attend for the results of [pass.toRows], with a bias for each query and key.
// A scale of 0 is the usual one.
func (p pass) attendInRows(q, k, v, bias tenon.Tensor, scale float64) tenon.Tensor {
	return p.fromRows(attention(q, k, v, tenon.AttentionOptions{KeyLength: p.rowLengths(), Bias: bias, Scale: scale}))
}

// bucketsOf returns {seq, key}: the bucket of a query's place less a key's, in rows like x.
// Distances beyond reach have the buckets of that one.
func bucketsOf(x tenon.Tensor, reach int, bucket func(distance int) int) tenon.Tensor {
	table := make([]int32, 0, 2*reach+1)
	for distance := -reach; distance <= reach; distance++ {
		table = append(table, int32(bucket(distance)))
	}
	queries := countAlong(x)
	pairs := queries.Expand(key.Sized(x.SymbolicSize(Seq))).Permute(Seq, key)
	distances := pairs.Sub(queries.Rename(Seq, key)).ClampScalar(float64(-reach), float64(reach))
	return tenon.Wrap(table).Take(0, distances.AddScalar(float64(reach)))
}

// These make placeholders at the model's width.

func (c *config) square(bias bool) layer.Dense {
	return layer.Linear(D.Of(c.Width), D.Of(c.Width), bias)
}

func (c *config) up(bias bool) layer.Dense { return layer.Linear(D.Of(c.Width), wide.Of(c.Wide), bias) }

func (c *config) down(bias bool) layer.Dense {
	return layer.Linear(wide.Of(c.Wide), D.Of(c.Width), bias)
}

func (c *config) norm() nn.LayerNorm { return layer.LayerNorm(D.Of(c.Width), c.Epsilon, true) }

// table is absent if it has no entries.
func table(entries, width int) layer.Table {
	return layer.Table{Weight: layer.WeightIf(entries > 0, entry.Of(entries), D.Of(width))}
}
