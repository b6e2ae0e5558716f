package whisper

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/models/internal/modeltest"
	"github.com/tenon-ml/tenon/models/lora"
	"github.com/tenon-ml/tenon/safetensors"
)

// The weights lack just what the adapter adds, so together they must hear what transformers does with the whole.
func TestAdapterCompletesTheWeights(t *testing.T) {
	var cases map[string]struct {
		Adapter struct {
			Config  json.RawMessage
			Tensors map[string][]int // as PEFT names them
		}
	}
	must(0, textfile.ReadJSON("../testdata/lora.json", &cases))
	c, stored := readCases()["english"], cases["whisper"].Adapter
	adapter, weights := lora.Adapter{Weights: map[string]tenon.Tensor{}}, map[string]tenon.Tensor{}
	must(0, json.Unmarshal(stored.Config, &adapter.Config))
	for name, sizes := range stored.Tensors {
		adapter.Weights[name] = modeltest.Seeded(name, sizes...)
	}
	updated := 0
	for name, sizes := range c.Tensors {
		weights[name] = modeltest.Seeded(name, sizes...)
		module := strings.TrimSuffix(name, ".weight")
		if down, ok := adapter.Weights[module+".lora_A.weight"]; ok {
			update := adapter.Weights[module+".lora_B.weight"].MatMul(down)
			weights[name] = weights[name].Sub(update.MulScalar(adapter.Config.Alpha / float64(adapter.Config.Rank)))
			updated++
		}
	}
	if updated == 0 || 2*updated != len(adapter.Weights) {
		t.Fatalf("%d updates for %d tensors", updated, len(adapter.Weights))
	}

	folder := c.folder(t, "{}", "{}")
	must(0, safetensors.Save(t.Context(), filepath.Join(folder, "model.safetensors"), weights, safetensors.SaveOptions{}))
	m, h := must(Load(t.Context(), folder, Options{Adapter: adapter})), c.Hearings[0]
	samples := chirp(h.Samples)
	h.check(t, m, samples, must(collect(m.Transcribe(t.Context(), samples, h.TranscribeOptions))))
}
