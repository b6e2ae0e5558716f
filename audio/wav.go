package audio

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
)

var little = binary.LittleEndian

// The format tags of WAV.
const (
	tagPCM        = 1
	tagFloat      = 3
	tagALaw       = 6
	tagMuLaw      = 7
	tagMP3        = 0x55
	tagExtensible = 0xfffe
)

// sampleReaders are indexed by a format tag and the bytes that a sample takes. Fewer valid bits are the high ones.
var sampleReaders = map[[2]int]func([]byte) float32{
	{tagPCM, 1}:   func(b []byte) float32 { return (float32(b[0]) - 128) / (1 << 7) },
	{tagPCM, 2}:   func(b []byte) float32 { return float32(int16(little.Uint16(b))) / (1 << 15) },
	{tagPCM, 3}:   func(b []byte) float32 { return float32(int32(int8(b[2]))<<16|int32(little.Uint16(b))) / (1 << 23) },
	{tagPCM, 4}:   func(b []byte) float32 { return float32(int32(little.Uint32(b))) / (1 << 31) },
	{tagFloat, 4}: func(b []byte) float32 { return math.Float32frombits(little.Uint32(b)) },
	{tagFloat, 8}: func(b []byte) float32 { return float32(math.Float64frombits(little.Uint64(b))) },
	{tagALaw, 1}:  aLaw,
	{tagMuLaw, 1}: muLaw,
}

// aLaw and muLaw expand the codes of ITU-T G.711.
func aLaw(b []byte) float32 {
	code := int(b[0] ^ 0x55)
	value := code&0xf<<4 + 8
	if exponent := code >> 4 & 7; exponent > 0 {
		value = (value + 0x100) << (exponent - 1)
	}
	if code&0x80 == 0 {
		value = -value
	}
	return float32(value) / (1 << 15)
}

func muLaw(b []byte) float32 {
	const bias = 0x84
	code := int(^b[0])
	value := (code&0xf<<3+bias)<<(code>>4&7) - bias
	if code&0x80 != 0 {
		value = -value
	}
	return float32(value) / (1 << 15)
}

// wavFormat is the fmt chunk.
type wavFormat struct {
	tag, channels, rate int
	width               int // of a sample, in bytes
}

func parseWAVFormat(chunk []byte) (wavFormat, error) {
	if len(chunk) < 16 {
		return wavFormat{}, fmt.Errorf("the WAV file's fmt chunk has only %d bytes", len(chunk))
	}
	bits, frameBytes := int(little.Uint16(chunk[14:])), int(little.Uint16(chunk[12:]))
	f := wavFormat{
		tag: int(little.Uint16(chunk)), channels: int(little.Uint16(chunk[2:])),
		rate: int(little.Uint32(chunk[4:])), width: (bits + 7) / 8,
	}
	if f.tag == tagExtensible && len(chunk) >= 26 {
		f.tag = int(little.Uint16(chunk[24:]))
	}
	switch {
	case f.tag == tagMP3:
	case f.channels == 0 || f.channels > mostChannels:
		return f, fmt.Errorf("the recording has %d channels, and must have from 1 to %d", f.channels, mostChannels)
	case sampleReaders[[2]int{f.tag, f.width}] == nil:
		return f, fmt.Errorf("the WAV file has encoding %#x with %d bits, not PCM, float, A-law or mu-law: %w",
			f.tag, bits, errors.ErrUnsupported)
	case frameBytes != f.channels*f.width:
		return f, fmt.Errorf("the WAV file's frames have %d bytes, which is not %d channels of %d bits",
			frameBytes, f.channels, bits)
	}
	return f, nil
}

func openWAV(in *input) (stream, error) {
	const mostUsedBytes = 40 // of a chunk before the data
	start, err := in.take(12)
	if err != nil {
		return stream{}, err
	}
	if string(start[8:]) != "WAVE" {
		return stream{}, fmt.Errorf("the file is RIFF of type %q, not WAV", start[8:])
	}
	riffEnd := in.header - 4 + int64(little.Uint32(start[4:]))
	var format *wavFormat
	var longSize int64 // of RF64's data
	for {
		header, err := in.take(8)
		if err != nil {
			return stream{}, err
		}
		name, size := string(header[:4]), int64(little.Uint32(header[4:]))
		if name == "data" {
			if format == nil {
				return stream{}, errors.New("the WAV file has no fmt chunk before its data")
			}
			switch {
			case size == math.MaxUint32 && longSize > 0:
				size = longSize
			case isPlaceholder(size), size == 0 && (riffEnd <= in.header || isPlaceholder(riffEnd)):
				size = unknown
			}
			return format.open(in, size)
		}
		chunk, err := in.take(int(min(size, mostUsedBytes)))
		if err == nil {
			err = in.skip(size - int64(len(chunk)))
		}
		// A chunk of odd size is padded with a zero, which some writers forget.
		if next, _ := in.Peek(1); err == nil && size%2 == 1 && len(next) == 1 && next[0] <= ' ' {
			err = in.skip(1)
		}
		if err == nil && name == "fmt " {
			format = new(wavFormat)
			*format, err = parseWAVFormat(chunk)
		}
		if err != nil {
			return stream{}, err
		}
		if name == "ds64" && len(chunk) >= 16 {
			longSize = int64(little.Uint64(chunk[8:]))
		}
	}
}

// isPlaceholder reports whether a size is one that writers to a pipe put for a length that they do not know:
// just under 4 GiB for ffmpeg, and about 2 GiB for SoX, arecord and GStreamer.
func isPlaceholder(size int64) bool {
	const margin = 128 << 10
	return size > 1<<32-margin || size > 1<<31-margin && size < 1<<31+margin
}

func (f wavFormat) open(in *input, size int64) (stream, error) {
	if in.whole != nil {
		held := in.whole.Size() - in.header
		if size > held {
			return stream{}, cutOff("it has %d of its %d bytes of samples", held, size)
		}
		if size == unknown {
			size = held
		}
	}
	if f.tag == tagMP3 {
		return openMP3(in)
	}
	frameBytes := f.channels * f.width
	s := stream{rate: f.rate, length: unknown}
	data := io.LimitReader(in, math.MaxInt64)
	if size != unknown {
		s.length = size / int64(frameBytes)
		data = io.LimitReader(in, size)
	}
	sampleAt := sampleReaders[[2]int{f.tag, f.width}]
	samples := make([]float32, bufferBytes/frameBytes)
	buffer := make([]byte, len(samples)*frameBytes)
	s.decode = func() ([]float32, error) {
		n, err := fill(data, buffer)
		if err != nil {
			return nil, err
		}
		for i := range n / frameBytes {
			var sum float32
			for at := i * frameBytes; at < (i+1)*frameBytes; at += f.width {
				sum += sampleAt(buffer[at:])
			}
			if sum-sum != 0 {
				return nil, errors.New("the recording has a sample that is NaN or infinite")
			}
			samples[i] = sum / float32(f.channels)
		}
		return samples[:n/frameBytes], nil
	}
	return s, nil
}

// fill is io.ReadFull, but keeps a clean end apart from a source's own io.ErrUnexpectedEOF, as of a dropped upload.
func fill(r io.Reader, buffer []byte) (filled int, err error) {
	for filled < len(buffer) && err == nil {
		var n int
		n, err = r.Read(buffer[filled:])
		filled += n
	}
	if filled > 0 && err == io.EOF {
		err = nil
	}
	return filled, err
}
