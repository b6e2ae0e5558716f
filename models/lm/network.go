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
	Chan  = tenon.Name("chan")  // the features of one head
	Tap   = tenon.Name("tap")   // the tokens that [Step.Convolve] weighs, from the oldest to the present one
)

var (
	stacked, page, key = tenon.Name("layer"), tenon.Name("page"), tenon.Name("key")
	member             = tenon.Name("member") // the sequences of a step
	row                = tenon.Name("row")
)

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
	// Long is {seq}, and true for the tokens of a sequence of more than [Spec.LongAfter]. It is absent if that is 0.
	Long tenon.Tensor

	whole   *whole // in place of the rest, for [Model.ApplyAdapter]
	layout  *layout
	in      stepInput
	storage storage
}

// Attend adds k and v, each {seq, group, chan} in F32, to a layer's cache, and lets each query attend to the
// tokens up to its own. q may have another axis, for the heads of a group. A scale of 0 means 1/√chan.
func (s *Step) Attend(layer int, q, k, v tenon.Tensor, scale float64) tenon.Tensor {
	return s.AttendWith(layer, q, k, v, AttendOptions{Scale: scale})
}

// AttendOptions are as in [tenon.AttentionOptions]. The window is that of the [LayerCache].
type AttendOptions struct{ Scale, Softcap float64 }

// AttendWith is [Step.Attend] with more options. If k and v are absent it adds nothing. A layer that shares
// an earlier one's keys and values, as in Gemma 4, passes that layer's number with absent k and v.
func (s *Step) AttendWith(layer int, q, k, v tenon.Tensor, o AttendOptions) tenon.Tensor {
	if s.whole != nil {
		return s.whole.attend(layer, q, k, v, o)
	}
	at := s.layout.places[layer]
	kind := s.layout.stacks[at.stack]
	keys, values := &s.storage.Keys[at.stack], &s.storage.Values[at.stack]
	if k != (tenon.Tensor{}) {
		*keys, *values = s.store(*keys, at, k), s.store(*values, at, v)
	}
	table := s.in.Tables[kind.pool]
	options := tenon.AttentionOptions{
		Scale: o.Scale, Softcap: o.Softcap, Window: kind.Window, Causal: true,
		Pages: table.Pages.Named(member, page), PageAxis: page,
		QueryStart: table.Starts.Named(member), KeyLength: table.Starts.Add(s.in.Lengths).Named(member),
	}
	read := func(t tenon.Tensor) tenon.Tensor { return t.Index(stacked, at.layer).Cast(tenon.F32) }
	switch {
	case s.in.OneEach:
		// As a batch, since a device would work out the scores between packed sequences too.
		q = q.Rename(Seq, member).Expand(Seq.Of(1))
		seen := tenon.Attention(q, read(*keys), read(*values), Seq, key, Chan, options)
		return seen.Index(Seq, 0).Rename(member, Seq)
	case s.in.Members > 1:
		options.Lengths = s.in.Lengths.Named(member)
	default:
		for _, t := range []*tenon.Tensor{&options.Pages, &options.QueryStart, &options.KeyLength} {
			*t = t.Index(member, 0)
		}
	}
	return tenon.Attention(q, read(*keys), read(*values), Seq, key, Chan, options)
}

// store writes the step's keys or values into one layer's pages.
func (s *Step) store(all tenon.Tensor, at place, x tenon.Tensor) tenon.Tensor {
	if largest := largestCached[all.DType()]; largest > 0 {
		x = x.Clamp(x.Const(-largest), x.Const(largest))
	}
	kind := s.layout.stacks[at.stack]
	pages := s.in.Tables[kind.pool].Targets.Named(Seq).Cast(tenon.I64).AddScalar(float64(at.layer * all.Size(page)))
	pages = pages.Expand(Group.Of(kind.Groups))
	rows := pages.MulScalar(float64(kind.Groups)).Add(tenon.Iota(pages.SymbolicShape(), Group).Cast(tenon.I64)).
		MulScalar(pageTokens).
		Add(s.Positions.Cast(tenon.I64).And(tenon.Scalar(int64(pageTokens - 1))))
	rows, x = rows.Permute(Seq, Group), x.Cast(all.DType()).Permute(Seq, Group, Chan)
	return all.Merge(row, stacked, page, Group, key).Put(row, rows, x, tenon.Overwrite).ReshapeTo(all.Shape())
}

// stepInput has some sequences' tokens end to end. It has room for a fixed number
// of sequences, so that only the number of tokens varies from plan to plan.
type stepInput struct {
	Members           int
	OneEach           bool         // there is a token for each member, in use or not
	IDs, Positions    tenon.Tensor // by token
	Long              tenon.Tensor // by token, 0 or 1; may be absent
	Lengths, LastRows tenon.Tensor // by member. One that is not in use has no tokens, and repeats the first's last row
	Tables            []pageTable  // by pool
	Routes            stateRoutes
	Storage           storage
}

type pageTable struct {
	Pages   tenon.Tensor // a row for each member, from the first page that it sees
	Starts  tenon.Tensor // where each member's tokens begin, counted from that page
	Targets tenon.Tensor // the page of each token
}

type stepOutput struct {
	States, Last tenon.Tensor // of every token, and of each member's last
	Storage      storage
}

func (in stepInput) through(network Network, l *layout) stepOutput {
	own := storage{
		slices.Clone(in.Storage.Keys), slices.Clone(in.Storage.Values),
		slices.Clone(in.Storage.Histories), slices.Clone(in.Storage.Matrices),
	}
	s := &Step{IDs: in.IDs.Named(Seq), Positions: in.Positions.Named(Seq), layout: l, in: in, storage: own}
	if l.longAfter > 0 {
		s.Long = in.Long.Named(Seq).EqualScalar(1)
	}
	states := network.States(s)
	return stepOutput{states, states.Take(Seq, in.LastRows.Named(member)).Rename(member, Seq), s.storage}
}

// lastInput asks for the logits of the first Count rows of States, each as a tensor of its own.
type lastInput struct {
	States tenon.Tensor
	Count  int
}

func (in lastInput) through(network Network) []tenon.Tensor {
	logits, each := network.Logits(in.States.Slice(Seq, 0, in.Count)), make([]tenon.Tensor, in.Count)
	for i := range each {
		each[i] = logits.Index(Seq, i)
	}
	return each
}
