package main

import (
	"image"
	"image/color"
	"image/draw"
	"image/jpeg"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// colourModel has a logit for each corner of the cube of colours but black and white; see tools/reference/onnx_samples.py.
const colourModel = "testdata"

// savePhoto draws yellow within a wide border of blue, which the crop must leave out.
func savePhoto(t *testing.T, encode func(io.Writer, image.Image) error) string {
	photo := image.NewRGBA(image.Rect(0, 0, 288, 160))
	draw.Draw(photo, photo.Rect, image.NewUniform(color.RGBA{B: 255, A: 255}), image.Point{}, draw.Src)
	draw.Draw(photo, image.Rect(80, 16, 208, 144), image.NewUniform(color.RGBA{R: 255, G: 255, A: 255}), image.Point{}, draw.Src)
	file, err := os.Create(filepath.Join(t.TempDir(), "photo"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if err := encode(file, photo); err != nil {
		t.Fatal(err)
	}
	return file.Name()
}

func TestFiveLabels(t *testing.T) {
	encodeJPEG := func(w io.Writer, m image.Image) error { return jpeg.Encode(w, m, &jpeg.Options{Quality: 100}) }
	for _, path := range []string{savePhoto(t, png.Encode), savePhoto(t, encodeJPEG)} {
		var out strings.Builder
		if err := classify(t.Context(), &out, colourModel, path); err != nil {
			t.Fatal(err)
		}
		// The logits are 3, 1, 1, -1, -1 and -3, whose softmax starts with 0.7635.
		if !strings.HasPrefix(out.String(), " 76.") || !strings.Contains(out.String()[:15], "yellow") || strings.Count(out.String(), "\n") != 5 {
			t.Errorf("got\n%s", &out)
		}
	}
}

func TestBadFilesAreNamed(t *testing.T) {
	whole, cut := savePhoto(t, png.Encode), savePhoto(t, png.Encode)
	if err := os.Truncate(cut, 100); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ model, photo, want string }{
		{colourModel, "main.go", "not a JPEG or a PNG"},
		{colourModel, cut, "cut off"},
		{t.TempDir(), whole, "config.json"},
	} {
		if err := classify(t.Context(), io.Discard, c.model, c.photo); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v: %v", c, err)
		}
	}
}
