package plot

import (
	"bytes"
	"image"
	"image/color"
	"image/png"
	"math"
	"os"
	"path/filepath"
	"testing"
)

func hasColor(picture image.Image, area image.Rectangle, want color.Color) bool {
	for y := area.Min.Y; y < area.Max.Y; y++ {
		for x := area.Min.X; x < area.Max.X; x++ {
			if color.RGBAModel.Convert(picture.At(x, y)) == color.RGBAModel.Convert(want) {
				return true
			}
		}
	}
	return false
}

func TestThePlotHasLabelsAndACurve(t *testing.T) {
	nan, inf := float32(math.NaN()), float32(math.Inf(1))
	for name, c := range map[string]struct {
		losses []float32
		curve  bool
	}{
		"falling":    {[]float32{2.3, 1, 0.5, 0.4}, true},
		"one step":   {[]float32{1}, true},
		"zero":       {[]float32{0, 0}, true},
		"diverged":   {[]float32{1, math.MaxFloat32, inf, nan}, true},
		"not finite": {[]float32{nan, inf}, false},
		"no steps":   {nil, false},
	} {
		path := filepath.Join(t.TempDir(), "loss.png")
		mustSucceed(t, Losses(path, c.losses))
		file, err := os.ReadFile(path)
		mustSucceed(t, err)
		picture, err := png.Decode(bytes.NewReader(file))
		mustSucceed(t, err)
		if got := hasColor(picture, pictureBounds, curveColor); got != c.curve {
			t.Errorf("%s: has a curve: %v, want %v", name, got, c.curve)
		}
		beside := image.Rect(0, plotArea.Min.Y, plotArea.Min.X, plotArea.Max.Y)
		below := image.Rect(plotArea.Min.X, plotArea.Max.Y+1, plotArea.Max.X, pictureBounds.Max.Y)
		if !hasColor(picture, beside, color.Black) || !hasColor(picture, below, color.Black) {
			t.Errorf("%s: an axis has no labels", name)
		}
	}
}

func TestScalesEndOnRoundNumbers(t *testing.T) {
	for highest, want := range map[float64]scale{0: {0.1, 10}, 2.3: {0.5, 5}, 1875: {200, 10}, 9380: {1000, 10}} {
		got := scaleFor(highest)
		if got.intervals != want.intervals || math.Abs(got.interval/want.interval-1) > 1e-9 {
			t.Errorf("the scale for %v is %v, want %v", highest, got, want)
		}
	}
}

func mustSucceed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
