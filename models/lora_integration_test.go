//go:build integration

package models_test

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/pythontest"
	"github.com/tenon-ml/tenon/models"
)

func TestSlowTransformersLoadsMergedModels(t *testing.T) {
	keys := []string{"patterns", "embeddings", "saved", "gpt2", "gpt2-saved", "new-head", "bart"}
	cases, args := adapterCases(t), []string{"../tools/reference/lora_merged.py"}
	for _, key := range keys {
		name, _ := cases[key].base(t)
		folder := filepath.Join(t.TempDir(), "merged")
		check(t, models.Merge(t.Context(), name, must(cases[key].load(t, "{}")), folder, models.MergeOptions{}))
		args = append(args, cases[key].Adapter.Config["task_type"].(string), folder)
	}
	var losses []float32
	check(t, json.Unmarshal([]byte(pythontest.Run(t, args...)), &losses))
	for i, key := range keys {
		near(t, key, tenon.Scalar(losses[i]), cases[key].Loss, 5e-5)
	}
}
