// Package audio reads WAV, FLAC and MP3 recordings as mono samples, at the rate that a model needs.
//
//	samples, err := audio.Load(ctx, "talk.mp3", audio.Options{Rate: 16000})
//
// A [Reader] does the same a piece at a time, in memory that does not grow with the recording. The format is
// found from the content. Channels are averaged, and full scale is 1.
//
// A recording has at most 256 channels, a rate from 1 to 768 kHz, 256 MiB of tags and headers,
// and by default 24 hours. One that is cut off is an error, which matches [io.ErrUnexpectedEOF].
package audio

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"
)

const (
	lowestRate      = 1_000
	highestRate     = 768_000
	mostChannels    = 256
	mostHeaderBytes = 256 << 20
	defaultLongest  = 24 * time.Hour

	unknown = -1 // for a length
)

// Options adjust the reading of a recording. The zero value is ready to use.
type Options struct {
	// Rate is the number of samples a second that are wanted. If it is 0, the recording keeps its own.
	Rate int

	// MaxDuration is the length past which a recording is refused. If it is 0, that is 24 hours.
	MaxDuration time.Duration
}

// A Reader gives the samples of one recording. It is for one goroutine at a time.
type Reader struct {
	stream
	rate    int
	longest time.Duration
	name    string   // for errors
	file    *os.File // if Open opened it

	resampler *resampler // nil if the rates are equal
	decoded   int64      // samples so far, at the recording's rate
	ready     []float32
	err       error // for when ready is used up
}

// Open opens a file, which may be a named pipe.
func Open(path string, opts Options) (*Reader, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	r, err := NewReader(file, opts)
	if err != nil {
		_ = file.Close() // nothing was written
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	r.name, r.file = path, file
	return r, nil
}

// NewReader reads a recording's header. If from can seek, a recording that is cut off or too long is refused now.
// Otherwise that may show only when [Reader.Read] gets there.
func NewReader(from io.Reader, opts Options) (*Reader, error) {
	if opts.Rate != 0 {
		if err := checkRate(opts.Rate); err != nil {
			return nil, fmt.Errorf("Options.Rate: %w", err)
		}
	}
	if opts.MaxDuration < 0 {
		return nil, fmt.Errorf("Options.MaxDuration cannot be %v", opts.MaxDuration)
	}
	longest := cmp.Or(opts.MaxDuration, defaultLongest)
	in := &input{Reader: bufio.NewReaderSize(from, bufferBytes), whole: sectionOf(from), longest: longest}
	s, err := openStream(in)
	if err == nil {
		err = checkRate(s.rate)
	}
	if err != nil {
		return nil, err
	}
	r := &Reader{stream: s, rate: cmp.Or(opts.Rate, s.rate), longest: longest}
	if err := r.checkLength(s.length); err != nil {
		return nil, err
	}
	if r.rate != s.rate {
		r.resampler = newResampler(s.rate, r.rate)
	}
	return r, nil
}

func checkRate(rate int) error {
	if rate < lowestRate || rate > highestRate {
		return fmt.Errorf("the sample rate is %d Hz, and must be from %d to %d", rate, lowestRate, highestRate)
	}
	return nil
}

func (r *Reader) checkLength(samples int64) error {
	if float64(samples) > r.longest.Seconds()*float64(r.stream.rate) {
		return fmt.Errorf("the recording is longer than the limit of %v", r.longest)
	}
	return nil
}

// Rate returns the number of samples a second that Read gives.
func (r *Reader) Rate() int { return r.rate }

// Len returns the number of samples that Read gives in all, or -1 if that is not known before the end.
func (r *Reader) Len() int64 {
	if r.length == unknown {
		return unknown
	}
	return resampledLength(r.length, r.stream.rate, r.rate)
}

// Read fills samples, and returns how many it has filled. Those are fewer only at the end of the recording
// or before an error. The next call then returns 0, with [io.EOF] or that error.
func (r *Reader) Read(samples []float32) (int, error) {
	filled := 0
	for filled < len(samples) && (len(r.ready) > 0 || r.err == nil) {
		if len(r.ready) == 0 {
			r.ready, r.err = r.next()
		}
		n := copy(samples[filled:], r.ready)
		r.ready = r.ready[n:]
		filled += n
	}
	if filled > 0 || len(r.ready) > 0 {
		return filled, nil
	}
	return 0, r.err
}

// next may return samples along with io.EOF.
func (r *Reader) next() ([]float32, error) {
	block, err := r.decode()
	ended := err == io.EOF //nolint:errorlint // decoders return it bare
	r.decoded += int64(len(block))
	switch {
	case ended && r.decoded < r.length:
		err = cutOff("it has %d of its %d samples", r.decoded, r.length)
	case ended || err == nil:
		err = r.checkLength(r.decoded)
	}
	if err == nil && r.resampler != nil {
		block, err = r.resampler.add(block, ended)
	}
	switch {
	case err != nil && r.name != "":
		return nil, fmt.Errorf("%s: %w", r.name, err)
	case err != nil:
		return nil, err
	case ended:
		return block, io.EOF
	}
	return block, nil
}

// Close closes the file that [Open] opened. It leaves the source of [NewReader] open.
func (r *Reader) Close() error {
	r.ready, r.err = nil, fs.ErrClosed
	if r.file == nil {
		return nil
	}
	return r.file.Close()
}

// Load reads a whole file into memory, where an hour at 16 kHz takes 230 MB.
func Load(ctx context.Context, path string, opts Options) ([]float32, error) {
	r, err := Open(path, opts)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	var samples []float32
	piece := make([]float32, 1<<16)
	for ctx.Err() == nil {
		n, err := r.Read(piece)
		if errors.Is(err, io.EOF) {
			return samples, nil
		}
		if err != nil {
			return nil, err
		}
		samples = append(samples, piece[:n]...)
	}
	return nil, ctx.Err()
}
