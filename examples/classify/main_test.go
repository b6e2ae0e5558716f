package main

import (
	"io"
	"strings"
	"testing"
)

// These are a ViT with random weights, and a photo; see tools/reference/vision_cases.py.
const (
	model = "../../models/vision/testdata/vit"
	photo = "../../models/vision/testdata/0.jpg"
)

func TestScoresAreTransformers(t *testing.T) {
	var out strings.Builder
	if err := classify(t.Context(), &out, model, photo); err != nil {
		t.Fatal(err)
	}
	if want := " 68.6%  two\n 20.0%  three\n 11.4%  one\n"; out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func TestBadFilesAreNamed(t *testing.T) {
	for _, c := range []struct{ model, photo, want string }{
		{model, "main.go", "main.go: not a JPEG"},
		{t.TempDir(), photo, "config.json"},
	} {
		if err := classify(t.Context(), io.Discard, c.model, c.photo); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v: %v", c, err)
		}
	}
}
