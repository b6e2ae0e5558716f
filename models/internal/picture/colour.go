package picture

import (
	"image"
	"image/color"

	"github.com/tenon-ml/tenon/models/internal/picture/jpeg"
)

// fromImage converts as Pillow does, which drops alpha and blends with nothing. Of 16 bits it keeps the top 8.
func fromImage(m image.Image) raster {
	bounds := m.Bounds()
	switch m := m.(type) {
	case *image.Gray:
		return interleaved(bounds, m.Pix, m.Stride, 1, 0)
	case *image.Gray16:
		return interleaved(bounds, m.Pix, m.Stride, 2, 0)
	case *image.NRGBA:
		return interleaved(bounds, m.Pix, m.Stride, 4, 1)
	case *image.NRGBA64:
		return interleaved(bounds, m.Pix, m.Stride, 8, 2)
	case *image.RGBA:
		if m.Opaque() {
			return interleaved(bounds, m.Pix, m.Stride, 4, 1)
		}
	case *image.NYCbCrA:
		return fromImage(&m.YCbCr)
	case *image.YCbCr:
		if bounds.Min == (image.Point{}) {
			return fromJPEG(planesOf(m))
		}
	}
	return raster{bounds.Dx(), bounds.Dy(), func(y int, rgb []byte) {
		for x := range bounds.Dx() {
			rgb[3*x], rgb[3*x+1], rgb[3*x+2] = opaque(m.At(bounds.Min.X+x, bounds.Min.Y+y))
		}
	}}
}

// interleaved reads pixels of so many bytes, whose colours are a step apart.
func interleaved(bounds image.Rectangle, pixels []byte, stride, size, step int) raster {
	return raster{bounds.Dx(), bounds.Dy(), func(y int, rgb []byte) {
		row := pixels[y*stride:]
		for x := range bounds.Dx() {
			rgb[3*x], rgb[3*x+1], rgb[3*x+2] = row[x*size], row[x*size+step], row[x*size+2*step]
		}
	}}
}

func opaque(c color.Color) (r, g, b byte) {
	switch c := c.(type) {
	case color.CMYK:
		return inked(c.C, c.K), inked(c.M, c.K), inked(c.Y, c.K)
	case color.NRGBA:
		return c.R, c.G, c.B
	}
	wide := color.NRGBA64Model.Convert(c).(color.NRGBA64)
	return byte(wide.R >> 8), byte(wide.G >> 8), byte(wide.B >> 8)
}

// inked is the light that an ink and the black leave.
func inked(ink, black byte) byte {
	white := 255 - uint32(black)
	return byte(white - (uint32(ink)*white+127)/255)
}

// clamp is quick for the many values that are in range.
func clamp(v int32) byte {
	if uint32(v) > 255 {
		return byte(^(v >> 31))
	}
	return byte(v)
}

var subsamplings = map[image.YCbCrSubsampleRatio]image.Point{
	image.YCbCrSubsampleRatio444: {1, 1}, image.YCbCrSubsampleRatio440: {1, 2},
	image.YCbCrSubsampleRatio422: {2, 1}, image.YCbCrSubsampleRatio420: {2, 2},
	image.YCbCrSubsampleRatio411: {4, 1}, image.YCbCrSubsampleRatio410: {4, 2},
}

func planesOf(m *image.YCbCr) *jpeg.Image {
	size, cover := m.Rect.Size(), subsamplings[m.SubsampleRatio]
	luma := jpeg.Plane{Samples: m.Y, Stride: m.YStride, Width: size.X, Height: size.Y, Across: 1, Down: 1}
	blue := jpeg.Plane{
		Samples: m.Cb, Stride: m.CStride, Across: cover.X, Down: cover.Y,
		Width: (size.X + cover.X - 1) / cover.X, Height: (size.Y + cover.Y - 1) / cover.Y,
	}
	red := blue
	red.Samples = m.Cr
	return &jpeg.Image{Width: size.X, Height: size.Y, Space: jpeg.YCbCr, Planes: []jpeg.Plane{luma, blue, red}}
}

// planar upsamples a row of each plane, and converts those together.
func planar(m *jpeg.Image, upsample upsampler, convert func(rows [][]byte, rgb []byte)) raster {
	rows, buffers := make([][]byte, len(m.Planes)), make([][]byte, len(m.Planes))
	for i, p := range m.Planes {
		buffers[i] = make([]byte, p.Width*p.Across)
	}
	return raster{m.Width, m.Height, func(y int, rgb []byte) {
		for i, p := range m.Planes {
			rows[i] = p.Samples[y/p.Down*p.Stride:][:p.Width]
			if p.Across*p.Down > 1 {
				// The second nearest row is above an even one, and below an odd one.
				far := min(max(y/2+y%2*2-1, 0), p.Height-1)
				upsample(buffers[i], rows[i], p.Samples[far*p.Stride:][:p.Width], p, y)
				rows[i] = buffers[i][:m.Width]
			}
		}
		convert(rows, rgb)
	}}
}

func fromJPEG(m *jpeg.Image) raster {
	return planar(m, upsampleJPEG, func(rows [][]byte, rgb []byte) {
		if m.Space == jpeg.YCbCr || m.Space == jpeg.YCCK {
			convertFullRange(rows[0], rows[1], rows[2], rgb)
		} else {
			for c := range 3 {
				for x, v := range rows[c%len(rows)] {
					rgb[3*x+c] = v
				}
			}
		}
		if len(rows) < 4 {
			return
		}
		for i, ink := range rgb[:3*m.Width] {
			if m.Space == jpeg.CMYK {
				ink = ^ink
			}
			rgb[i] = inked(ink, ^rows[3][i/3])
		}
	})
}

// convertFullRange is JFIF's formula, in libjpeg's fixed point.
func convertFullRange(luma, blue, red, rgb []byte) {
	const half = 1 << 15
	blue, red = blue[:len(luma)], red[:len(luma)]
	for x := range luma {
		y, cb, cr := int32(luma[x])<<16+half, int32(blue[x])-128, int32(red[x])-128
		pixel := rgb[3*x : 3*x+3 : 3*x+3]
		pixel[0] = clamp((y + 91881*cr) >> 16)
		pixel[1] = clamp((y - 22554*cb - 46802*cr) >> 16)
		pixel[2] = clamp((y + 116130*cb) >> 16)
	}
}

// fromLossyWebP converts BT.601's limited range, in libwebp's fixed point. Package image would take it as full.
func fromLossyWebP(m *image.YCbCr) raster {
	return planar(planesOf(m), upsampleWebP, func(rows [][]byte, rgb []byte) {
		for x, luma := range rows[0] {
			y, u, v := int32(luma)*19077>>8, int32(rows[1][x]), int32(rows[2][x])
			rgb[3*x] = clamp((y + v*26149>>8 - 14234) >> 6)
			rgb[3*x+1] = clamp((y - u*6419>>8 - v*13320>>8 + 8708) >> 6)
			rgb[3*x+2] = clamp((y + u*33050>>8 - 17685) >> 6)
		}
	})
}
