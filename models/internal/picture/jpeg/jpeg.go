// Package jpeg decodes baseline and progressive JPEG files to the very samples that libjpeg-turbo gives.
//
// The standard lets decoders round differently, and image/jpeg does. That moves a few samples in a hundred by
// one level, which is enough to show in a model's results. Section numbers are those of ITU-T T.81.
package jpeg

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// mostScans bounds the work that a small progressive file can ask for. Encoders write about ten.
const mostScans = 100

// A Space says what an image's planes hold.
type Space int

// In CMYK and YCCK the inks are inverted, as Adobe writes them.
const (
	Grey Space = iota
	YCbCr
	RGB
	CMYK
	YCCK
)

// An Image is a file's samples, before upsampling and the conversion of colours.
type Image struct {
	Width, Height int
	Space         Space
	Planes        []Plane
	EXIF          []byte // a TIFF structure, or nil
	XMP           []byte
}

// A Plane is one component. Each of its samples covers Across by Down pixels.
type Plane struct {
	Samples               []byte
	Stride, Width, Height int
	Across, Down          int
}

// The markers of table B.1.
const (
	baselineFrame    = 0xc0
	extendedFrame    = 0xc1
	progressiveFrame = 0xc2
	huffmanTables    = 0xc4
	lastFrame        = 0xcf
	firstRestart     = 0xd0
	startOfImage     = 0xd8
	endOfImage       = 0xd9
	startOfScan      = 0xda
	quantTables      = 0xdb
	restartInterval  = 0xdd
	appJFIF          = 0xe0
	appEXIF          = 0xe1
	appAdobe         = 0xee
)

type component struct {
	Plane
	id, quantTable byte
	h, v           int        // blocks in each unit of an interleaved scan
	quant          *[64]int32 // as it was at the component's first scan
	coefficients   []block    // of a progressive image
	dc, ac         *huffman
	predictor      int32
}

type decoder struct {
	Image
	rest      []byte
	checkSize func(width, height int) error
	allocate  func(size int) []byte

	components             []*component
	unitsAcross, unitsDown int
	progressive            bool
	quant                  [4]*[64]int32
	huffman                [2][4]*huffman
	interval, scans        int
	jfif                   bool
	adobeTransform         int // or -1
}

// Decode reads a whole file. It calls checkSize before it asks for the samples' memory, which need not be zero.
// The error for a file that ends early is [io.ErrUnexpectedEOF].
func Decode(data []byte, checkSize func(width, height int) error, allocate func(size int) []byte) (*Image, error) {
	d := &decoder{rest: data, checkSize: checkSize, allocate: allocate, adobeTransform: -1}
	for {
		marker, found := d.nextMarker()
		switch {
		case !found && (d.progressive || !d.complete()):
			return nil, io.ErrUnexpectedEOF
		case !found || marker == endOfImage:
			return d.finish()
		case marker >= firstRestart && marker <= startOfImage:
			continue // these have no segment
		}
		if len(d.rest) < 2 {
			return nil, io.ErrUnexpectedEOF
		}
		length := max(int(binary.BigEndian.Uint16(d.rest)), 2)
		if length > len(d.rest) {
			return nil, io.ErrUnexpectedEOF
		}
		segment := d.rest[2:length]
		d.rest = d.rest[length:]
		if err := d.read(marker, segment); err != nil {
			return nil, err
		}
	}
}

// nextMarker skips the padding that some cameras leave between segments.
func (d *decoder) nextMarker() (marker byte, found bool) {
	for i := 0; i+1 < len(d.rest); i++ {
		if marker = d.rest[i+1]; d.rest[i] == 0xff && marker != 0 && marker != 0xff {
			d.rest = d.rest[i+2:]
			return marker, true
		}
	}
	return 0, false
}

