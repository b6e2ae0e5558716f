package models_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models"
	"github.com/tenon-ml/tenon/models/internal/modeltest"
	"github.com/tenon-ml/tenon/safetensors"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// renameWeight rewrites a folder's weights, and reports whether they had the old name and not the new.
func renameWeight(t *testing.T, folder, oldSuffix, name string) bool {
	path := filepath.Join(folder, "model.safetensors")
	file, err := safetensors.Open(path)
	check(t, err)
	defer file.Close()
	weights := map[string]tenon.Tensor{}
	for _, entry := range file.Entries() {
		key := entry.Name
		if strings.HasSuffix(key, oldSuffix) {
			key = name
		}
		weights[key], err = file.Tensor(entry.Name)
		check(t, err)
	}
	check(t, safetensors.Save(t.Context(), path, weights, safetensors.SaveOptions{}))
	return len(weights) == len(file.Entries())
}

func TestTiedWeightsLoadUnderEitherName(t *testing.T) {
	for architecture, table := range map[string]string{"gpt2": "wte.weight", "llama": "embed_tokens.weight"} {
		tied := 0
		for _, c := range modeltest.Read(t, architecture+"/testdata") {
			if c.Config == nil { // a case of GGUF
				continue
			}
			folder := c.Folder(t, tenon.F32, "{}")
			if !renameWeight(t, folder, table, "lm_head.weight") {
				continue
			}
			tied++
			model, err := models.Load(t.Context(), folder, models.Options{})
			check(t, err)
			if !slices.Contains(model.Tasks, "generate") || model.Text != nil {
				t.Errorf("%s loads as %+v", architecture, model)
			}
			c.Check(t, model.Language, c.Logits, 5e-5)
		}
		if tied == 0 {
			t.Errorf("no case of %s is tied", architecture)
		}
	}
}

func TestRefusalsNeedOnlyTheConfig(t *testing.T) {
	for _, c := range []struct {
		kind string
		opts models.Options
		want string
	}{
		{"gpt2", models.Options{Task: "embed"}, "use tenon generate"},
		{"bert", models.Options{Task: "generate"}, "use tenon embed"},
		{"bert", models.Options{Quantize: tenon.Q8_0}, "cannot be quantised"},
		{"mamba", models.Options{}, `architecture "mamba"`},
	} {
		folder := t.TempDir()
		check(t, os.WriteFile(filepath.Join(folder, "config.json"), []byte(`{"model_type":"`+c.kind+`"}`), 0o600))
		_, err := models.Load(t.Context(), folder, c.opts)
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestPyTorchFilesAreReadWhenThereAreNoSafetensors(t *testing.T) {
	folder := modeltest.Read(t, "gpt2/testdata")["gpt2"].Folder(t, tenon.F32, "{}")
	expect := func(want string) {
		t.Helper()
		_, err := models.Load(t.Context(), folder, models.Options{})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	check(t, os.Remove(filepath.Join(folder, "model.safetensors")))
	expect("nor pytorch_model.bin")
	other, err := os.ReadFile("../pytorch/testdata/zip.bin")
	check(t, err)
	check(t, os.WriteFile(filepath.Join(folder, "pytorch_model.bin"), other, 0o600))
	expect(`missing "h.0.`)
}
