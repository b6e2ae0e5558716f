package picture

import (
	"fmt"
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

// Apply writes a picture to pixels as {3, Height, Width}.
func (pre *Preprocessor) Apply(p Picture, pixels []float32) error {
	width, height := pre.resizedSize(p)
	if max(width, height) > longestResized {
		return fmt.Errorf("the image is too thin: its %d by %d pixels would be resized to %d by %d",
			p.Width, p.Height, width, height)
	}
	rgb := resize(p, pre.resampling(p.Width, width, pre.Width), pre.resampling(p.Height, height, pre.Height))
	count := pre.Width * pre.Height
	for c := range 3 {
		for i := range count {
			pixels[c*count+i] = pre.values[c][rgb[3*i+c]]
		}
	}
	return nil
}

func (pre *Preprocessor) resizedSize(p Picture) (width, height int) {
	switch shortest := pre.resized.Shortest; {
	case shortest > 0 && p.Width <= p.Height:
		return shortest, int(int64(shortest) * int64(p.Height) / int64(p.Width))
	case shortest > 0:
		return int(int64(shortest) * int64(p.Width) / int64(p.Height)), shortest
	case pre.resized.Width > 0:
		return pre.resized.Width, pre.resized.Height
	}
	return p.Width, p.Height
}

func (pre *Preprocessor) resampling(from, to, kept int) resampling {
	if pre.timm {
		return newResampling(pre.filter, pillowBits, from, to, int(math.RoundToEven(float64(to-kept)/2)), kept)
	}
	return newResampling(pre.filter, pre.filter.torchBits(from, to), from, to, (to-kept)/2, kept)
}
