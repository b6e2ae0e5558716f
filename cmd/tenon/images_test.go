package main

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/models/vision"
)

const (
	imageData      = "../../models/vision/testdata/"
	tinyViT        = imageData + "vit"
	tinyCLIP       = imageData + "clip"
	photo, drawing = imageData + "0.jpg", imageData + "1.png"
)

var captions = []string{"a dog", "a photo of a red flower", "temple"}

// imageCases holds what transformers gives for photo and drawing, and for captions.
func imageCases() (c map[string]struct{ Embeddings, Texts, Scores [][]float32 }) {
	must(0, json.Unmarshal(must(os.ReadFile(imageData+"cases.json")), &c))
	return c
}

func jsonLines[T any](text string) (values []T) {
	for line := range strings.Lines(text) {
		var value T
		must(0, json.Unmarshal([]byte(line), &value))
		values = append(values, value)
	}
	return values
}

func nearlyEqual(a, b float32) bool { return math.Abs(float64(a-b)) < 2e-5 }

func TestEmbedImagesAndCaptions(t *testing.T) {
	want := imageCases()
	for output, vectors := range map[string][][]float32{
		succeed(t, "", "embed", tinyViT, photo, drawing):                             want["vit"].Embeddings,
		succeed(t, strings.Repeat(photo+"\r\n"+drawing+"\n", 35), "embed", tinyCLIP): slices.Repeat(want["clip"].Embeddings, 35),
		succeed(t, strings.Join(captions, "\n"), "embed", tinyCLIP, "--texts"):       want["clip"].Texts,
	} {
		if !slices.EqualFunc(slices.Concat(jsonLines[[]float32](output)...), slices.Concat(vectors...), nearlyEqual) {
			t.Errorf("got %.300s, want %v", output, vectors[0])
		}
	}
}

func TestClassifyImages(t *testing.T) {
	zeroShot := []string{tinyCLIP, "--template", "{}"}
	for _, caption := range captions {
		zeroShot = append(zeroShot, "--label", caption)
	}
	for _, c := range []struct {
		model       string
		args, names []string
		count       int
	}{
		{"vit", []string{tinyViT, "--top", "2"}, []string{"one", "two", "three"}, 2},
		{"clip", zeroShot, captions, 3},
	} {
		results := jsonLines[[]vision.Label](succeed(t, "", append([]string{"classify"}, append(c.args, photo, drawing)...)...))
		for i, scores := range imageCases()[c.model].Scores {
			if len(results[i]) != c.count || !nearlyEqual(results[i][0].Score, slices.Max(scores)) {
				t.Errorf("%s gives %v, not %v", c.model, results[i], scores)
			}
			for _, label := range results[i] {
				if !nearlyEqual(label.Score, scores[slices.Index(c.names, label.Label)]) {
					t.Errorf("%s gives %v, not %v", c.model, label, scores)
				}
			}
		}
	}
}

func TestMistakesWithImages(t *testing.T) {
	cut, copied := filepath.Join(t.TempDir(), "cut.jpg"), filepath.Join(t.TempDir(), "copy.jpg")
	must(0, os.WriteFile(cut, must(os.ReadFile(photo))[:800], 0o600))
	must(0, os.WriteFile(copied, must(os.ReadFile(photo)), 0o600))
	for _, c := range []struct {
		args  []string
		want  string
		lines int
	}{
		{[]string{"classify", tinyViT, photo, cut}, "cut.jpg: the JPEG file is cut off", 1},
		{[]string{"embed", tinyViT, photo, ""}, "file 2 is empty", 1},
		{[]string{"embed", tinyCLIP, "a dog"}, "--texts", 0},
		{[]string{"embed", tinyCLIP, "--texts", "a", strings.Repeat("dog ", 20)}, "text 2 has 22 tokens", 1},
		{[]string{"embed", tinyViT, "--texts", "a dog"}, "only images", 0},
		{[]string{"embed", tinyViT, "--prompt", "query", photo}, "--prompt does not apply", 0},
		{[]string{"embed", tinyViT, copied, "--out", copied}, "copy.jpg", 0},
		{[]string{"classify", tinyCLIP}, "--label", 0},
		{[]string{"entities", tinyViT, "a dog"}, "tenon classify", 0},
	} {
		status, stdout, stderr := execute(t, "", c.args...)
		if status == 0 || !strings.Contains(stderr, c.want) || strings.Count(stdout, "\n") != c.lines {
			t.Errorf("%q: status %d, %s%s", c.args, status, stdout, stderr)
		}
	}
}
