package vision_test

import (
	"bytes"
	"context"
	"errors"
	"image/png"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/models/bert"
	"github.com/tenon-ml/tenon/models/internal/modeltest"
	"github.com/tenon-ml/tenon/models/vision"
)

// results are what transformers gives; see tools/reference/vision_cases.py.
type results struct{ Embeddings, Texts, Scores [][]float32 }

type smallModel struct {
	Config  map[string]any
	Tensors map[string][]int
	results
}

var (
	photos = []string{"testdata/0.jpg", "testdata/1.png"}
	texts  = []string{"a dog", "a photo of a red flower", "temple"}
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func smallModels(t *testing.T) (models map[string]smallModel) {
	check(t, textfile.ReadJSON("testdata/cases.json", &models))
	return models
}

func (m smallModel) folder(t *testing.T, dt tenon.DType, changes string) string {
	folder := modeltest.Case{Config: m.Config, Tensors: m.Tensors}.Folder(t, dt, changes)
	check(t, os.CopyFS(folder, os.DirFS("testdata")))
	return folder
}

func load(t *testing.T, name string, opts vision.Options) *vision.Model {
	model, err := vision.Load(t.Context(), smallModels(t)[name].folder(t, tenon.F32, "{}"), opts)
	check(t, err)
	return model
}

func within(t *testing.T, what string, got, want [][]float32, limit float64) {
	t.Helper()
	a, b, largest := slices.Concat(got...), slices.Concat(want...), 0.0
	if len(got) != len(want) || len(a) != len(b) || len(a) == 0 {
		t.Fatalf("%s: %d numbers in %d rows, not %d in %d", what, len(a), len(got), len(b), len(want))
	}
	for i := range a {
		largest = max(largest, math.Abs(float64(a[i]-b[i])))
	}
	t.Logf("%s differ by %.2g", what, largest)
	if math.IsNaN(largest) || largest > limit {
		t.Fail()
	}
}

// compare holds a model's results for some files to within a limit. Names are its labels, in order.
func (want results) compare(t *testing.T, model *vision.Model, files, names []string, limit float64) {
	vectors, err := model.Embed(t.Context(), vision.Files(files...))
	check(t, err)
	within(t, "embeddings", vectors, want.Embeddings, limit)
	if len(vectors[0]) != model.Width() || model.ReadsText() != (want.Texts != nil) {
		t.Errorf("Width is %d, and ReadsText %v", model.Width(), model.ReadsText())
	}
	if want.Texts != nil {
		vectors, err = model.EmbedTexts(t.Context(), texts)
		check(t, err)
		within(t, "texts", vectors, want.Texts, limit)
		model, err = model.WithLabels(t.Context(), texts, "{}")
		check(t, err)
		names = texts
	}
	if want.Scores == nil {
		return
	}
	all, err := model.Classify(t.Context(), vision.Files(files...), 0)
	check(t, err)
	var got, sorted [][]float32
	for i, labels := range all {
		var scores []float32
		for _, label := range labels {
			scores = append(scores, label.Score)
		}
		order := slices.Sorted(slices.Values(want.Scores[i]))
		slices.Reverse(order)
		got, sorted = append(got, scores), append(sorted, order)
		if best := names[slices.Index(want.Scores[i], order[0])]; labels[0].Label != best {
			t.Errorf("%s is %q, not %q", files[i], labels[0].Label, best)
		}
	}
	within(t, "scores", got, sorted, limit)
}

func (m smallModel) labels() []string {
	if m.Config["id2label"] == nil {
		return []string{"LABEL_0", "LABEL_1"}
	}
	return []string{"one", "two", "three"}
}

func TestSmallModelsMatchTransformers(t *testing.T) {
	for name, m := range smallModels(t) {
		for _, dt := range []tenon.DType{tenon.F32, tenon.BF16} {
			t.Run(name+"/"+dt.String(), func(t *testing.T) {
				model, err := vision.Load(t.Context(), m.folder(t, dt, "{}"), vision.Options{})
				check(t, err)
				m.compare(t, model, photos, m.labels(), 2e-5)
			})
		}
	}
}

func TestFilesReadersAndImagesAgree(t *testing.T) {
	model, want := load(t, "vit", vision.Options{}), smallModels(t)["vit"].Embeddings[1:]
	data, err := os.ReadFile(photos[1])
	check(t, err)
	decoded, err := png.Decode(bytes.NewReader(data))
	check(t, err)
	var group sync.WaitGroup
	for range 3 {
		group.Go(func() {
			images := slices.Concat(vision.Readers(bytes.NewReader(data)), vision.Decoded(decoded))
			images = append(images, slices.Repeat(vision.Files(photos[1]), 17)...)
			vectors, err := model.Embed(t.Context(), images)
			if err != nil {
				t.Error(err)
				return
			}
			within(t, "embeddings", vectors, slices.Repeat(want, len(images)), 2e-5)
		})
	}
	group.Wait()
}

func TestResultsBeforeABadImageAreKept(t *testing.T) {
	model := load(t, "vit", vision.Options{})
	paths := append(slices.Repeat(photos, 5), "absent.jpg", photos[0])
	labels, err := model.Classify(t.Context(), vision.Files(paths...), 2)
	bad, ok := errors.AsType[*vision.ImageError](err)
	if !ok || bad.Index != 10 || !errors.Is(err, fs.ErrNotExist) || strings.Count(err.Error(), "absent.jpg") != 1 {
		t.Fatal(err)
	}
	if len(labels) != 10 || len(labels[9]) != 2 || !reflect.DeepEqual(labels[9], labels[1]) {
		t.Error(labels)
	}
	for _, images := range [][]vision.Image{vision.Decoded(nil), vision.Readers(nil), vision.Files("testdata")} {
		if _, err := model.Embed(t.Context(), images); !errors.As(err, &bad) {
			t.Error(err)
		}
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := model.Embed(ended, vision.Files(photos...)); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestLongTexts(t *testing.T) {
	long := append(slices.Repeat([]string{"dog"}, 17), strings.Repeat("dog ", 11), strings.Repeat("dog ", 10))
	_, err := load(t, "clip", vision.Options{}).EmbedTexts(t.Context(), long)
	want := bert.TooLongError{Index: 17, Tokens: 13, MaxTokens: 12}
	if got, ok := errors.AsType[*bert.TooLongError](err); !ok || *got != want {
		t.Error(err)
	}
	vectors, err := load(t, "clip", vision.Options{LongTexts: bert.Truncate}).EmbedTexts(t.Context(), long)
	check(t, err)
	within(t, "texts", vectors[17:18], vectors[18:], 1e-6)
}

func TestTheWrongCallIsExplained(t *testing.T) {
	dino, clip := load(t, "dinov2", vision.Options{}), load(t, "clip", vision.Options{})
	_, classify := dino.Classify(t.Context(), nil, 1)
	_, text := dino.EmbedTexts(t.Context(), texts)
	_, unlabelled := clip.Classify(t.Context(), nil, 1)
	_, template := clip.WithLabels(t.Context(), texts, "a photo")
	_, encoding := clip.EmbedTexts(t.Context(), []string{"caf\xe9"})
	for want, err := range map[string]error{
		"tenon embed": classify, "only images": text, "no labels": unlabelled, "no {}": template, "UTF-8": encoding,
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestBadConfigsAreNamed(t *testing.T) {
	for _, c := range []struct{ model, changes, want string }{
		{"vit", `{"hidden_act": "mish"}`, "hidden_act"},
		{"vit", `{"num_channels": 1}`, "num_channels"},
		{"vit", `{"image_size": 32}`, "image_size"},
		{"vit", `{"model_type": "gpt2"}`, "tenon generate"},
		{"dinov2", `{"patch_size": 0}`, "patch_size"},
		{"resnet", `{"layer_type": "preactivation"}`, "layer_type"},
		{"resnet", `{"depths": [1]}`, "depths"},
		{"clip", `{"text_config": {"num_attention_heads": 7}}`, "num_attention_heads"},
	} {
		_, err := vision.Load(t.Context(), smallModels(t)[c.model].folder(t, tenon.F32, c.changes), vision.Options{})
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v: %v", c, err)
		}
	}
}

func TestAProcessorsOwnFileIsPreferred(t *testing.T) {
	folder := smallModels(t)["clip"].folder(t, tenon.F32, "{}")
	check(t, os.WriteFile(filepath.Join(folder, "processor_config.json"), []byte(`{"image_processor": {}}`), 0o600))
	if _, err := vision.Load(t.Context(), folder, vision.Options{}); err == nil || !strings.Contains(err.Error(), "224") {
		t.Error(err)
	}
}
