// Package picture turns image files into a model's input, with the same pixels as Pillow and transformers give.
package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/gif"
	"image/png"
	"io"
	"regexp"

	"golang.org/x/image/bmp"
	"golang.org/x/image/webp"

	"github.com/tenon-ml/tenon/models/internal/picture/jpeg"
)

// The limits on an image. A header is checked before any memory is taken for its pixels.
const (
	mostBytes   = 256 << 20
	mostPixels  = 1 << 27
	longestSide = 1 << 16
)

// A raster is an upright image in 8-bit RGB, whose rows are converted as they are read.
// It is for one goroutine at a time.
type raster struct {
	width, height int

	// row writes the 3×Width bytes of a row.
	row func(y int, rgb []byte)
}

type sizeError struct{ width, height int }

func (e sizeError) Error() string {
	if e.width < 1 || e.height < 1 {
		return fmt.Sprintf("the image is empty: it has %d by %d pixels", e.width, e.height)
	}
	return fmt.Sprintf("the image has %d by %d pixels, and the limits are %d a side and %d in all",
		e.width, e.height, longestSide, mostPixels)
}

func checkSize(width, height int) error {
	if min(width, height) < 1 || max(width, height) > longestSide || int64(width)*int64(height) > mostPixels {
		return sizeError{width, height}
	}
	return nil
}

// The formats are told apart by the start of a file, in hexadecimal.
var formats = []struct {
	name   string
	start  *regexp.Regexp
	decode func(data []byte, s *scratch) (raster, error) // nil for one that is only recognised
}{
	{"JPEG", regexp.MustCompile("^ffd8ff"), decodeJPEG},
	{"PNG", regexp.MustCompile("^89504e47"), decodePNG},
	{"WebP", regexp.MustCompile("^52494646.{8}57454250"), decodeWebP},
	{"GIF", regexp.MustCompile("^47494638"), decodeGIF},
	{"BMP", regexp.MustCompile("^424d.{8}00000000"), decodeBMP},
	{"TIFF", regexp.MustCompile("^(49492a00|4d4d002a)"), nil},
	{"HEIC, AVIF or video", regexp.MustCompile("^.{8}66747970"), nil},
}

const signatureBytes = 12

// decode reads an image, and turns it as its EXIF data says. Of an animated PNG or GIF it reads the first frame.
func decode(r io.Reader, s *scratch) (raster, error) {
	start, err := io.ReadAll(io.LimitReader(r, signatureBytes))
	if err != nil {
		return raster{}, err
	}
	if len(start) == 0 {
		return raster{}, errors.New("the file is empty")
	}
	for _, format := range formats {
		if !format.start.MatchString(fmt.Sprintf("%x", start)) {
			continue
		}
		if format.decode == nil {
			return raster{}, fmt.Errorf("a %s file must be converted to JPEG or PNG: %w",
				format.name, errors.ErrUnsupported)
		}
		s.file.Write(start)
		if _, err := s.file.ReadFrom(io.LimitReader(r, mostBytes)); err != nil {
			return raster{}, err
		}
		if s.file.Len() > mostBytes {
			return raster{}, fmt.Errorf("the file is over the limit of %d MiB", mostBytes>>20)
		}
		p, err := format.decode(s.file.Bytes(), s)
		return p, explained(format.name, err)
	}
	return raster{}, errors.New("not a JPEG, PNG, WebP, GIF or BMP image")
}

func explained(format string, err error) error {
	switch {
	case err == nil || errors.As(err, new(sizeError)):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF):
		return fmt.Errorf("the %s file is cut off", format)
	case errors.Is(err, errors.ErrUnsupported):
		return fmt.Errorf("the %s file has %w", format, err)
	}
	return fmt.Errorf("the %s file is damaged or cut off: %w", format, err)
}

func decodeJPEG(data []byte, s *scratch) (raster, error) {
	m, err := jpeg.Decode(data, checkSize, s.take)
	if err != nil {
		return raster{}, err
	}
	return fromJPEG(m).upright(metadata{m.EXIF, m.XMP}.orientation(), s), nil
}

func decodeChecked(
	data []byte, header func(io.Reader) (image.Config, error), decode func(io.Reader) (image.Image, error),
) (image.Image, image.Config, error) {
	c, err := header(bytes.NewReader(data))
	if err != nil {
		return nil, c, err
	}
	if err := checkSize(c.Width, c.Height); err != nil {
		return nil, c, err
	}
	m, err := decode(bytes.NewReader(data))
	if err != nil {
		return nil, c, err
	}
	return m, c, checkSize(m.Bounds().Dx(), m.Bounds().Dy())
}

func decodePNG(data []byte, s *scratch) (raster, error) {
	meta, err := pngMetadata(data)
	if err != nil {
		return raster{}, err
	}
	m, _, err := decodeChecked(data, png.DecodeConfig, png.Decode)
	if err != nil {
		return raster{}, err
	}
	return fromImage(m).upright(meta.orientation(), s), nil
}

func decodeWebP(data []byte, s *scratch) (raster, error) {
	meta, err := webpMetadata(data)
	if err != nil {
		return raster{}, err
	}
	m, _, err := decodeChecked(data, webp.DecodeConfig, webp.Decode)
	if err != nil {
		return raster{}, err
	}
	p := fromImage(m)
	switch m := m.(type) {
	case *image.YCbCr:
		p = fromLossyWebP(m)
	case *image.NYCbCrA:
		p = fromLossyWebP(&m.YCbCr)
	}
	return p.upright(meta.orientation(), s), nil
}

func decodeBMP(data []byte, _ *scratch) (raster, error) {
	m, _, err := decodeChecked(data, bmp.DecodeConfig, bmp.Decode)
	if err != nil {
		return raster{}, err
	}
	return fromImage(m), nil
}

func decodeGIF(data []byte, _ *scratch) (raster, error) {
	m, c, err := decodeChecked(data, gif.DecodeConfig, gif.Decode)
	if err != nil {
		return raster{}, err
	}
	frame := m.(*image.Paletted)
	whole := image.NewPaletted(image.Rect(0, 0, c.Width, c.Height), frame.Palette)
	global, _ := c.ColorModel.(color.Palette)
	for i, entry := range frame.Palette {
		// Package gif blackens the transparent entry. Pillow keeps its colour, and lays the frame on it.
		if entry == (color.RGBA{}) && i < len(global) {
			whole.Palette[i] = global[i]
			whole.Pix = bytes.Repeat([]byte{byte(i)}, len(whole.Pix))
		}
	}
	for y := frame.Rect.Min.Y; y < frame.Rect.Max.Y; y++ {
		x := frame.Rect.Min.X
		copy(whole.Pix[whole.PixOffset(x, y):], frame.Pix[frame.PixOffset(x, y):][:frame.Rect.Dx()])
	}
	return fromImage(whole), nil
}
