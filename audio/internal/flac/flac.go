// Package flac decodes the frames of FLAC (RFC 9639) into mono samples.
package flac

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tenon-ml/tenon/audio/internal/bitstream"
)

const (
	// mostFrameBytes is nearly twice the largest frame with no compression: 65,535 samples of 8 channels and 33 bits.
	mostFrameBytes = 4 << 20
	readBytes      = 128 << 10

	// mostTries bounds the search for the last frame. Random bytes pass for a frame's header once in 8 MB.
	mostTries = 16
)

// Info is the STREAMINFO block.
type Info struct {
	Rate   int
	Length int64 // in samples, or 0 if the writer did not know

	blockSize, channels, bits int
}

// ParseInfo takes the block's 34 bytes.
func ParseInfo(block []byte) Info {
	fields := binary.BigEndian.Uint64(block[10:])
	return Info{
		Rate: int(fields >> 44), Length: int64(fields & (1<<36 - 1)),
		blockSize: int(binary.BigEndian.Uint16(block[2:])),
		channels:  int(fields>>41&7) + 1, bits: int(fields>>36&31) + 1,
	}
}

// SamplesIn finds the last whole frame, and returns the number of the sample at which it ends.
func (info Info) SamplesIn(frames *io.SectionReader) (samples int64, found bool) {
	twoFrames := 2 * (info.blockSize*info.channels*(info.bits+1)/8 + 1024)
	tail := make([]byte, min(int64(twoFrames), frames.Size()))
	if _, err := frames.ReadAt(tail, frames.Size()-int64(len(tail))); err != nil {
		return 0, false
	}
	d := NewDecoder(nil, info)
	for at, tries := len(tail)-1, 0; at >= 0 && tries < mostTries; at-- {
		if tail[at] != 0xff {
			continue
		}
		r := &bitstream.Reader{Data: tail[at:]}
		h, err := info.readHeader(r)
		if err != nil {
			continue
		}
		tries++
		if d.readFrame(r, h) == nil {
			return h.first + int64(h.size), true
		}
	}
	return 0, false
}

// A Decoder reads the frames that follow the metadata.
type Decoder struct {
	info    Info
	source  io.Reader
	ended   bool
	buffer  []byte
	unread  []byte // the end of buffer
	decoded int64

	channels [8][]int64
	mono     []float32
}

func NewDecoder(source io.Reader, info Info) *Decoder { return &Decoder{info: info, source: source} }

// Next returns one frame's samples, which are valid until the next call, or else io.EOF.
func (d *Decoder) Next() ([]float32, error) {
	const id3v1Bytes = 128
	for d.info.Length == 0 || d.decoded < d.info.Length {
		if d.ended && (len(d.unread) == 0 || len(d.unread) == id3v1Bytes && string(d.unread[:3]) == "TAG") {
			break
		}
		r := &bitstream.Reader{Data: d.unread}
		h, err := d.info.readHeader(r)
		if err == nil {
			err = d.readFrame(r, h)
		}
		switch {
		case err == nil:
			d.unread = d.unread[r.At/8:]
			d.decoded += int64(h.size)
			if d.info.Length != 0 && d.decoded > d.info.Length {
				return nil, fmt.Errorf("the FLAC file has more than the %d samples that it states", d.info.Length)
			}
			return d.mix(h), nil
		case !d.ended && (r.Overrun() || len(d.unread) <= id3v1Bytes):
			// A frame does not state its size, so one that ran past the buffer is read again.
			if err := d.readMore(); err != nil {
				return nil, err
			}
		case r.Overrun():
			return nil, io.ErrUnexpectedEOF
		default:
			return nil, fmt.Errorf("the FLAC frame at sample %d is damaged: %w", d.decoded, err)
		}
	}
	return nil, io.EOF
}

func (d *Decoder) readMore() error {
	if len(d.unread) >= mostFrameBytes {
		return fmt.Errorf("the FLAC frame at sample %d passes the limit of %d MiB", d.decoded, mostFrameBytes>>20)
	}
	want := max(readBytes, 2*len(d.unread))
	d.buffer = slices.Grow(append(d.buffer[:0], d.unread...), want-len(d.unread))
	for len(d.buffer) < want && !d.ended {
		n, err := d.source.Read(d.buffer[len(d.buffer):want])
		d.buffer = d.buffer[:len(d.buffer)+n]
		d.ended = errors.Is(err, io.EOF)
		if err != nil && !d.ended {
			return err
		}
	}
	d.unread = d.buffer
	return nil
}

// mix averages the channels, which for a pair takes only their sum.
func (d *Decoder) mix(h header) []float32 {
	sum := d.channels[0]
	for _, other := range d.channels[1:d.info.channels] {
		for i, x := range other {
			switch h.layout {
			case leftSide:
				sum[i] = 2*sum[i] - x
			case sideRight:
				sum[i] += 2 * x
			case midSide:
				sum[i] = sum[i]<<1 | x&1
			default:
				sum[i] += x
			}
		}
	}
	scale := 1 / float64(int64(d.info.channels)<<(d.info.bits-1))
	d.mono = d.mono[:0]
	for _, x := range sum {
		d.mono = append(d.mono, float32(float64(x)*scale))
	}
	return d.mono
}
