package main

import (
	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/nn"
)

// The axes of the model.
var (
	Batch, Seq     = tenon.Name("batch"), tenon.Name("seq")
	D, Wide, Token = tenon.Name("d"), tenon.Name("wide"), tenon.Name("token")
)

// Size says how large a model is.
type Size struct{ Layers, Width, Heads, Context int }

// Model predicts each character of a text from those before it.
type Model struct {
	Alphabet       []rune // sorted; a token is an index into it
	Tokens, Places nn.Embedding
	Blocks         []Block
	Norm           nn.LayerNorm
	Head           nn.Linear
}

// Block is attention and then a perceptron, each after a norm and added to its input.
type Block struct {
	Norms     [2]nn.LayerNorm
	Attention nn.Attention
	Up, Down  nn.Linear
}

func newModel(rng *tenon.RNG, alphabet []rune, size Size) Model {
	d, wide, tokens := D.Of(size.Width), Wide.Of(4*size.Width), Token.Of(len(alphabet))
	table := func(entries tenon.Dim) nn.Embedding {
		return nn.Embedding{Weight: nn.NewEmbedding(rng, entries, d).Weight.MulScalar(0.1)}
	}
	m := Model{
		Alphabet: alphabet, Tokens: table(tokens), Places: table(Seq.Of(size.Context)),
		Norm: nn.NewLayerNorm(d), Head: nn.NewLinear(rng, d, tokens),
	}
	for range size.Layers {
		m.Blocks = append(m.Blocks, Block{
			Norms:     [2]nn.LayerNorm{nn.NewLayerNorm(d), nn.NewLayerNorm(d)},
			Attention: nn.NewAttention(rng, d, size.Heads),
			Up:        nn.NewLinear(rng, d, wide),
			Down:      nn.NewLinear(rng, wide, d),
		})
	}
	return m
}

// Logits takes tokens {seq} to {seq, token}, with or without a batch.
func (m Model) Logits(tokens tenon.Tensor) tenon.Tensor {
	places := m.Places.Weight.SliceSized(Seq, tenon.FixedSize(0), tokens.SymbolicSize(Seq), 1)
	x := m.Tokens.Apply(tokens).Add(places)
	for _, b := range m.Blocks {
		h := b.Norms[0].Apply(x)
		x = x.Add(b.Attention.Apply(h, h, Seq, Seq, tenon.AttentionOptions{Causal: true}))
		x = x.Add(b.Down.Apply(b.Up.Apply(b.Norms[1].Apply(x)).Gelu()))
	}
	return m.Head.Apply(m.Norm.Apply(x))
}

func (m Model) context() int { return m.Places.Weight.Size(Seq) }
