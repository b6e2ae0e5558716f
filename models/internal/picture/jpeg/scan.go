package jpeg

import (
	"errors"
	"fmt"
	"io"
	"slices"
)

// A scan holds a band of coefficients, or one more bit of them, for some components.
type scan struct {
	bitReader
	components  []*component
	first, last uint // the band, in zigzag order
	shift       uint
	refines     bool
	progressive bool
	emptyBlocks int32 // that are still to come, in a run with nothing new in the band
}

// readScanHeader follows B.2.3.
func (d *decoder) readScanHeader(h []byte) (*scan, error) {
	bad := errors.New("bad scan header")
	if len(h) < 6 || len(h) != 4+2*int(h[0]) {
		return nil, bad
	}
	s := &scan{last: 63, progressive: d.progressive}
	if band := h[len(h)-3:]; d.progressive {
		s.first, s.last = uint(band[0]), uint(band[1])
		s.refines, s.shift = band[2]>>4 != 0, uint(band[2]&15)
		if s.first > s.last || s.last > 63 || s.first == 0 && s.last != 0 || s.first != 0 && h[0] != 1 {
			return nil, bad
		}
	}
	for h = h[1 : len(h)-3]; len(h) > 0; h = h[2:] {
		i := slices.IndexFunc(d.components, func(c *component) bool {
			return c.id == h[0] && !slices.Contains(s.components, c)
		})
		if i < 0 || h[1]>>4 > 3 || h[1]&15 > 3 {
			return nil, bad
		}
		c := d.components[i]
		c.dc, c.ac = d.huffman[0][h[1]>>4], d.huffman[1][h[1]&15]
		if c.quant == nil {
			c.quant = d.quant[c.quantTable]
		}
		if c.quant == nil || c.dc == nil && s.first == 0 && !s.refines || c.ac == nil && s.last > 0 {
			return nil, errors.New("a scan uses a table that the file lacks")
		}
		s.components = append(s.components, c)
	}
	return s, nil
}

func (d *decoder) readScan(header []byte) error {
	d.scans++
	if d.scans > mostScans {
		return fmt.Errorf("more than %d scans: %w", mostScans, errors.ErrUnsupported)
	}
	s, err := d.readScanHeader(header)
	if err != nil {
		return err
	}
	across, down := d.unitsAcross, d.unitsDown
	if len(s.components) == 1 {
		across, down = ceilDiv(s.components[0].Width, 8), ceilDiv(s.components[0].Height, 8)
	}
	s.restart(d.rest)
	for unit := range across * down {
		if d.interval > 0 && unit > 0 && unit%d.interval == 0 {
			marker, found := d.nextMarker()
			if !found {
				return io.ErrUnexpectedEOF
			}
			if marker != firstRestart+byte((unit/d.interval-1)%8) {
				return errors.New("a restart marker is missing")
			}
			s.restart(d.rest)
		}
		s.readUnit(unit%across, unit/across)
		d.rest = s.rest
		switch {
		case s.overrun():
			return io.ErrUnexpectedEOF
		case s.damaged:
			return errors.New("bad Huffman code")
		}
	}
	return nil
}

func (s *scan) restart(data []byte) {
	s.bitReader, s.emptyBlocks = bitReader{rest: data}, 0
	for _, c := range s.components {
		c.predictor = 0
	}
}

// readUnit reads a minimum coded unit (A.2).
func (s *scan) readUnit(x, y int) {
	if len(s.components) == 1 {
		s.readBlock(s.components[0], x, y)
		return
	}
	for _, c := range s.components {
		for row := range c.v {
			for column := range c.h {
				s.readBlock(c, x*c.h+column, y*c.v+row)
			}
		}
	}
}

func (s *scan) readBlock(c *component, x, y int) {
	if !s.progressive {
		var b block
		s.readDC(c, &b)
		s.readAC(c, &b, 1)
		c.reconstruct(&b, x, y)
		return
	}
	b := &c.coefficients[y*c.Stride/8+x]
	switch {
	case s.first > 0 && s.refines:
		s.refineAC(c, b)
	case s.first > 0 && s.emptyBlocks > 0:
		s.emptyBlocks--
	case s.first > 0:
		s.readAC(c, b, s.first)
	case !s.refines:
		s.readDC(c, b)
	case s.bit():
		b[0] |= 1 << s.shift
	}
}

func (s *scan) readDC(c *component, b *block) {
	c.predictor += s.signed(s.symbol(c.dc) & 15)
	b[0] = int16(c.predictor << s.shift)
}

// A symbol for an AC coefficient gives the zeros before it, and its size. With no size, it ends the band,
// unless it has this many zeros.
const longestRun = 15

// readAC follows F.2.2.2 and G.1.2.2.
func (s *scan) readAC(c *component, b *block, first uint) {
	for k := first; k <= s.last; k++ {
		symbol := s.symbol(c.ac)
		zeros, size := symbol>>4, symbol&15
		if size == 0 && zeros != longestRun {
			if s.progressive {
				s.emptyBlocks = 1<<zeros + s.take(zeros) - 1
			}
			return
		}
		k += zeros
		if size != 0 {
			b[zigzag[min(k, 63)]&63] = int16(s.signed(size) << (s.shift & 15))
		}
	}
}

// refineAC follows G.1.2.3.
func (s *scan) refineAC(c *component, b *block) {
	k := s.first
	for ; s.emptyBlocks == 0 && k <= s.last; k++ {
		symbol := s.symbol(c.ac)
		zeros, size := symbol>>4, symbol&15
		if size == 0 && zeros != longestRun {
			s.emptyBlocks = 1<<zeros + s.take(zeros)
			break
		}
		value := int16(s.signed(min(size, 1)) << s.shift)
		k = s.correct(b, k, zeros)
		if value != 0 {
			b[zigzag[min(k, 63)]] = value
		}
	}
	if s.emptyBlocks > 0 {
		s.correct(b, k, uint(len(b)))
		s.emptyBlocks--
	}
}

// correct passes so many zeros from position k, and returns the position of the next.
// It reads a bit for each other coefficient on the way.
func (s *scan) correct(b *block, k, zeros uint) uint {
	step := int16(1) << s.shift
	for ; k <= s.last; k++ {
		switch value := &b[zigzag[k]]; {
		case *value == 0 && zeros == 0:
			return k
		case *value == 0:
			zeros--
		case !s.bit():
		case *value > 0:
			*value += step
		default:
			*value -= step
		}
	}
	return k
}
