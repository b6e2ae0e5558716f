package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image"
	_ "image/jpeg"
	_ "image/png"
	"os"

	"github.com/tenon-ml/tenon"
)

// mostPixels refuses a small file that claims a vast picture.
const mostPixels = 1 << 27

func readPhoto(path string) (image.Image, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	header, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("%s is not a JPEG or a PNG: %w", path, err)
	}
	if int64(header.Width)*int64(header.Height) > mostPixels {
		return nil, fmt.Errorf("%s has %d by %d pixels, and the limit is %d in all",
			path, header.Width, header.Height, mostPixels)
	}
	photo, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, fmt.Errorf("%s is damaged or cut off: %w", path, err)
	}
	return photo, nil
}

// preparation is what preprocessor_config.json says of a model's input.
type preparation struct {
	Side   side      `json:"size"`
	Kept   float64   `json:"crop_pct"` // the share of the photo's shorter side
	Mean   []float32 `json:"image_mean"`
	Spread []float32 `json:"image_std"`
}

// side is in pixels. Older files have a number, and newer ones an object.
type side int

func (s *side) UnmarshalJSON(data []byte) error {
	var sizes struct {
		Height   side
		Shortest side `json:"shortest_edge"`
	}
	if json.Unmarshal(data, &sizes) != nil {
		return json.Unmarshal(data, (*int)(s))
	}
	*s = max(sizes.Height, sizes.Shortest)
	return nil
}

var (
	row, column, channel = tenon.Name("row"), tenon.Name("column"), tenon.Name("channel")
	height, width        = tenon.Name("height"), tenon.Name("width")
)

// apply scales the square in the middle of a photo to the model's size, and normalises its colours.
func (p preparation) apply(photo image.Image) tenon.Tensor {
	rows, columns := photo.Bounds().Dy(), photo.Bounds().Dx()
	kept := p.Kept * float64(min(rows, columns))
	return tenon.FromImage(photo, tenon.ImageOptions{DType: tenon.F32}).Named(row, column, channel).
		Dot(resampling(rows, kept, int(p.Side)).Named(height, row), row).
		Dot(resampling(columns, kept, int(p.Side)).Named(width, column), column).
		Sub(tenon.FromSlice(p.Mean).Named(channel)).Div(tenon.FromSlice(p.Spread).Named(channel)).
		Permute(channel, height, width).Unsqueeze(0)
}

// resampling returns the matrix {to, from} that scales the middle of a line of pixels. Its filter is a
// triangle, widened when it shrinks the line so that every pixel counts.
func resampling(from int, kept float64, to int) tenon.Tensor {
	step := kept / float64(to)
	first := (float64(from) - kept + step - 1) / 2
	centres := tenon.Iota(tenon.NewShape(tenon.F32, to, 1), 0).MulScalar(step).AddScalar(first)
	distances := tenon.Iota(tenon.NewShape(tenon.F32, from), 0).Sub(centres).Abs()
	weights := distances.DivScalar(-max(step, 1)).AddScalar(1).Relu()
	return weights.Div(weights.Sum(1, tenon.Keep))
}
