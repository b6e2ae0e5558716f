package vision

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon/models/internal/pretrained"
)

var timmDepths = map[string][]int{
	"resnet18": {2, 2, 2, 2}, "resnet34": {3, 4, 6, 3},
	"resnet26": {2, 2, 2, 2}, "resnet50": {3, 4, 6, 3}, "resnet101": {3, 4, 23, 3}, "resnet152": {3, 8, 36, 3},
}

// newTimmResNet reads the ResNets of timm that differ from transformers' only in their names.
func newTimmResNet(from source) (network, error) {
	t := struct {
		Name      string         `json:"architecture"`
		Pool      string         `json:"global_pool"`
		Arguments map[string]any `json:"model_args"`
	}{Pool: "avg"}
	switch err := from.Config(&t); {
	case err != nil:
		return network{}, err
	case timmDepths[t.Name] == nil:
		return network{}, pretrained.Unsupported("architecture", t.Name)
	case t.Pool != "avg":
		return network{}, pretrained.Unsupported("global_pool", t.Pool)
	case len(t.Arguments) > 0:
		return network{}, pretrained.Unsupported("model_args", slices.Sorted(maps.Keys(t.Arguments))[0])
	}
	c := resnet50Config()
	c.Depths = timmDepths[t.Name]
	if t.Name == "resnet18" || t.Name == "resnet34" {
		c.Layer, c.Widths = "basic", []int{64, 128, 256, 512}
	}
	return c.build(from, timmName)
}

var (
	timmStem = strings.NewReplacer(
		"conv1.", "embedder.embedder.convolution.", "bn1.", "embedder.embedder.normalization.", "fc.", "classifier.")
	timmBlock = strings.NewReplacer(
		"conv1.", "layer.0.convolution.", "conv2.", "layer.1.convolution.", "conv3.", "layer.2.convolution.",
		"bn1.", "layer.0.normalization.", "bn2.", "layer.1.normalization.", "bn3.", "layer.2.normalization.",
		"downsample.0.", "shortcut.convolution.", "downsample.1.", "shortcut.normalization.")
	timmStage = regexp.MustCompile(`^layer([1-4])\.(.*)`)
)

func timmName(name string) string {
	name = strings.TrimPrefix(name, "timm_model.")
	parts := timmStage.FindStringSubmatch(name)
	if parts == nil {
		return timmStem.Replace(name)
	}
	return fmt.Sprintf("encoder.stages.%d.layers.%s", parts[1][0]-'1', timmBlock.Replace(parts[2]))
}
