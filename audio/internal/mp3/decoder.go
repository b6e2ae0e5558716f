package mp3

import (
	"errors"
	"slices"

	"github.com/tenon-ml/tenon/audio/internal/bitstream"
)

// reservoirBytes is how far back in earlier frames a frame's data may start.
const reservoirBytes = 511

// A Decoder takes the frames of one stream in order. The zero value is ready to use.
type Decoder struct {
	reservoir   []byte
	granules    [2][2]granule // by time and channel
	synthesizer synthesizer
	samples     [2 * lines]float32
}

// Decode takes a whole frame with a valid header. The result is valid until the next call.
func (d *Decoder) Decode(h Header, frame []byte) ([]float32, error) {
	channels, granules := h.channels(), d.granules[:h.Samples()/lines]
	side := &bitstream.Reader{Data: frame[h.sideStart():][:h.SideBytes()]}
	var back int
	var shared [2]int // which scale factors the second granule takes from the first
	if h.isMPEG1() {
		back = side.Bits(9)
		side.At += 7 - 2*channels
		for c := range channels {
			shared[c] = side.Bits(4)
		}
	} else {
		back = side.Bits(8)
		side.At += channels
	}
	d.reservoir = slices.Delete(d.reservoir, 0, max(0, len(d.reservoir)-reservoirBytes))
	start := len(d.reservoir) - back
	d.reservoir = append(d.reservoir, frame[h.sideStart()+h.SideBytes():]...)
	data := &bitstream.Reader{Data: d.reservoir, At: 8 * start}

	for t := range granules {
		pair := &granules[t]
		for c := range channels {
			g := &pair[c]
			if !g.readSide(side, h) {
				return nil, errors.New("its side information is invalid")
			}
			if start < 0 { // the stream was joined late, and the frame stays silent
				continue
			}
			end := data.At + g.bits
			counts, bits := g.factorLayout(h, c == 1 && h.usesIntensity())
			g.readFactors(data, counts, bits, t*shared[c], &granules[0][c])
			g.readSpectrum(data, end)
			g.scale()
		}
		if data.Overrun() {
			return nil, errors.New("it claims more data than it has")
		}
		d.synthesize(h, pair, d.samples[t*lines:])
	}
	return d.samples[:h.Samples()], nil
}

func (d *Decoder) synthesize(h Header, pair *[2]granule, out []float32) {
	left, right := &pair[0], &pair[1]
	if h.usesMidSide() || h.usesIntensity() {
		separate(h, left, right)
	}
	switch {
	case h.channels() == 1:
	case left.blockType == right.blockType && left.kind == right.kind:
		for i := range left.spectrum {
			left.spectrum[i] += right.spectrum[i]
		}
	default:
		d.synthesizer.add(right)
	}
	d.synthesizer.add(left)
	d.synthesizer.finish(out, 1/float32(h.channels()))
}
