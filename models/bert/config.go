package bert

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
)

// An architecture is a config that makes networks of placeholders. Each embeds [config], whose methods are BERT's.
type architecture interface {
	common() *config
	// complete works out the settings that the file implies, and checks the architecture's own.
	complete() error
	newEncoder() encoder
	newTextHead() head
	newTokenHead(spans bool) head
}

// architectures gives, for each model_type, what transformers assumes for the fields that are left out.
var architectures = map[string]func() architecture{
	"bert":        func() architecture { return new(bertDefaults("bert")) },
	"roberta":     robertaDefaults,
	"xlm-roberta": robertaDefaults,
	"camembert":   robertaDefaults,
	"distilbert":  distilDefaults,
	"mpnet":       mpnetDefaults,
	"electra":     electraDefaults,
	"deberta-v2":  debertaDefaults,
	"modernbert":  modernDefaults,
	"nomic_bert":  nomicDefaults,
}

// config is the part of config.json that the architectures share.
type config struct {
	PositionType string `json:"position_embedding_type"`
	IsDecoder    bool   `json:"is_decoder"`

	Vocab      int     `json:"vocab_size"`
	Positions  int     `json:"max_position_embeddings"`
	Segments   int     `json:"type_vocab_size"`
	Layers     int     `json:"num_hidden_layers"`
	Heads      int     `json:"num_attention_heads"`
	Width      int     `json:"hidden_size"`
	Wide       int     `json:"intermediate_size"`
	Activation string  `json:"hidden_act"`
	Epsilon    float64 `json:"layer_norm_eps"`

	Dropout     float64  `json:"hidden_dropout_prob"`
	HeadDropout *float64 `json:"classifier_dropout"`

	pretrained.Classes

	// Older releases of CrossEncoder keep their activation here.
	CrossEncoder struct {
		Activation string `json:"activation_fn"`
	} `json:"sentence_transformers"`
	OldCrossEncoderActivation string `json:"sbert_ce_default_activation_function"`

	prefix        string // of the encoder's weights, in a checkpoint that has a head
	firstPosition int    // the row of the table of positions that a text starts at
	needsRows     bool   // whether attention has a bias for each pair of tokens: see [pass.toRows]
	headTakesMean bool   // whether a text's label comes from all its tokens, and not from the first

	rename func(stored string) string // if not nil, in place of removing the prefix
}

type activation func(tenon.Tensor) tenon.Tensor

func readConfig(from pretrained.Folder, kind pretrained.Kind) (architecture, error) {
	if architectures[kind.Type] == nil {
		return readDecoderConfig(from, kind)
	}
	a := architectures[kind.Type]()
	if err := from.Config(a); err != nil {
		return nil, err
	}
	err := a.complete()
	if err == nil {
		err = a.common().check()
	}
	if err != nil {
		return nil, fmt.Errorf("config.json: %w", err)
	}
	return a, nil
}

func (c *config) common() *config { return c }

func (c *config) complete() error { return nil }

func (c *config) check() error {
	c.CountLabels()
	err := cmp.Or(
		pretrained.CheckSizes(pretrained.MostLayers, map[string]int{
			"num_hidden_layers": c.Layers, "num_attention_heads": c.Heads,
		}),
		pretrained.CheckSizes(pretrained.LargestSize, map[string]int{
			"vocab_size": c.Vocab, "max_position_embeddings": c.Positions, "num_labels": c.Labels,
			"hidden_size": c.Width, "intermediate_size": c.Wide,
		}),
		checkActivation("hidden_act", c.Activation))
	switch {
	case err != nil:
		return err
	case c.PositionType != "absolute":
		return pretrained.Unsupported("position_embedding_type", c.PositionType)
	case c.IsDecoder:
		return pretrained.Unsupported("setting", "is_decoder")
	case c.Epsilon < 0:
		return errors.New("layer_norm_eps is negative")
	case c.Segments < 0 || c.Segments > pretrained.LargestSize:
		return fmt.Errorf("type_vocab_size is %d, and must be from 0 to %d", c.Segments, pretrained.LargestSize)
	case c.Width%c.Heads != 0:
		return fmt.Errorf("hidden_size %d is not a multiple of num_attention_heads %d", c.Width, c.Heads)
	}
	return nil
}

func checkActivation(setting, name string) error {
	if layer.Activations[name] == nil {
		return pretrained.Unsupported(setting, name)
	}
	return nil
}

var oldNames = strings.NewReplacer("LayerNorm.gamma", "LayerNorm.weight", "LayerNorm.beta", "LayerNorm.bias")

// currentName serves checkpoints that have a task's head, or were converted from TensorFlow.
func (c *config) currentName(name string) string {
	if c.rename != nil {
		return c.rename(name)
	}
	return oldNames.Replace(strings.TrimPrefix(name, c.prefix+"."))
}

// ropeParameters is how current configs describe a rotary embedding.
type ropeParameters struct {
	Type     string  `json:"rope_type"`
	OldType  string  `json:"type"`
	Base     float64 `json:"rope_theta"`
	Fraction float64 `json:"partial_rotary_factor"`
}

func (r ropeParameters) check() error {
	switch kind := cmp.Or(r.Type, r.OldType, "default"); {
	case kind != "default":
		return pretrained.Unsupported("rope_type", kind)
	case r.Fraction != 0 && r.Fraction != 1:
		return pretrained.Unsupported("setting", "partial_rotary_factor")
	case r.Base < 0:
		return errors.New("rope_theta is negative")
	}
	return nil
}
