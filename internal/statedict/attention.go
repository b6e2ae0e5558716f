package statedict

import (
	"cmp"
	"fmt"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/nn"
)

// packedAttention names a layer as torch.nn.MultiheadAttention does. That joins the three weights
// if they have one shape, and always joins their biases.
func packedAttention(a nn.Attention) named {
	q, k, v := a.Query.Weight, a.Key.Weight, a.Value.Weight
	tensors := named{"q_proj_weight": q, "k_proj_weight": k, "v_proj_weight": v}
	if q.Shape().SameSizes(k.Shape()) && q.Shape().SameSizes(v.Shape()) {
		tensors = named{"in_proj_weight": joined(q, k, v)}
	}
	biases := allOrNoBiases(a.Query, a.Key, a.Value, a.Out)
	if present(biases[0]) {
		tensors["in_proj_bias"] = joined(biases[0], biases[1], biases[2])
	}
	tensors["out_proj.weight"], tensors["out_proj.bias"] = a.Out.Weight, biases[3]
	return tensors
}

func joined(parts ...tenon.Tensor) tenon.Tensor {
	for i, part := range parts {
		parts[i] = part.Reshape(part.Shape().Sizes()...) // without its names
	}
	return tenon.Concat(0, parts...)
}

func (l *loader) fillAttention(a *nn.Attention, p place) (err error) {
	a.Packed = true
	l.refuse(p.child("bias_k"), "add_bias_kv is not supported")
	if whole := p.child("in_proj_weight"); l.has(whole) {
		err = l.fillParts(whole, &a.Query.Weight, &a.Key.Weight, &a.Value.Weight)
	} else {
		err = cmp.Or(
			l.fillTensor(&a.Query.Weight, p.child("q_proj_weight")),
			l.fillTensor(&a.Key.Weight, p.child("k_proj_weight")),
			l.fillTensor(&a.Value.Weight, p.child("v_proj_weight")),
		)
	}
	err = cmp.Or(err, l.fillTensor(&a.Out.Weight, p.child("out_proj.weight")))
	if whole := p.child("in_proj_bias"); l.has(whole) {
		err = cmp.Or(err, l.fillParts(whole, &a.Query.Bias, &a.Key.Bias, &a.Value.Bias))
	} else {
		a.Query.Bias, a.Key.Bias, a.Value.Bias = tenon.Tensor{}, tenon.Tensor{}, tenon.Tensor{}
	}
	return cmp.Or(err, l.fillBias(&a.Out.Bias, p.child("out_proj.bias")))
}

// fillParts cuts a stored tensor into equal parts along its first axis. As in fillTensor, a part
// that is there already gives the sizes to expect and the names of the axes.
func (l *loader) fillParts(p place, parts ...*tenon.Tensor) error {
	var whole tenon.Tensor
	if err := l.fillTensor(&whole, p); err != nil || !present(whole) {
		return err
	}
	for i, part := range whole.Chunk(0, len(parts)) {
		expected := "one size"
		if old := *parts[i]; old.Err() == nil {
			expected = fmt.Sprint(old.Shape().Sizes())
			if part.Err() == nil && !part.Shape().SameSizes(old.Shape()) {
				part = tenon.Tensor{}
			}
			part = part.Named(old.Shape().Names()...)
		}
		if part.Err() != nil {
			l.faults = append(l.faults, fmt.Sprintf("%q has sizes %v, which do not make %d parts of %s",
				p.name, whole.Shape().Sizes(), len(parts), expected))
			break
		}
		*parts[i] = part
	}
	return nil
}
