// Package decoding runs the decoder of an encoder-decoder model a token at a time, and searches for its text.
//
// The encoder's keys and values are computed once, as a [Memory] that all beams share. The beams also share one cache
// of the decoder's own: each token is written once, and a mask shows a beam its ancestors, so reordering
// copies nothing.
package decoding

import (
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
)

// The axes that a [Network] shares with this package.
var (
	Seq   = tenon.Name("seq") // tokens in the encoder, and beams in the decoder
	Key   = tenon.Name("key")
	Width = tenon.Name("d")
	Head  = tenon.Name("head")
	Chan  = tenon.Name("chan")
	Vocab = tenon.Name("vocab")
)

// A Network is the arithmetic of a decoder. Its methods are traced.
type Network interface {
	// States returns the last layer's state for each of a step's tokens.
	States(s *Step) tenon.Tensor
	// Logits turns states into {seq, vocab}, in F32.
	Logits(states tenon.Tensor) tenon.Tensor
}

// KeysValues are one layer's, each {head, key, chan}.
type KeysValues struct{ Keys, Values tenon.Tensor }

// Memory is what each layer of the decoder sees of the input.
type Memory struct {
	Layers []KeysValues
	Length tenon.Tensor // how many keys are not padding; absent if all
}

// Attention holds the projections of one attention, under the names that BART and Whisper give them.
type Attention struct {
	Query layer.Dense `safetensors:"q_proj"`
	Key   layer.Dense `safetensors:"k_proj"`
	Value layer.Dense `safetensors:"v_proj"`
	Out   layer.Dense `safetensors:"out_proj"`
	Heads int
}

func (a Attention) split(l layer.Dense, x tenon.Tensor) tenon.Tensor {
	return l.Apply(x).SplitAxis(Width, Head.Of(a.Heads), Chan.Of(tenon.Auto))
}

// Project returns the keys and values of x.
func (a Attention) Project(x tenon.Tensor) KeysValues {
	x = x.Rename(Seq, Key)
	return KeysValues{a.split(a.Key, x).Permute(Head, Key, Chan), a.split(a.Value, x).Permute(Head, Key, Chan)}
}

// Attend lets each token of x attend to kv.
func (a Attention) Attend(x tenon.Tensor, kv KeysValues, o tenon.AttentionOptions) tenon.Tensor {
	seen := tenon.Attention(a.split(a.Query, x), kv.Keys, kv.Values, Seq, Key, Chan, o)
	return a.Out.Apply(seen.Merge(Width, Head, Chan))
}

// A Step is the newest token of each beam on its way through a [Network].
type Step struct {
	IDs      tenon.Tensor // {seq}
	Position tenon.Tensor // a scalar, since the beams are equally long
	// Distances, {seq, key}, say how many tokens before a beam's newest each key is, or -1 if it is not that beam's.
	Distances tenon.Tensor

	Used   tenon.Tensor // how many keys the cache held before
	Cache  []KeysValues
	Memory Memory
}

// Self adds x to a layer's cache, and lets each beam attend to its own tokens. o may have a Scale and a Bias.
func (s *Step) Self(layer int, a Attention, x tenon.Tensor, o tenon.AttentionOptions) tenon.Tensor {
	c, added := &s.Cache[layer], a.Project(x)
	c.Keys = c.Keys.DynamicUpdate(added.Keys, Key.At(s.Used))
	c.Values = c.Values.DynamicUpdate(added.Values, Key.At(s.Used))
	o.KeyLength = s.Used.Add(x.SymbolicSize(Seq).Tensor().Cast(tenon.I32))
	o.Mask = s.Distances.GreaterEqualScalar(0)
	return a.Attend(x, *c, o)
}

// Cross lets x attend to the input. o may have a Scale.
func (s *Step) Cross(layer int, a Attention, x tenon.Tensor, o tenon.AttentionOptions) tenon.Tensor {
	o.KeyLength = s.Memory.Length
	return a.Attend(x, s.Memory.Layers[layer], o)
}

// Spec is what [New] must know of a network besides its arithmetic.
type Spec struct{ VocabSize, Layers, Heads, HeadWidth int }

// A Decoder is a compiled [Network]. It is safe for use by many goroutines at once.
type Decoder struct {
	spec             Spec
	step             *tenon.Func[Step, stepOutput]
	logits           *tenon.Func[tenon.Tensor, tenon.Tensor]
	logProbabilities *tenon.Func[tenon.Tensor, tenon.Tensor]
}

type stepOutput struct {
	States tenon.Tensor
	Cache  []KeysValues
}

// New compiles a network.
func New(network Network, spec Spec, opts ...tenon.Option) *Decoder {
	step := func(s Step) stepOutput {
		s.IDs, s.Distances, s.Cache = s.IDs.Named(Seq), s.Distances.Named(Seq, Key), slices.Clone(s.Cache)
		states := network.States(&s)
		return stepOutput{states, s.Cache}
	}
	logits := func(states tenon.Tensor) tenon.Tensor { return network.Logits(states).Permute(Seq, Vocab) }
	normalized := func(states tenon.Tensor) tenon.Tensor { return logits(states).LogSoftmax(Vocab) }
	return &Decoder{
		spec, tenon.Compile(step, opts...), tenon.Compile(logits, opts...), tenon.Compile(normalized, opts...),
	}
}
