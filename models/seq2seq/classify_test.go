package seq2seq_test

import (
	"context"
	"encoding/json"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/models"
	"github.com/tenon-ml/tenon/models/bert"
	"github.com/tenon-ml/tenon/models/internal/modeltest"
	"github.com/tenon-ml/tenon/models/seq2seq"
)

// A classifierCase is written by tools/reference/seq2seq_cases.py.
type classifierCase struct {
	modeltest.Case
	Vocab   json.RawMessage
	Texts   []string       // of which only the last is too long
	Labels  [][]bert.Label // with truncation
	Average []bert.Label   // of the last text
}

func readClassifier(t *testing.T) (c classifierCase, folder string) {
	must(0, textfile.ReadJSON("testdata/classifier.json", &c))
	folder = c.Folder(t, tenon.F16, "{}")
	must(0, os.WriteFile(filepath.Join(folder, "vocab.json"), c.Vocab, 0o600))
	must(0, os.WriteFile(filepath.Join(folder, "merges.txt"), []byte("#version: 0.2\n"), 0o600))
	return c, folder
}

func sameLabels(got, want []bert.Label) bool {
	return slices.EqualFunc(got, want, func(a, b bert.Label) bool {
		return a.Label == b.Label && math.Abs(float64(a.Score-b.Score)) < 2e-6
	})
}

func TestClassifyMatchesTransformers(t *testing.T) {
	c, folder := readClassifier(t)
	last := len(c.Texts) - 1
	for long, want := range map[bert.LongTexts][][]bert.Label{
		bert.Refuse:   c.Labels[:last],
		bert.Truncate: c.Labels,
		bert.Average:  append(slices.Clone(c.Labels[:last]), c.Average),
	} {
		model := must(models.Load(t.Context(), folder, models.Options{Task: "classify", LongTexts: long}))
		got := must(model.Classifier.Classify(t.Context(), c.Texts[:len(want)]))
		if !slices.EqualFunc(got, want, sameLabels) {
			t.Errorf("LongTexts %d: got %v, want %v", long, got, want)
		}
	}
}

func TestClassifyRefusesBadInput(t *testing.T) {
	c, folder := readClassifier(t)
	model := must(seq2seq.LoadClassifier(t.Context(), folder, seq2seq.ClassifierOptions{}))
	_, err := model.Classify(t.Context(), c.Texts)
	if long, ok := errors.AsType[*bert.TooLongError](err); !ok || long.Index != len(c.Texts)-1 {
		t.Errorf("a long text gave %v", err)
	}
	if _, err := model.Classify(t.Context(), []string{"\xe9"}); !errors.Is(err, tenon.ErrValue) {
		t.Errorf("Latin-1 gave %v", err)
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := model.Classify(ended, c.Texts[:1]); !errors.Is(err, context.Canceled) {
		t.Errorf("an ended context gave %v", err)
	}
}

func TestTheWrongLoaderNamesTheTask(t *testing.T) {
	_, folder := readClassifier(t)
	_, err := seq2seq.Load(t.Context(), folder, seq2seq.Options{})
	if err == nil || !strings.Contains(err.Error(), "tenon classify") {
		t.Errorf("Load gave %v", err)
	}
	generator := readCases()["bart"].Folder(t, tenon.F16, "{}")
	_, err = seq2seq.LoadClassifier(t.Context(), generator, seq2seq.ClassifierOptions{})
	if err == nil || !strings.Contains(err.Error(), "tenon generate") {
		t.Errorf("LoadClassifier gave %v", err)
	}
}
