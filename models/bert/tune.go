package bert

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"

	"github.com/tenon-ml/tenon"
)

// lengthStep keeps down the number of shapes on a device that compiles for each.
const lengthStep = 16

// Tokenize returns texts as one batch. A long one is a [*TooLongError], unless the model was loaded with [Truncate].
// Rows are as long as the longest text or, for a model on another device than the CPU, one of a few lengths.
func (m *Model) Tokenize(ctx context.Context, texts []string) (Input, error) {
	long := m.long
	if long == Average {
		long = Refuse
	}
	sequences, err := m.text.sequences(ctx, texts, long)
	if err != nil {
		return Input{}, err
	}
	longest := 1
	for _, s := range sequences {
		longest = max(longest, len(s.ids))
	}
	if !m.onCPU {
		longest = min((longest+lengthStep-1)/lengthStep*lengthStep, m.MaxTokens())
	}
	return padded(sequences, longest), nil
}

// Output is what [Model.Apply] gives. Only what is used gets computed.
type Output struct {
	// States is {batch, seq, d}, as from [Model.Encode].
	States tenon.Tensor
	// Vectors is {batch, d}, as from [Model.Embed].
	Vectors tenon.Tensor
}

// Apply is the model as a plain function: it only records the operations, and so can be used
// inside [tenon.Grad] and [tenon.Compile]. A failure is carried by the results.
//
// Each of weights, which may be nil, takes the place of the model's own of that name.
// With an rng it applies the model's dropout to the hidden states, though not to the attention's weights.
func (m *Model) Apply(weights map[string]tenon.Tensor, in Input, rng *tenon.RNG) Output {
	in = in.completed()
	e, err := m.encoder.with(weights)
	if err == nil {
		err = in.IDs.Err()
	}
	if err != nil {
		failed := tenon.Failed("Apply", err)
		return Output{failed, failed}
	}
	x, lengths := e.apply(pass{m.config, rng}, in), in.Lengths
	if x.Err() != nil {
		return Output{x, x}
	}
	if lengths == (tenon.Tensor{}) {
		lengths = x.SymbolicSize(Seq).Tensor().Expand(Batch.Sized(x.SymbolicSize(Batch)))
	}
	return Output{x, m.pooler.apply(states{x, lengths}).Slice(D, 0, m.Width())}
}

// Weights returns the encoder's weights as F32, with the names and layouts of transformers' BertModel,
// such as "encoder.layer.0.attention.self.query.weight". It copies nothing, and the tensors are the
// caller's to donate or release. Those of sentence-transformers' Dense modules are not among them.
func (m *Model) Weights() map[string]tenon.Tensor {
	weights := map[string]tenon.Tensor{}
	for name, t := range slotsOf(&m.encoder) {
		// The extra axis makes this a new tensor, so ending it leaves the model whole.
		weights[name] = t.Cast(tenon.F32).Unsqueeze(0).Reshape(storedSizes(t.Shape())...)
	}
	return weights
}

// storedSizes gives a weight's sizes in a checkpoint, where heads and channels share an axis.
func storedSizes(s tenon.Shape) []int {
	if _, split := s.Lookup(head); split {
		s = s.Merge(tenon.Unnamed, head, channel)
	}
	return s.Sizes()
}

// with returns a copy of e in which weights take the place of its own.
func (e encoder) with(weights map[string]tenon.Tensor) (encoder, error) {
	e.Layers = slices.Clone(e.Layers)
	slots := slotsOf(&e)
	for _, name := range slices.Sorted(maps.Keys(weights)) {
		t, slot := weights[name], slots[name]
		switch {
		case slot == nil:
			return e, fmt.Errorf("the model has no weight %q: %w", name, tenon.ErrTree)
		case t == (tenon.Tensor{}):
			continue
		case t.Err() != nil:
			return e, t.Err()
		case t.DType() != tenon.F32:
			return e, fmt.Errorf("weight %q is %v, not f32: %w", name, t.DType(), tenon.ErrDType)
		}
		own := slot.Shape()
		if got, want := t.Shape().Sizes(), storedSizes(own); !slices.Equal(got, want) {
			return e, fmt.Errorf("weight %q has sizes %v, not %v: %w", name, got, want, tenon.ErrShape)
		}
		*slot = t.Reshape(own.Sizes()...).Named(own.Names()...)
	}
	return e, nil
}

// slotsOf finds each of e's weights, under the name that its tags give it.
func slotsOf(e *encoder) map[string]*tenon.Tensor {
	slots := map[string]*tenon.Tensor{}
	var walk func(v reflect.Value, name string)
	walk = func(v reflect.Value, name string) {
		if t, ok := v.Addr().Interface().(*tenon.Tensor); ok {
			slots[name[1:]] = t
		} else if v.Kind() == reflect.Slice {
			for i := range v.Len() {
				walk(v.Index(i), name+"."+strconv.Itoa(i))
			}
		} else {
			for field, value := range v.Fields() {
				walk(value, name+"."+field.Tag.Get("safetensors"))
			}
		}
	}
	walk(reflect.ValueOf(e).Elem(), "")
	return slots
}
