package lm

import (
	"slices"

	"github.com/tenon-ml/tenon"
)

// The axes that a [Network] shares with this package.
var (
	Seq   = tenon.Name("seq")
	Vocab = tenon.Name("vocab")
	Group = tenon.Name("group") // heads that share keys and values
	Chan  = tenon.Name("chan")
)

var key = tenon.Name("key")

// A Network is the arithmetic of a model. Its methods are traced, as by [tenon.Compile]. They should read the
// size of [Seq] only by [tenon.Tensor.SymbolicSize], or each number of tokens will need a trace of its own.
type Network interface {
	// States returns the last layer's state for each of a step's tokens, along [Seq].
	States(s *Step) tenon.Tensor

	// Logits turns states into {seq, vocab}, in F32.
	Logits(states tenon.Tensor) tenon.Tensor
}

// A Step is some tokens on their way through a [Network]. They may belong to several sequences,
// so only the Step's methods may mix one token with another.
type Step struct {
	IDs, Positions tenon.Tensor // each {seq}

	start tenon.Tensor
	cache []layerCache

	layers   []LayerCache
	routes   stateRoutes
	lastRows tenon.Tensor
}

// layerCache has room for a layer's keys and values, as {group, key, chan}.
type layerCache struct{ Keys, Values, History, Matrices tenon.Tensor }

// Attend adds k and v, each {seq, group, chan} in F32, to a layer's cache, and lets each query attend to the
// tokens up to its own. q may have another axis, for the heads of a group. A scale of 0 means 1/√chan.
func (s *Step) Attend(layer int, q, k, v tenon.Tensor, scale float64) tenon.Tensor {
	return s.AttendWith(layer, q, k, v, AttendOptions{Scale: scale})
}

// AttendOptions are as in [tenon.AttentionOptions]. The window is that of the [LayerCache].
type AttendOptions struct{ Scale, Softcap float64 }

// AttendWith is [Step.Attend] with more options. If k and v are absent it adds nothing,
// so a later layer can attend to what the given one has added in this step and before.
func (s *Step) AttendWith(layer int, q, k, v tenon.Tensor, o AttendOptions) tenon.Tensor {
	c := &s.cache[layer]
	if k != (tenon.Tensor{}) {
		c.Keys = c.Keys.DynamicUpdate(k.Rename(Seq, key), key.At(s.start))
		c.Values = c.Values.DynamicUpdate(v.Rename(Seq, key), key.At(s.start))
	}
	return tenon.Attention(q, c.Keys, c.Values, Seq, key, Chan, tenon.AttentionOptions{
		Scale:      o.Scale,
		Softcap:    o.Softcap,
		Window:     s.layers[layer].Window,
		Causal:     true,
		QueryStart: s.start,
		KeyLength:  s.start.Add(q.SymbolicSize(Seq).Tensor().Cast(tenon.I32)),
	})
}

type stepInput struct {
	IDs, Start tenon.Tensor
	Cache      []layerCache
}

type stepOutput struct {
	States tenon.Tensor
	Cache  []layerCache
}

func (in stepInput) through(network Network, layers []LayerCache) stepOutput {
	ids := in.IDs.Named(Seq)
	positions := tenon.Iota(ids.SymbolicShape(), Seq).Add(in.Start)
	s := &Step{IDs: ids, Positions: positions, start: in.Start, cache: slices.Clone(in.Cache)}
	count, zeros := ids.SymbolicSize(Seq).Tensor().Cast(tenon.I32), tenon.Full(ids.SymbolicShape(), 0)
	s.layers, s.lastRows = layers, count.AddScalar(-1).Expand(member.Of(1))
	s.routes = stateRoutes{Offsets: positions.Sub(in.Start), From: zeros, To: zeros, Count: count}
	states := network.States(s)
	return stepOutput{states, s.cache}
}

// logitsInput asks for the logits of one row of the states, or of all if Row is absent.
type logitsInput struct{ States, Row tenon.Tensor }

func (in logitsInput) through(network Network) tenon.Tensor {
	if in.Row != (tenon.Tensor{}) {
		return network.Logits(in.States.DynamicSlice(Seq.At(in.Row), 1)).Index(Seq, 0)
	}
	return network.Logits(in.States).Permute(Seq, Vocab)
}
