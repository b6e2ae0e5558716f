package whisper

import (
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/tenon-ml/tenon"
)

// A source gives samples as an audio.Reader does.
type source interface {
	Read(samples []float32) (int, error)
}

type sliceSource struct{ unread []float32 }

func (s *sliceSource) Read(samples []float32) (int, error) {
	if len(s.unread) == 0 {
		return 0, io.EOF
	}
	n := copy(samples, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// margin is the half frame that is mirrored at each end of a recording.
const margin = frameLength / 2

// A window moves along a recording, and holds only the samples under it.
type window struct {
	source source
	size   int // in frames

	samples []float32 // from a margin before the first frame's centre
	held    int       // the rest are zeros
	start   int64     // the first frame
	read    int64     // how many samples the source has given
	ended   bool
}

func newWindow(s source, frames int) (*window, error) {
	// The extra margin leaves room to mirror the end.
	w := &window{source: s, size: frames, samples: make([]float32, windowSamples(frames)+margin), held: margin}
	if err := w.fill(); err != nil {
		return nil, err
	}
	for i := range margin {
		w.samples[i] = w.samples[2*margin-i]
	}
	return w, nil
}

func (w *window) fill() error {
	for !w.ended && w.held < windowSamples(w.size) {
		n, err := w.source.Read(w.samples[w.held:windowSamples(w.size)])
		if slices.ContainsFunc(w.samples[w.held:][:n], func(v float32) bool { return math.IsNaN(float64(v - v)) }) {
			return fmt.Errorf("the recording has a sample that is not finite: %w", tenon.ErrValue)
		}
		w.held += n
		w.read += int64(n)
		if errors.Is(err, io.EOF) {
			w.end()
		} else if err != nil {
			return err
		}
	}
	return nil
}

// end pads a short recording with silence to a whole window, and then mirrors it.
func (w *window) end() {
	w.ended = true
	if w.short() {
		w.held = max(w.held, margin+w.size*hop)
	}
	for i := range min(margin, w.held-1) {
		w.samples[w.held+i] = w.samples[w.held-2-i]
	}
	w.held += margin
}

// advance moves on by at most the window's size.
func (w *window) advance(frames int) error {
	w.start += int64(frames)
	w.held = copy(w.samples, w.samples[min(frames*hop, w.held):w.held])
	clear(w.samples[w.held:])
	return w.fill()
}

// short reports whether the whole recording fits in one window.
func (w *window) short() bool { return w.ended && w.read/hop <= int64(w.size) }

// over reports whether the window has passed the recording.
func (w *window) over() bool { return w.ended && w.start >= w.read/hop }

// frames returns how many of the window's are within the recording, with the silence that pads a short one.
func (w *window) frames() int {
	return int(min(max(w.read/hop, int64(w.size))-w.start, int64(w.size)))
}

// time returns that of one of the window's frames, or the end of the recording if that is earlier.
func (w *window) time(frame int) time.Duration {
	return durationOf(min((w.start+int64(frame))*hop, w.read))
}

func durationOf(samples int64) time.Duration {
	return time.Duration(samples) * (time.Second / SampleRate)
}

// silence is -80 dB, just above the dither of 16-bit samples. A model hears words even in less.
const silence = 1e-4

func (w *window) silent() bool {
	return !slices.ContainsFunc(w.samples, func(v float32) bool { return v > silence || v < -silence })
}
