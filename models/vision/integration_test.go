//go:build integration

package vision_test

import (
	"cmp"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/hub"
	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/internal/testing/pjrttest"
	"github.com/tenon-ml/tenon/internal/testing/pythontest"
	"github.com/tenon-ml/tenon/models/vision"
)

func TestPublishedModels(t *testing.T) {
	comparePublished(t, "facebook/dinov2-small", "microsoft/resnet-50")
}

func TestPublishedModelsSlow(t *testing.T) {
	comparePublished(t, "google/vit-base-patch16-224", "google/siglip-base-patch16-224",
		"timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k")
}

func comparePublished(t *testing.T, names ...string) {
	folder := t.TempDir()
	pythontest.Run(t, append([]string{"../../tools/reference/vision_cases.py", "published", folder}, names...)...)
	var want map[string]results
	check(t, textfile.ReadJSON(filepath.Join(folder, "results.json"), &want))
	files, err := filepath.Glob(filepath.Join(folder, "[0-9].*"))
	check(t, err)
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			model, err := vision.Load(t.Context(), name, vision.Options{})
			check(t, err)
			want[name].compare(t, model, files, imageNetLabels(t, name), 1e-4)
		})
	}
}

func imageNetLabels(t *testing.T, name string) []string {
	files, err := hub.Open(t.Context(), name, hub.Options{})
	check(t, err)
	path, err := files.Path(t.Context(), "config.json")
	check(t, err)
	var config struct {
		Labels map[int]string `json:"id2label"`
	}
	check(t, textfile.ReadJSON(path, &config))
	labels := make([]string, 1000)
	for i := range labels {
		labels[i] = cmp.Or(config.Labels[i], fmt.Sprint("LABEL_", i))
	}
	return labels
}

func TestOnADevice(t *testing.T) {
	opts := vision.Options{Compile: []tenon.Option{tenon.OnDevice(pjrttest.Quick(t).Devices()[0])}}
	for _, name := range []string{"vit", "dinov2-registers", "resnet", "clip", "siglip"} {
		t.Run(name, func(t *testing.T) {
			// Three images, so that the batch is padded.
			m := smallModels(t)[name]
			m.Embeddings, m.Scores = append(m.Embeddings, m.Embeddings[0]), append(m.Scores, m.Scores[0])
			m.compare(t, load(t, name, opts), append(photos, photos[0]), m.labels(), 1e-4)
		})
	}
}
