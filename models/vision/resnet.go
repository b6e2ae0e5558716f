package vision

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/internal/layer"
	"github.com/tenon-ml/tenon/models/internal/pretrained"
	"github.com/tenon-ml/tenon/nn"
)

type resnetConfig struct {
	Channels   int    `json:"num_channels"`
	Stem       int    `json:"embedding_size"`
	Widths     []int  `json:"hidden_sizes"`
	Depths     []int  `json:"depths"`
	Layer      string `json:"layer_type"`
	Activation string `json:"hidden_act"`

	FirstStageStrides bool `json:"downsample_in_first_stage"`
	FirstConvStrides  bool `json:"downsample_in_bottleneck"`
}

func resnet50Config() resnetConfig {
	return resnetConfig{
		Channels: 3, Stem: 64, Widths: []int{256, 512, 1024, 2048}, Depths: []int{3, 4, 6, 3},
		Layer: "bottleneck", Activation: "relu",
	}
}

func (c resnetConfig) check() error {
	switch {
	case c.Channels != 3:
		return pretrained.Unsupported("num_channels", fmt.Sprint(c.Channels))
	case c.Layer != "basic" && c.Layer != "bottleneck":
		return pretrained.Unsupported("layer_type", c.Layer)
	case layer.Activations[c.Activation] == nil:
		return pretrained.Unsupported("hidden_act", c.Activation)
	case len(c.Widths) != len(c.Depths) || len(c.Widths) == 0:
		return fmt.Errorf("there are %d hidden_sizes and %d depths", len(c.Widths), len(c.Depths))
	}
	err := pretrained.CheckSizes(pretrained.MostLayers/len(c.Depths), map[string]int{"depths": slices.Max(c.Depths)})
	for i, width := range c.Widths {
		err = cmp.Or(err, pretrained.CheckSizes(pretrained.LargestSize,
			map[string]int{"embedding_size": c.Stem, "hidden_sizes": width, "depths": c.Depths[i]}))
	}
	return err
}

type resnet struct {
	Stem   normedConv `safetensors:"embedder.embedder"`
	Stages []stage    `safetensors:"encoder.stages"`

	activate func(tenon.Tensor) tenon.Tensor
}

type stage struct {
	Blocks []residual `safetensors:"layers"`
}

type residual struct {
	Convs    []normedConv `safetensors:"layer"`
	Shortcut *normedConv  `safetensors:"shortcut"` // nil if the block keeps its input's shape
}

type normedConv struct {
	Conv nn.Conv      `safetensors:"convolution"`
	Norm nn.BatchNorm `safetensors:"normalization"`
}

func newNormedConv(in, out, window, stride int) normedConv {
	o := tenon.ConvOptions{Stride: []int{stride}, Padding: []int{window / 2}}
	return normedConv{layer.Conv(sized(in), sized(out), []int{window, window}, false, o), nn.NewBatchNorm(sized(out))}
}

// apply costs no more than the convolution: the compiler folds the norm's statistics into constants, which
// it applies to each tile of sums. Folding them into the kernel would keep a second copy of that.
func (c normedConv) apply(x tenon.Tensor) tenon.Tensor { return c.Norm.Apply(c.Conv.Apply(x)) }

func (c resnetConfig) residual(in, out, stride int) residual {
	var r residual
	switch narrow := out / 4; {
	case c.Layer == "basic":
		r.Convs = []normedConv{newNormedConv(in, out, 3, stride), newNormedConv(out, out, 3, 1)}
	case c.FirstConvStrides:
		r.Convs = bottleneck(in, narrow, out, stride, 1)
	default:
		r.Convs = bottleneck(in, narrow, out, 1, stride)
	}
	if in != out || stride != 1 {
		r.Shortcut = new(newNormedConv(in, out, 1, stride))
	}
	return r
}

func bottleneck(in, narrow, out, firstStride, secondStride int) []normedConv {
	return []normedConv{
		newNormedConv(in, narrow, 1, firstStride),
		newNormedConv(narrow, narrow, 3, secondStride),
		newNormedConv(narrow, out, 1, 1),
	}
}

func newResNet(from source) (network, error) {
	c := resnet50Config()
	if err := cmp.Or(from.Config(&c), c.check()); err != nil {
		return network{}, err
	}
	return c.build(from, resnetName)
}

func (c resnetConfig) build(from source, rename func(string) string) (network, error) {
	r := &resnet{Stem: newNormedConv(c.Channels, c.Stem, 7, 2), activate: layer.Activations[c.Activation]}
	in := c.Stem
	for i, out := range c.Widths {
		stride := 2
		if i == 0 && !c.FirstStageStrides {
			stride = 1
		}
		blocks := []residual{c.residual(in, out, stride)}
		for range c.Depths[i] - 1 {
			blocks = append(blocks, c.residual(out, out, 1))
		}
		r.Stages, in = append(r.Stages, stage{blocks}), out
	}
	return network{images: r.apply, width: in, features: in}, from.fill(r, rename)
}

func (r *resnet) apply(pixels tenon.Tensor) (embeddings, features tenon.Tensor) {
	x := r.activate(r.Stem.apply(pixels)).MaxPool([]int{3, 3}, tenon.PoolOptions{Stride: []int{2}, Padding: []int{1}})
	for _, s := range r.Stages {
		for _, b := range s.Blocks {
			x = r.activate(b.apply(x))
		}
	}
	pooled := x.Mean(2, 3)
	return pooled, pooled
}

// apply has ReLU between its convolutions whatever hidden_act says, as transformers does.
func (b residual) apply(x tenon.Tensor) tenon.Tensor {
	y := b.Convs[0].apply(x)
	for _, c := range b.Convs[1:] {
		y = c.apply(y.Relu())
	}
	if b.Shortcut != nil {
		x = b.Shortcut.apply(x)
	}
	return y.Add(x)
}

func resnetName(name string) string {
	return strings.Replace(strings.TrimPrefix(name, "resnet."), "classifier.1.", "classifier.", 1)
}
