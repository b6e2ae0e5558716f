package picture

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"regexp"
)

// metadata is where a file may say which way is up.
type metadata struct{ exif, xmp []byte }

// pngMetadata goes through all the chunks, which also finds a cut before any is inflated.
func pngMetadata(data []byte) (m metadata, err error) {
	const signature, framing = 8, 12
	for rest := data[min(signature, len(data)):]; len(rest) >= framing; {
		size := int64(binary.BigEndian.Uint32(rest))
		if size > int64(len(rest)-framing) {
			break
		}
		switch name, body := string(rest[4:8]), rest[8:][:size]; {
		case name == "eXIf":
			m.exif = body
		case name == "iTXt" && bytes.HasPrefix(body, []byte("XML:com.adobe.xmp\x00")):
			m.xmp = body
		case name == "IEND":
			return m, nil
		}
		rest = rest[framing+size:]
	}
	return m, io.ErrUnexpectedEOF
}

// webpMetadata also checks the size of the frame, which need not be that of the canvas.
func webpMetadata(data []byte) (m metadata, err error) {
	const framing, sideBits, sideMask = 8, 14, 1<<14 - 1
	end := framing + int64(binary.LittleEndian.Uint32(data[4:]))
	if end > int64(len(data)) {
		return m, io.ErrUnexpectedEOF
	}
	for rest := data[min(signatureBytes, end):end]; len(rest) >= framing && err == nil; {
		size := int64(binary.LittleEndian.Uint32(rest[4:]))
		if size > int64(len(rest)-framing) {
			return m, io.ErrUnexpectedEOF
		}
		switch name, body := string(rest[:4]), rest[framing:][:size]; {
		case name == "EXIF":
			m.exif = body
		case name == "XMP ":
			m.xmp = body
		case name == "ANIM":
			err = fmt.Errorf("an animation: %w", errors.ErrUnsupported)
		case name == "VP8 " && size >= 10:
			sides := binary.LittleEndian.Uint32(body[6:])
			err = checkSize(int(sides&sideMask), int(sides>>16&sideMask))
		case name == "VP8L" && size >= 5:
			sides := binary.LittleEndian.Uint32(body[1:])
			err = checkSize(int(sides&sideMask)+1, int(sides>>sideBits&sideMask)+1)
		}
		rest = rest[min(framing+size+size%2, int64(len(rest))):]
	}
	return m, err
}

var xmpOrientation = regexp.MustCompile(`tiff:Orientation(?:="|>)([0-9])`)

// orientation prefers EXIF to XMP, as Pillow does. It is 0 if neither has one.
func (m metadata) orientation() int {
	tag := exifOrientation(m.exif)
	if match := xmpOrientation.FindSubmatch(m.xmp); tag == 0 && match != nil {
		return int(match[1][0] - '0')
	}
	return tag
}

// exifOrientation takes data that cannot be read as none, as viewers do.
func exifOrientation(exif []byte) int {
	const header, entryBytes, orientationTag, longType = 8, 12, 0x0112, 4
	exif = bytes.TrimPrefix(exif, []byte("Exif\x00\x00"))
	if len(exif) < header {
		return 0
	}
	var order binary.ByteOrder = binary.BigEndian
	if exif[0] == 'I' {
		order = binary.LittleEndian
	}
	directory := int64(order.Uint32(exif[4:]))
	if directory+2 > int64(len(exif)) {
		return 0
	}
	count, entries := order.Uint16(exif[directory:]), exif[directory+2:]
	for i := range min(int(count), len(entries)/entryBytes) {
		switch entry := entries[i*entryBytes:]; {
		case order.Uint16(entry) != orientationTag:
		case order.Uint16(entry[2:]) == longType:
			return int(order.Uint32(entry[8:]))
		default:
			return int(order.Uint16(entry[8:]))
		}
	}
	return 0
}

// A turn mirrors the stored picture, and then perhaps swaps its axes.
type turn struct{ mirrorX, mirrorY, swap bool }

var turns = map[int]turn{
	2: {mirrorX: true},
	3: {mirrorX: true, mirrorY: true},
	4: {mirrorY: true},
	5: {swap: true},
	6: {mirrorY: true, swap: true},
	7: {mirrorX: true, mirrorY: true, swap: true},
	8: {mirrorX: true, swap: true},
}

// upright undoes an EXIF orientation.
func (p raster) upright(orientation int, s *scratch) raster {
	t, turned := turns[orientation]
	if !turned {
		return p
	}
	// These are the distances in the result between the stored pixels.
	width, height, stepX, stepY := p.width, p.height, 3, 3*p.width
	if t.swap {
		width, height, stepX, stepY = p.height, p.width, 3*p.height, 3
	}
	origin := 0
	if t.mirrorX {
		origin, stepX = origin+(p.width-1)*stepX, -stepX
	}
	if t.mirrorY {
		origin, stepY = origin+(p.height-1)*stepY, -stepY
	}
	pixels, row := s.take(3*width*height), make([]byte, 3*p.width)
	for y := range p.height {
		p.row(y, row)
		for x := range p.width {
			*(*[3]byte)(pixels[origin+y*stepY+x*stepX:]) = [3]byte(row[3*x:])
		}
	}
	return raster{width, height, func(y int, rgb []byte) { copy(rgb, pixels[3*width*y:][:3*width]) }}
}
