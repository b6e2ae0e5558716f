package audio

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/tenon-ml/tenon/audio/internal/mp3"
)

const (
	// decoderDelay is the samples by which any decoder's filters lag, on top of the encoder's own delay.
	decoderDelay = 529

	// framesToConfirm must follow each other to count as audio after other bytes, since a header is easily imitated.
	framesToConfirm = 4
	lookAhead       = 8 << 10 // which holds that many

	mostLeadingBytes = 1 << 20  // before the first frame, other than tags
	mostStrayBytes   = 16 << 20 // in all, which leaves room for an APE tag with a picture
	id3v1Bytes       = 128
)

func openMP3(in *input) (stream, error) {
	s := stream{length: unknown}
	frames := &mp3Frames{in: in}
	if _, err := frames.find(); err != nil {
		return s, err
	}
	s.rate = frames.rate
	if in.whole != nil {
		// Only a walk over the frames tells the length for certain, and it takes little next to decoding.
		rest := io.NewSectionReader(in.whole, in.header, in.whole.Size()-in.header)
		walk := &mp3Frames{in: &input{Reader: bufio.NewReaderSize(rest, bufferBytes)}, rate: s.rate}
		var err error
		s.length, err = walk.count(in.longest.Seconds() * float64(s.rate))
		if err != nil {
			return s, err
		}
	}
	decoder := new(mp3.Decoder)
	s.decode = func() ([]float32, error) {
		f, err := frames.next()
		if err != nil {
			return nil, err
		}
		samples, err := decoder.Decode(f.header, f.data)
		if err != nil {
			return nil, fmt.Errorf("the MP3 frame before sample %d is damaged: %w", frames.position, err)
		}
		return samples[f.from:f.to], nil
	}
	return s, nil
}

// mp3Frames finds the frames among tags, and trims what the encoder added. Files may have been joined end to end.
type mp3Frames struct {
	in    *input
	rate  int // 0 before the first frame
	stray int

	// These count samples since the last summary frame.
	position, stated   int64
	delayEnd, padStart int64
}

// An mp3Frame is valid until the next is read.
type mp3Frame struct {
	header   mp3.Header
	data     []byte
	from, to int64 // the samples to keep
}

// count returns the number of samples, or any that is more than limit.
func (m *mp3Frames) count(limit float64) (samples int64, err error) {
	for float64(samples) <= limit && err == nil {
		var f mp3Frame
		f, err = m.next()
		samples += f.to - f.from
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return samples, err
}

func (m *mp3Frames) next() (mp3Frame, error) {
	for {
		h, err := m.find()
		if errors.Is(err, io.EOF) && m.position < m.padStart {
			err = cutOff("it has %d of its %d samples", m.position, m.padStart)
		}
		if err != nil {
			return mp3Frame{}, err
		}
		data, err := m.in.Peek(h.Bytes())
		if errors.Is(err, io.EOF) {
			err = cutOff("it ends inside a frame")
		}
		if err != nil {
			return mp3Frame{}, err
		}
		if m.readSummary(h, data) {
			if err := m.in.skip(int64(len(data))); err != nil {
				return mp3Frame{}, err
			}
			continue
		}
		size := int64(h.Samples())
		f := mp3Frame{header: h, data: data, from: min(max(m.delayEnd-m.position, 0), size), to: size}
		if m.position < m.stated {
			f.to = min(max(m.padStart-m.position, f.from), size)
		}
		m.position += size
		if f.from == f.to { // so that frames which are all trimmed count against some limit
			m.stray += len(data)
		}
		_, err = m.in.Discard(len(data))
		return f, err
	}
}

// readSummary reports whether a frame is a Xing, Info or VBRI header, which has no sound. It notes the length there,
// and the delay and padding in LAME's extension.
func (m *mp3Frames) readSummary(h mp3.Header, frame []byte) bool {
	const vbriAt, gapAt = 36, 21
	xing := frame[mp3.HeaderBytes+h.SideBytes():]
	isXing := hasPrefix(xing, "Xing", "Info") && len(xing) >= 12
	if !isXing && !hasPrefix(frame[min(vbriAt, len(frame)):], "VBRI\x00\x01") {
		return false
	}
	m.position, m.stated, m.delayEnd, m.padStart = 0, 0, 0, 0
	if !isXing {
		return true
	}
	flags, lameAt := xing[7], 8
	for bit, size := range []int{4, 4, 100, 4} { // the counts of frames and bytes, an index, and the quality
		lameAt += size * int(flags>>bit&1)
	}
	// Encoders differ on whether this frame is counted.
	stated := int64(flags&1) * int64(binary.BigEndian.Uint32(xing[8:])) * int64(h.Samples())
	m.padStart = stated - int64(h.Samples())
	if len(xing) >= lameAt+gapAt+3 && hasPrefix(xing[lameAt:], "LAME", "Lavf", "Lavc") {
		gaps := int64(binary.BigEndian.Uint32(xing[lameAt+gapAt-1:]))
		m.stated = stated
		m.delayEnd = gaps>>12&0xfff + decoderDelay
		m.padStart = stated - max(0, gaps&0xfff-decoderDelay)
	}
	return true
}

func hasPrefix(data []byte, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) })
}

