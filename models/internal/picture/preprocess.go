package picture

import (
	"fmt"
	"image"
	"io"
	"math"
)

// longestResized refuses a sliver that would be stretched to millions of pixels before its middle is cropped.
const longestResized = 1 << 20

// A Preprocessor resizes a picture, crops its middle, and normalises its colours. It is safe for many goroutines.
type Preprocessor struct {
	Width, Height int // of the result

	resized size // zero to leave the picture as it is
	filter  Filter
	timm    bool // which resizes with Pillow where transformers uses torchvision, and centres a crop differently
	values  [3][256]float32
}

// Read decodes a file into pixels, as {3, Height, Width}.
func (pre *Preprocessor) Read(r io.Reader, pixels []float32) error {
	s := newScratch()
	defer s.release()
	p, err := decode(r, s)
	if err != nil {
		return err
	}
	return pre.apply(p, pixels, s)
}

// Convert is Read for an image that is already decoded.
func (pre *Preprocessor) Convert(m image.Image, pixels []float32) error {
	if err := checkSize(m.Bounds().Dx(), m.Bounds().Dy()); err != nil {
		return err
	}
	s := newScratch()
	defer s.release()
	return pre.apply(fromImage(m), pixels, s)
}

func (pre *Preprocessor) apply(p raster, pixels []float32, s *scratch) error {
	width, height := pre.resizedSize(p)
	if max(width, height) > longestResized {
		return fmt.Errorf("the image is too thin: its %d by %d pixels would be resized to %d by %d",
			p.width, p.height, width, height)
	}
	rgb := resize(p, pre.resampling(p.width, width, pre.Width), pre.resampling(p.height, height, pre.Height), s)
	count := pre.Width * pre.Height
	for c := range 3 {
		for i := range count {
			pixels[c*count+i] = pre.values[c][rgb[3*i+c]]
		}
	}
	return nil
}

func (pre *Preprocessor) resizedSize(p raster) (width, height int) {
	switch shortest := pre.resized.Shortest; {
	case shortest > 0 && p.width <= p.height:
		return shortest, int(int64(shortest) * int64(p.height) / int64(p.width))
	case shortest > 0:
		return int(int64(shortest) * int64(p.width) / int64(p.height)), shortest
	case pre.resized.Width > 0:
		return pre.resized.Width, pre.resized.Height
	}
	return p.width, p.height
}

func (pre *Preprocessor) resampling(from, to, kept int) resampling {
	if pre.timm {
		return newResampling(pre.filter, pillowBits, from, to, int(math.RoundToEven(float64(to-kept)/2)), kept)
	}
	return newResampling(pre.filter, pre.filter.torchBits(from, to), from, to, (to-kept)/2, kept)
}
