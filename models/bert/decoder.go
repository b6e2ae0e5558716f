package bert

import (
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/decoder"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/models/lm"
)

// decoderConfig is a language model that has been tuned to embed texts, such as Qwen3-Embedding or EmbeddingGemma.
type decoderConfig struct {
	config
	own decoder.Description
}

func readDecoderConfig(from pretrained.Folder, kind pretrained.Kind) (architecture, error) {
	own, err := decoder.ReadConfig(from, kind.Type)
	if err != nil {
		return nil, err
	}
	if err := own.CheckEncodes(); err != nil {
		return nil, err
	}
	return &decoderConfig{own: own, config: config{
		Vocab: own.Vocab, Positions: own.ContextLength(), Layers: own.Layers, Width: own.Width,
		rename: func(stored string) string { return strings.TrimPrefix(own.CurrentName(stored), "model.") },
	}}, nil
}

type decoderEncoder struct {
	Body   *decoder.Body
	causal bool
}

func (c *decoderConfig) newEncoder() encoder { return &decoderEncoder{c.own.NewBody(), c.own.Causal} }

func (e *decoderEncoder) apply(p pass) tenon.Tensor {
	attend := func(_, window int, q, k, v tenon.Tensor, given lm.AttendOptions) tenon.Tensor {
		o := p.attentionOptions(window)
		o.Causal, o.Scale, o.Softcap = e.causal, given.Scale, given.Softcap
		return tenon.Attention(q, k.Rename(Seq, key), v.Rename(Seq, key), Seq, key, lm.Chan, o)
	}
	x := e.Body.Encode(decoder.Pass{IDs: p.ids, Positions: p.checkedPositions(), Attend: attend})
	return p.inLayer(p.Layers - 1).needed(x)
}
