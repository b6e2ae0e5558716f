package audio

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/tenon-ml/tenon/audio/internal/flac"
)

const bufferBytes = 64 << 10

// A stream is a recording whose header has been read.
type stream struct {
	rate   int
	length int64 // in samples, or unknown

	// decode returns the next mono samples, which are valid until it is called again, or else io.EOF.
	decode func() ([]float32, error)
}

// input is the bytes of a recording.
type input struct {
	*bufio.Reader
	whole   *io.SectionReader // the same bytes, if they can be read out of order
	longest time.Duration
	header  int64 // how many have been read as headers
}

// sectionOf returns nil for a pipe.
func sectionOf(r io.Reader) *io.SectionReader {
	file, ok := r.(interface {
		io.ReaderAt
		io.Seeker
	})
	if !ok {
		return nil
	}
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return nil
	}
	end, endErr := file.Seek(0, io.SeekEnd)
	_, err = file.Seek(start, io.SeekStart)
	if endErr != nil || err != nil || end <= start {
		return nil
	}
	return io.NewSectionReader(file, start, end-start)
}

// take reads a few bytes of a header.
func (in *input) take(n int) ([]byte, error) {
	start, _ := in.Peek(n) // skip reports the error
	start = append([]byte(nil), start...)
	return start, in.skip(int64(n))
}

// skip passes over a part of a header.
func (in *input) skip(n int64) error {
	in.header += n
	if in.whole != nil && in.header > in.whole.Size() {
		return cutOff("it ends in its header")
	}
	if in.header > mostHeaderBytes {
		return fmt.Errorf("the tags and headers pass the limit of %d MiB", mostHeaderBytes>>20)
	}
	_, err := in.Discard(int(n))
	if errors.Is(err, io.EOF) {
		return cutOff("it ends in its header")
	}
	return err
}

func cutOff(format string, args ...any) error {
	return fmt.Errorf("the recording is cut off: %s: %w", fmt.Sprintf(format, args...), io.ErrUnexpectedEOF)
}

// otherFormats are named in the error, by their first bytes.
var otherFormats = []struct {
	offset      int
	magic, name string
}{
	{0, "OggS", "Ogg"}, {4, "ftyp", "MP4 or M4A"}, {0, "\x1a\x45\xdf\xa3", "WebM or Matroska"}, {0, "FORM", "AIFF"},
	{0, "caff", "CAF"}, {0, "#!AMR", "AMR"}, {0, "\x30\x26\xb2\x75", "WMA"}, {0, "\xff\xf1", "AAC"},
	{0, "\xff\xf9", "AAC"}, {0, "RIFX", "big-endian WAV"}, {0, ".snd", "AU"}, {0, "NIST_1A", "SPHERE"},
	{0, "\x00\x00\x01\xba", "MPEG video"}, {8, "AVI ", "AVI"}, {0, "FLV\x01", "FLV"},
}

func openStream(in *input) (stream, error) {
	for {
		peeked, err := in.Peek(12)
		start := string(peeked)
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return stream{}, err
		case start == "" && in.header == 0:
			return stream{}, errors.New("the recording is empty")
		case strings.HasPrefix(start, "ID3"):
			if err := in.skip(id3Bytes(peeked)); err != nil {
				return stream{}, err
			}
			continue
		case strings.HasPrefix(start, "fLaC"):
			return openFLAC(in)
		}
		for _, other := range otherFormats {
			if strings.HasPrefix(start[min(other.offset, len(start)):], other.magic) {
				return stream{}, fmt.Errorf("the recording is %s, not WAV, FLAC or MP3: %w",
					other.name, errors.ErrUnsupported)
			}
		}
		switch start[:min(4, len(start))] {
		case "RIFF", "RF64", "BW64":
			return openWAV(in)
		}
		return openMP3(in)
	}
}

// id3Bytes returns the size of the ID3v2 tag that starts with header.
func id3Bytes(header []byte) int64 {
	const headerBytes, hasFooter = 10, 0x10
	if len(header) < headerBytes {
		return headerBytes
	}
	var size int64
	for _, b := range header[6:headerBytes] {
		size = size<<7 | int64(b&0x7f)
	}
	if header[5]&hasFooter != 0 {
		size += headerBytes
	}
	return headerBytes + size
}

func openFLAC(in *input) (stream, error) {
	const lastBlock, infoBytes = 0x80, 34
	start, err := in.take(8 + infoBytes)
	if err != nil {
		return stream{}, err
	}
	if string(start[5:8]) != "\x00\x00\x22" || start[4]&^lastBlock != 0 {
		return stream{}, errors.New("the FLAC file does not start with STREAMINFO")
	}
	for block := start[4:]; block[0]&lastBlock == 0; {
		block, err = in.take(4)
		if err == nil {
			err = in.skip(int64(block[1])<<16 | int64(block[2])<<8 | int64(block[3]))
		}
		if err != nil {
			return stream{}, err
		}
	}
	info := flac.ParseInfo(start[8:])
	s := stream{rate: info.Rate, length: info.Length}
	if info.Length == 0 {
		s.length = unknown
	} else if in.whole != nil {
		frames := io.NewSectionReader(in.whole, in.header, in.whole.Size()-in.header)
		if held, found := info.SamplesIn(frames); found && held < info.Length {
			return s, cutOff("it has %d of its %d samples", held, info.Length)
		}
	}
	decoder := flac.NewDecoder(in.Reader, info)
	s.decode = func() ([]float32, error) {
		samples, err := decoder.Next()
		if errors.Is(err, io.ErrUnexpectedEOF) {
			err = cutOff("it ends inside a frame")
		}
		return samples, err
	}
	return s, nil
}
