package seq2seq

import (
	"cmp"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/decoding"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/models/lora"
)

var classAxis = tenon.Name("class")

type classifierConfig struct {
	pretrained.Classes
	Start int32 `json:"decoder_start_token_id"`
	End   int32 `json:"eos_token_id"`
}

type classificationHead struct {
	Dense layer.Dense `safetensors:"classification_head.dense"`
	Out   layer.Dense `safetensors:"classification_head.out_proj"`
}

// bartClassifier reads a text with both the encoder and the decoder, and labels the state of its last end token.
type bartClassifier struct {
	body   *bart
	head   classificationHead
	config classifierConfig
}

func readBARTClassifier(folder pretrained.Folder, adapter lora.Adapter) (*bartClassifier, error) {
	const usualEnd = 2 // which also starts the decoder's input
	c := classifierConfig{Start: usualEnd, End: usualEnd}
	if err := folder.Config(&c); err != nil {
		return nil, err
	}
	c.CountLabels()
	body, err := newBART(folder)
	if err != nil {
		return nil, err
	}
	err = cmp.Or(
		pretrained.CheckSizes(pretrained.LargestSize, map[string]int{"num_labels": c.Labels}),
		decoding.CheckTokens("decoder_start_token_id", body.config.Vocab, c.Start))
	if err != nil {
		return nil, err
	}
	body.Head = layer.Dense{}
	width := decoding.Width.Of(body.config.Width)
	head := classificationHead{layer.Linear(width, width, true), layer.Linear(width, classAxis.Of(c.Labels), true)}
	w, err := openWeights(folder, adapter)
	if err != nil {
		return nil, err
	}
	defer w.Close()
	n := &bartClassifier{body, head, c}
	return n, cmp.Or(w.Fill(body), w.Fill(&n.head), w.CheckAdapted())
}

type classifierInput struct {
	IDs, Shifted tenon.Tensor // of the encoder and the decoder
	Length       tenon.Tensor // how many are not padding
	End          tenon.Tensor // the position to label
}

func (n *bartClassifier) scores(in classifierInput) tenon.Tensor {
	ids, shifted := in.IDs.Named(decoding.Seq), in.Shifted.Named(decoding.Seq)
	memory := decoding.Memory{Layers: n.body.encode(ids, in.Length), Length: in.Length}
	x := n.body.embed(n.body.Decoder, shifted, tenon.Iota(shifted.SymbolicShape(), decoding.Seq))
	state := n.body.Decoder.Blocks.DecodeAll(x, memory).Take(decoding.Seq, in.End)
	return n.config.Scores(n.head.Out.Apply(n.head.Dense.Apply(state).Tanh()), classAxis)
}
