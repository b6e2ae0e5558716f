package tenon

import (
	"cmp"
	"image"
	"image/color"
	"math"
	"reflect"
	"runtime"

	"github.com/tenon-ml/tenon/internal/base/dtype"
	"github.com/tenon-ml/tenon/internal/base/fault"
	"github.com/tenon-ml/tenon/internal/graph/ir"
	"github.com/tenon-ml/tenon/internal/runtime/memory"
)

// ImageOptions are the choices of [FromImage]. The zero value gives red, green and blue as U8.
type ImageOptions struct {
	// Channels is 1 for grey, 3 for red, green and blue, or 4 for those and alpha.
	Channels int
	// DType is U8, U16, or a float type, whose values run from 0 to 1.
	DType DType
}

// FromImage copies an image into a tensor with the axes height, width and channel, which have
// no names. The colours are not premultiplied by alpha.
func FromImage(img image.Image, o ImageOptions) Tensor {
	return record("FromImage", func() Tensor {
		if v := reflect.ValueOf(img); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
			fault.Raise(ErrValue, "the image is nil")
		}
		channels, dt, bounds := cmp.Or(o.Channels, 3), cmp.Or(o.DType, U8), img.Bounds()
		requireImageFormat(channels, dt)
		s := unnamedShape(U16, []int{max(bounds.Dy(), 0), max(bounds.Dx(), 0), channels})
		if dt == U8 {
			s.dtype = U8
		}
		buffer, err := memory.New(s.Bytes())
		if err != nil {
			panic(err)
		}
		if dt == U8 {
			readPixels(buffer.Bytes, img, channels, 8)
		} else {
			readPixels(memory.As[uint16](buffer.Bytes), img, channels, 0)
		}
		t := fromBuffer(s, buffer)
		if dt == s.dtype {
			return t
		}
		levels := ir.NewCast(t.node, dt.checked().Accumulator())
		return t.with(ir.NewCast(ir.ApplyConst(ir.Div, levels, math.MaxUint16), dt.checked()))
	})
}

func requireImageFormat(channels int, dt DType) {
	if channels != 1 && channels != 3 && channels != 4 {
		fault.Raise(ErrShape, "an image has 1, 3 or 4 channels, not %d", channels)
	}
	if dt != U8 && dt != U16 && !dt.checked().Is(dtype.Float) {
		fault.Raise(ErrDType, "an image's type is u8, u16 or a float, not %v", dt)
	}
}

// readPixels writes 16-bit samples, less their lowest shift bits.
func readPixels[T uint8 | uint16](to []T, img image.Image, channels, shift int) {
	defer refuseBrokenImage()
	bounds := img.Bounds()
	at := pixelReader(img)
	for y := bounds.Min.Y; y < bounds.Max.Y && len(to) > 0; y++ {
		for x := bounds.Min.X; x < bounds.Max.X; x++ {
			c := at(x, y)
			samples := [...]uint16{c.R, c.G, c.B, c.A}
			if channels == 1 {
				luma := 19595*uint32(c.R) + 38470*uint32(c.G) + 7471*uint32(c.B) // ITU-R BT.601, in 16-bit fixed point
				samples[0] = uint16((luma + 1<<15) >> 16)
			}
			for i, sample := range samples[:channels] {
				to[i] = T(sample >> shift)
			}
			to = to[channels:]
		}
	}
}

// refuseBrokenImage recovers from an image whose pixels or palette are shorter than it says.
func refuseBrokenImage() {
	switch r := recover().(type) {
	case nil:
	case runtime.Error:
		fault.Raise(ErrValue, "the image cannot be read: %v", r)
	default:
		panic(r)
	}
}

// pixelReader reads opaque pixels without allocating, and never premultiplies a colour that is not stored so.
func pixelReader(img image.Image) func(x, y int) color.NRGBA64 {
	direct, _ := img.(image.RGBA64Image)
	return func(x, y int) color.NRGBA64 {
		if direct != nil {
			if c := direct.RGBA64At(x, y); c.A == math.MaxUint16 {
				return color.NRGBA64(c)
			}
		}
		c := img.At(x, y)
		if c, ok := c.(color.NRGBA); ok {
			widen := func(sample uint8) uint16 { return uint16(sample) * 0x101 }
			return color.NRGBA64{R: widen(c.R), G: widen(c.G), B: widen(c.B), A: widen(c.A)}
		}
		if c == nil {
			fault.Raise(ErrValue, "the image has no colour at (%d, %d)", x, y)
		}
		straight, _ := color.NRGBA64Model.Convert(c).(color.NRGBA64)
		return straight
	}
}

// ToImage evaluates a tensor with the axes height, width and perhaps channel, as [FromImage] gives
// them. One channel makes an [image.Gray], and three or four an [image.NRGBA]; U16 makes their 16-bit
// forms. Floats are limited to between 0 and 1 and rounded to 8 bits, with NaN as 0.
func ToImage(t Tensor) (image.Image, error) {
	samples := record("ToImage", func() Tensor { return imageSamples(t) }, t)
	pix, err := Bytes(samples)
	if err != nil {
		return nil, err
	}
	deep, grey := samples.DType() == U16, samples.Size(2) == 1
	bounds, stride := image.Rect(0, 0, samples.Size(1), samples.Size(0)), samples.Size(1)*samples.Size(2)
	for i := 0; deep && i < len(pix); i += 2 {
		pix[i], pix[i+1] = pix[i+1], pix[i] // images are big-endian
	}
	switch {
	case deep && grey:
		return &image.Gray16{Pix: pix, Stride: 2 * stride, Rect: bounds}, nil
	case deep:
		return &image.NRGBA64{Pix: pix, Stride: 2 * stride, Rect: bounds}, nil
	case grey:
		return &image.Gray{Pix: pix, Stride: stride, Rect: bounds}, nil
	}
	return &image.NRGBA{Pix: pix, Stride: stride, Rect: bounds}, nil
}

// imageSamples returns t as U8 or U16, with one channel or four.
func imageSamples(t Tensor) Tensor {
	x := t.node
	if t.Rank() == 2 {
		x = ir.NewReshape(x, []int{x.Dims[0], x.Dims[1], 1})
	}
	if x.Rank() != 3 {
		fault.Raise(ErrShape, "an image has the axes height, width and perhaps channel, not %v", *t.shape)
	}
	requireImageFormat(x.Dims[2], t.DType())
	if x.DType.Is(dtype.Float) {
		x = ir.NewCast(ir.Apply(ir.Round, ir.ApplyConst(ir.Mul, ir.Widen(x), math.MaxUint8)), dtype.U8)
	}
	if x.Dims[2] == 3 {
		x = ir.Pad(x, identityOf(ir.Min, x.DType), 2, 0, 1, 0)
	}
	return newTensor(x, unnamedShape(DType(x.DType), x.Dims))
}
