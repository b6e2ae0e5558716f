package pretrained

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/tenon-ml/tenon/models/lm"
)

func TestDefaults(t *testing.T) {
	path := filepath.Join(t.TempDir(), "generation_config.json")
	for config, want := range map[string]lm.GenerateOptions{
		`{"do_sample": true}`: {Temperature: 1, TopK: 50},
		`{"do_sample": true, "temperature": 0.6, "top_k": null, "min_p": 0.1}`: {Temperature: 0.6, MinP: 0.1},
		`{"temperature": 0.6, "repetition_penalty": 1.1}`:                      {RepetitionPenalty: 1.1},
	} {
		if err := os.WriteFile(path, []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := configuredDefaults(path)(); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", config, got, err)
		}
	}
	got, err := GGUFDefaults(map[string]any{"general.sampling.temp": float32(0.6), "general.sampling.top_k": int32(20)})()
	if err != nil || !reflect.DeepEqual(got, lm.GenerateOptions{Temperature: 0.6, TopK: 20}) {
		t.Errorf("GGUF: got %+v, %v", got, err)
	}
	if _, err := GGUFDefaults(map[string]any{"general.sampling.top_p": 2.0})(); err == nil {
		t.Error("a top-p of 2 was taken")
	}
}
