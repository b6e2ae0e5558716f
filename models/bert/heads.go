package bert

import (
	"cmp"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
)

// A head turns d into logits along [Class]. It is given either a state for each text, or one for each token.
type head interface {
	apply(p pass, x tenon.Tensor) tenon.Tensor
}

// spanEnds is the number of logits that a token has for answers: that one starts there, and that one ends there.
const spanEnds = 2

func (c *config) classifier(classes int) layer.Dense {
	return layer.Linear(D.Of(c.Width), Class.Of(classes), true)
}

func (p pass) headDropout(x tenon.Tensor) tenon.Tensor {
	return p.dropoutAt(*cmp.Or(p.HeadDropout, &p.Dropout), x)
}

// pooledHead labels a text. Other architectures have the same head under other names, and convert theirs to it.
type pooledHead struct {
	Dense    layer.Dense `safetensors:"pooler.dense"`
	Out      layer.Dense `safetensors:"classifier"`
	activate activation
}

func (c *config) newPooledHead(activate activation) *pooledHead {
	return &pooledHead{c.square(true), c.classifier(c.Labels), activate}
}

func (c *config) newTextHead() head { return c.newPooledHead(tenon.Tensor.Tanh) }

func (h *pooledHead) apply(p pass, x tenon.Tensor) tenon.Tensor {
	return h.Out.Apply(p.headDropout(h.activate(h.Dense.Apply(x))))
}

type tokenHead struct {
	Out layer.Dense `safetensors:"classifier"`
}

func (h *tokenHead) apply(p pass, x tenon.Tensor) tenon.Tensor { return h.Out.Apply(p.headDropout(x)) }

type spanHead struct {
	Out layer.Dense `safetensors:"qa_outputs"`
}

func (h *spanHead) apply(_ pass, x tenon.Tensor) tenon.Tensor { return h.Out.Apply(x) }

func (c *config) newTokenHead(spans bool) head {
	if spans {
		return &spanHead{c.classifier(spanEnds)}
	}
	return &tokenHead{c.classifier(c.Labels)}
}
