//go:build integration

package bert_test

import (
	"cmp"
	"os"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/testing/pjrttest"
	"github.com/tenon-ml/tenon/internal/testing/pythontest"
	"github.com/tenon-ml/tenon/models/bert"
)

const encoderCases = "../../tools/reference/encoder_cases.py"

func checkPublished(t *testing.T, names ...string) {
	folder := t.TempDir()
	pythontest.Run(t, append([]string{encoderCases, "published", folder}, names...)...)
	c := readTasks(folder)
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Logf("the largest difference is %.2g", c.compare(t, load(t, name), c.Models[name], 1e-4))
		})
	}
}

func TestAPublishedRerankerAndClassifier(t *testing.T) {
	checkPublished(t, "cross-encoder/ms-marco-MiniLM-L6-v2")
}

func TestSlowTransformersReadsSavedModels(t *testing.T) {
	folders := []string{saved(t, load(t, modelFolder(t, "dense-prompt")))}
	for _, c := range readTasks("testdata").Models {
		folders = append(folders, saved(t, withLabels(t, c.withHead(t, "Model"), threeLabels...)))
	}
	checkPublished(t, folders...)
}

// TENON_BERT_MODELS, a list with commas, names other models to try.
func TestSlowPublishedTasks(t *testing.T) {
	usual := []string{
		"sentence-transformers/all-mpnet-base-v2", "FacebookAI/xlm-roberta-base", "answerdotai/ModernBERT-base",
		"cross-encoder/ms-marco-MiniLM-L6-v2", "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
		"distilbert/distilbert-base-cased-distilled-squad", "dslim/bert-base-NER",
	}
	checkPublished(t, strings.Split(cmp.Or(os.Getenv("TENON_BERT_MODELS"), strings.Join(usual, ",")), ",")...)
}

func TestSlowArchitecturesOnADeviceAgainstFreshCases(t *testing.T) {
	folder := t.TempDir()
	pythontest.Run(t, encoderCases, "cases", folder)
	eachHead(t, readTasks(folder), checkOnADevice)
}

func TestHeadsOnADevice(t *testing.T) {
	c := readTasks("testdata")
	c.Models = map[string]taskCase{"deberta-v2": c.Models["deberta-v2"], "modernbert": c.Models["modernbert"]}
	eachHead(t, c, checkOnADevice)
}

func checkOnADevice(t *testing.T, c taskCases, want taskCase, folder string) {
	onDevice := []tenon.Option{tenon.OnDevice(pjrttest.Quick(t).Devices()[0])}
	c.compare(t, must(bert.Load(t.Context(), folder, bert.Options{LongTexts: bert.Truncate, Compile: onDevice})), want, tolerance)
}
