package main

import (
	"bytes"
	"context"
	"image"
	"image/color"
	"image/jpeg"
	"io"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/bench/internal/wire"
	"github.com/tenon-ml/tenon/models/vision"
)

// photoWorkloads go from the bytes of JPEG files to a vector for each.
var photoWorkloads = []workload{
	photos("photos-vit", "google/vit-base-patch16-224", 8, 640, 480),
	photos("photos-dinov2", "facebook/dinov2-small", 8, 640, 480),
	photos("photos-resnet50", "microsoft/resnet-50", 8, 640, 480),
	photos("photos-resnet50-12mp", "microsoft/resnet-50", 2, 4000, 3000),
}

func photos(name, model string, count, width, height int) workload {
	inputs := slices.Repeat([]filler{photo(width, height)}, count)
	return workload{name: name, program: "photos", model: model, apart: true, inputs: inputs}
}

// photo draws waves under grain, which compress about as well as a camera's pictures do.
func photo(width, height int) filler {
	return func(random *rand.Rand) wire.Array {
		m, period := image.NewRGBA(image.Rect(0, 0, width, height)), 20+40*random.Float64()
		for y := range height {
			for x := range width {
				grain := 116 + 24*random.Float64()
				wave := func(along int) uint8 { return uint8(grain + 100*math.Sin(float64(along)/period)) }
				m.SetRGBA(x, y, color.RGBA{R: wave(x), G: wave(y), B: wave(x + y), A: 255})
			}
		}
		var file bytes.Buffer
		_ = jpeg.Encode(&file, m, &jpeg.Options{Quality: 85}) // a buffer takes any write
		values := make([]int64, file.Len())
		for i, b := range file.Bytes() {
			values[i] = int64(b)
		}
		return wire.Array{Sizes: []int{len(values)}, Ints: values}
	}
}

func loadPhotos(task wire.Task, inputs, _ []tenon.Tensor) (wire.Variant, error) {
	files := make([][]byte, len(inputs))
	for i, input := range inputs {
		var err error
		files[i], err = tenon.Data[uint8](input.Cast(tenon.U8))
		if err != nil {
			return wire.Variant{}, err
		}
	}
	model, err := vision.Load(context.Background(), task.Model, vision.Options{})
	return variantOf(func() (tenon.Tensor, error) {
		readers := make([]io.Reader, len(files))
		for i, file := range files {
			readers[i] = bytes.NewReader(file)
		}
		vectors, err := model.Embed(context.Background(), vision.Readers(readers...))
		return tenon.Wrap(slices.Concat(vectors...), len(vectors), model.Width()), err
	}), err
}