func (d *decoder) read(marker byte, segment []byte) error {
	switch {
	case marker == baselineFrame || marker == extendedFrame || marker == progressiveFrame:
		d.progressive = marker == progressiveFrame
		return d.readFrame(segment)
	case marker == huffmanTables:
		return d.readHuffmanTables(segment)
	case marker > progressiveFrame && marker <= lastFrame:
		return fmt.Errorf("arithmetic, lossless or hierarchical coding: %w", errors.ErrUnsupported)
	case marker == quantTables:
		return d.readQuantTables(segment)
	case marker == startOfScan:
		return d.readScan(segment)
	case marker == restartInterval && len(segment) == 2:
		d.interval = int(binary.BigEndian.Uint16(segment))
	case marker == appJFIF && bytes.HasPrefix(segment, []byte("JFIF\x00")):
		d.jfif = true
	case marker == appEXIF && d.EXIF == nil && bytes.HasPrefix(segment, []byte("Exif\x00\x00")):
		d.EXIF = segment[6:]
	case marker == appEXIF && bytes.HasPrefix(segment, []byte("http://ns.adobe.com/xap/1.0/\x00")):
		d.XMP = segment
	case marker == appAdobe && len(segment) >= 12 && bytes.HasPrefix(segment, []byte("Adobe")):
		d.adobeTransform = int(segment[11])
	}
	return nil
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// readFrame follows B.2.2.
func (d *decoder) readFrame(s []byte) error {
	switch {
	case d.components != nil || len(s) < 6 || len(s) != 6+3*int(s[5]):
		return errors.New("bad frame header")
	case s[0] != 8:
		return fmt.Errorf("%d bits a sample: %w", s[0], errors.ErrUnsupported)
	case s[5] != 1 && s[5] != 3 && s[5] != 4:
		return fmt.Errorf("%d components: %w", s[5], errors.ErrUnsupported)
	}
	d.Height, d.Width = int(binary.BigEndian.Uint16(s[1:])), int(binary.BigEndian.Uint16(s[3:]))
	if err := d.checkSize(d.Width, d.Height); err != nil {
		return err
	}
	mostH, mostV := 1, 1
	for s = s[6:]; len(s) > 0; s = s[3:] {
		c := &component{id: s[0], h: int(s[1] >> 4), v: int(s[1] & 15), quantTable: s[2]}
		if c.h < 1 || c.h > 4 || c.v < 1 || c.v > 4 || c.quantTable > 3 {
			return errors.New("bad component in the frame header")
		}
		mostH, mostV = max(mostH, c.h), max(mostV, c.v)
		d.components = append(d.components, c)
	}
	d.unitsAcross, d.unitsDown = ceilDiv(d.Width, 8*mostH), ceilDiv(d.Height, 8*mostV)
	// Each block of the finest component takes at least a bit.
	if d.Width*d.Height/64/8 > len(d.rest) {
		return io.ErrUnexpectedEOF
	}
	for _, c := range d.components {
		if mostH%c.h != 0 || mostV%c.v != 0 {
			return fmt.Errorf("fractional subsampling: %w", errors.ErrUnsupported)
		}
		c.Across, c.Down = mostH/c.h, mostV/c.v
		c.Width, c.Height = ceilDiv(d.Width, c.Across), ceilDiv(d.Height, c.Down)
		c.Stride = 8 * c.h * d.unitsAcross
		c.Samples = d.allocate(c.Stride * 8 * c.v * d.unitsDown)
		if d.progressive {
			c.coefficients = make([]block, len(c.Samples)/64)
		}
	}
	return nil
}

// readQuantTables follows B.2.4.1.
func (d *decoder) readQuantTables(s []byte) error {
	for len(s) > 0 {
		size, index := int(s[0]>>4)+1, s[0]&15
		if size > 2 || index > 3 || len(s) < 1+64*size {
			return errors.New("bad quantisation table")
		}
		table := new([64]int32)
		for i, place := range zigzag {
			for _, b := range s[1+i*size:][:size] {
				table[place] = table[place]<<8 | int32(b)
			}
		}
		d.quant[index], s = table, s[1+64*size:]
	}
	return nil
}

// complete reports whether every component has had a scan.
func (d *decoder) complete() bool {
	for _, c := range d.components {
		if c.quant == nil {
			return false
		}
	}
	return d.components != nil
}

func (d *decoder) finish() (*Image, error) {
	if !d.complete() {
		return nil, errors.New("a component has no data")
	}
	result := d.Image // a copy, so that the coefficients can go
	result.Space = d.space()
	for _, c := range d.components {
		for i := range c.coefficients {
			c.reconstruct(&c.coefficients[i], i%(c.Stride/8), i/(c.Stride/8))
		}
		result.Planes = append(result.Planes, c.Plane)
	}
	return &result, nil
}

// space guesses as libjpeg does, since the standard leaves colour to the application.
func (d *decoder) space() Space {
	c := d.components
	switch {
	case len(c) == 1:
		return Grey
	case len(c) == 4 && d.adobeTransform > 0:
		return YCCK
	case len(c) == 4:
		return CMYK
	case d.jfif || d.adobeTransform > 0:
		return YCbCr
	case d.adobeTransform == 0 || c[0].id == 'R' && c[1].id == 'G' && c[2].id == 'B':
		return RGB
	}
	return YCbCr
}