func headerAt(data []byte) mp3.Header {
	if len(data) < mp3.HeaderBytes {
		return 0
	}
	return mp3.Header(binary.BigEndian.Uint32(data))
}

// startsFrames reports whether several frames follow each other. If mayEnd, a single one before the end will do.
func startsFrames(data []byte, mayEnd bool) bool {
	first := headerAt(data)
	for range framesToConfirm {
		h := headerAt(data)
		if !h.Valid() || h.Rate() != first.Rate() {
			return false
		}
		data = data[min(h.Bytes(), len(data)):]
		if mayEnd && (len(data) < mp3.HeaderBytes || hasPrefix(data, "TAG", "ID3", "APETAGEX")) {
			break
		}
	}
	return true
}

// find goes on to the next frame. Other bytes may come before the first and after the last.
func (m *mp3Frames) find() (mp3.Header, error) {
	var first mp3.Header
	searching, damaged := false, false
	for m.stray <= mostStrayBytes {
		ahead, err := m.in.Peek(lookAhead)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		h, skipped := headerAt(ahead), int64(id3v1Bytes)
		switch {
		case m.rate == 0 && (len(ahead) == 0 || m.stray > mostLeadingBytes):
			return 0, notMP3(first)
		case len(ahead) == 0:
			return 0, io.EOF
		case !searching && m.rate != 0 && h.Valid(), startsFrames(ahead, !searching):
			if m.rate != 0 && damaged {
				return 0, fmt.Errorf("the MP3 file is damaged after sample %d: a frame is missing", m.position)
			}
			if m.rate != 0 && h.Rate() != m.rate {
				return 0, fmt.Errorf("the MP3 file's rate changes from %d to %d Hz: %w",
					m.rate, h.Rate(), errors.ErrUnsupported)
			}
			m.rate = h.Rate()
			return h, nil
		case !searching && hasPrefix(ahead, "ID3"):
			skipped = id3Bytes(ahead)
		case !searching && hasPrefix(ahead, "TAG") && len(ahead) >= id3v1Bytes:
		default:
			if !searching {
				first, searching = h, true
				damaged = !hasPrefix(ahead, "\x00\x00\x00\x00", "APETAGEX", "LYRICSBEGIN")
			}
			skipped = int64(bytes.IndexByte(ahead[1:], 0xff) + 1)
			if skipped == 0 {
				skipped = int64(len(ahead))
			}
			m.stray += int(skipped)
		}
		if err := m.in.skip(skipped); err != nil {
			return 0, err
		}
	}
	return 0, fmt.Errorf("the MP3 file passes the limit of %d MiB that is not sound", mostStrayBytes>>20)
}

func notMP3(first mp3.Header) error {
	switch layer := first.Layer(); {
	case layer == 0 || first>>16 == 0xfffe: // which is also how UTF-16 starts
		return errors.New("not a WAV, FLAC or MP3 recording")
	case layer < 3:
		return fmt.Errorf("the recording is MPEG Layer %d, not MP3: %w", layer, errors.ErrUnsupported)
	case !first.Valid():
		return fmt.Errorf("the MP3 file has a free-format bit rate: %w", errors.ErrUnsupported)
	}
	return errors.New("the MP3 file is damaged: no frames follow the first")
}
