package tenon_test

import (
	"fmt"
	"image"
	"image/color"
	"testing"

	"github.com/tenon-ml/tenon"
	"github.com/tenon-ml/tenon/tenontest"
)

func TestFromImageReadsEveryKindOfImage(t *testing.T) {
	bounds, orange := image.Rect(-1, 5, 0, 6), color.NRGBA{R: 255, G: 102, B: 0, A: 255}
	wider := &image.NRGBA{Pix: []byte{9, 9, 9, 9, 200, 100, 50, 1}, Stride: 8, Rect: image.Rect(-2, 5, 0, 6)}
	video := image.NewYCbCr(bounds, image.YCbCrSubsampleRatio444)
	video.Y[0], video.Cb[0], video.Cr[0] = 77, 128, 128
	palette := image.NewPaletted(bounds, color.Palette{orange})
	for name, c := range map[string]struct {
		img  image.Image
		o    tenon.ImageOptions
		want tenon.Tensor
	}{
		"faint, in a larger image": {wider.SubImage(bounds), tenon.ImageOptions{Channels: 4}, listOf[uint8](200, 100, 50, 1)},
		"premultiplied":            {&image.RGBA{Pix: []byte{51, 0, 17, 51}, Stride: 4, Rect: bounds}, tenon.ImageOptions{}, listOf[uint8](255, 0, 85)},
		"deep grey":                {&image.Gray16{Pix: []byte{1, 2}, Stride: 2, Rect: bounds}, tenon.ImageOptions{Channels: 1, DType: tenon.U16}, listOf[uint16](258)},
		"video":                    {video, tenon.ImageOptions{}, listOf[uint8](77, 77, 77)},
		"palette":                  {palette, tenon.ImageOptions{DType: tenon.F64}, listOf(1, 0.4, 0)},
		"palette as grey":          {palette, tenon.ImageOptions{Channels: 1}, listOf[uint8](136)}, // 0.299*255 + 0.587*102
	} {
		t.Run(name, func(t *testing.T) { tenontest.Equal(t, tenon.FromImage(c.img, c.o), c.want.Reshape(1, 1, tenon.Auto)) })
	}
}

func TestImagesSurviveARoundTrip(t *testing.T) {
	for _, dt := range []tenon.DType{tenon.U8, tenon.U16} {
		for _, sizes := range [][]int{{3, 5, 1}, {3, 5, 3}, {17, 2, 4}, {0, 2, 3}, {2, 0, 1}} {
			x := upTo(fmt.Sprint(sizes[0], sizes[1], sizes[2])).Cast(tenon.I32).MulScalar(4099).Cast(dt)
			img, err := tenon.ToImage(x)
			mustSucceed(t, err)
			tenontest.Equal(t, tenon.FromImage(img, tenon.ImageOptions{Channels: sizes[2], DType: dt}), x)
		}
	}
}

func TestToImageLimitsAndRoundsFloats(t *testing.T) {
	img, err := tenon.ToImage(vector(-1, nan32, 0.3, 0.999, 7, inf32).Reshape(2, 3))
	mustSucceed(t, err)
	tenontest.Equal(t, tenon.FromImage(img, tenon.ImageOptions{Channels: 1}), listOf[uint8](0, 0, 76, 255, 255, 255).Reshape(2, 3, 1))
}

func TestBadImagesAreErrors(t *testing.T) {
	small := image.NewGray(image.Rect(0, 0, 2, 2))
	for _, img := range []image.Image{
		nil, (*image.Gray)(nil), image.NewPaletted(small.Rect, nil), &image.Gray{Pix: []byte{1}, Stride: 2, Rect: small.Rect},
		&image.Paletted{Pix: []byte{0, 0, 0, 5}, Stride: 2, Rect: small.Rect, Palette: color.Palette{color.Black}},
	} {
		expectError(t, tenon.FromImage(img, tenon.ImageOptions{}).Err(), tenon.ErrValue)
	}
	expectError(t, tenon.FromImage(image.White, tenon.ImageOptions{}).Err(), tenon.ErrShape, "too many")
	expectError(t, tenon.FromImage(small, tenon.ImageOptions{Channels: 2}).Err(), tenon.ErrShape)
	expectError(t, tenon.FromImage(small, tenon.ImageOptions{DType: tenon.I32}).Err(), tenon.ErrDType)
	for shape, kind := range map[string]error{"4": tenon.ErrShape, "2 2 2": tenon.ErrShape, "2 2 3": tenon.ErrDType} {
		_, err := tenon.ToImage(zerosShaped(shape))
		expectError(t, err, kind)
	}
}
