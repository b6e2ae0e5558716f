package bert_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/models/bert"
	"github.com/tenon-ml/tenon/models/lora"
	"github.com/tenon-ml/tenon/tenontest"
)

var threeLabels = []string{"low", "mittelmäßig", "high"}

func saved(t *testing.T, model *bert.Model) string {
	folder := filepath.Join(t.TempDir(), "models", "saved")
	check(model.Save(t.Context(), folder))
	return folder
}

func withLabels(t *testing.T, folder string, labels ...string) *bert.Model {
	return must(bert.Load(t.Context(), folder, bert.Options{Labels: labels, LongTexts: bert.Truncate}))
}

func sameValues(a, b tenon.Tensor) bool {
	return slices.Equal(must(tenon.Data[float32](a)), must(tenon.Data[float32](b)))
}

func TestSavingKeepsTheModulesOfSentenceTransformers(t *testing.T) {
	c := readCases("testdata")
	for _, name := range []string{"dense-prompt", "old-spelling", "sharded-bf16"} {
		model := load(t, saved(t, load(t, modelFolder(t, name))))
		checkClose(t, must(model.Embed(t.Context(), c.Texts)), c.Vectors[name], tolerance)
	}
}

func TestANewHeadIsSavedWithItsLabels(t *testing.T) {
	for name, c := range readTasks("testdata").Models {
		model := withLabels(t, c.withHead(t, "ForTokenClassification"), threeLabels...)
		again := load(t, saved(t, model))
		if !slices.Equal(again.Tasks(), []string{"classify"}) || !slices.Equal(again.Labels(), threeLabels) {
			t.Errorf("%s: the tasks are %q, and the labels %q", name, again.Tasks(), again.Labels())
		}
		before := model.Weights()
		for weight, value := range again.Weights() {
			if strings.Contains(weight, "classifier") && !sameValues(value, before[weight]) {
				t.Errorf("%s: %s has changed", name, weight)
			}
		}
	}
}

func TestLabelsReplaceOnlyTheLastLayerOfAnotherClassifier(t *testing.T) {
	folder := readTasks("testdata").Models["bert"].withHead(t, "ForSequenceClassification")
	model := load(t, folder)
	own, reversed := model.Weights(), model.Labels()
	slices.Reverse(reversed)
	same, other := withLabels(t, folder, model.Labels()...).Weights(), withLabels(t, folder, reversed...).Weights()
	tenontest.Equal(t, same["classifier.weight"], own["classifier.weight"])
	tenontest.Equal(t, other["pooler.dense.weight"], own["pooler.dense.weight"])
	if sameValues(other["classifier.weight"], own["classifier.weight"]) {
		t.Error("other labels kept the last layer")
	}
}

// A prompt, a limit or lower case that applied in training and not after saving would change the results.
func TestANewHeadIgnoresSentenceTransformers(t *testing.T) {
	texts := readCases("testdata").Texts
	for _, name := range []string{"dense-prompt", "old-spelling", "named-prompts"} {
		model, plain := withLabels(t, modelFolder(t, name), threeLabels...), modelFolder(t, name)
		for _, file := range []string{"modules.json", "sentence_bert_config.json", "config_sentence_transformers.json"} {
			check(os.RemoveAll(filepath.Join(plain, file)))
		}
		want := must(load(t, plain).Tokenize(t.Context(), texts))
		for _, m := range []*bert.Model{model, load(t, saved(t, model))} {
			tenontest.Equal(t, must(m.Tokenize(t.Context(), texts)).IDs, want.IDs)
		}
	}
}

func TestLabelsNameAnAdaptersHead(t *testing.T) {
	ctx, rng := t.Context(), tenon.NewRNG(1)
	model := withLabels(t, "testdata/base", threeLabels...)
	adapter := must(model.NewAdapter(&rng, lora.Config{}))
	adapter.Weights["classifier.bias"] = tenon.FromSlice([]float32{0, 9, 0})
	tuned := must(bert.Load(ctx, "testdata/base", bert.Options{Labels: threeLabels, Adapter: adapter}))
	if best := must(tuned.Classify(ctx, []string{"fox"}))[0][0]; best.Label != threeLabels[1] || best.Score < 0.99 {
		t.Errorf("got %v", best)
	}
	if err := tuned.Save(ctx, t.TempDir()); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("saving without the adapter's updates gave %v", err)
	}
	_, err := bert.Load(ctx, "testdata/base", bert.Options{Labels: threeLabels[:2], Adapter: adapter})
	if !errors.Is(err, tenon.ErrValue) {
		t.Errorf("too few labels gave %v", err)
	}
}

func TestBadLabelsAreRefused(t *testing.T) {
	for want, labels := range map[string][]string{"given twice": {"a", "b", "a"}, "label 1 is not valid": {"a", "\xe9"}} {
		_, err := bert.Load(t.Context(), "testdata/base", bert.Options{Labels: labels})
		if !errors.Is(err, tenon.ErrValue) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestSaveOverwritesNothing(t *testing.T) {
	model, parent := load(t, "testdata/base"), t.TempDir()
	folder := filepath.Join(parent, "empty")
	check(os.Mkdir(folder, 0o700))
	check(model.Save(t.Context(), folder))
	for _, taken := range []string{folder, filepath.Join(folder, "config.json")} {
		if err := model.Save(t.Context(), taken); !errors.Is(err, fs.ErrExist) {
			t.Errorf("%s gave %v", taken, err)
		}
	}
	if left := must(os.ReadDir(parent)); len(left) != 1 {
		t.Errorf("the parent holds %v", left)
	}
}
